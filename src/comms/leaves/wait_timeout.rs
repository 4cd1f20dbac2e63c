//! The `timeout_ms` of a leaf that waits for a message.

use std::time::Duration;

use crate::comms::topic::TopicCache;
use crate::comms::{Entity, ErrorCode, RosError};
use crate::engine::tree::Board;

pub(super) struct WaitTimeout {
    /// When it began. With `None`, the topic first gets time to be discovered.
    pub since: Option<Duration>,
    pub timeout: Option<Duration>,
}

impl WaitTimeout {
    /// The error, once the time is up.
    pub fn error(&mut self, topic: &TopicCache, board: &Board) -> Option<RosError> {
        let timeout = self.timeout?;
        if self.since.is_none() && !topic.is_discovering() {
            self.since = Some(board.tick_time());
        }
        board.reached(self.since? + timeout).then(|| {
            let silence = topic.newest().err().map(|error| format!(": {}", error.reason()));
            let (name, ms) = (&topic.address().name, timeout.as_millis());
            ErrorCode::Timeout.because(format!(
                "no such message came on `{name}` in {ms} ms{}",
                silence.unwrap_or_default()
            ))
        })
    }
}

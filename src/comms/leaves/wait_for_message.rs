//! `WaitForMessage`. It starts to listen within its tick, so it receives the answer to a `Publish` just before it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::filter::{FilterEntries, declare_filter};
use super::named_entity::NamedEntity;
use super::ports::{TimeoutPort, TopicPorts, nonzero};
use super::wait_timeout::WaitTimeout;
use crate::comms::topic::{LatchAttachment, MessageLatch, TopicCache};
use crate::comms::{Comms, RosError};
use crate::engine::tree::{
    AttemptOutput, Behavior, Board, Connection, Ports, Stateful, StatefulAction, Status,
};
use crate::model::saved_state::SavedState;

struct WaitForMessage {
    ports: TopicPorts,
    message: AttemptOutput,
    timeout: TimeoutPort,
    topic: NamedEntity<TopicCache>,
    latch: Arc<MessageLatch>,
    entries: FilterEntries,
    has_name_from_entry: bool,
    wait: Option<ActiveWait>,
    /// When the timeout of a wait from before a restart began.
    restored_since: Option<Duration>,
}

struct ActiveWait {
    topic: Arc<TopicCache>,
    _attachment: Arc<LatchAttachment>,
    timeout: WaitTimeout,
}

/// Subscribes reliably at load, so that a wait misses nothing.
struct ReliableConnection(Arc<TopicCache>);

impl Connection for ReliableConnection {
    fn open(&self) {
        self.0.subscribe_reliably();
    }
}

pub(super) fn create(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    let declared = TopicPorts::declare(ports, comms);
    let ty = &declared.interface.parts[0];
    let (message, timeout) =
        (AttemptOutput::new(&ports.typed_output("message", ty)), ports.optional("timeout_ms"));
    let (until, entries) = declare_filter(ports, comms, "until", ty);
    ports.describe("Wait for a message for which this script is true");
    let latch = MessageLatch::new(comms, until.unwrap_or_else(|| Box::new(|_| Ok(true))), true);
    let topic = declared.reader(ports, comms);
    if let Some(topic) = topic.current() {
        ports.connect(Arc::new(ReliableConnection(topic)));
    }
    let leaf = WaitForMessage {
        ports: declared,
        message,
        timeout,
        topic,
        latch,
        entries,
        has_name_from_entry: false,
        wait: None,
        restored_since: None,
    };
    Ok(Box::new(Stateful::new(leaf)))
}

impl WaitForMessage {
    fn fail(&mut self, board: &mut Board, error: RosError) -> Result<Status> {
        self.halt(board);
        self.ports.error.finish_tick(board, Err(error))
    }
}

impl StatefulAction for WaitForMessage {
    fn start(&mut self, board: &mut Board) -> Result<Status> {
        let on_new_name = |topic: &TopicCache| {
            topic.release_when_unused();
            self.has_name_from_entry = true;
        };
        let topic = match self.topic.get_or_open(board.get(&self.ports.name)?, on_new_name) {
            Ok(topic) => topic,
            Err(error) => return self.fail(board, RosError::from_any(error)),
        };
        let (since, timeout) =
            ((!self.has_name_from_entry).then(|| board.tick_time()), nonzero(board.get(&self.timeout)?));
        self.entries.update(board);
        let timeout = WaitTimeout { since: self.restored_since.take().or(since), timeout };
        self.wait = Some(ActiveWait { _attachment: topic.attach(&self.latch), topic, timeout });
        self.running(board)
    }

    fn running(&mut self, board: &mut Board) -> Result<Status> {
        if self.wait.is_none() {
            return self.start(board);
        }
        self.entries.update(board);
        let timed_out =
            || self.wait.as_mut().and_then(|wait| wait.timeout.error(&wait.topic, board)).map(Err);
        match self.latch.take().or_else(timed_out) {
            None => Ok(Status::Running),
            Some(Err(error)) => self.fail(board, error),
            Some(Ok(message)) => {
                self.wait = None;
                self.message.write(board, message)?;
                self.ports.error.finish_tick(board, Ok(()))
            }
        }
    }

    fn halt(&mut self, board: &mut Board) {
        (self.wait, self.restored_since) = (None, None);
        self.message.retract(board);
    }

    fn keep_state(&mut self, state: &mut SavedState) {
        self.message.keep_state(state);
        state.keep(self.wait.as_mut().map_or(&mut self.restored_since, |wait| &mut wait.timeout.since));
    }

    fn survives_pause(&self) -> bool {
        true
    }
}

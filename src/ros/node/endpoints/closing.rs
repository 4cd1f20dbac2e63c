//! How long the endpoints stay once no run is left.

use std::time::Instant;

use crate::ros::rcl::ReplyWatch;

/// The endpoints go as soon as every client has had its reply, or else at these times.
#[derive(Clone, Copy)]
pub(in crate::ros::node) struct CloseDeadlines {
    /// For the results that are held back, because goals of their runs have not ended.
    pub held_results: Instant,
    /// For everything.
    pub replies: Instant,
}

pub(super) struct Closing {
    deadlines: CloseDeadlines,
    /// From when the last result was handed over for sending.
    replies: Option<ReplyWatch>,
}

impl Closing {
    pub fn new(deadlines: CloseDeadlines) -> Self {
        Self { deadlines, replies: None }
    }

    pub fn is_over(&mut self, holds_result: bool, has_unfetched_result: bool) -> bool {
        let now = Instant::now();
        if now >= self.deadlines.replies {
            return true;
        }
        if has_unfetched_result || holds_result && now < self.deadlines.held_results {
            self.replies = None;
            return false;
        }
        self.replies.get_or_insert_with(ReplyWatch::start).is_done()
    }
}

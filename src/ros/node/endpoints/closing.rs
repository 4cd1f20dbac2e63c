//! How long the endpoints stay once no run is left.

use std::time::Instant;

use crate::ros::rcl::ReplyWatch;

/// The endpoints go as soon as every client has had its reply, or else at these times.
#[derive(Clone, Copy)]
pub(in crate::ros::node) struct CloseDeadlines {
    /// When to send the results that are held back, because goals of their runs have not ended. With `None`
    /// they are dropped.
    pub held_results: Option<Instant>,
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

    pub fn sends_held_results(&self) -> bool {
        self.deadlines.held_results.is_some_and(|time| Instant::now() >= time)
    }

    pub fn is_over(&mut self, holds_result: bool, has_unfetched_result: bool) -> bool {
        if Instant::now() >= self.deadlines.replies {
            return true;
        }
        if has_unfetched_result || holds_result && self.deadlines.held_results.is_some() {
            self.replies = None;
            return false;
        }
        self.replies.get_or_insert_with(ReplyWatch::start).is_done()
    }
}

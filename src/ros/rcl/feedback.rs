//! When the feedback of one goal is published.
//!
//! An rclcpp client drops feedback that comes before it has processed the goal response. A result request
//! shows that it has. So the first feedback waits a moment for that, and is repeated if it comes later.

use std::time::{Duration, Instant};

use crate::model::value::Value;

/// How long after the acceptance feedback waits for the result request.
const HOLD_TIME: Duration = Duration::from_millis(100);

/// Each method returns the feedback to publish now.
#[derive(Default)]
pub(super) struct FeedbackGate {
    hold_until: Option<Instant>,
    held: Vec<Value>,
    /// The latest feedback, if it was published so early that the client may have dropped it.
    unsure: Option<Value>,
    /// Whether the client has asked for the result, or has been sent feedback already.
    is_open: bool,
}

impl FeedbackGate {
    pub fn accepted(&mut self, now: Instant) {
        self.hold_until = (!self.is_open).then_some(now + HOLD_TIME);
    }

    /// When to call [`FeedbackGate::release`].
    pub fn deadline(&self) -> Option<Instant> {
        self.hold_until.filter(|_| !self.held.is_empty())
    }

    pub fn push(&mut self, feedback: Value, now: Instant) -> Vec<Value> {
        self.held.push(feedback);
        self.release(now)
    }

    pub fn release(&mut self, now: Instant) -> Vec<Value> {
        if self.held.is_empty() || self.hold_until.is_some_and(|time| now < time) {
            return Vec::new();
        }
        let is_first = !std::mem::replace(&mut self.is_open, true);
        self.unsure = self.held.last().filter(|_| is_first).cloned();
        std::mem::take(&mut self.held)
    }

    /// Nothing is repeated for a goal that has ended.
    pub fn result_requested(&mut self, has_ended: bool) -> Vec<Value> {
        let Self { held, unsure, .. } = std::mem::replace(self, Self { is_open: true, ..Self::default() });
        unsure.filter(|_| !has_ended).into_iter().chain(held).collect()
    }
}

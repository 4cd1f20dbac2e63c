//! Testing each message as it arrives, so that a match between two ticks is not missed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::history::Arrival;
use crate::comms::{Comms, RosError};
use crate::model::value::Value;

/// Decides whether a message matches.
pub type MessageTest = Box<dyn FnMut(&Value) -> Result<bool> + Send>;

/// Holds the first matching message until it is taken.
pub struct MessageLatch {
    comms: Comms,
    /// Whether it waits for a state, as `until` does, rather than for an event that must not be missed.
    is_for_state: bool,
    state: Mutex<LatchState>,
}

struct LatchState {
    test: MessageTest,
    held: Option<Result<Value, RosError>>,
    /// Whether the match stands only until a newer message comes.
    is_provisional: bool,
}

/// Shows a latch the messages of one topic, until it is dropped.
pub struct LatchAttachment {
    latch: Arc<MessageLatch>,
    since: Duration,
    /// Whether it has seen a message that was the newest.
    has_seen_newest: AtomicBool,
}

impl MessageLatch {
    pub fn new(comms: &Comms, test: MessageTest, is_for_state: bool) -> Arc<Self> {
        let state = Mutex::new(LatchState { test, held: None, is_provisional: false });
        Arc::new(Self { comms: comms.clone(), is_for_state, state })
    }

    /// The message that is held, or why one could not be tested.
    pub fn take(&self) -> Option<Result<Value, RosError>> {
        self.state.lock().held.take()
    }
}

impl LatchAttachment {
    /// Empties the latch.
    pub(super) fn new(latch: &Arc<MessageLatch>) -> Arc<Self> {
        latch.take();
        Arc::new(Self {
            latch: latch.clone(),
            since: latch.comms.now().steady,
            has_seen_newest: false.into(),
        })
    }

    /// Tests the latched message that stood before this was attached, if the latch waits for a state.
    pub(super) fn observe_standing(&self, message: &Value) {
        if self.latch.is_for_state {
            self.latch.state.lock().test(message, false);
        }
    }

    pub(super) fn observe(&self, message: &Value, arrival: Arrival) {
        let (now, is_for_state) = (self.latch.comms.now(), self.latch.is_for_state);
        let is_paused = now.is_paused && now.resuming_since.is_none();
        let predates = arrival.age > now.steady.saturating_sub(self.since);
        let has_seen_newest = self.has_seen_newest.fetch_or(!arrival.is_superseded, Ordering::Relaxed);
        // A message that was superseded before a wait began is no part of that wait.
        let is_stale = arrival.is_superseded && (is_paused || predates || is_for_state && !has_seen_newest);
        if is_stale || predates && !is_for_state {
            return;
        }
        let mut state = self.latch.state.lock();
        let replaces = state.is_provisional && !arrival.is_superseded || is_paused && is_for_state;
        if state.held.is_none() || replaces {
            state.test(message, is_paused || predates);
        }
    }

    /// The newest message's publisher has gone.
    pub(super) fn forget_provisional(&self) {
        let mut state = self.latch.state.lock();
        if state.is_provisional {
            state.held = None;
        }
    }
}

impl LatchState {
    fn test(&mut self, message: &Value, is_provisional: bool) {
        let matches =
            (self.test)(message).context("the test of a message failed").map_err(RosError::from_any);
        self.held = matches.map(|matches| matches.then(|| message.clone())).transpose();
        self.is_provisional = is_provisional;
    }
}

//! What all clients, subscriptions and publishers of a node share.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;

use super::action::{GoalJournal, HaltedGoals};
use super::pool::EntityPool;
use super::transport::Transport;
use crate::model::clock::Clock;

/// The locks in here are taken last: nothing else is locked while one is held.
pub(super) struct CommsContext {
    pub transport: Arc<dyn Transport>,
    /// Real time, or the simulator's. Every deadline is on this clock.
    pub steady: Arc<dyn Clock>,
    /// The clock that trees follow, which gives the age of a message.
    pub tree_clock: Arc<dyn Clock>,
    pub timeouts: Mutex<CommsTimeouts>,
    /// Whether the node is shutting down with a tree that cannot be halted. No goal is sent any more.
    pub is_abandoned: AtomicBool,
    pub halted_goals: HaltedGoals,
    pub journal: OnceLock<Arc<dyn GoalJournal>>,
    pub pool: EntityPool,
    /// Wakes the tick thread when something that it waits for may have changed.
    pub on_change: Mutex<Waker>,
}

/// The node's parameters of the same names.
#[derive(Clone, Copy, Debug)]
pub struct CommsTimeouts {
    /// The longest wait for a server to appear, a service to reply, a goal to be accepted or a halted goal to end.
    pub server: Duration,
    /// How long a cancelled goal may take to end before it is unconfirmed.
    pub cancel: Duration,
}

impl Default for CommsTimeouts {
    fn default() -> Self {
        Self { server: Duration::from_secs(10), cancel: Duration::from_secs(2) }
    }
}

impl CommsContext {
    pub fn server_timeout(&self) -> Duration {
        self.timeouts.lock().server
    }

    pub fn notify_runner(&self) {
        self.on_change.lock().wake_by_ref();
    }
}

//! What all clients, subscriptions and publishers of a node share.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;

use super::action::HaltedGoals;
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
    pub run: Mutex<RunStatus>,
    pub halted_goals: HaltedGoals,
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

/// The current run, or else the last one.
#[derive(Default)]
pub(super) struct RunStatus {
    /// Counts from 1.
    pub number: u64,
    /// Whether its main tree has stopped, so that what is sent now is part of its cleanup.
    pub is_ending: bool,
    /// Whether the node is shutting down with a tree that cannot be halted. No goal is sent any more.
    pub is_abandoned: bool,
    pub paused_at: Option<Duration>,
    /// When the resume was asked for, until its first tick is over.
    pub resuming_since: Option<Duration>,
    /// The length of all earlier pauses.
    pub paused_for: Duration,
    pub on_resume: Vec<Waker>,
}

/// One reading of the steady clock.
#[derive(Clone, Copy, Debug)]
pub(super) struct Now {
    pub steady: Duration,
    /// The steady time less all pauses. The timeouts of leaves are on this clock, so a pause freezes them.
    pub unpaused: Duration,
    pub is_paused: bool,
    /// Whether the pause is over for the user, and only the first tick is yet to come.
    pub is_resuming: bool,
}

impl Now {
    /// The steady time at which the unpaused clock reaches `time`, unless it stands still.
    pub fn steady_time_of(self, time: Duration) -> Option<Duration> {
        (!self.is_paused).then(|| self.steady.saturating_add(time.saturating_sub(self.unpaused)))
    }
}

impl CommsContext {
    pub fn now(&self) -> Now {
        let run = self.run.lock();
        let steady = self.steady.now();
        let unpaused = run.paused_at.unwrap_or(steady).saturating_sub(run.paused_for);
        Now {
            steady,
            unpaused,
            is_paused: run.paused_at.is_some(),
            is_resuming: run.resuming_since.is_some(),
        }
    }

    pub fn server_timeout(&self) -> Duration {
        self.timeouts.lock().server
    }

    pub fn notify_runner(&self) {
        self.on_change.lock().wake_by_ref();
    }
}

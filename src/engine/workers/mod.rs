//! The threads of threaded leaves, and the bodies that outlive their leaves.

mod commit_gate;
mod dispatcher;
mod inline;
mod pool;
#[cfg(test)]
mod races;
mod sync;
mod task_state;

use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use compact_str::CompactString;
use parking_lot::Mutex;

pub(crate) use commit_gate::{CommitGate, Urgency};
pub(crate) use dispatcher::{Dispatcher, TaskHandle};
pub(crate) use inline::{InlineTask, TaskBody};
pub(crate) use pool::{Pool, Task};
pub(crate) use task_state::{TaskEnd, TaskState, Updates};

use crate::engine::run_handle::{RunHandle, RunSet};
use crate::model::diagnostic::Span;

/// How long an idle thread is kept.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// Longer timeouts are limited to this, so that no deadline overflows.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// Identifies a leaf from one run to the next: the ID of the tree that it is written in, and where.
pub(crate) type LeafKey = (CompactString, Span);

/// A body that was still running when its join timed out.
pub(crate) struct Stuck {
    pub key: LeafKey,
    pub label: String,
    pub run: RunHandle,
    pub task_state: Arc<TaskState>,
}

/// Runs the bodies of threaded leaves. Share one among the trees of a node.
pub struct Workers {
    pub(crate) pool: Pool,
    /// The polled bodies, if a simulator runs those instead of threads.
    pub(crate) inline: Option<Mutex<Vec<InlineTask>>>,
    pub(crate) on_end: Waker,
    pub(crate) halt_timeout: Mutex<Duration>,
    pub(crate) stuck: Mutex<Vec<Stuck>>,
    pub(crate) detached: Mutex<Vec<(RunHandle, Arc<TaskState>)>>,
    /// The bodies that a tick has started, and that may not have returned.
    pub(crate) released: Mutex<Vec<Weak<TaskState>>>,
}

impl Default for Workers {
    fn default() -> Self {
        Self::new(Waker::noop().clone())
    }
}

impl Workers {
    /// The default of [`Workers::set_halt_timeout`].
    pub const HALT_TIMEOUT: Duration = Duration::from_millis(250);

    /// Workers that wake `on_end` whenever a body has ended with an outcome for the next tick.
    pub fn new(on_end: Waker) -> Self {
        Self {
            pool: Pool::new(IDLE_TIMEOUT),
            inline: None,
            on_end,
            halt_timeout: Mutex::new(Self::HALT_TIMEOUT),
            stuck: Mutex::default(),
            detached: Mutex::default(),
            released: Mutex::default(),
        }
    }

    /// Sets the longest that a tick or a halt waits for all the bodies that it halted.
    pub fn set_halt_timeout(&self, timeout: Duration) {
        *self.halt_timeout.lock() = timeout.min(LONGEST_WAIT);
    }

    /// The leaves whose bodies ignored a halt, and have still not returned.
    pub fn stuck(&self) -> Vec<String> {
        self.stuck_in(&RunSet::ALL)
    }

    /// Those that matter to `runs`.
    pub(crate) fn stuck_in(&self, runs: &RunSet) -> Vec<String> {
        self.with_stuck(|stuck| {
            stuck
                .iter()
                .filter(|body| runs.is_affected_by(&body.run))
                .map(|body| body.label.clone())
                .collect()
        })
    }

    /// Halts every body from outside, for when the tick thread is blocked. Each calls its leaf's
    /// halt override as it returns. Their trees are not notified, and can only be halted afterwards.
    pub(crate) fn halt_all(&self) {
        self.released.lock().iter().filter_map(Weak::upgrade).for_each(|task_state| _ = task_state.halt());
    }

    /// Whether a body from a `catch_on_halt` branch is still running.
    pub fn has_detached(&self) -> bool {
        self.has_detached_in(&RunSet::ALL)
    }

    /// The same, for those that matter to `runs`.
    pub(crate) fn has_detached_in(&self, runs: &RunSet) -> bool {
        self.with_detached(|detached| detached.iter().any(|(run, _)| runs.is_affected_by(run)))
    }

    pub(crate) fn with_stuck<T>(&self, read: impl FnOnce(&[Stuck]) -> T) -> T {
        let mut stuck = self.stuck.lock();
        stuck.retain(|body| !body.task_state.is_over());
        read(&stuck)
    }

    pub(crate) fn with_detached<T>(
        &self,
        work: impl FnOnce(&mut Vec<(RunHandle, Arc<TaskState>)>) -> T,
    ) -> T {
        let mut detached = self.detached.lock();
        detached.retain(|(_, task_state)| !task_state.is_over());
        work(&mut detached)
    }
}

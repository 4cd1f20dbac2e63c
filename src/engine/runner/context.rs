//! What all runs on the tick thread share.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::sampler::Sampler;
use super::{Observer, OutstandingWork, Pending, Phase, Report, RunnerShared, Settings, State};
use crate::engine::run_handle::{RunHandle, RunSet};

/// The longest sleep while waiting for outstanding work, in case it does not wake the tick thread.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct RunnerContext {
    pub shared: Arc<RunnerShared>,
    pub settings: Settings,
    pub outstanding: Arc<dyn OutstandingWork>,
    pub observers: Vec<Box<dyn Observer>>,
    /// There is none in a simulator.
    pub sampler: Option<Sampler>,
    pub waker: Waker,
    /// When the shutdown began.
    pub shutdown: Option<Duration>,
    /// The foreground run that began last, whose state is the runner's.
    pub newest: Option<RunHandle>,
}

impl RunnerContext {
    /// The steady time, which every timeout counts.
    pub fn now(&self) -> Duration {
        self.shared.steady.now()
    }

    /// Whether a body from a `catch_on_halt` branch of `runs` is still running, and what else they have left.
    pub fn pending(&self, runs: &RunSet) -> (bool, Pending) {
        // Read this first: a body that ends between the two reads has by then added its call to the other.
        let has_detached = self.shared.workers.has_detached_in(runs);
        (
            has_detached,
            Pending { stuck: self.shared.workers.stuck_in(runs), ..self.outstanding.pending(runs) },
        )
    }

    /// The longest wait for work that must end before a success or a cleanup.
    pub fn long_timeout(&self) -> Duration {
        self.settings.cancel_timeout.max(self.outstanding.server_timeout())
    }

    /// The time until `deadline`, or until a shutdown reaches `step` of its budget.
    pub fn time_left(&self, deadline: Duration, step: Duration) -> Duration {
        self.shutdown.map_or(deadline, |start| deadline.min(start + step)).saturating_sub(self.now())
    }

    /// Makes the end of a run the runner's state, unless a later run has begun.
    pub fn publish_result(&mut self, run: &RunHandle, report: &Report) {
        if self.newest.as_ref() == Some(run) {
            self.publish(State::of(Phase::Idle, report));
        }
    }

    pub fn publish(&mut self, state: State) {
        self.shared.published.lock().state.clone_from(&state);
        self.observers.iter_mut().for_each(|observer| observer.state_changed(&state));
    }
}

//! What all runs on the tick thread share.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::sampler::Sampler;
use super::{Observer, OutstandingWork, Pending, RunnerShared, Settings, State};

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
}

impl RunnerContext {
    /// The steady time, which every timeout counts.
    pub fn now(&self) -> Duration {
        self.shared.steady.now()
    }

    pub fn pending(&self) -> Pending {
        Pending { stuck: self.shared.workers.stuck(), ..self.outstanding.pending() }
    }

    /// The longest wait for work that must end before a success or a cleanup.
    pub fn long_timeout(&self) -> Duration {
        self.settings.cancel_timeout.max(self.outstanding.server_timeout())
    }

    /// The time until `deadline`, or until a shutdown reaches `step` of its budget.
    pub fn time_left(&self, deadline: Duration, step: Duration) -> Duration {
        self.shutdown.map_or(deadline, |start| deadline.min(start + step)).saturating_sub(self.now())
    }

    pub fn publish(&mut self, state: State) {
        self.shared.published.lock().state.clone_from(&state);
        self.observers.iter_mut().for_each(|observer| observer.state_changed(&state));
    }
}

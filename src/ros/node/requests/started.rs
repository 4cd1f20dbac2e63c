//! A request that the runner has, and how far it has come.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use super::{Requester, RunRequest};
use crate::engine::blackboard::Blackboard;
use crate::engine::runner::{Caller, Report, RunId};

pub(super) struct StartedRequest {
    pub request: RunRequest,
    pub tree_id: String,
    pub run: RunId,
    pub progress: Arc<RunProgress>,
}

/// An atomic, so that the tick thread takes no lock to change it.
#[derive(Default)]
pub(super) struct RunProgress(AtomicU8);

impl RunProgress {
    /// The runner has not yet looked at the request.
    pub const SENT: u8 = 0;
    /// It runs, or waits for the run that it has preempted.
    pub const ADMITTED: u8 = 1;
    const ENDED: u8 = 2;

    pub fn step(&self) -> u8 {
        self.0.load(Ordering::Acquire)
    }

    pub fn has_ended(&self) -> bool {
        self.step() == Self::ENDED
    }

    fn set(&self, step: u8) {
        self.0.store(step, Ordering::Release);
    }
}

/// Notes the progress before it tells the requester.
pub(super) struct TrackedCaller(pub Box<dyn Requester>, pub Arc<RunProgress>);

impl Caller for TrackedCaller {
    fn queued(&mut self) {
        self.1.set(RunProgress::ADMITTED);
        self.0.queued();
    }

    fn started(&mut self) {
        self.1.set(RunProgress::ADMITTED);
        self.0.started();
    }

    fn ticked(&mut self, blackboard: &Blackboard) {
        self.0.ticked(blackboard);
    }

    fn ended(self: Box<Self>, report: &Report, blackboard: &Blackboard) {
        self.1.set(RunProgress::ENDED);
        self.0.ended(report, blackboard);
    }
}

//! Threaded actions whose bodies are state machines, and so can also run in a simulator.

use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use super::{Job, Outcome, SLICE, ThreadedAction};
use crate::engine::tree::AttemptOutput;

/// A [`ThreadedAction`] whose `run` is [`Job::wait_polling`]. A pause leaves its body running, so it
/// must itself hold back whatever a pause should stop.
pub(crate) trait PolledAction: ThreadedAction {
    /// What one run of the body keeps between steps. It is dropped before the last halt override.
    type State: Default + Send;

    /// One step, which must not block. The next comes when [`Job::waker`] is woken, or earlier.
    fn poll(&self, job: &Job, state: &mut Self::State) -> Poll<Outcome>;

    /// The outputs whose earlier values are taken back when an attempt fails or is halted without writing them.
    fn attempt_outputs(&self) -> Vec<AttemptOutput> {
        Vec::new()
    }

    /// Whether a halt ends the body at once. A test can say no, to play a leaf that is slow to return.
    fn may_return(&self, _job: &Job, _state: &mut Self::State) -> bool {
        true
    }
}

/// The steps of one run of a body.
pub(super) type BodySteps = Box<dyn FnMut(&Job) -> Poll<Outcome> + Send>;

pub(super) fn steps<A: PolledAction>(action: Arc<A>) -> BodySteps {
    let mut state = A::State::default();
    Box::new(move |job| step(&*action, job, &mut state))
}

fn step<A: PolledAction>(action: &A, job: &Job, state: &mut A::State) -> Poll<Outcome> {
    match job.check_halt() {
        Ok(()) => action.poll(job, state),
        Err(halted) if action.may_return(job, state) => Poll::Ready(Err(halted.into())),
        Err(_) => Poll::Pending,
    }
}

impl Job {
    /// Runs the steps of `action` on this thread, and waits between them in slices. A halt ends the wait at once.
    pub(crate) fn wait_polling<A: PolledAction>(&self, action: &A) -> Outcome {
        let mut state = A::State::default();
        loop {
            if let Poll::Ready(outcome) = step(action, self, &mut state) {
                return outcome;
            }
            self.task_state.wait(Instant::now() + SLICE);
        }
    }
}

//! The worker's half of a threaded leaf.

use std::sync::Arc;
use std::task::{Poll, Waker};

use anyhow::{anyhow, ensure};

use super::polled::BodySteps;
use super::{Job, Outcome, ThreadedAction};
use crate::engine::tree::Status;
use crate::engine::workers::{InlineTask, TaskBody, TaskEnd};
use crate::model::panic::catch_panic;

/// The body on a thread of its own. One that `is_polled` has its own steps committed.
pub(super) fn on_thread(
    action: Arc<dyn ThreadedAction>,
    is_polled: bool,
    mut job: Job,
    on_end: Waker,
) -> TaskBody {
    TaskBody::Thread(Box::new(move |thread| {
        if job.task_state.begin() {
            let outcome = catch_panic(|| {
                thread.map_err(|error| anyhow!("no thread could be started for it: {error}"))?;
                if !is_polled {
                    job.wait_for_commit()?;
                }
                action.run(&mut job)
            });
            finish(&*action, &job, outcome, &on_end);
        }
    }))
}

/// The body as steps, for a simulator to take.
pub(super) fn inline(action: Arc<dyn ThreadedAction>, steps: BodySteps, job: Job, on_end: Waker) -> TaskBody {
    let (task_state, mut steps) = (job.task_state.clone(), Some(steps));
    let poll = move || {
        let Some(step) = steps.as_mut().filter(|_| job.task_state.begin_step()) else { return };
        let outcome = match catch_panic(|| Ok(step(&job))) {
            Ok(Poll::Pending) => return,
            Ok(Poll::Ready(outcome)) => outcome,
            Err(panic) => Err(panic),
        };
        steps = None;
        finish(&*action, &job, outcome, &on_end);
    };
    TaskBody::Inline(InlineTask { task_state, poll: Box::new(poll) })
}

fn finish(action: &dyn ThreadedAction, job: &Job, outcome: Outcome, on_end: &Waker) {
    let outcome = outcome.and_then(|status| {
        ensure!(!matches!(status, Status::Idle | Status::Running), "its body returned {status}");
        Ok(status)
    });
    if let (true, Err(error)) = (job.detached, &outcome) {
        log::warn!("A call in a `catch_on_halt` branch failed: {error:#}");
    }
    let ended_early = outcome.as_ref().map_or(true, |status| job.timed_out && *status != Status::Success);
    let stop = || {
        let stopped = catch_panic(|| {
            action.halt();
            Ok(())
        });
        stopped.unwrap_or_else(|error| log::error!("The halt override of a threaded leaf {error}"));
    };
    if job.task_state.finish(TaskEnd::Outcome(outcome), ended_early, stop) {
        on_end.wake_by_ref();
    }
    if let Some(step) = &job.step {
        step.note_end();
    }
}

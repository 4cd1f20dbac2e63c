//! A durable run: its checkpoints, how it goes on after a restart, and how a shutdown suspends it.

use std::sync::Arc;
use std::time::Duration;

use super::auto_resume::AutoResume;
use super::pace::CheckpointPace;
use super::record::{checkpoint, has_changed};
use super::{Checkpoint, RunProgress};
use crate::engine::run_handle::RunSet;
use crate::engine::runner::context::{POLL_INTERVAL, RunnerContext};
use crate::engine::runner::round::Round;
use crate::engine::runner::run::Run;
use crate::engine::runner::shutdown::CLEANUP_END;
use crate::engine::runner::{Phase, Report, RunResult};
use crate::engine::workers::{CommitGate, Urgency};

pub(in crate::engine::runner) struct DurableRun {
    pub gate: Arc<CommitGate>,
    pace: CheckpointPace,
    /// The last checkpoint, and the run's ticks and phase at the last look.
    last: Checkpoint,
    seen: (u64, Phase),
    /// A run that was ending at the restart does not go on with that until it is resumed or halted.
    held_ending: Option<RunProgress>,
    /// Whether it was paused when a shutdown suspended it.
    was_paused: bool,
    pub(super) auto_resume: Option<AutoResume>,
}

impl DurableRun {
    /// The last checkpoint has not reached the disk.
    pub fn retry(&mut self) {
        (self.last, self.seen.0) = (Vec::new(), u64::MAX);
    }
}

impl Run {
    /// Call it before anything else. `progress` is from before a restart.
    pub(in crate::engine::runner) fn make_durable(
        &mut self,
        progress: Option<RunProgress>,
        context: &RunnerContext,
    ) {
        let gate = Arc::new(CommitGate::new(context.waker.clone()));
        self.request.tree.set_gate(gate.clone());
        self.was_ticked_earlier = progress.as_ref().is_some_and(|progress| progress.has_ticked);
        let (pace, last, seen, was_paused, auto_resume) = Default::default();
        let held_ending = progress.filter(|progress| progress.result.is_some());
        self.durable =
            Some(Box::new(DurableRun { gate, pace, last, seen, held_ending, was_paused, auto_resume }));
        // A subtree's cleanup may be holding goals back, and end at the first tick.
        self.release_goals(context);
    }

    /// Goes on with an ending that a restart has interrupted. Returns whether there was one.
    pub(in crate::engine::runner) fn continue_ending(&mut self, context: &RunnerContext) -> bool {
        let held =
            self.durable.as_mut().filter(|_| self.result.is_none()).and_then(|it| it.held_ending.take());
        let Some(progress) = held else { return false };
        (self.result, self.errors) = (progress.result, progress.errors);
        self.handle().stop();
        self.resume_work(context);
        match progress.is_in_main_cleanup {
            true => self.enter_cleanup(true, context),
            false => self.enter(Phase::Halting, context),
        }
        true
    }

    /// When its state must next be looked at.
    pub(super) fn checkpoint_due(&mut self, now: Duration) -> Option<Duration> {
        let (urgency, ticks) = (self.urgency(), self.ticks());
        let durable = self.durable.as_mut()?;
        durable.pace.due(urgency, durable.seen.0 != ticks, now)
    }

    /// Its state and the number of that checkpoint, unless that is not worth saving.
    pub(super) fn take_checkpoint(&mut self, now: Duration) -> Option<(Checkpoint, u64)> {
        let (urgency, seen) = (self.urgency(), (self.ticks(), self.phase()));
        // A step may ask between these two reads, and then waits for this checkpoint.
        let number = self.durable.as_ref()?.gate.begin_checkpoint();
        let (state, durable) = (self.checkpoint(), self.durable.as_mut()?);
        let urgency = if durable.gate.is_awaited() { Urgency::Now } else { urgency };
        durable.seen = seen;
        durable.pace.should_save(urgency, has_changed(&state, &durable.last), now).then(|| {
            durable.last.clone_from(&state);
            (state, number)
        })
    }

    /// Ends a suspended run, and returns its last checkpoint.
    pub(in crate::engine::runner) fn leave_for_restart(&mut self, context: &RunnerContext) -> Checkpoint {
        let last = self.checkpoint();
        self.request.tree.abandon();
        context.outstanding.end_run(self.handle());
        last
    }

    fn checkpoint(&mut self) -> Checkpoint {
        let (held, was_paused) =
            self.durable.as_ref().map(|it| (it.held_ending.clone(), it.was_paused)).unwrap_or_default();
        let progress = held.unwrap_or_else(|| RunProgress {
            has_ticked: self.was_ticked_earlier || self.ticks() > 0,
            result: self.result.clone().filter(|_| !self.is_suspended()),
            errors: self.errors.clone(),
            is_in_main_cleanup: self.cleanup.is_main(),
        });
        let is_paused = was_paused || self.awaits_resume();
        checkpoint(&mut self.request, (is_paused, false), Some(progress))
    }

    /// Stops its work as a pause does, unless it is already ending. [`Run::finish_stop`] must follow.
    pub(in crate::engine::runner) fn signal_suspend(&mut self, context: &RunnerContext) {
        let (was_paused, is_ending) = (self.awaits_resume(), self.is_ending());
        let Some(durable) = self.durable.as_mut().filter(|_| !is_ending) else { return };
        durable.was_paused = was_paused;
        self.signal_pause(context);
        context.outstanding.suspend(self.handle());
        // Its work stays paused, so that nothing more is sent.
        (self.result, self.is_work_paused, self.is_signalled) = (Some(RunResult::Suspended), false, true);
    }

    pub(in crate::engine::runner) fn is_suspended(&self) -> bool {
        matches!(self.result, Some(RunResult::Suspended))
    }

    /// Waits for the ends of its goals and the replies to its calls, so that the last checkpoint has them.
    pub(in crate::engine::runner) fn step_suspended(
        &mut self,
        round: &mut Round,
        context: &mut RunnerContext,
    ) -> Option<Box<Report>> {
        let run = RunSet::One(self.handle().clone());
        let (_, pending) = context.pending(&run);
        let is_busy = !pending.of_this_run.is_empty() && !pending.ending.is_empty()
            || self.durable.as_ref().is_some_and(|durable| durable.gate.has_open_step());
        let left = context.time_left(self.since + context.long_timeout(), CLEANUP_END);
        if is_busy && !left.is_zero() {
            self.publish_phase(context);
            round.wake_after(left.min(POLL_INTERVAL));
            return None;
        }
        context.outstanding.discard_held_messages(&run);
        Some(Report { pending, ..self.report() }.into())
    }

    fn awaits_resume(&self) -> bool {
        self.phase() == Phase::Paused && !self.resumes_by_itself()
    }

    fn urgency(&self) -> Urgency {
        match &self.durable {
            Some(durable) if durable.seen.1 == self.phase() => durable.gate.urgency(),
            _ => Urgency::Now,
        }
    }
}

//! When a run's cleanups start, how long each may take, and what follows if one fails.

use std::sync::Arc;
use std::time::Duration;

use super::cleanup_clock::CleanupClock;
use super::context::{POLL_INTERVAL, RunnerContext};
use super::round::Round;
use super::run::Run;
use super::shutdown::{CLEANUP_END, CLEANUP_START};
use super::{Phase, RunResult};
use crate::engine::run_handle::{RunHandle, RunSet};
use crate::engine::tree::{CleanupCause, CleanupEnd, Fault};

/// All times are on the run's unpaused clock.
#[derive(Default)]
pub(super) struct CleanupProgress {
    /// The timer of the main tree's cleanup, while that runs.
    main: Option<CleanupTimer>,
    /// The number and the timer of the subtree's cleanup that is running.
    subtree: Option<(u64, CleanupTimer)>,
    /// The number of the subtree's cleanup whose turn it is, and since when it has waited for halted work.
    held_since: Option<(u64, Duration)>,
    /// The depth of the cleanup that goals last had to wait for.
    held_goals: u32,
    has_own_clock: bool,
}

impl CleanupProgress {
    pub fn is_main(&self) -> bool {
        self.main.is_some()
    }
}

struct CleanupTimer {
    began: Duration,
    /// When its time began to count, and whether one of its goals was waiting for a halted one at the last look.
    counts_from: Duration,
    is_blocked: bool,
}

impl CleanupTimer {
    fn new(run: &RunHandle, context: &RunnerContext) -> Self {
        let began = run.time(context.now()).unpaused;
        Self { began, counts_from: began, is_blocked: false }
    }

    /// How long the cleanup may still take, or else the message for its timeout.
    fn time_left(&mut self, run: &RunHandle, context: &RunnerContext) -> Result<Duration, String> {
        let now = run.time(context.now());
        // Its time starts after its goals' wait for halted ones.
        let is_blocked = context.outstanding.has_blocked_goal(run);
        if std::mem::replace(&mut self.is_blocked, is_blocked) || is_blocked {
            self.counts_from = now.unpaused.min(self.began + context.outstanding.server_timeout());
        }
        let left = (self.counts_from + context.settings.cleanup_timeout).saturating_sub(now.unpaused);
        match context.time_left(now.steady + left, CLEANUP_END) {
            Duration::ZERO => Err(format!("timed out after {} ms", (now.unpaused - self.began).as_millis())),
            left => Ok(left),
        }
    }
}

impl Run {
    /// Starts on the cleanups of the halted subtrees, or if there are none on that of the main tree.
    pub(super) fn begin_cleanup(&mut self, result: &RunResult, context: &mut RunnerContext) {
        let is_main = !self.request.tree.has_due_cleanups();
        // The wait for halted work is over.
        let since = self.handle().time(self.since).unpaused;
        self.cleanup.held_since = self.request.tree.cleanup_in_turn().map(|number| (number, since));
        let reason = result.reason().unwrap_or_default();
        self.request.tree.set_run_end(CleanupCause(result.name().into(), reason.into()));
        self.request.tree.begin_cleanup();
        self.enter_cleanup(is_main, context);
        self.publish_phase(context);
    }

    /// Starts to tick the cleanup that the tree is in.
    pub(super) fn enter_cleanup(&mut self, is_main: bool, context: &RunnerContext) {
        self.cleanup.main = is_main.then(|| CleanupTimer::new(self.request.tree.run(), context));
        if !std::mem::replace(&mut self.cleanup.has_own_clock, true) {
            let clock = CleanupClock::new(context.shared.clock.clone(), context.shared.steady.clone());
            self.request.tree.set_clock(Arc::new(clock));
        }
        self.restart_timer();
        self.enter(Phase::CleaningUp, context);
    }

    pub(super) fn step_cleanup(&mut self, round: &mut Round, context: &mut RunnerContext) {
        self.publish_phase(context);
        // No timeout runs between two cleanups, so one that has just run does not wait for the next period.
        if self.is_between_cleanups() && !self.request.tree.has_cleanup_to_start() {
            self.restart_timer();
        }
        // On real time, so that a halt or a shutdown gets its cleanup while a simulator's clock stands still.
        let result = self.tick_if_due(context.now(), round, context);
        if self.is_between_cleanups() {
            round.wake_after(POLL_INTERVAL);
        }
        let time_left =
            self.cleanup.main.as_mut().map(|timer| timer.time_left(self.request.tree.run(), context));
        let (result, problem) = match (result, time_left) {
            (Some(result), _) => (result.clone(), result.reason()),
            (None, Some(Err(timeout))) => (RunResult::Halted, Some(timeout)),
            (None, None) if !self.request.tree.has_due_cleanups() => (RunResult::Success, None),
            (None, left) => {
                let until_tick = self.next_tick().unwrap_or_default().saturating_sub(context.now());
                return round
                    .wake_after(left.and_then(Result::ok).map_or(until_tick, |left| left.min(until_tick)));
            }
        };
        if self.cleanup.main.take().is_some() {
            self.errors.extend(problem.map(|problem| format!("its cleanup failed: {problem}")));
            self.notify_cleanup_ended(&result, context);
        } else if let RunResult::Error(fault) = result {
            self.errors.push(format!("a cleanup failed: {fault}"));
        }
        self.signal_halt(context);
        self.finish_stop(context);
        round.wake_after(Duration::ZERO);
    }

    /// Whether the next tick starts the cleanup of a subtree. That first waits for what was halted to stop.
    pub(super) fn release_subtree_cleanup(&mut self, round: &mut Round, context: &RunnerContext) -> bool {
        let (has_detached, pending) = context.pending(&RunSet::One(self.handle().clone()));
        let (now, in_turn) = (self.handle().time(context.now()), self.request.tree.cleanup_in_turn());
        let earlier = self.cleanup.held_since.filter(|(number, _)| Some(*number) == in_turn);
        let since = earlier.map_or(now.unpaused, |(_, since)| since);
        self.cleanup.held_since = in_turn.map(|number| (number, since));
        let waited = now.unpaused.saturating_sub(since);
        let left = self.time_to_stop(&pending, has_detached, context).saturating_sub(waited);
        let left = context.time_left(now.steady + left, CLEANUP_START);
        self.request.tree.hold_cleanups(!left.is_zero());
        if !left.is_zero() {
            round.wake_after(left.min(POLL_INTERVAL));
        }
        left.is_zero() && self.request.tree.has_cleanup_to_start()
    }

    /// Looks after the cleanups of subtrees, after any tick. Returns the call of one that has failed.
    pub(super) fn watch_subtree_cleanups(
        &mut self,
        round: &mut Round,
        context: &mut RunnerContext,
    ) -> Option<Fault> {
        let mut failed = None;
        for CleanupEnd { call, fault } in self.request.tree.take_ended_cleanups() {
            if let Some(fault) = &fault {
                self.errors.push(format!("a cleanup failed: {fault}"));
                failed.get_or_insert(call);
            }
            self.notify_cleanup_ended(&fault.map_or(RunResult::Success, RunResult::Failure), context);
        }
        let (running, run) = (self.request.tree.running_cleanup(), self.request.tree.run());
        if self.cleanup.subtree.as_ref().map(|(number, _)| *number) != running {
            self.cleanup.subtree = running.map(|number| (number, CleanupTimer::new(run, context)));
        }
        match self.cleanup.subtree.as_mut().map(|(_, timer)| timer.time_left(run, context)) {
            Some(Ok(left)) => round.wake_after(left),
            Some(Err(timeout)) => {
                failed = failed.or(self.abort_subtree_cleanup(&timeout, context));
                // For the next one.
                round.wake_after(Duration::ZERO);
            }
            None => {}
        }
        failed
    }

    /// Lets the goals go that no cleanup holds back any more.
    pub(super) fn release_goals(&mut self, context: &RunnerContext) {
        let depth = self.request.tree.release_goals();
        if depth < std::mem::replace(&mut self.cleanup.held_goals, depth) {
            context.outstanding.release_goals(self.handle());
        }
    }

    /// Whether a subtree's cleanup is due, or was at the last look.
    pub(super) fn has_subtree_cleanups(&self) -> bool {
        self.cleanup.held_goals > 0 || self.request.tree.has_due_cleanups()
    }

    fn is_between_cleanups(&self) -> bool {
        self.cleanup.main.is_none() && self.request.tree.running_cleanup().is_none()
    }

    fn abort_subtree_cleanup(&mut self, timeout: &str, context: &mut RunnerContext) -> Option<Fault> {
        let call = self.request.tree.abort_cleanup()?;
        (self.cleanup.subtree, self.cleanup.held_since) = (None, None);
        self.errors.push(format!("a cleanup failed: that of {} {timeout}", call.node()));
        self.join_tree(context);
        self.notify_cleanup_ended(&RunResult::Halted, context);
        Some(call)
    }

    fn notify_cleanup_ended(&mut self, result: &RunResult, context: &mut RunnerContext) {
        context
            .observers
            .iter_mut()
            .for_each(|observer| observer.cleanup_ended(&mut self.request.tree, result));
    }
}

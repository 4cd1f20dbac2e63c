//! One run, from its first tick to the end of its cleanup.

use std::time::Duration;

use super::cleanup::CleanupProgress;
use super::context::{POLL_INTERVAL, RunnerContext};
use super::durable::DurableRun;
use super::queue::Candidate;
use super::request::HALT_ERROR;
use super::round::Round;
use super::shutdown::{CLEANUP_START, RUN_END};
use super::timer::Timer;
use super::update::UpdateTree;
use super::{BusyPolicy, Pending, Phase, Report, Request, RunId, RunResult, State};
use crate::engine::run_handle::{RunHandle, RunIdentity, RunSet};
use crate::engine::tree::Status;

pub(super) struct Run {
    pub id: RunId,
    pub request: Request,
    pub update: UpdateTree,
    phase: Phase,
    /// When the phase began, on the steady clock.
    pub(super) since: Duration,
    pub(super) cleanup: CleanupProgress,
    /// Whether a halt waits for its reply, which must come after the last message.
    is_halt_waiting: bool,
    /// Whether the tree was told to halt, and its threads have yet to be joined.
    pub(super) is_signalled: bool,
    /// Whether a pause came while the run was ending. It is for the run that follows a late update.
    is_pause_wanted: bool,
    /// Whether the outstanding work is still paused. It goes on only after the first tick of a resume,
    /// which may halt it.
    pub(super) is_work_paused: bool,
    /// The threads that were already stuck when the run began. It does not wait for those.
    stuck_before: Vec<String>,
    /// The phase that was last published to the observers.
    published_phase: Phase,
    timer: Timer,
    ticks: u64,
    /// Why the main tree stopped, once it has.
    pub(super) result: Option<RunResult>,
    pub(super) errors: Vec<String>,
    pub(super) durable: Option<Box<DurableRun>>,
    /// Whether it was ticked before a restart. `ticks` counts only those since.
    pub(super) was_ticked_earlier: bool,
}

impl Run {
    pub fn begin(candidate: Candidate, is_durable: bool, context: &mut RunnerContext) -> Self {
        let Candidate { id, request, resources, is_paused, progress, resumes_by, .. } = candidate;
        let (handle, is_background) = (request.tree.run().clone(), request.is_background);
        handle.begin(RunIdentity { number: id.number(), resources, is_background });
        if !is_background {
            context.newest = Some(handle.clone());
        }
        let (phase, published_phase, since) = (Phase::Running, Phase::Idle, context.now());
        let mut run = Self {
            id,
            request,
            update: UpdateTree::None,
            phase,
            since,
            cleanup: CleanupProgress::default(),
            is_halt_waiting: false,
            is_signalled: false,
            is_pause_wanted: false,
            is_work_paused: false,
            stuck_before: context.shared.workers.stuck_in(&RunSet::One(handle)),
            published_phase,
            timer: Timer::default(),
            ticks: 0,
            result: None,
            errors: Vec::new(),
            durable: None,
            was_ticked_earlier: false,
        };
        let is_restored = progress.is_some();
        if is_durable {
            run.make_durable(progress.map(|progress| *progress), context);
        }
        if matches!(run.request.policy, BusyPolicy::Update(_)) {
            run.request.tree.expect_updates();
        }
        run.request.tree.blackboard_mut().take_shared();
        run.request.tree.begin_run();
        if let Some(sampler) = &context.sampler {
            sampler.add(&run.request.tree);
        }
        context.list_running(id, &run.request, phase);
        context.observers.iter_mut().for_each(|observer| observer.run_started(&mut run.request.tree));
        let lacks_server = |_: &Duration| run.request.tree.missing_servers().next().is_some();
        let resumes_by =
            resumes_by.filter(lacks_server).or(is_restored.then_some(since)).filter(|_| !is_paused);
        if is_paused || resumes_by.is_some() {
            run.signal_pause(context);
            run.finish_pause(context);
        }
        if let Some(deadline) = resumes_by {
            run.resume_by(deadline, context);
        }
        run.publish_phase(context);
        run.request.caller.started();
        run
    }

    pub fn handle(&self) -> &RunHandle {
        self.request.tree.run()
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn is_ending(&self) -> bool {
        self.result.is_some()
    }

    pub fn ticks(&self) -> u64 {
        self.ticks
    }

    pub fn has_paused_successor(&self) -> bool {
        self.is_pause_wanted && self.update.is_due()
    }

    /// Notes that a halt waits for the end of the run.
    pub fn await_end(&mut self) {
        self.is_halt_waiting = true;
    }

    /// Tells the main tree to halt, unless it has already stopped. A cleanup is left to finish.
    /// If the tree was to run again for an update, it does not, and the caller gets `result`.
    pub fn signal_stop(&mut self, result: RunResult, context: &RunnerContext) {
        if self.continue_ending(context) {
            return;
        }
        if !self.is_ending() {
            self.update.decide(&self.request.tree, &result);
            self.result = Some(result);
            self.signal_halt(context);
        } else if std::mem::take(&mut self.update).is_due() {
            self.result = Some(result);
        }
    }

    /// Joins the threads of a tree that was told to halt.
    pub fn finish_stop(&mut self, context: &mut RunnerContext) {
        if !std::mem::take(&mut self.is_signalled) {
            return;
        }
        self.join_tree(context);
        self.release_goals(context);
        self.resume_work(context);
        self.enter(Phase::Halting, context);
    }

    /// Joins the threads of the nodes that were halted.
    pub(super) fn join_tree(&mut self, context: &mut RunnerContext) {
        if let Err(fault) = self.request.tree.finish_traversal() {
            self.errors.push(format!("{HALT_ERROR}: {fault}"));
        }
        self.notify_tree_changed(context);
    }

    pub fn signal_pause(&mut self, context: &RunnerContext) {
        self.cancel_auto_resume();
        if self.is_ending() {
            self.is_pause_wanted = true;
            return;
        }
        self.handle().pause(context.now());
        context.outstanding.pause(self.handle());
        self.is_work_paused = true;
        self.request.tree.signal_pause();
    }

    /// Joins the threads that [`Run::signal_pause`] has stopped.
    pub fn finish_pause(&mut self, context: &mut RunnerContext) {
        if self.is_ending() {
            return;
        }
        let paused = self.request.tree.finish_traversal();
        self.notify_tree_changed(context);
        match paused {
            Ok(()) => self.enter(Phase::Paused, context),
            Err(fault) => self.stop(RunResult::Error(fault), context),
        }
        self.publish_phase(context);
    }

    /// Returns whether the run, or its successor, was paused.
    pub fn resume(&mut self, context: &mut RunnerContext) -> bool {
        self.cancel_auto_resume();
        if self.phase != Phase::Paused {
            return std::mem::take(&mut self.is_pause_wanted) && self.update.is_due();
        }
        if self.continue_ending(context) {
            return true;
        }
        self.restart_timer();
        self.handle().begin_resume(context.now());
        context.outstanding.begin_resume(self.handle());
        // The first tick may be far off, and has nothing to halt.
        if self.ticks == 0 && !self.was_ticked_earlier {
            self.resume_work(context);
        }
        self.enter(Phase::Running, context);
        self.publish_phase(context);
        true
    }

    /// Does whatever is due, and tells `round` when more will be. Returns the report when the run is over.
    pub fn step(&mut self, round: &mut Round, context: &mut RunnerContext) -> Option<Box<Report>> {
        context.observers.iter_mut().for_each(|observer| observer.woken(&mut self.request.tree));
        if !self.stuck_before.is_empty() {
            // A leaf whose thread has returned can get stuck again, in this run.
            let stuck = context.shared.workers.stuck();
            self.stuck_before.retain(|leaf| stuck.contains(leaf));
        }
        match self.phase {
            Phase::Idle => {}
            Phase::Paused => self.step_paused(round, context),
            Phase::Running if self.ticks == 0 && !self.may_begin(context) => round.wake_after(POLL_INTERVAL),
            Phase::Running => self.step_main(round, context),
            Phase::CleaningUp => self.step_cleanup(round, context),
            Phase::Halting if self.is_suspended() => return self.step_suspended(round, context),
            Phase::Halting => return self.step_halting(round, context),
        }
        None
    }

    /// Tells the observers that the run is over.
    pub fn publish_end(&mut self, report: &Report, context: &mut RunnerContext) {
        context.observers.iter_mut().for_each(|observer| observer.run_ended(&mut self.request.tree, report));
        context.unlist(self.id);
        if let Some(sampler) = &context.sampler {
            sampler.remove(&self.request.tree);
        }
        if self.is_newest(context) {
            context.publish(State::of(Phase::Idle, report));
        }
    }

    fn is_newest(&self, context: &RunnerContext) -> bool {
        context.newest.as_ref() == Some(self.handle())
    }

    fn stop(&mut self, result: RunResult, context: &mut RunnerContext) {
        self.signal_stop(result, context);
        self.finish_stop(context);
    }

    fn may_begin(&self, context: &RunnerContext) -> bool {
        self.request.tree.is_connected() && context.shared.clock.has_started()
    }

    fn step_main(&mut self, round: &mut Round, context: &mut RunnerContext) {
        if !self.request.tree.prepare_resume() {
            return round.wake_after(POLL_INTERVAL);
        }
        if let Some(result) = self.tick_if_due(round.now, round, context) {
            self.stop(result, context);
            return round.wake_after(Duration::ZERO);
        }
        if let Some(other) = round.next_tick.filter(|other| Some(*other) != self.timer.next()) {
            self.timer.align_with(other);
        }
        round.wake_at(self.timer.next().unwrap_or(round.now));
    }

    fn step_halting(&mut self, round: &mut Round, context: &mut RunnerContext) -> Option<Box<Report>> {
        let (has_detached, pending) = context.pending(&RunSet::One(self.handle().clone()));
        let step = if self.needs_cleanup(&pending) { CLEANUP_START } else { RUN_END };
        let left = context.time_left(self.since + self.time_to_stop(&pending, has_detached, context), step);
        // A subtree's cleanup that is running has had its wait.
        if !left.is_zero() && self.request.tree.running_cleanup().is_none() {
            self.publish_phase(context);
            round.wake_after(left.min(POLL_INTERVAL));
            return None;
        }
        if matches!(self.result, Some(RunResult::Success)) && !pending.of_this_run.is_empty() {
            self.result = Some(RunResult::Unconfirmed);
        }
        if !self.needs_cleanup(&pending) {
            context.outstanding.end_run(self.handle());
            return Some(Report { pending, ..self.report() }.into());
        }
        self.begin_cleanup(&self.report().ending, context);
        round.wake_after(Duration::ZERO);
        None
    }

    fn needs_cleanup(&self, pending: &Pending) -> bool {
        let is_success = matches!(self.result, Some(RunResult::Success)) && pending.of_this_run.is_empty();
        self.request.tree.has_cleanup() && !is_success || self.request.tree.has_due_cleanups()
    }

    /// How long a halted tree waits for what is pending now.
    pub(super) fn time_to_stop(
        &self,
        pending: &Pending,
        has_detached: bool,
        context: &RunnerContext,
    ) -> Duration {
        let is_stuck = pending.stuck.iter().any(|leaf| !self.stuck_before.contains(leaf));
        let delays_success =
            matches!(self.result, Some(RunResult::Success)) && !pending.of_this_run.is_empty();
        let delays_next_step = match self.needs_cleanup(pending) {
            true => is_stuck,
            false => self.is_halt_waiting && !pending.unsent.is_empty(),
        };
        // A halted call may yet take effect, and so undo what the cleanup does.
        let awaits_reply = self.needs_cleanup(pending) && !pending.unanswered.is_empty();
        let is_stopping = has_detached || !pending.ending.is_empty() || is_stuck || awaits_reply;
        match () {
            _ if delays_success || delays_next_step => context.long_timeout(),
            _ if is_stopping || self.is_halt_waiting && !pending.stuck.is_empty() => {
                context.settings.cancel_timeout
            }
            _ => Duration::ZERO,
        }
    }

    pub(super) fn restart_timer(&mut self) {
        self.timer = Timer::default();
    }

    pub(super) fn next_tick(&self) -> Option<Duration> {
        self.timer.next()
    }

    pub(super) fn resume_work(&mut self, context: &RunnerContext) {
        if std::mem::take(&mut self.is_work_paused) {
            self.handle().resume(context.now());
            context.outstanding.resume(self.handle());
        }
    }

    /// Returns the result, if a tick was due and ended the tree.
    pub(super) fn tick_if_due(
        &mut self,
        now: Duration,
        round: &mut Round,
        context: &mut RunnerContext,
    ) -> Option<RunResult> {
        let on_timer = self.timer.take_due(now, context.settings.tick_period);
        let has_event = self.handle().take_leaf_end()
            | (self.request.tree.has_unstarted_cleanup() && self.release_subtree_cleanup(round, context));
        let is_due = on_timer || has_event && context.settings.tick_on_event;
        let mut result = if is_due { self.tick(on_timer, round, context) } else { None };
        if self.has_subtree_cleanups() {
            if let Some(call) = self.watch_subtree_cleanups(round, context).filter(|_| !self.is_ending()) {
                result = Some(RunResult::Failure(call));
            }
            if is_due && self.request.tree.has_cleanup_to_start() {
                round.wake_after(Duration::ZERO);
            }
            if result.is_none() {
                self.release_goals(context);
            }
        }
        result
    }

    fn tick(&mut self, on_timer: bool, round: &mut Round, context: &mut RunnerContext) -> Option<RunResult> {
        let result = round.tick(&mut self.request.tree, on_timer, context);
        self.ticks += 1;
        if self.is_newest(context) {
            context.shared.published.lock().state.ticks = self.ticks;
        }
        self.notify_tree_changed(context);
        self.request.caller.ticked(self.request.tree.blackboard());
        if matches!(result, Ok(Status::Running)) {
            self.resume_work(context);
        }
        match result {
            Ok(Status::Success) => Some(RunResult::Success),
            Ok(Status::Failure) => self.request.tree.failure().map(RunResult::Failure),
            Ok(Status::Skipped) => Some(RunResult::Skipped),
            Ok(Status::Running | Status::Idle) => None,
            Err(fault) => Some(RunResult::Error(fault)),
        }
    }

    pub(super) fn signal_halt(&mut self, context: &RunnerContext) {
        self.handle().stop();
        context.outstanding.stop_run(self.handle());
        self.request.tree.signal_halt();
        self.is_signalled = true;
    }

    pub(super) fn enter(&mut self, phase: Phase, context: &RunnerContext) {
        (self.phase, self.since) = (phase, context.now());
    }

    /// Publishes the phase. A halt with nothing to wait for is over before this is called.
    pub(super) fn publish_phase(&mut self, context: &mut RunnerContext) {
        let phase = self.phase;
        if std::mem::replace(&mut self.published_phase, phase) == phase {
            return;
        }
        context.update_listing(self.id, |listing| listing.phase = Some(phase));
        context
            .observers
            .iter_mut()
            .for_each(|observer| observer.phase_changed(&mut self.request.tree, phase));
        if self.is_newest(context) {
            let state = match &self.result {
                // A success is not yet true while the goals that it halted are ending.
                None | Some(RunResult::Success) => State {
                    phase: self.phase,
                    tree: self.request.tree_id().into(),
                    ticks: self.ticks,
                    ..State::default()
                },
                Some(_) => State::of(self.phase, &self.report()),
            };
            context.publish(state);
        }
    }

    pub(super) fn report(&self) -> Report {
        let result = self.result.clone().unwrap_or(RunResult::Halted);
        Report { errors: self.errors.clone(), ..Report::new(self.request.tree_id(), result, self.ticks) }
    }

    fn notify_tree_changed(&mut self, context: &mut RunnerContext) {
        context.observers.iter_mut().for_each(|observer| observer.tree_changed(&mut self.request.tree));
    }
}

impl State {
    pub(super) fn of(phase: Phase, report: &Report) -> Self {
        let (tree, result) = (report.tree.clone(), report.ending.name());
        Self { phase, tree, result, reason: report.reason(), ticks: report.ticks }
    }
}

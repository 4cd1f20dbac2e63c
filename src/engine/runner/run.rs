//! One run, from its first tick to the end of its cleanup.

use std::sync::Arc;
use std::time::Duration;

use super::cleanup_clock::CleanupClock;
use super::context::{POLL_INTERVAL, RunnerContext};
use super::request::HALT_ERROR;
use super::shutdown::{CLEANUP_END, CLEANUP_START, RUN_END};
use super::timer::Timer;
use super::update::UpdateTree;
use super::{BusyPolicy, Overrun, Pending, Phase, Report, Request, RunId, RunResult, State};
use crate::engine::tree::{Fault, Status};

/// What a run needs next.
pub(super) enum RunStep {
    /// Sleep for this long, or until the mailbox wakes the thread.
    Sleep(Option<Duration>),
    Over(Box<Report>),
}

pub(super) struct Run {
    pub id: RunId,
    pub request: Request,
    pub update: UpdateTree,
    phase: Phase,
    /// When the phase began, on the steady clock.
    since: Duration,
    /// When the cleanup's time began, and whether one of its goals was waiting for a halted one at the last step.
    cleanup_since: (Duration, bool),
    /// Whether a halt waits for its reply, which must come after the last message.
    is_halt_waiting: bool,
    /// Whether the outstanding work is still paused. It goes on only after the first tick of a resume,
    /// which may halt it.
    is_work_paused: bool,
    /// The threads that were already stuck when the run began. It does not wait for those.
    stuck_before: Vec<String>,
    /// The phase that was last published to the observers.
    published_phase: Phase,
    timer: Timer,
    ticks: u64,
    /// Why the main tree stopped, once it has.
    result: Option<RunResult>,
    errors: Vec<String>,
}

impl Run {
    pub fn begin(id: RunId, request: Request, context: &mut RunnerContext) -> Self {
        let timer = Timer::new(context.shared.clock.clone());
        let (phase, published_phase, since) = (Phase::Running, Phase::Idle, context.now());
        let mut run = Self {
            id,
            request,
            update: UpdateTree::None,
            phase,
            since,
            cleanup_since: (since, false),
            is_halt_waiting: false,
            is_work_paused: false,
            stuck_before: context.shared.workers.stuck(),
            published_phase,
            timer,
            ticks: 0,
            result: None,
            errors: Vec::new(),
        };
        context.outstanding.begin_run();
        if matches!(run.request.policy, BusyPolicy::Update(_)) {
            run.request.tree.expect_updates();
        }
        run.request.tree.begin_run();
        context.observers.iter_mut().for_each(|observer| observer.run_started(&mut run.request.tree));
        run.publish_phase(context);
        run.request.caller.started();
        run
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

    /// Halts the main tree, unless it has already stopped. A cleanup is left to finish.
    /// If the tree was to run again for an update, it does not, and the caller gets `result`.
    pub fn stop(&mut self, result: RunResult, context: &mut RunnerContext) {
        if !self.is_ending() {
            self.update.decide(&self.request.tree, &result);
            self.result = Some(result);
            self.halt_tree(context);
        } else if std::mem::take(&mut self.update).is_due() {
            self.result = Some(result);
        }
    }

    /// Like [`Run::stop`], for a halt that waits for the end of the run.
    pub fn halt(&mut self, context: &mut RunnerContext) {
        self.is_halt_waiting = true;
        self.stop(RunResult::Halted, context);
    }

    pub fn pause(&mut self, context: &mut RunnerContext) {
        context.outstanding.pause();
        self.is_work_paused = true;
        let paused = self.request.tree.pause();
        self.notify_tree_changed(context);
        match paused {
            Ok(()) => self.enter(Phase::Paused, context),
            Err(fault) => self.stop(RunResult::Error(fault), context),
        }
        self.publish_phase(context);
    }

    pub fn resume(&mut self, context: &mut RunnerContext) {
        self.timer = Timer::new(context.shared.clock.clone());
        context.outstanding.begin_resume();
        // The first tick may be far off, and has nothing to halt.
        if self.ticks == 0 {
            self.resume_work(context);
        }
        self.enter(Phase::Running, context);
        self.publish_phase(context);
    }

    /// Does whatever is due.
    pub fn step(&mut self, leaf_ended: bool, context: &mut RunnerContext) -> RunStep {
        context.observers.iter_mut().for_each(|observer| observer.woken(&mut self.request.tree));
        if !self.stuck_before.is_empty() {
            // A leaf whose thread has returned can get stuck again, in this run.
            let stuck = context.shared.workers.stuck();
            self.stuck_before.retain(|leaf| stuck.contains(leaf));
        }
        let sleep = match self.phase {
            Phase::Idle | Phase::Paused => None,
            Phase::Running if self.ticks == 0 && !self.may_begin(context) => Some(POLL_INTERVAL),
            Phase::Running => self.step_main(leaf_ended, context),
            Phase::CleaningUp => self.step_cleanup(leaf_ended, context),
            Phase::Halting => return self.step_halting(context),
        };
        RunStep::Sleep(sleep)
    }

    fn may_begin(&self, context: &RunnerContext) -> bool {
        self.request.tree.is_connected() && context.shared.clock.has_started()
    }

    fn step_main(&mut self, leaf_ended: bool, context: &mut RunnerContext) -> Option<Duration> {
        if !self.request.tree.prepare_resume() {
            return Some(POLL_INTERVAL);
        }
        let Some(result) = self.tick_if_due(leaf_ended, context) else {
            return self.timer.sleep(context.settings.tick_period, &context.waker);
        };
        self.stop(result, context);
        Some(Duration::ZERO)
    }

    fn step_cleanup(&mut self, leaf_ended: bool, context: &mut RunnerContext) -> Option<Duration> {
        // The cleanup's time starts after its goals' wait for halted ones.
        let is_blocked = context.outstanding.has_blocked_goal();
        if std::mem::replace(&mut self.cleanup_since.1, is_blocked) || is_blocked {
            self.cleanup_since.0 = context.now().min(self.since + context.outstanding.server_timeout());
        }
        let left = context.time_left(self.cleanup_since.0 + context.settings.cleanup_timeout, CLEANUP_END);
        let result = self.tick_if_due(leaf_ended, context);
        match &result {
            Some(RunResult::Success | RunResult::Skipped) => {}
            Some(result) => {
                self.errors.push(format!("its cleanup failed: {}", result.reason().unwrap_or_default()))
            }
            None if left.is_zero() => {
                let ms = (context.now() - self.since).as_millis();
                self.errors.push(format!("its cleanup failed: timed out after {ms} ms"));
            }
            None => {
                return self
                    .timer
                    .sleep(context.settings.tick_period, &context.waker)
                    .map(|sleep| sleep.min(left));
            }
        }
        let result = result.unwrap_or(RunResult::Halted);
        context.observers.iter_mut().for_each(|observer| observer.cleanup_ended(&result));
        self.halt_tree(context);
        Some(Duration::ZERO)
    }

    fn step_halting(&mut self, context: &mut RunnerContext) -> RunStep {
        // Read this first: a body that ends between the two reads has by then added its call to `pending`.
        let (has_detached, pending) = (context.shared.workers.has_detached(), context.pending());
        let step = if self.needs_cleanup(&pending) { CLEANUP_START } else { RUN_END };
        let left = context.time_left(self.since + self.time_to_stop(&pending, has_detached, context), step);
        if !left.is_zero() {
            self.publish_phase(context);
            return RunStep::Sleep(Some(left.min(POLL_INTERVAL)));
        }
        if matches!(self.result, Some(RunResult::Success)) && !pending.of_this_run.is_empty() {
            self.result = Some(RunResult::Unconfirmed);
        }
        if !self.needs_cleanup(&pending) {
            context.outstanding.end_run();
            return RunStep::Over(Report { pending, ..self.report() }.into());
        }
        self.request.tree.begin_cleanup();
        self.cleanup_since = (context.now(), false);
        // On real time, so that a halt or a shutdown gets its cleanup while a simulator's clock stands still.
        self.timer = Timer::new(context.shared.steady.clone());
        let clock = CleanupClock::new(context.shared.clock.clone(), context.shared.steady.clone());
        self.request.tree.set_clock(Arc::new(clock));
        self.enter(Phase::CleaningUp, context);
        self.publish_phase(context);
        RunStep::Sleep(Some(Duration::ZERO))
    }

    fn needs_cleanup(&self, pending: &Pending) -> bool {
        let is_success = matches!(self.result, Some(RunResult::Success)) && pending.of_this_run.is_empty();
        self.request.tree.has_cleanup() && !is_success
    }

    /// How long a halted tree waits for what is pending now.
    fn time_to_stop(&self, pending: &Pending, has_detached: bool, context: &RunnerContext) -> Duration {
        let is_stuck = pending.stuck.iter().any(|leaf| !self.stuck_before.contains(leaf));
        let delays_success =
            matches!(self.result, Some(RunResult::Success)) && !pending.of_this_run.is_empty();
        let delays_next_step = match self.needs_cleanup(pending) {
            true => is_stuck,
            false => self.is_halt_waiting && !pending.unsent.is_empty(),
        };
        let is_stopping = has_detached || !pending.ending.is_empty() || is_stuck;
        match () {
            _ if delays_success || delays_next_step => context.long_timeout(),
            _ if is_stopping || self.is_halt_waiting && !pending.stuck.is_empty() => {
                context.settings.cancel_timeout
            }
            _ => Duration::ZERO,
        }
    }

    fn resume_work(&mut self, context: &RunnerContext) {
        if std::mem::take(&mut self.is_work_paused) {
            context.outstanding.resume();
        }
    }

    /// Returns the result, if a tick was due and ended the tree.
    fn tick_if_due(&mut self, leaf_ended: bool, context: &mut RunnerContext) -> Option<RunResult> {
        let on_timer = self.timer.take_due(context.settings.tick_period);
        if !(on_timer || leaf_ended && context.settings.tick_on_event) {
            return None;
        }
        let result = self.tick(on_timer, context);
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

    fn tick(&mut self, on_timer: bool, context: &RunnerContext) -> Result<Status, Fault> {
        let (tree, period, start) = (&mut self.request.tree, context.settings.tick_period, context.now());
        if let Some(sampler) = &context.sampler {
            sampler.begin_tick(tree, period);
        }
        let result = if on_timer { tree.tick() } else { tree.tick_again() };
        let (slowest, took) =
            (context.sampler.as_ref().and_then(|sampler| sampler.end_tick()), context.now() - start);
        self.ticks += 1;

        let mut published = context.shared.published.lock();
        published.state.ticks = self.ticks;
        published.health.timer_ticks += u64::from(on_timer);
        if took > period {
            published.health.overruns += 1;
            let slowest = slowest.map(|node| tree.outline().node(node).to_string());
            published.health.last_overrun = Some(Overrun { took, slowest });
        }
        result
    }

    fn halt_tree(&mut self, context: &mut RunnerContext) {
        context.outstanding.stop_run();
        if let Err(fault) = self.request.tree.halt() {
            self.errors.push(format!("{HALT_ERROR}: {fault}"));
        }
        self.resume_work(context);
        self.notify_tree_changed(context);
        self.enter(Phase::Halting, context);
    }

    fn enter(&mut self, phase: Phase, context: &RunnerContext) {
        (self.phase, self.since) = (phase, context.now());
    }

    /// Publishes the phase. A halt with nothing to wait for is over before this is called.
    fn publish_phase(&mut self, context: &mut RunnerContext) {
        if std::mem::replace(&mut self.published_phase, self.phase) != self.phase {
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

    fn report(&self) -> Report {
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

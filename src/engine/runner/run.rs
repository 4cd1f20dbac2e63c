//! One run, from its first tick to the end of its cleanup.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::sampler::Sampler;
use super::timer::Timer;
use super::{
    Observer, OutstandingWork, Overrun, Pending, Phase, Report, Request, RunId, RunResult, RunnerShared,
    Settings, State,
};
use crate::engine::tree::{Fault, Status};
use crate::model::clock::SteadyClock;

/// The longest sleep while waiting for the outstanding work, in case it does not wake the tick thread.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// In a shutdown, a cleanup tree starts at least this long before the deadline.
const CLEANUP_START_MARGIN: Duration = Duration::from_millis(2000);
/// In a shutdown, a cleanup tree is halted this long before the deadline.
const CLEANUP_END_MARGIN: Duration = Duration::from_millis(500);

/// The settings and resources that all runs on the tick thread share.
pub(super) struct RunnerContext {
    pub shared: Arc<RunnerShared>,
    pub settings: Settings,
    pub outstanding: Arc<dyn OutstandingWork>,
    pub observers: Vec<Box<dyn Observer>>,
    pub sampler: Sampler,
    pub waker: Waker,
    pub shutdown: Option<Instant>,
}

impl RunnerContext {
    /// Returns the pending goals and calls once there is nothing more to wait for, or `deadline` has
    /// passed. Until then it returns `None`.
    pub fn pending_after_wait(&self, deadline: Instant) -> Option<Pending> {
        // Read this first: a body that ends between the two reads has by then added its call to `pending`.
        let busy = self.shared.workers.has_detached();
        let pending = self.outstanding.pending();
        ((pending.ending.is_empty() && !busy) || Instant::now() >= deadline).then_some(pending)
    }

    pub fn publish(&mut self, state: State) {
        self.shared.published.lock().state.clone_from(&state);
        self.observers.iter_mut().for_each(|observer| observer.state_changed(&state));
    }

    /// `deadline`, or sooner if a shutdown must keep `reserve` for what follows.
    fn within_shutdown(&self, deadline: Instant, reserve: Duration) -> Instant {
        self.shutdown.map_or(deadline, |end| deadline.min(end.checked_sub(reserve).unwrap_or(end)))
    }
}

/// What a run needs next.
pub(super) enum RunStep {
    /// Sleep for this long, or until the mailbox wakes the thread.
    Sleep(Option<Duration>),
    Over(Report),
}

pub(super) struct Run {
    pub id: RunId,
    pub request: Request,
    phase: Phase,
    /// When the phase began.
    since: Instant,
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
        let (phase, published_phase, since) = (Phase::Running, Phase::Idle, Instant::now());
        let mut run = Self {
            id,
            request,
            phase,
            since,
            published_phase,
            timer,
            ticks: 0,
            result: None,
            errors: Vec::new(),
        };
        context.outstanding.begin_run();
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
    pub fn stop(&mut self, result: RunResult, context: &mut RunnerContext) {
        if !self.is_ending() {
            self.result = Some(result);
            self.halt_tree(context);
        }
    }

    pub fn pause(&mut self, context: &mut RunnerContext) {
        let paused = self.request.tree.pause();
        self.notify_tree_changed(context);
        match paused {
            Ok(()) => self.enter(Phase::Paused),
            Err(fault) => self.stop(RunResult::Error(fault), context),
        }
        self.publish_phase(context);
    }

    pub fn resume(&mut self, context: &mut RunnerContext) {
        self.timer = Timer::new(context.shared.clock.clone());
        self.enter(Phase::Running);
        self.publish_phase(context);
    }

    /// Does whatever is due.
    pub fn step(&mut self, leaf_ended: bool, context: &mut RunnerContext) -> RunStep {
        context.observers.iter_mut().for_each(|observer| observer.woken(&mut self.request.tree));
        let sleep = match self.phase {
            Phase::Idle | Phase::Paused => None,
            Phase::Running if self.ticks == 0 && !context.outstanding.is_ready() => Some(POLL_INTERVAL),
            Phase::Running => self.step_main(leaf_ended, context),
            Phase::CleaningUp => self.step_cleanup(leaf_ended, context),
            Phase::Halting => return self.step_halting(context),
        };
        RunStep::Sleep(sleep)
    }

    fn step_main(&mut self, leaf_ended: bool, context: &mut RunnerContext) -> Option<Duration> {
        let Some(result) = self.tick_if_due(leaf_ended, context) else {
            return self.timer.sleep(context.settings.tick_period, &context.waker);
        };
        self.stop(result, context);
        Some(Duration::ZERO)
    }

    fn step_cleanup(&mut self, leaf_ended: bool, context: &mut RunnerContext) -> Option<Duration> {
        let deadline =
            context.within_shutdown(self.since + context.settings.cleanup_timeout, CLEANUP_END_MARGIN);
        let left = deadline.saturating_duration_since(Instant::now());
        match self.tick_if_due(leaf_ended, context) {
            Some(RunResult::Success | RunResult::Skipped) => {}
            Some(result) => {
                self.errors.push(format!("its cleanup failed: {}", result.reason().unwrap_or_default()))
            }
            None if left.is_zero() => {
                self.errors.push(format!(
                    "its cleanup failed: timed out after {} ms",
                    self.since.elapsed().as_millis()
                ));
            }
            None => {
                return self
                    .timer
                    .sleep(context.settings.tick_period, &context.waker)
                    .map(|sleep| sleep.min(left));
            }
        }
        self.halt_tree(context);
        Some(Duration::ZERO)
    }

    fn step_halting(&mut self, context: &mut RunnerContext) -> RunStep {
        let cleans_up = self.request.tree.has_cleanup() && !matches!(self.result, Some(RunResult::Success));
        let reserve = if cleans_up { CLEANUP_START_MARGIN } else { Duration::ZERO };
        let deadline = context.within_shutdown(self.since + context.settings.cancel_timeout, reserve);
        let Some(pending) = context.pending_after_wait(deadline) else {
            self.publish_phase(context);
            return RunStep::Sleep(Some(
                POLL_INTERVAL.min(deadline.saturating_duration_since(Instant::now())),
            ));
        };
        if !cleans_up {
            return RunStep::Over(Report { pending, ..self.report() });
        }
        self.request.tree.begin_cleanup();
        context.outstanding.begin_run();
        // On real time, so that a halt or a shutdown gets its cleanup while a simulator's clock stands still.
        self.timer = Timer::new(Arc::new(SteadyClock::default()));
        self.enter(Phase::CleaningUp);
        self.publish_phase(context);
        RunStep::Sleep(Some(Duration::ZERO))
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
        match result {
            Ok(Status::Success) => Some(RunResult::Success),
            Ok(Status::Failure) => self.request.tree.failure().map(RunResult::Failure),
            Ok(Status::Skipped) => Some(RunResult::Skipped),
            Ok(Status::Running | Status::Idle) => None,
            Err(fault) => Some(RunResult::Error(fault)),
        }
    }

    fn tick(&mut self, on_timer: bool, context: &RunnerContext) -> Result<Status, Fault> {
        let (tree, period, start) = (&mut self.request.tree, context.settings.tick_period, Instant::now());
        context.sampler.begin_tick(tree, period);
        let result = if on_timer { tree.tick() } else { tree.tick_again() };
        let (slowest, took) = (context.sampler.end_tick(), start.elapsed());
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
        if let Err(fault) = self.request.tree.halt() {
            self.errors.push(format!("error while halting: {fault}"));
        }
        self.notify_tree_changed(context);
        self.enter(Phase::Halting);
    }

    fn enter(&mut self, phase: Phase) {
        (self.phase, self.since) = (phase, Instant::now());
    }

    /// Publishes the phase. A halt with nothing to wait for is over before this is called.
    fn publish_phase(&mut self, context: &mut RunnerContext) {
        if std::mem::replace(&mut self.published_phase, self.phase) != self.phase {
            let state = match &self.result {
                Some(_) => State::of(self.phase, &self.report()),
                None => State {
                    phase: self.phase,
                    tree: self.request.tree_id().into(),
                    ticks: self.ticks,
                    ..State::default()
                },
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

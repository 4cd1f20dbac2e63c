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

/// The longest sleep while waiting for the world, in case it does not wake the tick thread.
pub(super) const POLL: Duration = Duration::from_millis(50);
/// How long before a shutdown's deadline a cleanup tree starts at the latest, and how long before it is halted.
const CLEANUP_STARTS: Duration = Duration::from_millis(2000);
const CLEANUP_ENDS: Duration = Duration::from_millis(500);

/// What every run on the tick thread works with.
pub(super) struct RunnerContext {
    pub shared: Arc<RunnerShared>,
    pub settings: Settings,
    pub outstanding: Arc<dyn OutstandingWork>,
    pub observers: Vec<Box<dyn Observer>>,
    pub sampler: Sampler,
    pub nudge: Waker,
    pub shutdown: Option<Instant>,
}

impl RunnerContext {
    /// What is left behind, once nothing more can be waited for or `deadline` has passed.
    pub fn settled(&self, deadline: Instant) -> Option<Pending> {
        // Asked first: a body that ends between the two questions has by then left its call pending.
        let busy = self.shared.workers.has_detached();
        let pending = self.outstanding.pending();
        ((pending.ending.is_empty() && !busy) || Instant::now() >= deadline).then_some(pending)
    }

    pub fn publish(&mut self, state: State) {
        self.shared.view.lock().state.clone_from(&state);
        self.observers.iter_mut().for_each(|observer| observer.state_changed(&state));
    }

    /// `deadline`, or sooner if a shutdown must keep `reserve` for what follows.
    fn within_shutdown(&self, deadline: Instant, reserve: Duration) -> Instant {
        self.shutdown.map_or(deadline, |end| deadline.min(end.checked_sub(reserve).unwrap_or(end)))
    }
}

/// What a run needs next.
pub(super) enum RunStep {
    /// Sleep for this long, or until there is mail.
    Sleep(Option<Duration>),
    Over(Report),
}

pub(super) struct Run {
    pub id: RunId,
    pub request: Request,
    phase: Phase,
    /// When the phase began.
    since: Instant,
    /// The phase that observers last heard of.
    shown: Phase,
    timer: Timer,
    ticks: u64,
    /// Why the main tree stopped, once it has.
    ending: Option<RunResult>,
    errors: Vec<String>,
}

impl Run {
    pub fn begin(id: RunId, request: Request, context: &mut RunnerContext) -> Self {
        let timer = Timer::new(context.shared.clock.clone());
        let (phase, shown, since) = (Phase::Running, Phase::Idle, Instant::now());
        let mut run =
            Self { id, request, phase, since, shown, timer, ticks: 0, ending: None, errors: Vec::new() };
        context.outstanding.begin_run();
        context.observers.iter_mut().for_each(|observer| observer.run_started(&mut run.request.tree));
        run.show(context);
        run.request.caller.started();
        run
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn is_ending(&self) -> bool {
        self.ending.is_some()
    }

    pub fn ticks(&self) -> u64 {
        self.ticks
    }

    /// Halts the main tree, unless it has already stopped. A cleanup is left to finish.
    pub fn stop(&mut self, ending: RunResult, context: &mut RunnerContext) {
        if !self.is_ending() {
            self.ending = Some(ending);
            self.halt_tree(context);
        }
    }

    pub fn pause(&mut self, context: &mut RunnerContext) {
        let paused = self.request.tree.pause();
        self.tell_observers(context);
        match paused {
            Ok(()) => self.enter(Phase::Paused),
            Err(fault) => self.stop(RunResult::Error(fault), context),
        }
        self.show(context);
    }

    pub fn resume(&mut self, context: &mut RunnerContext) {
        self.timer = Timer::new(context.shared.clock.clone());
        self.enter(Phase::Running);
        self.show(context);
    }

    /// Does whatever is due.
    pub fn step(&mut self, leaf_ended: bool, context: &mut RunnerContext) -> RunStep {
        context.observers.iter_mut().for_each(|observer| observer.woken(&mut self.request.tree));
        let sleep = match self.phase {
            Phase::Idle | Phase::Paused => None,
            Phase::Running if self.ticks == 0 && !context.outstanding.is_ready() => Some(POLL),
            Phase::Running => self.step_main(leaf_ended, context),
            Phase::CleaningUp => self.step_cleanup(leaf_ended, context),
            Phase::Halting => return self.step_halting(context),
        };
        RunStep::Sleep(sleep)
    }

    fn step_main(&mut self, leaf_ended: bool, context: &mut RunnerContext) -> Option<Duration> {
        let Some(ending) = self.tick_if_due(leaf_ended, context) else {
            return self.timer.sleep(context.settings.tick_period, &context.nudge);
        };
        self.stop(ending, context);
        Some(Duration::ZERO)
    }

    fn step_cleanup(&mut self, leaf_ended: bool, context: &mut RunnerContext) -> Option<Duration> {
        let deadline = context.within_shutdown(self.since + context.settings.cleanup_timeout, CLEANUP_ENDS);
        let left = deadline.saturating_duration_since(Instant::now());
        match self.tick_if_due(leaf_ended, context) {
            Some(RunResult::Success | RunResult::Skipped) => {}
            Some(ending) => {
                self.errors.push(format!("its cleanup failed: {}", ending.reason().unwrap_or_default()))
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
                    .sleep(context.settings.tick_period, &context.nudge)
                    .map(|sleep| sleep.min(left));
            }
        }
        self.halt_tree(context);
        Some(Duration::ZERO)
    }

    fn step_halting(&mut self, context: &mut RunnerContext) -> RunStep {
        let cleans_up = self.request.tree.has_cleanup() && !matches!(self.ending, Some(RunResult::Success));
        let reserve = if cleans_up { CLEANUP_STARTS } else { Duration::ZERO };
        let deadline = context.within_shutdown(self.since + context.settings.cancel_timeout, reserve);
        let Some(pending) = context.settled(deadline) else {
            self.show(context);
            return RunStep::Sleep(Some(POLL.min(deadline.saturating_duration_since(Instant::now()))));
        };
        if !cleans_up {
            return RunStep::Over(Report { pending, ..self.report() });
        }
        self.request.tree.begin_cleanup();
        context.outstanding.begin_run();
        // On real time, so that a halt or a shutdown gets its cleanup while a simulator's clock stands still.
        self.timer = Timer::new(Arc::new(SteadyClock::default()));
        self.enter(Phase::CleaningUp);
        self.show(context);
        RunStep::Sleep(Some(Duration::ZERO))
    }

    /// The ending, if a tick was due and ended the tree.
    fn tick_if_due(&mut self, leaf_ended: bool, context: &mut RunnerContext) -> Option<RunResult> {
        let on_timer = self.timer.take_due(context.settings.tick_period);
        if !(on_timer || leaf_ended && context.settings.tick_on_event) {
            return None;
        }
        let answer = self.tick(on_timer, context);
        self.tell_observers(context);
        self.request.caller.ticked(self.request.tree.blackboard());
        match answer {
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
        let answer = if on_timer { tree.tick() } else { tree.tick_again() };
        let (slowest, took) = (context.sampler.end_tick(), start.elapsed());
        self.ticks += 1;

        let mut view = context.shared.view.lock();
        view.state.ticks = self.ticks;
        view.health.timer_ticks += u64::from(on_timer);
        if took > period {
            view.health.overruns += 1;
            let slowest = slowest.map(|node| tree.outline().node(node).to_string());
            view.health.last_overrun = Some(Overrun { took, slowest });
        }
        answer
    }

    fn halt_tree(&mut self, context: &mut RunnerContext) {
        if let Err(fault) = self.request.tree.halt() {
            self.errors.push(format!("error while halting: {fault}"));
        }
        self.tell_observers(context);
        self.enter(Phase::Halting);
    }

    fn enter(&mut self, phase: Phase) {
        (self.phase, self.since) = (phase, Instant::now());
    }

    /// Publishes the phase. A halt with nothing to wait for is over before this is called.
    fn show(&mut self, context: &mut RunnerContext) {
        if std::mem::replace(&mut self.shown, self.phase) != self.phase {
            let state = match &self.ending {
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
        let ending = self.ending.clone().unwrap_or(RunResult::Halted);
        Report { errors: self.errors.clone(), ..Report::new(self.request.tree_id(), ending, self.ticks) }
    }

    fn tell_observers(&mut self, context: &mut RunnerContext) {
        context.observers.iter_mut().for_each(|observer| observer.tree_changed(&mut self.request.tree));
    }
}

impl State {
    pub(super) fn of(phase: Phase, report: &Report) -> Self {
        let (tree, result) = (report.tree.clone(), report.ending.name());
        Self { phase, tree, result, reason: report.reason(), ticks: report.ticks }
    }
}

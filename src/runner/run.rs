//! One run, from its first tick to the end of its cleanup.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::sampler::Sampler;
use super::timer::Timer;
use super::{
    Ending, Observer, Overrun, Pending, Phase, Report, Request, RunId, Settings, Shared, State, World,
};
use crate::clock::SteadyClock;
use crate::tree::{Fault, Status};

/// The longest sleep while waiting for the world, in case it does not wake the tick thread.
pub(super) const POLL: Duration = Duration::from_millis(50);
/// How long before a shutdown's deadline a cleanup tree starts at the latest, and how long before it is halted.
const CLEANUP_STARTS: Duration = Duration::from_millis(2000);
const CLEANUP_ENDS: Duration = Duration::from_millis(500);

/// What every run on the tick thread works with.
pub(super) struct Surroundings {
    pub shared: Arc<Shared>,
    pub settings: Settings,
    pub world: Arc<dyn World>,
    pub observers: Vec<Box<dyn Observer>>,
    pub sampler: Sampler,
    pub nudge: Waker,
    pub shutdown: Option<Instant>,
}

impl Surroundings {
    /// What is left behind, once nothing more can be waited for or `deadline` has passed.
    pub fn settled(&self, deadline: Instant) -> Option<Pending> {
        // Asked first: a body that ends between the two questions has by then left its call pending.
        let busy = self.shared.workers.has_detached();
        let pending = self.world.pending();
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
pub(super) enum Step {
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
    ending: Option<Ending>,
    troubles: Vec<String>,
}

impl Run {
    pub fn begin(id: RunId, request: Request, around: &mut Surroundings) -> Self {
        let timer = Timer::new(around.shared.clock.clone());
        let (phase, shown, since) = (Phase::Running, Phase::Idle, Instant::now());
        let mut run =
            Self { id, request, phase, since, shown, timer, ticks: 0, ending: None, troubles: Vec::new() };
        around.world.begin_run();
        around.observers.iter_mut().for_each(|observer| observer.run_started(&mut run.request.tree));
        run.show(around);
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
    pub fn stop(&mut self, ending: Ending, around: &mut Surroundings) {
        if !self.is_ending() {
            self.ending = Some(ending);
            self.halt_tree(around);
        }
    }

    pub fn pause(&mut self, around: &mut Surroundings) {
        let paused = self.request.tree.pause();
        self.tell_observers(around);
        match paused {
            Ok(()) => self.enter(Phase::Paused),
            Err(fault) => self.stop(Ending::Error(fault), around),
        }
        self.show(around);
    }

    pub fn resume(&mut self, around: &mut Surroundings) {
        self.timer = Timer::new(around.shared.clock.clone());
        self.enter(Phase::Running);
        self.show(around);
    }

    /// Does whatever is due.
    pub fn step(&mut self, leaf_ended: bool, around: &mut Surroundings) -> Step {
        around.observers.iter_mut().for_each(|observer| observer.woken(&mut self.request.tree));
        let sleep = match self.phase {
            Phase::Idle | Phase::Paused => None,
            Phase::Running if self.ticks == 0 && !around.world.is_ready() => Some(POLL),
            Phase::Running => self.step_main(leaf_ended, around),
            Phase::CleaningUp => self.step_cleanup(leaf_ended, around),
            Phase::Halting => return self.step_halting(around),
        };
        Step::Sleep(sleep)
    }

    fn step_main(&mut self, leaf_ended: bool, around: &mut Surroundings) -> Option<Duration> {
        let Some(ending) = self.tick_if_due(leaf_ended, around) else {
            return self.timer.sleep(around.settings.tick_period, &around.nudge);
        };
        self.stop(ending, around);
        Some(Duration::ZERO)
    }

    fn step_cleanup(&mut self, leaf_ended: bool, around: &mut Surroundings) -> Option<Duration> {
        let deadline = around.within_shutdown(self.since + around.settings.cleanup_timeout, CLEANUP_ENDS);
        let left = deadline.saturating_duration_since(Instant::now());
        match self.tick_if_due(leaf_ended, around) {
            Some(Ending::Success | Ending::Skipped) => {}
            Some(ending) => {
                self.troubles.push(format!("its cleanup failed: {}", ending.reason().unwrap_or_default()))
            }
            None if left.is_zero() => {
                self.troubles.push(format!(
                    "its cleanup failed: timed out after {} ms",
                    self.since.elapsed().as_millis()
                ));
            }
            None => {
                return self
                    .timer
                    .sleep(around.settings.tick_period, &around.nudge)
                    .map(|sleep| sleep.min(left));
            }
        }
        self.halt_tree(around);
        Some(Duration::ZERO)
    }

    fn step_halting(&mut self, around: &mut Surroundings) -> Step {
        let cleans_up = self.request.tree.has_cleanup() && !matches!(self.ending, Some(Ending::Success));
        let reserve = if cleans_up { CLEANUP_STARTS } else { Duration::ZERO };
        let deadline = around.within_shutdown(self.since + around.settings.cancel_timeout, reserve);
        let Some(pending) = around.settled(deadline) else {
            self.show(around);
            return Step::Sleep(Some(POLL.min(deadline.saturating_duration_since(Instant::now()))));
        };
        if !cleans_up {
            return Step::Over(Report { pending, ..self.report() });
        }
        self.request.tree.begin_cleanup();
        around.world.begin_run();
        // On real time, so that a halt or a shutdown gets its cleanup while a simulator's clock stands still.
        self.timer = Timer::new(Arc::new(SteadyClock::default()));
        self.enter(Phase::CleaningUp);
        self.show(around);
        Step::Sleep(Some(Duration::ZERO))
    }

    /// The ending, if a tick was due and ended the tree.
    fn tick_if_due(&mut self, leaf_ended: bool, around: &mut Surroundings) -> Option<Ending> {
        let on_timer = self.timer.take_due(around.settings.tick_period);
        if !(on_timer || leaf_ended && around.settings.tick_on_event) {
            return None;
        }
        let answer = self.tick(on_timer, around);
        self.tell_observers(around);
        self.request.caller.ticked(self.request.tree.blackboard());
        match answer {
            Ok(Status::Success) => Some(Ending::Success),
            Ok(Status::Failure) => self.request.tree.failure().map(Ending::Failure),
            Ok(Status::Skipped) => Some(Ending::Skipped),
            Ok(Status::Running | Status::Idle) => None,
            Err(fault) => Some(Ending::Error(fault)),
        }
    }

    fn tick(&mut self, on_timer: bool, around: &Surroundings) -> Result<Status, Fault> {
        let (tree, period, start) = (&mut self.request.tree, around.settings.tick_period, Instant::now());
        around.sampler.begin_tick(tree, period);
        let answer = if on_timer { tree.tick() } else { tree.tick_again() };
        let (slowest, took) = (around.sampler.end_tick(), start.elapsed());
        self.ticks += 1;

        let mut view = around.shared.view.lock();
        view.state.ticks = self.ticks;
        view.health.timer_ticks += u64::from(on_timer);
        if took > period {
            view.health.overruns += 1;
            let slowest = slowest.map(|node| tree.outline().node(node).to_string());
            view.health.last_overrun = Some(Overrun { took, slowest });
        }
        answer
    }

    fn halt_tree(&mut self, around: &mut Surroundings) {
        if let Err(fault) = self.request.tree.halt() {
            self.troubles.push(format!("error while halting: {fault}"));
        }
        self.tell_observers(around);
        self.enter(Phase::Halting);
    }

    fn enter(&mut self, phase: Phase) {
        (self.phase, self.since) = (phase, Instant::now());
    }

    /// Publishes the phase. A halt with nothing to wait for is over before this is called.
    fn show(&mut self, around: &mut Surroundings) {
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
            around.publish(state);
        }
    }

    fn report(&self) -> Report {
        let ending = self.ending.clone().unwrap_or(Ending::Halted);
        Report { troubles: self.troubles.clone(), ..Report::new(self.request.tree_id(), ending, self.ticks) }
    }

    fn tell_observers(&mut self, around: &mut Surroundings) {
        around.observers.iter_mut().for_each(|observer| observer.tree_changed(&mut self.request.tree));
    }
}

impl State {
    pub(super) fn of(phase: Phase, report: &Report) -> Self {
        let (tree, result) = (report.tree.clone(), report.ending.name());
        Self { phase, tree, result, reason: report.reason(), ticks: report.ticks }
    }
}

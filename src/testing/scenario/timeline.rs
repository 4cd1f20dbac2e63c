//! Moving a scenario's clock from one event to the next, past the ticks that would change nothing.

use std::collections::VecDeque;
use std::time::Duration;

use super::Setup;
use super::clock::FakeClock;
use super::idle::IdleDetector;
use super::outcome::FinalState;
use crate::engine::runner::{Phase, Report, RunResult};
use crate::engine::tree::{Event, Outline, Tree};
use crate::model::clock::Clock;
use crate::testing::mock::{MockedRun, RunListener};

/// With several cached calls, fewer renewals than this in a row are all played.
const MANY_RENEWALS: u128 = 100;
/// After this many steps of the clock, a run says why it takes so long.
const MANY_STEPS: u64 = 20_000;

/// What a scenario learns of its run.
#[derive(Default)]
pub(super) struct ScenarioListener {
    /// For each node: whether it has ever left IDLE.
    pub reached: Vec<bool>,
    /// The keys of the expected entries.
    keys: Vec<String>,
    idle: IdleDetector,
    phase: Phase,
    end: Option<FinalState>,
}

impl ScenarioListener {
    pub fn new(outline: &Outline, keys: Vec<String>) -> Self {
        Self {
            reached: vec![false; outline.nodes().len()],
            keys,
            idle: IdleDetector::new(outline),
            ..Self::default()
        }
    }
}

impl RunListener for ScenarioListener {
    fn observe(&mut self, tree: &mut Tree, events: &[Event], is_tick: bool) {
        for event in events {
            if let Event::Transition { node, .. } = event {
                self.reached[node.index()] = true;
            }
        }
        match is_tick {
            true => self.idle.observe_tick(events, tree.take_wake()),
            false => self.idle.reset(),
        }
    }

    fn phase_changed(&mut self, phase: Phase) {
        self.phase = phase;
        self.idle.reset();
    }

    fn ended(&mut self, tree: &Tree, report: &Report, cleanup: Option<RunResult>) {
        self.end = Some(FinalState::new(tree, Some(report), cleanup, &self.keys));
    }
}

/// What a scenario does to its run. At one time, they come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TimedCommand {
    Pause,
    Halt,
    /// Stop looking, with no halt and no cleanup.
    Leave,
    Resume,
}

pub(super) struct Timeline<'a> {
    pub run: &'a mut MockedRun<ScenarioListener>,
    pub setup: &'a Setup,
    /// The clock that the tree reads.
    pub clock: &'a FakeClock,
    /// Whether every node keeps its state where this can see it.
    pub may_skip: bool,
    /// Is told, at most once, why the run is slow.
    pub on_slow: &'a mut dyn FnMut(String),
}

/// How a run went, and the commands that came after the tree had stopped.
pub(super) struct PlayedRun {
    pub end: FinalState,
    pub missed_pause: Option<Duration>,
    pub missed_halt: Option<Duration>,
}

impl Timeline<'_> {
    /// Takes a run that has been requested to its end.
    pub fn play(mut self) -> PlayedRun {
        let Setup { pause_at, resume_at, halt_at, time_limit, settings, .. } = self.setup;
        let mut commands: Vec<_> = (pause_at.iter().map(|at| (*at, TimedCommand::Pause)))
            .chain(resume_at.iter().map(|at| (*at, TimedCommand::Resume)))
            .chain(halt_at.map(|at| (at, TimedCommand::Halt)))
            .chain([(*time_limit, TimedCommand::Leave)])
            .collect();
        commands.sort();
        let (mut commands, mut pauses, mut cleanup_ends) = (VecDeque::from(commands), 0, None);
        let (mut missed_halt, mut steps) = (*halt_at, 0);
        // The first tick comes before any command.
        self.run.turn();
        let end = 'run: loop {
            let now = self.clock.now();
            while let Some((_, command)) = commands.pop_front_if(|(time, _)| *time <= now) {
                if !matches!(self.run.listener().phase, Phase::Running | Phase::Paused) {
                    continue;
                }
                match command {
                    TimedCommand::Pause => self.run.runner().pause(drop),
                    TimedCommand::Resume => self.run.runner().resume(drop),
                    TimedCommand::Halt => self.run.runner().halt(None, drop),
                    TimedCommand::Leave => match self.leave() {
                        Some(state) => break 'run state,
                        None => continue,
                    },
                }
                pauses += usize::from(command == TimedCommand::Pause);
                // What is due at this very time comes first, but a run that has just begun has sent nothing.
                if now.is_zero() {
                    self.run.turn()
                } else {
                    _ = self.run.step()
                }
                if command == TimedCommand::Halt {
                    missed_halt = None;
                    commands.clear();
                }
            }
            self.run.settle();
            let mut progress = self.run.listener();
            if let Some(end) = progress.end.take() {
                break end;
            }
            if progress.phase == Phase::CleaningUp {
                cleanup_ends.get_or_insert(now + settings.cleanup_timeout);
            }
            drop(progress);
            steps += 1;
            if steps == MANY_STEPS {
                self.explain_slowness();
            }
            let limit = commands
                .front()
                .map(|(time, _)| *time)
                .into_iter()
                .chain(cleanup_ends.filter(|end| *end > now));
            self.clock.set(self.next_time(limit.chain(self.run.events_due()).min()));
        };
        PlayedRun { end, missed_pause: pause_at.get(pauses).copied(), missed_halt }
    }

    fn explain_slowness(&mut self) {
        let cause = self.run.mocks().history.describe_restarts().unwrap_or_else(|| match self.may_skip {
            true => "the ticks differ, read `now()`, or poll a leaf in `calls`".into(),
            false => "the tree has a node of your own with no mock".into(),
        });
        let [now, limit] = [self.clock.now(), self.setup.time_limit].map(humantime::format_duration);
        (self.on_slow)(format!(
            "still running after {now} of the `time_limit` of {limit}, and no time can be skipped: {cause}"
        ));
    }

    fn leave(&mut self) -> Option<FinalState> {
        let keys = std::mem::take(&mut self.run.listener().keys);
        self.run.simulation.node.trees().next().map(|tree| FinalState::new(tree, None, None, &keys))
    }

    /// When something next happens, if the next thing other than a tick is at `event`.
    fn next_time(&self, event: Option<Duration>) -> Duration {
        let (idle_until, stamp_read) =
            (self.run.listener().idle.take_idle_until(), self.clock.take_stamp_read());
        let mut mocks = self.run.mocks();
        let (renewals, period) = (std::mem::take(&mut mocks.idle_renewals), self.setup.settings.tick_period);
        let wake = idle_until.filter(|_| self.may_skip && !stamp_read && !mocks.has_news);
        let next_turn = match (self.run.simulation.loop_due(), event, wake) {
            (Some(tick), Some(event), Some(wake)) => {
                Some(skip_ticks((tick, period), wake, event, &Vec::from_iter(renewals.into_values())))
            }
            (turn, ..) => turn,
        };
        next_turn.into_iter().chain(event).min().unwrap_or(self.clock.now() + period)
    }
}

/// The next tick that cannot be skipped, of those from `tick` on.
///
/// That is the first from `wake` on, or the last up to `event`: an overdue timer would tick at the event,
/// between two periods. A cached call is renewed by the tick that finds it due, so only whole renewals are
/// skipped. Several such calls fall into step at a skip, so with those only a long one is made.
fn skip_ticks(
    (tick, period): (Duration, Duration),
    wake: Duration,
    event: Duration,
    renewals: &[(Duration, Duration)],
) -> Duration {
    let (nanos, period) = (|time: Duration| time.saturating_sub(tick).as_nanos(), period.as_nanos());
    let mut ticks = nanos(wake).div_ceil(period).min(nanos(event) / period);
    for (due, every) in renewals {
        let (first, cycle) = (nanos(*due).div_ceil(period), every.as_nanos().div_ceil(period));
        match ticks.checked_sub(first).map(|later| later / cycle) {
            Some(count) if renewals.len() == 1 => ticks = first + count * cycle,
            Some(count) if count < MANY_RENEWALS => ticks = first,
            _ => {}
        }
    }
    // A scenario's times are bounded, so this fits.
    tick + Duration::from_nanos((ticks * period) as u64)
}

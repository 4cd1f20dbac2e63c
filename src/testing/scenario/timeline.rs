//! Moving a scenario's clock from one event to the next, past the ticks that would change nothing.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use anyhow::Result;

use super::Scenario;
use super::clock::FakeClock;
use super::listener::{BackgroundRecord, ScenarioListener};
use super::outcome::{ExpectedKeys, FinalState, FoundEntry, TreeOutcome};
use super::stops::TimedCommand;
use super::trees::ScenarioTrees;
use crate::engine::blackboard::Blackboard;
use crate::engine::runner::{BackgroundTrees, RunId, RunSelection};
use crate::engine::tree::Tree;
use crate::model::clock::Clock;
use crate::testing::mock::MockedRun;
use crate::testing::sim::InlineStore;

/// With several cached calls, fewer renewals than this in a row are all played.
const MANY_RENEWALS: u128 = 100;
/// No time is skipped for this long before a crash. A checkpoint needs a tick, and the last decides where the timers go on.
const BEFORE_CRASH: Duration = Duration::from_secs(65);
/// After this many steps of the clock, a run says why it takes so long.
const MANY_STEPS: u64 = 20_000;

/// A command, its time, and the number of its request. With no number, it is for all.
pub(super) type PlannedCommand = (Duration, TimedCommand, Option<usize>);

pub(super) struct Timeline<'a> {
    pub run: &'a mut MockedRun<ScenarioListener>,
    pub scenario: &'a Scenario,
    pub trees: &'a ScenarioTrees<'a>,
    /// The clock that the trees read.
    pub clock: &'a FakeClock,
    /// Whether every node keeps its state where this can see it.
    pub may_skip: bool,
    /// Only a node that crashes has one.
    pub store: Option<Arc<InlineStore>>,
    /// Is told, at most once, why the run is slow.
    pub on_slow: &'a mut dyn FnMut(String),
}

/// How a scenario went. Requests and their trees are given by their numbers.
pub(super) struct PlayedScenario {
    pub ends: Vec<FinalState>,
    pub background: Vec<BackgroundRecord>,
    pub started: Vec<usize>,
    pub ended: Vec<usize>,
    /// The trees that had not ended.
    pub under_way: Vec<usize>,
    pub node_entries: Vec<FoundEntry>,
    /// The commands that came after their runs had stopped.
    pub missed: Vec<PlannedCommand>,
}

/// A request's tree, and then its run.
pub(super) enum RequestStage {
    Unsent(Box<Tree>),
    /// It has no ID if it did not reach the runner.
    Sent(Option<RunId>),
}

impl Timeline<'_> {
    /// Sends each request with its tree, and takes them all to their ends.
    pub fn play(mut self, trees: Vec<Tree>) -> Result<PlayedScenario> {
        let Scenario { setup, background_trees, .. } = self.scenario;
        let mut stages: Vec<_> = trees.into_iter().map(|tree| RequestStage::Unsent(tree.into())).collect();
        let new_background = || BackgroundTrees::new(background_trees.clone(), Waker::noop().clone());
        let mut background = new_background();
        let (mut commands, mut missed, mut steps) = (self.plan(), Vec::new(), 0);
        let earliest_end =
            setup.run_until.or(stages.is_empty().then_some(setup.time_limit)).unwrap_or_default();
        'play: loop {
            let now = self.clock.now();
            self.start_background_trees(&background);
            let is_due = |(time, ..): &mut PlannedCommand| *time <= now;
            let mut has_sent = now.is_zero();
            while let Some((.., Some(number))) =
                commands.pop_front_if(|it| is_due(it) && it.1 == TimedCommand::Send)
            {
                if let RequestStage::Unsent(tree) =
                    std::mem::replace(&mut stages[number], RequestStage::Sent(None))
                {
                    stages[number] = RequestStage::Sent(self.trees.send(self.run, number, *tree));
                }
                has_sent = true;
            }
            // The first tick of a run comes before any command.
            if has_sent {
                self.take_turn();
            }
            while let Some(planned @ (_, command, number)) = commands.pop_front_if(is_due) {
                match command {
                    TimedCommand::Leave if self.may_leave() => break 'play,
                    TimedCommand::Leave => {}
                    TimedCommand::Crash => {
                        self.crash(&mut stages)?;
                        background = new_background();
                        self.run.step();
                    }
                    _ if self.give(command, number, &stages) => self.take_turn(),
                    _ => missed.push(planned),
                }
            }
            self.run.settle();
            let has_ended = self.run.listener().ended.len() == stages.len();
            if (has_ended && now >= earliest_end || now >= setup.time_limit) && self.may_leave() {
                break;
            }
            steps += 1;
            if steps == MANY_STEPS {
                self.explain_slowness();
            }
            let events = [
                commands.front().map(|(time, ..)| *time),
                Some(earliest_end).filter(|end| *end > now),
                self.start_background_trees(&background).map(|wait| now + wait),
                self.run.events_due(),
            ];
            self.clock.set(self.next_time(events.into_iter().flatten().min()));
        }
        missed.extend(commands);
        Ok(self.leave(missed))
    }

    fn plan(&self) -> VecDeque<PlannedCommand> {
        let Scenario { setup, requests, .. } = self.scenario;
        let crashes = setup.crashes.times.iter().map(|time| (*time, TimedCommand::Crash));
        let of_all = setup.stops.commands().chain(crashes).chain([(setup.time_limit, TimedCommand::Leave)]);
        let mut commands: Vec<_> = of_all.map(|(time, command)| (time, command, None)).collect();
        for (number, request) in requests.iter().enumerate() {
            let own = request.stops.commands().chain([(request.time, TimedCommand::Send)]);
            commands.extend(own.map(|(time, command)| (time, command, Some(number))));
        }
        commands.sort();
        commands.into()
    }

    /// Starts those that are due, and returns how long it is until the next one.
    fn start_background_trees(&self, background: &BackgroundTrees) -> Option<Duration> {
        background.start_due(self.run.runner(), |id| self.trees.rebuild(self.run, id))
    }

    /// What is due at this very time comes first, but a run that has just begun has sent nothing.
    fn take_turn(&mut self) {
        if self.clock.now().is_zero() { self.run.turn() } else { _ = self.run.step() }
    }

    /// Halts, pauses or resumes one request, or all. Returns false if there is nothing to act on.
    fn give(&self, command: TimedCommand, number: Option<usize>, stages: &[RequestStage]) -> bool {
        let open_run = |number: usize| match stages[number] {
            RequestStage::Sent(id) => id.filter(|_| self.run.listener().takes_commands(number)),
            RequestStage::Unsent(_) => None,
        };
        let selection = match number {
            Some(number) => open_run(number).map(RunSelection::One),
            None => (0..stages.len()).find_map(open_run).map(|_| RunSelection::Foreground),
        };
        match (command, selection) {
            (TimedCommand::Halt, Some(runs)) => self.run.runner().halt(runs, drop),
            (TimedCommand::Pause, Some(runs)) => self.run.runner().pause_runs(runs, drop),
            (TimedCommand::Resume, Some(runs)) => self.run.runner().resume_runs(runs, drop),
            _ => return false,
        }
        true
    }

    /// A run that is ending is followed to its end, even past the time limit.
    fn may_leave(&self) -> bool {
        !self.run.listener().has_ending_run()
    }

    fn explain_slowness(&mut self) {
        let cause = self.run.mocks().history.describe_restarts().unwrap_or_else(|| match self.may_skip {
            true => "the ticks differ, read `now()`, or poll a leaf in `calls`".into(),
            false => "the tree has a node of your own with no mock".into(),
        });
        let [now, limit] = [self.clock.now(), self.scenario.setup.time_limit].map(humantime::format_duration);
        (self.on_slow)(format!(
            "still running after {now} of the `time_limit` of {limit}, and no time can be skipped: {cause}"
        ));
    }

    /// Stops looking, with no halt and no cleanup.
    fn leave(self, missed: Vec<PlannedCommand>) -> PlayedScenario {
        let keys = ExpectedKeys::new(&self.scenario.expect.node_entries, self.run.runner().entries());
        let node_entries = keys.find(&Blackboard::default());
        let mut listener = self.run.listener.lock();
        self.run.simulation.node.trees().for_each(|tree| listener.note_still_running(tree));
        for (from, to, time) in &listener.takeovers {
            self.run.mocks().history.hand_over(*from, *to, *time);
        }
        let ends = listener.requests.iter_mut().map(|request| {
            let queued = || FinalState::new(TreeOutcome::Queued, &Blackboard::default(), &request.keys);
            request.end.take().unwrap_or_else(queued)
        });
        PlayedScenario {
            ends: ends.collect(),
            background: std::mem::take(&mut listener.background),
            started: listener.started.clone(),
            ended: listener.ended.clone(),
            under_way: listener.trees_under_way().collect(),
            node_entries,
            missed,
        }
    }

    /// When something next happens, if the next thing other than a tick is at `event`.
    fn next_time(&self, event: Option<Duration>) -> Duration {
        let (now, settings) = (self.clock.now(), &self.scenario.setup.settings);
        let (idle_until, cleanup_start) = {
            let mut listener = self.run.listener();
            (listener.take_idle_until(), listener.first_cleanup_start())
        };
        let (stamp_read, mut mocks) = (self.clock.take_stamp_read(), self.run.mocks());
        let (renewals, period) = (std::mem::take(&mut mocks.idle_renewals), settings.tick_period);
        let crash = self.scenario.setup.crashes.times.iter().filter(|time| **time > now).min();
        let skips_until = crash.map(|time| time.saturating_sub(BEFORE_CRASH));
        let is_before_crash = skips_until.is_some_and(|time| time <= now + period);
        let wake = idle_until.filter(|_| self.may_skip && !is_before_crash && !stamp_read && !mocks.has_news);
        // A cleanup times out no earlier than this.
        let cleanup_end = cleanup_start.map(|start| start + settings.cleanup_timeout);
        let limit = [event, cleanup_end, skips_until].into_iter().flatten().min();
        let next_turn = match (self.run.simulation.loop_due(), limit, wake) {
            // Any other turn is for a timeout of the run loop.
            (Some(tick), Some(limit), Some(wake)) if tick == now + period => {
                Some(skip_ticks((tick, period), wake, limit, &Vec::from_iter(renewals.into_values())))
            }
            (turn, ..) => turn,
        };
        next_turn.into_iter().chain(event).min().unwrap_or(now + period)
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

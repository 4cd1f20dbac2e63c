//! What a scenario learns of its runs, from the run loop and as the caller of each request.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Scenario;
use super::clock::FakeClock;
use super::expect::ExpectedEnd;
use super::idle::IdleDetector;
use super::outcome::{ExpectedKeys, FinalState, TreeOutcome};
use crate::engine::blackboard::{Blackboard, SharedEntries};
use crate::engine::run_handle::RunHandle;
use crate::engine::runner::{Caller, Phase, Report, RunResult};
use crate::engine::tree::{Event, Outline, Tree};
use crate::model::clock::Clock;
use crate::testing::mock::RunListener;
use crate::testing::node_setup::EndpointSetup;

/// The most different failures that are kept of a background tree.
const MAX_FAILURES: usize = 1000;

/// Requests and trees are given by their numbers. See [`ScenarioTrees`](super::trees::ScenarioTrees).
#[derive(Default)]
pub(super) struct ScenarioListener {
    clock: FakeClock,
    pub trees: Vec<TreeRecord>,
    pub requests: Vec<RequestRecord>,
    pub background: Vec<BackgroundRecord>,
    pub started: Vec<usize>,
    pub ended: Vec<usize>,
    /// Each request whose run was taken over by an update, that update, and the time.
    pub takeovers: Vec<(usize, usize, Duration)>,
    runs: Vec<FollowedRun>,
}

pub(super) struct TreeRecord {
    /// That of its latest build.
    handle: RunHandle,
    pub outline: Arc<Outline>,
    /// For each node: whether it has ever left IDLE.
    pub reached: Vec<bool>,
}

pub(super) struct RequestRecord {
    pub keys: ExpectedKeys,
    cleanup: Option<RunResult>,
    pub end: Option<FinalState>,
}

#[derive(Default)]
pub(super) struct BackgroundRecord {
    pub starts: u64,
    pub failures: BTreeSet<String>,
}

/// A run that is under way.
struct FollowedRun {
    handle: RunHandle,
    tree: usize,
    /// It differs from `tree` after an update.
    request: usize,
    phase: Phase,
    /// When the phase began.
    since: Duration,
    /// The number of the subtree's cleanup that is running, and when it began.
    subtree_cleanup: Option<(u64, Duration)>,
    idle: IdleDetector,
}

impl FollowedRun {
    fn is_ending(&self) -> bool {
        matches!(self.phase, Phase::Halting | Phase::CleaningUp)
    }
}

impl ScenarioListener {
    pub fn new(scenario: &Scenario, clock: FakeClock, shared: &Arc<SharedEntries>) -> Self {
        let record = |end: &ExpectedEnd| RequestRecord {
            keys: ExpectedKeys::new(&end.entries, shared),
            cleanup: None,
            end: None,
        };
        Self {
            clock,
            requests: scenario.expect.ends.iter().map(record).collect(),
            background: scenario.background_trees.iter().map(|_| BackgroundRecord::default()).collect(),
            ..Self::default()
        }
    }

    /// Notes a tree that was built, for the first time or again.
    pub fn add_tree(&mut self, number: usize, tree: &Tree) {
        let (handle, outline) = (tree.run().clone(), tree.outline().clone());
        let reached = vec![false; outline.nodes().len()];
        match self.trees.get_mut(number) {
            Some(record) => record.handle = handle,
            None => self.trees.push(TreeRecord { handle, reached, outline }),
        }
    }

    /// The node has crashed, and has new `$` entries.
    pub fn note_restart(&mut self, shared: &Arc<SharedEntries>) {
        self.runs.clear();
        self.requests.iter_mut().for_each(|request| request.keys.follow(shared));
    }

    /// Ends a request that the restarted node does not have.
    pub fn note_lost(&mut self, number: usize) {
        let request = &mut self.requests[number];
        if request.end.is_none() {
            request.end = Some(FinalState::new(TreeOutcome::Lost, &Blackboard::default(), &request.keys));
            self.ended.push(number);
        }
    }

    /// Whether a request that was sent is waiting, running or paused.
    pub fn takes_commands(&self, request: usize) -> bool {
        self.requests[request].end.is_none()
            && !self.runs.iter().any(|run| run.request == request && run.is_ending())
    }

    /// Whether the run of a request is halting or cleaning up.
    pub fn has_ending_run(&self) -> bool {
        self.runs.iter().any(|run| run.is_ending() && run.request < self.requests.len())
    }

    /// No cleanup that is being ticked, of a run or of a subtree, began before this.
    pub fn first_cleanup_start(&self) -> Option<Duration> {
        let start = |run: &FollowedRun| match run.phase {
            Phase::Paused => None,
            Phase::CleaningUp => Some(run.subtree_cleanup.map_or(run.since, |(_, since)| since)),
            _ => run.subtree_cleanup.map(|(_, since)| since),
        };
        self.runs.iter().filter_map(start).min()
    }

    pub fn trees_under_way(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().map(|run| run.tree)
    }

    /// If every run that is not paused has had a tick that changed nothing, since the last call and since any
    /// other change: the earliest time that a node waits for.
    pub fn take_idle_until(&mut self) -> Option<Duration> {
        let ticking = self.runs.iter_mut().filter(|run| run.phase != Phase::Paused);
        // `None` is the least.
        ticking.map(|run| run.idle.take_idle_until()).min().flatten()
    }

    /// The scenario is over, but this tree is not.
    pub fn note_still_running(&mut self, tree: &Tree) {
        if let Some(request) =
            self.index_of(tree).and_then(|index| self.requests.get_mut(self.runs[index].request))
        {
            request.end = Some(FinalState::running(tree, &request.keys));
        }
    }

    fn index_of(&self, tree: &Tree) -> Option<usize> {
        self.runs.iter().position(|run| run.handle == *tree.run())
    }

    fn background_of(&mut self, tree: usize) -> Option<&mut BackgroundRecord> {
        self.background.get_mut(tree.checked_sub(self.requests.len())?)
    }

    /// Something has changed that any run may see, such as a `$` entry. Each needs another tick to show that it is idle.
    fn note_change(&mut self) {
        self.take_idle_until();
    }
}

impl RunListener for ScenarioListener {
    fn began(&mut self, tree: &Tree) {
        let Some(number) = self.trees.iter().position(|record| record.handle == *tree.run()) else { return };
        self.runs.push(FollowedRun {
            handle: tree.run().clone(),
            tree: number,
            request: number,
            phase: Phase::Running,
            since: self.clock.now(),
            subtree_cleanup: None,
            idle: IdleDetector::new(tree.outline()),
        });
        if let Some(record) = self.background_of(number) {
            record.starts += 1;
        }
    }

    fn mocks_acted(&mut self) {
        self.note_change();
    }

    fn observe(&mut self, tree: &mut Tree, events: &[Event], is_tick: bool) {
        let Some(run) = self.index_of(tree).map(|index| &mut self.runs[index]) else { return };
        for event in events {
            if let Event::Transition { node, .. } = event {
                self.trees[run.tree].reached[node.index()] = true;
            }
        }
        let (now, cleanup) = (self.clock.now(), tree.running_cleanup());
        if run.subtree_cleanup.map(|(number, _)| number) != cleanup {
            run.subtree_cleanup = cleanup.map(|number| (number, now));
        }
        if is_tick {
            run.idle.observe_tick(events, tree.take_wake());
        }
        // The run loop decides when a cleanup starts, and no node waits for that time.
        if !is_tick || tree.has_unstarted_cleanup() {
            run.idle.reset();
        }
        if !run.idle.is_idle() {
            self.note_change();
        }
    }

    fn phase_changed(&mut self, tree: &Tree, phase: Phase) {
        let Some(run) = self.index_of(tree).map(|index| &mut self.runs[index]) else { return };
        (run.phase, run.since) = (phase, self.clock.now());
        run.idle.reset();
    }

    fn ended(&mut self, tree: &Tree, report: &Report, cleanup: Option<RunResult>) {
        let Some(run) = self.index_of(tree).map(|index| self.runs.remove(index)) else { return };
        self.note_change();
        if let Some(request) = self.requests.get_mut(run.request) {
            request.cleanup = cleanup.or(request.cleanup.take());
        } else if let Some(record) = self.background_of(run.tree)
            && (report.is_failure() || !report.pending.goals_have_ended())
            && record.failures.len() < MAX_FAILURES
        {
            record.failures.insert(format!("{}: {}", report.ending.name(), report.reason()));
        }
    }
}

/// The client that has sent the request with this number.
pub(super) struct RequestCaller {
    pub listener: Arc<Mutex<ScenarioListener>>,
    pub number: usize,
    pub endpoint: Option<Arc<EndpointSetup>>,
    /// Held until the request has ended.
    pub run_id: Option<Arc<str>>,
}

impl Caller for RequestCaller {
    fn started(&mut self) {
        let listener = &mut *self.listener.lock();
        if listener.started.contains(&self.number) {
            return;
        }
        listener.started.push(self.number);
        // An update has no run of its own. It gets that of the request which it has just ended.
        if listener.runs.iter().all(|run| run.request != self.number)
            && let Some(run) =
                listener.runs.iter_mut().find(|run| Some(&run.request) == listener.ended.last())
        {
            listener.takeovers.push((run.request, self.number, listener.clock.now()));
            run.request = self.number;
            run.idle.reset();
        }
    }

    fn ended(self: Box<Self>, report: &Report, blackboard: &Blackboard) {
        let mut listener = self.listener.lock();
        listener.ended.push(self.number);
        let request = &mut listener.requests[self.number];
        let end =
            request.end.insert(FinalState::ended(report, blackboard, request.cleanup.take(), &request.keys));
        if let Some(endpoint) = &self.endpoint {
            end.add_reply(endpoint.rules.reply(report, blackboard));
        }
    }
}

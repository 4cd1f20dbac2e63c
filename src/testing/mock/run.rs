//! Runs of trees against mocks, on the node's own run loop.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};

use super::install::install;
use super::{Mock, MockFrame, MockSet, SharedMocks};
use crate::comms::Comms;
use crate::engine::run_handle::RunHandle;
use crate::engine::runner::{Observer, Phase, Report, RunResult, Runner, Settings};
use crate::engine::tree::{Connection, Event, Registry, Tree};
use crate::model::clock::Clock;
use crate::model::resources::Resources;
use crate::model::xml::Library;
use crate::testing::sim::{LoadTypes, SimTransport, Simulation, names};

/// Follows the runs. [`Tree::run`] tells them apart.
pub(crate) trait RunListener: Send + 'static {
    fn began(&mut self, _tree: &Tree) {}

    /// The mocks have done something, which only the tick that is observed next has seen so far.
    fn mocks_acted(&mut self) {}

    /// Takes what a tick did, or else a halt or a pause.
    fn observe(&mut self, tree: &mut Tree, events: &[Event], is_tick: bool);

    fn phase_changed(&mut self, tree: &Tree, phase: Phase);

    /// The run is over, and so is its cleanup if that ran.
    fn ended(&mut self, tree: &Tree, report: &Report, cleanup: Option<RunResult>);
}

/// A simulated node whose peers are mocks. [`build`](MockedRun::build) its trees with
/// [`MockedRun::registry`], [`start`](MockedRun::start) it, and give its runner requests.
pub(crate) struct MockedRun<L> {
    pub simulation: Simulation,
    mock_set: SharedMocks,
    pub listener: Arc<Mutex<L>>,
    connections: Vec<Arc<dyn Connection>>,
}

/// Passes the runner's news on to a listener.
struct ListenerAdapter<L> {
    listener: Arc<Mutex<L>>,
    mock_set: SharedMocks,
    events: Vec<Event>,
    runs: Vec<ObservedRun>,
}

struct ObservedRun {
    handle: RunHandle,
    period: u64,
    cleanup: Option<RunResult>,
}

impl<L: RunListener> MockedRun<L> {
    /// The calls of the leaves that have any of the `watched` names are kept; `*` is all.
    pub fn new(
        clock: Arc<dyn Clock>,
        load_types: LoadTypes,
        (mocks, watched): (Vec<Mock>, Vec<String>),
        listener: L,
    ) -> Self {
        let (transport, listener) =
            (SimTransport::new(clock.clone(), load_types, Duration::ZERO), Arc::new(Mutex::new(listener)));
        let mock_set = Arc::new(Mutex::new(MockSet::new(mocks, watched, transport.clone())));
        let simulation = Simulation::new(clock, transport, ListenerAdapter::observers(&listener, &mock_set));
        for name in Comms::RUN_NAMES.into_iter().flat_map(names::resolve) {
            simulation.comms.add_own_name(&name, |resources| *resources == Resources::Everything);
        }
        Self { simulation, mock_set, listener, connections: Vec::new() }
    }

    /// `registry` with the mocks in it. Unless it `allows_threads`, a threaded leaf needs a mock.
    pub fn registry(&self, registry: &Registry, library: &Library, allows_threads: bool) -> Registry {
        install(&self.mock_set, &self.simulation.comms, (registry, library), allows_threads)
    }

    /// Fits the mocks to the tree that `build` makes and gives its initial entries, so that they can be checked.
    ///
    /// The trees are numbered from 0, in the order of their first builds. To build one again, give its number again.
    pub fn build(&self, number: usize, build: impl FnOnce() -> Result<Tree>) -> Result<Tree> {
        let is_new = number == self.mocks().first_leaves.len();
        self.mocks().begin_tree(number);
        let tree = build()?;
        if is_new {
            self.mocks().prepare(number, &tree);
        }
        Ok(tree)
    }

    /// Sets the frames that the TF leaves look up. Call it before the start.
    pub fn set_frames(&self, frames: &[MockFrame]) {
        self.mocks().tf.frames = frames.into();
    }

    /// Starts the node, which is then ready for requests. Ticks come only on the timer, so that their number
    /// does not depend on the mocks.
    pub fn start<'a>(&mut self, trees: impl IntoIterator<Item = &'a Tree>, settings: Settings) {
        // As on a node, the trees are connected from their load on.
        self.connections.extend(trees.into_iter().flat_map(Tree::connect).cloned());
        self.settle();
        self.configure(settings);
    }

    /// See [`Simulation::restart_runner`]. The mocks go on.
    pub fn restart(&mut self, settings: Settings) {
        self.simulation.restart_runner(ListenerAdapter::observers(&self.listener, &self.mock_set));
        self.configure(settings);
    }

    fn configure(&self, settings: Settings) {
        self.runner().configure(Settings { tick_on_event: false, ..settings });
    }

    pub fn runner(&self) -> &Runner {
        &self.simulation.node.runner
    }

    pub fn mocks(&self) -> MutexGuard<'_, MockSet> {
        self.mock_set.lock()
    }

    pub fn listener(&self) -> MutexGuard<'_, L> {
        self.listener.lock()
    }

    /// See [`Simulation::settle`].
    pub fn settle(&mut self) {
        self.simulation.settle(&mut self.mock_set);
    }

    /// See [`Simulation::step`].
    pub fn step(&mut self) -> bool {
        self.simulation.step(&mut self.mock_set)
    }

    /// See [`Simulation::turn`].
    pub fn turn(&mut self) {
        self.simulation.turn(&mut self.mock_set);
    }

    /// See [`Simulation::events_due`].
    pub fn events_due(&self) -> Option<Duration> {
        self.simulation.events_due(&self.mock_set)
    }
}

impl<L: RunListener> ListenerAdapter<L> {
    fn observers(listener: &Arc<Mutex<L>>, mock_set: &SharedMocks) -> Vec<Box<dyn Observer>> {
        let (listener, mock_set) = (listener.clone(), mock_set.clone());
        vec![Box::new(Self { listener, mock_set, events: Vec::new(), runs: Vec::new() })]
    }

    fn index_of(&self, tree: &Tree) -> Option<usize> {
        self.runs.iter().position(|run| run.handle == *tree.run())
    }
}

impl<L: RunListener> Observer for ListenerAdapter<L> {
    fn phase_changed(&mut self, tree: &mut Tree, phase: Phase) {
        self.listener.lock().phase_changed(tree, phase);
    }

    fn run_started(&mut self, tree: &mut Tree) {
        tree.record(true);
        self.mock_set.lock().has_begun = true;
        self.runs.push(ObservedRun { handle: tree.run().clone(), period: tree.period(), cleanup: None });
        self.listener.lock().began(tree);
    }

    fn tree_changed(&mut self, tree: &mut Tree) {
        let Some(index) = self.index_of(tree) else { return };
        self.events.clear();
        if let Some(events) = tree.events() {
            std::mem::swap(events, &mut self.events);
        }
        let is_tick = std::mem::replace(&mut self.runs[index].period, tree.period()) != tree.period();
        if is_tick && std::mem::take(&mut self.mock_set.lock().has_news) {
            self.listener.lock().mocks_acted();
        }
        self.listener.lock().observe(tree, &self.events, is_tick);
    }

    fn cleanup_ended(&mut self, tree: &mut Tree, result: &RunResult) {
        let Some(kept) = self.index_of(tree).map(|index| &mut self.runs[index].cleanup) else { return };
        // Of several, the first that did not succeed is the one to report.
        if kept.as_ref().is_none_or(|earlier| matches!(earlier, RunResult::Success | RunResult::Skipped)) {
            *kept = Some(result.clone());
        }
    }

    fn run_ended(&mut self, tree: &mut Tree, report: &Report) {
        let cleanup = self.index_of(tree).and_then(|index| self.runs.remove(index).cleanup);
        self.listener.lock().ended(tree, report, cleanup);
    }
}

//! One run of a tree against mocks, on the node's own run loop.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::install::install;
use super::{Mock, MockFrame, MockSet, SharedMocks};
use crate::comms::Comms;
use crate::engine::runner::{Observer, Phase, Report, Request, RunResult, Runner, Settings, State};
use crate::engine::tree::{Event, Registry, Tree};
use crate::model::clock::Clock;
use crate::model::resources::Resources;
use crate::model::xml::Library;
use crate::testing::sim::{LoadTypes, SimTransport, Simulation, names};

/// Follows a run.
pub(crate) trait RunListener: Send + 'static {
    /// Takes what a tick did, or else a halt or a pause.
    fn observe(&mut self, tree: &mut Tree, events: &[Event], is_tick: bool);

    fn phase_changed(&mut self, phase: Phase);

    /// The run is over, and so is its cleanup if that ran.
    fn ended(&mut self, tree: &Tree, report: &Report, cleanup: Option<RunResult>);
}

/// A simulated node whose peers are mocks. Build a tree with [`MockedRun::registry`], and then
/// [`prepare`](MockedRun::prepare) and [`start`](MockedRun::start) it.
pub(crate) struct MockedRun<L> {
    pub simulation: Simulation,
    mock_set: SharedMocks,
    listener: Arc<Mutex<L>>,
}

/// Passes the runner's news on to a listener.
struct ListenerAdapter<L> {
    listener: Arc<Mutex<L>>,
    mock_set: SharedMocks,
    events: Vec<Event>,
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
        let adapter = ListenerAdapter {
            listener: listener.clone(),
            mock_set: mock_set.clone(),
            events: Vec::new(),
            period: 0,
            cleanup: None,
        };
        let simulation = Simulation::new(clock, transport, vec![Box::new(adapter)]);
        for name in Comms::RUN_NAMES.into_iter().flat_map(names::resolve) {
            simulation.comms.add_own_name(&name, |resources| *resources == Resources::Everything);
        }
        Self { simulation, mock_set, listener }
    }

    /// `registry` with the mocks in it. Unless it `allows_threads`, a threaded leaf needs a mock.
    pub fn registry(&self, registry: &Registry, library: &Library, allows_threads: bool) -> Registry {
        install(&self.mock_set, &self.simulation.comms, (registry, library), allows_threads)
    }

    /// Fits the mocks to the tree, whose initial entries are set, so that they can be checked.
    pub fn prepare(&self, tree: &Tree) {
        self.mocks().prepare(tree);
    }

    /// Sets the frames that the TF leaves look up. Call it before the start.
    pub fn set_frames(&self, frames: &[MockFrame]) {
        self.mocks().tf.frames = frames.into();
    }

    /// Requests the run. Ticks come only on the timer, so that their number does not depend on the mocks.
    pub fn start(&mut self, tree: Tree, settings: Settings) {
        // As on a node, the tree has been connected since its load.
        tree.connect();
        self.settle();
        self.runner().configure(Settings { tick_on_event: false, ..settings });
        self.runner().start(Request::new(tree, "bt", |_: &Report| {}));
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

impl<L: RunListener> Observer for ListenerAdapter<L> {
    fn state_changed(&mut self, state: &State) {
        self.listener.lock().phase_changed(state.phase);
    }

    fn run_started(&mut self, tree: &mut Tree) {
        tree.record(true);
        self.mock_set.lock().has_begun = true;
        self.period = tree.period();
    }

    fn tree_changed(&mut self, tree: &mut Tree) {
        self.events.clear();
        if let Some(events) = tree.events() {
            std::mem::swap(events, &mut self.events);
        }
        let is_tick = std::mem::replace(&mut self.period, tree.period()) != tree.period();
        self.mock_set.lock().has_news &= !is_tick;
        self.listener.lock().observe(tree, &self.events, is_tick);
    }

    fn cleanup_ended(&mut self, _: &mut Tree, result: &RunResult) {
        // Of several, the first that did not succeed is the one to report.
        if self
            .cleanup
            .as_ref()
            .is_none_or(|earlier| matches!(earlier, RunResult::Success | RunResult::Skipped))
        {
            self.cleanup = Some(result.clone());
        }
    }

    fn run_ended(&mut self, tree: &mut Tree, report: &Report) {
        self.listener.lock().ended(tree, report, self.cleanup.take());
    }
}

//! Running one scenario.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use humantime::format_duration;

use super::clock::FakeClock;
use super::compare::differences;
use super::listener::ScenarioListener;
use super::stops::TimedCommand;
use super::timeline::{PlannedCommand, Timeline};
use super::trees::ScenarioTrees;
use super::unused::{Remarks, SharedUsage, UsageCheck};
use super::{Coverage, Scenario, ScenarioReport, TestResult};
use crate::comms::CommsTimeouts;
use crate::engine::blackboard::Blackboard;
use crate::engine::tree::{Outline, Registry, Tree};
use crate::model::clock::Clock;
use crate::model::xml::Library;
use crate::testing::mock::{MockSet, MockedRun};
use crate::testing::sim::LoadTypes;

/// What there is to tell before a scenario has ended.
pub(crate) enum Progress<'a> {
    /// These trees are about to run.
    Built(&'a Outline),
    /// The run takes long, for this reason.
    Slow(String),
}

/// Runs scenarios with one set of node types, and records which nodes they reach.
pub(crate) struct ScenarioRunner<'a> {
    registry: &'a Registry,
    load_types: LoadTypes,
    built_in: Registry,
    shared_usage: SharedUsage,
    pub coverage: Coverage,
    /// The fields that were made up for types that are not known here.
    pub guesses: BTreeSet<String>,
}

impl<'a> ScenarioRunner<'a> {
    pub fn new(registry: &'a Registry, load_types: LoadTypes) -> Self {
        let (shared_usage, coverage, guesses) = Default::default();
        Self { registry, load_types, built_in: Registry::new(), shared_usage, coverage, guesses }
    }

    /// Runs a scenario on this thread. It starts no other, and never sleeps.
    pub fn run(
        &mut self,
        scenario: &Scenario,
        library: &Library,
        progress: &mut dyn FnMut(Progress),
    ) -> ScenarioReport {
        let (started, clock) = (Instant::now(), Arc::new(FakeClock::default()));
        let mut remarks = Remarks::default();
        let result = match self.play(scenario, library, &clock, progress, &mut remarks) {
            Ok(()) if remarks.faults.is_empty() => TestResult::Passed,
            Ok(()) => TestResult::Failed(remarks.faults.join("\n")),
            Err(error) => TestResult::Error(format!("{error:#}")),
        };
        ScenarioReport {
            name: scenario.name.clone(),
            result,
            notes: remarks.notes,
            simulated: clock.now(),
            elapsed: started.elapsed(),
        }
    }

    /// Ends a file. Returns what there is to say of those of its mocks that no scenario has used.
    pub fn finish_file(&mut self) -> Remarks {
        self.shared_usage.take()
    }

    fn play(
        &mut self,
        scenario: &Scenario,
        library: &Library,
        clock: &Arc<FakeClock>,
        progress: &mut dyn FnMut(Progress),
        remarks: &mut Remarks,
    ) -> Result<()> {
        let Scenario { setup, expect, .. } = scenario;
        let named = expect.calls.iter().flatten().chain(&expect.not_called);
        let mut watched: Vec<_> = named.map(|call| call.name.clone()).collect();
        watched.extend(expect.calls.as_ref().is_some_and(Vec::is_empty).then(|| "*".into()));
        watched.sort();
        watched.dedup();
        let mocks = setup.mocks.iter().map(|placed| placed.mock.clone()).collect();
        let mut run = MockedRun::new(
            Arc::new(clock.twin()),
            self.load_types,
            (mocks, watched),
            ScenarioListener::default(),
        );
        let shared = run.runner().entries();
        *run.listener() = ScenarioListener::new(scenario, clock.twin(), shared);
        let store = setup.crashes.create_store(&run)?;
        setup.start_runner(&run, store.as_ref())?;
        let registry = run.registry(self.registry, library, false);
        let builder =
            ScenarioTrees { scenario, library, registry, clock: clock.clone(), run_ids: Default::default() };
        let mut trees = builder.build_all(&run)?;
        check_mocks(scenario, &run.mocks())?;
        trees.iter().for_each(|tree| progress(Progress::Built(tree.outline())));
        let usage = UsageCheck { scenario, library };
        for (end, tree) in expect.ends.iter().zip(&trees) {
            usage.check_unset_entries(&end.entries, tree.blackboard(), &mut remarks.notes)?;
        }
        usage.check_unset_entries(&expect.node_entries, &Blackboard::default(), &mut remarks.notes)?;

        let may_skip = self.may_skip(&trees, &run.mocks());
        let timeouts = CommsTimeouts { server: setup.server_timeout, cancel: setup.settings.cancel_timeout };
        run.simulation.comms.set_timeouts(timeouts);
        setup.node.add_own_names(&run.simulation.comms);
        run.set_frames(&setup.frames);
        run.start(&trees, setup.settings.clone());
        // A background tree is built again for each start.
        trees.truncate(scenario.requests.len());
        let on_slow = &mut |cause| progress(Progress::Slow(cause));
        let played = Timeline { run: &mut run, scenario, trees: &builder, clock, may_skip, store, on_slow }
            .play(trees)?;

        for tree in &run.listener().trees {
            self.coverage.add(&tree.outline, tree.reached.clone());
        }
        let mut mocks = run.mocks();
        self.guesses.append(&mut mocks.guesses);
        mocks.mistake.take().map_or(Ok(()), Err)?;
        remarks.faults = differences(scenario, &played, &mocks, clock.now());
        report_missed(scenario, &played.missed, remarks);
        usage.after_run(&mocks, clock.now(), &mut self.shared_usage, remarks);
        Ok(())
    }

    /// A node of the user's own may count ticks.
    fn may_skip(&self, trees: &[Tree], mocks: &MockSet) -> bool {
        let nodes = trees.iter().flat_map(|tree| tree.outline().nodes()).filter(|node| !node.is_call());
        let types: foldhash::HashSet<_> = nodes.map(|node| node.type_id()).collect();
        let is_built_in = |id: &str| self.built_in.kind(id).is_some() || id == "SetMessage";
        let is_mocked_subtree = |id: &str| self.registry.kind(id).is_none();
        types.iter().all(|id| is_built_in(id) || is_mocked_subtree(id) || !mocks.runs_as_it_is(id))
    }
}

/// Checks the mocks and the expected calls against the trees that were built.
fn check_mocks(Scenario { setup, expect, .. }: &Scenario, mocks: &MockSet) -> Result<()> {
    for (index, placed) in setup.mocks.iter().enumerate() {
        mocks.check_mock(index, placed.must_fit).map_err(|error| placed.at.error(format!("{error:#}")))?;
    }
    let lists = [&expect.calls, &expect.halts, &expect.cancels, &expect.unconfirmed];
    for call in lists.into_iter().flatten().flatten().chain(&expect.not_called) {
        mocks.check_call(&call.name, &call.with).map_err(|error| call.at.error(format!("{error:#}")))?;
    }
    Ok(())
}

/// Reports the first halt and the first pause that each request, or all of them, did not get.
fn report_missed(scenario: &Scenario, missed: &[PlannedCommand], remarks: &mut Remarks) {
    let mut seen = BTreeSet::new();
    for (time, command, number) in
        missed.iter().filter(|(_, command, number)| seen.insert((*command, *number)))
    {
        let (label, time) =
            (number.map(|it| scenario.label_of(it)).unwrap_or_default(), format_duration(*time));
        let stops = number.map_or(&scenario.setup.stops, |number| &scenario.requests[number].stops);
        match command {
            TimedCommand::Pause if stops.must_pause => remarks
                .faults
                .push(format!("{label}pause_at: the tree had stopped before {time}, so it was not paused")),
            TimedCommand::Halt => remarks
                .notes
                .push(format!("{label}halt_at: the run was over before {time}, so it was not halted")),
            TimedCommand::Crash => remarks
                .faults
                .push(format!("crash_at: the scenario was over before {time}, so nothing crashed")),
            _ => {}
        }
    }
}

impl ScenarioReport {
    /// The report for a file that did not load, so that none of its scenarios ran.
    pub fn of_file_error(error: &anyhow::Error) -> Self {
        let result = TestResult::Error(format!("{error:#}"));
        Self {
            name: "(the file)".into(),
            result,
            notes: Vec::new(),
            simulated: Duration::ZERO,
            elapsed: Duration::ZERO,
        }
    }
}

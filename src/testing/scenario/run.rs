//! Running one scenario.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use humantime::format_duration;

use super::clock::FakeClock;
use super::compare::differences;
use super::timeline::{PlayedRun, ScenarioListener, Timeline};
use super::unused::{Remarks, SharedUsage, UsageCheck};
use super::{Coverage, Scenario, ScenarioReport, TestResult};
use crate::comms::CommsTimeouts;
use crate::engine::tree::{Outline, Registry, Tree};
use crate::model::clock::Clock;
use crate::model::xml::Library;
use crate::testing::mock::MockedRun;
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
        let tree = self.build(scenario, library, &run, clock)?;
        progress(Progress::Built(tree.outline()));
        let usage = UsageCheck { scenario, library };
        usage.check_unset_entries(tree.blackboard(), &mut remarks.notes)?;

        // A node of the user's own may count ticks.
        let outline = tree.outline().clone();
        let nodes = outline.nodes().filter(|node| !node.is_call());
        let types: foldhash::HashSet<_> = nodes.map(|node| node.type_id()).collect();
        let is_built_in = |id: &str| self.built_in.kind(id).is_some() || id == "SetMessage";
        let may_skip = types.iter().all(|id| is_built_in(id) || !run.mocks().runs_as_it_is(id));
        *run.listener() =
            ScenarioListener::new(&outline, expect.entries.iter().map(|(key, _)| key.clone()).collect());
        let timeouts = CommsTimeouts { server: setup.server_timeout, cancel: setup.settings.cancel_timeout };
        run.simulation.comms.set_timeouts(timeouts);
        run.set_frames(&setup.frames);
        run.start(tree, setup.settings.clone());
        let on_slow = &mut |cause| progress(Progress::Slow(cause));
        let PlayedRun { end, missed_pause, missed_halt } =
            Timeline { run: &mut run, setup, clock, may_skip, on_slow }.play();

        self.coverage.add(&outline, std::mem::take(&mut run.listener().reached));
        let mut mocks = run.mocks();
        self.guesses.append(&mut mocks.guesses);
        mocks.mistake.take().map_or(Ok(()), Err)?;
        remarks.faults = differences(expect, &end, &mocks, clock.now());
        remarks.faults.extend(missed_pause.filter(|_| setup.must_pause).map(|time| {
            format!("pause_at: the tree had stopped before {}, so it was not paused", format_duration(time))
        }));
        remarks.notes.extend(missed_halt.map(|time| {
            format!("halt_at: the run was over before {}, so it was not halted", format_duration(time))
        }));
        usage.after_run(&mocks, clock.now(), &mut self.shared_usage, remarks);
        Ok(())
    }

    fn build(
        &self,
        scenario: &Scenario,
        library: &Library,
        run: &MockedRun<ScenarioListener>,
        clock: &Arc<FakeClock>,
    ) -> Result<Tree> {
        let Scenario { setup, expect, .. } = scenario;
        let root = setup.tree.as_ref().map_or_else(|| library.main_tree(), |id| library.find(id, None))?;
        let registry = run.registry(self.registry, library, false);
        let builder = run.runner().builder(&registry, library).clock(clock.clone());
        let (builder, entries) = setup.node.for_run(builder, root.id(), &setup.blackboard)?;
        let mut tree = builder.build(&root).map_err(|error| {
            let hint = if builder.has_unknown_name_error(&root, &error) {
                "; any leaf of an unknown type needs a mock"
            } else {
                ""
            };
            anyhow!("`{}` does not load{hint}\n{error}", root.id())
        })?;
        for (key, value) in entries {
            tree.blackboard_mut().set(&key, value).context("`blackboard`")?;
        }
        run.prepare(&tree);
        let mocks = run.mocks();
        for (index, placed) in setup.mocks.iter().enumerate() {
            mocks
                .check_mock(index, placed.must_fit)
                .map_err(|error| placed.at.error(format!("{error:#}")))?;
        }
        for call in [&expect.calls, &expect.halts, &expect.cancels, &expect.unconfirmed]
            .into_iter()
            .flatten()
            .flatten()
            .chain(&expect.not_called)
        {
            mocks.check_call(&call.name, &call.with).map_err(|error| call.at.error(format!("{error:#}")))?;
        }
        Ok(tree)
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

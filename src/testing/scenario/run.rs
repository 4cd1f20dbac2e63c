//! Running one scenario.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::clock::{FakeClock, Timeline};
use super::compare::{Observed, differences};
use super::{Coverage, Scenario, ScenarioReport, TestResult};
use crate::engine::tree::{Builder, Registry, Tree};
use crate::model::clock::Clock;
use crate::model::xml::{Library, NodeKind};
use crate::testing::mock::{MockSet, run_to_end};

/// Runs scenarios with one set of node types, and records which nodes they reach.
pub(crate) struct ScenarioRunner<'a> {
    registry: &'a Registry,
    built_in: Registry,
    pub coverage: Coverage,
}

impl<'a> ScenarioRunner<'a> {
    pub fn new(registry: &'a Registry) -> Self {
        Self { registry, built_in: Registry::new(), coverage: Coverage::default() }
    }

    /// Runs a scenario on this thread. It starts no other, and never sleeps.
    pub fn run(&mut self, scenario: &Scenario, library: &Library) -> ScenarioReport {
        let (started, clock) = (Instant::now(), Arc::new(FakeClock::default()));
        let result = match self.differences(scenario, library, &clock) {
            Ok(found) if found.is_empty() => TestResult::Passed,
            Ok(found) => TestResult::Failed(found.join("\n")),
            Err(error) => TestResult::Error(format!("{error:#}")),
        };
        ScenarioReport {
            name: scenario.name.clone(),
            result,
            simulated: clock.now(),
            elapsed: started.elapsed(),
        }
    }

    fn differences(
        &mut self,
        scenario: &Scenario,
        library: &Library,
        clock: &Arc<FakeClock>,
    ) -> Result<Vec<String>> {
        let Scenario { setup, expect, .. } = scenario;
        let named = expect.calls.iter().flatten().chain(&expect.not_called);
        let mut watched: Vec<_> = named.map(|call| call.name.clone()).collect();
        watched.extend(expect.calls.as_ref().is_some_and(Vec::is_empty).then(|| "*".into()));
        watched.sort();
        watched.dedup();
        let mocks = setup.mocks.iter().map(|(mock, _)| mock.clone()).collect();
        let mock_set = Arc::new(MockSet { mocks, watched, no_threads: true, ..MockSet::default() });
        let mut tree = self.build(scenario, library, &mock_set, clock)?;

        // A node of the user's own may count ticks.
        let nodes = tree.outline().nodes().filter(|node| node.kind() != NodeKind::SubTree);
        let types: foldhash::HashSet<_> = nodes.map(|node| node.type_id()).collect();
        let may_skip = types.iter().all(|id| self.built_in.kind(id).is_some() || !mock_set.runs_as_it_is(id));
        let mut timeline = Timeline::new(clock.clone(), setup, &tree, may_skip);
        let (ending, cleanup) = run_to_end(&mut tree, &mut timeline);
        self.coverage.add(tree.outline(), timeline.reached);
        // Dropping the tree halts what still runs, and that is not part of the scenario.
        let record = std::mem::take(&mut mock_set.log.lock().record);
        let calls = record.calls.into_iter().flatten().collect();
        let observed =
            Observed { ending, cleanup, calls, halts: record.halts, tree: &tree, time: clock.now() };
        Ok(differences(expect, &observed))
    }

    fn build(
        &self,
        scenario: &Scenario,
        library: &Library,
        mock_set: &Arc<MockSet>,
        clock: &Arc<FakeClock>,
    ) -> Result<Tree> {
        let Scenario { setup, expect, .. } = scenario;
        let root = setup.tree.as_ref().map_or_else(|| library.main_tree(), |id| library.find(id, None))?;
        let registry = mock_set.install(self.registry, library);
        let builder = Builder::new(&registry, library).clock(clock.clone());
        let mut tree = builder.build(&root).map_err(|error| {
            let hint = if builder.has_unknown_name_error(&root, &error) {
                "; any leaf of an unknown type needs a mock"
            } else {
                ""
            };
            anyhow!("`{}` does not load{hint}\n{error}", root.id())
        })?;
        for (mock, at) in &setup.mocks {
            at.map_or(Ok(()), |at| mock_set.check_mock(mock).map_err(|error| at.error(error)))?;
        }
        for call in expect.calls.iter().chain(&expect.halts).flatten().chain(&expect.not_called) {
            mock_set.check_name(&call.name).map_err(|error| call.at.error(error))?;
        }
        for (key, value) in &setup.blackboard {
            tree.blackboard_mut().set(key, value.clone()).context("`blackboard`")?;
        }
        Ok(tree)
    }
}

impl ScenarioReport {
    /// The report for a file that did not load, so that none of its scenarios ran.
    pub fn of_file_error(error: &anyhow::Error) -> Self {
        let result = TestResult::Error(format!("{error:#}"));
        Self { name: "(the file)".into(), result, simulated: Duration::ZERO, elapsed: Duration::ZERO }
    }
}

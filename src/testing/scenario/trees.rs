//! Builds the trees of a scenario, and makes its requests.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, anyhow, ensure};

use super::Scenario;
use super::clock::FakeClock;
use super::listener::{RequestCaller, ScenarioListener};
use crate::engine::blackboard::without_shared;
use crate::engine::run_handle::RUN_ID_TAKEN;
use crate::engine::runner::{Caller, Report, Request, RunId, RunResult};
use crate::engine::tree::{Builder, Registry, Tree};
use crate::model::value::Path;
use crate::model::xml::Library;
use crate::testing::mock::MockedRun;

pub(super) type ScenarioRun = MockedRun<ScenarioListener>;

/// Each request has a tree, with the request's number. Those of the background trees follow.
pub(super) struct ScenarioTrees<'a> {
    pub scenario: &'a Scenario,
    pub library: &'a Library,
    /// It has the mocks in it.
    pub registry: Registry,
    pub clock: Arc<FakeClock>,
    /// Those that endpoints have given. Each is in use for as long as its request's caller has it.
    pub run_ids: RefCell<Vec<Weak<str>>>,
}

impl ScenarioTrees<'_> {
    pub fn build_all(&self, run: &ScenarioRun) -> Result<Vec<Tree>> {
        let Scenario { setup, requests, background_trees, .. } = self.scenario;
        let build = |number: usize| {
            self.build(run, number).map_err(|error| match requests.get(number) {
                Some(_) if setup.requests.is_none() => error,
                Some(request) => request.at.error(format!("the request `{}`: {error:#}", request.name)),
                None => error.context("`background_trees`"),
            })
        };
        (0..requests.len() + background_trees.len()).map(build).collect()
    }

    /// Builds a background tree for its next start.
    pub fn rebuild(&self, run: &ScenarioRun, id: &str) -> Result<Tree> {
        let index = self.scenario.background_trees.iter().position(|other| other == id);
        self.build(run, self.scenario.requests.len() + index.context("it is not a background tree")?)
    }

    /// Gives the runner a request, as the node would. Returns its ID, unless its inputs or its scripts are in error.
    pub fn send(&self, run: &ScenarioRun, number: usize, mut tree: Tree) -> Option<RunId> {
        let given = &self.scenario.requests[number];
        let endpoint = given.endpoint.as_ref();
        let mut caller = RequestCaller {
            listener: run.listener.clone(),
            number,
            endpoint: endpoint.cloned(),
            run_id: None,
        };
        // A field of a `$` entry is set in the value that the entry has now.
        let mut shared = given.inputs.iter().filter(|(key, _)| Path::names_shared(key));
        let priority =
            shared.try_for_each(|(key, value)| tree.blackboard_mut().set(key, value.clone())).and_then(
                |()| endpoint.map_or(Ok(given.priority), |endpoint| endpoint.rules.priority(&mut tree)),
            );
        let priority = priority.and_then(|priority| {
            let run_id = endpoint.map_or(Ok(None), |endpoint| endpoint.rules.run_id(&mut tree))?;
            caller.run_id = run_id.map(|run_id| self.take_run_id(run_id.into())).transpose()?;
            Ok(priority)
        });
        let priority = match priority {
            Ok(priority) => priority,
            Err(error) => {
                let report =
                    Report::new(tree.outline().tree().id(), RunResult::Refused(format!("{error:#}")), 0);
                Box::new(caller).ended(&report, tree.blackboard());
                return None;
            }
        };
        Some(run.runner().start(Request {
            policy: given.policy.as_ref().unwrap_or(&self.scenario.setup.policy).clone(),
            preemptible: endpoint.is_none_or(|endpoint| endpoint.preemptible),
            priority,
            name: Some(given.name.clone()),
            ..Request::new(tree, endpoint.map_or("~/execute", |endpoint| &endpoint.name), caller)
        }))
    }

    fn take_run_id(&self, run_id: Arc<str>) -> Result<Arc<str>> {
        let mut taken = self.run_ids.borrow_mut();
        ensure!(taken.iter().filter_map(Weak::upgrade).all(|other| other != run_id), RUN_ID_TAKEN);
        taken.push(Arc::downgrade(&run_id));
        Ok(run_id)
    }

    pub fn builder<'a>(&'a self, run: &ScenarioRun, library: &'a Library) -> Builder<'a> {
        run.runner().builder(&self.registry, library).clock(self.clock.clone())
    }

    pub fn build(&self, run: &ScenarioRun, number: usize) -> Result<Tree> {
        let (Scenario { setup, requests, .. }, library) = (self.scenario, self.library);
        let request = requests.get(number);
        let id = match request {
            Some(request) => request.tree.as_deref().or(setup.tree.as_deref()),
            None => Some(self.scenario.name_of(number)),
        };
        let root = id.map_or_else(|| library.main_tree(), |id| library.find(id, None))?;
        let served = request.and_then(|request| match &request.endpoint {
            Some(endpoint) => Some(&endpoint.signature),
            None => setup.node.signature_of(root.id()),
        });
        let own = request.map_or(&[][..], |request| &request.inputs);
        let builder = self.builder(run, library);
        let (builder, entries) = setup.node.for_run(
            builder,
            served,
            &[&without_shared(setup.blackboard.clone())[..], own].concat(),
        )?;
        let tree = run.build(number, || {
            let mut tree = builder.build(&root).map_err(|error| {
                let is_unknown = builder.has_unknown_name_error(&root, &error);
                let hint = if is_unknown { "; any leaf of an unknown type needs a mock" } else { "" };
                anyhow!("`{}` does not load{hint}\n{error}", root.id())
            })?;
            for (key, value) in without_shared(entries) {
                tree.blackboard_mut().set(&key, value).context("`blackboard`")?;
            }
            Ok(tree)
        })?;
        if request.is_some_and(|request| request.endpoint.is_none()) {
            tree.refuse_misspelt_inputs(own)?;
        }
        run.listener().add_tree(number, &tree);
        Ok(tree)
    }
}

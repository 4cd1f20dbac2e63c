//! `crash_at`: the node is killed and restarted at once, while the mocks go on.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Setup;
use super::fields::{Fields, text, time, value};
use super::listener::RequestCaller;
use super::timeline::{RequestStage, Timeline};
use super::trees::ScenarioRun;
use crate::engine::blackboard::persistent_key;
use crate::engine::runner::{RestoredLibraries, RestoredRun};
use crate::model::value::PortValue;
use crate::store::{Journal, StoredState};
use crate::testing::node_setup::NodeSetup;
use crate::testing::sim::{InlineJournal, InlineStore};

#[derive(Clone)]
pub(super) struct CrashSetup {
    pub times: Vec<Duration>,
    resume_after_restart: bool,
    persistent_entries: Vec<String>,
}

impl CrashSetup {
    pub fn of_node(node: &NodeSetup) -> Self {
        let NodeSetup { resume_after_restart, persistent_entries, .. } = node.clone();
        Self { times: Vec::new(), resume_after_restart, persistent_entries }
    }

    /// Replaces what `fields` has.
    pub fn read(&mut self, fields: &Fields) -> Result<()> {
        if let Some(times) = fields.list("crash_at", time)? {
            self.times = times;
        }
        let flag = |node| bool::from_value(&value(node)?).map_err(|error| node.at.error(error));
        self.resume_after_restart =
            fields.get("resume_after_restart", flag)?.unwrap_or(self.resume_after_restart);
        let key = |node| persistent_key(&text(node)?).map_err(|error| node.at.error(error));
        if let Some(keys) = fields.list("persistent_entries", key)? {
            self.persistent_entries = keys;
        }
        Ok(())
    }

    /// Gives the node a journal and a store, if it is going to crash.
    pub fn create_store(&self, run: &ScenarioRun) -> Result<Option<Arc<InlineStore>>> {
        if self.times.is_empty() {
            return Ok(None);
        }
        run.simulation.comms.keep_journal(Arc::new(InlineJournal(Journal::new(None, "", Vec::new()))), &[]);
        Ok(Some(Arc::new(InlineStore::new()?)))
    }
}

impl Setup {
    /// Gives a runner its store and its first `$` entries. Returns what the store holds.
    pub fn start_runner(&self, run: &ScenarioRun, store: Option<&Arc<InlineStore>>) -> Result<StoredState> {
        let shared = run.runner().entries();
        shared
            .initialise(&[&self.node.inputs.entries[..], &self.blackboard].concat())
            .context("`blackboard`")?;
        let Some(store) = store else { return Ok(StoredState::default()) };
        let stored = store.read()?;
        shared.restore(&self.crashes.persistent_entries, &stored.entries);
        run.runner().set_store(store.clone());
        Ok(stored)
    }
}

impl Timeline<'_> {
    pub(super) fn crash(&mut self, stages: &mut [RequestStage]) -> Result<()> {
        let setup = &self.scenario.setup;
        self.run.restart(setup.settings.clone());
        let mut saved = setup.start_runner(self.run, self.store.as_ref())?.runs;
        self.run.listener().note_restart(self.run.runner().entries());
        let (mut libraries, mut requests) = (RestoredLibraries::default(), Vec::new());
        for (number, stage) in stages.iter_mut().enumerate() {
            let id = match stage {
                RequestStage::Unsent(tree) => {
                    **tree = self.trees.build(self.run, number)?;
                    continue;
                }
                RequestStage::Sent(id) => *id,
            };
            let Some((id, checkpoint)) = saved.extract_if(.., |(other, _)| Some(*other) == id).next() else {
                *stage = RequestStage::Sent(None);
                self.run.listener().note_lost(number);
                continue;
            };
            let restored = RestoredRun::read((id, &checkpoint), &mut libraries, |source, library| {
                self.run.build(number, || source.build(self.trees.builder(self.run, library), library))
            })?;
            self.run.listener().add_tree(number, &restored.tree);
            let (listener, endpoint) =
                (self.run.listener.clone(), self.scenario.requests[number].endpoint.clone());
            let caller = RequestCaller { listener, number, endpoint, run_id: None };
            requests.push(restored.into_request(caller, setup.crashes.resume_after_restart));
        }
        self.run.runner().restore(requests);
        Ok(())
    }
}

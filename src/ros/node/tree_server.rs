//! The state that all services and endpoints share. It builds a tree from its ID and starts the run.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::parameters::Parameters;
use super::tree_store::{InputDecl, TreeStore, TreeVersion, declare_inputs};
use crate::comms::{Comms, CommsTimeouts};
use crate::engine::runner::{BusyPolicy, Report, Request, RunResult, Runner, Settings};
use crate::engine::tree::Tree;
use crate::model::clock::Clock;
use crate::model::panic::catch_panic;
use crate::model::value::Value;

pub(super) struct TreeServer {
    pub runner: Runner,
    pub comms: Comms,
    pub clock: Arc<dyn Clock>,
    pub tree_store: TreeStore,
    pub parameters: Parameters,
}

impl TreeServer {
    /// Applies the parameters as they are now.
    pub fn configure(&self) {
        let parameters = &self.parameters;
        let [server, cancel] =
            ["server_timeout_ms", "cancel_timeout_ms"].map(|name| parameters.duration(name));
        self.comms.set_timeouts(CommsTimeouts { server, cancel });
        self.runner.configure(Settings {
            tick_period: parameters.duration("tick_period_ms"),
            tick_on_event: parameters.boolean("tick_on_event"),
            halt_timeout: parameters.duration("halt_timeout_ms"),
            cancel_timeout: cancel,
            cleanup_timeout: parameters.duration("cleanup_timeout_ms"),
        });
    }

    /// Reads the files again. A running tree is not touched.
    pub fn reload(&self) -> Result<String, String> {
        let inputs = self.parameters.entries();
        catch_panic(|| Ok(self.tree_store.load(&inputs))).unwrap_or_else(|error| Err(error.to_string()))
    }

    /// Reads the files for the first time. Fails if the node could not do what its parameters ask for.
    /// A broken tree that they do not name is only logged.
    pub fn load(&self) -> Result<()> {
        let loaded = self.tree_store.load(&self.parameters.entries());
        self.tree_store.refuse_unreadable_paths().context("the parameter `tree_paths`")?;
        ensure!(
            !self.tree_store.ids().is_empty(),
            "the parameter `tree_paths` has no tree that can run: {:?}; {}",
            self.parameters.strings("tree_paths"),
            loaded.unwrap_or_else(|errors| errors)
        );
        if !self.parameters.string("tree").is_empty() {
            self.build_default().context("the parameter `tree`")?;
        } else if self.parameters.boolean("autostart") {
            self.build_default().context("cannot autostart")?;
        }
        Ok(())
    }

    /// Builds a new instance of a tree, with the `blackboard.` parameters and then `inputs` as its entries.
    /// An empty `id` means the main tree.
    pub fn build(&self, id: &str, typed: &[InputDecl], inputs: Vec<(String, Value)>) -> Result<Tree> {
        let TreeVersion { library, tree, .. } = self.tree_store.find_good(id)?;
        let inputs = [self.parameters.entries(), inputs].concat();
        let builder = self.runner.builder(&self.tree_store.registry, &library).inputs_of(&inputs);
        let mut tree = declare_inputs(builder, typed).build(&tree)?;
        inputs.into_iter().try_for_each(|(key, value)| tree.blackboard_mut().set(&key, value))?;
        Ok(tree)
    }

    /// The node's own `busy_policy`.
    pub fn policy(&self) -> BusyPolicy {
        match self.parameters.string("busy_policy").as_str() {
            "preempt" => BusyPolicy::Preempt,
            _ => BusyPolicy::Reject,
        }
    }

    /// Builds the tree that the parameter `tree` names.
    pub fn build_default(&self) -> Result<Tree> {
        self.build(&self.parameters.string("tree"), &[], Vec::new())
    }

    pub fn autostart(&self) -> Result<()> {
        let refused = |report: &Report| {
            if let RunResult::Refused(reason) = &report.ending {
                log::error!("Cannot autostart: {reason}");
            }
        };
        self.runner.start(Request::new(
            self.build_default().context("cannot autostart")?,
            "autostart",
            refused,
        ));
        Ok(())
    }
}

//! What all the node's services and endpoints share, and the way from a tree's ID to a run.

use std::sync::Arc;

use anyhow::Result;

use super::catalog::{Catalog, Promise, Version, promise};
use super::parameters::Parameters;
use crate::clock::Clock;
use crate::ros::link::Link;
use crate::runner::{BusyPolicy, Caller, Ending, Report, Request, RunId, Runner, Settings};
use crate::tree::Tree;
use crate::value::{Type, Value};

pub(super) struct Executor {
    pub runner: Runner,
    pub link: Arc<Link>,
    pub clock: Arc<dyn Clock>,
    pub catalog: Catalog,
    pub parameters: Parameters,
}

impl Executor {
    /// Applies the parameters as they are now.
    pub fn configure(&self) {
        let parameters = &self.parameters;
        self.link.set_server_timeout(parameters.duration("server_timeout_ms"));
        self.link.set_cancel_timeout(parameters.duration("cancel_timeout_ms"));
        self.runner.configure(Settings {
            tick_period: parameters.duration("tick_period_ms"),
            tick_on_event: parameters.flag("tick_on_event"),
            halt_timeout: parameters.duration("halt_timeout_ms"),
            cancel_timeout: parameters.duration("cancel_timeout_ms"),
            cleanup_timeout: parameters.duration("cleanup_timeout_ms"),
        });
    }

    /// Reads the files again. A running tree is not touched.
    pub fn reload(&self) -> Result<String, String> {
        self.catalog.load(&untyped(&self.parameters.entries()))
    }

    /// Reads the files for the first time.
    pub fn load(&self) {
        // Its findings are in the log, and the trees that are good can run.
        let _ = self.reload();
        let tree = self.parameters.text("tree");
        if let (false, Err(error)) = (tree.is_empty(), self.catalog.find(&tree)) {
            log::error!("The parameter `tree`: {error}");
        }
    }

    /// Builds a tree afresh, with the `blackboard.` parameters and then `inputs` as its entries.
    /// An empty `id` means the main tree.
    pub fn build(&self, id: &str, typed: &[Promise], inputs: Vec<(String, Value)>) -> Result<Tree> {
        let Version { library, tree } = self.catalog.find(id)?;
        let inputs = [self.parameters.entries(), inputs].concat();
        let builder = promise(self.runner.builder(&self.catalog.registry, &library), &untyped(&inputs));
        let mut tree = promise(builder, typed).build(&tree)?;
        inputs.into_iter().try_for_each(|(key, value)| tree.blackboard_mut().set(&key, value))?;
        Ok(tree)
    }

    /// The node's own `busy_policy`.
    pub fn policy(&self) -> BusyPolicy {
        match self.parameters.text("busy_policy").as_str() {
            "preempt" => BusyPolicy::Preempt,
            _ => BusyPolicy::Reject,
        }
    }

    /// Asks for a run under the node's own policy.
    pub fn start(&self, tree: Tree, origin: &str, caller: impl Caller + 'static) -> RunId {
        self.runner.start(Request { policy: self.policy(), ..Request::new(tree, origin, caller) })
    }

    /// Builds the tree that the parameter `tree` names.
    pub fn build_default(&self) -> Result<Tree> {
        self.build(&self.parameters.text("tree"), &[], Vec::new())
    }

    pub fn autostart(&self) {
        let refused = |report: &Report| {
            if let Ending::Refused(reason) = &report.ending {
                log::error!("Cannot autostart: {reason}");
            }
        };
        match self.build_default() {
            Ok(tree) => drop(self.runner.start(Request::new(tree, "autostart", refused))),
            Err(error) => log::error!("Cannot autostart: {error:#}"),
        }
    }
}

/// The root entries that these keys set, whole or in part.
fn untyped(inputs: &[(String, Value)]) -> Vec<Promise> {
    let root = |key: &str| key.split(['.', '[']).next().unwrap_or(key).to_owned();
    inputs.iter().map(|(key, _)| (root(key), Type::Any)).collect()
}

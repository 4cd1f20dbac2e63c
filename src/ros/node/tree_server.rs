//! The state that all services and endpoints share. It builds a tree from its ID and starts the run.

use std::sync::Arc;

use anyhow::{Context, Result};
use log::Level;

use super::endpoints::Endpoint;
use super::parameters::Parameters;
use crate::comms::Comms;
use crate::engine::runner::{BusyPolicy, Report, Request, RunResult, Runner};
use crate::engine::tree::Tree;
use crate::model::clock::Clock;
use crate::model::diagnostic::Severity;
use crate::model::panic::catch_panic;
use crate::model::value::Value;
use crate::ros::setup::start::check_trees;
use crate::ros::setup::tree_store::{InputDecl, LoadReport, TreeStore};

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
        self.comms.set_timeouts(self.parameters.timeouts());
        self.runner.configure(self.parameters.runner_settings());
    }

    /// Reads the files again. A running tree is not touched.
    pub fn reload(&self) -> Result<String, String> {
        catch_panic(|| self.read_files()).map(|report| report.summary).unwrap_or_else(|error| {
            log::error!("Nothing was reloaded: {error:#}");
            Err(format!("nothing was reloaded: {error:#}"))
        })
    }

    /// Reads the files for the first time. Fails if the node could not do what its parameters ask for.
    /// A broken tree that they do not name is only logged.
    pub fn load(&self, endpoints: &[Endpoint]) -> Result<()> {
        check_trees(&self.tree_store, &self.read_files()?, &self.parameters, endpoints)
    }

    fn read_files(&self) -> Result<LoadReport> {
        let report = self.tree_store.load(&self.parameters)?;
        for diagnostic in &report.diagnostics {
            let level = match diagnostic.severity {
                Severity::Error => Level::Error,
                Severity::Warning => Level::Warn,
                Severity::Note => Level::Info,
            };
            log::log!(level, "{diagnostic}");
        }
        Ok(report)
    }

    /// Builds a new instance of a tree. Its entries are those of `blackboard_files`, the `blackboard.`
    /// parameters and then `inputs`. An empty `id` means the main tree.
    pub fn build(&self, id: &str, typed: &[InputDecl], inputs: Vec<(String, Value)>) -> Result<Tree> {
        let version = self.tree_store.find_good(id)?;
        let builder = self.runner.builder(&self.tree_store.registry, &version.library);
        version.build(builder, typed, [self.parameters.entries(), inputs].concat())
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

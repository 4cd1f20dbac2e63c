//! The state that all services and endpoints share. It builds a tree from its ID and starts the run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::Duration;

use anyhow::Result;
use log::Level;
use parking_lot::Mutex;

use super::endpoints::Endpoint;
use super::parameters::Parameters;
use super::restore::AUTOSTART;
use crate::comms::{Comms, OwnRequest, OwnSender};
use crate::engine::blackboard::without_shared;
use crate::engine::runner::{BackgroundTrees, Report, Request, RunResult, Runner};
use crate::engine::tree::Tree;
use crate::model::clock::Clock;
use crate::model::diagnostic::Severity;
use crate::model::panic::catch_panic;
use crate::model::value::Value;
use crate::ros::rcl::RequestArrival;
use crate::ros::setup::own_names;
use crate::ros::setup::start::check_trees;
use crate::ros::setup::tree_store::{InputDecl, LoadReport, TreeStore, TreeVersion};
use crate::store::{RunFile, StateDir};

pub(super) struct TreeServer {
    pub runner: Runner,
    pub comms: Comms,
    pub clock: Arc<dyn Clock>,
    pub tree_store: TreeStore,
    pub parameters: Parameters,
    /// `None` if it cannot be used.
    pub state_dir: Option<Arc<StateDir>>,
    pub run_file: Arc<RunFile>,
    /// Whether its runs have been taken up.
    pub has_restored: AtomicBool,
    /// Each of [`Comms::RUN_NAMES`], and its full name.
    pub run_services: Vec<(&'static str, String)>,
    /// The same for the services whose replies wait for runs to stop.
    pub stop_services: Vec<(&'static str, String)>,
    /// `None` while they are not wanted.
    pub background: Mutex<Option<BackgroundTrees>>,
    /// Held while the files are read, so that a reload cannot undo [`TreeServer::unload`].
    pub is_loaded: Mutex<bool>,
    /// The services that the endpoints' requests come to.
    pub endpoint_services: Mutex<Vec<String>>,
    /// Set by [`TreeServer::autostart`], until the status thread has seen that run begin.
    pub has_autostarted: AtomicBool,
}

impl TreeServer {
    /// Applies the parameters as they are now.
    pub fn configure(&self) {
        self.comms.set_timeouts(self.parameters.timeouts());
        self.runner.configure(self.parameters.runner_settings());
    }

    /// Reads the files again. A running tree is not touched.
    pub fn reload(&self) -> Result<String, String> {
        let is_loaded = self.is_loaded.lock();
        if !*is_loaded {
            return Err("nothing was reloaded: the node is not configured".into());
        }
        catch_panic(|| self.read_files()).map(|report| report.summary).unwrap_or_else(|error| {
            log::error!("Nothing was reloaded: {error:#}");
            Err(format!("nothing was reloaded: {error:#}"))
        })
    }

    /// Reads the files for the first time. Fails if the node could not do what its parameters ask for.
    /// A broken tree that they do not name is only logged.
    pub fn load(self: &Arc<Self>, endpoints: &[Endpoint]) -> Result<()> {
        let mut is_loaded = self.is_loaded.lock();
        self.tree_store.reset(endpoints.iter().flat_map(Endpoint::signatures).collect());
        // A parameter that was set before now must not keep a file from giving an entry its other fields.
        self.runner.entries().clear();
        for warning in check_trees(&self.tree_store, &self.read_files()?, &self.parameters, endpoints)? {
            log::warn!("{warning}");
        }
        self.restore_entries()?;
        self.add_own_names(endpoints);
        *self.endpoint_services.lock() = endpoints.iter().map(Endpoint::request_service).collect();
        *is_loaded = true;
        Ok(())
    }

    /// Forgets the `$` entries and the trees, which releases their clients, publishers and subscriptions.
    /// No run may be under way. A client stays for as long as it has a halted goal to follow.
    pub fn unload(&self) {
        let mut is_loaded = self.is_loaded.lock();
        self.tree_store.reset(Vec::new());
        self.runner.entries().clear();
        self.comms.clear_own_names();
        self.comms.release_unused();
        self.endpoint_services.lock().clear();
        *is_loaded = false;
    }

    fn read_files(&self) -> Result<LoadReport> {
        let report = self.tree_store.load(&self.parameters)?;
        self.runner
            .entries()
            .initialise(&[&self.tree_store.file_entries()[..], &self.parameters.entries()].concat())?;
        for diagnostic in &report.diagnostics {
            let level = match diagnostic.severity {
                Severity::Error if diagnostic.stops_build() => Level::Error,
                // The tree is loaded, since it may never tick the node that would fail.
                Severity::Error | Severity::Warning => Level::Warn,
                Severity::Note => Level::Info,
            };
            log::log!(level, "{diagnostic}");
        }
        Ok(report)
    }

    /// Builds a new instance of a tree. Its entries are those of `blackboard_files`, the `blackboard.`
    /// parameters and then `inputs`. An empty `id` means the main tree.
    pub fn build(&self, id: &str, typed: &[InputDecl], inputs: Vec<(String, Value)>) -> Result<Tree> {
        self.build_version(&self.tree_store.find_good(id)?, typed, inputs)
    }

    /// [`TreeServer::build`], for any version.
    pub fn build_version(
        &self,
        version: &TreeVersion,
        typed: &[InputDecl],
        inputs: Vec<(String, Value)>,
    ) -> Result<Tree> {
        let builder = self.runner.builder(&self.tree_store.registry, &version.library);
        version.build(builder, typed, [without_shared(self.parameters.entries()), inputs].concat())
    }

    /// Builds the tree that the parameter `tree` names.
    pub fn build_default(&self) -> Result<Tree> {
        self.build(&self.parameters.string("tree"), &[], Vec::new())
    }

    /// The run that has sent a request to one of `run_services` or `stop_services`, if it is one of this node.
    pub fn sender_of(&self, service: &str, arrival: RequestArrival) -> Option<OwnSender> {
        let (_, name) = self.run_services.iter().chain(&self.stop_services).find(|it| it.0 == service)?;
        self.comms.sender_of(name, OwnRequest::Call(arrival.sequence))
    }

    /// Tells the leaves which of their calls to this node would wait for their own run.
    fn add_own_names(self: &Arc<Self>, endpoints: &[Endpoint]) {
        for (name, called) in own_names::list(&self.run_services, endpoints) {
            let server = Arc::downgrade(self);
            self.comms.add_own_name(&name, move |held| {
                server.upgrade().is_some_and(|server| {
                    held.overlaps_each(&called.resources(&server.tree_store, &server.parameters))
                })
            });
        }
    }

    /// Starts the `background_trees`. When `waker` is woken, call [`TreeServer::restart_background_trees`].
    pub fn start_background_trees(&self, waker: Waker) {
        *self.background.lock() =
            Some(BackgroundTrees::new(self.parameters.strings("background_trees"), waker));
        self.restart_background_trees();
    }

    /// Starts those that are due, and returns how long it is until the next one.
    pub fn restart_background_trees(&self) -> Option<Duration> {
        let build = |id: &str| catch_panic(|| self.build(id, &[], Vec::new()));
        self.background.lock().as_ref()?.start_due(&self.runner, build)
    }

    /// Starts a run that nobody waits for.
    pub fn autostart(&self, tree: Tree) {
        let refused = |report: &Report| {
            if let RunResult::Refused(reason) = &report.ending {
                log::error!("Cannot autostart: {reason}");
            }
        };
        self.has_autostarted.store(true, Ordering::SeqCst);
        self.runner.start(Request::new(tree, AUTOSTART, refused));
    }
}

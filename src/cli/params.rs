//! `--params`: reads parameter files, and takes the steps of a node's start that need no running ROS.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::diagnostics;
use crate::comms::type_name::InterfaceTypes;
use crate::comms::{Comms, names};
use crate::engine::blackboard::Blackboard;
use crate::engine::check::ProjectInputs;
use crate::engine::runner::Report;
use crate::engine::tree::{Registry, Tree};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::value::Value;
use crate::model::xml::Library;
use crate::ros::setup::endpoints::{self, EndpointConfig};
use crate::ros::setup::overrides::{Overrides, ParameterSource, other_executors};
use crate::ros::setup::parameters::Parameters;
use crate::ros::setup::reply::EndpointReply;
use crate::ros::setup::tree_store::TreeStore;
use crate::ros::setup::{DEFAULT_NAME, own_names, resource_lints, start};
use crate::testing::node_setup::{EndpointRules, EndpointSetup, NodeSetup};

#[derive(clap::Args)]
pub(super) struct ParamsArgs {
    /// Take trees, entries and endpoints from a ROS parameter file; a later one wins
    #[arg(long, value_name = "FILE")]
    params: Vec<PathBuf>,
    /// The node's name with its namespace, which selects the sections of --params [default: /bt_executor]
    #[arg(long, value_name = "NAME", requires = "params", value_parser = parse_node)]
    node: Option<String>,
    /// Accept this parameter, which a package's own node declares
    #[arg(long, value_name = "NAME", requires = "params")]
    allow_param: Vec<String>,
}

/// What a start has found, as far as it came.
#[derive(Default)]
pub(super) struct StartFindings {
    pub of_parameters: Vec<Diagnostic>,
    pub of_trees: Vec<Diagnostic>,
    pub library: Arc<Library>,
}

fn parse_node(text: &str) -> Result<String> {
    ensure!(!text.contains(['~', '{']), "write the node's full name, such as /robot/bt_executor");
    names::expand(text, DEFAULT_NAME, "/")
}

impl ParamsArgs {
    pub fn is_given(&self) -> bool {
        !self.params.is_empty()
    }

    /// The set-up for runs on mocks, which may stand for unknown nodes. Prints the warnings about parameters.
    pub fn node_setup(&self, paths: &[PathBuf], registry: &Registry) -> Result<NodeSetup> {
        if !self.is_given() {
            return Ok(NodeSetup { tree_paths: paths.into(), ..NodeSetup::default() });
        }
        let mut found = StartFindings::default();
        let setup = self.start(paths, registry, true, &mut found);
        // When all is well, the notes are for `bt check` to show.
        found.of_parameters.retain(|finding| setup.is_err() || finding.severity != Severity::Note);
        diagnostics::print(&mut io::stderr(), &found.of_parameters)?;
        setup
    }

    /// Fails with the error that would stop the node's start. Any `paths` replace `tree_paths`.
    pub fn start(
        &self,
        paths: &[PathBuf],
        registry: &Registry,
        allow_unknown: bool,
        found: &mut StartFindings,
    ) -> Result<NodeSetup> {
        let node = self.node.clone().unwrap_or_else(|| format!("/{DEFAULT_NAME}"));
        let parameters = self.parameters(paths, &node, &mut found.of_parameters)?;
        let (namespace, name) = node.rsplit_once('/').unwrap_or_default();
        let resolve =
            |service: &str| names::expand(service, name, &format!("/{}", namespace.trim_start_matches('/')));
        let endpoints: Vec<EndpointConfig<InterfaceTypes>> = endpoints::read(&parameters, &resolve)?;
        found.of_parameters.extend(endpoints.iter().filter_map(missing_package));
        parameters.groot2_address()?;

        let signatures: Vec<_> = endpoints.iter().flat_map(EndpointConfig::signatures).collect();
        let mut store = TreeStore::new(registry.clone(), signatures.clone());
        store.allow_unknown = allow_unknown;
        let report = store.load(&parameters)?;
        (found.of_trees, found.library) = (report.diagnostics.clone(), store.library());
        found.of_trees.extend(start::check_trees(&store, &report, &parameters, &endpoints)?);
        let run_services: Vec<_> =
            Comms::RUN_NAMES.into_iter().map(|short| Ok((short, resolve(short)?))).collect::<Result<_>>()?;
        let own_names: Vec<_> = (own_names::list(&run_services, &endpoints).into_iter())
            .map(|(name, called)| (name, called.resources(&store, &parameters)))
            .collect();
        found.of_trees.extend(resource_lints::self_waits(
            &store,
            &parameters,
            &signatures,
            &own_names,
            &resolve,
        ));
        let entries = [&store.file_entries()[..], &parameters.entries()].concat();
        Ok(NodeSetup {
            tree_paths: parameters.paths("tree_paths").into_iter().map(PathBuf::from).collect(),
            tree: Some(parameters.string("tree")).filter(|id| !id.is_empty()),
            inputs: ProjectInputs { entries, endpoints: signatures },
            settings: parameters.runner_settings(),
            timeouts: parameters.timeouts(),
            policy: parameters.policy(),
            background_trees: parameters.strings("background_trees"),
            persistent_entries: parameters.persistent_entries()?,
            resume_after_restart: parameters.boolean("resume_after_restart"),
            own_names: (own_names.iter())
                .flat_map(|(name, needs)| simulated_names(name, &node).map(|name| (name, needs.clone())))
                .collect(),
            endpoints: parameters
                .strings("endpoints")
                .into_iter()
                .zip(endpoints)
                .filter_map(served)
                .collect(),
        })
    }

    fn parameters(
        &self,
        paths: &[PathBuf],
        node: &str,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<Parameters> {
        let mut sources: Vec<_> =
            self.params.iter().map(|path| ParameterSource::file(path)).collect::<Result<_>>()?;
        if !paths.is_empty() {
            let paths: Vec<Value> = paths.iter().map(|path| path.display().to_string().into()).collect();
            sources.push(ParameterSource::single("the command line", "tree_paths", paths.into()));
        }
        if self.node.is_none() {
            findings.extend(other_executors(&sources, node).into_iter().map(|key| {
                Diagnostic::new(Severity::Note, format!("the settings for `{key}` are not read"), None)
                    .with_help("give that node's full name with --node".to_owned())
            }));
        }
        let overrides = Overrides::new(&sources, node)?;
        let parameters = Parameters::new(&overrides)?;
        let is_declared = |name: &str| self.allow_param.iter().any(|allowed| allowed == name);
        findings.extend(overrides.refuse_unknown(&parameters, &is_declared)?);
        if !overrides.has_trees() {
            let message = "`tree_paths` is not set, so the node loads its examples";
            let help = "set it, or give the paths that you launch the node with".to_owned();
            findings.push(Diagnostic::new(Severity::Warning, message, None).with_help(help));
        }
        let named = [parameters.paths("tree_paths"), parameters.paths("blackboard_files")].concat();
        findings.extend(named.iter().filter_map(|path| self.misplaced(Path::new(path))));
        Ok(parameters)
    }

    /// A note if `path` is not found, but would be if it were relative to a parameter file.
    fn misplaced(&self, path: &Path) -> Option<Diagnostic> {
        let mut beside = self.params.iter().filter_map(|file| Some(file.parent()?.join(path)));
        let meant = beside.find(|meant| !path.exists() && meant.exists())?;
        let message =
            format!("`{}` is relative to the working folder, not to the parameter file", path.display());
        let help = format!("for `{}`, write a `package://` path or an absolute one", meant.display());
        Some(Diagnostic::new(Severity::Note, message, None).with_help(help))
    }
}

/// The names that a leaf's call to `full` may have among mocks, where `node` is always `/bt_executor`.
fn simulated_names(full: &str, node: &str) -> impl Iterator<Item = String> + use<> {
    let below = |parent: &str| full.strip_prefix(parent).filter(|rest| rest.starts_with('/'));
    let private = below(node).map(|rest| format!("/{DEFAULT_NAME}{rest}"));
    let relative = below(node.rsplit_once('/').unwrap_or_default().0).map(String::from);
    [Some(full.into()), private, relative].into_iter().flatten()
}

fn served((key, endpoint): (String, EndpointConfig<InterfaceTypes>)) -> Option<Arc<EndpointSetup>> {
    Some(Arc::new(EndpointSetup {
        key,
        name: endpoint.name.clone(),
        signature: endpoint.signature()?,
        policy: endpoint.policy.clone(),
        preemptible: endpoint.preemptible,
        builds_per_request: endpoint.prepare.is_some() || !endpoint.subtrees.is_empty(),
        rules: Box::new(endpoint),
    }))
}

impl EndpointRules for EndpointConfig<InterfaceTypes> {
    fn priority(&self, tree: &mut Tree) -> Result<i64> {
        self.priority.of(tree)
    }

    fn run_id(&self, tree: &mut Tree) -> Result<Option<String>> {
        self.run_id_of(tree)
    }

    fn reply(&self, report: &Report, blackboard: &Blackboard) -> (Value, Option<String>) {
        let EndpointReply { message, succeeded, summary, .. } = EndpointReply::of(self, report, blackboard);
        (message.into(), (report.is_success() && !succeeded).then_some(summary))
    }
}

fn missing_package(endpoint: &EndpointConfig<InterfaceTypes>) -> Option<Diagnostic> {
    let is_missing =
        matches!(endpoint.interface, InterfaceTypes::PackageMissing) && endpoint.signature().is_some();
    let message = format!(
        "the type of the endpoint {} is in a package that is not installed, so its fields are not checked",
        endpoint.name
    );
    is_missing.then(|| Diagnostic::new(Severity::Warning, message, None))
}

//! What `bt run` and `bt test` take over from a node's parameters.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::comms::{Comms, CommsTimeouts};
use crate::engine::blackboard::{Blackboard, without_shared};
use crate::engine::check::{EndpointSignature, ProjectInputs};
use crate::engine::runner::{BusyPolicy, Report, Settings};
use crate::engine::tree::{Builder, Tree};
use crate::model::resources::Resources;
use crate::model::value::{Record, Type, Value};

/// The default is for no parameter file.
#[derive(Clone, Default)]
pub(crate) struct NodeSetup {
    pub tree_paths: Vec<PathBuf>,
    pub tree: Option<String>,
    pub inputs: ProjectInputs,
    pub settings: Settings,
    pub timeouts: CommsTimeouts,
    pub policy: BusyPolicy,
    pub background_trees: Vec<String>,
    pub persistent_entries: Vec<String>,
    pub resume_after_restart: bool,
    pub endpoints: Vec<Arc<EndpointSetup>>,
    /// Each name that runs a tree on the node, and the resources of each tree that it may run.
    pub own_names: Vec<(String, Vec<Resources>)>,
}

/// An endpoint that runs one tree.
pub(crate) struct EndpointSetup {
    /// What `endpoints` lists it as, and its full name.
    pub key: String,
    pub name: String,
    pub signature: EndpointSignature,
    /// `None` means the node's.
    pub policy: Option<BusyPolicy>,
    pub preemptible: bool,
    /// Whether it has `prepare` or `subtrees`, which only a node carries out.
    pub builds_per_request: bool,
    pub rules: Box<dyn EndpointRules>,
}

/// What the node works out for each request to an endpoint.
pub(crate) trait EndpointRules: Send + Sync {
    /// The priority of the request that `tree` was built for.
    fn priority(&self, tree: &mut Tree) -> Result<i64>;

    /// Its `run_id`, if the endpoint gives it one.
    fn run_id(&self, tree: &mut Tree) -> Result<Option<String>>;

    /// The response or result that the client gets, and the error if that is a failure although the run succeeded.
    fn reply(&self, report: &Report, blackboard: &Blackboard) -> (Value, Option<String>);
}

impl NodeSetup {
    /// Makes the leaves fail whose calls to the node would wait for their own run.
    pub fn add_own_names(&self, comms: &Comms) {
        for (name, choices) in self.own_names.clone() {
            comms.add_own_name(&name, move |held| held.overlaps_each(&choices));
        }
    }

    /// The first endpoint that serves a tree.
    pub fn signature_of(&self, tree: &str) -> Option<&EndpointSignature> {
        self.inputs.endpoints.iter().find(|served| served.tree == tree)
    }

    /// The entries to set for a run, in order, and `builder` with them declared. They are the
    /// node's but for its `$` entries, those of the endpoint that the run is `served` by, and `given`. As in a real request, the
    /// fields that `given` leaves out have their defaults.
    pub fn for_run<'a>(
        &self,
        builder: Builder<'a>,
        served: Option<&EndpointSignature>,
        given: &[(String, Value)],
    ) -> Result<(Builder<'a>, Vec<(String, Value)>)> {
        let typed = served.map(|served| served.entries()).unwrap_or_default();
        let empty = Value::from(Record::map(Vec::<(String, Value)>::new()));
        let defaults: Vec<_> = typed.iter().map(|(key, _)| (key.clone(), empty.clone())).collect();
        let mut entries = without_shared(self.inputs.entries.clone());
        for (key, value) in defaults.iter().chain(given) {
            let ty = typed.iter().find(|(name, _)| name == key).map_or(&Type::Any, |(_, ty)| ty);
            let fitted =
                ty.coerce(value).with_context(|| format!("`{key}` does not fit the endpoint's type"))?;
            entries.push((key.clone(), fitted));
        }
        let builder = builder.inputs_of(&entries);
        Ok((typed.into_iter().fold(builder, |builder, (key, ty)| builder.input(&key, ty)), entries))
    }

    /// The keys of the entries that some run is given.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        let served = self.inputs.endpoints.iter().flat_map(|served| served.entries()).map(|(key, _)| key);
        self.inputs.entries.iter().map(|(key, _)| key.clone()).chain(served)
    }
}

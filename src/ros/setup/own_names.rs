//! The names by which a tree can ask its own node for a run, and what such a run needs.

use super::endpoints::{EndpointConfig, Handler};
use super::parameters::Parameters;
use super::tree_store::TreeStore;
use crate::model::resources::Resources;

/// The trees that a request to one name may run.
pub(crate) enum CalledTrees {
    /// The one that the request names.
    Any,
    /// The one that the parameter `tree` names.
    Default,
    One(String),
}

impl CalledTrees {
    /// The `_resources` of each. See [`Resources::overlaps_each`].
    pub fn resources(&self, store: &TreeStore, parameters: &Parameters) -> Vec<Resources> {
        let ids = match self {
            Self::Any => store.ids(),
            Self::Default => vec![parameters.string("tree")],
            Self::One(id) => vec![id.clone()],
        };
        let named = |id: &String| store.find(id).ok()?.tree.definition().resources.clone();
        ids.iter().map(|id| named(id).unwrap_or_default()).collect()
    }
}

/// Each full name that runs a tree. `run_services` has each of `Comms::RUN_NAMES`, and its full name.
pub(crate) fn list<I>(
    run_services: &[(&str, String)],
    endpoints: &[EndpointConfig<I>],
) -> Vec<(String, CalledTrees)> {
    let of_node = run_services.iter().map(|(short, name)| {
        (name.clone(), if *short == "~/execute" { CalledTrees::Any } else { CalledTrees::Default })
    });
    let of_endpoints = endpoints.iter().filter_map(|EndpointConfig { name, handler, .. }| match handler {
        Handler::Tree(id) => Some((name.clone(), CalledTrees::One(id.clone()))),
        Handler::ExecuteTree => Some((name.clone(), CalledTrees::Any)),
        Handler::GetTrees => None,
    });
    of_node.chain(of_endpoints).collect()
}

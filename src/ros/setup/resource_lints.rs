//! Warnings of runs that the parameters ask for, and that could never have their resources.

use super::endpoints::{EndpointConfig, EndpointInterface, EndpointPriority, ResolveService};
use super::parameters::Parameters;
use super::tree_store::TreeStore;
use crate::engine::check::EndpointSignature;
use crate::engine::runner::BusyPolicy;
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::resources::Resources;

/// The background trees that keep out an endpoint's tree or the main tree.
pub(super) fn blocking_background_trees<I: EndpointInterface>(
    store: &TreeStore,
    parameters: &Parameters,
    endpoints: &[EndpointConfig<I>],
) -> Vec<Diagnostic> {
    let background = parameters.strings("background_trees");
    let holders: Vec<_> = (background.iter())
        .filter_map(|id| store.build_for_check(id, &[], parameters).ok())
        .map(|tree| (tree.outline().tree().clone(), tree.outline().resources(true)))
        .filter(|(_, held)| !held.is_empty())
        .collect();
    if holders.is_empty() {
        return Vec::new();
    }
    let preempts = |policy: Option<BusyPolicy>| {
        matches!(policy.unwrap_or_else(|| parameters.policy()), BusyPolicy::Preempt)
    };
    // A background tree has the priority 0.
    let displaces = |endpoint: &EndpointConfig<I>| {
        preempts(endpoint.policy.clone()) && !matches!(endpoint.priority, EndpointPriority::Fixed(..0))
    };
    let served = endpoints.iter().filter(|endpoint| !displaces(endpoint)).filter_map(|endpoint| {
        let signature = endpoint.signature()?;
        let tree = store.build_for_check(&signature.tree, &signature.entries(), parameters).ok()?;
        Some((format!("the endpoint {}", endpoint.name), tree))
    });
    let main = store.build_for_check(&parameters.string("tree"), &[], parameters).ok();
    let main =
        main.filter(|tree| !preempts(None) && !background.iter().any(|id| id == tree.outline().tree().id()));
    let mut warnings = Vec::new();
    for (user, tree) in served.chain(main.map(|tree| ("the main tree".into(), tree))) {
        let (id, needed) = (tree.outline().tree().id(), tree.outline().resources(false));
        for (holder, held) in holders.iter().filter(|(_, held)| held.overlaps(&needed)) {
            let message = format!(
                "the background tree `{}` holds `{held}`, so {user} (`{id}`) cannot start while it runs",
                holder.id()
            );
            let help = match needed {
                Resources::Everything => {
                    format!("give `{id}` its `_resources`; with none, it needs them all")
                }
                Resources::Only(_) => {
                    "give the two trees other `_resources`, or use `busy_policy: preempt`".into()
                }
            };
            let place = holder.document.place(holder.definition().span);
            warnings.push(Diagnostic::new(Severity::Warning, message, place).with_help(help));
        }
    }
    warnings
}

/// The leaves whose calls to their own node would wait for their own run. `own_names` has each full name,
/// and the resources of each tree that it may run.
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "on the node, the leaf reports it"))]
pub(crate) fn self_waits(
    store: &TreeStore,
    parameters: &Parameters,
    served: &[EndpointSignature],
    own_names: &[(String, Vec<Resources>)],
    resolve: ResolveService,
) -> Vec<Diagnostic> {
    let background = parameters.strings("background_trees");
    let main = store.find(&parameters.string("tree")).ok();
    let mut warnings: Vec<Diagnostic> = Vec::new();
    for id in store.ids() {
        let (signature, is_background) = (served.iter().find(|it| it.tree == id), background.contains(&id));
        let is_main = main.as_ref().is_some_and(|main| main.tree.id() == id);
        let has_resources = store.find(&id).is_ok_and(|it| it.tree.definition().resources.is_some());
        // Any other may be only a subtree, which holds what its caller does.
        if !(signature.is_some() || is_background || is_main || has_resources) {
            continue;
        }
        let typed = signature.map(EndpointSignature::entries).unwrap_or_default();
        let Ok(tree) = store.build_for_check(&id, &typed, parameters) else { continue };
        let held = tree.outline().resources(is_background && signature.is_none());
        let waits =
            |name: &String| own_names.iter().any(|(own, needs)| own == name && held.overlaps_each(needs));
        for node in tree.outline().nodes().filter(|node| !node.is_call()) {
            let ports =
                node.attributes().iter().filter(|it| it.name == "service_name" || it.name == "action_name");
            for name in ports.filter_map(|port| resolve(&port.value).ok()).filter(waits) {
                let message = format!(
                    "in a run of `{id}`, this call always fails: `{name}` is served by this node, and would \
                     wait for that run to end"
                );
                if warnings.iter().all(|other| other.message != message) {
                    let help = "use a SubTree instead, or give the two trees other `_resources`".to_owned();
                    warnings.push(Diagnostic::new(Severity::Warning, message, node.place()).with_help(help));
                }
            }
        }
    }
    warnings
}

//! Whether the trees that were loaded can do what the parameters ask for.

use anyhow::{Context, Result, ensure};

use super::endpoints::{EndpointConfig, EndpointInterface};
use super::parameters::Parameters;
use super::request_trees::check_prepare_tree;
use super::resource_lints::blocking_background_trees;
use super::tree_store::{InputDecl, LoadReport, TreeStore};
use crate::engine::check::{REQUEST, help_for_unwritten};
use crate::engine::runner::{BusyPolicy, NO_DURABLE_UPDATE};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::value::{Record, Type, Value};

/// Fails if the node must not start after its first load. A broken tree that no parameter names is no reason.
/// Returns the warnings about the trees and the parameters together.
pub(crate) fn check_trees<I: EndpointInterface>(
    store: &TreeStore,
    report: &LoadReport,
    parameters: &Parameters,
    endpoints: &[EndpointConfig<I>],
) -> Result<Vec<Diagnostic>> {
    // An error with no place is about a path that could not be read at all.
    if let Some(error) = store.library().diagnostics().iter().find(|it| it.is_error() && it.place.is_none()) {
        return Err(error.clone()).context("the parameter `tree_paths`");
    }
    let (Ok(summary) | Err(summary)) = &report.summary;
    ensure!(
        !store.ids().is_empty(),
        "the parameter `tree_paths` has no tree that can run: {:?}; {summary}",
        parameters.strings("tree_paths"),
    );
    let build = |id: &str, typed: &[InputDecl]| store.build_for_check(id, typed, parameters);
    match parameters.string("tree").as_str() {
        "" if parameters.boolean("autostart") => _ = build("", &[]).context("cannot autostart")?,
        "" => {}
        id => _ = build(id, &[]).context("the parameter `tree`")?,
    }
    let background = parameters.strings("background_trees");
    for (index, id) in background.iter().enumerate() {
        ensure!(!background[..index].contains(id), "the parameter `background_trees` names `{id}` twice");
        let tree = build(id, &[]).context("the parameter `background_trees`")?;
        ensure!(
            tree.source().is_none(),
            "the background tree `{id}` cannot be `_durable`, since it starts over with the node; keep its state in `persistent_entries`"
        );
    }
    let mut warnings = blocking_background_trees(store, parameters, endpoints);
    for key in parameters.persistent_entries()?.iter().filter(|key| !report.shared_keys.contains(*key)) {
        let message = format!("`persistent_entries` names `{key}`, but no tree writes it");
        let help = help_for_unwritten(key, &report.shared_keys);
        warnings.push(Diagnostic::new(Severity::Warning, message, None).with_help(help));
    }
    for endpoint in endpoints {
        let Some(served) = endpoint.signature() else { continue };
        let built = build(&served.tree, &served.entries());
        let mut tree =
            built.with_context(|| format!("the endpoint {} cannot run its tree", endpoint.name))?;
        ensure!(
            tree.source().is_none() || !matches!(endpoint.policy, Some(BusyPolicy::Update(_))),
            "the endpoint {}: {NO_DURABLE_UPDATE}",
            endpoint.name
        );
        for (setting, code) in endpoint.scripts() {
            let request = served.request.coerce(&Record::map(Vec::<(String, Value)>::new()).into())?;
            tree.blackboard_mut().set(REQUEST, request)?;
            let script = format!("the `{setting}` of the endpoint {}", endpoint.name);
            let read = tree.check_request_script(code).with_context(|| script.clone())?;
            for key in read.difference(&report.shared_keys) {
                let message = format!("{script} reads the entry `{key}`, but no tree writes it");
                let help = help_for_unwritten(key, &report.shared_keys);
                warnings.push(Diagnostic::new(Severity::Warning, message, None).with_help(help));
            }
        }
        // This checks the choice of a request with default values, which only a known type has.
        if matches!(served.request, Type::Record(_)) {
            let built = (&mut tree, store.find_good(&served.tree)?);
            let chosen = endpoint.choose_subtrees(built, &served.entries(), store, parameters);
            chosen.with_context(|| format!("the endpoint {}", endpoint.name))?;
        }
        if let Some(id) = &endpoint.prepare {
            let checked =
                build(id, &served.entries()).and_then(|it| check_prepare_tree(&it, &store.registry));
            checked.with_context(|| format!("the `prepare` of the endpoint {}", endpoint.name))?;
        }
    }
    Ok(warnings)
}

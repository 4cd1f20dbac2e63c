//! Whether the trees that were loaded can do what the parameters ask for.

use anyhow::{Context, Result, ensure};

use super::endpoints::{EndpointConfig, EndpointInterface, EndpointPriority};
use super::parameters::Parameters;
use super::tree_store::{InputDecl, LoadReport, TreeStore};
use crate::engine::check::REQUEST;
use crate::engine::tree::Builder;
use crate::model::value::{Record, Value};

/// Fails if the node must not start after its first load. A broken tree that no parameter names is no reason.
pub(crate) fn check_trees<I: EndpointInterface>(
    store: &TreeStore,
    report: &LoadReport,
    parameters: &Parameters,
    endpoints: &[EndpointConfig<I>],
) -> Result<()> {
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
    let build = |id: &str, typed: &[InputDecl]| {
        let version = store.find_good(id)?;
        let builder = Builder::new(&store.registry, &version.library).allow_unknown(store.allow_unknown);
        version.build(builder, typed, parameters.entries())
    };
    match parameters.string("tree").as_str() {
        "" if parameters.boolean("autostart") => _ = build("", &[]).context("cannot autostart")?,
        "" => {}
        id => _ = build(id, &[]).context("the parameter `tree`")?,
    }
    let background = parameters.strings("background_trees");
    for (index, id) in background.iter().enumerate() {
        ensure!(!background[..index].contains(id), "the parameter `background_trees` names `{id}` twice");
        build(id, &[]).context("the parameter `background_trees`")?;
    }
    for endpoint in endpoints {
        if let Some(served) = endpoint.signature() {
            let built = build(&served.tree, &served.entries());
            let mut tree =
                built.with_context(|| format!("the endpoint {} cannot run its tree", endpoint.name))?;
            if let EndpointPriority::Script(code) = &endpoint.priority {
                let request = served.request.coerce(&Record::map(Vec::<(String, Value)>::new()).into())?;
                tree.blackboard_mut().set(REQUEST, request)?;
                tree.check_priority(code)
                    .with_context(|| format!("the `priority` of the endpoint {}", endpoint.name))?;
            }
        }
    }
    Ok(())
}

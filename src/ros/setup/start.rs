//! Whether the trees that were loaded can do what the parameters ask for.

use anyhow::{Context, Result, ensure};

use super::endpoints::{EndpointConfig, EndpointInterface};
use super::parameters::Parameters;
use super::tree_store::{InputDecl, LoadReport, TreeStore};
use crate::engine::tree::Builder;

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
    for endpoint in endpoints {
        if let Some(served) = endpoint.signature() {
            let built = build(&served.tree, &served.entries());
            built.with_context(|| format!("the endpoint {} cannot run its tree", endpoint.name))?;
        }
    }
    Ok(())
}

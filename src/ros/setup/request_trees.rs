//! The settings of an endpoint that shape the tree of each request: `prepare` and `subtrees`.

use anyhow::{Context, Result, bail, ensure};

use super::endpoints::{EndpointConfig, EndpointInterface};
use super::parameters::Parameters;
use super::tree_store::{InputDecl, TreeStore, TreeVersion};
use crate::comms::leaves::LEAVES;
use crate::engine::tree::{Registry, Tree};
use crate::ros::packages::package_folder;

/// An endpoint's tree, with the subtrees that one request has chosen.
pub(crate) struct ChosenTree {
    pub version: TreeVersion,
    /// Names the subtrees. Two requests have the same only if they have chosen the same.
    pub choice: String,
}

impl<I: EndpointInterface> EndpointConfig<I> {
    /// Runs the scripts of `subtrees` on `tree`, which was built from `version` and has the request.
    /// It reads files. `None` if the request replaces nothing.
    pub fn choose_subtrees(
        &self,
        (tree, mut version): (&mut Tree, TreeVersion),
        typed: &[InputDecl],
        store: &TreeStore,
        parameters: &Parameters,
    ) -> Result<Option<ChosenTree>> {
        let mut names = Vec::new();
        for (id, code) in &self.subtrees {
            let is_called = tree.outline().instances()[1..].iter().any(|it| it.tree.id() == id);
            ensure!(is_called, "its `subtrees` has `{id}`, which its tree does not call");
            ensure!(tree.source().is_none(), "a `_durable` tree cannot have `subtrees`");
            let name = tree.name_from(code).with_context(|| format!("its `subtrees`, `{code}`"))?;
            let Some(name) = name else { continue };
            let (library, chosen) = version.library.with_replacement(id, &name, &package_folder)?;
            version.library = library.into();
            names.push(format!("{id} = `{}` of {}", chosen.id(), chosen.document.source.name));
        }
        if names.is_empty() {
            return Ok(None);
        }
        let choice = names.join(", ");
        store.keep_connected(
            format!("{} {choice}", self.name),
            &store.build_idle(&version, typed, parameters)?,
        );
        Ok(Some(ChosenTree { version, choice }))
    }
}

/// Fails if a `prepare` tree could act on the robot. It is not a run, so no halt or pause would reach it.
pub(crate) fn check_prepare_tree(tree: &Tree, registry: &Registry) -> Result<()> {
    let sends = |id: &str| registry.is_threaded(id) || LEAVES.iter().any(|leaf| leaf.sends && leaf.id == id);
    if let Some(node) = tree.outline().nodes().find(|node| !node.is_call() && sends(node.type_id())) {
        bail!("a `prepare` tree may only read and compute, but it has {node}");
    }
    ensure!(
        tree.outline().tree().definition().cleanup.is_none(),
        "a `prepare` tree cannot have a `_cleanup`"
    );
    Ok(())
}

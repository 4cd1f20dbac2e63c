//! `bt model`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::cli;
use crate::engine::tree::{Builder, CHILD, Registry};
use crate::model::terminal::PrintableWriter;
use crate::model::xml::is_standard;
use crate::model::xml::{NodeKind, NodeModel, is_version3_node, write_models};

/// Prints the TreeNodesModel of every node type and tree, for an editor's palette
#[derive(clap::Args)]
pub(in crate::cli) struct ModelArgs {
    /// Files, projects, folders or package://name/path whose trees to add
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Leave out the nodes of BehaviorTree.CPP, which Groot2 knows already
    #[arg(long)]
    no_standard: bool,
}

pub(in crate::cli) fn run(args: &ModelArgs, registry: &Registry) -> Result<bool> {
    let Some(library) = cli::load_without_errors(&args.paths)? else { return Ok(false) };
    let mut trees = BTreeMap::new();
    let builder = Builder::new(registry, &library);
    for tree in library.trees() {
        let model = || NodeModel {
            id: tree.id().into(),
            // An editor lets only a decorator have a child.
            kind: if builder.is_decorator(&tree) { NodeKind::Decorator } else { NodeKind::SubTree },
            ports: builder.tree_model(&tree, &tree.document).map(|it| it.ports.clone()).unwrap_or_default(),
        };
        trees.entry(tree.id().to_owned()).or_insert_with(model);
    }
    let mut models = registry.models();
    let is_left_out = |id: &str| args.no_standard && is_standard(id);
    models.retain(|model| !is_version3_node(&model.id) && !is_left_out(&model.id));
    let child = NodeModel { id: CHILD.into(), kind: NodeKind::Action, ports: Vec::new() };
    models.extend(builder.has_child_tag().then_some(child));
    models.extend(trees.into_values());
    let mut out = PrintableWriter(io::stdout().lock());
    write_models(&models, &mut out)?;
    writeln!(out)?;
    Ok(true)
}

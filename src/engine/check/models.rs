//! Warnings about the models of trees.

use foldhash::HashSet;

use super::ProjectInputs;
use crate::model::diagnostic::{Diagnostic, Severity, misspelling_of, suggest};
use crate::model::xml::{Direction, Library, NodeKind, PortModel, TreeRef};

/// How many unused models, or ports, are compared with each tree.
const MAX_COMPARED: usize = 50;

/// The trees that have no model, while a model that has no tree has nearly their ID.
pub(super) fn misspelt_ids(library: &Library, trees: &[TreeRef]) -> Vec<Diagnostic> {
    let models = library.documents().flat_map(|document| &document.models);
    let unused = models.filter(|model| model.kind == NodeKind::SubTree && !library.has_id(&model.id));
    let unused: Vec<_> = unused.map(|model| model.id.as_str()).take(MAX_COMPARED).collect();
    let warn = |tree: &TreeRef| {
        let other = misspelling_of(tree.id(), unused.iter().copied())?;
        library.model(tree, &tree.document).is_none().then_some(())?;
        let message = format!("the tree `{}` has no model, and the model `{other}` has no tree", tree.id());
        Some(warning(tree, message).with_help("give both the same ID".to_owned()))
    };
    trees.iter().filter_map(warn).collect()
}

/// The ports of a model that its tree never names, while it names something that is one letter away.
pub(super) fn misspelt_ports(library: &Library, tree: &TreeRef) -> Vec<Diagnostic> {
    let document = &tree.document;
    let Some(model) = library.model(tree, document) else { return Vec::new() };
    let mut words = HashSet::default();
    for given in document.descendants(tree.definition().root).flat_map(|id| document.attributes(id)) {
        let text = if given.value == "{=}" { &given.name } else { &given.value };
        words.extend(text.split(|it: char| !it.is_alphanumeric() && it != '_'));
    }
    let unused: Vec<_> = model.ports.iter().filter(|port| !words.remove(port.name.as_str())).collect();
    let warn = |port: &PortModel| {
        let other = misspelling_of(&port.name, words.iter().copied())?;
        let message = format!("`{}` never uses its port `{}`, but it uses `{other}`", tree.id(), port.name);
        Some(warning(tree, message).with_help("write it alike in the tree and in its model".to_owned()))
    };
    unused.into_iter().take(MAX_COMPARED).filter_map(warn).collect()
}

/// The inputs that the model of a served tree requires, and that its runs are not given.
pub(super) fn missing_inputs(library: &Library, inputs: &ProjectInputs) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    for endpoint in &inputs.endpoints {
        let Ok(tree) = library.find(&endpoint.tree, None) else { continue };
        let of_call = endpoint.entries();
        let keys = inputs.entries.iter().map(|(key, _)| key).chain(of_call.iter().map(|(key, _)| key));
        let given: HashSet<_> = keys.filter_map(|key| key.split(['.', '[']).next()).collect();
        for port in library.model(&tree, &tree.document).iter().flat_map(|model| &model.ports) {
            if port.direction == Direction::Input && port.default.is_none() && !given.contains(&*port.name) {
                let message = format!(
                    "`{}` needs the input `{}`, but its endpoint does not give it",
                    tree.id(),
                    port.name
                );
                let help = suggest(&port.name, given.iter().copied()).unwrap_or_else(|| {
                    format!("set the parameter `blackboard.{}`, or give the port a default", port.name)
                });
                findings.push(warning(&tree, message).with_help(help));
            }
        }
    }
    findings
}

fn warning(tree: &TreeRef, message: String) -> Diagnostic {
    Diagnostic::new(Severity::Warning, message, tree.document.place(tree.definition().span))
}

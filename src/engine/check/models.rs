//! Warnings about the models of trees.

use std::cell::LazyCell;

use foldhash::HashSet;

use super::ProjectInputs;
use crate::model::diagnostic::{Diagnostic, Severity, misspelling_of, suggest};
use crate::model::value::Path;
use crate::model::xml::{Attribute, Direction, Library, NodeKind, TreeRef};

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

/// The ports that no tree names, while their own tree names something that is one letter away. Another tree may
/// use a port by `_autoremap`, by `@` or as a cleanup, and so may a script that comes from an entry.
pub(super) fn misspelt_ports(library: &Library, trees: &[TreeRef]) -> Vec<Diagnostic> {
    let all_words = LazyCell::new(|| trees.iter().flat_map(words).collect::<HashSet<_>>());
    let has_hidden_script =
        |tree| attributes(tree).any(|it| it.name == "code" && Path::in_braces(&it.value).is_some());
    let mut findings = Vec::new();
    for tree in trees {
        let Some(model) = library.model(tree, &tree.document) else { continue };
        let mut own: HashSet<_> = words(tree).collect();
        let unused: Vec<_> =
            model.ports.iter().map(|port| &*port.name).filter(|name| !own.remove(name)).collect();
        for port in unused.into_iter().take(MAX_COMPARED) {
            let Some(other) = misspelling_of(port, own.iter().copied()) else { continue };
            if !all_words.contains(port) && !has_hidden_script(tree) {
                let message = format!("`{}` never uses its port `{port}`, but it uses `{other}`", tree.id());
                findings.push(
                    warning(tree, message)
                        .with_help("write it alike in the tree and in its model".to_owned()),
                );
            }
        }
    }
    findings
}

fn attributes(tree: &TreeRef) -> impl Iterator<Item = &Attribute> {
    tree.document.descendants(tree.definition().root).flat_map(|id| tree.document.attributes(id))
}

/// Everything in a tree that may be a key.
fn words(tree: &TreeRef) -> impl Iterator<Item = &str> {
    let texts = attributes(tree).map(|it| if it.value == "{=}" { &it.name } else { &it.value });
    texts.flat_map(|text| text.split(|it: char| !it.is_alphanumeric() && it != '_'))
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

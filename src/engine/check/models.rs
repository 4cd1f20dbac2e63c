//! Warnings about the models of trees.

use std::cell::LazyCell;
use std::cmp::Reverse;

use foldhash::HashSet;

use super::ProjectInputs;
use super::words::{WordCounts, count, words};
use crate::engine::tree::{Builder, SubtreeCache};
use crate::model::diagnostic::{Diagnostic, Severity, misspelling_of, suggest};
use crate::model::value::Path;
use crate::model::xml::{Direction, Library, NodeKind, TreeRef};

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

/// The ports that no tree names, while their own tree or another model names something that is one letter away.
/// Another tree may use a port by `_autoremap`, by `@` or as a cleanup, and so may a script that comes from an entry.
pub(super) fn misspelt_ports(library: &Library, trees: &[TreeRef], counts: &WordCounts) -> Vec<Diagnostic> {
    let models = || trees.iter().filter_map(|tree| Some((tree, library.model(tree, &tree.document)?)));
    let all_ports = LazyCell::new(|| count(models().flat_map(|(_, it)| &it.ports).map(|port| &*port.name)));
    let common_ports = LazyCell::new(|| {
        let mut names: Vec<_> =
            all_ports.iter().filter(|(_, uses)| **uses > 1).map(|(name, _)| *name).collect();
        names.sort_by_key(|name| (Reverse(all_ports[name]), *name));
        names.truncate(MAX_COMPARED);
        names
    });
    let mut findings = Vec::new();
    for (tree, model) in models() {
        let mut own: HashSet<_> = words(tree).collect();
        let unused: Vec<_> =
            model.ports.iter().map(|port| &*port.name).filter(|name| !own.remove(name)).collect();
        for port in unused.into_iter().take(MAX_COMPARED) {
            let (other, user, help) = if let Some(other) = misspelling_of(port, own.iter().copied()) {
                (other, "it uses", "write it alike in the tree and in its model")
            } else if let Some(other) = misspelling_of(port, common_ports.iter().copied())
                && all_ports[port] == 1
                && model.ports.iter().all(|it| it.name != other)
            {
                (other, "other models have", "correct its name, or remove it")
            } else {
                continue;
            };
            if counts.of(port) == 0 && !has_hidden_script(tree) {
                let message = format!("`{}` never uses its port `{port}`, but {user} `{other}`", tree.id());
                findings.push(warning(tree, message).with_help(help.to_owned()));
            }
        }
    }
    findings
}

/// The ports whose default is an entry that no tree names, and that is one letter away from the port.
pub(super) fn misspelt_defaults(
    library: &Library,
    trees: &[TreeRef],
    counts: &WordCounts,
) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    for tree in trees {
        for port in library.model(tree, &tree.document).iter().flat_map(|model| &model.ports) {
            let key = port
                .default
                .as_deref()
                .and_then(Path::in_braces)
                .filter(|key| !key.contains(['@', '$', '.', '[']));
            if let Some(key) = misspelling_of(&port.name, key).filter(|key| counts.of(key) == 0) {
                let (name, id) = (&port.name, tree.id());
                let message =
                    format!("the default of `{name}` of `{id}` is the entry `{key}`, which no tree uses");
                findings.push(warning(tree, message).with_help(format!("did you mean `{{{name}}}`?")));
            }
        }
    }
    findings
}

fn has_hidden_script(tree: &TreeRef) -> bool {
    let document = &tree.document;
    let scripts = document.descendants(tree.definition().root);
    let scripts = scripts.filter(|id| ["Script", "ScriptCondition"].contains(&&*document.element(*id).id));
    scripts
        .flat_map(|id| document.attributes(id))
        .any(|it| it.name == "code" && Path::in_braces(&it.value).is_some())
}

/// Whether the model of `tree` may give a port the type of a message.
pub(super) fn names_a_message(builder: &Builder, tree: &TreeRef) -> bool {
    let mut ports = builder.tree_model(tree, &tree.document).into_iter().flat_map(|model| &model.ports);
    ports.any(|port| port.type_name.contains("::msg::") || port.type_name.contains('/'))
}

/// What a subtree does that does not fit the messages that its model names. The callers may give it other values, so
/// these are warnings.
pub(super) fn type_mismatches(
    builder: &Builder,
    tree: &TreeRef,
    cache: &mut SubtreeCache,
) -> Vec<Diagnostic> {
    let is_about_model = |finding: &Diagnostic| {
        let is_at_tree = finding.place.as_ref().is_some_and(|place| place.span == tree.definition().span);
        let is_for_other_robots = finding.is_not_installed && tree.document.is_library;
        is_at_tree && finding.severity == Severity::Warning && !is_for_other_robots
    };
    let findings = builder.inspect(tree, cache).findings.into_iter();
    let as_warning = |finding: Diagnostic| match finding.is_error() {
        true => Diagnostic { severity: Severity::Warning, ..finding }
            .with_help(format!("this is with the types in the model of `{}`", tree.id())),
        false => finding,
    };
    findings.filter(|it| it.is_inferred && it.is_error() || is_about_model(it)).map(as_warning).collect()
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

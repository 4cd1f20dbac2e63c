//! Checking a whole library, for `bt check` and for the node's log.

mod lints;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

pub use lints::lint;

use crate::engine::tree::{Builder, Registry};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::value::Type;
use crate::model::xml::{FindError, Library, TreeRef};

/// Every finding about the files and trees of a library, each once, in the order of files and lines.
///
/// A tree that others call is checked as they call it, and not also as a main tree.
pub fn check_library(registry: &Registry, library: &Library, allow_unknown: bool) -> Vec<Diagnostic> {
    check_with_inputs(registry, library, allow_unknown, &[])
}

/// Like [`check_library`], for trees whose root entries `inputs` are set from outside.
pub fn check_with_inputs(
    registry: &Registry,
    library: &Library,
    allow_unknown: bool,
    inputs: &[&str],
) -> Vec<Diagnostic> {
    let builder = Builder::new(registry, library).allow_unknown(allow_unknown);
    let builder = inputs.iter().fold(builder, |builder, key| builder.input(key, Type::Any));
    let mut findings = library.diagnostics().to_vec();
    findings.extend(missing_main_trees(library, allow_unknown));

    let trees: Vec<_> = library.trees().collect();
    let calls = call_graph(&builder, library, &trees);
    let called: HashSet<usize> = calls.iter().flatten().copied().collect();
    let is_root = |index: &usize| !called.contains(index);
    let mut reached = vec![false; trees.len()];
    // A tree that no root reaches is in a cycle, or below one.
    for root in (0..trees.len()).filter(is_root).chain(0..trees.len()) {
        let new = reach(&calls, root, &mut reached);
        if new.is_empty() {
            continue;
        }
        let (found, outline) = builder.check(&trees[root]);
        // A cycle or a limit ends the check early, so it may have missed some trees.
        let may_have_missed = found.iter().any(Diagnostic::is_error);
        // Of equal findings the first is kept, and only these name the callers.
        findings.extend(found);
        if may_have_missed {
            findings.extend(new.iter().flat_map(|index| builder.check_alone(&trees[*index])));
        }
        findings.extend(lint(&outline, registry));
    }
    // Only a main tree's `_cleanup` is built, but any tree may be run as one.
    for index in called.into_iter().filter(|index| trees[*index].definition().cleanup.is_some()) {
        findings.extend(builder.check_alone(&trees[index]));
    }
    in_order(findings, library)
}

fn missing_main_trees(library: &Library, allow_unknown: bool) -> impl Iterator<Item = Diagnostic> {
    library.documents().filter_map(move |document| {
        let main = document.main_tree.as_ref()?;
        let error = library.find(&main.value, Some(document)).err()?;
        let severity = match error {
            FindError::Broken { .. } => return None,
            FindError::Unknown { .. } if allow_unknown => Severity::Warning,
            _ => Severity::Error,
        };
        Some(Diagnostic::new(severity, format!("`main_tree_to_execute`: {error}"), document.place(main.span)))
    })
}

/// For each tree, the indices of the trees that it calls or cleans up with.
fn call_graph(builder: &Builder, library: &Library, trees: &[TreeRef]) -> Vec<Vec<usize>> {
    let identity = |tree: &TreeRef| (Arc::as_ptr(&tree.document), tree.index);
    let indices: HashMap<_, _> = trees.iter().map(identity).zip(0..).collect();
    let callees = |tree: &TreeRef| {
        let (document, definition) = (&tree.document, tree.definition());
        let calls = document.descendants(definition.root).filter_map(|node| builder.callee(document, node));
        let cleanup = definition.cleanup.iter().map(|id| library.find(id.value.trim(), Some(document)));
        calls.chain(cleanup).flatten().map(|callee| indices[&identity(&callee)]).collect()
    };
    trees.iter().map(callees).collect()
}

/// Marks `root` and all that it calls, and returns those that were not marked yet.
fn reach(calls: &[Vec<usize>], root: usize, reached: &mut [bool]) -> Vec<usize> {
    let (mut new, mut open) = (Vec::new(), vec![root]);
    while let Some(index) = open.pop() {
        if !std::mem::replace(&mut reached[index], true) {
            new.push(index);
            open.extend(&calls[index]);
        }
    }
    new
}

fn in_order(mut findings: Vec<Diagnostic>, library: &Library) -> Vec<Diagnostic> {
    let files: HashMap<_, _> = library.documents().map(|file| Arc::as_ptr(&file.source)).zip(0..).collect();
    let position = |finding: &Diagnostic| {
        finding.place.as_ref().map(|place| (files.get(&Arc::as_ptr(&place.source)), place.span))
    };
    findings.sort_by(|a, b| (position(a), &a.message).cmp(&(position(b), &b.message)));
    findings.dedup_by(|a, b| position(a) == position(b) && a.message == b.message);
    findings
}

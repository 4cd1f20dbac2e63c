//! Checking a whole library, for `bt check` and for the node's log.

mod lints;
mod missed_messages;
mod models;
mod odd_items;
mod project;
mod resource_names;
mod shared_entries;
#[cfg(test)]
mod tests;
mod words;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

pub(crate) use crate::engine::tree::{FEEDBACK, REQUEST, RESPONSE};
pub(crate) use project::{EndpointSignature, ProjectInputs, check_project};
pub(crate) use shared_entries::help_for_unwritten;

use crate::engine::tree::{
    Builder, Inspection, NamedCleanup, Outline, Registry, SubtreeCache, is_about_missing_caller,
};
use crate::model::diagnostic::{Diagnostic, Place, Severity, Span};
use crate::model::xml::{FindError, Library, TreeIdentity, TreeRef};

/// The result of checking a library.
pub(crate) struct LibraryCheck {
    /// Every finding about its files and trees, each once, in the order of files and lines.
    pub findings: Vec<Diagnostic>,
    /// Each tree as a main tree, with only its errors.
    #[cfg_attr(not(feature = "ros"), allow(dead_code, reason = "only the node runs the trees"))]
    pub trees: HashMap<TreeIdentity, Inspection>,
    /// The `$` entries that have a first value, or that some tree writes.
    pub shared_keys: BTreeSet<String>,
}

/// The findings of [`check`], for trees that are given no entries.
pub fn check_library(registry: &Registry, library: &Library, allow_unknown: bool) -> Vec<Diagnostic> {
    check(&Builder::new(registry, library).allow_unknown(allow_unknown), library).findings
}

/// Checks every tree. One that others call is checked as they call it, and what only keeps it from
/// running as a main tree is a note.
pub(crate) fn check(builder: &Builder, library: &Library) -> LibraryCheck {
    check_with_cache(builder, library, &ProjectInputs::default(), SubtreeCache::default())
}

/// The warnings that `keep` accepts, of those about the trees in `outline` and about their files.
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only `bt test` checks a single tree"))]
pub(crate) fn warnings_of_built_tree(
    builder: &Builder,
    library: &Library,
    outline: &Outline,
    mut keep: impl FnMut(&Diagnostic) -> bool,
) -> Vec<Diagnostic> {
    let mut seen = HashSet::default();
    let mut callees_first: Vec<_> = outline.instances().iter().rev().map(|it| &it.tree).collect();
    callees_first.retain(|tree| seen.insert(tree.identity()));
    let mut findings = library.diagnostics().to_vec();
    findings.extend(outline.instances().first().into_iter().flat_map(|root| builder.check(&root.tree).0));
    findings.extend(lints::lint(builder, &callees_first));
    let is_built = |place: &Place| callees_first.iter().any(|tree| concerns(place, tree));
    findings
        .retain(|it| it.severity == Severity::Warning && it.place.as_ref().is_none_or(is_built) && keep(it));
    grouped(in_order(findings, library))
}

/// Whether `place` is in `tree`, or in its file before any tree.
fn concerns(place: &Place, tree: &TreeRef) -> bool {
    let owner = || tree.document.trees.iter().rposition(|other| other.span.start <= place.span.start);
    Arc::ptr_eq(&place.source, &tree.document.source) && owner().is_none_or(|index| index == tree.index)
}

fn check_with_cache(
    builder: &Builder,
    library: &Library,
    inputs: &ProjectInputs,
    mut cache: SubtreeCache,
) -> LibraryCheck {
    let mut findings = library.diagnostics().to_vec();
    findings.extend(missing_main_trees(builder, library));
    let trees: Vec<_> = library.trees().collect();
    let calls = call_graph(builder, &trees);
    let called: HashSet<usize> = calls.iter().flatten().copied().collect();
    let main_trees = library.documents().filter_map(|document| {
        Some(library.find(&document.main_tree.as_ref()?.value, Some(document)).ok()?.identity())
    });
    let mut served = HashMap::<_, Vec<_>>::default();
    for endpoint in &inputs.endpoints {
        if let Ok(tree) = library.find(&endpoint.tree, None) {
            served.entry(tree.identity()).or_default().push(endpoint);
        }
    }
    let main_trees: HashSet<_> = main_trees.chain(served.keys().copied()).collect();
    let is_root = |index: &usize| !called.contains(index) || main_trees.contains(&trees[*index].identity());
    // For a tree that is checked alone, but will run below a main tree, which has the `@` entries.
    let as_subtree = |index: usize| {
        let below = reach(&calls, index, &mut vec![false; trees.len()]).into_iter();
        let keys = below.flat_map(|index| words::root_keys(&trees[index])).map(String::from);
        builder.for_root(&trees[index]).into_owned().possible_inputs(keys)
    };

    let (mut reached, mut callees_first) = (vec![false; trees.len()], Vec::new());
    let mut checked = HashMap::default();
    // A tree that no root reaches is in a cycle, or below one.
    for root in (0..trees.len()).filter(is_root).chain(0..trees.len()) {
        let new = reach(&calls, root, &mut reached);
        if new.is_empty() && !is_root(&root) || checked.contains_key(&trees[root].identity()) {
            continue;
        }
        let is_main = main_trees.contains(&trees[root].identity());
        let is_unused = !is_main && trees[root].document.is_library;
        let builder = &*if is_unused { Cow::Owned(as_subtree(root)) } else { builder.for_root(&trees[root]) };
        let mut inspection =
            inspect_served(builder, &trees[root], served.get(&trees[root].identity()), &mut cache);
        // A decorator that nothing uses yet is no mistake.
        let counts = |finding: &&Diagnostic| is_main || !is_about_missing_caller(finding, &trees[root]);
        let is_harmless = |finding: &Diagnostic| is_unused && finding.is_not_installed;
        let reported = |finding: &Diagnostic| match is_harmless(finding) {
            true => as_note(finding, &trees[root], "cannot be used here"),
            false => finding.clone(),
        };
        findings.extend(inspection.findings.iter().filter(counts).map(reported));
        inspection.findings.retain(Diagnostic::stops_build);
        // A cycle or a limit ends the check early, so it may have missed some trees.
        if !inspection.findings.iter().all(is_harmless) {
            findings.extend(new.iter().flat_map(|index| builder.check_alone(&trees[*index])));
        }
        checked.insert(trees[root].identity(), inspection);
        callees_first.extend(new.iter().map(|index| &trees[*index]));
    }
    findings.extend(lints::lint(builder, &callees_first));
    findings.extend(models::misspelt_ids(library, &trees));
    let word_counts = words::WordCounts::new(&trees);
    findings.extend(models::misspelt_ports(library, &trees, &word_counts));
    findings.extend(models::misspelt_defaults(library, &trees, &word_counts));
    findings.extend(models::missing_inputs(library, inputs));
    findings.extend(words::misspelt_fields(&trees, &word_counts));
    findings.extend(odd_items::lint(&trees, &inputs.entries));
    findings.extend(resource_names::misspelt(&trees));
    let shared_uses = checked.values().flat_map(|it: &Inspection| &it.shared_uses);
    let shared_keys = shared_entries::written(shared_uses.clone(), inputs);
    findings.extend(shared_entries::unwritten(shared_uses, &shared_keys));

    let subtrees: Vec<_> = trees.iter().filter(|tree| !checked.contains_key(&tree.identity())).collect();
    // A call may name another `_cleanup`, but any tree may be run as a main tree.
    for tree in subtrees.iter().filter(|tree| tree.definition().cleanup.is_some()) {
        findings.extend(builder.check_alone(tree));
    }
    let mut reported: HashSet<_> = findings.iter().filter(|it| it.is_inferred).map(mistake).collect();
    let typed = trees.iter().enumerate().filter(|(_, tree)| {
        !checked.contains_key(&tree.identity()) && models::names_a_message(builder, tree)
    });
    let by_models =
        typed.flat_map(|(index, tree)| models::type_mismatches(&as_subtree(index), tree, &mut cache));
    findings.extend(by_models.filter(|finding| reported.insert(mistake(finding))));
    let known: HashSet<_> = findings.iter().filter(|finding| finding.is_error()).map(position).collect();
    let builder = builder.clone().without_types();
    for tree in subtrees {
        let mut inspection = builder.for_root(tree).inspect(tree, &mut cache);
        inspection.findings.retain(Diagnostic::is_error);
        if let Some(error) = inspection.findings.first()
            && !builder.is_decorator(tree)
            && inspection.findings.iter().all(|error| !known.contains(&position(error)))
        {
            findings.push(as_note(error, tree, "can only run as a subtree"));
        }
        checked.insert(tree.identity(), inspection);
    }
    LibraryCheck { findings: grouped(in_order(findings, library)), trees: checked, shared_keys }
}

/// An error that only limits what `tree` can be used for.
fn as_note(error: &Diagnostic, tree: &TreeRef, limit: &str) -> Diagnostic {
    let message = format!("`{}` {limit}: {}", tree.id(), error.message);
    Diagnostic { severity: Severity::Note, message, ..error.clone() }
}

/// Inspects a tree with the types of each endpoint that serves it, or with none.
fn inspect_served(
    builder: &Builder,
    tree: &TreeRef,
    endpoints: Option<&Vec<&EndpointSignature>>,
    cache: &mut SubtreeCache,
) -> Inspection {
    let typed = |endpoint: &&EndpointSignature| {
        let entries = endpoint.entries().into_iter();
        entries.fold(builder.clone(), |builder, (key, ty)| builder.input(&key, ty)).inspect(tree, cache)
    };
    let all = endpoints.into_iter().flatten().map(typed).reduce(|mut all, more| {
        all.findings.extend(more.findings);
        all
    });
    all.unwrap_or_else(|| builder.inspect(tree, cache))
}

fn position(finding: &Diagnostic) -> Option<(usize, Span)> {
    finding.place.as_ref().map(|place| (Arc::as_ptr(&place.source).addr(), place.span))
}

/// What a finding says, apart from the name of the entry, which differs from one caller to the next.
fn mistake(finding: &Diagnostic) -> (Option<(usize, Span)>, String) {
    let message = finding.message.split_once("`: ").map_or(&*finding.message, |(_, rest)| rest);
    (position(finding), message.into())
}

fn missing_main_trees(builder: &Builder, library: &Library) -> impl Iterator<Item = Diagnostic> {
    library.documents().filter_map(move |document| {
        let main = document.main_tree.as_ref()?;
        let error = library.find(&main.value, Some(document)).err()?;
        let (severity, message) = (builder.severity(&error), format!("`main_tree_to_execute`: {error}"));
        let is_reported = matches!(error, FindError::Broken { .. });
        (!is_reported).then(|| Diagnostic::new(severity, message, document.place(main.span)))
    })
}

/// For each tree, the indices of the trees that it calls or cleans up with.
fn call_graph(builder: &Builder, trees: &[TreeRef]) -> Vec<Vec<usize>> {
    let indices: HashMap<_, _> = trees.iter().map(TreeRef::identity).zip(0..).collect();
    let callees = |tree: &TreeRef| {
        let (document, definition) = (&tree.document, tree.definition());
        let mut called =
            Vec::from_iter(NamedCleanup::of_tree(tree).and_then(|named| named.find(builder).ok()));
        for node in document.descendants(definition.root) {
            if let Some(Ok(callee)) = builder.callee(document, node) {
                let cleanup =
                    NamedCleanup::of_call(document, node, &callee).and_then(|it| it.find(builder).ok());
                called.extend([callee].into_iter().chain(cleanup));
            }
        }
        called.iter().map(|callee| indices[&callee.identity()]).collect()
    };
    trees.iter().map(callees).collect()
}

/// Marks `root` and all that it calls, and returns those that were not marked yet, each after its callees.
fn reach(calls: &[Vec<usize>], root: usize, reached: &mut [bool]) -> Vec<usize> {
    let (mut new, mut open) = (Vec::new(), vec![(root, false)]);
    while let Some((index, has_callees_done)) = open.pop() {
        if has_callees_done {
            new.push(index);
        } else if !std::mem::replace(&mut reached[index], true) {
            open.push((index, true));
            open.extend(calls[index].iter().map(|callee| (*callee, false)));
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

/// Merges the findings that have one cause into the first of them.
fn grouped(findings: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let (mut kept, mut firsts) = (Vec::<Diagnostic>::new(), HashMap::default());
    for finding in findings {
        let first = finding.is_grouped.then(|| *firsts.entry(finding.message.clone()).or_insert(kept.len()));
        match first.and_then(|first| kept.get_mut(first)) {
            Some(first) => first.also_at.extend(finding.place),
            None => kept.push(finding),
        }
    }
    for finding in kept.iter_mut().filter(|finding| !finding.also_at.is_empty()) {
        finding.message += &format!(" ({} uses)", finding.also_at.len() + 1);
    }
    kept
}

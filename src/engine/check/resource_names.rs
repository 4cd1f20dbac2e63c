//! Slips in `_resources`, which would let two runs use one device at the same time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::diagnostic::{Diagnostic, Severity, misspelling_of};
use crate::model::xml::TreeRef;

/// How many of the most used names each name is compared with.
const MAX_CANDIDATES: usize = 256;

/// Of two names that are one letter apart, it warns of the one that fewer trees use, or else of the later one.
pub(super) fn misspelt(trees: &[TreeRef]) -> Vec<Diagnostic> {
    let mut users = BTreeMap::<&str, Vec<usize>>::new();
    for (index, tree) in trees.iter().enumerate() {
        for name in tree.definition().resources.iter().flat_map(|it| it.names()) {
            users.entry(name).or_default().push(index);
        }
    }
    let mut names: Vec<_> = users.keys().copied().collect();
    names.sort_by_key(|name| (Reverse(users[name].len()), users[name][0]));
    let mut warnings = Vec::new();
    for (rank, name) in names.iter().enumerate() {
        let Some(meant) = misspelling_of(name, names[..rank.min(MAX_CANDIDATES)].iter().copied()) else {
            continue;
        };
        // A tree that holds both shows that they are two things.
        if users[name].iter().any(|user| users[meant].binary_search(user).is_ok()) {
            continue;
        }
        let (tree, other) = (&trees[users[name][0]], trees[users[meant][0]].id());
        let message = format!(
            "the resource `{name}` is not `{meant}`, which `{other}` holds, so the two may run at once"
        );
        let place = tree.document.place(tree.definition().span);
        warnings.push(
            Diagnostic::new(Severity::Warning, message, place).with_help(format!("did you mean `{meant}`?")),
        );
    }
    warnings
}

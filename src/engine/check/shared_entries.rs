//! The `$` entries that some tree reads, and that none writes.

use std::collections::BTreeSet;

use super::ProjectInputs;
use crate::engine::tree::SharedUse;
use crate::model::diagnostic::{Diagnostic, Severity, suggest};
use crate::model::value::Path;

pub(super) fn unwritten<'a>(
    uses: impl Iterator<Item = &'a SharedUse> + Clone,
    inputs: &'a ProjectInputs,
) -> Vec<Diagnostic> {
    let initial = inputs.entries.iter().filter_map(|(key, _)| Path::parse(key).ok());
    let written: BTreeSet<_> = (uses.clone().filter(|used| used.is_write).map(|used| used.key.as_str()))
        .chain(initial.filter(Path::is_shared).map(|path| path.key))
        .collect();
    let warn = |SharedUse { key, place, .. }: &SharedUse| {
        let help = suggest(key, written.iter().copied())
            .unwrap_or_else(|| format!("give it a first value with the parameter `blackboard.{key}`"));
        let message = format!("the entry `{key}` is read, but no tree writes it");
        Diagnostic::new(Severity::Warning, message, place.clone()).with_help(Some(help))
    };
    uses.filter(|used| !written.contains(used.key.as_str())).map(warn).collect()
}

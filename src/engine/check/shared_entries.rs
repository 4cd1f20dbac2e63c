//! The `$` entries that some tree reads, and that none writes.

use std::collections::BTreeSet;

use super::ProjectInputs;
use crate::engine::tree::SharedUse;
use crate::model::diagnostic::{Diagnostic, Severity, suggest};
use crate::model::value::Path;

/// The keys that have a first value, or that some tree writes.
pub(super) fn written<'a>(
    uses: impl Iterator<Item = &'a SharedUse>,
    inputs: &'a ProjectInputs,
) -> BTreeSet<String> {
    let initial = inputs.entries.iter().filter_map(|(key, _)| Path::parse(key).ok());
    (uses.filter(|used| used.is_write).map(|used| used.key.as_str()))
        .chain(initial.filter(Path::is_shared).map(|path| path.key))
        .map(String::from)
        .collect()
}

pub(super) fn unwritten<'a>(
    uses: impl Iterator<Item = &'a SharedUse>,
    written: &BTreeSet<String>,
) -> Vec<Diagnostic> {
    let warn = |SharedUse { key, place, .. }: &SharedUse| {
        let message = format!("the entry `{key}` is read, but no tree writes it");
        Diagnostic::new(Severity::Warning, message, place.clone()).with_help(help_for_unwritten(key, written))
    };
    uses.filter(|used| !written.contains(used.key.as_str())).map(warn).collect()
}

pub(crate) fn help_for_unwritten(key: &str, written: &BTreeSet<String>) -> String {
    suggest(key, written.iter().map(String::as_str))
        .unwrap_or_else(|| format!("give it a first value with the parameter `blackboard.{key}`"))
}

//! Finds a misspelt key among the entries that are given to a run.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::Tree;
use crate::engine::blackboard::{Access, Scope};
use crate::model::diagnostic::{are_of_a_series, did_you_mean};
use crate::model::value::Value;

/// The root entries through which a served tree accesses its call.
pub(crate) const REQUEST: &str = "request";
pub(crate) const RESPONSE: &str = "response";
pub(crate) const FEEDBACK: &str = "feedback";

/// How many unused keys are compared with those that the tree reads.
const MAX_COMPARED: usize = 1000;

impl Tree {
    /// Fails if the tree has no use for a key or field of `inputs`, but reads a similar one that they lack.
    /// The item of a loop is no use, since the loop overwrites it. Call it before the run.
    pub(crate) fn refuse_misspelt_inputs(&self, inputs: &[(String, Value)]) -> Result<()> {
        if inputs.is_empty() {
            return Ok(());
        }
        let board = self.blackboard();
        let items = self.uses.loop_items(&self.outline, board);
        let uses = self.uses.all.iter().filter(|used| {
            board.scope(used.slot) == Scope::ROOT
                && !board.self_and_parents(used.slot).any(|slot| items.contains(&slot))
        });
        let used: BTreeSet<_> = uses.clone().map(|used| steps(board.name(used.slot))).collect();
        let reads = uses.filter(|used| used.access != Access::Write);
        let read: BTreeSet<_> = reads.map(|used| steps(board.name(used.slot))).collect();

        let mut given = BTreeSet::new();
        inputs.iter().for_each(|(key, value)| add_paths(steps(key), value, &mut given));
        let is_unused = |path: &&Vec<&str>| {
            !has_path_through(&used, path) && !(1..path.len()).any(|len| used.contains(&path[..len]))
        };
        for path in given.iter().filter(is_unused).take(MAX_COMPARED) {
            let (parent, name) = (&path[..path.len() - 1], path[path.len() - 1]);
            let siblings = read.iter().filter(|other| other.len() >= path.len() && other.starts_with(parent));
            let is_axis = |other: &str| !parent.is_empty() && are_of_a_series(name, other);
            let missing = siblings
                .filter(|other| !given.contains(&other[..path.len()]) && !is_axis(other[parent.len()]));
            let hint = match path[..] {
                ["blackboard" | "yaml", key] if has_path_through(&read, &vec![key]) => {
                    Some(format!("did you mean `{key}`? `{}.` is not a part of the key", path[0]))
                }
                ["blackboard" | "yaml", key] => did_you_mean(key, read.iter().map(|other| other[0])),
                _ => None,
            };
            if let Some(hint) = hint.or_else(|| did_you_mean(name, missing.map(|other| other[parent.len()])))
            {
                bail!("`{}` does not read the input `{}`; {hint}", self.outline.tree().id(), path.join("."));
            }
        }
        Ok(())
    }
}

/// The key and the field names of a path, up to its first index.
fn steps(path: &str) -> Vec<&str> {
    path.trim_start_matches('@').split('[').next().unwrap_or_default().split('.').collect()
}

/// Whether one of `paths` is `start`, or leads into it.
fn has_path_through<'a>(paths: &BTreeSet<Vec<&'a str>>, start: &Vec<&'a str>) -> bool {
    paths.range::<Vec<&str>, _>(start..).next().is_some_and(|path| path.starts_with(start))
}

/// Adds `path`, the paths that lead to it, and those of the fields of its `value`.
fn add_paths<'a>(path: Vec<&'a str>, value: &'a Value, paths: &mut BTreeSet<Vec<&'a str>>) {
    for (name, field) in value.as_record().into_iter().flat_map(|record| record.fields()) {
        add_paths([&path[..], &[name]].concat(), field, paths);
    }
    paths.extend((1..=path.len()).map(|len| path[..len].to_vec()));
}

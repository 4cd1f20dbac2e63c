//! Checks on the entries of a whole tree, once every port and script has been seen.

use foldhash::{HashMap, HashSet};

use super::BuildState;
use crate::engine::blackboard::{Access, Scope, Slot, Use};
use crate::model::diagnostic::{Severity, did_you_mean};
use crate::model::value::{Path, Type};

/// How many unwritten entries get a "did you mean", which takes a search of all written ones.
const MAX_HINTS: usize = 50;

pub(super) fn check(load: &mut BuildState, inputs: &[(String, Type)], warnings: bool) {
    load.blackboard.decide_fields();
    let types = known_types(load, inputs);
    let mut unwritten = HashSet::default();
    for index in 0..load.uses.len() {
        let Use { slot, key, access } = load.uses[index];
        let board = &load.blackboard;
        let (entry, steps) = board.locate(slot);
        let field_type = |ty: &Type| steps.iter().try_fold(ty.clone(), |ty, step| ty.step(step));
        if matches!(access, Access::Write | Access::Update) && board.locate(key).0 != key {
            let message =
                format!("this writes to a port that is remapped to the field `{}`", board.name(key));
            let help = "a remap to a field is read-only; remap to an entry, and assign the field from it";
            load.report_use(index, Severity::Error, message, Some(help.into()));
        } else if let Some(Err(error)) = types.get(&entry).map(field_type) {
            load.report_use(index, Severity::Error, format!("`{}`: {error}", board.name(slot)), None);
        } else if warnings && access != Access::Probe && !board.is_provided(slot) && unwritten.insert(slot) {
            let message =
                format!("the entry `{}` is read, but nothing in the tree writes it", board.name(slot));
            let hint = (unwritten.len() <= MAX_HINTS).then(|| similar_entry(load, slot)).flatten();
            let help = hint.unwrap_or_else(|| match board.scope(slot) {
                Scope::ROOT => "whoever runs the tree must set it".into(),
                _ => "pass it to the subtree as a port".into(),
            });
            load.report_use(index, Severity::Warning, message, Some(help));
        }
    }
}

/// The entries that can only ever hold one type.
fn known_types(load: &mut BuildState, inputs: &[(String, Type)]) -> HashMap<Slot, Type> {
    let mut typed: HashMap<Slot, (Type, isize)> = HashMap::default();
    for (slot, ty) in load.typed_writes.drain(..) {
        let (known, writers) = typed.entry(slot).or_insert((ty.clone(), 0));
        *writers += 1;
        if *known != ty {
            *known = Type::Any;
        }
    }
    for used in load.uses.iter().filter(|used| used.access == Access::Write) {
        typed.entry(used.slot).and_modify(|(_, writers)| *writers -= 1);
    }
    let only_typed = |slot: Slot, writers: isize| writers == 0 && load.blackboard.peek(slot).is_none();
    let mut types: HashMap<_, _> = typed
        .into_iter()
        .filter_map(|(slot, (ty, writers))| only_typed(slot, writers).then_some((slot, ty)))
        .collect();
    for (key, ty) in inputs {
        if let Ok(path) = Path::parse(key) {
            types.insert(load.blackboard.resolve(Scope::ROOT, &path), ty.clone());
        }
    }
    types
}

fn similar_entry(load: &BuildState, slot: Slot) -> Option<String> {
    let board = &load.blackboard;
    let written = load.uses.iter().filter(|used| used.access == Access::Write);
    let nearby = written.filter(|used| board.scope(used.slot) == board.scope(slot));
    did_you_mean(board.name(slot), nearby.map(|used| board.name(used.slot)))
}

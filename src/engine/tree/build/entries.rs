//! Checks on the entries of a whole tree, once every port and script has been seen.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use super::BuildState;
use super::field_tests::FieldTests;
use crate::engine::blackboard::{Access, Scope, Slot, Use};
use crate::engine::tree::cleanups::CAUSE_KEYS;
use crate::model::diagnostic::{Place, Severity, did_you_mean, misspelling_of, suggest};
use crate::model::value::{Path, Type};

/// How many unwritten entries get a "did you mean", which takes a search of all written ones.
const MAX_HINTS: usize = 50;

pub(super) fn check(load: &mut BuildState, inputs: &[(String, Type)], warnings: bool) {
    load.blackboard.decide_fields();
    let types = known_types(load, inputs);
    let (mut unwritten, field_tests) = (HashSet::default(), OnceCell::new());
    let is_test = |used: &&Use| warnings && used.access == Access::Probe;
    let tested: HashSet<_> = load.uses.iter().filter(is_test).map(|used| used.slot).collect();
    for index in 0..load.uses.len() {
        let Use { slot, key, access } = load.uses[index];
        let board = &load.blackboard;
        let type_error = |slot: Slot| {
            let (entry, steps) = board.locate(slot);
            steps.iter().try_fold(types.get(&entry)?.clone(), |ty, step| ty.step(step)).err()
        };
        if matches!(access, Access::Write | Access::Update) && board.locate(key).0 != key {
            let message =
                format!("this writes to a port that is remapped to the field `{}`", board.name(key));
            let help = "a remap to a field is read-only; remap to an entry, and assign the field from it";
            load.report_use(index, Severity::Error, message, Some(help.into()));
        } else if let Some(error) = type_error(slot) {
            let tests = field_tests.get_or_init(|| FieldTests::of(load));
            if !tests.expects_missing(load, index, |whole| type_error(whole).is_none()) {
                load.report_use(index, Severity::Error, format!("`{}`: {error}", board.name(slot)), None);
            }
        } else if warnings && access != Access::Probe && !may_have_value(load, slot) && unwritten.insert(slot)
        {
            let message =
                format!("the entry `{}` is read, but nothing in the tree writes it", board.name(slot));
            let hint = (unwritten.len() <= MAX_HINTS).then(|| similar_entry(load, slot)).flatten();
            // A tree that tests whether an entry is set expects that it may not be.
            if hint.is_none() && board.scope(slot) == Scope::ROOT && tested.contains(&slot) {
                continue;
            }
            let name = board.name(slot);
            let is_in_cleanup =
                load.place_of_use(index).is_some_and(|(at, _)| load.cleanup_instances.contains(&at));
            let cause = is_in_cleanup.then(|| did_you_mean(name, CAUSE_KEYS)).flatten();
            let help = cause.or(hint).unwrap_or_else(|| match board.scope(slot) {
                Scope::ROOT => "whoever runs the tree must set it".into(),
                _ if inputs
                    .iter()
                    .any(|(input, _)| name.split(['.', '[']).next() == Some(input.as_str())) =>
                {
                    format!("did you mean `@{name}`? Or else pass it to the subtree as a port")
                }
                _ => "pass it to the subtree as a port".into(),
            });
            load.warn_of_entry(index, message, help);
        }
    }
}

pub(super) fn may_have_value(load: &BuildState, slot: Slot) -> bool {
    let board = &load.blackboard;
    let is_constant = || load.may_be_constant.as_ref().is_some_and(|test| test(board.name(slot)));
    board.is_provided(slot) || load.open_scopes.contains(&board.scope(slot)) || is_constant()
}

/// The type of each entry that has a typed write: that of all its writes, or else [`Type::Any`].
pub(super) fn written_types<'a>(
    typed_writes: impl IntoIterator<Item = (Slot, Type)>,
    uses: impl Iterator<Item = &'a Use>,
) -> HashMap<Slot, Type> {
    let mut typed: HashMap<Slot, (Type, isize)> = HashMap::default();
    for (slot, ty) in typed_writes {
        let (known, writers) = typed.entry(slot).or_insert((ty.clone(), 0));
        *writers += 1;
        if *known != ty {
            *known = Type::Any;
        }
    }
    for used in uses.filter(|used| used.access == Access::Write) {
        typed.entry(used.slot).and_modify(|(_, writers)| *writers -= 1);
    }
    typed.into_iter().map(|(slot, (ty, writers))| (slot, if writers == 0 { ty } else { Type::Any })).collect()
}

/// The entries that can only ever hold one type.
fn known_types(load: &mut BuildState, inputs: &[(String, Type)]) -> HashMap<Slot, Type> {
    let mut types = written_types(load.typed_writes.iter().cloned(), load.uses.iter());
    types.retain(|slot, ty| {
        *ty != Type::Any && load.blackboard.peek(*slot).is_none() && !load.blackboard.is_shared(*slot)
    });
    for (key, ty) in inputs {
        if let Ok(path) = Path::parse(key) {
            types.insert(load.blackboard.resolve(Scope::ROOT, &path), ty.clone());
        }
    }
    types
}

fn similar_entry(load: &BuildState, slot: Slot) -> Option<String> {
    let board = &load.blackboard;
    let nearby = || board.provided_keys().filter(|other| board.scope(*other) == board.scope(slot));
    let (name, names) = (board.name(slot), || nearby().map(|other| board.name(other)));
    let (key, fields) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
    // `pose` is no mistake for `pose.x`.
    suggest(name, names().filter(|other| !other.starts_with(&format!("{name}."))))
        .or_else(|| Some(format!("did you mean `{}{fields}`?", misspelling_of(key, names())?)))
}

/// The first read, or the first write, of a `$` entry in a tree.
pub(crate) struct SharedUse {
    pub key: String,
    /// Whether it gives the entry as a whole a value.
    pub is_write: bool,
    pub place: Place,
}

pub(super) fn shared_uses(load: &BuildState) -> Vec<SharedUse> {
    let (board, mut seen) = (&load.blackboard, HashSet::default());
    let shared = load.uses.iter().enumerate().filter(|(_, used)| board.is_shared(used.slot));
    let first_use = |(index, used): (usize, &Use)| {
        let entry = board.locate(used.slot).0;
        let is_write = used.access == Access::Write && entry == used.slot;
        let place = seen.insert((entry, is_write)).then(|| load.attribute_of_use(index))?;
        Some(SharedUse { key: board.name(entry).into(), is_write, place })
    };
    shared.filter_map(first_use).collect()
}

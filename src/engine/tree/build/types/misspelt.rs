//! Entries that are only written or only tested, and whose key is a letter away from another.

use foldhash::HashSet;

use super::rules::TypeRules;
use crate::engine::blackboard::{Access, Blackboard, Scope, Slot, Use};
use crate::engine::tree::build::BuildState;
use crate::engine::tree::build::entries::may_have_value;
use crate::engine::tree::inputs::{FEEDBACK, RESPONSE};
use crate::model::diagnostic::misspelling_of;
use crate::model::value::StaticType;

/// The most keys that are compared, for each use of an entry. It keeps the time linear in a very large tree.
const COMPARISONS_PER_USE: usize = 30;

/// The slot of the key that a path starts with.
fn head(board: &Blackboard, slot: Slot) -> Slot {
    board.self_and_parents(slot).last().unwrap_or(slot)
}

pub(super) fn check(load: &mut BuildState, all: &TypeRules) {
    let heads = |accepts: fn(Access) -> bool| -> HashSet<Slot> {
        let uses = load.uses.iter().filter(|used| accepts(used.access));
        uses.map(|used| head(&load.blackboard, used.slot)).collect()
    };
    let (needed, written) = (heads(|it| it == Access::Read), heads(|it| it == Access::Write));
    let mut wanted = heads(|it| matches!(it, Access::Read | Access::Probe));
    wanted.extend(all.given.iter().map(|(slot, _)| *slot));

    let (mut seen, mut budget) = (HashSet::default(), COMPARISONS_PER_USE * (load.uses.len() + 1000));
    for index in 0..load.uses.len() {
        let (board, Use { slot, access, .. }) = (&load.blackboard, load.uses[index]);
        let key = head(board, slot);
        let (scope, name) = (board.scope(key), board.name(key));
        let is_port =
            |slot: Slot| board.scope(slot) != scope || board.is_omitted(slot) || board.peek(slot).is_some();
        let is_reply = scope == Scope::ROOT && key != slot && [RESPONSE, FEEDBACK].contains(&name);
        let is_suspect = match access {
            Access::Write => load.hidden_uses == 0 && !wanted.contains(&key) && !is_port(key) && !is_reply,
            Access::Probe => !needed.contains(&key) && !written.contains(&key) && !may_have_value(load, slot),
            Access::Read | Access::Update => false,
        };
        if !is_suspect || budget == 0 || !seen.insert(key) {
            continue;
        }
        if access == Access::Write && reads_root_namesake(load, index, key) {
            let message = format!("the entry `{}` is written, but nothing reads it", board.name(slot));
            let help = format!("did you mean `@{}`?", board.name(slot));
            load.warn_of_entry(index, message, help);
            continue;
        }
        let keys = board.scope_keys(scope);
        budget = budget.saturating_sub(keys.len());
        let has_value = |other: Slot| board.is_provided(other) || written.contains(&other);
        let is_meant = |other: Slot| {
            is_port(other) || has_value(other) && (access == Access::Probe || wanted.contains(&other))
        };
        let others = keys.filter(|(other, slot)| {
            misspelling_of(name, [*other]).is_some() && *slot != key && is_meant(*slot)
        });
        let others = others.map(|(name, _)| name);
        let is_reply_like = access == Access::Write && scope == Scope::ROOT && !board.is_provided(key);
        let replies = [RESPONSE, FEEDBACK].into_iter().filter(|_| is_reply_like);
        let meant = misspelling_of(name, others.chain(replies));
        let Some(meant) =
            meant.or_else(|| is_reply_like.then(|| reply_with_field(board, all, slot)).flatten())
        else {
            continue;
        };
        let message = match access {
            Access::Write => format!("the entry `{}` is written, but nothing reads it", board.name(slot)),
            _ => format!("the entry `{}` is tested, but nothing in the tree writes it", board.name(slot)),
        };
        let help = format!("did you mean `{meant}{}`?", &board.name(slot)[name.len()..]);
        load.warn_of_entry(index, message, help);
    }
}

/// Whether the attribute of `uses[index]` also names the main tree's entry that is called as `key` is, as
/// `found := append(@found, x)` does.
fn reads_root_namesake(load: &BuildState, index: usize, key: Slot) -> bool {
    let (board, place) = (&load.blackboard, load.place_of_use(index));
    let is_near = |other: &usize| place.is_some() && load.place_of_use(*other) == place;
    let near = (0..index).rev().take_while(is_near).chain((index..load.uses.len()).take_while(is_near));
    near.map(|other| head(board, load.uses[other].slot)).any(|other| {
        other != key && board.scope(other) == Scope::ROOT && board.name(other) == board.name(key)
    })
}

/// For a key such as `result.message`: the endpoint's reply that has that field.
fn reply_with_field<'a>(board: &'a Blackboard, all: &TypeRules, slot: Slot) -> Option<&'a str> {
    let field = board.name(slot).split(['.', '[']).nth(1)?;
    let has_field =
        |ty: &StaticType| matches!(ty, StaticType::Message(record) if record.position(field).is_some());
    let given = all.given.iter().filter(|(_, ty)| has_field(ty)).map(|(entry, _)| board.name(*entry));
    given.into_iter().find(|name| [RESPONSE, FEEDBACK].contains(name))
}

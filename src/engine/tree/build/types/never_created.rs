//! Lists that a tree only ever adds to, as in `found := append(found, x)`.

use foldhash::HashMap;

use super::rules::{EntryWriter, TypeRules};
use crate::engine::blackboard::{Access, Slot};
use crate::engine::tree::build::BuildState;

pub(super) fn check(load: &mut BuildState, all: &TypeRules) {
    // For each list: the assignments that extend it, less all its writes and tests.
    let mut lists = HashMap::<Slot, isize>::default();
    for rule in &all.rules {
        if let EntryWriter::Script { script, .. } = &rule.writer {
            script.extended_entries().into_iter().for_each(|slot| *lists.entry(slot).or_default() += 1);
        }
    }
    // Any other write may create it, and a test shows that the tree expects it to be unset.
    for used in load.uses.iter().filter(|used| used.access != Access::Read) {
        for slot in load.blackboard.self_and_parents(used.slot) {
            lists.entry(slot).and_modify(|count| *count -= 1);
        }
    }
    let given = all.given.iter().map(|(slot, _)| slot);
    for slot in given.chain(load.typed_writes.iter().map(|(slot, _)| slot)) {
        lists.remove(slot);
    }
    for index in 0..load.uses.len() {
        let (board, slot) = (&load.blackboard, load.uses[index].slot);
        if lists.remove(&slot) == Some(0)
            && board.self_and_parents(slot).count() == 1
            && board.peek(slot).is_none()
            && !load.open_scopes.contains(&board.scope(slot))
        {
            let name = board.name(slot);
            let message = format!("the tree adds to the list `{name}`, but nothing creates it");
            let help = format!("begin with `{name} := []`");
            load.warn_of_entry(index, message, help);
        }
    }
}

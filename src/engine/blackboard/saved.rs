//! Saving and restoring a blackboard. Entries go by scope and name, since a tick may have made their slots.

use anyhow::{Result, ensure};

use super::{Blackboard, Scope, Slot};
use crate::model::saved_state::{SavedState, StateField};
use crate::model::value::{Path, Value};

#[derive(Default)]
struct SavedEntry {
    scope: u32,
    name: String,
    value: Option<Value>,
    /// The counts are kept for the nodes that watch for a write.
    version: u64,
    part_writes: u32,
    is_assigned: bool,
    is_provided: bool,
}

impl StateField for SavedEntry {
    fn keep_in(&mut self, state: &mut SavedState) {
        state.group(|state| {
            state.keep(&mut self.scope);
            state.keep(&mut self.name);
            state.keep(&mut self.value);
            state.keep(&mut self.version);
            state.keep(&mut self.part_writes);
            state.keep(&mut self.is_assigned);
            state.keep(&mut self.is_provided);
        });
    }
}

impl Blackboard {
    /// A `$` entry belongs to the node, so it is kept only while this blackboard has yet to give it.
    pub(crate) fn keep_state(&mut self, state: &mut SavedState) {
        let is_kept = |slot: &Slot| {
            let entry = &self.entries[slot.index()];
            (entry.version > 0 || entry.assigned) && (!self.is_shared(*slot) || self.has_yet_to_give(*slot))
        };
        let entries =
            state.exchange(self.keys.slots().filter(is_kept).map(|slot| self.saved_entry(slot)).collect());
        if state.is_restoring() {
            state.check(self.restore(entries));
        }
    }

    fn saved_entry(&self, slot: Slot) -> SavedEntry {
        let (key, entry) = (&self.keys[slot], &self.entries[slot.index()]);
        SavedEntry {
            scope: key.scope.index() as u32,
            name: key.name.to_string(),
            value: entry.value.clone(),
            version: entry.version,
            part_writes: entry.part_writes,
            is_assigned: entry.assigned,
            is_provided: key.provided,
        }
    }

    fn restore(&mut self, entries: Vec<SavedEntry>) -> Result<()> {
        let mut provided = Vec::new();
        self.keys.is_ticking = true;
        for saved in entries {
            ensure!((saved.scope as usize) < self.scope_count(), "the entry `{}` has no subtree", saved.name);
            let slot = self.resolve(Scope::from_index(saved.scope), &Path::parse(&saved.name)?);
            let entry = &mut self.entries[slot.index()];
            (entry.version, entry.part_writes, entry.assigned) =
                (saved.version, saved.part_writes, saved.is_assigned);
            // `a.b` was an entry of its own, if it has a value.
            entry.field.take_if(|_| saved.value.is_some());
            entry.value = saved.value;
            provided.extend(saved.is_provided.then_some(slot));
        }
        self.keys.is_ticking = false;
        provided.into_iter().for_each(|slot| self.provide(slot));
        self.decide_fields();
        Ok(())
    }
}

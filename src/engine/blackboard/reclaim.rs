//! The slots of keys that are named at a tick. Each is freed when it is unset and no node uses it.

use std::sync::Arc;

use super::{Blackboard, Constants, Entry, Resolver, Scope, Slot};

impl Blackboard {
    /// Compiles a key or code that was read from an entry. The slots that it uses replace those in `held`.
    pub(crate) fn resolve_at_tick<T>(
        &mut self,
        (scope, constants): (Scope, &Arc<Constants>),
        held: &mut Vec<Slot>,
        compile: impl FnOnce(&mut Resolver) -> T,
    ) -> T {
        let mut uses = Vec::new();
        self.keys.is_ticking = true;
        let compiled = compile(&mut Resolver::new(self, scope, constants, &mut uses));
        self.keys.is_ticking = false;
        self.decide_fields();
        self.take_shared();
        for slot in held.drain(..) {
            if let Some(holders) = &mut self.keys[slot].holders {
                *holders -= 1;
                self.released.push(slot);
            }
        }
        for used in uses {
            if let Some(holders) = &mut self.keys[used.slot].holders {
                *holders += 1;
                held.push(used.slot);
            }
        }
        compiled
    }

    /// Whether [`Blackboard::reclaim`] may have something to do.
    #[inline]
    pub(crate) fn has_released_slots(&self) -> bool {
        !self.released.is_empty()
    }

    /// Frees the slots that are no longer needed. Call it only while no event refers to one.
    pub(crate) fn reclaim(&mut self) {
        while let Some(slot) = self.released.pop() {
            let key = &self.keys[slot];
            if key.holders == Some(0) && key.parts == 0 && !self.has_content(slot) {
                self.entries[slot.index()] = Entry::default();
                self.released.extend(self.keys.free(slot));
            }
        }
    }

    /// Whether it holds a value, or the fact that a field of a message was assigned.
    fn has_content(&self, slot: Slot) -> bool {
        let record = self.peek(self.locate(slot).0).and_then(|whole| whole.as_record());
        self.peek(slot).is_some()
            || self.entries[slot.index()].assigned && record.is_some_and(|record| !record.is_map())
    }

    /// A count that changes when a slot is given to another key.
    pub fn generation(&self, slot: Slot) -> u32 {
        self.keys[slot].generation
    }
}

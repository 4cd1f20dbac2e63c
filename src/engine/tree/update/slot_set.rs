//! A set of entries and fields, in which a message and its fields overlap.

use foldhash::HashMap;

use crate::engine::blackboard::{Blackboard, Slot};

/// The slots, by the entry that they are in.
#[derive(Default)]
pub(super) struct SlotSet(HashMap<Slot, Vec<Slot>>);

impl SlotSet {
    /// Returns whether it is new.
    pub fn insert(&mut self, slot: Slot, blackboard: &Blackboard) -> bool {
        let slots = self.0.entry(blackboard.locate(slot).0).or_default();
        let is_new = !slots.contains(&slot);
        slots.extend(is_new.then_some(slot));
        is_new
    }

    /// Removes `slot` and its fields.
    pub fn remove(&mut self, slot: Slot, blackboard: &Blackboard) {
        if let Some(slots) = self.0.get_mut(&blackboard.locate(slot).0) {
            slots.retain(|other| !blackboard.is_within(*other, slot));
        }
    }

    /// Whether the set has any of `slots`, a field of one, or something that one is a field of.
    pub fn overlaps(&self, slots: &[Slot], blackboard: &Blackboard) -> bool {
        slots.iter().any(|&slot| {
            let mut others = self.0.get(&blackboard.locate(slot).0).into_iter().flatten();
            others.any(|&other| blackboard.is_within(slot, other) || blackboard.is_within(other, slot))
        })
    }
}

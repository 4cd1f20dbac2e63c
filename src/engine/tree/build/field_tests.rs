//! The messages whose fields a script tests with `isset`, and which may therefore be of several types.

use foldhash::HashSet;

use super::BuildState;
use crate::engine::blackboard::{Access, Slot, Use};
use crate::model::diagnostic::Span;

/// Each is the instance and the attribute of a script, and an entry or field of which it tests a part.
pub(super) struct FieldTests(HashSet<((u32, Span), Slot)>);

impl FieldTests {
    pub fn of(load: &BuildState) -> Self {
        let probes = load.uses.iter().enumerate().filter(|(_, used)| used.access == Access::Probe);
        let wholes = probes.flat_map(|(index, used)| {
            let wholes = load.blackboard.self_and_parents(used.slot).skip(1);
            wholes.filter_map(move |whole| Some((load.place_of_use(index)?, whole)))
        });
        Self(wholes.collect())
    }

    /// Whether the use at `index` reads a missing field of a message that its script tests the fields of.
    pub fn expects_missing(&self, load: &BuildState, index: usize, exists: impl Fn(Slot) -> bool) -> bool {
        let (board, Use { slot, access, .. }) = (&load.blackboard, load.uses[index]);
        let whole = board.self_and_parents(slot).find(|whole| exists(*whole));
        matches!(access, Access::Read | Access::Probe)
            && !board.is_declared(slot)
            && load.place_of_use(index).zip(whole).is_some_and(|test| self.0.contains(&test))
    }
}

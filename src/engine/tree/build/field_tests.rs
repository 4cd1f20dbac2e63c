//! The messages whose fields a script tests with `isset`, and which may therefore be of several types.

use foldhash::HashSet;

use super::BuildState;
use crate::engine::blackboard::{Access, Slot, Use};
use crate::model::diagnostic::Span;

/// The instance and the attribute of a script, and an entry or a field.
type ScriptSlot = ((u32, Span), Slot);

pub(super) struct FieldTests {
    /// What a script tests.
    tested: HashSet<ScriptSlot>,
    /// What it tests a part of.
    wholes: HashSet<ScriptSlot>,
}

impl FieldTests {
    pub fn of(load: &BuildState) -> Self {
        let probes = load.uses.iter().enumerate().filter(|(_, used)| used.access == Access::Probe);
        let tested: HashSet<_> =
            probes.filter_map(|(index, used)| Some((load.place_of_use(index)?, used.slot))).collect();
        let wholes = tested.iter().flat_map(|&(place, slot)| {
            load.blackboard.self_and_parents(slot).skip(1).map(move |whole| (place, whole))
        });
        Self { wholes: wholes.collect(), tested }
    }

    /// Whether the use at `index` reads a missing field of a message that its script tests the fields of,
    /// or writes the very field that it tests.
    pub fn expects_missing(&self, load: &BuildState, index: usize, exists: impl Fn(Slot) -> bool) -> bool {
        let (board, Use { slot, access, .. }) = (&load.blackboard, load.uses[index]);
        let (tests, wanted) = match access {
            Access::Read | Access::Probe => {
                (&self.wholes, board.self_and_parents(slot).find(|it| exists(*it)))
            }
            Access::Write | Access::Update => (&self.tested, Some(slot)),
        };
        !board.is_declared(slot)
            && load.place_of_use(index).zip(wanted).is_some_and(|test| tests.contains(&test))
    }
}

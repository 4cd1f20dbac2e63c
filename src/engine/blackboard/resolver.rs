//! What scripts and messages are compiled against.

use std::sync::Arc;

use super::{Blackboard, Constants, Scope, Slot};
use crate::model::entries::{Access, ResolveNames};
use crate::model::value::Path;

/// One use of an entry.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// The entry or field.
    pub slot: Slot,
    /// The slot of the path's key alone, which is a field itself if the key is remapped to one.
    pub key: Slot,
    /// How it is used.
    pub access: Access,
}

/// Turns the names in one script or message into slots, and records each use.
pub struct Resolver<'a> {
    board: &'a mut Blackboard,
    scope: Scope,
    constants: &'a Arc<Constants>,
    uses: &'a mut Vec<Use>,
}

impl<'a> Resolver<'a> {
    /// Resolves keys as `scope` sees them, and adds to `uses`.
    pub fn new(
        board: &'a mut Blackboard,
        scope: Scope,
        constants: &'a Arc<Constants>,
        uses: &'a mut Vec<Use>,
    ) -> Self {
        Self { board, scope, constants, uses }
    }

    /// Records that a slot which has been resolved for a write is also read.
    pub(crate) fn add_probe(&mut self, slot: Slot) {
        self.uses.push(Use { slot, key: slot, access: Access::Probe });
    }
}

impl ResolveNames for Resolver<'_> {
    fn slot(&mut self, path: &Path, access: Access) -> Slot {
        let slot = self.script_slot(path, access);
        self.board.keys[slot].declared = true;
        slot
    }

    fn script_slot(&mut self, path: &Path, access: Access) -> Slot {
        let slot = self.board.resolve(self.scope, path);
        let key = self.board.keys.self_and_parents(slot).nth(path.steps.len()).unwrap_or(slot);
        if access == Access::Write {
            self.board.provide(slot);
        }
        self.uses.push(Use { slot, key, access });
        slot
    }

    fn constants(&self) -> &Arc<Constants> {
        self.constants
    }
}

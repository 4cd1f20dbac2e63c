//! Replacing the request of a tree that is running, and finding out whether the tree acted on it.
//!
//! A tree has acted on an update if nothing that it did or decided rests on a part of the request that
//! the update changed. `uses` is what the nodes declare at load, `steps` what is made of that when a run
//! begins, and `tracker` follows which steps and entries are stale.
//!
//! Tracked nodes take the slow path of nodes with conditions: once each, and then only after an update.

mod followed;
mod slot_set;
mod steps;
mod tracker;
mod uses;

use anyhow::Result;

pub(crate) use followed::FollowedInputs;
pub(super) use tracker::UpdateTracker;
pub(crate) use uses::UpdateRole;
pub(super) use uses::{NodePart, NodeUses};

use super::conditions::ScriptHook;
use super::{Board, NodeId, Tree};
use crate::model::value::Value;

/// Reports the scripts of this node to the tracker, if there is one.
#[derive(Clone, Copy)]
pub(super) struct TrackedScripts(pub NodeId);

impl ScriptHook for TrackedScripts {
    fn before_script(self, which: usize, board: &mut Board) {
        board.track(|tracker, blackboard| {
            tracker.before(self.0, NodePart::Script(which as u8), true, blackboard)
        });
    }

    fn after_script(self, which: usize, board: &mut Board) {
        board.track(|tracker, blackboard| {
            tracker.after(self.0, NodePart::Script(which as u8), true, blackboard)
        });
    }
}

impl Tree {
    /// Prepares for [`Tree::update`]. Call it before the first tick.
    pub(crate) fn expect_updates(&mut self) {
        let tracker = UpdateTracker::new(std::mem::take(&mut self.uses).into_steps(&self.outline));
        self.root.track(&tracker);
        self.board.updates = Some(Box::new(tracker));
    }

    /// Replaces the root entry `key` between two ticks.
    pub(crate) fn update(&mut self, key: &str, value: Value) -> Result<()> {
        let Some(tracker) = &mut self.board.updates else { return self.board.blackboard.set(key, value) };
        tracker.update(&mut self.board.blackboard, key, value)?;
        self.root.track(tracker);
        Ok(())
    }

    /// Whether the tree, and the root entry `response`, have caught up with every update.
    /// A tree that did not expect any cannot tell, and so has not.
    pub(crate) fn has_acted_on_updates(&self, response: &str) -> bool {
        self.board.updates.as_ref().is_some_and(|tracker| tracker.has_acted(&self.board.blackboard, response))
    }
}

//! The node that calls another tree.

use anyhow::Result;

use super::cleanups::CleanupSite;
use super::{Behavior, Board, Cause, NodeState, Status};
use crate::engine::blackboard::Slot;
use crate::model::saved_state::SavedState;
use crate::model::value::Value;

/// A call of another tree, whose root is its child; or a `<Child/>`.
pub(super) struct SubTree;

impl Behavior for SubTree {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        if node.status() == Status::Idle {
            node.start(board);
        }
        node.tick_child(board)
    }
}

/// The entry that tells a subtree whether its call is ticked for the first time since a reset.
pub(super) const WAS_IDLE: &str = "_was_idle";

/// A call whose subtree reads [`WAS_IDLE`].
pub(super) struct SubTreeWithIdleFlag {
    pub flag: Slot,
    pub call: Box<dyn Behavior>,
}

impl Behavior for SubTreeWithIdleFlag {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let was_idle = Value::from(node.status() == Status::Idle);
        if board.blackboard.peek(self.flag) != Some(&was_idle) {
            board.blackboard.write(self.flag, was_idle)?;
        }
        self.call.tick(node, board)
    }

    fn halt(&mut self, node: &mut NodeState, board: &mut Board) {
        self.call.halt(node, board);
    }

    fn keep_state(&mut self, node: &NodeState, state: &mut SavedState) {
        self.call.keep_state(node, state);
    }
}

/// A call that has a `_cleanup`. It is RUNNING until the cleanup for its failure has ended.
pub(super) struct SubTreeWithCleanup {
    site: CleanupSite,
    progress: CallProgress,
}

#[derive(Clone, Copy)]
enum CallProgress {
    NotBegun,
    Begun,
    Failed(Cause),
}

impl SubTreeWithCleanup {
    pub fn new(site: CleanupSite) -> Self {
        Self { site, progress: CallProgress::NotBegun }
    }
}

impl Behavior for SubTreeWithCleanup {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        node.start(board);
        match self.progress {
            CallProgress::Failed(_) if board.cleanups.has(self.site) => return Ok(Status::Running),
            CallProgress::Failed(cause) => {
                self.progress = CallProgress::NotBegun;
                board.restore_cause(cause);
                return Ok(Status::Failure);
            }
            // An earlier cleanup could undo its first steps.
            CallProgress::NotBegun if board.cleanups.depth() >= self.site.depth => {
                return Ok(Status::Running);
            }
            CallProgress::NotBegun | CallProgress::Begun => self.progress = CallProgress::Begun,
        }
        let status = node.tick_child(board)?;
        match status {
            Status::Running => {}
            Status::Failure => {
                self.progress = CallProgress::Failed(board.cause());
                board.queue_cleanup(self.site, true);
                return Ok(Status::Running);
            }
            _ => self.progress = CallProgress::NotBegun,
        }
        Ok(status)
    }

    fn halt(&mut self, node: &mut NodeState, board: &mut Board) {
        if let CallProgress::Begun = std::mem::replace(&mut self.progress, CallProgress::NotBegun) {
            // The subtrees inside go first.
            node.children().iter_mut().for_each(|child| child.reset_all(board));
            board.queue_cleanup(self.site, false);
        }
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        let cause = if let CallProgress::Failed(cause) = self.progress { Some(cause) } else { None };
        self.progress = match state.exchange((matches!(self.progress, CallProgress::Begun), cause)) {
            (_, Some(cause)) => CallProgress::Failed(cause),
            (true, _) => CallProgress::Begun,
            (false, _) => CallProgress::NotBegun,
        };
    }
}

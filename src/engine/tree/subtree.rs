//! The node that calls another tree.

use anyhow::Result;

use super::{Behavior, Board, NodeState, Status};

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

//! Decorators that only change their child's answer.

use anyhow::Result;

use crate::tree::Status::{Failure, Running, Skipped, Success};
use crate::tree::{Behavior, Board, Frame, Registry, Status};
use crate::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    for (id, success, failure, skipped) in [
        ("Inverter", Failure, Success, Skipped),
        ("ForceSuccess", Success, Success, Skipped),
        ("ForceFailure", Failure, Failure, Skipped),
        ("KeepRunningUntilFailure", Running, Failure, Running),
    ] {
        registry.node(id, NodeKind::Decorator, move |_| Ok(Map { success, failure, skipped }));
    }
}

/// What each answer of the child becomes.
struct Map {
    success: Status,
    failure: Status,
    skipped: Status,
}

impl Behavior for Map {
    fn tick(&mut self, node: &mut Frame, board: &mut Board) -> Result<Status> {
        node.start(board);
        Ok(match node.tick_child(board)? {
            Success if self.success == Failure => board.fail_at(node.id(), "its child succeeded"),
            Success => self.success,
            Failure => self.failure,
            Skipped => self.skipped,
            status => status,
        })
    }
}

/// A call of another tree, whose root is its child.
pub(crate) struct SubTree;

impl Behavior for SubTree {
    fn tick(&mut self, node: &mut Frame, board: &mut Board) -> Result<Status> {
        if node.status() == Status::Idle {
            node.start(board);
        }
        node.tick_child(board)
    }
}

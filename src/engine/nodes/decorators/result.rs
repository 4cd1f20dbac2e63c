//! Decorators that only change the status that their child returns.

use anyhow::Result;

use crate::engine::tree::Status::{Failure, Running, Skipped, Success};
use crate::engine::tree::{Behavior, Board, NodeState, Registry, Status};
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    for (id, success, failure, skipped) in [
        ("Inverter", Failure, Success, Skipped),
        ("ForceSuccess", Success, Success, Skipped),
        ("ForceFailure", Failure, Failure, Skipped),
        ("KeepRunningUntilFailure", Running, Failure, Running),
    ] {
        registry.node(id, NodeKind::Decorator, move |_| Ok(MapStatus { success, failure, skipped }));
    }
}

/// The status to return for each status of the child.
struct MapStatus {
    success: Status,
    failure: Status,
    skipped: Status,
}

impl Behavior for MapStatus {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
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

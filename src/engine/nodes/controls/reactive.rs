//! Sequences and fallbacks that start from their first child on every tick.

use anyhow::Result;

use crate::engine::tree::{Behavior, Board, Cause, NodeState, Registry, Status};
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    for (id, advance_on) in [("ReactiveSequence", Status::Success), ("ReactiveFallback", Status::Failure)] {
        registry.node(id, NodeKind::Control, move |_| Ok(Reactive { advance_on }));
    }
}

struct Reactive {
    advance_on: Status,
}

impl Behavior for Reactive {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        node.start(board);
        let children = node.children();
        let (mut answer, mut cause) = (Status::Skipped, Cause::default());
        for index in 0..children.len() {
            match children[index].tick(board)? {
                status if status == self.advance_on => (answer, cause) = (status, board.cause()),
                Status::Skipped => {
                    children[index].reset(board);
                    board.restore_cause(cause);
                }
                Status::Running => {
                    let (before, rest) = children.split_at_mut(index);
                    before.iter_mut().chain(&mut rest[1..]).for_each(|other| other.reset(board));
                    return Ok(Status::Running);
                }
                status => {
                    answer = status;
                    break;
                }
            }
        }
        node.reset_children(board);
        Ok(answer)
    }
}

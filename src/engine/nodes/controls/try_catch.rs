//! `TryCatch`: a sequence whose last child runs only when an earlier one fails.

use anyhow::Result;

use super::sequence::ChildCursor;
use crate::engine::tree::{Behavior, Board, Cause, Input, NodeState, Registry, Status};
use crate::model::saved_state::SavedState;
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    registry.node("TryCatch", NodeKind::Control, |ports| {
        ports.expect_children(2..=usize::MAX);
        let catch_on_halt = ports.input_or("catch_on_halt", false);
        ports.describe("Whether a halt gives the last child a single tick");
        Ok(TryCatch { catch_on_halt, cursor: ChildCursor::new(Status::Success, false), caught: None })
    });
}

struct TryCatch {
    catch_on_halt: Input<bool>,
    cursor: ChildCursor,
    /// The failure that the catch branch is running for.
    caught: Option<Cause>,
}

impl Behavior for TryCatch {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        node.start(board);
        let last = node.children().len() - 1;
        if self.caught.is_none() {
            let status = self.cursor.walk(&mut node.children()[..last], board)?;
            if status != Status::Running {
                node.reset_children(board);
                self.cursor.rewind();
            }
            if status != Status::Failure {
                return Ok(status);
            }
            self.caught = Some(board.cause());
        }
        if node.children()[last].tick(board)? == Status::Running {
            return Ok(Status::Running);
        }
        node.reset_children(board);
        board.restore_cause(self.caught.take().unwrap_or_default());
        Ok(Status::Failure)
    }

    fn halt(&mut self, node: &mut NodeState, board: &mut Board) {
        self.cursor.rewind();
        if self.caught.take().is_some() {
            return;
        }
        let was_catching = board.dispatcher.catching;
        board.catch_error(node.id(), |board| {
            if board.get_if_set(&self.catch_on_halt)? == Some(true)
                && let Some((catch, tried)) = node.children().split_last_mut()
            {
                tried.iter_mut().for_each(|child| child.reset(board));
                board.dispatcher.catching = true;
                catch.tick(board)?;
            }
            Ok(())
        });
        board.dispatcher.catching = was_catching;
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        self.cursor.keep_state(state);
        state.keep(&mut self.caught);
    }
}

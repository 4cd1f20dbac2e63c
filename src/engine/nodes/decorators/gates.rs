//! Decorators that decide whether their child is ticked at all.

use anyhow::Result;

use crate::engine::tree::{Behavior, Board, Cause, Code, Input, NodeState, Registry, Status};
use crate::model::saved_state::SavedState;
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    registry.node("RunOnce", NodeKind::Decorator, |ports| {
        let then_skip = ports.input_or("then_skip", true);
        ports.describe("Afterwards return SKIPPED, rather than what the child returned");
        Ok(RunOnce { then_skip, result: None })
    });
    registry.node("Precondition", NodeKind::Decorator, |ports| {
        Ok(Precondition {
            test: ports.code("if"),
            otherwise: ports.input_or("else", Status::Failure),
            open: false,
        })
    });
    registry.node("SingleTrigger", NodeKind::Decorator, |_| Ok(SingleTrigger { armed: true }));
}

struct RunOnce {
    then_skip: Input<bool>,
    result: Option<(Status, Cause)>,
}

impl Behavior for RunOnce {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        if let Some((result, cause)) = self.result {
            board.restore_cause(cause);
            return Ok(if board.get_if_set(&self.then_skip)? == Some(false) {
                result
            } else {
                Status::Skipped
            });
        }
        node.start(board);
        let status = node.tick_child(board)?;
        self.result = status.is_finished().then_some((status, board.cause()));
        Ok(status)
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.result);
    }
}

struct Precondition {
    test: Code,
    otherwise: Input<Status>,
    /// Whether the test has passed for a child that is still RUNNING. Unlike in BehaviorTree.CPP,
    /// a halt or a skip clears it.
    open: bool,
}

impl Behavior for Precondition {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        if !self.open {
            let test = self.test.script(board)?;
            self.open = board.test(test)?;
        }
        if !self.open {
            let status = board.get(&self.otherwise)?;
            return Ok(if status == Status::Failure { board.fail("`if` is false") } else { status });
        }
        let status = node.tick_child(board)?;
        self.open = status == Status::Running;
        Ok(status)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.open = false;
    }

    fn rereads_inputs(&self, _: &NodeState) -> bool {
        !self.open
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.open);
    }
}

/// From Nav2: runs its child once, and then fails until it is reset.
struct SingleTrigger {
    armed: bool,
}

impl Behavior for SingleTrigger {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        self.armed |= node.status() == Status::Idle;
        node.start(board);
        if !self.armed {
            return Ok(board.fail("it has already run"));
        }
        let status = node.tick_child(board)?;
        self.armed = !status.is_finished();
        Ok(if status == Status::Running { status } else { node.finish(status, board) })
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.armed);
    }
}

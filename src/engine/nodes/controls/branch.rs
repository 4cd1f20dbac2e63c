//! Nodes whose first child chooses between the second and the third.

use anyhow::{Result, bail};

use crate::engine::tree::{Behavior, Board, NodeState, Registry, Status};
use crate::model::saved_state::SavedState;
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    registry.node("IfThenElse", NodeKind::Control, |ports| {
        ports.expect_children(2..=3);
        Ok(IfThenElse { chosen: None })
    });
    registry.node("WhileDoElse", NodeKind::Control, |ports| {
        ports.expect_children(2..=3);
        Ok(WhileDoElse)
    });
}

/// Ticks the condition, and returns the index of the branch that it picks, which may not exist.
fn choose(node: &mut NodeState, board: &mut Board) -> Result<Option<usize>> {
    match node.children()[0].tick(board)? {
        Status::Running => Ok(None),
        Status::Success => Ok(Some(1)),
        Status::Failure => Ok(Some(2)),
        _ => bail!("its first child was skipped, so neither branch can be chosen"),
    }
}

fn tick_branch(index: usize, node: &mut NodeState, board: &mut Board) -> Result<Status> {
    let status = node.children().get_mut(index).map_or(Ok(Status::Failure), |branch| branch.tick(board))?;
    if status != Status::Running {
        node.reset_children(board);
    }
    Ok(status)
}

/// Ticks its condition only until it has chosen a branch.
struct IfThenElse {
    chosen: Option<usize>,
}

impl Behavior for IfThenElse {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        node.start(board);
        if self.chosen.is_none() {
            self.chosen = choose(node, board)?;
        }
        let Some(index) = self.chosen else { return Ok(Status::Running) };
        if index == node.children().len() {
            // As in BehaviorTree.CPP, a failed condition with no else branch is not reset.
            self.chosen = None;
            return Ok(Status::Failure);
        }
        let status = tick_branch(index, node, board)?;
        self.chosen = (status == Status::Running).then_some(index);
        Ok(status)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.chosen = None;
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.chosen);
    }
}

/// Ticks its condition on every tick.
struct WhileDoElse;

impl Behavior for WhileDoElse {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        node.start(board);
        let Some(index) = choose(node, board)? else { return Ok(Status::Running) };
        if let Some(other) = node.children().get_mut(3 - index) {
            other.reset(board);
        }
        tick_branch(index, node, board)
    }
}

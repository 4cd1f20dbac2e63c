//! Nav2's control nodes that are pure logic.

use anyhow::{Result, ensure};

use crate::engine::nodes::budget::StepBudget;
use crate::engine::tree::{Behavior, Board, Cause, Input, NodeState, Output, Registry, Status, UpdateRole};
use crate::model::saved_state::SavedState;
use crate::model::xml::NodeKind;

/// The most retries of a `RecoveryNode` in one period.
const RETRIES_PER_PERIOD: usize = 1000;

pub(super) fn register(registry: &mut Registry) {
    registry.node("PipelineSequence", NodeKind::Control, |_| Ok(Pipeline { furthest: 0 }));
    registry.node("NonblockingSequence", NodeKind::Control, |_| Ok(Nonblocking));
    registry.node("PersistentSequence", NodeKind::Control, |ports| {
        let (index, index_out) = ports.in_out("current_child_idx", None);
        if index.literal().is_some() {
            ports.error("current_child_idx", "the index is kept in an entry, so write it as {key}");
        }
        Ok(Persistent { index, index_out, running: None })
    });
    registry.node("RecoveryNode", NodeKind::Control, |ports| {
        ports.expect_children(2..=2);
        ports.update_role(UpdateRole::Recovers);
        let limit = ports.input_or("number_of_retries", 1);
        Ok(Recovery { limit, retries: 0, recovering_from: None, turns: StepBudget::default() })
    });
    registry.node("RoundRobin", NodeKind::Control, |ports| {
        let wrap_around = ports.input_or("wrap_around", true);
        ports.describe("If false, fail once the last child has finished");
        Ok(RoundRobin { wrap_around, next: 0, tried: 0, last_failure: None })
    });
}

/// Ticks again every child up to the furthest that it has reached.
struct Pipeline {
    furthest: usize,
}

impl Behavior for Pipeline {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let mut answer = Status::Skipped;
        for (index, child) in node.children().iter_mut().enumerate() {
            match child.tick_again(board)? {
                Status::Running if index >= self.furthest => {
                    self.furthest = index;
                    return Ok(Status::Running);
                }
                Status::Failure => {
                    answer = Status::Failure;
                    break;
                }
                Status::Skipped => {}
                _ => answer = Status::Success,
            }
        }
        self.furthest = 0;
        Ok(node.finish(answer, board))
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.furthest = 0;
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.furthest);
    }
}

/// Ticks every child on every tick, until one fails or all succeed.
struct Nonblocking;

impl Behavior for Nonblocking {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let mut answer = Status::Skipped;
        for child in node.children() {
            match child.tick_again(board)? {
                Status::Failure => return Ok(node.finish(Status::Failure, board)),
                Status::Skipped => {}
                _ if answer == Status::Running => {}
                status => answer = status,
            }
        }
        Ok(if answer == Status::Running { answer } else { node.finish(answer, board) })
    }
}

/// A sequence that keeps the index of its current child in a blackboard entry.
struct Persistent {
    index: Input<usize>,
    index_out: Output<usize>,
    /// The child that returned RUNNING in the last tick.
    running: Option<usize>,
}

impl Behavior for Persistent {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let (first, count) = (board.get(&self.index)?, node.children().len());
        ensure!(first < count, "port `current_child_idx`: {first} is past the last of {count} children");
        // Something else has written the entry, so the child that was running is no longer the current one.
        if self.running.take().is_some_and(|running| running != first) {
            node.reset_children(board);
        }
        node.start(board);
        let mut answer = if first == 0 { Status::Skipped } else { Status::Success };
        for (index, child) in node.children().iter_mut().enumerate().skip(first) {
            match child.tick(board)? {
                Status::Running => {
                    self.running = Some(index);
                    return Ok(Status::Running);
                }
                Status::Failure => {
                    answer = Status::Failure;
                    break;
                }
                Status::Skipped => {}
                _ => answer = Status::Success,
            }
            board.set(&self.index_out, index + 1)?;
        }
        let answer = node.finish(answer, board);
        board.set(&self.index_out, 0).map(|()| answer)
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.running);
    }
}

/// Retries its first child after each success of its second.
struct Recovery {
    limit: Input<i32>,
    retries: u32,
    /// While the second child runs: why the first one failed.
    recovering_from: Option<Cause>,
    /// Counts the switches from one child to the other.
    turns: StepBudget,
}

impl Behavior for Recovery {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        // Nav2 stores the limit as an unsigned integer, so a negative one means no limit.
        let limit = board.get(&self.limit)?.cast_unsigned();
        node.start(board);
        let answer = loop {
            let child = &mut node.children()[usize::from(self.recovering_from.is_some())];
            self.recovering_from = match (self.recovering_from, child.tick(board)?) {
                (_, Status::Running) => return Ok(Status::Running),
                (None, Status::Failure) if self.retries < limit => Some(board.cause()),
                (Some(_), Status::Success) => None,
                (Some(cause), Status::Skipped) => {
                    board.restore_cause(cause);
                    break Status::Failure;
                }
                (_, status) => break status,
            };
            child.reset(board);
            self.retries += u32::from(self.recovering_from.is_none());
            if self.turns.is_spent(2 * RETRIES_PER_PERIOD, board) {
                return Ok(Status::Running);
            }
        };
        self.halt(node, board);
        Ok(node.finish(answer, board))
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        (self.retries, self.recovering_from) = (0, None);
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.retries);
        state.keep(&mut self.recovering_from);
    }
}

/// A fallback that starts each time at the child after the one that last succeeded.
struct RoundRobin {
    wrap_around: Input<bool>,
    next: usize,
    /// How many children have failed or were skipped since the node was entered.
    tried: usize,
    last_failure: Option<Cause>,
}

impl Behavior for RoundRobin {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let (count, wrap_around) = (node.children().len(), board.get(&self.wrap_around)?);
        node.start(board);
        let answer = loop {
            let status = node.children()[self.next].tick(board)?;
            match status {
                Status::Running => return Ok(status),
                Status::Failure => self.last_failure = Some(board.cause()),
                _ => {}
            }
            (self.next, self.tried) = ((self.next + 1) % count, self.tried + 1);
            let is_at_end = self.next == 0 && !wrap_around;
            match (status, self.last_failure) {
                (Status::Success, _) if !is_at_end => {
                    (self.tried, self.last_failure) = (0, None);
                    return Ok(node.finish(status, board));
                }
                _ if self.tried < count && !is_at_end => {}
                (Status::Failure | Status::Skipped, Some(cause)) => {
                    board.restore_cause(cause);
                    break Status::Failure;
                }
                (Status::Skipped, None) if self.tried == count => break status,
                _ => break board.fail_at(node.id(), "it is past its last child, and `wrap_around` is false"),
            }
        };
        self.halt(node, board);
        Ok(node.finish(answer, board))
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        (self.next, self.tried, self.last_failure) = (0, 0, None);
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.next);
        state.keep(&mut self.tried);
        state.keep(&mut self.last_failure);
    }
}

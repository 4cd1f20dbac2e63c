//! Nav2's control nodes that are pure logic.

use anyhow::{Result, bail};

use crate::engine::tree::{Behavior, Board, Input, NodeState, Output, Registry, Status, UpdateRole};
use crate::model::xml::NodeKind;

/// The most retries of a `RecoveryNode` in one period, so that children that finish at once cannot
/// delay a halt.
const RETRIES_PER_PERIOD: usize = 1000;

pub(super) fn register(registry: &mut Registry) {
    registry.node("PipelineSequence", NodeKind::Control, |_| Ok(Pipeline { furthest: 0 }));
    registry.node("NonblockingSequence", NodeKind::Control, |_| Ok(Nonblocking));
    registry.node("PersistentSequence", NodeKind::Control, |ports| {
        let (index, index_out) = ports.in_out("current_child_idx", None);
        Ok(Persistent { index, index_out })
    });
    registry.node("RecoveryNode", NodeKind::Control, |ports| {
        ports.expect_children(2..=2);
        ports.update_role(UpdateRole::Recovers);
        let limit = ports.input_or("number_of_retries", 1);
        Ok(Recovery { limit, retries: 0, recovering: false, period: 0, turns: 0 })
    });
    registry.node("RoundRobin", NodeKind::Control, |ports| {
        let wrap_around = ports.input_or("wrap_around", true);
        ports.describe("If false, fail once the last child has finished");
        Ok(RoundRobin { wrap_around, next: 0, failures: 0 })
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
            match child.tick(board)? {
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
        node.reset_children(board);
        self.furthest = 0;
        Ok(answer)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.furthest = 0;
    }
}

/// Ticks every child on every tick, until one fails or all succeed.
struct Nonblocking;

impl Behavior for Nonblocking {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let mut answer = Status::Success;
        for child in node.children() {
            match child.tick(board)? {
                Status::Skipped => bail!("a child was skipped, which this node does not allow"),
                Status::Success => {}
                status => answer = status,
            }
            if answer == Status::Failure {
                break;
            }
        }
        if answer != Status::Running {
            node.reset_children(board);
        }
        Ok(answer)
    }
}

/// A sequence that keeps the index of its current child in a blackboard entry.
struct Persistent {
    index: Input<usize>,
    index_out: Output<usize>,
}

impl Behavior for Persistent {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let first = board.get(&self.index)?;
        node.start(board);
        let mut answer = Status::Success;
        for (index, child) in node.children().iter_mut().enumerate().skip(first) {
            match child.tick(board)? {
                Status::Running => return Ok(Status::Running),
                Status::Failure => {
                    answer = Status::Failure;
                    break;
                }
                _ => board.set(&self.index_out, index + 1)?,
            }
        }
        node.reset_children(board);
        board.set(&self.index_out, 0).map(|()| answer)
    }
}

/// Retries its first child after each success of its second.
struct Recovery {
    limit: Input<i32>,
    retries: u32,
    recovering: bool,
    /// How many times it has switched child in `period`. A restart keeps the count; otherwise the
    /// limits of nested nodes would multiply.
    turns: usize,
    period: u64,
}

impl Behavior for Recovery {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        // Nav2 stores the limit as an unsigned integer, so a negative one means no limit.
        let limit = board.get(&self.limit)?.cast_unsigned();
        node.start(board);
        if std::mem::replace(&mut self.period, board.period()) != self.period {
            self.turns = 0;
        }
        loop {
            let child = &mut node.children()[usize::from(self.recovering)];
            let answer = match (self.recovering, child.tick(board)?) {
                (_, Status::Running) => break,
                (false, Status::Failure) if self.retries < limit => None,
                (true, Status::Success) => None,
                (true, _) => Some(Status::Failure),
                (false, status) => Some(status),
            };
            child.reset(board);
            if let Some(answer) = answer {
                self.halt(node, board);
                return Ok(answer);
            }
            self.retries += u32::from(self.recovering);
            self.recovering = !self.recovering;
            self.turns += 1;
            if self.turns >= 2 * RETRIES_PER_PERIOD {
                break;
            }
        }
        Ok(Status::Running)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        (self.retries, self.recovering) = (0, false);
    }
}

/// A fallback that starts each time at the child after the one that last succeeded.
struct RoundRobin {
    wrap_around: Input<bool>,
    next: usize,
    failures: usize,
}

impl Behavior for RoundRobin {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let (count, wrap_around) = (node.children().len(), board.get(&self.wrap_around)?);
        node.start(board);
        let mut skipped = 0;
        while self.failures + skipped < count {
            let status = node.children()[self.next].tick(board)?;
            if status == Status::Running {
                return Ok(status);
            }
            self.next = (self.next + 1) % count;
            self.failures += usize::from(status == Status::Failure);
            skipped += usize::from(status == Status::Skipped);
            if self.next == 0 && !wrap_around {
                break;
            }
            if status == Status::Success {
                self.failures = 0;
                node.reset_children(board);
                return Ok(status);
            }
        }
        self.halt(node, board);
        node.reset_children(board);
        Ok(if skipped == count { Status::Skipped } else { Status::Failure })
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        (self.next, self.failures) = (0, 0);
    }
}

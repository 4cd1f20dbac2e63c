//! Nodes that tick all their unfinished children on every tick.
//!
//! A finished child keeps its status until the node ends, so that it is not ticked again.

use anyhow::{Result, ensure};

use crate::engine::tree::{Behavior, Board, Cause, Input, NodeState, Ports, Registry, Status};
use crate::model::saved_state::{SavedState, StateField};
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    registry.node("Parallel", NodeKind::Control, |ports| {
        let success_count = threshold_port(ports, "success_count", -1);
        let failure_count = threshold_port(ports, "failure_count", 1);
        Ok(Parallel { success_count, failure_count, counts: ChildCounts::default() })
    });
    registry.node("ParallelAll", NodeKind::Control, |ports| {
        Ok(ParallelAll {
            max_failures: threshold_port(ports, "max_failures", 1),
            counts: ChildCounts::default(),
        })
    });
}

fn threshold_port(ports: &mut Ports, name: &str, default: i32) -> Input<i32> {
    let input = ports.input_or(name, default);
    ports.describe("A number of children; -1 is all of them, -2 all but one");
    let children = ports.children();
    if let Some(Err(error)) =
        input.literal().filter(|_| children > 0).map(|given| threshold(*given, children))
    {
        ports.warn(name, error);
    }
    input
}

fn threshold(given: i32, children: usize) -> Result<usize> {
    let count =
        usize::try_from(given).unwrap_or((children + 1).saturating_sub(given.unsigned_abs() as usize));
    ensure!(count <= children, "a threshold of {count} can never be reached with {children} children");
    Ok(count)
}

#[derive(Default)]
struct ChildCounts {
    successes: usize,
    failures: usize,
    last_failure: Cause,
}

impl StateField for ChildCounts {
    fn keep_in(&mut self, state: &mut SavedState) {
        state.keep(&mut self.successes);
        state.keep(&mut self.failures);
        state.keep(&mut self.last_failure);
    }
}

impl ChildCounts {
    /// Ticks a child unless it has finished, and returns whether it was skipped.
    #[inline]
    fn tick(&mut self, node: &mut NodeState, index: usize, board: &mut Board) -> Result<bool> {
        let child = &mut node.children()[index];
        if child.status().is_finished() {
            return Ok(false);
        }
        let status = child.tick(board)?;
        self.successes += usize::from(status == Status::Success);
        if status == Status::Failure {
            self.failures += 1;
            self.last_failure = board.cause();
        }
        Ok(status == Status::Skipped)
    }

    fn finish(&mut self, success: bool, node: &mut NodeState, board: &mut Board) -> Status {
        board.restore_cause(std::mem::take(self).last_failure);
        node.reset_children(board);
        success.into()
    }
}

struct Parallel {
    success_count: Input<i32>,
    failure_count: Input<i32>,
    counts: ChildCounts,
}

impl Behavior for Parallel {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let count = node.children().len();
        let success_count = board.get(&self.success_count)?;
        let needed = threshold(success_count, count)?;
        let fatal = threshold(board.get(&self.failure_count)?, count)?;
        node.start(board);
        let mut skipped = 0;
        for index in 0..count {
            skipped += usize::from(self.counts.tick(node, index, board)?);
            let ChildCounts { successes, failures, .. } = self.counts;
            let excused = if success_count < 0 { skipped } else { 0 };
            let success = successes + excused >= needed;
            if success || count - failures < needed || failures == fatal {
                return Ok(self.counts.finish(success, node, board));
            }
        }
        Ok(if skipped == count { Status::Skipped } else { Status::Running })
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.counts = ChildCounts::default();
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.counts);
    }
}

struct ParallelAll {
    max_failures: Input<i32>,
    counts: ChildCounts,
}

impl Behavior for ParallelAll {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let count = node.children().len();
        let fatal = threshold(board.get(&self.max_failures)?, count)?;
        node.start(board);
        let mut skipped = 0;
        for index in 0..count {
            skipped += usize::from(self.counts.tick(node, index, board)?);
        }
        let ChildCounts { successes, failures, .. } = self.counts;
        Ok(match skipped {
            _ if skipped == count => Status::Skipped,
            _ if skipped + successes + failures < count => Status::Running,
            _ => self.counts.finish(failures < fatal, node, board),
        })
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.counts = ChildCounts::default();
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.counts);
    }
}

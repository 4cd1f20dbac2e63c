//! A limit on the work of a node that loops within a tick.

use crate::engine::tree::Board;

/// Counts a node's steps in each tick period, so that children that finish at once cannot delay a halt.
/// A restart of the node keeps the count; otherwise the limits of nested nodes would multiply.
#[derive(Default)]
pub(super) struct StepBudget {
    steps: usize,
    period: u64,
}

impl StepBudget {
    /// Counts a step, and returns whether the node has made `limit` of them in this period.
    pub fn is_spent(&mut self, limit: usize, board: &Board) -> bool {
        if std::mem::replace(&mut self.period, board.period()) != self.period {
            self.steps = 0;
        }
        self.steps += 1;
        self.steps >= limit
    }
}

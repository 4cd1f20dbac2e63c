//! How long each node ran, and how it ended.

use super::{NodeMark, TreeState};
use crate::engine::tree::Status;

/// The totals of one node.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct NodeStats {
    /// Nanoseconds spent RUNNING, in total and in the longest single period.
    pub total: u64,
    pub longest: u64,
    pub successes: u64,
    pub failures: u64,
    pub halts: u64,
    pub has_run: bool,
    running_since: Option<u64>,
}

impl NodeStats {
    pub fn add_transition(&mut self, status: Status, time: u64) {
        self.successes += u64::from(status == Status::Success);
        self.failures += u64::from(status == Status::Failure);
        self.halts += u64::from(status == Status::Idle && self.running_since.is_some());
        self.has_run |= status != Status::Idle;
        self.set_running(status == Status::Running, time);
    }

    /// Starts or stops the clock of each node, to agree with `state`.
    pub fn align(stats: &mut [Self], state: &TreeState) {
        for (node_stats, mark) in stats.iter_mut().zip(&state.marks) {
            node_stats.has_run |= *mark == NodeMark::Running;
            node_stats.set_running(*mark == NodeMark::Running, state.time_ns);
        }
    }

    pub fn set_running(&mut self, is_running: bool, time: u64) {
        if is_running {
            self.running_since.get_or_insert(time);
        } else if let Some(since) = self.running_since.take() {
            let duration = time.saturating_sub(since);
            (self.total, self.longest) = (self.total.saturating_add(duration), self.longest.max(duration));
        }
    }
}

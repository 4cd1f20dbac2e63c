//! The state of a run: a reader that joins late receives it, and each step changes it.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Change, EntryWrite, RunOutcome, StreamStep};
use crate::engine::tree::Status;

/// The state of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TreeState {
    /// The sequence number of the last record.
    pub seq: u64,
    /// Nanoseconds since the run started.
    pub time_ns: u64,
    /// The runner's [phase](crate::engine::runner::Phase::name).
    pub phase: String,
    /// How it ended, once it has.
    pub outcome: Option<RunOutcome>,
    /// How many of the run's events were dropped because the sinks could not keep up.
    pub lost: u64,
    /// One for each node.
    pub marks: Vec<NodeMark>,
    /// By node, the error message of its last failure.
    pub reasons: BTreeMap<u32, Box<str>>,
    /// The latest failure.
    pub failure: Option<Failure>,
    /// The entries that are set, by scope and key.
    pub entries: BTreeMap<u32, BTreeMap<CompactString, Json>>,
    /// Whether it has only what changed since a damaged part of a recording.
    #[serde(skip)]
    pub is_partial: bool,
    #[serde(skip)]
    pub(super) end_order: EndOrder,
}

/// A node's status, and for an idle node how it last ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeMark {
    /// Not seen to run.
    #[default]
    Idle,
    /// RUNNING.
    Running,
    /// SUCCESS, and not yet reset.
    Success,
    /// FAILURE, and not yet reset.
    Failure,
    /// Idle after SUCCESS.
    Succeeded,
    /// Idle after FAILURE.
    Failed,
    /// Idle after a halt.
    Halted,
}

/// A node's FAILURE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// The node.
    pub node: u32,
    /// The node where it started: this one, or one below it.
    pub cause: u32,
}

/// The order in which nodes ended, as far as steps have shown it.
#[derive(Clone, Debug, Default)]
pub(super) struct EndOrder {
    count: u64,
    /// For each node, the count at its previous end and at its last end.
    nodes: Vec<[u64; 2]>,
    /// The node whose reason is for a failure that is still to come.
    pending_reason: Option<u32>,
}

impl EndOrder {
    /// Whether `child` is known to have last ended during the last run of `parent`.
    pub fn is_within(&self, child: u32, parent: u32) -> bool {
        let of = |node: u32| self.nodes.get(node as usize).copied().unwrap_or_default();
        (of(parent)[0] + 1..=of(parent)[1]).contains(&of(child)[1])
    }
}

impl NodeMark {
    /// The mark of a node that changes to `status`.
    pub fn then(self, status: Status) -> Self {
        match (status, self) {
            (Status::Running, _) => Self::Running,
            (Status::Success, _) => Self::Success,
            (Status::Failure, _) => Self::Failure,
            (_, Self::Running) => Self::Halted,
            (_, Self::Success) => Self::Succeeded,
            (_, Self::Failure) => Self::Failed,
            (_, idle) => idle,
        }
    }

    /// The status of a node with this mark.
    pub fn status(self) -> Status {
        match self {
            Self::Running => Status::Running,
            Self::Success => Status::Success,
            Self::Failure => Status::Failure,
            Self::Idle | Self::Succeeded | Self::Failed | Self::Halted => Status::Idle,
        }
    }

    /// Whether the node's last result was FAILURE.
    pub fn has_failed(self) -> bool {
        matches!(self, Self::Failure | Self::Failed)
    }
}

impl TreeState {
    pub(super) fn new(nodes: usize) -> Self {
        Self { marks: vec![NodeMark::Idle; nodes], ..Self::default() }
    }

    /// Applies one step, which has been [checked](StreamStep::check).
    pub fn advance(&mut self, step: &StreamStep) {
        (self.seq, self.time_ns) = (step.seq, step.time_ns);
        step.changes.iter().for_each(|change| self.apply(change));
    }

    /// Applies one change of a step.
    pub fn apply(&mut self, change: &Change) {
        if let Some((node, status)) = change.transition() {
            self.mark(node, status);
        }
        match change {
            Change::Idle(_) | Change::Running(_) | Change::Success(_) => {}
            Change::Failure(failure) => {
                self.failure = Some(*failure);
                if self.end_order.pending_reason.take_if(|node| *node == failure.node).is_none() {
                    self.reasons.remove(&failure.node);
                }
            }
            Change::Reason { node, text } => {
                self.end_order.pending_reason = Some(*node);
                self.reasons.insert(*node, text.clone());
            }
            Change::Write(entry) => self.write(entry),
            Change::Phase(phase) => self.phase = phase.to_string(),
            Change::End(outcome) => self.outcome = Some((**outcome).clone()),
        }
    }

    pub(super) fn write(&mut self, entry: &EntryWrite) {
        let entries = self.entries.entry(entry.scope).or_default();
        match &entry.value {
            Json::Null => entries.remove(&entry.key),
            value => entries.insert(entry.key.clone(), value.clone()),
        };
    }

    /// Whether it can be the state of a tree of `nodes` nodes.
    pub(super) fn fits(&self, nodes: usize) -> bool {
        let origin = self.outcome.iter().flat_map(|outcome| &outcome.origin).map(|(node, _)| *node);
        let failed = self.failure.iter().flat_map(|failure| [failure.node, failure.cause]);
        self.marks.len() == nodes && origin.chain(failed).all(|node| (node as usize) < nodes)
    }

    fn mark(&mut self, node: u32, status: Status) {
        let mark = &mut self.marks[node as usize];
        let has_ended = status.is_finished() || *mark == NodeMark::Running;
        *mark = mark.then(status);
        if has_ended {
            self.end_order.count += 1;
            self.end_order.nodes.resize(self.marks.len(), [0; 2]);
            let end_order = &mut self.end_order.nodes[node as usize];
            *end_order = [end_order[1], self.end_order.count];
        }
    }
}

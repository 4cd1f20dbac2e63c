//! The positions of the page's timeline, and the state that they lead to.

use serde_json::Value as Json;

use crate::monitor::{Change, RunInfo, Snapshot, StreamRecord, TimelineLine};

/// One position of the timeline: a snapshot, or a step with its immediate repeats.
pub(super) struct Moment {
    pub record: StreamRecord,
    repeats: u64,
}

/// A run as the moments so far have left it.
#[derive(Clone)]
pub(super) struct ReplayedRun {
    pub now: Snapshot,
    /// How many of its steps never arrived.
    pub missed: u64,
    /// The time of its first moment, if that is not its start.
    pub joined_ns: Option<u64>,
}

/// All that the page shows of one moment.
pub(super) struct StateAt {
    pub at: usize,
    pub run: ReplayedRun,
    pub notes: Vec<TimelineLine>,
    pub repeats: u64,
    pub has_failure: bool,
    /// The nearest moments with a failure, before and after this one.
    pub failures: [Option<usize>; 2],
    /// Whether the timeline has no later moment of this run.
    pub is_last_of_run: bool,
}

impl Moment {
    pub fn new(record: StreamRecord) -> Self {
        Self { record, repeats: 0 }
    }

    /// Takes `record` if it repeats this moment, and otherwise returns it.
    pub fn absorb(&mut self, record: StreamRecord) -> Option<StreamRecord> {
        match (&self.record, &record) {
            (StreamRecord::Step(last), StreamRecord::Step(next)) if last.changes == next.changes => {
                (self.record, self.repeats) = (record, self.repeats + 1);
                None
            }
            _ => Some(record),
        }
    }

    /// Whether a node failed, or an error ended the run.
    pub fn has_failure(&self) -> bool {
        let fails = |change: &Change| match change {
            Change::End(outcome) => outcome.result == "ERROR",
            other => matches!(other, Change::Failure(_)),
        };
        matches!(&self.record, StreamRecord::Step(step) if step.changes.iter().any(fails))
    }

    /// Whether it belongs to `run`, given that it follows a moment of `run`.
    pub fn continues(&self, run: &RunInfo) -> bool {
        !matches!(&self.record, StreamRecord::Snapshot(next) if !next.run.is_same_run(run))
    }

    pub fn apply(&self, run: &mut Option<ReplayedRun>) {
        match (&self.record, run) {
            (StreamRecord::Step(step), Some(run)) => run.now.state.advance(step),
            (StreamRecord::Step(_), None) => {}
            (StreamRecord::Snapshot(next), Some(run)) if self.continues(&run.now.run) => {
                // A real snapshot takes a sequence number of its own.
                let skipped = next.state.seq.saturating_sub(run.now.state.seq);
                run.missed =
                    run.missed.saturating_add(skipped.saturating_sub(u64::from(!next.state.is_partial)));
                run.now.state = next.state.clone();
            }
            (StreamRecord::Snapshot(next), run) => {
                let joined_ns = (next.state.seq > 1).then_some(next.state.time_ns);
                *run = Some(ReplayedRun { now: next.clone(), missed: 0, joined_ns });
            }
        }
    }

    /// Describes this moment, which has the number `at` and lies between `before` and `next`. The caller adds the
    /// failures around it.
    pub fn describe(
        &self,
        at: usize,
        mut before: Option<ReplayedRun>,
        next: Option<&Self>,
    ) -> Option<StateAt> {
        let notes = match &self.record {
            StreamRecord::Step(step) => {
                let now = &mut before.as_mut()?.now;
                (now.state.seq, now.state.time_ns) = (step.seq, step.time_ns);
                step.changes.iter().filter_map(|change| now.apply_and_describe(change)).collect()
            }
            StreamRecord::Snapshot(snapshot) => {
                let text = match &before {
                    Some(before) if self.continues(&before.now.run) => "continues after a gap",
                    _ if snapshot.state.seq > 1 => "is shown from here on",
                    _ => "started",
                };
                self.apply(&mut before);
                vec![TimelineLine { what: "run", node: None, text: text.into() }]
            }
        };
        let run = before?;
        let is_last_of_run = !next.is_some_and(|next| next.continues(&run.now.run));
        let (repeats, has_failure) = (self.repeats, self.has_failure());
        Some(StateAt { at, run, notes, repeats, has_failure, failures: [None; 2], is_last_of_run })
    }

    /// Roughly its size in memory.
    pub fn bytes(&self) -> usize {
        let change_bytes = |change: &Change| match change {
            Change::Write(entry) => 64 + json_bytes(&entry.value),
            Change::Reason { text, .. } => 16 + text.len(),
            _ => 0,
        };
        size_of::<Self>()
            + match &self.record {
                StreamRecord::Snapshot(snapshot) => tree_bytes(&snapshot.run) + state_bytes(snapshot),
                StreamRecord::Step(step) => {
                    step.changes.capacity() * size_of::<Change>()
                        + step.changes.iter().map(change_bytes).sum::<usize>()
                }
            }
    }
}

/// Roughly the size of a tree in memory.
pub(super) fn tree_bytes(run: &RunInfo) -> usize {
    run.nodes
        .iter()
        .map(|row| size_of_val(row) + 64 * (1 + row.attributes.len()) + 2 * row.source.len())
        .sum()
}

/// Roughly the size of a copy of a snapshot, which shares its tree.
pub(super) fn state_bytes(Snapshot { state, .. }: &Snapshot) -> usize {
    let scope_bytes =
        state.entries.values().map(|entries| 1024 + entries.values().map(json_bytes).sum::<usize>());
    let reason_bytes = state.reasons.values().map(|text| 48 + text.len());
    512 + 17 * state.marks.len() + scope_bytes.chain(reason_bytes).sum::<usize>()
}

fn json_bytes(value: &Json) -> usize {
    size_of::<Json>()
        + match value {
            Json::String(text) => 16 + text.len(),
            Json::Array(items) => items.iter().map(json_bytes).sum(),
            Json::Object(fields) => {
                fields.iter().map(|(key, field)| 64 + key.len() + json_bytes(field)).sum()
            }
            _ => 0,
        }
}

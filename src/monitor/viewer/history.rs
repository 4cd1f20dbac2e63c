//! The records received so far, from which the state at any of them is computed.

use std::collections::VecDeque;

use crate::monitor::{Change, Snapshot, StreamRecord, StreamStep, TimelineLine};

/// The minimum weight of the moments between two copies of the state.
const CHECKPOINT: usize = 20_000;

/// A snapshot, or a step with its immediate repeats.
struct Moment {
    step: StreamStep,
    repeats: u64,
    has_failure: bool,
    /// The state before the step. The first moment has it.
    before: Option<Box<Snapshot>>,
    /// Roughly its size, in units of a transition.
    weight: usize,
}

/// Moments are numbered from 0, and keep their numbers when the oldest are dropped.
pub struct History {
    moments: VecDeque<Moment>,
    dropped: usize,
    now: Option<Snapshot>,
    /// The weight of all moments, that of the moments since the last copy of the state, and the limit.
    weight: usize,
    recent_weight: usize,
    limit: usize,
    /// How many records never arrived.
    pub(super) missed: u64,
}

/// A run at one moment.
pub(super) struct StateAt {
    pub at: usize,
    pub now: Snapshot,
    pub notes: Vec<TimelineLine>,
    pub repeats: u64,
}

impl History {
    /// Keeps the newest records that fit into roughly `bytes`.
    pub fn new(bytes: usize) -> Self {
        let (moments, dropped, now, weight, recent_weight, missed) = Default::default();
        Self { moments, dropped, now, weight, recent_weight, limit: bytes / size_of::<Change>(), missed }
    }

    /// Adds the next record, which has been checked.
    pub fn push(&mut self, record: StreamRecord) {
        match record {
            StreamRecord::Snapshot(next) => {
                let (seq, time_ns) = (next.state.seq, next.state.time_ns);
                if let Some(now) = self.now.as_ref().filter(|now| now.run.id == next.run.id) {
                    self.missed =
                        self.missed.saturating_add(seq.saturating_sub(now.state.seq).saturating_sub(1));
                }
                let tree_weight = 20 * next.run.nodes.len();
                self.now = Some(next);
                self.add(StreamStep { seq, time_ns, changes: Vec::new() }, tree_weight, true);
            }
            StreamRecord::Step(step) => match (self.moments.back_mut(), &mut self.now) {
                (Some(last), Some(now)) if last.step.changes == step.changes => {
                    now.state.advance(&step);
                    (last.repeats, last.step) = (last.repeats + 1, step);
                }
                _ => {
                    let weight = step.changes.iter().map(change_weight).sum();
                    self.add(step, weight, false);
                }
            },
        }
    }

    fn add(&mut self, step: StreamStep, weight: usize, is_snapshot: bool) {
        let Some(now) = &mut self.now else { return };
        let entries = now.state.entries.values().map(|entries| entries.len()).sum::<usize>();
        let state_weight = now.run.nodes.len() + 50 * entries;
        let is_due = is_snapshot || self.recent_weight >= CHECKPOINT.max(state_weight);
        let before = is_due.then(|| Box::new(now.clone()));
        now.state.advance(&step);
        let weight = weight + 4;
        self.recent_weight = if is_due { weight } else { self.recent_weight + weight };
        let weight = weight + if is_due { state_weight } else { 0 };
        let has_failure = step.changes.iter().any(|change| matches!(change, Change::Failure(_)));
        self.moments.push_back(Moment { step, repeats: 0, has_failure, before, weight });
        self.weight += weight;
        while self.weight > self.limit
            && let Some(last) = self.moments.iter().skip(1).position(|moment| moment.before.is_some())
        {
            self.weight -= self.moments.drain(..=last).map(|moment| moment.weight).sum::<usize>();
            self.dropped += last + 1;
        }
    }

    /// The numbers of the moments that are kept.
    pub(super) fn range(&self) -> std::ops::Range<usize> {
        self.dropped..self.dropped + self.moments.len()
    }

    /// The kept moment that is nearest to `at`.
    pub(super) fn state_at(&self, at: usize) -> Option<StateAt> {
        let index = at.saturating_sub(self.dropped).min(self.moments.len().checked_sub(1)?);
        let start = self.moments.range(..=index).rposition(|moment| moment.before.is_some())?;
        let mut now = Snapshot::clone(self.moments[start].before.as_ref()?);
        self.moments.range(start..index).for_each(|moment| now.state.advance(&moment.step));
        let Moment { step, repeats, .. } = &self.moments[index];
        let notes = step.changes.iter().filter_map(|change| now.apply_and_describe(change)).collect();
        now.state.time_ns = step.time_ns;
        Some(StateAt { at: self.dropped + index, now, notes, repeats: *repeats })
    }

    /// The nearest moments with a failure, before and after a kept one.
    pub(super) fn failures_around(&self, at: usize) -> [Option<usize>; 2] {
        let index = at - self.dropped;
        let before = self.moments.range(..index).rposition(|moment| moment.has_failure);
        let after = self.moments.range(index + 1..).position(|moment| moment.has_failure);
        [before.map(|found| self.dropped + found), after.map(|found| at + 1 + found)]
    }
}

fn change_weight(change: &Change) -> usize {
    match change {
        Change::Write(entry) if entry.value.is_object() || entry.value.is_array() => 200,
        Change::Write(_) | Change::Reason { .. } => 10,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::{EntryWrite, RunInfo};
    use crate::{Builder, Library, Registry};

    #[test]
    fn old_moments_are_dropped_and_every_kept_one_is_right() {
        let xml = r#"<root BTCPP_format="4"><BehaviorTree ID="A"><AlwaysSuccess/></BehaviorTree></root>"#;
        let library = Library::from_text("a.xml", xml);
        let (_, outline) = Builder::new(&Registry::new(), &library).check(&library.main_tree().unwrap());
        let mut history = History::new(1 << 20);
        history.push(StreamRecord::Snapshot(Snapshot::new(RunInfo::new("run".into(), 0, &outline))));
        // Each value is written on two ticks in a row, which make one moment.
        for seq in 2..40_002 {
            let entry = EntryWrite { scope: 0, key: "n".into(), value: (seq / 2).into() };
            history.push(StreamRecord::Step(StreamStep {
                seq,
                time_ns: seq,
                changes: vec![Change::Write(entry.into())],
            }));
        }
        let kept = history.range();
        assert!(kept.start > 10_000 && kept.end == 20_001 && kept.len() > 2000, "{kept:?}");
        for at in kept.clone().step_by(97) {
            let found = history.state_at(at).unwrap();
            assert_eq!((&found.now.state.entries[&0]["n"], found.repeats), (&at.into(), 1));
        }
        assert_eq!(history.state_at(0).unwrap().at, kept.start);
    }
}

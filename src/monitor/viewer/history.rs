//! Records that are held in memory, from which the state at any of them is computed.

use std::collections::VecDeque;
use std::ops::Range;

use super::moment::{Moment, ReplayedRun, StateAt, state_bytes};
use crate::monitor::StreamRecord;

/// The minimum size of the moments between two copies of the state.
const CHECKPOINT_BYTES: usize = 64 << 10;

struct KeptMoment {
    moment: Moment,
    has_failure: bool,
    /// The state before the moment. The oldest moment has it, unless it is the very first.
    before: Option<Box<ReplayedRun>>,
    bytes: usize,
}

/// Moments are numbered from 0, and keep their numbers when the oldest are dropped.
#[derive(Default)]
pub struct History {
    moments: VecDeque<KeptMoment>,
    dropped: usize,
    /// The state before the newest moment, which may still be repeated.
    before_newest: Option<ReplayedRun>,
    /// The size of all moments, and how much more may come before the next copy of the state.
    bytes: usize,
    until_checkpoint: usize,
}

impl History {
    /// Adds the next record, which has been checked.
    pub fn push(&mut self, record: StreamRecord) {
        let record = match self.moments.back_mut() {
            Some(last) => last.moment.absorb(record),
            None => Some(record),
        };
        let Some(moment) = record.map(Moment::new) else { return };
        if let Some(last) = self.moments.back() {
            last.moment.apply(&mut self.before_newest);
        }
        let before =
            self.before_newest.as_ref().filter(|_| self.until_checkpoint == 0).cloned().map(Box::new);
        let copy_bytes = before.as_ref().map(|before| state_bytes(&before.now));
        let bytes = moment.bytes() + copy_bytes.unwrap_or(0);
        self.until_checkpoint = match copy_bytes {
            Some(copy_bytes) => CHECKPOINT_BYTES.max(4 * copy_bytes),
            None => self.until_checkpoint.saturating_sub(bytes),
        };
        self.moments.push_back(KeptMoment { has_failure: moment.has_failure(), moment, before, bytes });
        self.bytes += bytes;
    }

    /// Roughly its size in memory.
    #[cfg(feature = "ros")]
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Drops the moments before the second copy of the state. Returns whether there was one.
    #[cfg(feature = "ros")]
    pub(super) fn drop_oldest(&mut self) -> bool {
        let Some(last) = self.moments.iter().skip(1).position(|kept| kept.before.is_some()) else {
            return false;
        };
        self.bytes -= self.moments.drain(..=last).map(|kept| kept.bytes).sum::<usize>();
        self.dropped += last + 1;
        true
    }

    /// The numbers of the moments that are kept.
    pub(super) fn range(&self) -> Range<usize> {
        self.dropped..self.dropped + self.moments.len()
    }

    /// The kept moment that is nearest to `at`.
    pub(super) fn state_at(&self, at: usize) -> Option<StateAt> {
        let index = at.saturating_sub(self.dropped).min(self.moments.len().checked_sub(1)?);
        let start = self.moments.range(..=index).rposition(|kept| kept.before.is_some()).unwrap_or(0);
        let mut run = self.moments[start].before.as_deref().cloned();
        self.moments.range(start..index).for_each(|kept| kept.moment.apply(&mut run));
        let (at, next) = (self.dropped + index, self.moments.get(index + 1).map(|kept| &kept.moment));
        let before = self.moments.range(..index).rposition(|kept| kept.has_failure);
        let after = self.moments.range(index + 1..).position(|kept| kept.has_failure);
        let failures = [before.map(|found| self.dropped + found), after.map(|found| at + 1 + found)];
        Some(StateAt { failures, ..self.moments[index].moment.describe(at, run, next)? })
    }
}

#[cfg(all(test, feature = "ros"))]
mod tests {
    use super::*;
    use crate::monitor::{Change, EntryWrite, RunInfo, Snapshot, StreamStep};
    use crate::{Builder, Library, Registry};

    #[test]
    fn old_moments_are_dropped_and_every_kept_one_is_right() {
        let xml = r#"<root BTCPP_format="4"><BehaviorTree ID="A"><AlwaysSuccess/></BehaviorTree></root>"#;
        let library = Library::from_text("a.xml", xml);
        let (_, outline) = Builder::new(&Registry::new(), &library).check(&library.main_tree().unwrap());
        let mut history = History::default();
        history.push(StreamRecord::Snapshot(Snapshot::new(RunInfo::new("run".into(), 0, &outline))));
        // Each value is written on two ticks in a row, which make one moment.
        for seq in 2..40_002 {
            let entry = EntryWrite { scope: 0, key: "n".into(), value: (seq / 2).into() };
            history.push(StreamRecord::Step(StreamStep {
                seq,
                time_ns: seq,
                changes: vec![Change::Write(entry.into())],
            }));
            while history.bytes() > 1 << 20 && history.drop_oldest() {}
        }
        let kept = history.range();
        assert!(kept.start > 10_000 && kept.end == 20_001 && kept.len() > 1000, "{kept:?}");
        for at in kept.clone().step_by(97) {
            let found = history.state_at(at).unwrap();
            assert_eq!((&found.run.now.state.entries[&0]["n"], found.repeats), (&at.into(), 1));
        }
        assert_eq!(history.state_at(0).unwrap().at, kept.start);
    }
}

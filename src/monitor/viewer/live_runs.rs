//! The runs of a node that the viewer keeps, each with a timeline of its own, and which of them it shows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::History;
use crate::monitor::{Change, Heartbeat, RunInfo, StreamRecord};

/// After this long without a message, a run is shown as lost. A middleware may take far longer to notice a kill.
pub(super) const CONTACT_TIMEOUT: Duration = Duration::from_secs(2);
/// The maximum number of foreground runs, and of background runs, that are kept after they are over.
const MAX_OVER: [usize; 2] = [500, 20];

pub(super) struct LiveRun {
    /// What the page calls it.
    pub key: usize,
    pub info: Arc<RunInfo>,
    pub history: History,
    /// How it ended, once it has.
    pub result: Option<String>,
    /// When a message last came from it, and its time in the last heartbeat.
    pub heard: Instant,
    pub heartbeat_ns: u64,
    /// Whether heartbeats come without it.
    pub is_lost: bool,
}

impl LiveRun {
    fn is_over(&self) -> bool {
        self.result.is_some() || self.is_lost
    }
}

#[derive(Default)]
pub(super) struct LiveRuns {
    /// By their IDs, so oldest first.
    runs: BTreeMap<String, LiveRun>,
    last_key: usize,
    /// The IDs of the run that a page shows unless it picks one, and of the run that was last shown. Neither is dropped.
    followed: Option<String>,
    shown: Option<String>,
    limit: usize,
}

impl LiveRuns {
    /// Keeps roughly `limit` bytes. Background runs get a quarter of that.
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &LiveRun> {
        self.runs.values()
    }

    /// Returns the run with this key, or else the one that is followed.
    pub fn show(&mut self, key: Option<usize>) -> Option<&LiveRun> {
        let picked = self.iter().find(|run| Some(run.key) == key).map(|run| &run.info.id);
        self.shown = picked.or(self.followed.as_ref()).cloned();
        self.shown()
    }

    pub fn shown(&self) -> Option<&LiveRun> {
        self.runs.get(self.shown.as_ref()?)
    }

    /// Adds a checked record. The first of a run is a snapshot.
    pub fn push(&mut self, info: &Arc<RunInfo>, record: StreamRecord, now: Instant) {
        if !self.runs.contains_key(&info.id) {
            let is_start = matches!(&record, StreamRecord::Snapshot(first) if first.state.seq == 1);
            self.add(info, is_start, now);
        }
        let Some(run) = self.runs.get_mut(&info.id) else { return };
        let outcome = match &record {
            StreamRecord::Snapshot(snapshot) => snapshot.state.outcome.as_ref(),
            StreamRecord::Step(step) => match step.changes.last() {
                Some(Change::End(outcome)) => Some(&**outcome),
                _ => None,
            },
        };
        (run.result, run.heard, run.is_lost) = (outcome.map(|end| end.result.clone()), now, false);
        run.history.push(record);
    }

    fn add(&mut self, info: &Arc<RunInfo>, is_start: bool, heard: Instant) {
        // IDs alone do not give the order if the node was restarted with its clock set back.
        let is_later = |followed: &LiveRun| !info.background && (is_start || followed.is_lost);
        let followed = self.followed.as_ref().and_then(|id| self.runs.get(id));
        if followed.is_none_or(|followed| info.rank() > followed.info.rank() || is_later(followed)) {
            self.followed = Some(info.id.clone());
        }
        self.last_key += 1;
        let (history, result, heartbeat_ns, is_lost) = Default::default();
        let run =
            LiveRun { key: self.last_key, info: info.clone(), history, result, heard, heartbeat_ns, is_lost };
        self.runs.insert(info.id.clone(), run);
    }

    /// Returns whether every run that it names is known.
    pub fn note_heartbeat(&mut self, heartbeat: &Heartbeat, now: Instant) -> bool {
        let mut knows_all = true;
        for named in [heartbeat].into_iter().chain(&heartbeat.others) {
            match self.runs.get_mut(&named.run) {
                Some(run) => (run.heard, run.heartbeat_ns) = (now, named.time_ns),
                None => knows_all = false,
            }
        }
        for run in self.runs.values_mut() {
            run.is_lost = run.result.is_none() && now >= run.heard + CONTACT_TIMEOUT;
        }
        knows_all
    }

    /// Drops what is over the limits, and returns the runs that were dropped whole.
    pub fn trim(&mut self) -> Vec<Arc<RunInfo>> {
        let mut dropped = Vec::new();
        for (background, limit) in [(true, self.limit / 4), (false, self.limit)] {
            let is_of_kind = |run: &LiveRun| run.info.background == background;
            loop {
                let counted = self.iter().filter(|run| run.info.background || !background);
                let is_too_large = counted.map(|run| run.history.bytes()).sum::<usize>() > limit;
                let is_kept = |run: &LiveRun| {
                    [&self.followed, &self.shown].iter().any(|id| id.as_ref() == Some(&run.info.id))
                };
                let mut over = self.iter().filter(|run| is_of_kind(run) && run.is_over() && !is_kept(run));
                let oldest = over.next().map(|run| run.info.clone());
                match oldest.filter(|_| is_too_large || over.count() >= MAX_OVER[usize::from(background)]) {
                    Some(oldest) => {
                        self.runs.remove(&oldest.id);
                        dropped.push(oldest);
                    }
                    None if is_too_large && self.shorten_largest(is_of_kind) => {}
                    None => break,
                }
            }
        }
        dropped
    }

    /// Returns whether any of these runs could be shortened.
    fn shorten_largest(&mut self, is_wanted: impl Fn(&LiveRun) -> bool) -> bool {
        let mut runs: Vec<_> = self.runs.values_mut().filter(|run| is_wanted(run)).collect();
        runs.sort_by_key(|run| run.history.bytes());
        runs.into_iter().rev().any(|run| run.history.drop_oldest())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::{EntryWrite, RunOutcome, Snapshot, StreamStep};
    use crate::{Builder, Library, Registry};

    /// Adds a run that is joined late, at `seq` 2.
    fn join(runs: &mut LiveRuns, id: &str, background: bool, now: Instant) -> Arc<RunInfo> {
        let library = Library::from_text("a.xml", &crate::monitor::tests::fixture::counter("A"));
        let (_, outline) = Builder::new(&Registry::new(), &library).check(&library.main_tree().unwrap());
        let mut first = Snapshot::new(RunInfo { background, ..RunInfo::new(id.into(), 0, &outline) });
        first.state.seq = 2;
        runs.push(&first.run, StreamRecord::Snapshot(first.clone()), now);
        first.run
    }

    fn change(runs: &mut LiveRuns, run: &Arc<RunInfo>, change: Change) {
        let step = StreamStep { changes: vec![change], ..StreamStep::default() };
        runs.push(run, StreamRecord::Step(step), Instant::now());
        runs.trim();
    }

    fn end() -> Change {
        Change::End(RunOutcome { result: "HALTED".into(), reason: String::new(), origin: None }.into())
    }

    #[test]
    fn the_latest_foreground_run_is_followed_and_one_that_heartbeats_leave_out_is_lost() {
        let (mut runs, start) = (LiveRuns::new(1 << 20), Instant::now());
        let mut followed = |id, background| {
            join(&mut runs, id, background, start);
            runs.show(None).unwrap().info.id.clone()
        };
        let joined = [("5", true), ("3", false), ("2", false), ("6", true), ("4", false)];
        assert_eq!(joined.map(|(id, background)| followed(id, background)), ["5", "3", "3", "3", "4"]);
        assert_eq!(runs.show(Some(3)).unwrap().info.id, "2");

        let named = |id: &str| Heartbeat { run: id.into(), time_ns: 0, others: Vec::new() };
        let heartbeat = Heartbeat { others: ["5", "6"].map(named).into(), ..named("2") };
        assert!(runs.note_heartbeat(&heartbeat, start + CONTACT_TIMEOUT));
        let lost = runs.iter().filter(|run| run.is_lost).map(|run| &run.info.id);
        assert_eq!(lost.collect::<Vec<_>>(), ["3", "4"]);
        assert!(!runs.note_heartbeat(&named("7"), start + CONTACT_TIMEOUT));
    }

    #[test]
    fn background_runs_do_not_push_out_missions_and_a_long_mission_does() {
        let (mut runs, now) = (LiveRuns::new(1 << 20), Instant::now());
        let [old, mission] = ["0", "1"].map(|id| join(&mut runs, id, false, now));
        change(&mut runs, &old, end());
        let endless = join(&mut runs, "2", true, now);
        let count = |runs: &mut LiveRuns, run| {
            for n in 0..10_000 {
                change(
                    runs,
                    run,
                    Change::Write(EntryWrite { scope: 0, key: "n".into(), value: n.into() }.into()),
                );
            }
            runs.iter().map(|run| run.history.bytes()).sum::<usize>()
        };
        assert!(count(&mut runs, &endless) < 300_000);
        for n in 100..200 {
            let short = join(&mut runs, &format!("3{n}"), true, now);
            change(&mut runs, &short, end());
        }
        assert!(runs.runs.contains_key("0") && runs.runs.len() <= 3 + MAX_OVER[1]);
        assert!(count(&mut runs, &mission) <= 1 << 20);
        assert!(!runs.runs.contains_key("0") && runs.runs["1"].history.range().len() > 1000);
    }
}

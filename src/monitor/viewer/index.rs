//! An index of recordings, with which the state at any moment is read from the files again.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::TimelineChoice;
use super::moment::{Moment, ReplayedRun, StateAt, state_bytes, tree_bytes};
use crate::monitor::playback::PlaybackPosition;
use crate::monitor::{Playback, ReadProblem, StreamRecord};

/// The minimum size of the moments between two checkpoints.
const MIN_SPACING_BYTES: usize = 1 << 20;

/// A place from which the files can be replayed, up to the next such place.
struct ViewCheckpoint {
    /// The number of its first moment.
    at: usize,
    position: PlaybackPosition,
    before: Option<ReplayedRun>,
    /// The first and the last of its moments that have a failure.
    failures: Option<[usize; 2]>,
}

/// Gives access to every moment of some recordings. Longer ones get fewer checkpoints, not more memory.
pub struct RecordingIndex {
    playback: Playback,
    checkpoints: Vec<ViewCheckpoint>,
    /// The number of moments.
    pub(super) length: usize,
    /// The end of each run.
    pub(super) runs: Vec<TimelineChoice>,
    /// The last moment of a foreground run.
    pub(super) last_foreground: Option<usize>,
}

/// Groups records into moments.
struct MomentReader {
    playback: Playback,
    /// The first record of the next moment, and the position before it.
    next: Option<StreamRecord>,
    position: PlaybackPosition,
}

impl MomentReader {
    fn new(mut playback: Playback) -> Self {
        Self { position: playback.position(), next: playback.next(), playback }
    }
}

impl Iterator for MomentReader {
    type Item = Moment;

    fn next(&mut self) -> Option<Moment> {
        let mut moment = Moment::new(self.next.take()?);
        while self.next.is_none() {
            self.position = self.playback.position();
            let Some(record) = self.playback.next() else { break };
            self.next = moment.absorb(record);
        }
        Some(moment)
    }
}

impl RecordingIndex {
    /// Reads all of `playback` once. The checkpoints take roughly `limit` bytes at most.
    pub fn new(playback: Playback, limit: usize) -> Self {
        Self::with_spacing(playback, limit, MIN_SPACING_BYTES)
    }

    fn with_spacing(playback: Playback, limit: usize, mut spacing: usize) -> Self {
        let (mut moments, mut checkpoints, mut runs) = (MomentReader::new(playback), Vec::new(), Vec::new());
        let (mut run, mut at, mut last_foreground) = (None::<ReplayedRun>, 0, None);
        let (mut until_checkpoint, mut bytes) = (0, 0);
        while let (position, Some(moment)) = (moments.position.clone(), moments.next()) {
            if until_checkpoint == 0 {
                checkpoints.push(ViewCheckpoint { at, position, before: run.clone(), failures: None });
                bytes += last_checkpoint_bytes(&checkpoints);
                if bytes > limit && checkpoints.len() > 2 {
                    (checkpoints, spacing) = (merge_pairs(checkpoints), spacing.saturating_mul(2));
                    bytes =
                        (1..=checkpoints.len()).map(|end| last_checkpoint_bytes(&checkpoints[..end])).sum();
                }
                until_checkpoint = spacing;
            }
            until_checkpoint = until_checkpoint.saturating_sub(moment.bytes());
            if let Some(last) = checkpoints.last_mut().filter(|_| moment.has_failure()) {
                last.failures = join(last.failures, Some([at; 2]));
            }
            if !run.as_ref().is_some_and(|run| moment.continues(&run.now.run)) {
                runs.extend(run.as_ref().map(|run| run_choice(run, at - 1)));
            }
            moment.apply(&mut run);
            if run.as_ref().is_some_and(|run| !run.now.run.background) {
                last_foreground = Some(at);
            }
            at += 1;
        }
        runs.extend(run.as_ref().map(|run| run_choice(run, at - 1)));
        Self { playback: moments.playback, checkpoints, length: at, runs, last_foreground }
    }

    /// Whether nothing could be read.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// What is wrong with the files.
    pub fn problems(&self) -> &[ReadProblem] {
        self.playback.problems()
    }

    /// The moment that is nearest to `at`. Fails if the files are no longer as they were.
    pub(super) fn state_at(&self, at: usize) -> Result<StateAt> {
        let at = at.min(self.length.saturating_sub(1));
        let (earlier, later) =
            self.checkpoints.split_at(self.checkpoints.partition_point(|one| one.at <= at));
        let Some((start, earlier)) = earlier.split_last() else { bail!("the recording is empty") };
        let mut moments = MomentReader::new(self.playback.resumed_at(start.position.clone()));
        let mut run = start.before.clone();
        let mut before = earlier.iter().rev().find_map(|one| Some(one.failures?[1]));
        for (number, moment) in (start.at..at).zip(&mut moments) {
            before = moment.has_failure().then_some(number).or(before);
            moment.apply(&mut run);
        }
        let (moment, next) = (moments.next(), moments.next());
        let state = moment.and_then(|moment| moment.describe(at, run, next.as_ref()));
        let after = match start.failures {
            Some([_, last]) if last > at => {
                let mut rest = next.into_iter().chain(&mut moments);
                rest.position(|moment| moment.has_failure()).map(|found| at + 1 + found)
            }
            _ => later.iter().find_map(|one| Some(one.failures?[0])),
        };
        let is_new = |problem: &&ReadProblem| !self.problems().iter().any(|known| known.covers(problem));
        match (state, moments.playback.problems().iter().find(is_new)) {
            (Some(state), None) => Ok(StateAt { failures: [before, after], ..state }),
            (_, Some(problem)) => bail!("a file has changed since `bt view` started: {problem}"),
            (None, None) => bail!("a file has changed since `bt view` started"),
        }
    }
}

/// Leads to the last moment of a run, which has the number `at`.
fn run_choice(ReplayedRun { now, .. }: &ReplayedRun, at: usize) -> TimelineChoice {
    let result = now.state.outcome.as_ref().map_or("no end recorded", |outcome| &outcome.result);
    let kind = if now.run.background { " (background)" } else { "" };
    TimelineChoice { label: format!("{}{kind}, {result}, {}", now.run.tree, now.run.id), at }
}

fn join(first: Option<[usize; 2]>, second: Option<[usize; 2]>) -> Option<[usize; 2]> {
    Some([first.or(second)?[0], second.or(first)?[1]])
}

fn merge_pairs(checkpoints: Vec<ViewCheckpoint>) -> Vec<ViewCheckpoint> {
    let mut rest = checkpoints.into_iter();
    let merged = std::iter::from_fn(|| {
        let first = rest.next()?;
        Some(ViewCheckpoint {
            failures: join(first.failures, rest.next().and_then(|one| one.failures)),
            ..first
        })
    });
    merged.collect()
}

/// The size of the last checkpoint, with its tree unless the one before it shares that.
fn last_checkpoint_bytes(checkpoints: &[ViewCheckpoint]) -> usize {
    let mut states = checkpoints.iter().rev().map(|one| one.before.as_ref().map(|run| &run.now));
    let Some(now) = states.next().flatten() else { return 0 };
    let is_shared = states.next().flatten().is_some_and(|previous| Arc::ptr_eq(&previous.run, &now.run));
    state_bytes(now) + if is_shared { 0 } else { tree_bytes(&now.run) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::Recorder;
    use crate::monitor::tests::fixture::{Fixture, file, spy};
    use crate::monitor::viewer::{History, moment_json};

    #[test]
    fn every_moment_is_the_same_as_in_memory_however_few_checkpoints_fit() {
        let body = r#"<KeepRunningUntilFailure><Sequence>
            <Script code="n += 1"/>
            <ForceSuccess><ScriptCondition code="n != 5 &amp;&amp; n != 900 &amp;&amp; n != 910"/></ForceSuccess>
            <ScriptCondition code="n &lt; 3000"/>
          </Sequence></KeepRunningUntilFailure>"#;
        let folder = tempfile::tempdir().unwrap();
        let (sink, seen) = spy(Recorder::new(folder.path(), 4_000_000));
        Fixture::start(&file(body), sink).fail();
        seen.wait_for_end();
        let mut history = History::default();
        seen.records.lock().iter().for_each(|record| history.push(record.clone()));

        let index =
            |limit| RecordingIndex::with_spacing(Playback::open(&[folder.path().into()]), limit, 10_000);
        let (dense, sparse) = (index(usize::MAX), index(30_000));
        assert!(dense.checkpoints.len() > 100 && (3..20).contains(&sparse.checkpoints.len()));
        for index in [&dense, &sparse] {
            assert_eq!(0..index.length, history.range());
            let edges = sparse.checkpoints.iter().flat_map(|one| [one.at.saturating_sub(1), one.at]);
            for at in edges.chain([5, 6, 899, 900, 905, 910, 3000, usize::MAX]) {
                let [found, truth] = [index.state_at(at).unwrap(), history.state_at(at).unwrap()];
                assert_eq!(moment_json(&found, 0..1), moment_json(&truth, 0..1));
            }
        }
        assert_eq!(sparse.state_at(2000).unwrap().failures, [Some(910), Some(3000)]);

        folder.close().unwrap();
        assert!(dense.state_at(7).is_err_and(|error| error.to_string().contains("has changed")));
    }
}

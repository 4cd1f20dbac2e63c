//! Recording each run to files of its own.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashMap;
use serde::Serialize;

use super::folder::RecordingFolder;
use super::mcap_reader::RecordingChannel;
use super::part::RecordingPart;
use super::{RunInfo, Sink, Snapshot, StreamStep};

/// The bounds of the size of the steps in one file, in bytes before compression.
const MIN_PART_BYTES: u64 = 4096;
const MAX_PART_BYTES: u64 = 128 << 20;
/// The longest time for which a record is held in memory.
const FLUSH_PERIOD: Duration = Duration::from_millis(500);
/// How long after an error a run's recording is tried again.
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// Records each run to its own file, and a long one to several, each of which can be read alone.
/// An error, such as a full disk, is logged once, and recording resumes when it can.
pub struct Recorder {
    folder: RecordingFolder,
    /// By their IDs.
    runs: HashMap<String, RunRecording>,
    /// Whether an error was logged, and no file has been finished since.
    has_failed: bool,
}

struct RunRecording {
    run: Arc<RunInfo>,
    /// How many of its files have been started.
    parts: u32,
    part: Option<RecordingPart>,
    /// When writing last failed.
    failed: Option<Instant>,
}

impl Recorder {
    /// Records to `folder`, which it creates if necessary. To keep the recordings there within `limit`
    /// bytes it deletes the oldest, but never any other file.
    pub fn new(folder: &Path, limit: u64) -> Self {
        Self { folder: RecordingFolder::new(folder, limit), runs: HashMap::default(), has_failed: false }
    }

    /// Files that are being written cannot be deleted, so together they stay well within the limit.
    fn part_size(&self, run: &RunInfo) -> u64 {
        let shares = (2 * self.runs.len() as u64).max(8);
        (self.folder.limit_for(run) / shares).clamp(MIN_PART_BYTES, MAX_PART_BYTES)
    }

    fn write(&mut self, channel: RecordingChannel, record: &impl Serialize, now: &Snapshot) {
        let part_size = self.part_size(&now.run);
        self.run_or_log_error(&now.run, |recording, folder| {
            let Some(part) = &mut recording.part else { return Ok(()) };
            part.add(channel, serde_json::to_vec(record)?, now);
            if part.has_full_chunk() {
                part.flush(folder, &now.run)?;
            }
            recording.split_at(part_size, folder, now)
        });
    }

    fn close(&mut self, run: &RunInfo) {
        let has_file = self.runs.get(&run.id).is_some_and(|recording| recording.part.is_some());
        if self.run_or_log_error(run, RunRecording::close) && has_file {
            self.has_failed = false;
        }
        self.runs.remove(&run.id);
    }

    /// Returns whether `work` succeeded.
    fn run_or_log_error(
        &mut self,
        run: &RunInfo,
        work: impl FnOnce(&mut RunRecording, &mut RecordingFolder) -> Result<()>,
    ) -> bool {
        let Some(recording) = self.runs.get_mut(&run.id) else { return false };
        let Err(error) = work(recording, &mut self.folder) else { return true };
        if let Some(part) = recording.part.take() {
            part.abandon();
        }
        recording.failed = Some(Instant::now());
        if !std::mem::replace(&mut self.has_failed, true) {
            let (folder, cause) = (self.folder.path.display(), error.root_cause());
            log::error!(
                "Cannot record to {folder}: {cause}. Trees keep running, and recording resumes when it can"
            );
        }
        false
    }
}

impl RunRecording {
    fn open(&mut self, folder: &mut RecordingFolder, now: &Snapshot) -> Result<()> {
        self.part = Some(RecordingPart::create(folder, self.parts + 1, now)?);
        self.parts += 1;
        Ok(())
    }

    fn close(&mut self, folder: &mut RecordingFolder) -> Result<()> {
        if let Some(part) = &mut self.part {
            part.finish(folder, &self.run)?;
        }
        self.part = None;
        Ok(())
    }

    /// Goes on in a new file if this one has reached `size`.
    fn split_at(&mut self, size: u64, folder: &mut RecordingFolder, now: &Snapshot) -> Result<()> {
        if now.state.outcome.is_none() && self.part.as_ref().is_some_and(|part| part.size >= size) {
            self.close(folder)?;
            self.open(folder, now)?;
        }
        Ok(())
    }
}

impl Sink for Recorder {
    fn snapshot(&mut self, now: &Snapshot) {
        if self.runs.contains_key(&now.run.id) {
            return self.write(RecordingChannel::Snapshot, now, now);
        }
        let recording = RunRecording { run: now.run.clone(), parts: 0, part: None, failed: None };
        self.runs.insert(now.run.id.clone(), recording);
        self.run_or_log_error(&now.run, |recording, folder| recording.open(folder, now));
    }

    fn step(&mut self, step: &StreamStep, now: &Snapshot) {
        self.write(RecordingChannel::Step, step, now);
    }

    fn run_ended(&mut self, last: &Snapshot) {
        self.close(&last.run);
    }

    fn flush(&mut self, runs: &[&Snapshot]) {
        for now in runs {
            let part_size = self.part_size(&now.run);
            self.run_or_log_error(&now.run, |recording, folder| match &mut recording.part {
                Some(part) if part.flushed.elapsed() >= FLUSH_PERIOD => {
                    part.flush(folder, &now.run)?;
                    // Its share shrinks when other runs start.
                    recording.split_at(part_size, folder, now)
                }
                None if recording.failed.is_some_and(|at| at.elapsed() >= RETRY_DELAY) => {
                    recording.open(folder, now)
                }
                _ => Ok(()),
            });
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let runs: Vec<_> = self.runs.values().map(|recording| recording.run.clone()).collect();
        runs.iter().for_each(|run| self.close(run));
    }
}

//! Writing the stream to MCAP files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use mcap::records::MessageHeader;
use mcap::{Compression, WriteOptions, Writer};
use serde::Serialize;

use super::folder::RecordingFolder;
use super::{RunInfo, Sink, Snapshot, StreamStep, schemas};

/// The topics of a file's two channels.
pub(super) const SNAPSHOTS: &str = "snapshot";
pub(super) const STEPS: &str = "step";

/// The maximum size of the steps in one file, in bytes before compression.
const MAX_PART_BYTES: u64 = 128 << 20;
/// The maximum that MCAP adds to a message, in bytes: the case of one message in a chunk, with indices.
const OVERHEAD: u64 = 256;
/// The maximum size of the schemas, which a file has at its start and in its summary.
const SCHEMA_BYTES: u64 = 4096;
/// The longest time for which a record is held in memory.
const FLUSH_PERIOD: Duration = Duration::from_millis(500);
/// How long after an error a run's recording is tried again.
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// Records each run to its own file, and a long one to several, each of which can be read alone.
/// An error, such as a full disk, is logged once, and recording resumes when it can.
pub struct Recorder {
    folder: RecordingFolder,
    part_size: u64,
    /// The run, and how many of its files have been started.
    run: Option<(Arc<RunInfo>, u32)>,
    part: Option<RecordingPart>,
    /// When writing last failed, unless a file has been finished since.
    failed: Option<Instant>,
}

impl Recorder {
    /// Records to `folder`, which it creates if necessary. To keep the recordings there within `limit`
    /// bytes it deletes the oldest, but never any other file.
    pub fn new(folder: &Path, limit: u64) -> Self {
        let part_size = (limit / 8).min(MAX_PART_BYTES);
        Self { folder: RecordingFolder::new(folder, limit), part_size, run: None, part: None, failed: None }
    }

    fn open(&mut self, now: &Snapshot) -> Result<()> {
        let Some((run, parts)) = &mut self.run else { return Ok(()) };
        let snapshot = serde_json::to_vec(now)?;
        let (path, file) =
            self.folder.create(run, *parts + 1, self.part_size + snapshot.len() as u64 + SCHEMA_BYTES)?;
        let part = RecordingPart::new(path.clone(), file, &snapshot, now)
            .inspect_err(|_| _ = fs::remove_file(path))?;
        *parts += 1;
        self.part = Some(part);
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(mut part) = self.part.take() else { return Ok(()) };
        let finished = part.writer.finish();
        self.folder.count(&part.path);
        finished?;
        self.failed = None;
        Ok(())
    }

    fn write(
        &mut self,
        channel: fn(&RecordingPart) -> u16,
        record: &impl Serialize,
        now: &Snapshot,
    ) -> Result<()> {
        let Some(part) = &mut self.part else { return Ok(()) };
        let json = serde_json::to_vec(record)?;
        part.write(channel(part), &json, now)?;
        part.size += json.len() as u64 + OVERHEAD;
        match now.state.outcome {
            Some(_) => self.close(),
            None if part.size >= self.part_size => self.close().and_then(|()| self.open(now)),
            None => Ok(()),
        }
    }

    fn run_or_log_error(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) {
        let Err(error) = work(self) else { return };
        if let Some(part) = self.part.take() {
            // A summary must not follow half a chunk.
            drop(part.writer.into_inner().into_parts());
            self.folder.count(&part.path);
        }
        if self.failed.replace(Instant::now()).is_none() {
            let (folder, cause) = (self.folder.path.display(), error.root_cause());
            log::error!(
                "Cannot record to {folder}: {cause}. Trees keep running, and recording resumes when it can"
            );
        }
    }
}

impl Sink for Recorder {
    fn snapshot(&mut self, now: &Snapshot) {
        if self.run.as_ref().is_some_and(|(run, _)| Arc::ptr_eq(run, &now.run)) {
            return self.run_or_log_error(|this| this.write(|part| part.snapshots, now, now));
        }
        self.run_or_log_error(Self::close);
        self.run = Some((now.run.clone(), 0));
        self.run_or_log_error(|this| this.open(now));
    }

    fn step(&mut self, step: &StreamStep, now: &Snapshot) {
        self.run_or_log_error(|this| this.write(|part| part.steps, step, now));
    }

    fn flush(&mut self, now: &Snapshot) {
        self.run_or_log_error(|this| match &mut this.part {
            Some(part) if part.flushed.elapsed() >= FLUSH_PERIOD => part.flush(),
            None if now.state.outcome.is_none()
                && this.failed.is_some_and(|at| at.elapsed() >= RETRY_DELAY) =>
            {
                this.open(now)
            }
            _ => Ok(()),
        });
    }
}

/// One file.
struct RecordingPart {
    path: PathBuf,
    writer: Writer<BufWriter<File>>,
    snapshots: u16,
    steps: u16,
    /// At most how many bytes follow its first snapshot.
    size: u64,
    flushed: Instant,
}

impl RecordingPart {
    fn new(path: PathBuf, file: File, snapshot: &[u8], now: &Snapshot) -> Result<Self> {
        let options = WriteOptions::new()
            .library(concat!("bt_executor ", env!("CARGO_PKG_VERSION")))
            .compression(Some(Compression::Lz4))
            // Only whole chunks are appended, so a kill leaves no placeholder in the file.
            .disable_seeking(true);
        let mut writer = options.create(BufWriter::new(file))?;
        let mut channel = |topic: &str, schema: serde_json::Value| {
            let name = format!("bt_executor.{topic}");
            let schema = writer.add_schema(&name, "jsonschema", schema.to_string().as_bytes())?;
            writer.add_channel(schema, topic, "json", &BTreeMap::new())
        };
        let (snapshots, steps) = (channel(SNAPSHOTS, schemas::snapshot())?, channel(STEPS, schemas::step())?);
        let mut part = Self { path, writer, snapshots, steps, size: 0, flushed: Instant::now() };
        part.write(snapshots, snapshot, now)?;
        part.flush()?;
        Ok(part)
    }

    fn write(&mut self, channel_id: u16, json: &[u8], now: &Snapshot) -> Result<()> {
        let time = now.run.started_ns + now.state.time_ns;
        let header =
            MessageHeader { channel_id, sequence: now.state.seq as u32, log_time: time, publish_time: time };
        Ok(self.writer.write_to_known_channel(&header, json)?)
    }

    fn flush(&mut self) -> Result<()> {
        self.flushed = Instant::now();
        Ok(self.writer.flush()?)
    }
}

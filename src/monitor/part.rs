//! Writing one MCAP file.

use std::collections::BTreeMap;
use std::io::BufWriter;
use std::time::Instant;

use anyhow::Result;
use mcap::records::MessageHeader;
use mcap::write::NoSeek;
use mcap::{Compression, WriteOptions, Writer};

use super::folder::{RecordingFile, RecordingFolder};
use super::mcap_reader::RecordingChannel;
use super::{RunInfo, Snapshot, schemas};

/// The topics of a file's two channels.
pub(super) const SNAPSHOTS: &str = "snapshot";
pub(super) const STEPS: &str = "step";

/// The maximum that MCAP adds to a message, in bytes: the case of one message in a chunk, with indices.
const OVERHEAD: u64 = 256;
/// The maximum size of the schemas, which a file has at its start and in its summary.
const SCHEMA_BYTES: u64 = 4096;
/// The size from which waiting messages are written.
const CHUNK_BYTES: u64 = 256 << 10;

/// One file. Messages wait until they are written as a whole chunk, so that the files of many runs do not each
/// hold a compressor.
pub(super) struct RecordingPart {
    writer: Writer<NoSeek<BufWriter<RecordingFile>>>,
    /// Indexed by [`RecordingChannel`].
    channels: [u16; 2],
    waiting: Vec<(MessageHeader, Vec<u8>)>,
    waiting_bytes: u64,
    chunks: u64,
    /// At most how many bytes follow its first snapshot.
    pub size: u64,
    pub flushed: Instant,
}

impl RecordingPart {
    /// Creates the file, and writes `now` to it. On an error, no file is left.
    pub fn create(folder: &mut RecordingFolder, number: u32, now: &Snapshot) -> Result<Self> {
        let file = folder.create(&now.run, number)?;
        let path = file.path.clone();
        Self::begin(file, folder, now).inspect_err(|_| _ = std::fs::remove_file(path))
    }

    fn begin(file: RecordingFile, folder: &mut RecordingFolder, now: &Snapshot) -> Result<Self> {
        let options = WriteOptions::new()
            .library(concat!("bt_executor ", env!("CARGO_PKG_VERSION")))
            .compression(Some(Compression::Lz4))
            .chunk_size(None)
            // Only whole chunks are appended, so a kill leaves no placeholder in the file.
            .disable_seeking(true);
        let mut writer = options.create(NoSeek::new(BufWriter::new(file)))?;
        let mut channel = |topic: &str, schema: serde_json::Value| {
            let name = format!("bt_executor.{topic}");
            let schema = writer.add_schema(&name, "jsonschema", schema.to_string().as_bytes())?;
            writer.add_channel(schema, topic, "json", &BTreeMap::new())
        };
        let channels = [channel(SNAPSHOTS, schemas::snapshot())?, channel(STEPS, schemas::step())?];
        let (waiting, flushed) = (Vec::new(), Instant::now());
        let mut part =
            Self { writer, channels, waiting, waiting_bytes: SCHEMA_BYTES, chunks: 0, size: 0, flushed };
        part.add(RecordingChannel::Snapshot, serde_json::to_vec(now)?, now);
        part.size = 0;
        match part.flush(folder, &now.run) {
            Ok(()) => Ok(part),
            Err(error) => {
                part.abandon();
                Err(error)
            }
        }
    }

    /// Adds the message that has led to `now`.
    pub fn add(&mut self, channel: RecordingChannel, json: Vec<u8>, now: &Snapshot) {
        let (channel_id, time) = (self.channels[channel as usize], now.run.started_ns + now.state.time_ns);
        let header =
            MessageHeader { channel_id, sequence: now.state.seq as u32, log_time: time, publish_time: time };
        let bytes = json.len() as u64 + OVERHEAD;
        (self.size, self.waiting_bytes) = (self.size + bytes, self.waiting_bytes + bytes);
        self.waiting.push((header, json));
    }

    pub fn has_full_chunk(&self) -> bool {
        self.waiting_bytes >= CHUNK_BYTES
    }

    /// Makes room for the waiting messages of `run`, and writes them.
    pub fn flush(&mut self, folder: &mut RecordingFolder, run: &RunInfo) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        folder.make_room(std::mem::take(&mut self.waiting_bytes), run)?;
        for (header, json) in self.waiting.drain(..) {
            self.writer.write_to_known_channel(&header, &json)?;
        }
        (self.flushed, self.chunks) = (Instant::now(), self.chunks + 1);
        Ok(self.writer.flush()?)
    }

    /// Writes the waiting messages and the summary.
    pub fn finish(&mut self, folder: &mut RecordingFolder, run: &RunInfo) -> Result<()> {
        self.flush(folder, run)?;
        folder.make_room(SCHEMA_BYTES + self.chunks * OVERHEAD / 2, run)?;
        self.writer.finish()?;
        Ok(())
    }

    /// Closes it after an error. A summary must not follow half a chunk.
    pub fn abandon(self) {
        drop(self.writer.into_inner().into_inner().into_parts());
    }
}

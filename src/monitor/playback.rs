//! Reading a recording.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, bail};
use foldhash::HashMap;
use mcap::McapError;
use mcap::records::Record;
use mcap::sans_io::{LinearReadEvent, LinearReader, LinearReaderOptions};

use super::recorder::{SNAPSHOTS, STEPS};
use super::{RunInfo, Snapshot, StreamRecord, StreamStep, printable};

/// The maximum size of one MCAP record, in bytes.
const MAX_RECORD_BYTES: usize = 512 << 20;

/// Whether a recording is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completeness {
    /// The file was closed.
    Complete,
    /// It is still being written, its node was killed, or it was copied in part.
    Truncated,
}

/// Calls `each` with every record of a recording, checked and in order. The first is a snapshot.
pub fn read_recording(path: &Path, mut each: impl FnMut(StreamRecord) -> Result<()>) -> Result<Completeness> {
    // A cause may quote the file.
    let unreadable = |cause: Error| {
        anyhow!("cannot read the recording {}: {}", path.display(), printable(&format!("{cause:#}")))
    };
    let mut playback = Playback::open(path).map_err(unreadable)?;
    while let Some(record) = playback.next().map_err(unreadable)? {
        each(record)?;
    }
    Ok(playback.completeness)
}

fn damaged(error: McapError) -> Error {
    match error {
        // Its message is a backtrace of the parser.
        McapError::Parse(_) => anyhow!("it is damaged: a record is malformed"),
        error => Error::new(error).context("it is damaged"),
    }
}

struct Playback {
    file: File,
    reader: LinearReader,
    topics: HashMap<u16, String>,
    run: Option<Arc<RunInfo>>,
    completeness: Completeness,
}

impl Playback {
    fn open(path: &Path) -> Result<Self> {
        let options = LinearReaderOptions::default()
            .with_prevalidate_chunk_crcs(true)
            .with_record_length_limit(MAX_RECORD_BYTES);
        let (file, reader) = (File::open(path)?, LinearReader::new_with_options(options));
        Ok(Self { file, reader, topics: HashMap::default(), run: None, completeness: Completeness::Complete })
    }

    fn next(&mut self) -> Result<Option<StreamRecord>> {
        while let Some(event) = self.reader.next_event() {
            let record = match event {
                Ok(LinearReadEvent::Record { opcode, data }) => {
                    mcap::parse_record(opcode, data).map_err(damaged)?
                }
                Ok(LinearReadEvent::ReadRequest(length)) => {
                    let length = self.file.read(self.reader.insert(length.min(1 << 20)))?;
                    self.reader.notify_read(length);
                    continue;
                }
                Err(McapError::UnexpectedEof) if self.run.is_none() => bail!("it is cut off before its tree"),
                Err(McapError::UnexpectedEof) => {
                    self.completeness = Completeness::Truncated;
                    break;
                }
                Err(McapError::BadMagic) if self.run.is_none() => bail!("it is not an MCAP file"),
                Err(error) => return Err(damaged(error)),
            };
            match record {
                Record::Channel(channel) => drop(self.topics.insert(channel.id, channel.topic)),
                Record::Message { header, data } => {
                    match (self.topics.get(&header.channel_id).map(String::as_str), &self.run) {
                        (Some(SNAPSHOTS), _) => {
                            let snapshot = Snapshot::from_json(&data)?;
                            self.run = Some(snapshot.run.clone());
                            return Ok(Some(StreamRecord::Snapshot(snapshot)));
                        }
                        (Some(STEPS), Some(run)) => {
                            let step: StreamStep = serde_json::from_slice(&data)?;
                            return step.check(run).map(|()| Some(StreamRecord::Step(step)));
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        self.run.as_ref().map(|_| None).context("it contains no run; give a file from a node's `record_dir`")
    }
}

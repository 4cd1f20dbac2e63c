//! Reading recordings: any number of files, in the order of their runs, as far as they can be read.

use std::fmt;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use walkdir::WalkDir;

use super::mcap_reader::{McapPosition, McapReader, RecordingChannel};
use super::{RunInfo, Snapshot, StreamRecord, StreamStep, TreeState, clip, printable};

/// Why a file was not read in full. Displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadProblem {
    path: PathBuf,
    /// What is wrong with the file, unless it only lacks its end.
    error: Option<String>,
}

impl ReadProblem {
    /// False for a file that is only cut off, as is usual while it is written and after a kill.
    pub fn is_error(&self) -> bool {
        self.error.is_some()
    }

    /// Whether `other` is about the same file, and no more serious.
    #[cfg(feature = "viewer")]
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.path == other.path && (self.is_error() || !other.is_error())
    }
}

impl fmt::Display for ReadProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = printable(&self.path.to_string_lossy());
        match &self.error {
            // An error may quote the file.
            Some(error) => write!(f, "cannot read the recording {path}: {}", printable(&clip(error, 200))),
            None => write!(
                f,
                "{path} is cut off: its run is still going, its node was killed, or it was copied in part"
            ),
        }
    }
}

/// A place between two records of a [`Playback`].
#[derive(Clone, Default)]
pub(super) struct PlaybackPosition {
    file: usize,
    within: McapPosition,
    /// Whether this file has had a snapshot.
    has_snapshot: bool,
    /// The run and the `seq` of the last record.
    last: Option<(Arc<RunInfo>, u64)>,
    lost: u64,
    is_partial: bool,
}

/// Iterates over the checked records of some files. The first is a snapshot, and so is the first after a gap.
pub struct Playback {
    /// Each file's length is fixed, so that one that is still being written reads the same each time.
    files: Arc<[(PathBuf, u64)]>,
    position: PlaybackPosition,
    reader: Option<McapReader>,
    problems: Vec<ReadProblem>,
}

/// The `.mcap` files in a folder and below it. Any other path is returned as it is.
pub fn recordings_in(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.into()];
    }
    let paths = WalkDir::new(path).sort_by_file_name().into_iter().flatten().map(|entry| entry.into_path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "mcap") && path.is_file())
        .collect()
}

impl Playback {
    /// Takes files and folders in any order. What cannot be read is among the [problems](Playback::problems).
    pub fn open(paths: &[PathBuf]) -> Self {
        let (mut files, mut problems) = (Vec::new(), Vec::new());
        for given in paths {
            let found = recordings_in(given);
            if found.is_empty() {
                let error = Some("the folder has no .mcap file".into());
                problems.push(ReadProblem { path: given.clone(), error });
            }
            for path in found {
                match first_snapshot(&path) {
                    Ok((first, length)) => files.push((first.run.id.clone(), first.state.seq, path, length)),
                    Err(error) => problems.push(ReadProblem { path, error: Some(format!("{error:#}")) }),
                }
            }
        }
        files.sort();
        files.dedup();
        let files = files.into_iter().map(|(.., path, length)| (path, length)).collect();
        Self { files, position: PlaybackPosition::default(), reader: None, problems }
    }

    /// What was wrong with the files that have been read so far.
    pub fn problems(&self) -> &[ReadProblem] {
        &self.problems
    }

    /// The place before the next record.
    #[cfg(feature = "viewer")]
    pub(super) fn position(&self) -> PlaybackPosition {
        let within = self.reader.as_ref().map_or(self.position.within, |reader| reader.position);
        PlaybackPosition { within, ..self.position.clone() }
    }

    /// Another playback of the same files, which starts at `position`.
    #[cfg(feature = "viewer")]
    pub(super) fn resumed_at(&self, position: PlaybackPosition) -> Self {
        Self { files: self.files.clone(), position, reader: None, problems: Vec::new() }
    }

    fn next_in_file(&mut self) -> io::Result<Option<StreamRecord>> {
        let (path, length) = &self.files[self.position.file];
        let reader = match &mut self.reader {
            Some(reader) => reader,
            None => self.reader.insert(McapReader::open(path, *length, self.position.within)?),
        };
        while let Some((channel, json)) = reader.peek()? {
            let record = match channel {
                RecordingChannel::Snapshot => self.position.snapshot(json),
                RecordingChannel::Step => self.position.step(json),
            };
            // The step that showed a gap is read again after the snapshot that stands for the gap.
            if !matches!((channel, &record), (RecordingChannel::Step, Ok(Some(StreamRecord::Snapshot(_))))) {
                reader.advance();
            }
            match record {
                Ok(Some(record)) => return Ok(Some(record)),
                Ok(None) => {}
                Err(error) => reader.note_damage(error),
            }
        }
        Ok(None)
    }
}

impl Iterator for Playback {
    type Item = StreamRecord;

    fn next(&mut self) -> Option<StreamRecord> {
        while self.position.file < self.files.len() {
            let error = match self.next_in_file() {
                Ok(Some(record)) => return Some(record),
                Ok(None) => None,
                Err(error) => Some(error.to_string()),
            };
            let reader = self.reader.take();
            let is_closed = reader.as_ref().is_some_and(|reader| reader.ends_with_magic);
            let damage = reader.and_then(|reader| reader.damage);
            let error =
                error.or(damage.map(|cause| format!("it is damaged, and a part was skipped ({cause})")));
            if error.is_some() || !is_closed {
                self.problems.push(ReadProblem { path: self.files[self.position.file].0.clone(), error });
            }
            self.position.file += 1;
            (self.position.within, self.position.has_snapshot) = Default::default();
        }
        None
    }
}

impl PlaybackPosition {
    /// Leaves out a snapshot that says nothing new, such as the one that starts the next part of a run.
    fn snapshot(&mut self, json: &[u8]) -> Result<Option<StreamRecord>> {
        let next = Snapshot::from_json(json)?;
        self.has_snapshot = true;
        if let Some((run, seq)) = &self.last
            && run.is_same_run(&next.run)
            && (next.state.seq < *seq || next.state.seq == *seq && !self.is_partial)
        {
            return Ok(None);
        }
        (self.last, self.lost) = (Some((next.run.clone(), next.state.seq)), next.state.lost);
        self.is_partial = false;
        Ok(Some(StreamRecord::Snapshot(next)))
    }

    /// Leaves out a step that a copy of the file has given. For a step after a gap, returns a snapshot in which nothing
    /// is known, since the old state may no longer be true.
    fn step(&mut self, json: &[u8]) -> Result<Option<StreamRecord>> {
        let Some((run, seq)) = self.last.as_mut().filter(|_| self.has_snapshot) else { return Ok(None) };
        let step: StreamStep = serde_json::from_slice(json)?;
        step.check(run)?;
        if step.seq <= *seq {
            return Ok(None);
        } else if step.seq - 1 == *seq {
            *seq = step.seq;
            return Ok(Some(StreamRecord::Step(step)));
        }
        (*seq, self.is_partial) = (step.seq - 1, true);
        let state = TreeState {
            seq: *seq,
            time_ns: step.time_ns,
            phase: "under way".into(),
            lost: self.lost,
            is_partial: true,
            ..TreeState::new(run.nodes.len())
        };
        Ok(Some(StreamRecord::Snapshot(Snapshot {
            version: super::record::VERSION,
            run: run.clone(),
            state,
        })))
    }
}

/// A file's first snapshot, and its length.
fn first_snapshot(path: &Path) -> Result<(Snapshot, u64)> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        bail!("it is not a regular file; save it to one first");
    }
    let mut reader = McapReader::open(path, metadata.len(), McapPosition::default())?;
    while let Some((channel, json)) = reader.peek()? {
        if let RecordingChannel::Snapshot = channel {
            return Ok((Snapshot::from_json(json)?, metadata.len()));
        }
        reader.advance();
    }
    match reader.damage {
        _ if !reader.starts_with_magic => bail!("it is not an MCAP file"),
        Some(cause) => bail!("it is damaged where its tree should be ({cause})"),
        None if reader.ends_with_magic => bail!("it contains no run; give a file from a node's `record_dir`"),
        None => bail!("it is cut off before its tree"),
    }
}

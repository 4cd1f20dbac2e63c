//! The folder of recordings: the names of its files, and keeping it within its size.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::RunInfo;

const SUFFIX: &str = ".bt.mcap";
/// How a name starts, with 0 for any digit.
const TIME_PATTERN: &str = "0000-00-00T00-00-00.000000Z_";
/// The disk space of even the smallest file.
const BLOCK: u64 = 4096;

pub(super) struct RecordingFolder {
    pub path: PathBuf,
    limit: u64,
    /// The bytes that the recordings used when they were last counted, plus those finished since.
    used: u64,
}

impl RecordingFolder {
    pub fn new(path: &Path, limit: u64) -> Self {
        Self { path: path.into(), limit, used: u64::MAX }
    }

    /// Makes room for `size` bytes, and creates the file for one part of a run. It is locked, so that
    /// another node that records here does not delete it.
    pub fn create(&mut self, run: &RunInfo, part: u32, size: u64) -> io::Result<(PathBuf, File)> {
        fs::create_dir_all(&self.path)?;
        if self.used.saturating_add(size) > self.limit {
            // Frees more than is needed, so that many short runs do not each list the folder.
            self.prune(self.limit.saturating_sub(size + size / 4))?;
        }
        let safe = |character: char| if character.is_alphanumeric() { character } else { '_' };
        let tree: String = run.tree.chars().take(40).map(safe).collect();
        let path = self.path.join(format!("{}_{tree}_{part:04}{SUFFIX}", run.id.replace(':', "-")));
        let file = File::create_new(&path)?;
        _ = file.try_lock();
        Ok((path, file))
    }

    /// Counts a file that will not grow any more.
    pub fn count(&mut self, path: &Path) {
        self.used += fs::metadata(path).map_or(0, |file| file.len().next_multiple_of(BLOCK));
    }

    /// Deletes the oldest recordings until the rest take at most `size`.
    fn prune(&mut self, size: u64) -> io::Result<()> {
        let entries = fs::read_dir(&self.path)?.flatten();
        let named = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_recording));
        let mut files: Vec<_> = named
            .filter_map(|entry| Some((entry.metadata().ok().filter(|file| file.is_file())?, entry.path())))
            .map(|(file, path)| (file.modified().ok(), path, file.len().next_multiple_of(BLOCK)))
            .collect();
        files.sort();
        self.used = files.iter().map(|(.., length)| length).sum();
        for (_, path, length) in files {
            if self.used > size && !is_being_written(&path) {
                match fs::remove_file(path) {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                    _ => self.used -= length,
                }
            }
        }
        Ok(())
    }
}

fn is_being_written(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)))
}

/// Whether [`RecordingFolder::create`] could have given this name. A recording that was renamed is kept.
fn is_recording(name: &str) -> bool {
    let fits = |(character, pattern): (u8, u8)| {
        if pattern == b'0' { character.is_ascii_digit() } else { character == pattern }
    };
    let part = name.strip_suffix(SUFFIX).and_then(|stem| stem.get(TIME_PATTERN.len()..)?.rsplit_once('_'));
    name.bytes().zip(TIME_PATTERN.bytes()).all(fits)
        && part.is_some_and(|(_, part)| part.len() >= 4 && part.bytes().all(|digit| digit.is_ascii_digit()))
}

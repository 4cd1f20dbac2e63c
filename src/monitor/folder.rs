//! The folder of recordings: the names of its files, and keeping it within its size.
//!
//! Several nodes may share it, and none deletes a file that is being written. Such a file is locked. But to save
//! descriptors, a node with many runs opens some files only for each write. It then locks the folder instead, which
//! protects every unfinished file.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use super::RunInfo;

const SUFFIX: &str = ".bt.mcap";
/// How a name starts, with 0 for any digit.
const TIME_PATTERN: &str = "0000-00-00T00-00-00.000000Z_";
/// Follows the tree's ID in the names of a background run's files.
const BACKGROUND: &str = ".background";
/// The disk space of even the smallest file.
const BLOCK: u64 = 4096;
/// The maximum number of files that are kept open.
const MAX_OPEN_FILES: usize = 64;
/// Background runs get one part in this many of the limit, and about this many files.
const BACKGROUND_SHARE: u64 = 4;
const BACKGROUND_FILES: u64 = 1000;

pub(super) struct RecordingFolder {
    pub path: PathBuf,
    limit: u64,
    /// How many bytes all runs, and the background runs, may write before the folder is listed again.
    room: u64,
    background_room: u64,
    /// Each file that is kept open holds a clone.
    open_files: Arc<()>,
    /// The folder's lock, while a file needs it.
    lock: Weak<File>,
}

/// A file that is being written.
pub(super) struct RecordingFile {
    pub path: PathBuf,
    access: FileAccess,
}

enum FileAccess {
    Open { file: File, _count: Arc<()> },
    Reopened { _folder_lock: Arc<File> },
}

/// A file that was found in the folder.
struct ListedFile {
    path: PathBuf,
    bytes: u64,
    /// The tree, if it is of a background run.
    background_tree: Option<String>,
}

impl RecordingFolder {
    pub fn new(path: &Path, limit: u64) -> Self {
        let (room, background_room, open_files, lock) = Default::default();
        Self { path: path.into(), limit, room, background_room, open_files, lock }
    }

    /// The bytes that all runs like `run` may use.
    pub fn limit_for(&self, run: &RunInfo) -> u64 {
        if run.background { self.limit / BACKGROUND_SHARE } else { self.limit }
    }

    /// Creates the file for one part of a run.
    pub fn create(&mut self, run: &RunInfo, part: u32) -> io::Result<RecordingFile> {
        fs::create_dir_all(&self.path)?;
        self.make_room(if run.background { self.background_weight(BLOCK) } else { BLOCK }, run)?;
        let safe = |character: char| if character.is_alphanumeric() { character } else { '_' };
        let tree: String = run.tree.chars().take(40).map(safe).collect();
        let (time, kind) = (run.id.replace(':', "-"), if run.background { BACKGROUND } else { "" });
        let path = self.path.join(format!("{time}_{tree}{kind}_{part:04}{SUFFIX}"));
        if Arc::strong_count(&self.open_files) > MAX_OPEN_FILES {
            let access = FileAccess::Reopened { _folder_lock: self.lock_folder()? };
            return File::create_new(&path).map(|_| RecordingFile { path, access });
        }
        let file = File::create_new(&path)?;
        _ = file.try_lock();
        Ok(RecordingFile { path, access: FileAccess::Open { file, _count: self.open_files.clone() } })
    }

    /// Deletes recordings if that is needed for `run` to write `bytes` more.
    pub fn make_room(&mut self, bytes: u64, run: &RunInfo) -> io::Result<()> {
        let background_bytes = if run.background { bytes } else { 0 };
        if bytes > self.room || background_bytes > self.background_room {
            self.prune(bytes, background_bytes)?;
        }
        self.room = self.room.saturating_sub(bytes);
        self.background_room = self.background_room.saturating_sub(background_bytes);
        Ok(())
    }

    fn lock_folder(&mut self) -> io::Result<Arc<File>> {
        if let Some(lock) = self.lock.upgrade() {
            return Ok(lock);
        }
        let lock = Arc::new(File::open(&self.path)?);
        // Others take the exclusive lock only to test it.
        _ = lock.lock_shared();
        self.lock = Arc::downgrade(&lock);
        Ok(lock)
    }

    /// What a background file counts for, so that a tree that restarts all the time leaves few files.
    fn background_weight(&self, bytes: u64) -> u64 {
        bytes.max(self.limit / BACKGROUND_SHARE / BACKGROUND_FILES)
    }

    /// Frees an eighth more than is needed, so that the folder is seldom listed.
    fn prune(&mut self, bytes: u64, background_bytes: u64) -> io::Result<()> {
        let files = self.list()?;
        let is_folder_locked = self.lock.strong_count() > 0 || is_locked(&self.path);
        let delete = |file: &ListedFile| {
            if is_locked(&file.path) || is_folder_locked && !is_finished(&file.path) {
                return Ok(false);
            }
            match fs::remove_file(&file.path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
                _ => Ok(true),
            }
        };
        let mut used: u64 = files.iter().map(|file| file.bytes).sum();

        // Of the background trees, the one that uses the most gives up its oldest file.
        let mut trees = BTreeMap::<&str, (u64, VecDeque<&ListedFile>)>::new();
        for (tree, file) in files.iter().filter_map(|file| Some((file.background_tree.as_ref()?, file))) {
            let (weight, files) = trees.entry(tree).or_default();
            *weight += self.background_weight(file.bytes);
            files.push_back(file);
        }
        let background_limit = self.limit / BACKGROUND_SHARE;
        let mut background_used: u64 = trees.values().map(|(weight, _)| weight).sum();
        while background_used + background_bytes + background_limit / 8 > background_limit
            && let Some((weight, files)) =
                trees.values_mut().filter(|(_, files)| !files.is_empty()).max_by_key(|(weight, _)| *weight)
            && let Some(file) = files.pop_front()
        {
            if delete(file)? {
                let freed = self.background_weight(file.bytes);
                (*weight, background_used, used) =
                    (*weight - freed, background_used - freed, used - file.bytes);
            }
        }

        for file in &files {
            if used + bytes + self.limit / 8 > self.limit && file.path.exists() && delete(file)? {
                used -= file.bytes;
            }
        }
        // There is some room even if the files that are being written fill it all.
        let room = |limit: u64, used: u64| limit.saturating_sub(used).max(limit / 64);
        (self.room, self.background_room) = (room(self.limit, used), room(background_limit, background_used));
        Ok(())
    }

    /// The recordings, with those that were written longest ago first.
    fn list(&self) -> io::Result<Vec<ListedFile>> {
        let listed = fs::read_dir(&self.path)?.flatten().filter_map(|entry| {
            let name = entry.file_name();
            let background_tree = tree_in_name(name.to_str()?)?.strip_suffix(BACKGROUND).map(String::from);
            let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
            let bytes = metadata.len().next_multiple_of(BLOCK);
            Some((metadata.modified().ok(), ListedFile { path: entry.path(), bytes, background_tree }))
        });
        let mut files: Vec<_> = listed.collect();
        files.sort_by(|(time, file), (other_time, other)| (time, &file.path).cmp(&(other_time, &other.path)));
        Ok(files.into_iter().map(|(_, file)| file).collect())
    }
}

impl Write for RecordingFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.access {
            FileAccess::Open { file, .. } => file.write(bytes),
            FileAccess::Reopened { .. } => File::options().append(true).open(&self.path)?.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

/// Whether it ends as an MCAP file does. Its start has the same bytes.
fn is_finished(path: &Path) -> bool {
    let mut end = [0; mcap::MAGIC.len()];
    let read = File::open(path).and_then(|mut file| {
        let position = file.seek(SeekFrom::End(-(end.len() as i64)))?;
        file.read_exact(&mut end).map(|()| position)
    });
    read.is_ok_and(|position| position > 0) && end == mcap::MAGIC
}

/// What is between the time and the part's number, if [`RecordingFolder::create`] could have given this name.
/// A recording that was renamed is kept.
fn tree_in_name(name: &str) -> Option<&str> {
    let fits = |(character, pattern): (u8, u8)| {
        if pattern == b'0' { character.is_ascii_digit() } else { character == pattern }
    };
    let (tree, part) = name.strip_suffix(SUFFIX)?.get(TIME_PATTERN.len()..)?.rsplit_once('_')?;
    let is_number = part.len() >= 4 && part.bytes().all(|digit| digit.is_ascii_digit());
    (is_number && name.bytes().zip(TIME_PATTERN.bytes()).all(fits)).then_some(tree)
}

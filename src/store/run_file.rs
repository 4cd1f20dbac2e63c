//! `runs.redb` in a [`StateDir`]: reading it without touching it, setting it aside, and the thread that writes it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use redb::StorageBackend;
use redb::backends::{FileBackend, InMemoryBackend};

use super::run_database::{InstalledTypes, NewerVersion, RunDatabase, StoredState};
use super::{StateDir, unused_name};
use crate::engine::runner::{CommitCallback, CommitOutcome, RunId, RunStore, StoreChange};
use crate::model::panic::catch_panic;

pub(super) const RUNS: &str = "runs.redb";
/// Has the number of the last commit, and is never synced. The database alone cannot tell damage to its last commit
/// from a write that was cut short, and would go back to the one before.
const LAST_COMMIT: &str = "runs.commit";

/// The file and its thread exist only from the first write on.
pub struct RunFile {
    files: Arc<Mutex<RunFiles>>,
    writes: OnceLock<Result<Sender<(StoreChange, CommitCallback)>, String>>,
}

struct RunFiles {
    dir: Option<Arc<StateDir>>,
    /// The database, and the file of its last commit.
    open: Option<(RunDatabase, File)>,
}

impl RunFile {
    /// With no folder, it is empty, and every write fails.
    pub fn new(dir: Option<Arc<StateDir>>) -> Self {
        Self { files: Arc::new(Mutex::new(RunFiles { dir, open: None })), writes: OnceLock::new() }
    }

    /// All that it holds. A damaged file is set aside, with an error in the log. One that is newer, or that cannot be
    /// read or moved, is an error.
    pub fn read(&self, installed: InstalledTypes) -> Result<StoredState> {
        let mut files = self.files.lock();
        let Ok(path) = files.path(RUNS) else { return Ok(StoredState::default()) };
        let failed = || format!("cannot read {}", path.display());
        let bytes = match fs::metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(StoredState::default()),
            Ok(metadata) if !metadata.is_file() => Vec::new(),
            _ => fs::read(&path).with_context(failed)?,
        };
        let last_commit = fs::read(files.path(LAST_COMMIT)?).ok().and_then(|bytes| bytes.try_into().ok());
        let error =
            match catch_panic(|| read_copy(&bytes, last_commit.map_or(0, u64::from_le_bytes), installed)) {
                Ok(state) => return Ok(state),
                Err(error) if error.is::<NewerVersion>() => {
                    return Err(error
                        .context(failed())
                        .context("use a newer node, or move that file away to start with no saved runs"));
                }
                Err(error) => error,
            };
        let aside = unused_name(&path);
        files.open = None;
        fs::rename(&path, &aside)
            .with_context(|| format!("{}: it is damaged ({error:#}), and cannot be moved", failed()))?;
        log::error!(
            "{} is damaged: {error:#}. It was moved to {}. No saved run or persistent entry is restored.",
            path.display(),
            aside.display()
        );
        Ok(StoredState::default())
    }

    /// Removes runs that cannot be restored, and returns the path of a copy of the file that still has them.
    pub fn set_aside(&self, runs: &[RunId]) -> Result<PathBuf> {
        let mut files = self.files.lock();
        let (path, runs) = (files.path(RUNS)?, runs.iter().map(|id| (*id, None)).collect());
        let aside = unused_name(&path);
        fs::copy(&path, &aside).and_then(|_| File::open(&aside)?.sync_all())?;
        files.write(&StoreChange { runs, entries: Vec::new() }).map_err(anyhow::Error::msg)?;
        Ok(aside)
    }
}

/// Opening a database may repair it, so this opens a copy.
fn read_copy(bytes: &[u8], last_commit: u64, installed: InstalledTypes) -> Result<StoredState> {
    ensure!(!bytes.is_empty(), "it is empty");
    let copy = InMemoryBackend::new();
    copy.set_len(bytes.len() as u64).and_then(|()| copy.write(0, bytes))?;
    let database = RunDatabase::open(copy)?;
    ensure!(
        database.commits() >= last_commit,
        "its last {} changes are missing",
        last_commit - database.commits()
    );
    database.read(installed)
}

impl RunStore for RunFile {
    fn write(&self, change: StoreChange, on_commit: CommitCallback) {
        let start = || {
            let ((sender, writes), files) =
                (mpsc::channel::<(StoreChange, CommitCallback)>(), self.files.clone());
            let serve = move || {
                for (change, on_commit) in writes {
                    let outcome = files.lock().write(&change);
                    on_commit(outcome);
                }
            };
            let thread = std::thread::Builder::new().name("bt-store".into()).spawn(serve);
            thread.map(|_| sender).map_err(|error| format!("no thread could be started: {error}"))
        };
        match self.writes.get_or_init(start) {
            Ok(writes) => drop(writes.send((change, on_commit))),
            Err(error) => on_commit(Err(error.clone())),
        }
    }

    fn permanent_error(&self) -> Option<String> {
        self.files.lock().path(RUNS).err().map(|error| error.to_string())
    }
}

impl RunFiles {
    fn path(&self, name: &str) -> Result<PathBuf> {
        Ok(self.dir.as_ref().context("the node cannot use its `state_dir`")?.path().join(name))
    }

    fn write(&mut self, change: &StoreChange) -> CommitOutcome {
        let path = self.path(RUNS).map_err(|error| error.to_string())?;
        let written = catch_panic(|| {
            let (mut database, last_commit) = self.open.take().map_or_else(|| self.open(&path), Ok)?;
            let unfit = database.write(change)?;
            // A number that is too low does no harm.
            let _ = last_commit.write_all_at(&database.commits().to_le_bytes(), 0);
            self.open = Some((database, last_commit));
            Ok(unfit)
        });
        written.map_err(|error| format!("{}: {}", path.display(), error.root_cause()))
    }

    fn open(&self, path: &Path) -> Result<(RunDatabase, File)> {
        let open = |path: &Path, is_new| {
            File::options().read(true).write(true).create(true).truncate(is_new).open(path)
        };
        let (is_new, last_commit) = (!path.try_exists()?, self.path(LAST_COMMIT)?);
        let last_commit = open(&last_commit, is_new)?;
        if !is_new {
            return Ok((RunDatabase::open(FileBackend::new(open(path, false)?))?, last_commit));
        }
        last_commit.sync_all()?;
        // A crash must not leave half a database under that name.
        let new = path.with_added_extension("new");
        let database = RunDatabase::create(FileBackend::new(open(&new, true)?))
            .inspect_err(|_| _ = fs::remove_file(&new))?;
        fs::rename(&new, path)?;
        sync_folders(path)?;
        Ok((database, last_commit))
    }
}

/// Syncs the folder of `path`, and as far as it may those above, which may be new too.
fn sync_folders(path: &Path) -> io::Result<()> {
    let mut synced = path.ancestors().skip(1).map(|folder| File::open(folder)?.sync_all());
    let own = synced.next().unwrap_or(Ok(()));
    synced.for_each(drop);
    own
}

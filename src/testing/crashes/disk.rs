//! A disk that keeps only some of the sectors that were not synced, and the node's store and journal on it.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

use crate::engine::runner::{CommitCallback, RunStore, StoreChange};
use crate::store::{JournalFile, RunDatabase};

const SECTOR: usize = 512;

/// Clones are the same file.
#[derive(Clone, Debug, Default)]
pub(super) struct TornFile(Arc<Mutex<FileState>>);

#[derive(Debug, Default)]
struct FileState {
    bytes: Vec<u8>,
    /// What each write since the last sync has replaced.
    unsynced: Vec<(usize, Vec<u8>)>,
    /// Whether its process dies at the next sync, and whether it has.
    is_doomed: bool,
    is_dead: bool,
}

impl TornFile {
    pub fn bytes(&self) -> Vec<u8> {
        self.0.lock().bytes.clone()
    }

    /// The file as the next process finds it. With `rng`, the power was cut.
    fn reopen(&self, rng: Option<&mut fastrand::Rng>) -> Vec<u8> {
        let mut state = self.0.lock();
        let (mut bytes, unsynced) = (std::mem::take(&mut state.bytes), std::mem::take(&mut state.unsynced));
        state.is_dead = true;
        if let Some(rng) = rng {
            let lost = rng.u8(0..=4);
            for (offset, old) in unsynced.iter().rev() {
                for (index, sector) in old.chunks(SECTOR).enumerate().filter(|_| rng.u8(..4) < lost) {
                    let place = bytes
                        .get_mut(offset + index * SECTOR..)
                        .and_then(|rest| rest.get_mut(..sector.len()));
                    place.into_iter().for_each(|place| place.copy_from_slice(sector));
                }
            }
        }
        bytes
    }

    fn access<T>(&self, work: impl FnOnce(&mut FileState) -> Option<T>) -> Result<T, BackendError> {
        let mut state = self.0.lock();
        let result = if state.is_dead { None } else { work(&mut state) };
        Ok(result.ok_or_else(|| io::Error::other("the process is dead, or the range is wrong"))?)
    }
}

impl StorageBackend for TornFile {
    fn len(&self) -> Result<u64, BackendError> {
        self.access(|state| Some(state.bytes.len() as u64))
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.access(|state| {
            state.bytes.get(offset as usize..)?.get(..out.len()).map(|it| out.copy_from_slice(it))
        })
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.access(|state| {
            let mut bytes = vec![0; len as usize];
            let kept = state.bytes.len().min(bytes.len());
            bytes[..kept].copy_from_slice(&state.bytes[..kept]);
            state.bytes = bytes;
            Some(())
        })
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.access(|state| {
            state.is_dead = state.is_doomed;
            (!state.is_dead).then(|| state.unsynced.clear())
        })
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.access(|state| {
            let place = state.bytes.get_mut(offset as usize..)?.get_mut(..data.len())?;
            state.unsynced.push((offset as usize, place.to_vec()));
            place.copy_from_slice(data);
            Some(())
        })
    }
}

impl JournalFile for TornFile {
    fn replace(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().bytes = bytes.into();
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().bytes.extend(bytes);
        Ok(())
    }
}

/// A store that commits a write only when it is told to.
pub(super) struct SlowStore {
    file: TornFile,
    pub database: Mutex<RunDatabase>,
    pending: Mutex<Option<(StoreChange, CommitCallback)>>,
}

impl SlowStore {
    pub fn new() -> Self {
        let file = TornFile::default();
        Self { database: RunDatabase::create(file.clone()).unwrap().into(), file, pending: Mutex::default() }
    }

    pub fn is_writing(&self) -> bool {
        self.pending.lock().is_some()
    }

    pub fn commit(&self) {
        let (change, on_commit) = self.pending.lock().take().unwrap();
        on_commit(Ok(self.database.lock().write(&change).unwrap()));
    }

    /// The store of the next process. A write that is under way has not begun, is before its sync, or is past that.
    pub fn after_crash(&self, is_power_cut: bool, rng: &mut fastrand::Rng) -> Self {
        if let Some((change, _)) = self.pending.lock().take().filter(|_| rng.u8(..4) > 0) {
            self.file.0.lock().is_doomed = rng.u8(..4) > 0;
            let _ = self.database.lock().write(&change);
        }
        Self::of(self.file.reopen(is_power_cut.then_some(rng)))
    }

    pub fn of(bytes: Vec<u8>) -> Self {
        let file = TornFile(Arc::new(Mutex::new(FileState { bytes, ..FileState::default() })));
        Self { database: RunDatabase::open(file.clone()).unwrap().into(), file, pending: Mutex::default() }
    }
}

impl RunStore for SlowStore {
    fn write(&self, change: StoreChange, on_commit: CommitCallback) {
        assert!(self.pending.lock().replace((change, on_commit)).is_none(), "two writes at once");
    }
}

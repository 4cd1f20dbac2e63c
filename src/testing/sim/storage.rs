//! The goal journal and the store of durable runs, in memory, with no thread.

use std::task::{Poll, Waker};

use anyhow::Result;
use parking_lot::Mutex;
use redb::backends::InMemoryBackend;

use crate::comms::transport::GoalId;
use crate::comms::{GoalEnd, GoalJournal, JournalEntry, OpenGoal};
use crate::engine::runner::{CommitCallback, RunStore, StoreChange};
use crate::store::{Journal, RunDatabase, StoredState};

/// Saves at once what a node saves on a thread.
pub(crate) struct InlineJournal(pub Journal);

impl GoalJournal for InlineJournal {
    fn open(&self, goal: &OpenGoal) {
        self.0.open(goal);
    }

    fn close(&self, id: GoalId, end: Option<GoalEnd>) {
        self.0.close(id, end);
    }

    fn find(&self, id: GoalId) -> Option<JournalEntry> {
        self.0.find(id)
    }

    fn poll_saved(&self, id: GoalId) -> Poll<Result<(), String>> {
        self.0.save();
        self.0.poll_saved(id)
    }

    fn save(&self) {
        self.0.save();
    }

    fn save_soon(&self, _: Waker) {
        self.0.save();
    }
}

/// The node's own database, on a disk that takes no time.
pub(crate) struct InlineStore(Mutex<RunDatabase>);

impl InlineStore {
    pub fn new() -> Result<Self> {
        Ok(Self(RunDatabase::create(InMemoryBackend::new())?.into()))
    }

    pub fn read(&self) -> Result<StoredState> {
        self.0.lock().read(&|_| None)
    }
}

impl RunStore for InlineStore {
    fn write(&self, change: StoreChange, on_commit: CommitCallback) {
        on_commit(self.0.lock().write(&change).map_err(|error| format!("{error:#}")));
    }
}

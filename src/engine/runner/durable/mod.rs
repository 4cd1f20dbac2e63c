//! Runs that survive a restart.
//!
//! The tick thread takes checkpoints, which are plain data, and a [`RunStore`] writes them on another thread.
//! `record` is their layout, `pace` says when a run needs one, `saver` makes the writes and holds back the
//! replies that depend on them, and `run` has the ends of a run's life: being restored, and being suspended.
//! `auto_resume` lets a restored run go on when its servers are there.

mod auto_resume;
mod held_caller;
mod pace;
mod record;
mod run;
mod saver;

use std::sync::Arc;
use std::sync::atomic::Ordering;

pub(super) use record::RunProgress;
pub(crate) use record::{RestoredLibraries, RestoredRun};
pub(super) use run::DurableRun;
pub(super) use saver::RunSaver;

use super::mailbox::Command;
use super::queue::Candidate;
use super::{Caller, RunId, Runner};
use crate::engine::blackboard::EntryChange;
use crate::model::value::Value;

/// Whether a tree has acted on an update is not saved, so after a restart its success could be false.
pub(crate) const NO_DURABLE_UPDATE: &str =
    "`busy_policy: update` cannot be used with a `_durable` tree; use `preempt`";

/// What is saved of one run. Large values are the very ones of the last checkpoint, unless they have changed.
pub(crate) type Checkpoint = Vec<Value>;

/// What must reach the disk together or not at all.
#[derive(Default)]
pub(crate) struct StoreChange {
    /// With no checkpoint, the run is removed.
    pub runs: Vec<(RunId, Option<Checkpoint>)>,
    pub entries: Vec<EntryChange>,
}

/// Why a change is not on disk. If it is: the runs that were left out of it because of what they hold, and why.
pub(crate) type CommitOutcome = Result<Vec<(RunId, String)>, String>;

pub(crate) type CommitCallback = Box<dyn FnOnce(CommitOutcome) + Send>;

/// Keeps checkpoints and persistent entries.
pub(crate) trait RunStore: Send + Sync {
    /// Must not block. No other write comes until `on_commit` has been called.
    fn write(&self, change: StoreChange, on_commit: CommitCallback);

    /// The error of every write, if none can ever succeed. It is asked before the first one.
    fn permanent_error(&self) -> Option<String> {
        None
    }
}

/// A restored run with its caller, for [`Runner::restore`].
pub(crate) struct RestoredRequest(Candidate);

impl RestoredRun {
    /// It stays paused unless it `resumes`, and also if it was paused when it was saved.
    pub fn into_request(self, caller: impl Caller + 'static, resumes: bool) -> RestoredRequest {
        RestoredRequest(self.into_candidate(caller, resumes))
    }
}

impl Runner {
    /// Makes the later runs of `_durable` trees durable. Without a store, they are ordinary runs.
    pub(crate) fn set_store(&self, store: Arc<dyn RunStore>) {
        self.send(Command::SetStore(store));
    }

    /// Takes up the runs that the store had. They keep their numbers, so call it before any request.
    pub(crate) fn restore(&self, requests: Vec<RestoredRequest>) {
        let candidates: Vec<_> = requests.into_iter().map(|request| request.0).collect();
        self.requests
            .fetch_max(candidates.iter().map(|it| it.id.number()).max().unwrap_or(0), Ordering::Relaxed);
        self.send(Command::Restore(candidates));
    }
}

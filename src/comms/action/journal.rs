//! What a later process needs to know about a goal, and keeping a journal up to date with it.

use std::sync::{Arc, LazyLock};
use std::task::{Poll, Waker};

use serde::{Deserialize, Serialize};

use super::state::GoalState;
use super::tracker::GoalTracker;
use crate::comms::ErrorCode;
use crate::comms::transport::{Gid, GoalId, GoalStatus, LazyValue, ServerProcess};
use crate::model::value::Value;

/// Keeps goals for a process that comes after this one. Only [`GoalJournal::save`] may wait for a disk.
pub trait GoalJournal: Send + Sync {
    /// Notes a goal that may be running from now on, in place of any earlier note of it.
    fn open(&self, goal: &OpenGoal);

    /// Notes that a goal is not running. Only a durable one has an `end` to keep.
    fn close(&self, id: GoalId, end: Option<GoalEnd>);

    /// What was last noted about a goal, by this process or an earlier one.
    fn find(&self, id: GoalId) -> Option<JournalEntry>;

    /// Whether the last note of a goal would outlast this process, or why it cannot.
    fn poll_saved(&self, id: GoalId) -> Poll<Result<(), String>>;

    /// Saves all notes on the calling thread, which must hold no lock that a halt needs.
    fn save(&self);

    /// Has all notes saved by another thread, which then wakes `waker`.
    fn save_soon(&self, waker: Waker);
}

/// What a journal holds about one goal.
#[derive(Clone)]
pub enum JournalEntry {
    Open(OpenGoal),
    Closed(GoalEnd),
}

/// A goal that may be running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenGoal {
    pub id: GoalId,
    /// The action's full name.
    pub action: String,
    pub type_name: String,
    /// The `_resources` of its run. `None` is everything.
    pub resources: Option<String>,
    pub blocks_others: bool,
    pub is_durable: bool,
    pub is_accepted: bool,
    /// The servers that may be running it, each with its process if that is on this machine.
    pub servers: Vec<(Gid, Option<ServerProcess>)>,
}

/// Why a durable goal is not running.
#[derive(Clone)]
pub enum GoalEnd {
    /// It has not gone out.
    Unsent,
    Rejected,
    Finished(GoalStatus, SharedResult),
    /// Its server is gone or has forgotten it, or it was written off.
    Unknown,
}

/// A result that the first thread to need it converts.
pub type SharedResult = Arc<LazyLock<Value, LazyValue>>;

impl GoalTracker<'_> {
    /// Notes a goal that is about to go to `servers`. Returns whether it may go now.
    pub fn note_before_sending(&mut self, id: GoalId, servers: &[(Gid, bool)]) -> bool {
        let Some(journal) = self.context.journal.get() else { return true };
        self.note_open(id, servers);
        match journal.poll_saved(id) {
            Poll::Pending => self.awaits_journal = true,
            // After a restart, the journal would say that it never went out.
            Poll::Ready(Err(error)) if self.table.goals[&id].options.is_durable => {
                self.release(id, Some(ErrorCode::Failed.because(format!("no goal was sent: {error}"))));
                self.channel.wake_at(self.now);
            }
            Poll::Ready(_) => return true,
        }
        false
    }

    /// Notes any change to the servers or the acceptance of a goal that may be running.
    pub fn note_changes(&mut self, id: GoalId) {
        let (Some(journal), Some(goal)) = (self.context.journal.get(), self.table.goals.get(&id)) else {
            return;
        };
        if !matches!(goal.state, GoalState::Queued | GoalState::Collecting) && !goal.hosts.is_empty() {
            let is_revived = goal.noted.is_none();
            self.note_open(id, &goal.hosts.clone());
            if is_revived {
                journal.save_soon(Waker::noop().clone());
            }
        }
    }

    /// Notes that a goal is not running. `end` is called only for a durable one.
    pub fn note_closed(&mut self, id: GoalId, end: impl FnOnce() -> GoalEnd) {
        let (Some(journal), Some(goal)) = (self.context.journal.get(), self.table.goals.get_mut(&id)) else {
            return;
        };
        if goal.noted.take().is_some() || goal.options.is_durable {
            journal.close(id, goal.options.is_durable.then(end));
        }
    }

    fn note_open(&mut self, id: GoalId, hosts: &[(Gid, bool)]) {
        let (Some(journal), Some(goal)) = (self.context.journal.get(), self.table.goals.get_mut(&id)) else {
            return;
        };
        let is_accepted = goal.state != GoalState::Queued && !goal.state.awaits_acceptance();
        let process = |host| self.table.servers.get(host).and_then(|server| server.process);
        let servers = hosts.iter().map(|(host, _)| (*host, process(host)));
        let is_current = |noted: &OpenGoal| {
            noted.is_accepted == is_accepted && servers.clone().eq(noted.servers.iter().copied())
        };
        if goal.noted.as_ref().is_some_and(is_current) {
            return;
        }
        let address = &self.client.address;
        let noted = goal.noted.get_or_insert_with(|| OpenGoal {
            id,
            action: address.name.clone(),
            type_name: address.type_name.clone(),
            resources: goal.run.resources().list(),
            blocks_others: goal.options.wait_for_cancel,
            is_durable: goal.options.is_durable,
            is_accepted,
            servers: Vec::new(),
        });
        (noted.is_accepted, noted.servers) = (is_accepted, servers.collect());
        journal.open(noted);
    }
}

//! The goals, service calls and messages that a run has started outside the process, as the runner sees them.

use std::task::Waker;
use std::time::Duration;

use crate::engine::run_handle::{RunHandle, RunSet};

/// The work that outlives its leaves. Every method is called on the tick thread, and must not block.
/// Use `()` if there is none.
pub trait OutstandingWork: Send + Sync {
    /// Receives a waker. Wake it whenever [`OutstandingWork::pending`] may have changed.
    fn attach(&self, _waker: Waker) {}

    /// The run is paused: stop what moves, and send nothing new.
    fn pause(&self, _run: &RunHandle) {}

    /// The paused run is left for a restart: also cancel the goals that a pause lets finish.
    fn suspend(&self, _run: &RunHandle) {}

    /// A resume was asked for. Guards may renew their answers, but all other work stays paused.
    fn begin_resume(&self, _run: &RunHandle) {}

    /// The first tick or halt after a pause is over, so what is still wanted may go out.
    fn resume(&self, _run: &RunHandle) {}

    /// The main tree is about to be halted. What is sent from now on is part of the run's cleanup.
    fn stop_run(&self, _run: &RunHandle) {}

    /// A halt: drop the messages of these runs that still wait for a subscriber.
    fn discard_held_messages(&self, _runs: &RunSet) {}

    /// The run and its cleanup are over. No call of theirs may go out after this.
    fn end_run(&self, _run: &RunHandle) {}

    /// A cleanup of a subtree has ended, so the run's other goals may no longer have to wait.
    fn release_goals(&self, _run: &RunHandle) {}

    /// Whether a new goal of the run is waiting for a halted one to end.
    fn has_blocked_goal(&self, _run: &RunHandle) -> bool {
        false
    }

    /// The longest wait for earlier work, where going on without it would be wrong.
    fn server_timeout(&self) -> Duration {
        Duration::from_secs(10)
    }

    /// The work that has not ended yet, and that [affects](RunSet::is_affected_by) these runs.
    fn pending(&self, _runs: &RunSet) -> Pending {
        Pending::default()
    }
}

impl OutstandingWork for () {}

/// Work that a halt or a pause has not ended, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pending {
    /// Goals that are being cancelled, and still have time to end.
    pub ending: Vec<String>,
    /// Goals that did not end in that time, and may still be running.
    pub unconfirmed: Vec<String>,
    /// Those of `ending` and `unconfirmed` that the runs in question sent themselves.
    pub of_this_run: Vec<String>,
    /// Those of `of_this_run` that a new goal must wait for.
    pub blocking: Vec<String>,
    /// Goals that a pause lets finish.
    pub finishing: Vec<String>,
    /// Service calls with no reply yet, which cannot be cancelled.
    pub unanswered: Vec<String>,
    /// Topics with messages that have yet to go out.
    pub unsent: Vec<String>,
    /// Halted leaves whose threads have not returned. The runner fills this in.
    pub stuck: Vec<String>,
}

impl Pending {
    /// Whether every halted goal is known to have ended.
    pub fn goals_have_ended(&self) -> bool {
        self.ending.is_empty() && self.unconfirmed.is_empty()
    }

    /// Messages that list the remaining goals, threads and calls by name.
    pub fn sentences(&self) -> impl Iterator<Item = String> {
        const MAX_NAMES: usize = 20;
        let goals = [&self.ending[..], &self.unconfirmed].concat();
        [
            ("unconfirmed goals, which may still be running", goals),
            ("halted leaves whose threads are still running", self.stuck.clone()),
            ("goals that run on to their end", self.finishing.clone()),
            ("unanswered service calls", self.unanswered.clone()),
        ]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(what, names)| match names.split_at(names.len().min(MAX_NAMES)) {
            (named, []) => format!("{what}: {}", named.join(", ")),
            (named, more) => format!("{what}: {} and {} more", named.join(", "), more.len()),
        })
    }

    /// The reply to a halt or a pause: `message`, and an error unless everything has stopped.
    pub(super) fn reply(&self, message: String) -> Result<String, String> {
        match &self.unsent[..] {
            [] if self.goals_have_ended() && self.stuck.is_empty() => Ok(message),
            [] => Err(message),
            topics => Err(format!("{message}; messages have yet to go out on {}", topics.join(", "))),
        }
    }
}

//! The goals and service calls that a run has started outside the process, as the runner sees them.

use std::task::Waker;

/// The goals and calls that outlive their leaves. Every method is called on the tick thread, and
/// must not block. Use `()` if there are none.
pub trait OutstandingWork: Send + Sync {
    /// Receives a waker. Wake it whenever [`OutstandingWork::pending`] or [`OutstandingWork::is_ready`]
    /// may have changed.
    fn attach(&self, _waker: Waker) {}

    /// Called when a run or a cleanup begins. Goals that are unconfirmed now no longer make a new goal fail.
    fn begin_run(&self) {}

    /// Whether a run may have its first tick. It must become true in bounded time.
    fn is_ready(&self) -> bool {
        true
    }

    /// The goals and calls of halted leaves that have not ended yet.
    fn pending(&self) -> Pending {
        Pending::default()
    }
}

impl OutstandingWork for () {}

/// Goals and calls that no leaf is waiting for, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pending {
    /// Goals that are being cancelled, and still have time to end.
    pub ending: Vec<String>,
    /// Goals that did not end in that time, and may still be running.
    pub unconfirmed: Vec<String>,
    /// Service calls with no reply yet, which cannot be cancelled.
    pub unanswered: Vec<String>,
}

impl Pending {
    /// Whether every goal is known to have ended.
    pub fn goals_have_ended(&self) -> bool {
        self.ending.is_empty() && self.unconfirmed.is_empty()
    }

    /// Messages that list the remaining goals and calls by name.
    pub fn sentences(&self) -> impl Iterator<Item = String> {
        const MAX_NAMES: usize = 20;
        let goals = [&self.ending[..], &self.unconfirmed].concat();
        [
            ("unconfirmed goals, which may still be running", goals),
            ("unanswered service calls", self.unanswered.clone()),
        ]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(what, names)| match names.split_at(names.len().min(MAX_NAMES)) {
            (named, []) => format!("{what}: {}", named.join(", ")),
            (named, more) => format!("{what}: {} and {} more", named.join(", "), more.len()),
        })
    }
}

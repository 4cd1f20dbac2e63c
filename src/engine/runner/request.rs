//! The request for a run, and the report of how it ended.

use std::fmt;

use super::Pending;
use crate::engine::blackboard::Blackboard;
use crate::engine::run_handle::RunHandle;
use crate::engine::tree::{Fault, Tree};
use crate::model::resources::Resources;

/// How the message of an error in a halt begins.
pub(super) const HALT_ERROR: &str = "error while halting";

/// Identifies one request, so that its caller can halt that run and no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(u64);

impl RunId {
    /// The request with this [number](RunId::number).
    pub fn from_number(number: u64) -> Self {
        Self(number)
    }

    /// Counts the requests of a runner, from 1.
    pub fn number(self) -> u64 {
        self.0
    }
}

/// What a request does when a run holds one of its resources.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum BusyPolicy {
    /// It is refused.
    #[default]
    Reject,
    /// It waits for its turn: by priority, and then by arrival.
    Queue,
    /// It halts that run, unless that has a higher priority, and starts when it has ended, cleanup included.
    Preempt,
    /// If that run has the same origin, the request takes it over: this root entry is copied into
    /// it, and the tree runs on. Otherwise the request is refused.
    ///
    /// If that tree ends without having acted on the new value, or with a root entry `response` that was
    /// made from the old one, the request's own tree runs next, and gives the result.
    Update(String),
}

impl BusyPolicy {
    /// Those that need no more than their name.
    pub(crate) const BY_NAME: [Self; 3] = [Self::Reject, Self::Preempt, Self::Queue];

    /// Its name as a `busy_policy`.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Reject => "reject",
            Self::Queue => "queue",
            Self::Preempt => "preempt",
            Self::Update(_) => "update",
        }
    }
}

/// A tree to run, and who is waiting for it.
pub struct Request {
    /// Built by [`Runner::builder`](super::Runner::builder), with its inputs set.
    pub tree: Tree,
    /// Where the request comes from, such as a service's name. It is reported to any caller that is
    /// preempted or refused because of this request.
    pub origin: String,
    /// What to do if a run holds one of its resources.
    pub policy: BusyPolicy,
    /// Whether a later request may preempt this one.
    pub preemptible: bool,
    /// Receives the run's progress and its result.
    pub caller: Box<dyn Caller>,
    /// A higher one goes first. The default is 0.
    pub priority: i64,
    /// What its caller calls it, for [`Runner::runs`](super::Runner::runs).
    pub name: Option<String>,
    /// A background run holds nothing unless its tree says so. A halt or a pause of all runs leaves it alone.
    pub is_background: bool,
    /// The run that has made this request, and waits for it. The request is refused if it would wait for that run.
    pub parent: Option<RunHandle>,
    /// About how much memory its inputs hold, which counts towards the bound of the queue.
    pub bytes: usize,
}

impl Request {
    /// A request that is refused when the runner is busy, and may itself be preempted.
    pub fn new(tree: Tree, origin: impl Into<String>, caller: impl Caller + 'static) -> Self {
        Self {
            tree,
            origin: origin.into(),
            policy: BusyPolicy::Reject,
            preemptible: true,
            caller: Box::new(caller),
            priority: 0,
            name: None,
            is_background: false,
            parent: None,
            bytes: 0,
        }
    }

    /// What the run holds.
    pub(super) fn resources(&self) -> Resources {
        self.tree.outline().resources(self.is_background)
    }

    pub(super) fn tree_id(&self) -> &str {
        self.tree.outline().tree().id()
    }

    /// Ends a request that never ran.
    pub(super) fn end_unstarted(self, result: RunResult) {
        let report = Report::new(self.tree_id(), result, 0);
        self.caller.ended(&report, self.tree.blackboard());
    }
}

/// The receiver of a run's progress and result. Every method is called on the tick thread, and must not
/// block. A closure that takes the [`Report`] implements this trait.
pub trait Caller: Send {
    /// The request was not refused, and waits for its resources. It may be called more than once.
    fn queued(&mut self) {}

    /// Whether nobody waits for the request any more. If so, it is halted instead of leaving the queue.
    fn has_left(&self) -> bool {
        false
    }

    /// The run has begun, or the request has taken over a run. It is called again if an update's own
    /// tree starts, which has another blackboard.
    fn started(&mut self) {}

    /// A tick is over.
    fn ticked(&mut self, _blackboard: &Blackboard) {}

    /// Called exactly once: when the run, its goals and its cleanup have ended, or when the
    /// request is refused or preempted.
    fn ended(self: Box<Self>, report: &Report, blackboard: &Blackboard);
}

impl<F: FnOnce(&Report) + Send> Caller for F {
    fn ended(self: Box<Self>, report: &Report, _: &Blackboard) {
        self(report);
    }
}

/// Why a run is over.
#[derive(Clone, Debug)]
pub enum RunResult {
    /// The tree returned SUCCESS.
    Success,
    /// The tree returned FAILURE. The fault names the node where the failure began.
    Failure(Fault),
    /// The tree's root was skipped.
    Skipped,
    /// The tree returned SUCCESS, but a goal that it halted may still be running. Its name is FAILURE.
    Unconfirmed,
    /// A script error, a missing input or a panic stopped the tree.
    Error(Fault),
    /// It was halted on request.
    Halted,
    /// A request from this origin preempted it.
    Preempted(String),
    /// The node could not go on with it, for this reason. Its name is ERROR.
    Aborted(String),
    /// The runner was shut down.
    Shutdown,
    /// The runner was shut down, and the run is saved, to go on after a restart.
    Suspended,
    /// It never started, for this reason.
    Refused(String),
}

impl RunResult {
    /// One word in capitals.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Success => "SUCCESS",
            Self::Failure(_) | Self::Unconfirmed => "FAILURE",
            Self::Skipped => "SKIPPED",
            Self::Error(_) | Self::Aborted(_) => "ERROR",
            Self::Halted | Self::Shutdown => "HALTED",
            Self::Suspended => "SUSPENDED",
            Self::Preempted(_) => "PREEMPTED",
            Self::Refused(_) => "REFUSED",
        }
    }

    /// A message with the cause, for the results that have one.
    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Success | Self::Skipped | Self::Halted => None,
            Self::Failure(fault) | Self::Error(fault) => Some(fault.to_string()),
            Self::Preempted(origin) => Some(format!("preempted by {origin}")),
            Self::Unconfirmed => Some("the tree succeeded, but a goal that it halted has not ended".into()),
            Self::Shutdown => Some("shutting down".into()),
            Self::Suspended => Some("shutting down; the run is saved, and comes back after a restart".into()),
            Self::Refused(reason) | Self::Aborted(reason) => Some(reason.clone()),
        }
    }
}

/// The whole outcome of a request. Displays as one human-readable line.
#[derive(Clone, Debug)]
pub struct Report {
    /// The tree's ID.
    pub tree: String,
    /// Why it is over.
    pub ending: RunResult,
    /// Error messages from ending the run: an error in a halt, or a cleanup that did not succeed.
    pub errors: Vec<String>,
    /// The goals and calls that had not ended when the run did.
    pub pending: Pending,
    /// How many times the tree was ticked, its cleanup included.
    pub ticks: u64,
}

impl Report {
    pub(crate) fn new(tree: &str, ending: RunResult, ticks: u64) -> Self {
        Self { tree: tree.into(), ending, errors: Vec::new(), pending: Pending::default(), ticks }
    }

    /// Whether the tree returned SUCCESS.
    pub fn is_success(&self) -> bool {
        matches!(self.ending, RunResult::Success)
    }

    /// Whether anything went wrong, in the tree or in ending it. A halt is no failure.
    pub(crate) fn is_failure(&self) -> bool {
        matches!(self.ending.name(), "FAILURE" | "ERROR") || !self.errors.is_empty()
    }

    /// Those of `errors` that came from halting the tree or its cleanup.
    pub(crate) fn halt_errors(&self) -> impl Iterator<Item = &String> {
        self.errors.iter().filter(|error| error.starts_with(HALT_ERROR))
    }

    /// The result's reason, the errors, and the pending goals and calls, as one message. Empty if there
    /// are none.
    pub fn reason(&self) -> String {
        let parts = self.ending.reason().into_iter().chain(self.errors.iter().cloned());
        parts.chain(self.pending.sentences()).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.tree, self.ending.name())?;
        match self.reason() {
            reason if reason.is_empty() => Ok(()),
            reason => write!(f, ": {reason}"),
        }
    }
}

//! How a run ended, and what it left on the blackboard.

use std::fmt;
use std::sync::Arc;

use super::expect::ExpectedEntries;
use crate::engine::blackboard::{Blackboard, SharedEntries};
use crate::engine::runner::{Report, RunResult};
use crate::engine::tree::{Status, Tree};
use crate::model::value::{Path, Type, Value};

/// How a tree ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TreeOutcome {
    /// The root's last answer. It is RUNNING if the run was stopped at its time limit.
    Answered(Status),
    Halted,
    Error,
    Preempted,
    Refused,
    /// The request was still waiting at the time limit.
    Queued,
    /// The node crashed, and the run was not durable.
    Lost,
}

/// How a tree ended, and why.
pub(super) struct TreeResult {
    pub outcome: TreeOutcome,
    reason: Option<String>,
}

/// The value of an expected entry, or why it cannot have one.
pub(super) type FoundEntry = Result<Option<Value>, String>;

/// All that expectations need of a run that is over, but for its calls.
pub(super) struct FinalState {
    pub ending: TreeResult,
    pub cleanup: Option<TreeResult>,
    /// The errors of halting the tree, which leave the outcome as it is.
    pub halt_errors: Vec<String>,
    /// Whether the run ended with a goal that may still be running.
    pub has_unconfirmed_goal: bool,
    /// The innermost node that is RUNNING.
    pub running: Option<String>,
    pub entries: Vec<FoundEntry>,
    /// What the client of its endpoint got.
    pub response: Option<Value>,
}

/// The keys of some expected entries, and where the `$` entries are.
pub(super) struct ExpectedKeys(Vec<String>, Arc<SharedEntries>);

impl ExpectedKeys {
    pub fn new(expected: &ExpectedEntries, shared: &Arc<SharedEntries>) -> Self {
        Self(expected.iter().map(|(key, _)| key.clone()).collect(), shared.clone())
    }

    pub fn follow(&mut self, shared: &Arc<SharedEntries>) {
        self.1 = shared.clone();
    }

    /// Their values now. A run's `blackboard` has only the `$` entries that it names, and those may be old.
    pub fn find(&self, blackboard: &Blackboard) -> Vec<FoundEntry> {
        let mut shared = Blackboard::default();
        let copied = self.1.all().into_iter().try_for_each(|(key, value)| shared.set(&key, value));
        let find = |key: &String| match &copied {
            _ if !Path::names_shared(key) => entry(blackboard, key),
            Ok(()) => entry(&shared, key),
            Err(error) => Err(format!("{error:#}")),
        };
        self.0.iter().map(find).collect()
    }
}

impl TreeOutcome {
    pub const ALL: [Self; 10] = [
        Self::Answered(Status::Success),
        Self::Answered(Status::Failure),
        Self::Answered(Status::Running),
        Self::Answered(Status::Skipped),
        Self::Halted,
        Self::Error,
        Self::Preempted,
        Self::Refused,
        Self::Queued,
        Self::Lost,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Answered(status) => status.name(),
            Self::Halted => "HALTED",
            Self::Error => "ERROR",
            Self::Preempted => "PREEMPTED",
            Self::Refused => "REFUSED",
            Self::Queued => "QUEUED",
            Self::Lost => "LOST",
        }
    }
}

impl TreeResult {
    fn new(result: &RunResult, more: impl IntoIterator<Item = String>) -> Self {
        let outcome = TreeOutcome::ALL.into_iter().find(|outcome| outcome.name() == result.name());
        let reasons: Vec<_> = result.reason().into_iter().chain(more).collect();
        Self {
            outcome: outcome.unwrap_or(TreeOutcome::Error),
            reason: (!reasons.is_empty()).then(|| reasons.join("; ")),
        }
    }
}

impl fmt::Display for TreeResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.outcome.name())?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

impl FinalState {
    pub fn ended(
        report: &Report,
        blackboard: &Blackboard,
        cleanup: Option<RunResult>,
        keys: &ExpectedKeys,
    ) -> Self {
        let Report { ending, pending, .. } = report;
        let halt_errors: Vec<_> = report.halt_errors().cloned().collect();
        let goals = pending.sentences().take((!pending.goals_have_ended()).into());
        Self {
            ending: TreeResult::new(ending, halt_errors.iter().cloned().chain(goals)),
            cleanup: cleanup.map(|cleanup| TreeResult::new(&cleanup, None)),
            halt_errors,
            has_unconfirmed_goal: !pending.goals_have_ended(),
            ..Self::new(TreeOutcome::Error, blackboard, keys)
        }
    }

    /// For a run that has not ended.
    pub fn running(tree: &Tree, keys: &ExpectedKeys) -> Self {
        let statuses = tree.statuses();
        let running =
            tree.outline().nodes().filter(|node| statuses[node.id.index()] == Status::Running).last();
        Self {
            running: running.map(|node| node.to_string()),
            ..Self::new(TreeOutcome::Answered(Status::Running), tree.blackboard(), keys)
        }
    }

    pub fn new(outcome: TreeOutcome, blackboard: &Blackboard, keys: &ExpectedKeys) -> Self {
        Self {
            ending: TreeResult { outcome, reason: None },
            cleanup: None,
            halt_errors: Vec::new(),
            has_unconfirmed_goal: false,
            running: None,
            entries: keys.find(blackboard),
            response: None,
        }
    }

    /// Notes an endpoint's reply. With an `error`, the client was told of no success.
    pub fn add_reply(&mut self, (response, error): (Value, Option<String>)) {
        self.response = Some(response);
        if error.is_some() {
            self.ending = TreeResult { outcome: TreeOutcome::Error, reason: error };
        }
    }
}

/// A field that a message's type does not have is a mistake, and not merely unset.
fn entry(blackboard: &Blackboard, key: &str) -> FoundEntry {
    let (value, path) = (blackboard.get(key), Path::parse(key).map_err(|error| error.to_string())?);
    let Some(whole) = blackboard.get(path.key).filter(|_| value.is_none()) else { return Ok(value) };
    for depth in 0..path.steps.len() {
        let part = whole.at(&path.steps[..depth]).ok();
        let ty = part.as_deref().and_then(Value::as_record).map(|record| record.record_type());
        if let Some(ty) = ty.filter(|ty| !ty.name.is_empty()) {
            let field =
                path.steps[depth..].iter().try_fold(Type::Record(ty.clone()), |ty, step| ty.step(step));
            field.map_err(|error| format!("`{key}`: {error}"))?;
        }
    }
    Ok(None)
}

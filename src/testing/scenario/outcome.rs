//! How a run ended, and what it left on the blackboard.

use std::fmt;

use crate::engine::blackboard::Blackboard;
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
}

/// How a tree ended, and why.
pub(super) struct TreeResult {
    pub outcome: TreeOutcome,
    reason: Option<String>,
}

/// All that expectations need of a run that is over, but for its calls.
pub(super) struct FinalState {
    pub ending: TreeResult,
    pub cleanup: Option<TreeResult>,
    /// The errors of halting the tree, which leave the outcome as it is.
    pub halt_errors: Vec<String>,
    /// The innermost node that is RUNNING.
    pub running: Option<String>,
    /// The value of each expected entry, or why it cannot have one.
    pub entries: Vec<Result<Option<Value>, String>>,
}

impl TreeOutcome {
    pub const ALL: [Self; 6] = [
        Self::Answered(Status::Success),
        Self::Answered(Status::Failure),
        Self::Answered(Status::Running),
        Self::Answered(Status::Skipped),
        Self::Halted,
        Self::Error,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Answered(status) => status.name(),
            Self::Halted => "HALTED",
            Self::Error => "ERROR",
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
    /// A run with no `report` has not ended.
    pub fn new(tree: &Tree, report: Option<&Report>, cleanup: Option<RunResult>, keys: &[String]) -> Self {
        let statuses = tree.statuses();
        let running =
            tree.outline().nodes().filter(|node| statuses[node.id.index()] == Status::Running).last();
        let halt_errors: Vec<_> = report.into_iter().flat_map(Report::halt_errors).cloned().collect();
        let ending = match report {
            Some(Report { ending, pending, .. }) => {
                let goals = pending.sentences().take((!pending.goals_have_ended()).into());
                TreeResult::new(ending, halt_errors.iter().cloned().chain(goals))
            }
            None => TreeResult { outcome: TreeOutcome::Answered(Status::Running), reason: None },
        };
        Self {
            ending,
            cleanup: cleanup.map(|cleanup| TreeResult::new(&cleanup, None)),
            halt_errors,
            running: running.map(|node| node.to_string()),
            entries: keys.iter().map(|key| entry(tree.blackboard(), key)).collect(),
        }
    }
}

/// A field that a message's type does not have is a mistake, and not merely unset.
fn entry(blackboard: &Blackboard, key: &str) -> Result<Option<Value>, String> {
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

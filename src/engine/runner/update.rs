//! A request that takes over a run, and the second run for one that came too late.

use super::context::RunnerContext;
use super::queue::Candidate;
use super::run::Run;
use super::{BusyPolicy, Report, RunResult};
use crate::engine::tree::Tree;

/// The root entry that a caller's reply is made from.
const RESPONSE: &str = "response";

/// The tree of the latest update, which has not been ticked.
#[derive(Default)]
pub(super) enum UpdateTree {
    #[default]
    None,
    /// The run may still act on the update.
    InReserve(Box<Tree>),
    /// The run has ended without doing so. This tree starts when the run's goals and cleanup have ended.
    Due(Box<Tree>),
}

impl UpdateTree {
    /// The run's tree has ended by itself. Unless it acted on the update, the update's own tree is due.
    pub fn decide(&mut self, ended: &Tree, result: &RunResult) {
        if let Self::InReserve(tree) = std::mem::take(self)
            && matches!(result, RunResult::Success | RunResult::Failure(_) | RunResult::Skipped)
            && !ended.has_acted_on_updates(RESPONSE)
        {
            *self = Self::Due(tree);
        }
    }

    pub fn is_due(&self) -> bool {
        matches!(self, Self::Due(_))
    }
}

/// Transfers `run` to the caller of `request`, and copies in the blackboard entry that its policy names.
pub(super) fn take_over(
    run: &mut Run,
    candidate: Candidate,
    preempted: RunResult,
    context: &mut RunnerContext,
) {
    let Candidate { id, request, .. } = candidate;
    if let BusyPolicy::Update(key) = &request.policy
        && !run.update.is_due()
        && let Some(value) = request.tree.blackboard().get(key)
        && let Err(error) = run.request.tree.update(key, value)
    {
        return request.end_unstarted(RunResult::Refused(format!("{error:#}")));
    }
    context.unlist(std::mem::replace(&mut run.id, id));
    (run.request.priority, run.request.name, run.request.parent) =
        (request.priority, request.name, request.parent);
    context.list_running(id, &run.request, run.phase());
    run.update = match run.update {
        UpdateTree::Due(_) => UpdateTree::Due(request.tree.into()),
        _ => UpdateTree::InReserve(request.tree.into()),
    };
    let report = Report::new(run.request.tree_id(), preempted, run.ticks());
    std::mem::replace(&mut run.request.caller, request.caller).ended(&report, run.request.tree.blackboard());
    run.request.caller.started();
}

//! When cleanups run, as the nodes inside them and the servers see it.

use super::requests::stuck_bodies;
use super::{Finding, require};
use crate::engine::runner::Phase;
use crate::engine::tree::Status;
use crate::testing::faults::history::{Fact, History, Moment, NEVER};
use crate::testing::faults::schedule::{NodeCommand, Setup};
use crate::testing::faults::trees::{LeafKind, SectionRole};

/// The cleanup of a subtree that has failed or was halted, until it has ended.
struct OwedCleanup {
    run: usize,
    subtree: usize,
    has_begun: bool,
}

/// The run and the subtree whose cleanup becomes due with `fact`.
fn makes_due(fact: &Fact) -> Option<(usize, usize)> {
    match *fact {
        Fact::SectionEnded {
            run,
            role: SectionRole::Subtree(subtree),
            status: Status::Failure | Status::Idle,
        } => Some((run, subtree)),
        _ => None,
    }
}

/// Whether a subtree's cleanup of `run` is due at some moment between two.
pub fn has_due_cleanup(history: &History, run: usize, from: Moment, to: Moment) -> bool {
    let due = history.since(0).take(to).filter(|(_, it)| makes_due(it).is_some_and(|(it, _)| it == run));
    let ended = history.since(0).take(from).filter(|(_, it)| {
        matches!(**it, Fact::SectionEnded { run: it, role: SectionRole::CleanupOf(_), .. } if it == run)
    });
    due.count() > ended.count()
}

pub fn run_once_and_in_order(history: &History, _: &Setup) -> Finding {
    let (places, mut owed, mut failed) = (&history.trees.subtrees, Vec::<OwedCleanup>::new(), Vec::new());
    let is_inside = |inner: usize, outer: usize| {
        std::iter::successors(places[inner].subtree, |it| places[*it].subtree).any(|it| it == outer)
    };
    for (moment, fact) in history.since(0) {
        let first = |run: usize, test: &dyn Fn(&OwedCleanup) -> bool| {
            owed.iter().find(|it| it.run == run && test(it)).map(|it| it.subtree)
        };
        match *fact {
            Fact::SectionBegan { run, role: SectionRole::Subtree(subtree) } => {
                let other = first(run, &|it| it.subtree == subtree);
                require!(
                    other.is_none(),
                    moment,
                    "subtree {subtree} begins again before its cleanup has ended"
                );
            }
            Fact::SectionBegan { run, role: SectionRole::CleanupOf(subtree) } => {
                let depth = places[subtree].depth;
                let other = first(run, &|it| {
                    let its_depth = places[it.subtree].depth;
                    is_inside(it.subtree, subtree) || its_depth > depth || its_depth == depth && it.has_begun
                });
                require!(
                    other.is_none(),
                    moment,
                    "the cleanup of {subtree} does not wait for that of {other:?}"
                );
                match owed.iter_mut().find(|it| (it.run, it.subtree) == (run, subtree)) {
                    Some(cleanup) => cleanup.has_begun = true,
                    None => require!(false, moment, "the cleanup of {subtree} runs, and is not due"),
                }
            }
            Fact::SectionEnded { run, role: SectionRole::CleanupOf(subtree), status } => {
                owed.retain(|it| (it.run, it.subtree) != (run, subtree));
                failed.extend((status != Status::Success).then_some(run));
            }
            Fact::SectionBegan { run, role: SectionRole::MainCleanup }
            | Fact::Entered { run, phase: Phase::Idle, .. } => {
                let other = first(run, &|_| true);
                require!(
                    other.is_none(),
                    moment,
                    "run {run} goes on to its end without the cleanup of {other:?}"
                );
                let hides_failure =
                    matches!(fact, Fact::Entered { result: "SUCCESS", .. }) && failed.contains(&run);
                require!(!hides_failure, moment, "run {run} succeeds, though a cleanup did not");
            }
            Fact::GoalSent { goal, attempt } => {
                let attempt = &history.attempts[attempt];
                let waits = matches!(attempt.leaf.kind, LeafKind::SendGoal { waits: true, .. });
                let other =
                    first(attempt.run, &|it| waits && places[it.subtree].depth >= attempt.place.depth);
                require!(other.is_none(), moment, "goal {goal} does not wait for the cleanup of {other:?}");
            }
            _ => owed.extend(makes_due(fact).map(|(run, subtree)| OwedCleanup {
                run,
                subtree,
                has_begun: false,
            })),
        }
    }
    Ok(())
}

pub fn wait_for_threads(history: &History, setup: &Setup) -> Finding {
    let shutdown = history.next(0, |it| matches!(it, Fact::Requested { command: NodeCommand::Shutdown, .. }));
    for (moment, fact) in history.since(0).take(shutdown) {
        // The rest of the tree goes on while a subtree's cleanup waits, and may halt more.
        let (run, due) = match *fact {
            Fact::SectionBegan { run, role: SectionRole::MainCleanup } => (run, NEVER),
            Fact::SectionBegan { run, role: SectionRole::CleanupOf(subtree) } => {
                (run, history.last(moment, |it| makes_due(it) == Some((run, subtree))).map_or(0, |it| it.0))
            }
            _ => continue,
        };
        for (halted, _) in stuck_bodies(history, moment).filter(|(_, other)| *other == run) {
            let has_waited = history.time(moment) >= history.time(halted) + setup.server_timeout;
            require!(
                has_waited || history.time(halted) > history.time(due),
                moment,
                "the cleanup starts beside a halted body"
            );
        }
    }
    Ok(())
}

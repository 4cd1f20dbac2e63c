//! What the servers see of the goals of a node that was killed.

use super::{Finding, require};
use crate::testing::faults::Millis;
use crate::testing::faults::history::{Fact, History, NEVER};
use crate::testing::faults::schedule::{PeerFault, ScheduleStep, Setup};

/// From the healing: time for the slowest server to accept a goal, and for the next cancel to reach it.
const CANCEL_TIME: Millis = 25_000;

/// A watchdog sees to that, and so does a restarted node that stays up.
pub fn goals_are_cancelled(history: &History, _: &Setup) -> Finding {
    let healed = history.next(0, |it| matches!(it, Fact::Healed));
    let is_crash = |it: &Fact| matches!(it, Fact::Crashed { .. });
    let takeovers = history.since(0).take(healed).filter(|(moment, fact)| match fact {
        Fact::Crashed { has_watchdog } => *has_watchdog,
        Fact::Restarted => !history.any(*moment, NEVER, is_crash),
        _ => false,
    });
    for (moment, _) in takeovers {
        for (number, goal) in history.goals.iter().enumerate().filter(|(_, goal)| goal.outlives(moment)) {
            let stopped = history.time(goal.stopping.min(goal.ended).min(goal.written_off));
            require!(
                stopped <= history.time(healed) + CANCEL_TIME,
                moment,
                "goal {number} is left, and runs on"
            );
        }
    }
    Ok(())
}

/// A goal that was written off, or that ran on several servers, is not followed across a restart.
pub fn none_is_left_running(history: &History, _: &Setup) -> Finding {
    let end = history.facts.len() - 1;
    let left = history
        .goals
        .iter()
        .position(|goal| goal.outlives(end) || goal.copies > 0 && is_last_nodes(history, goal.sent));
    require!(left.is_none(), end, "goal {left:?} is still running");
    Ok(())
}

fn is_last_nodes(history: &History, moment: usize) -> bool {
    !history.any(moment, NEVER, |it| matches!(it, Fact::Crashed { .. }))
}

/// Only a server that has ended can call for an acknowledge, and after that a halt succeeds.
pub fn the_node_is_not_stuck(history: &History, _: &Setup) -> Finding {
    let recovered = history.next(0, |it| matches!(it, Fact::Recovered));
    for (number, goal) in history.goals.iter().enumerate().filter(|(_, it)| it.written_off != NEVER) {
        let is_end = |it: &Fact| {
            matches!(it, Fact::Step(ScheduleStep::Fault { name, fault: PeerFault::Exit | PeerFault::Kill, .. })
                if *name == history.leaf_of(goal).name)
        };
        let is_right = goal.written_off < recovered || history.any(0, NEVER, is_end);
        require!(
            is_right,
            goal.written_off,
            "goal {number} needs an acknowledge, though no server has ended"
        );
    }
    let exited = history.last(NEVER, |it| matches!(it, Fact::NodeExited { .. }));
    let has_exited = exited.is_some_and(|(moment, _)| is_last_nodes(history, moment));
    let is_ok = history.requests.last().is_some_and(|halt| halt.is_ok);
    require!(
        is_ok || has_exited,
        recovered,
        "a halt still fails, long after the faults and after an acknowledge"
    );
    Ok(())
}

pub fn only_own_goals_are_named(history: &History, _: &Setup) -> Finding {
    let moment = history.next(0, |it| matches!(it, Fact::AskedAboutUnknownGoal));
    require!(moment == NEVER, moment, "a request names a goal that is not the node's");
    Ok(())
}

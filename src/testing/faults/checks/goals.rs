//! What the servers see of goals. One that reached several servers is checked only for its eventual end.

use super::{Finding, require};
use crate::comms::transport::GoalStatus;
use crate::engine::tree::Status;
use crate::testing::faults::Millis;
use crate::testing::faults::driver::RECOVERY_TICK;
use crate::testing::faults::history::{Fact, GoalRecord, History, Moment, NEVER};
use crate::testing::faults::schedule::Setup;
use crate::testing::faults::trees::{LeafKind, SectionRole};

/// A server's queue is short, so this many cancels go out at once, and the next may wait this long.
const AT_ONCE: usize = 8;
const TURN: Millis = 500;

/// When a goal stopped being wanted.
pub fn halted_at(history: &History, goal: &GoalRecord) -> Moment {
    let paused = match history.leaf_of(goal).kind {
        LeafKind::SendGoal { on_pause: "finish", .. } => NEVER,
        _ => history.next(goal.sent, |fact| fact.pauses(history.run_of(goal))),
    };
    history.attempts[goal.attempt].ended.min(goal.first_cancel).min(paused)
}

pub fn write_offs_are_of_absent_servers(history: &History, _: &Setup) -> Finding {
    for (number, goal) in history.goals.iter().enumerate() {
        let moment = goal.written_off;
        if moment != NEVER && goal.receivers == 1 && goal.started < moment && moment < goal.ended {
            let graph = history
                .last(moment, |it| matches!(it, Fact::InGraph { peer, .. } if Some(*peer) == goal.peer));
            let is_listed = matches!(graph, Some((_, Fact::InGraph { is_listed: true, .. })));
            require!(!is_listed, moment, "goal {number} was written off, though its server is in the graph");
        }
    }
    Ok(())
}

pub fn cancels_are_prompt(history: &History, _: &Setup) -> Finding {
    for (number, goal) in history.goals.iter().enumerate() {
        let halted = halted_at(history, goal);
        if !goal.outlives(halted) {
            continue;
        }
        let is_sign_of_life = |fact: &Fact| match *fact {
            Fact::AcceptanceDelivered { goal } => goal == number,
            Fact::InGraph { peer, is_listed, .. } => is_listed && Some(peer) == goal.peer,
            _ => false,
        };
        let is_ours = |fact: &Fact| matches!(fact, Fact::CancelSent { goal } if *goal == number);
        let end = goal.stopping.min(goal.ended);
        let signs = history
            .since(halted)
            .take_while(|(moment, _)| *moment < end)
            .filter(|(_, it)| is_sign_of_life(it));
        for cause in [halted].into_iter().chain(signs.map(|(moment, _)| moment)) {
            // A status may have shown the acceptance first, and a cancel has then gone out already.
            let is_acceptance = matches!(history.facts[cause].1, Fact::AcceptanceDelivered { .. });
            let time = history.time(cause);
            let from =
                if is_acceptance { goal.started } else { history.facts.partition_point(|it| it.0 < time) };
            let sent = history.time(history.next(from, is_ours).min(end));
            if sent > time {
                let is_rival = |(at, fact): &&(Millis, Fact)| {
                    (time.saturating_sub(TURN)..=sent).contains(at) && matches!(fact, Fact::CancelSent { .. })
                };
                let allowed = TURN * (history.facts.iter().filter(is_rival).count() / AT_ONCE) as Millis;
                require!(sent <= time + allowed, cause, "goal {number} was not cancelled");
            }
        }
    }
    Ok(())
}

pub fn none_is_left_running(history: &History, _: &Setup) -> Finding {
    for (number, goal) in history.goals.iter().enumerate() {
        require!(goal.copies == 0, history.facts.len() - 1, "goal {number} is still running");
    }
    Ok(())
}

/// Whether a goal of `attempt` must not go out while `goal` is halted and has not ended.
pub fn could_collide(history: &History, goal: &GoalRecord, attempt: usize) -> bool {
    let (old, new) = (&history.attempts[goal.attempt], &history.attempts[attempt]);
    let holds_nothing = |run: usize| history.requests[run].held == 0;
    history.are_related(old.run, new.run)
        || (holds_nothing(old.run) || holds_nothing(new.run)) && old.leaf.name == new.leaf.name
}

pub fn motions_do_not_overlap(history: &History, _: &Setup) -> Finding {
    let waits =
        |goal: &&GoalRecord| matches!(history.leaf_of(goal).kind, LeafKind::SendGoal { waits: true, .. });
    for (number, old) in history.goals.iter().enumerate().filter(|(_, goal)| waits(goal)) {
        let resends = matches!(history.leaf_of(old).kind, LeafKind::SendGoal { resends: true, .. });
        for new in history.goals[number + 1..].iter().take_while(|new| old.outlives(new.sent)).filter(waits) {
            let replaces = resends && new.attempt == old.attempt;
            require!(
                replaces || !could_collide(history, old, new.attempt) || new.sent < halted_at(history, old),
                new.sent,
                "halted goal {number} has not ended"
            );
        }
    }
    Ok(())
}

pub fn results_are_true(history: &History, _: &Setup) -> Finding {
    for (moment, fact) in history.since(0) {
        let Fact::Ticked { attempt, status, output, feedback, .. } = *fact else { continue };
        let is_success = status == Status::Success;
        match history.attempts[attempt].leaf.kind {
            LeafKind::SendGoal { .. } => {
                for goal in output.into_iter().chain(feedback) {
                    let is_own = history.goals.get(goal).is_some_and(|goal| goal.attempt == attempt);
                    require!(is_own, moment, "attempt {attempt} has an output of goal {goal}");
                }
                let last = history.goals.iter().rposition(|goal| goal.attempt == attempt);
                let has_succeeded = |it: &Fact| matches!(*it, Fact::GoalEnded { goal, status: GoalStatus::Succeeded, .. } if Some(goal) == last);
                let is_true = || output == last && history.last(moment, has_succeeded).is_some();
                require!(
                    !is_success || is_true(),
                    moment,
                    "attempt {attempt} succeeded, but its last goal did not"
                );
            }
            LeafKind::CallService | LeafKind::CachedCall { .. } if status != Status::Running => {
                let is_own = output.map_or(!is_success, |call| history.calls[call] == attempt);
                require!(is_own, moment, "attempt {attempt} has the reply {output:?}");
            }
            LeafKind::ReadTopic { .. } | LeafKind::WaitForMessage | LeafKind::NextMessage
                if status != Status::Running =>
            {
                require!(
                    output.is_some() == is_success,
                    moment,
                    "attempt {attempt} has the message {output:?}"
                );
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn successes_are_not_repeated(history: &History, _: &Setup) -> Finding {
    for (number, goal) in history.goals.iter().enumerate() {
        let resends = matches!(history.leaf_of(goal).kind, LeafKind::SendGoal { resends: true, .. });
        if goal.receivers == 1 && goal.status == GoalStatus::Succeeded && !resends {
            let again = history.goals[number + 1..].iter().find(|other| other.attempt == goal.attempt);
            require!(
                again.is_none(),
                again.map_or(0, |it| it.sent),
                "goal {number} succeeded, and was sent again"
            );
        }
    }
    Ok(())
}

/// A leaf whose goal has ended, or whose call was made, returns while its tree is ticked.
pub fn leaves_learn_of_the_end(history: &History, setup: &Setup) -> Finding {
    let (healed, recovered) = (
        history.next(0, |it| matches!(it, Fact::Healed)),
        history.next(0, |it| matches!(it, Fact::Recovered)),
    );
    let waiting =
        history.attempts.iter().enumerate().filter(|(_, it)| it.started < healed && recovered < it.ended);
    for (number, attempt) in waiting {
        let goal = history.goals.iter().rfind(|goal| goal.attempt == number);
        let has_cause = match attempt.leaf.kind {
            LeafKind::SendGoal { .. } => goal.is_some_and(|goal| {
                let since = if goal.started == NEVER { goal.sent } else { goal.ended };
                goal.receivers > 1
                    || history.time(since) + setup.server_timeout + 2 * RECOVERY_TICK
                        > history.time(recovered)
                    || since > healed
            }),
            LeafKind::CallService => false,
            _ => true,
        };
        // A goal waits for as long as its run has cleanups to do.
        let is_held = || {
            let is_cleanup = |it: &Fact| matches!(*it, Fact::SectionEnded { run, role: SectionRole::CleanupOf(_), .. } if run == attempt.run);
            matches!(attempt.leaf.kind, LeafKind::SendGoal { waits: true, .. })
                && history.any(healed, recovered, is_cleanup)
        };
        require!(has_cause || is_held(), recovered, "attempt {number} is still waiting");
    }
    Ok(())
}

//! What runs that go on side by side must not do to each other.

use super::cleanups::has_due_cleanup;
use super::goals::{could_collide, halted_at};
use super::{Finding, require};
use crate::engine::runner::Phase;
use crate::testing::faults::Millis;
use crate::testing::faults::driver::RECOVERY_TICK;
use crate::testing::faults::history::{Fact, GoalRecord, History, Moment, NEVER};
use crate::testing::faults::requests::RequestRecord;
use crate::testing::faults::schedule::{NodeCommand, PeerFault, RosName, ScheduleStep, Setup};
use crate::testing::faults::trees::LeafKind;

/// With no fault, the node has learnt of a goal's end after this long.
const NEWS_TIME: Millis = 2000;
/// This many goals may await their acceptance at once.
const AT_ONCE: usize = 8;
/// The shortest and the longest wait before a background tree is restarted.
const BACKOFF: [Millis; 2] = [100, 5000];

/// That includes a request that is refused or only offered, which is for no run.
pub fn commands_touch_only_their_runs(history: &History, _: &Setup) -> Finding {
    for (number, request) in history.requests.iter().enumerate() {
        for (moment, fact) in history.since(request.taken).take_while(|(moment, _)| *moment < request.handled)
        {
            let run = match *fact {
                Fact::LeafHalted { attempt } => history.attempts[attempt].run,
                Fact::CancelSent { goal } => history.run_of(&history.goals[goal]),
                Fact::Entered { run, .. } | Fact::SectionEnded { run, .. } | Fact::BodyHalted { run, .. } => {
                    run
                }
                _ => continue,
            };
            let is_new = history.requests[run].began > request.taken;
            require!(is_new || history.is_for(number, run), moment, "request {number} causes {fact:?}");
        }
    }
    Ok(())
}

/// The first fault, after which the node may be in doubt about any goal or server.
fn first_fault(history: &History) -> Moment {
    let mut servers = [0; RosName::ALL.len()];
    let is_fault = |(_, fact): &(Moment, &Fact)| match **fact {
        Fact::Spawned { name, .. } => std::mem::replace(&mut servers[name as usize], 1) > 0,
        Fact::Step(
            ScheduleStep::Reconnect(_) | ScheduleStep::Fault { fault: PeerFault::OtherFloods, .. },
        ) => true,
        Fact::Lost { .. } | Fact::Reachable { .. } | Fact::Overflowed { .. } => true,
        _ => false,
    };
    history.since(0).find(is_fault).map_or(NEVER, |(moment, _)| moment)
}

pub fn goals_are_not_held_up(history: &History, setup: &Setup) -> Finding {
    let first_fault = first_fault(history);
    let healed = history.time(history.next(0, |it| matches!(it, Fact::Healed)));
    for (number, attempt) in history.attempts.iter().enumerate() {
        let LeafKind::SendGoal { waits, .. } = attempt.leaf.kind else { continue };
        let may_block = |goal: &GoalRecord, moment: Moment| {
            waits && could_collide(history, goal, number) && halted_at(history, goal) < moment
        };
        if let Some((_, Fact::Ticked { error: Some(error), .. })) = history.facts.get(attempt.ended)
            && &**error == "busy"
        {
            let has_cause =
                history.goals.iter().any(|goal| goal.attempt == number || may_block(goal, attempt.ended))
                    || has_due_cleanup(history, attempt.run, attempt.started, attempt.ended);
            require!(has_cause, attempt.ended, "attempt {number} is busy with nothing that concerns it");
        }

        // With no fault and a server that has taken a goal, it goes out at the next tick at the latest. A run
        // may wait a period more for that, to tick together with the others.
        let time = history.time(attempt.started);
        let period = if time + 2 * setup.tick_period < healed { setup.tick_period } else { RECOVERY_TICK };
        let later = history.facts.partition_point(|(other, _)| *other <= time + 2 * period);
        if setup.late_bodies > 0 || first_fault < later || attempt.ended < later {
            continue;
        }
        let is_recent = |moment: Moment| history.time(moment) + NEWS_TIME > time;
        let earlier = || history.goals.iter().take_while(|goal| goal.sent < later);
        let same_server = || earlier().filter(|goal| history.leaf_of(goal).name == attempt.leaf.name);
        let has_cause = earlier()
            .any(|goal| goal.attempt == number || is_recent(goal.ended) && may_block(goal, later))
            || same_server().all(|goal| goal.started > attempt.started)
            || same_server().filter(|goal| is_recent(goal.started)).count() >= AT_ONCE
            || history.any(attempt.started, later, |it| it.pauses(attempt.run))
            || waits && has_due_cleanup(history, attempt.run, attempt.started, later);
        require!(has_cause, attempt.started, "attempt {number} sends no goal");
    }
    Ok(())
}

/// The halt of a run with no cleanup succeeds at once, unless that or a related run has left something.
pub fn halts_are_not_held_up(history: &History, _: &Setup) -> Finding {
    for (number, halt) in history.requests.iter().enumerate() {
        let (NodeCommand::Halt(_), Some(run)) = (halt.command, halt.run) else { continue };
        let has_cause = history.any(0, halt.replied, |fact| match *fact {
            Fact::GoalSent { attempt, .. } => history.are_related(run, history.attempts[attempt].run),
            Fact::LeafStarted { attempt, run: other, .. } => {
                history.are_related(run, other) && history.attempts[attempt].leaf.kind == LeafKind::Publish
            }
            // What a catch branch starts during a halt is left to finish.
            Fact::LeafHalted { attempt } => {
                let attempt = &history.attempts[attempt];
                attempt.run == run && history.time(attempt.started) == history.time(attempt.ended)
            }
            Fact::BodyHalted { run: other, .. } | Fact::Thrown { run: other } => {
                history.are_related(run, other)
            }
            Fact::Entered { run: other, phase: Phase::CleaningUp, .. } => other == run,
            _ => false,
        });
        let is_prompt = halt.is_ok && history.time(halt.replied) == history.time(halt.asked);
        let has_cause = || has_cause || has_due_cleanup(history, run, 0, halt.replied);
        require!(
            is_prompt || has_cause(),
            halt.asked,
            "halt {number} is held up by a run that shares nothing"
        );
    }
    Ok(())
}

pub fn background_trees_are_restarted(history: &History, _: &Setup) -> Finding {
    let last = history
        .next(0, |it| matches!(it, Fact::Recovered | Fact::Requested { command: NodeCommand::Shutdown, .. }));
    for (run, request) in history.requests.iter().enumerate().filter(|(_, it)| it.is_background) {
        let mut later = history.requests.iter().enumerate().skip(run + 1);
        let is_halt = |(number, it): &(usize, &RequestRecord)| {
            matches!(it.command, NodeCommand::Halt(_)) && history.is_for(*number, run)
        };
        let ended = match request.began {
            NEVER => later.clone().find(is_halt).map_or(NEVER, |(_, halt)| halt.taken),
            _ => request.ended,
        };
        let again = later.find(|(_, it)| it.command == request.command).map_or(NEVER, |(_, it)| it.asked);
        let [earliest, latest] = BACKOFF.map(|wait| history.time(ended) + wait);
        require!(again == NEVER || history.time(again) >= earliest, again, "run {run} is followed too soon");
        require!(history.time(again.min(last)) <= latest, ended, "run {run} ends, and is not restarted");
    }
    Ok(())
}

pub fn no_write_is_lost(history: &History, _: &Setup) -> Finding {
    let mut writes = 0;
    for (moment, fact) in history.since(0) {
        if let Fact::Counted(count) = *fact {
            require!(count == writes, moment, "`$count` is {count} after {writes} writes");
            writes += 1;
        }
    }
    Ok(())
}

//! Whether the node's replies are true.

use super::{Finding, require};
use crate::engine::runner::SHUTDOWN_TIME;
use crate::engine::tree::Status;
use crate::testing::faults::Millis;
use crate::testing::faults::history::{Fact, History, Moment, NEVER};
use crate::testing::faults::requests::RequestRecord;
use crate::testing::faults::schedule::{NodeCommand, Setup};
use crate::testing::faults::trees::LeafKind;

/// The requests that have succeeded, with their numbers.
fn successes(history: &History) -> impl Iterator<Item = (usize, &RequestRecord)> {
    history.requests.iter().enumerate().filter(|(_, request)| request.is_ok)
}

/// The attempt that a goal, call or message is from.
fn sender(fact: &Fact) -> Option<usize> {
    match *fact {
        Fact::GoalSent { attempt, .. } | Fact::CallSent { attempt, .. } | Fact::MessageSent { attempt } => {
            Some(attempt)
        }
        _ => None,
    }
}

/// The bodies that have not returned at `moment`: when each was halted, and its run.
pub fn stuck_bodies(history: &History, moment: Moment) -> impl Iterator<Item = (Moment, usize)> {
    history.since(0).take(moment).filter_map(move |(halted, fact)| {
        let Fact::BodyHalted { run, body } = *fact else { return None };
        let returns = |it: &Fact| {
            matches!(it, Fact::BodyReturned { body: other } if *other == body)
                || matches!(it, Fact::Crashed { .. })
        };
        (!history.any(halted, moment, returns)).then_some((halted, run))
    })
}

pub fn halts_are_true(history: &History, _: &Setup) -> Finding {
    for (halt, request) in successes(history).filter(|(_, it)| matches!(it.command, NodeCommand::Halt(_))) {
        let (replied, is_meant) = (request.replied, |run: usize| history.is_for(halt, run));
        for (number, goal) in history.goals.iter().enumerate() {
            let is_left = goal.outlives(replied) && is_meant(history.run_of(goal));
            require!(!is_left, replied, "goal {number} has not ended");
        }
        let is_stuck = stuck_bodies(history, replied).any(|(_, run)| history.answers_for(halt, run));
        require!(!is_stuck, replied, "a halted body has not returned");
        for (moment, fact) in history.since(replied) {
            let run = match *fact {
                Fact::RunStarted { request: run } | Fact::RunBegan { run } => Some(run),
                _ => sender(fact).map(|attempt| history.attempts[attempt].run),
            };
            require!(!run.is_some_and(is_meant), moment, "{fact:?}");
        }
    }
    Ok(())
}

pub fn pauses_are_true(history: &History, _: &Setup) -> Finding {
    for (pause, request) in successes(history).filter(|(_, it)| matches!(it.command, NodeCommand::Pause(_))) {
        let replied = request.replied;
        for (number, goal) in history.goals.iter().enumerate() {
            let finishes =
                matches!(history.leaf_of(goal).kind, LeafKind::SendGoal { on_pause: "finish", .. })
                    && replied < history.attempts[goal.attempt].ended;
            let is_left = goal.outlives(replied) && history.answers_for(pause, history.run_of(goal));
            require!(finishes || !is_left, replied, "goal {number} has not ended");
        }
        for (moment, fact) in history.since(replied) {
            let Some(attempt) = sender(fact).map(|attempt| &history.attempts[attempt]) else { continue };
            // A halt is not published as a phase until its leaves have been halted.
            if attempt.started < replied && history.is_for(pause, attempt.run) {
                let has_moved_on = history.any(replied, moment, |it| it.phase_of(attempt.run).is_some());
                // The end of a paused run lets the cleanup of a subtree go on.
                let is_stop = |it: &Fact| {
                    matches!(*it, Fact::Taken { request } if history.is_for(request, attempt.run)
                        && !matches!(history.requests[request].command, NodeCommand::Pause(_)))
                };
                let is_cleaning_up = || attempt.place.depth > 0 && history.any(replied, moment, is_stop);
                require!(has_moved_on || is_cleaning_up(), moment, "{fact:?}");
            }
        }
    }
    Ok(())
}

pub fn shutdowns_are_true(history: &History, _: &Setup) -> Finding {
    let asked = history.next(0, |it| matches!(it, Fact::Requested { command: NodeCommand::Shutdown, .. }));
    if asked == NEVER {
        return Ok(());
    }
    let exited = history.next(asked, |it| matches!(it, Fact::NodeExited { .. }));
    let deadline = history.time(asked) + SHUTDOWN_TIME.as_millis() as Millis;
    require!(history.time(exited) <= deadline, asked, "a shutdown begins that takes too long");
    if let Fact::NodeExited { reports_goal: false } = history.facts[exited].1 {
        let left = history.goals.iter().position(|goal| goal.outlives(exited));
        require!(left.is_none(), exited, "goal {left:?} is left without a word");
    }
    Ok(())
}

pub fn successes_are_true(history: &History, _: &Setup) -> Finding {
    for (ended, fact) in history.since(0) {
        let Fact::Entered { run, result: "SUCCESS", .. } = *fact else { continue };
        for (number, goal) in history.goals.iter().enumerate() {
            require!(
                !(history.run_of(goal) == run && goal.outlives(ended)),
                ended,
                "goal {number} has not ended"
            );
        }
    }
    for (number, request) in successes(history).filter(|(_, it)| it.start().is_some()) {
        let has_succeeded = |it: &Fact| matches!(*it, Fact::Entered { run, result: "SUCCESS", .. } if Some(run) == request.run);
        let is_true = history.any(request.taken, request.replied, has_succeeded);
        require!(is_true, request.replied, "request {number} succeeds, and its run has not");
    }
    Ok(())
}

pub fn messages_go_out(history: &History, _: &Setup) -> Finding {
    let mut sent = vec![0; history.attempts.len()];
    for (_, fact) in history.since(0) {
        if let Fact::MessageSent { attempt } = *fact {
            sent[attempt] += 1;
        }
    }
    for (number, attempt) in
        history.attempts.iter().enumerate().filter(|(_, it)| it.leaf.kind == LeafKind::Publish)
    {
        let is_queued =
            matches!(history.facts[attempt.ended].1, Fact::Ticked { status: Status::Success, .. });
        let may_be_discarded = || {
            history.requests.iter().enumerate().any(|(number, &RequestRecord { asked, command, .. })| {
                let discards =
                    matches!(command, NodeCommand::Halt(_) | NodeCommand::Start(_) | NodeCommand::Proceed)
                        && history.is_for(number, attempt.run);
                // A pause can hold a message for any time.
                let is_held = history.time(asked) <= history.time(attempt.ended) + 4000
                    || history.any(attempt.ended, asked, |it| it.pauses(attempt.run));
                discards && asked > attempt.ended && is_held
            })
        };
        let is_right = sent[number] == usize::from(is_queued) || sent[number] == 0 && may_be_discarded();
        require!(is_right, attempt.ended, "the message of attempt {number} goes out {} times", sent[number]);
    }
    Ok(())
}

pub fn each_gets_one_reply(history: &History, _: &Setup) -> Finding {
    let has_exited = history.any(0, NEVER, |it| matches!(it, Fact::NodeExited { .. }));
    let (mut replies, mut last) = (vec![0; history.requests.len()], None);
    // What a shutdown leaves unanswered is refused as the node is dropped.
    for (moment, fact) in history.since(0).take_while(|(_, it)| has_exited || !matches!(it, Fact::Unloaded)) {
        if let Fact::Replied { request, is_ok, .. } = *fact {
            replies[request] += 1;
            last = Some((moment, is_ok));
        }
    }
    for (request, count) in replies.into_iter().enumerate() {
        require!(
            count == usize::from(!history.requests[request].is_background),
            history.requests[request].asked,
            "request {request} is made, which gets {count} replies"
        );
    }
    let (moment, is_ok) = last.unwrap_or_default();
    require!(
        is_ok || has_exited,
        moment,
        "a halt still fails, long after the faults and after an acknowledge"
    );
    Ok(())
}

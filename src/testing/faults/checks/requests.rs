//! Whether the node's replies are true.

use super::{Finding, require};
use crate::engine::runner::{Phase, SHUTDOWN_TIME};
use crate::engine::tree::Status;
use crate::testing::faults::Millis;
use crate::testing::faults::history::{Fact, History, Moment, NEVER};
use crate::testing::faults::schedule::{NodeCommand, Setup, StartPolicy};
use crate::testing::faults::trees::LeafKind;

/// The successful replies: when each came, when it was asked for, and the command.
fn successes(history: &History) -> impl Iterator<Item = (Moment, Moment, NodeCommand, &str)> {
    history.since(0).filter_map(|(moment, fact)| match fact {
        Fact::Replied { request, is_ok: true, text, .. } => {
            let (asked, command) = history.requests[*request];
            Some((moment, asked, command, text.as_str()))
        }
        _ => None,
    })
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

/// When the bodies were halted that have not returned at `moment`.
fn stuck_bodies(history: &History, moment: Moment) -> impl Iterator<Item = Moment> {
    history.since(0).take(moment).filter_map(move |(halted, fact)| {
        let Fact::BodyHalted { body } = *fact else { return None };
        let returns = |it: &Fact| matches!(it, Fact::BodyReturned { body: other } if *other == body);
        (!history.any(halted, moment, returns)).then_some(halted)
    })
}

fn run_at(history: &History, moment: Moment) -> Option<Moment> {
    history.runs.iter().copied().rfind(|run| *run < moment)
}

pub fn halts_are_true(history: &History, _: &Setup) -> Finding {
    for (replied, asked, command, text) in successes(history) {
        let only_run = match command {
            NodeCommand::Halt => None,
            NodeCommand::HaltLast if !text.starts_with("that run") => run_at(history, replied),
            _ => continue,
        };
        let is_meant = |attempt: usize| {
            let run = history.attempts[attempt].run;
            only_run.map_or(run < replied, |only| run == only)
        };
        for (number, goal) in history.goals.iter().enumerate() {
            require!(
                !(goal.outlives(replied) && is_meant(goal.attempt)),
                replied,
                "goal {number} has not ended"
            );
        }
        require!(stuck_bodies(history, replied).next().is_none(), replied, "a halted body has not returned");
        for (moment, fact) in history.since(replied) {
            let starts = matches!(*fact, Fact::RunStarted { request } if history.requests[request].0 < asked);
            require!(
                !(starts && only_run.is_none() || sender(fact).is_some_and(is_meant)),
                moment,
                "{fact:?}"
            );
        }
    }
    Ok(())
}

pub fn pauses_are_true(history: &History, _: &Setup) -> Finding {
    for (replied, ..) in successes(history).filter(|(_, _, command, _)| *command == NodeCommand::Pause) {
        for (number, goal) in history.goals.iter().enumerate() {
            let finishes =
                matches!(history.leaf_of(goal).kind, LeafKind::SendGoal { on_pause: "finish", .. })
                    && replied < history.attempts[goal.attempt].ended;
            require!(finishes || !goal.outlives(replied), replied, "goal {number} has not ended");
        }
        // A halt is not published as a phase until its leaves have been halted.
        let end = history.next(replied, |it| matches!(it, Fact::Entered(_)));
        for (moment, fact) in history.since(replied).take_while(|(moment, _)| *moment < end) {
            let is_of_halt = |attempt: usize| history.attempts[attempt].started > replied;
            require!(sender(fact).is_none_or(is_of_halt), moment, "{fact:?}");
        }
    }
    Ok(())
}

pub fn cleanups_wait_for_threads(history: &History, setup: &Setup) -> Finding {
    let shutdown = history.next(0, |it| matches!(it, Fact::Requested { command: NodeCommand::Shutdown, .. }));
    for (moment, _) in
        history.since(0).take(shutdown).filter(|(_, it)| matches!(it, Fact::Entered(Phase::CleaningUp)))
    {
        for halted in stuck_bodies(history, moment).filter(|halted| run_at(history, moment) < Some(*halted)) {
            let has_waited = history.time(moment) >= history.time(halted) + setup.server_timeout;
            require!(has_waited, moment, "the cleanup starts beside a halted body");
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
    for (replied, ..) in successes(history).filter(|(_, _, it, _)| matches!(it, NodeCommand::Start { .. })) {
        let run = run_at(history, replied);
        for (number, goal) in history.goals.iter().enumerate() {
            let is_own = Some(history.attempts[goal.attempt].run) == run;
            require!(!(is_own && goal.outlives(replied)), replied, "goal {number} has not ended");
        }
    }
    // A request that is refused displaces nothing, and one that is not displaces at most one.
    let results = |name| {
        history.since(0).filter_map(move |(moment, fact)| match *fact {
            Fact::Replied { request, result, .. } if result == name => Some((moment, request)),
            _ => None,
        })
    };
    for (count, (moment, _)) in results("PREEMPTED").enumerate() {
        let displacing = history.requests.iter().enumerate().filter(|&(request, &(asked, command))| {
            matches!(command, NodeCommand::Start { policy, .. } if policy != StartPolicy::Reject)
                && asked < moment
                && results("REFUSED").all(|(_, refused)| refused != request)
        });
        require!(displacing.count() > count, moment, "a run is preempted by no request");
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
            history.requests.iter().any(|&(asked, command)| {
                let discards =
                    matches!(command, NodeCommand::Halt | NodeCommand::HaltLast | NodeCommand::Start { .. });
                // A pause can hold a message for any time.
                let is_held = history.time(asked) <= history.time(attempt.ended) + 4000
                    || history.any(attempt.ended, asked, |it| matches!(it, Fact::Entered(Phase::Paused)));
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
            count == 1,
            history.requests[request].0,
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

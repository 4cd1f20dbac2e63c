//! The guarantees, as checks of a finished history. To add one, write a function and list it in [`RULES`].

mod cleanups;
mod crashes;
mod goals;
mod isolation;
mod queues;
mod reads;
mod requests;
mod resources;
mod turns;

use std::fmt;

use super::Millis;
use super::history::{Fact, History, Moment};
use super::schedule::{Schedule, Setup};
use crate::engine::tree::Status;

/// Where a rule was broken, and how.
type Finding = Result<(), (Moment, String)>;
type Rule = fn(&History, &Setup) -> Finding;

/// Each starts with the numbers of its guarantees, or with its topic.
const RULES: &[(&str, Rule)] = &[
    ("the simulation runs to its end", nothing_breaks),
    ("1: only goals of servers that are gone are written off", goals::write_offs_are_of_absent_servers),
    ("2: a halted goal is cancelled at once, and when its server shows itself", goals::cancels_are_prompt),
    ("2: every goal ends once the faults have healed", goals::none_is_left_running),
    ("1, 3: motions do not overlap", goals::motions_do_not_overlap),
    ("1, 4: nothing goes on after a halt succeeds", requests::halts_are_true),
    ("1, 4: nothing goes on after a pause succeeds", requests::pauses_are_true),
    ("4: a cleanup waits for halted threads", cleanups::wait_for_threads),
    ("4: a shutdown is on time, and reports the goals that it leaves", requests::shutdowns_are_true),
    ("1, 5: a run's success is true", requests::successes_are_true),
    ("5, 7: a leaf's result and outputs are its own attempt's", goals::results_are_true),
    ("5: a message that was published goes out once, unless a halt discards it", requests::messages_go_out),
    ("6: a goal that succeeded is not sent again", goals::successes_are_not_repeated),
    ("7: no stale message is passed on", reads::messages_are_fresh),
    ("7: no stale reply is passed on", reads::cached_replies_are_fresh),
    ("8: no match is missed", reads::matches_are_seen),
    (
        "7, 8: each message is given once and in order, or reported lost",
        queues::messages_come_once_and_in_order,
    ),
    ("8: a topic gets time to be discovered", reads::discovery_gets_its_time),
    ("9: each request gets exactly one reply", requests::each_gets_one_reply),
    ("9: no leaf waits for what has ended", goals::leaves_learn_of_the_end),
    ("9: our traffic costs other clients nothing", resources::traffic_is_modest),
    ("10: channels are released", resources::channels_are_released),
    ("runs: each starts, waits, pauses, makes way or is refused by the rules", turns::follow_the_rules),
    ("runs: a command touches only the runs that it is for", isolation::commands_touch_only_their_runs),
    ("runs: a goal waits only for what it could collide with", isolation::goals_are_not_held_up),
    ("runs: a halt waits only for what its run has to do with", isolation::halts_are_not_held_up),
    ("runs: background trees are restarted", isolation::background_trees_are_restarted),
    ("runs: no write to a `$` entry is lost", isolation::no_write_is_lost),
    ("cleanups: each runs once, innermost first, and ahead of other goals", cleanups::run_once_and_in_order),
];

/// For a schedule in which the node is killed. The other rules are about one node's life.
const CRASH_RULES: &[(&str, Rule)] = &[
    ("the simulation runs to its end", nothing_breaks),
    ("1: only goals of servers that are gone are written off", goals::write_offs_are_of_absent_servers),
    ("1, 3: motions do not overlap", goals::motions_do_not_overlap),
    ("1, 4: nothing goes on after a halt succeeds", requests::halts_are_true),
    ("crashes: the watchdog or the next node cancels each goal", crashes::goals_are_cancelled),
    ("crashes: no other client's goal is touched", crashes::only_own_goals_are_named),
    ("crashes: every goal ends once the faults have healed", crashes::none_is_left_running),
    ("crashes: a restarted node is not stuck", crashes::the_node_is_not_stuck),
];

pub struct Violation {
    pub rule: &'static str,
    time: Millis,
    detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Broken: \"{}\". At {} ms, {}.", self.rule, self.time, self.detail)
    }
}

/// The rules that are broken, in their order. Each is checked only when it is asked for.
pub fn violations(schedule: &Schedule, history: &History) -> impl Iterator<Item = Violation> {
    let rules = if schedule.has_crash() { CRASH_RULES } else { RULES };
    rules.iter().filter_map(|(rule, check)| {
        let (moment, detail) = check(history, &schedule.setup).err()?;
        Some(Violation { rule, time: history.time(moment), detail })
    })
}

/// Returns a finding at a moment, unless the condition holds.
macro_rules! require {
    ($condition:expr, $moment:expr, $($detail:tt)+) => {
        match $condition {
            true => {}
            false => return Err(($moment, format!($($detail)+))),
        }
    };
}
use require;

/// A panic in a leaf shows as a failure with no error code, and a tree that is not valid as `invalid`.
fn nothing_breaks(history: &History, _: &Setup) -> Finding {
    for (moment, fact) in history.since(0) {
        let is_broken = match fact {
            Fact::Panicked(_) => true,
            Fact::Entered { run, result: "ERROR", .. } => {
                !history.any(0, moment, |it| matches!(it, Fact::Thrown { run: other } if other == run))
            }
            Fact::Ticked { status: Status::Failure, error, .. } => {
                matches!(error.as_deref(), None | Some("" | "invalid"))
            }
            _ => false,
        };
        require!(!is_broken, moment, "{fact:?}");
    }
    Ok(())
}

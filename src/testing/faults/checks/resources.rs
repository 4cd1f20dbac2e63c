//! What the node costs others, and what it keeps.

use super::{Finding, require};
use crate::testing::faults::Millis;
use crate::testing::faults::history::{Fact, History, NEVER};
use crate::testing::faults::schedule::{RosName, ScheduleStep, Setup};

/// No timeout is this short, so requests that are this close together are all still awaited.
const BURST: Millis = 400;

/// Every client of a server receives all its responses, so each needless request can push out one of theirs.
pub fn traffic_is_modest(history: &History, _: &Setup) -> Finding {
    let (mut is_disturbed, mut asked) = (false, vec![0; history.goals.len()]);
    let mut servers = [0; RosName::ALL.len()];
    for (moment, fact) in history.since(0) {
        match *fact {
            Fact::AskedAboutUnknownGoal => {
                require!(false, moment, "a request names a goal that is not the node's")
            }
            Fact::Overflowed { since, .. } if !is_disturbed => {
                require!(
                    history.time(moment) > since + BURST,
                    moment,
                    "a burst of requests overflows a queue"
                );
            }
            Fact::Spawned { name, .. } => {
                servers[name as usize] += 1;
                is_disturbed |= servers[name as usize] > 1;
            }
            Fact::Lost { .. } | Fact::Reachable { .. } | Fact::Step(ScheduleStep::Reconnect(_)) => {
                is_disturbed = true
            }
            Fact::ResultAsked { goal: number } if !is_disturbed => {
                let goal = &history.goals[number];
                asked[number] += 1;
                let is_healthy = moment < goal.first_cancel.min(goal.ended);
                require!(
                    !is_healthy || asked[number] == 1,
                    moment,
                    "healthy goal {number} is asked about again"
                );
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn channels_are_released(history: &History, _: &Setup) -> Finding {
    let mut open = [0; RosName::ALL.len()];
    for (moment, fact) in history.since(0) {
        match *fact {
            Fact::Opened { name } => {
                open[name as usize] += 1;
                // A topic has at most one subscription for each kind of publisher, and one that replaces another.
                let most = if name.is_read() { 4 } else { 1 };
                require!(open[name as usize] <= most, moment, "{name:?} has too many channels");
            }
            Fact::Closed { name } => open[name as usize] -= 1,
            Fact::Unloaded if !history.any(0, NEVER, |it| matches!(it, Fact::NodeExited { .. })) => {
                for name in RosName::ALL.into_iter().filter(|name| open[*name as usize] > 0) {
                    // A client whose name came from an entry is kept for a later use.
                    let is_kept =
                        history.trees.leaves.iter().any(|(it, _)| it.name == name && it.is_named_late)
                            && !name.is_read();
                    // A goal that was written off is cancelled if its server returns.
                    let is_watching = history
                        .goals
                        .iter()
                        .any(|it| it.written_off != NEVER && history.leaf_of(it).name == name);
                    require!(is_kept || is_watching, moment, "{name:?} is open with no tree loaded");
                }
            }
            Fact::Finished => {
                require!(open.iter().all(|count| *count == 0), moment, "a channel outlives the node")
            }
            _ => {}
        }
    }
    Ok(())
}

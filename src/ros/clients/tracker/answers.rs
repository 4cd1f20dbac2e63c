//! What the server's answers, feedback and statuses mean for a goal.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::GoalTracker;
use super::requests::{RequestKind, backoff};
use crate::model::value::Value;
use crate::ros::clients::ErrorCode;
use crate::ros::clients::goals::GoalMailbox;
use crate::ros::rcl::{GoalId, GoalStatus};

/// An "unknown" is asked again after this.
const SECOND_LOOK: Duration = Duration::from_millis(100);
/// A server may accept a goal this long before it records it, and a status list can be this much older.
const STATUS_LAG: Duration = Duration::from_secs(1);

impl GoalTracker {
    fn answered(&mut self, ask: RequestKind, number: i64) -> Option<GoalId> {
        self.heard = Instant::now();
        self.requests.answered(ask, number)
    }

    pub fn on_goal_response(&mut self, number: i64, accepted: bool) {
        let Some(id) = self.answered(RequestKind::Goal, number) else { return };
        if accepted {
            self.mark_accepted(id);
        } else if self.goals.get(&id).is_some_and(|goal| !goal.accepted) {
            let fault = ErrorCode::Rejected.because(format!("`{}` rejected the goal", self.monitor.name));
            // With two servers on one name, the other may have taken it.
            let owner = if self.monitor.servers > 1 { self.shelve(id) } else { self.finish(id) };
            owner.inspect(|owner| owner.post(|updates| updates.end = Some(Err(fault))));
        }
    }

    pub fn on_cancel_response(&mut self, number: i64, cancelling: bool) {
        let Some(goal) = self.answered(RequestKind::Cancel, number).and_then(|id| self.goals.get_mut(&id))
        else {
            return;
        };
        let again = || Instant::now() + backoff(SECOND_LOOK / 2, goal.cancels);
        goal.cancel_at = goal.cancel_at.filter(|_| !cancelling).map(|_| again());
    }

    /// Gives the owner of the goal, if it has one.
    pub fn on_feedback(&mut self, id: GoalId) -> Option<Arc<GoalMailbox>> {
        self.heard = Instant::now();
        self.goals.get(&id)?.owner.clone()
    }

    pub fn on_result(&mut self, number: i64, status: GoalStatus, result: Value) {
        let Some(id) =
            self.answered(RequestKind::Result, number).or_else(|| self.answered(RequestKind::Probe, number))
        else {
            return;
        };
        if status.has_ended() {
            self.finish(id).inspect(|owner| owner.post(|updates| updates.end = Some(Ok((status, result)))));
            return;
        }
        let Some(goal) = self.goals.get_mut(&id) else { return };
        goal.unknown += u32::from(goal.since.elapsed() > STATUS_LAG || !goal.accepted);
        goal.probe_at = None;
        goal.doubt(Instant::now() + SECOND_LOOK);
        if goal.unknown < 2 {
            return;
        }
        if goal.owner.is_some() {
            // A second live server would answer the same, so the goal is still cancelled.
            self.release(id, Some(self.monitor.lost("no longer knows the goal; it was probably restarted")));
        } else if goal.cancels > 0 || !goal.accepted {
            self.shelve(id);
        }
    }

    pub fn on_statuses(&mut self, statuses: &[(GoalId, GoalStatus)], now: Instant) {
        if statuses.is_empty() {
            return;
        }
        let statuses: HashMap<_, _> = statuses.iter().copied().collect();
        let is_live = |id: &GoalId| statuses.get(id).is_some_and(|status| !status.has_ended());
        let revived = self.dormant.iter().map(|(id, _)| *id).filter(is_live);
        for id in revived.chain(self.goals.keys().copied()).collect::<Vec<_>>() {
            let status = statuses.get(&id).copied();
            if status.is_some() {
                self.mark_accepted(id);
            }
            let Some(goal) = self.goals.get_mut(&id) else { continue };
            match status {
                Some(status) if status.has_ended() && goal.owner.is_none() => drop(self.finish(id)),
                // The result should be on its way, unless it or its request was dropped.
                Some(status) if status.has_ended() => {
                    goal.doubt(now + SECOND_LOOK);
                    goal.probes_left = u32::MAX;
                }
                Some(GoalStatus::Canceling) => goal.cancel_at = None,
                None if goal.accepted && now > goal.since + STATUS_LAG => goal.doubt(now),
                _ => {}
            }
        }
    }
}

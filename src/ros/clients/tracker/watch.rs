//! What time and the graph reveal: overdue answers, and servers that leave or return.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::GoalTracker;
use super::requests::Requests;
use crate::ros::clients::DISCOVERY;
use crate::ros::clients::monitor::ServerChange;
use crate::ros::clients::pending_cancels::Gate;
use crate::ros::rcl::{ActionClient, GoalId};

/// Each status message lists every goal, so only the newest is read, and no more often than this.
const STATUS_PERIOD: Duration = Duration::from_millis(100);
/// A server with a goal is asked for a sign of life after this much silence.
const PING_AFTER: Duration = Duration::from_millis(300);
/// A lease takes longer than this to run out, so a server that vanishes this soon after it was
/// last heard has exited, and taken its goals with it.
const EXIT_WINDOW: Duration = Duration::from_millis(1500);
/// After this, the server is asked whether it ever got a goal that it has not answered.
const NEVER_ANSWERED: Duration = Duration::from_secs(60);

impl GoalTracker {
    /// The client, if it is time to read statuses from it.
    pub fn status_reader(&mut self, now: Instant) -> Option<Arc<ActionClient>> {
        let is_wanted = self.monitor.servers > 0 && (!self.goals.is_empty() || now < self.alert_until);
        (is_wanted && now >= self.statuses_read + STATUS_PERIOD).then(|| {
            self.statuses_read = now;
            self.monitor.channel.clone()
        })
    }

    /// Tells whether it needs to be polled again.
    pub fn poll(&mut self, graph_changed: bool, now: Instant) -> Result<bool> {
        self.pending_cancels.expire(now);
        let polled = std::mem::replace(&mut self.polled, now);
        if self.goals.values().any(|goal| now > polled.max(goal.since) + EXIT_WINDOW / 2) {
            self.stalled = Some(now);
        }
        match self.monitor.look(graph_changed, !self.is_idle())? {
            Some(ServerChange::Vanished) => self.on_vanished(now),
            Some(ServerChange::Joined) => self.on_joined(now),
            Some(ServerChange::Replaced) => {
                self.requests = Requests::default();
                let dormant = self.dormant.iter_mut().map(|(_, goal)| goal);
                self.goals.values_mut().chain(dormant).for_each(|goal| goal.numbers = [None; 4]);
                self.on_joined(now);
            }
            None => {}
        }
        self.requests.expire(now);
        self.fail_overdue(now);
        self.queue_repeats(now);
        self.send_due();
        self.ping(now)?;
        Ok(!self.is_idle() || now < self.alert_until || self.monitor.is_searching())
    }

    fn on_vanished(&mut self, now: Instant) {
        self.requests.abandon();
        let exited = now < self.heard + EXIT_WINDOW && self.stalled.is_none_or(|at| now > at + EXIT_WINDOW);
        let fault =
            self.monitor.lost(if exited { "exited before the goal ended" } else { "is out of reach" });
        for id in self.goals.keys().copied().collect::<Vec<_>>() {
            if !exited {
                self.release(id, Some(fault.clone()));
            } else if let Some(owner) = self.shelve(id) {
                owner.post(|updates| updates.end = Some(Err(fault.clone())));
            }
        }
    }

    /// The newcomer may be the same server, which missed our requests, or a new one without our goals.
    fn on_joined(&mut self, now: Instant) {
        if !self.dormant.is_empty() {
            self.alert_until = now + DISCOVERY;
        }
        for goal in self.goals.values_mut() {
            goal.doubt(now);
            if goal.owner.is_none() && goal.accepted {
                (goal.cancel_at, goal.cancels) = (Some(now), 0);
            }
        }
    }

    fn fail_overdue(&mut self, now: Instant) {
        let held = !self.order[1].is_empty() && matches!(self.pending_cancels.gate(), Gate::Wait);
        let mut overdue = Vec::new();
        for (&id, goal) in &mut self.queued {
            if held && goal.options.waits && self.monitor.ready {
                goal.since = now;
            } else if goal.since.max(self.heard) + goal.options.timeout <= now {
                overdue.push((id, self.monitor.overdue(false, goal.options.timeout)));
            }
        }
        for (&id, goal) in self.goals.iter_mut().filter(|(_, goal)| !goal.accepted) {
            if goal.owner.is_some() && goal.since + goal.options.timeout <= now {
                overdue.push((id, self.monitor.overdue(true, goal.options.timeout)));
            } else if goal.owner.is_none() && goal.since + NEVER_ANSWERED <= now {
                goal.since = now;
                goal.doubt(now);
            }
        }
        for (id, fault) in overdue {
            self.release(id, Some(fault));
        }
    }

    fn queue_repeats(&mut self, now: Instant) {
        if self.monitor.servers == 0 {
            return;
        }
        for (&id, goal) in &mut self.goals {
            let is_due = |time: &mut Instant| *time <= now;
            if goal.cancel_at.take_if(is_due).is_some() {
                self.requests.cancels.push_back(id);
            }
            if self.monitor.ready && goal.probe_at.take_if(is_due).is_some() {
                self.requests.probes.push_back(id);
            }
        }
    }

    /// Asks about a goal that does not exist, which any server answers at once and
    /// without running user code. One that does not answer is asked rarely, to leave its queue free.
    fn ping(&mut self, now: Instant) -> Result<()> {
        let due = if self.pinged > self.heard { self.pinged + DISCOVERY } else { self.heard + PING_AFTER };
        if self.monitor.ready && self.goals.values().any(|goal| now > goal.since + PING_AFTER) && now >= due {
            self.pinged = now;
            // After Jazzy, rclpy logs a warning for each unknown result, but not for an unknown cancel.
            let is_jazzy = env!("ROS_DISTRO") == "jazzy";
            let ask = if is_jazzy { ActionClient::send_result_request } else { ActionClient::send_cancel };
            ask(&self.monitor.channel, GoalId::random())?;
        }
        Ok(())
    }
}

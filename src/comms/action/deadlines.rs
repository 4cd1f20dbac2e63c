//! What time does to a goal: its leaf's timeouts, and the repeats of requests.

use std::time::Duration;

use super::state::GoalState;
use super::tracker::{GoalTracker, TrackedGoal};
use crate::comms::transport::GoalId;
use crate::comms::{ErrorCode, RosError};
use crate::engine::run_handle::RunHandle;

/// After this, the servers are asked whether they ever got a goal that they have not answered. A
/// request that was dropped cannot be told from one that a server is still deciding on.
pub(super) const NEVER_ANSWERED: Duration = Duration::from_secs(60);

impl GoalTracker<'_> {
    /// Asks for a timeout at the goal's next deadline.
    pub fn schedule(&mut self, id: GoalId) {
        let Some(goal) = self.table.goals.get_mut(&id) else { return };
        if goal.state == GoalState::Withdrawn && goal.probe.tries == 0 {
            goal.probe.at.get_or_insert(self.now + NEVER_ANSWERED);
        }
        let goal = &self.table.goals[&id];
        let leaf =
            self.leaf_deadline(id, goal).and_then(|(time, _)| goal.run.time(self.now).steady_time_of(time));
        if let Some(time) =
            [leaf, goal.unconfirmed_at, goal.cancel.at, goal.probe.at].into_iter().flatten().min()
        {
            self.channel.wake_at(time);
        }
    }

    /// Starts the wait of each unsent goal of `run` over, since a cleanup has held it back.
    pub fn restart_waits(&mut self, run: &RunHandle) {
        for id in self
            .ids(|goal| goal.run == *run && goal.state == GoalState::Queued && goal.options.wait_for_cancel)
        {
            self.table.goals.entry(id).and_modify(|goal| goal.since = run.time(self.now).unpaused);
            self.schedule(id);
        }
    }

    pub fn on_timeout(&mut self) {
        let now = self.now;
        let is_due = |time: &mut Duration| *time <= now;
        if self.table.review_at.take_if(is_due).is_some() {
            self.review_servers();
        }
        let next_expiry = self.table.requests.expire(now);
        for time in [next_expiry, self.table.review_at].into_iter().flatten() {
            self.channel.wake_at(time);
        }
        for id in self.ids(|_| true) {
            let goal = &self.table.goals[&id];
            if let Some((_, waited)) =
                self.leaf_deadline(id, goal).filter(|(time, _)| *time <= goal.run.time(now).unpaused)
            {
                self.release(id, Some(self.timeout_error(id, goal, waited)));
            }
            let Some(goal) = self.table.goals.get_mut(&id) else { continue };
            if goal.cancel.at.take_if(is_due).is_some() {
                self.table.requests.repeats.push_back(id);
            }
            let is_unconfirmed = goal.unconfirmed_at.take_if(is_due).is_some();
            if goal.probe.at.take_if(is_due).is_some() {
                self.queue_probe(id);
            }
            if is_unconfirmed {
                self.mark_unconfirmed(
                    id,
                    "has not ended after its cancel, and may still be running. It is still followed.",
                );
            }
            self.schedule(id);
        }
    }

    /// When the goal's leaf gives up, on its run's unpaused clock, and the length of that wait.
    fn leaf_deadline(&self, id: GoalId, goal: &TrackedGoal) -> Option<(Duration, Duration)> {
        goal.owner.as_ref()?;
        let since = match goal.state {
            GoalState::Active => None,
            _ if goal.waits_for_cleanup() => None,
            // A goal behind others waits for as long as the server keeps answering.
            GoalState::Queued if self.table.availability.is_ready && self.blocker(id).is_none() => {
                Some(goal.since.max(goal.run.time(self.table.requests.answered_at).unpaused))
            }
            _ => Some(goal.since),
        };
        let timeout = self.context.server_timeout();
        let own = goal.options.timeout.map(|(length, end)| (end, length));
        since.map(|since| (since + timeout, timeout)).into_iter().chain(own).min()
    }

    fn timeout_error(&self, id: GoalId, goal: &TrackedGoal, waited: Duration) -> RosError {
        let is_own = goal.options.timeout.is_some_and(|(_, end)| end <= goal.run.time(self.now).unpaused);
        let blocker = match goal.state {
            _ if goal.waits_for_cleanup() => Some("the cleanup of a subtree".into()),
            GoalState::Queued => self.blocker(id),
            // The run was resumed, but the goal that its pause cancelled has not ended.
            state => (state.is_halted() && !is_own).then(|| self.label(id)),
        };
        match (blocker, goal.state) {
            (Some(label), _) => {
                ErrorCode::Busy.because(format!("no goal was sent, because {label} may still be running"))
            }
            (None, state) if is_own && state != GoalState::Queued => ErrorCode::Timeout.because(format!(
                "the goal for `{}` did not end in {} ms",
                self.client.address.name,
                waited.as_millis()
            )),
            (None, state) => {
                self.table.availability.timeout_error(&self.server(), state != GoalState::Queued, waited)
            }
        }
    }
}

//! What responses, feedback and statuses prove about a goal.
//!
//! A goal has ended only when each server that may be running it says so. The response to a cancel
//! never proves that. A response names no server, so an "unknown" counts only if all of them give it.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use foldhash::HashMap;

use super::journal::GoalEnd;
use super::requests::{RETRY, RequestKind, Retry};
use super::state::{GoalInput, GoalState};
use super::tracker::{GoalTracker, TrackedGoal};
use crate::comms::transport::{CancelOutcome, Gid, GoalId, GoalStatus, LazyValue, RequestNumber};

impl GoalTracker<'_> {
    pub fn on_goal_response(&mut self, number: RequestNumber, accepted: bool) {
        let Some(id) = self.answered(RequestKind::Goal, number) else { return };
        if accepted {
            if self.table.ended.iter().any(|(ended, goal)| *ended == id && goal.is_unseen) {
                return self.revive(id, GoalInput::SeenRunning);
            }
            return self.apply(id, GoalInput::SeenRunning);
        }
        let Some(goal) = self.table.goals.get_mut(&id).filter(|goal| goal.state.awaits_acceptance()) else {
            return;
        };
        // With two servers the other may still accept it, which its status will show.
        goal.hosts.clear();
        goal.end = Some(GoalEnd::Rejected);
        self.fail(id, Some(self.rejected()));
        self.apply(id, GoalInput::Over);
    }

    pub fn on_cancel_response(&mut self, number: RequestNumber, outcome: CancelOutcome) {
        let Some(id) = self.answered(RequestKind::Cancel, number) else { return };
        let is_denied = outcome == CancelOutcome::NotRunning
            && self.table.requests.count_denial(RequestKind::Cancel, number);
        if is_denied {
            self.on_copies_denied(id);
        }
        let Some(goal) = self.table.goals.get_mut(&id).filter(|goal| goal.state.needs_cancel()) else {
            return;
        };
        goal.cancel.is_unanswered = false;
        match outcome {
            CancelOutcome::Agreed if goal.hosts.len() == 1 && !goal.is_shared() => {
                self.apply(id, GoalInput::CancelAgreed)
            }
            CancelOutcome::Agreed => self.apply(id, GoalInput::SeenRunning),
            _ if goal.state != GoalState::Cancelling || goal.cancel.at.is_none() => {}
            _ => {
                self.channel.wake_at(goal.cancel.back_off(RETRY, self.now));
                // If it has ended, its result was lost.
                if is_denied {
                    self.channel.wake_at(goal.probe.by(self.now + RETRY));
                }
            }
        }
    }

    pub fn on_feedback(&mut self, id: GoalId, feedback: LazyValue) {
        self.on_sign_of_life();
        if let Some(owner) = self.table.goals.get(&id).and_then(|goal| goal.owner.as_ref()) {
            owner.post(|updates| updates.feedback = Some(feedback));
        }
        self.put_off_doubt(id);
        self.apply(id, GoalInput::SeenRunning);
    }

    pub fn on_result(&mut self, number: RequestNumber, status: GoalStatus, mut result: LazyValue) {
        let Some(id) = self.answered(RequestKind::Result, number) else { return };
        if !status.has_ended() {
            return self.on_unknown(id, number);
        }
        let is_denied = self.table.requests.count_denial(RequestKind::Result, number);
        let live: Vec<_> = self.live_servers().collect();
        let Some(goal) = self.table.goals.get_mut(&id) else { return };
        let owner = goal.owner.take();
        if goal.options.is_durable && goal.end.is_none() {
            let shared = Arc::new(LazyLock::new(result));
            goal.end = Some(GoalEnd::Finished(status, shared.clone()));
            result = Box::new(move || (**shared).clone());
        }
        if goal.hosts.len() == 1 && goal.cleared.is_empty() {
            goal.clear_hosts(|_| true);
        } else {
            // The result is from one of several. Statuses will show which, and whether another has the goal.
            goal.hosts.retain(|(host, is_listed)| *is_listed && !(is_denied && live.contains(host)));
        }
        let input = if goal.hosts.is_empty() { GoalInput::Over } else { GoalInput::Halt };
        self.apply(id, input);
        // Last, so that the leaf cannot end before any copy that still runs is counted as halted.
        if let Some(owner) = owner {
            owner.post(|updates| updates.end = Some(Ok((status, result))));
        }
    }

    pub fn on_statuses(&mut self, server: Option<Gid>, statuses: &[(GoalId, GoalStatus)]) {
        self.on_sign_of_life();
        if server.is_some_and(|server| self.is_dead(server)) {
            return;
        }
        let statuses: HashMap<_, _> = statuses.iter().copied().collect();
        let is_running = |id: &GoalId| statuses.get(id).is_some_and(|status| !status.has_ended());
        // A list is often older than the result from the same server.
        let is_news = |goal: &TrackedGoal| match server {
            Some(server) => !goal.cleared.contains(&server) || goal.is_shared(),
            None => goal.cleared.is_empty() || goal.is_shared(),
        };
        let ended = self.table.ended.iter().filter(|(id, goal)| is_running(id) && is_news(goal));
        for id in ended.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.revive(id, GoalInput::SeenRunning);
        }
        for id in self.ids(|goal| goal.state != GoalState::Queued) {
            match statuses.get(&id) {
                Some(status) if !status.has_ended() => self.on_listed(id, server, *status),
                status => self.on_not_running(id, server, status.is_some()),
            }
        }
    }

    fn on_listed(&mut self, id: GoalId, server: Option<Gid>, status: GoalStatus) {
        let live: Vec<_> = self.live_servers().collect();
        let Some(goal) = self.table.goals.get_mut(&id) else { return };
        goal.unknown_since = None;
        let is_from_host = server.map_or(!goal.is_shared(), |server| live.contains(&server));
        if is_from_host && goal.state != GoalState::Collecting && std::mem::take(&mut goal.is_in_doubt) {
            goal.probe = Retry::default();
        }
        let mut is_new_host = false;
        match server.filter(|server| !goal.cleared.contains(server)) {
            Some(server) => match goal.hosts.iter_mut().find(|(host, _)| *host == server) {
                Some((_, is_listed)) => *is_listed = true,
                None => {
                    is_new_host = !goal.hosts.is_empty();
                    goal.hosts.push((server, true));
                }
            },
            None if goal.hosts.is_empty() && goal.state.is_halted() => {
                goal.hosts.extend(live.into_iter().map(|server| (server, false)));
            }
            None => {}
        }
        let is_only_host = match goal.hosts[..] {
            [(host, _)] => server.map_or(!goal.is_shared(), |server| server == host),
            _ => false,
        };
        let has_agreed = status == GoalStatus::Canceling && is_only_host;
        self.apply(id, if is_new_host { GoalInput::ServerBack } else { GoalInput::SeenRunning });
        if has_agreed {
            self.apply(id, GoalInput::CancelAgreed);
        }
    }

    /// A list shows the goal as ended, or leaves it out.
    fn on_not_running(&mut self, id: GoalId, server: Option<Gid>, is_listed_as_ended: bool) {
        let Some(goal) = self.table.goals.get_mut(&id) else { return };
        let is_single = goal.hosts.len() == 1 && goal.cleared.is_empty() && !goal.is_shared();
        let is_from_only_host = match server {
            Some(server) => goal.hosts.iter().all(|(host, _)| *host == server),
            None => self.table.availability.servers == 1,
        };
        let was_listed = server.is_some_and(|server| goal.hosts.contains(&(server, true)));
        match server {
            Some(server) if is_listed_as_ended || was_listed => goal.clear_hosts(|host| host == server),
            None if is_listed_as_ended && is_single => goal.clear_hosts(|_| true),
            // Only a result can show whose list this is.
            None if is_listed_as_ended => return self.doubt(id, RETRY),
            // The server may have dropped the result request, or ended and forgotten the goal out of our sight.
            _ if is_from_only_host && !goal.state.awaits_acceptance() => return self.doubt(id, 10 * RETRY),
            _ => return,
        }
        if is_listed_as_ended {
            // A second server that has shown no sign of the goal is not waited for.
            goal.hosts.retain(|(_, is_listed)| *is_listed);
        }
        if !goal.hosts.is_empty() {
            return;
        }
        let wants_result = goal.owner.is_some() || goal.options.is_durable && goal.end.is_none();
        let input = if wants_result { GoalInput::EndedWithoutResult } else { GoalInput::Over };
        // The result should be on its way, unless it or its request was dropped.
        self.channel.wake_at(goal.probe.by(self.now + RETRY));
        self.apply(id, input);
    }

    /// The goal may have ended. Its result is asked for after `wait`, unless it shows itself first.
    pub fn doubt(&mut self, id: GoalId, wait: Duration) {
        if let Some(goal) = self.table.goals.get_mut(&id).filter(|goal| !goal.is_in_doubt) {
            (goal.is_in_doubt, goal.probe.tries) = (true, 0);
            self.channel.wake_at(goal.probe.by(self.now + wait));
        }
    }

    /// Feedback may be older than the cause of a doubt, so it only delays the question.
    fn put_off_doubt(&mut self, id: GoalId) {
        if let Some(goal) =
            self.table.goals.get_mut(&id).filter(|goal| goal.is_in_doubt && goal.state == GoalState::Active)
        {
            self.channel.wake_at(goal.probe.back_off_slowly(self.now));
        }
    }

    /// A server does not know the goal.
    fn on_unknown(&mut self, id: GoalId, number: RequestNumber) {
        let is_denied = self.table.requests.count_denial(RequestKind::Result, number);
        let Some(goal) = self.table.goals.get_mut(&id).filter(|_| is_denied) else { return };
        // A server may accept a goal before it records it, and an answer may be from one that is not yet in the graph.
        let since = *goal.unknown_since.get_or_insert(self.now);
        if self.now < since + self.context.transport.discovery_time() {
            (goal.is_in_doubt, goal.probe.tries) = (true, goal.probe.tries.max(1));
            return self.channel.wake_at(goal.probe.back_off(RETRY, self.now));
        }
        if goal.state.awaits_acceptance() && goal.inherited.is_some_and(|it| self.now < it.decided_by) {
            return self.fail(id, Some(self.lost(id, "does not know it")));
        }
        goal.unknown_since = None;
        let servers = &self.table.servers;
        let is_visible = |host: Gid| servers.get(&host).is_some_and(|server| server.is_visible);
        if goal.state.awaits_acceptance() {
            // They are not cleared, since one may yet accept it.
            goal.hosts.retain(|(host, _)| !is_visible(*host));
        } else {
            goal.clear_hosts(is_visible);
        }
        if goal.hosts.is_empty() {
            self.fail(id, Some(self.lost(id, "no longer knows the goal")));
            self.apply(id, GoalInput::Over);
        } else {
            // Its other servers are out of reach.
            self.channel.wake_at(*self.table.review_at.get_or_insert(self.now));
        }
    }

    /// A server that had stopped answering is sending again, so its cancels need not wait for their turn.
    fn on_sign_of_life(&mut self) {
        if !std::mem::take(&mut self.table.requests.is_silent) {
            return;
        }
        for goal in self.table.goals.values_mut().filter(|goal| goal.cancel.is_unanswered) {
            if let Some(time) = &mut goal.cancel.at {
                *time = self.now;
                self.channel.wake_at(*time);
            }
        }
    }
}

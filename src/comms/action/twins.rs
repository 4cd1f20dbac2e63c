//! Goals that more than one server may have received.
//!
//! A killed server stays in the graph beside its successor, so a goal cannot wait for both: the first
//! result ends it. A copy may then run on unseen. So the goal is cancelled, without holding up anything,
//! until every server has said that it is not running it.

use super::requests::{RESEND, RequestKind, Retry};
use super::state::GoalState;
use super::tracker::{GoalTracker, TrackedGoal};
use crate::comms::availability::GRAPH_LAG;
use crate::comms::transport::{ActionRequest, Gid, GoalId};

/// The search for copies of a goal that has ended.
#[derive(Default)]
pub(super) struct CopySearch {
    /// The servers that have not yet denied running it.
    servers: Vec<Gid>,
    retry: Retry,
    /// Whether all have denied it once. A server that is not yet in the graph may have stood in for one.
    is_denied: bool,
}

impl TrackedGoal {
    pub fn is_shared(&self) -> bool {
        self.receivers.len() > 1
    }

    /// Starts the search, if the goal may have copies.
    pub fn search_for_copies(&mut self) {
        if self.is_shared() {
            self.search = CopySearch { servers: self.receivers.clone(), ..CopySearch::default() };
        }
    }

    pub fn may_have_copies(&self) -> bool {
        !self.search.servers.is_empty()
    }
}

impl GoalTracker<'_> {
    /// A server gets requests a little before the graph lists it, and may accept one while it is out of reach.
    pub fn on_live_servers_changed(&mut self, before: &[Gid], live: &[Gid]) {
        let table = &mut *self.table;
        for goal in table.goals.values_mut().chain(table.ended.iter_mut().map(|(_, goal)| goal)) {
            let is_recent = goal.sent_at.is_some_and(|time| self.now <= time + GRAPH_LAG);
            for server in live.iter().filter(|server| !before.contains(server)) {
                if is_recent && !goal.receivers.contains(server) {
                    goal.receivers.push(*server);
                    let is_new_host =
                        goal.state != GoalState::Ended && goal.hosts.iter().all(|(host, _)| host != server);
                    goal.hosts.extend(is_new_host.then_some((*server, false)));
                }
                if goal.receivers.contains(server) {
                    goal.search_for_copies();
                }
            }
            (goal.search.retry, goal.search.is_denied) = Default::default();
        }
    }

    /// Sends the cancels that are due. Returns whether a server in reach may still be running a copy.
    pub fn cancel_copies(&mut self) -> bool {
        if !self.table.ended.iter().any(|(_, goal)| goal.may_have_copies()) {
            return false;
        }
        let (live, now): (Vec<_>, _) = (self.live_servers().collect(), self.now);
        let mut is_searching = false;
        for index in 0..self.table.ended.len() {
            let has_room = self.table.requests.has_room_for_copies();
            let (id, goal) = &mut self.table.ended[index];
            if !goal.search.servers.iter().any(|server| live.contains(server)) {
                continue;
            }
            is_searching = true;
            match goal.search.retry.at {
                Some(time) if now < time => self.channel.wake_at(time),
                _ if !has_room => {}
                _ => {
                    goal.search.retry.tries = goal.search.retry.tries.saturating_add(1);
                    self.channel.wake_at(goal.search.retry.back_off(RESEND, now));
                    if let Ok(number) = self.channel.send(*id, ActionRequest::Cancel) {
                        self.table.requests.note(*id, goal, (RequestKind::Cancel, number), live.len());
                        self.take_place(RequestKind::Cancel, number, RESEND);
                    }
                }
            }
        }
        is_searching
    }

    /// Every server in the graph has answered one cancel with "not running".
    pub fn on_copies_denied(&mut self, id: GoalId) {
        let live: Vec<_> = self.live_servers().collect();
        let Some((_, goal)) = self.table.ended.iter_mut().find(|(ended, _)| *ended == id) else { return };
        if std::mem::replace(&mut goal.search.is_denied, true) {
            goal.search.servers.retain(|server| !live.contains(server));
        } else {
            goal.search.retry.at = Some(self.now + GRAPH_LAG);
        }
    }
}

//! What it means for goals when servers come and go.
//!
//! A server that leaves the graph may be frozen or cut off, with its goals still running. Only its own
//! announcement proves an exit. If its process was killed, its goals end when another server takes its place.

use std::time::Duration;

use super::requests::RESEND;
use super::state::{GoalInput, GoalState};
use super::tracker::GoalTracker;
use crate::comms::availability::{Availability, GRAPH_LAG, LATE_RESPONSE};
use crate::comms::transport::{Gid, GoalId, ServerProcess};

#[derive(Clone, Copy, Default)]
pub(super) struct KnownServer {
    /// Whether it is in the graph. A dead one stays there until its lease ends.
    pub is_visible: bool,
    has_exited: bool,
    pub process: Option<ServerProcess>,
    pub process_has_ended: bool,
}

impl KnownServer {
    fn is_dead(self) -> bool {
        self.has_exited || self.process_has_ended
    }

    fn is_live(self) -> bool {
        self.is_visible && !self.is_dead()
    }
}

impl GoalTracker<'_> {
    /// The servers that a new goal would reach.
    pub fn live_servers(&self) -> impl Iterator<Item = Gid> {
        self.table.servers.iter().filter(|(_, server)| server.is_live()).map(|(id, _)| *id)
    }

    pub fn is_dead(&self, server: Gid) -> bool {
        self.table.servers.get(&server).is_some_and(|server| server.is_dead())
    }

    pub fn on_graph(&mut self, visible: &[Gid], is_ready: bool) {
        let (before, was_ready) = (self.live_servers().collect::<Vec<_>>(), self.table.availability.is_ready);
        for (id, server) in &mut self.table.servers {
            server.is_visible = visible.contains(id);
        }
        for id in visible {
            self.table.servers.entry(*id).or_default().is_visible = true;
        }
        self.table.availability = Availability { servers: 0, is_ready, open_error: None };
        self.servers_changed(&before);
        // Requests get through only once the client is ready, which is a little after the server appears.
        let has_reconnected = is_ready && !was_ready;
        let back: Vec<_> = self.live_servers().filter(|id| has_reconnected || !before.contains(id)).collect();
        self.on_servers_back(&back);
    }

    pub fn on_process_found(&mut self, server: Gid, process: ServerProcess) {
        self.table.servers.entry(server).or_default().process = Some(process);
    }

    pub fn on_server_exited(&mut self, server: Gid) {
        let before: Vec<_> = self.live_servers().collect();
        self.table.servers.entry(server).or_default().has_exited = true;
        self.servers_changed(&before);
    }

    pub fn on_process_ended(&mut self, server: Gid) {
        let before: Vec<_> = self.live_servers().collect();
        self.table.servers.entry(server).or_default().process_has_ended = true;
        self.servers_changed(&before);
    }

    pub fn on_reconnected(&mut self) {
        self.table.requests.window.clear();
        self.on_servers_back(&self.live_servers().collect::<Vec<_>>());
    }

    /// Has [`GoalTracker::review_servers`] called at `time`, unless that is planned earlier.
    pub fn review_by(&mut self, time: Duration) {
        let time = self.table.review_at.map_or(time, |planned| planned.min(time));
        self.channel.wake_at(*self.table.review_at.insert(time));
    }

    /// Acts on the servers that have gone, once their last responses have had time to arrive.
    pub fn review_servers(&mut self) {
        let has_successor = self.table.availability.servers > 0;
        for id in self.ids(|goal| goal.state != GoalState::Queued) {
            match self.table.goals.get(&id).and_then(|goal| goal.inherited) {
                Some(inherited) if self.now < inherited.discovered_by => {
                    self.review_by(inherited.discovered_by);
                    continue;
                }
                Some(_) => self.check_missing_processes(id),
                None => {}
            }
            let (servers, Some(goal)) = (&self.table.servers, self.table.goals.get_mut(&id)) else {
                continue;
            };
            let known = |host: Gid| servers.get(&host).copied().unwrap_or_default();
            let has_exited = goal.hosts.iter().all(|(host, _)| known(*host).has_exited);
            // A successor that the graph does not list yet may have received it instead.
            let listed_by = goal.sent_at.unwrap_or_default() + GRAPH_LAG;
            let is_unclaimed = |&(host, is_listed): &(Gid, bool)| !is_listed && known(host).is_dead();
            if self.now < listed_by && !goal.hosts.is_empty() && goal.hosts.iter().all(is_unclaimed) {
                self.review_by(listed_by);
                continue;
            }
            let is_awaited =
                goal.state == GoalState::Collecting && goal.cleared.iter().any(|it| known(*it).is_live());
            goal.clear_hosts(|host| known(host).has_exited || known(host).process_has_ended && has_successor);
            if is_awaited || goal.hosts.iter().any(|(host, _)| known(*host).is_live()) {
                continue;
            }
            // No server has appeared yet for a goal that no journal has.
            let is_unplaced = goal.inherited.is_some() && goal.receivers.is_empty() && goal.state.is_halted();
            if goal.hosts.is_empty() && !is_unplaced {
                let how = match goal.state {
                    GoalState::Collecting => "went away before it sent the result",
                    _ if has_exited => "exited before the goal ended",
                    _ => "was killed and restarted",
                };
                self.fail(id, Some(self.lost(id, how)));
                self.apply(id, GoalInput::Over);
            } else {
                let was_killed = goal.hosts.iter().all(|(host, _)| known(*host).process_has_ended);
                // A leaf that has reclaimed its goal waits for the server until its own deadline.
                if goal.inherited.is_none() {
                    self.release(
                        id,
                        Some(self.lost(id, if was_killed { "was killed" } else { "is out of reach" })),
                    );
                }
                self.mark_unconfirmed(
                    id,
                    "may still be running, with its server out of reach. It is cancelled if that returns. \
                     If the server is gone for good, call ~/acknowledge.",
                );
            }
        }
        let table = &mut *self.table;
        for (_, goal) in &mut table.ended {
            goal.clear_hosts(|host| table.servers.get(&host).is_some_and(|server| server.is_dead()));
        }
        let hosts: Vec<_> =
            table.goals.values().flat_map(|goal| &goal.hosts).map(|(host, _)| *host).collect();
        table.servers.retain(|id, server| server.is_visible || hosts.contains(id));
        self.report_missing_servers();
    }

    fn report_missing_servers(&self) {
        let is_missing =
            |host: &Gid| self.table.servers.get(host).is_some_and(|it| !it.is_visible && !it.is_dead());
        let hosts = self.table.goals.values().flat_map(|goal| &goal.hosts).map(|(host, _)| *host);
        self.channel.set_missing(hosts.filter(is_missing).collect());
    }

    /// Ends the halted goals none of whose servers is in reach, and returns their labels. Each keeps
    /// its hosts, so that it is cancelled if one returns.
    pub fn write_off(&mut self) -> Vec<String> {
        let ids = self.halted_goals(false);
        let write_off = |id| {
            self.send_first_cancel(id);
            self.fail(id, Some(self.lost(id, "is out of reach")));
            self.apply(id, GoalInput::Over);
            self.label(id)
        };
        let labels = ids.into_iter().map(write_off).collect();
        self.report_missing_servers();
        labels
    }

    /// The halted goals that have a server in reach or may yet discover one, or the others.
    pub fn halted_goals(&self, in_reach: bool) -> Vec<GoalId> {
        let live: Vec<_> = self.live_servers().collect();
        self.ids(|goal| {
            let is_live = goal.hosts.iter().any(|(host, _)| live.contains(host));
            goal.state.is_halted() && (is_live || goal.awaits_discovery(self.now)) == in_reach
        })
    }

    /// Of several servers, one that has gone may have been the only one that had the goal.
    pub fn doubt_if_host_is_missing(&mut self, id: GoalId) {
        let live: Vec<_> = self.live_servers().collect();
        let Some(goal) = self.table.goals.get_mut(&id) else { return };
        let is_missing = goal.receivers.iter().any(|server| !live.contains(server));
        let is_listed = goal.hosts.iter().any(|(host, is_listed)| *is_listed && live.contains(host));
        if goal.is_shared() && is_missing && !is_listed && !goal.state.awaits_acceptance() {
            goal.is_in_doubt = false;
            self.doubt(id, RESEND);
        }
    }

    fn servers_changed(&mut self, before: &[Gid]) {
        let live: Vec<_> = self.live_servers().collect();
        self.table.availability.servers = live.len();
        self.table.availability.is_ready &= !live.is_empty();
        if live != before {
            self.table.requests.sent.values_mut().for_each(|request| request.denials_left = None);
            self.on_live_servers_changed(before, &live);
            self.add_possible_hosts();
            self.ids(|_| true).into_iter().for_each(|id| self.note_changes(id));
            for id in self.ids(|goal| !goal.state.awaits_acceptance() || goal.unknown_since.is_some()) {
                let Some(goal) = self.table.goals.get_mut(&id) else { continue };
                if goal.unknown_since.take().is_some() {
                    goal.is_in_doubt = false;
                    self.doubt(id, LATE_RESPONSE);
                }
                self.doubt_if_host_is_missing(id);
            }
        }
        if live.iter().all(|server| !before.contains(server)) {
            // Nobody is left to answer.
            self.table.requests.window.clear();
        }
        self.channel.wake_at(*self.table.review_at.insert(self.now + LATE_RESPONSE));
    }

    /// These servers may have missed requests about their goals.
    fn on_servers_back(&mut self, back: &[Gid]) {
        let is_back = |hosts: &[(Gid, bool)]| hosts.iter().any(|(host, _)| back.contains(host));
        for id in self.ids(|goal| is_back(&goal.hosts)) {
            self.apply(id, GoalInput::ServerBack);
        }
        let written_off = self.table.ended.iter().filter(|(_, goal)| is_back(&goal.hosts)).map(|(id, _)| *id);
        for id in written_off.collect::<Vec<_>>() {
            self.revive(id, GoalInput::ServerBack);
        }
    }
}

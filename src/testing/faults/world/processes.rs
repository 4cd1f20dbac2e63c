//! The life of a peer's process, and how each middleware shows it.

use std::collections::{BTreeMap, VecDeque};

use super::actions::ServerGoal;
use super::network::{Inbound, PeerRequest, RequestBody};
use super::{PeerTimer, World, WorldEvent};
use crate::comms::transport::{ActionEvent, Gid, GoalId, ServerProcess, ServiceEvent};
use crate::testing::faults::Millis;
use crate::testing::faults::history::Fact;
use crate::testing::faults::schedule::{Habits, Middleware, PeerFault, RosName, ScheduleStep};
use crate::testing::sim::{ChannelId, SimEvent};

const ROUTER_DOWN: Millis = 3000;
/// How long requests can be lost after a peer has come back.
const DEAF_TIME: Millis = 1000;

pub(super) struct PeerProcess {
    pub name: RosName,
    pub gid: Gid,
    pub habits: Habits,
    pub is_alive: bool,
    /// How many freezes and partitions it is in.
    freezes: u32,
    cuts: u32,
    /// Counts the times that it has gone out of reach or come back, which makes earlier events void.
    epoch: u32,
    /// Whether the node's middleware exchanges packets with it, and whether its graph lists it.
    pub is_connected: bool,
    pub is_listed: bool,
    listed_at: Millis,
    pub connected_at: Option<Millis>,
    pub deaf_until: Millis,
    /// When the last packet of each lane arrives.
    pub lanes: BTreeMap<(ChannelId, &'static str), Millis>,
    /// What waits for a partition to end, in each direction.
    pub unsent_requests: VecDeque<PeerRequest>,
    pub unsent: VecDeque<(ChannelId, Inbound)>,
    pub requests: VecDeque<PeerRequest>,
    pub is_taking: bool,
    postponed: Vec<PeerTimer>,
    pub goals: BTreeMap<GoalId, ServerGoal>,
    /// What a latched publisher keeps.
    pub kept: VecDeque<usize>,
}

impl PeerProcess {
    pub fn is_cut(&self) -> bool {
        self.cuts > 0
    }

    pub fn is_reachable(&self) -> bool {
        self.is_alive && self.freezes == 0 && self.cuts == 0
    }
}

/// Those with a number count only in that epoch.
pub enum ProcessEvent {
    Connect(u32),
    List(u32),
    ListIfConnected,
    LeaseEnds(u32),
    Thaw,
    Rejoin,
    Announce(fn(Gid) -> ActionEvent),
}

impl World {
    pub fn apply(&mut self, step: ScheduleStep) {
        self.record(Fact::Step(step));
        match step {
            ScheduleStep::Command(_) | ScheduleStep::Crash(_) | ScheduleStep::Restart => {
                unreachable!("the driver takes it")
            }
            ScheduleStep::Spawn(name, habits) => self.spawn(name, habits),
            ScheduleStep::Fault { name, newest, fault } => {
                let mut living = self.peers_of(name).into_iter().filter(|peer| self.peers[*peer].is_alive);
                if let Some(peer) = if newest { living.next_back() } else { living.next() } {
                    self.inflict(peer, fault);
                }
            }
            ScheduleStep::RestartRouter => {
                for peer in 0..self.peers.len() {
                    self.inflict(peer, PeerFault::Partition(ROUTER_DOWN));
                    self.disconnect(peer);
                }
            }
            ScheduleStep::Reconnect(name) => self.replace_clients(name),
        }
    }

    /// What a process that starts now does not discover, and what a killed one may not have sent.
    pub fn lose_node(&mut self, loses_requests: bool) {
        self.events.retain(|_, event| !(loses_requests && matches!(event, WorldEvent::ToPeer(..))));
        for peer in (0..self.peers.len()).filter(|peer| !self.peers[*peer].is_reachable()).collect::<Vec<_>>()
        {
            self.disconnect(peer);
        }
    }

    /// The process of a peer, if the node can find it.
    pub(super) fn process_of(&self, peer: usize) -> Option<ServerProcess> {
        let process = &self.peers[peer];
        let is_found =
            process.habits.is_local && self.setup.middleware == Middleware::FastDds && process.is_alive;
        is_found.then_some(ServerProcess { boot: [0; 16], namespace: 0, pid: peer as u32, start_time: 0 })
    }

    /// Ends every freeze and partition. From here on nothing is lost, and no cancel is refused.
    pub fn heal(&mut self) {
        self.record(Fact::Healed);
        self.is_healed = true;
        for peer in 0..self.peers.len() {
            self.change_reach(peer, |process| (process.freezes, process.cuts) = (0, 0));
        }
    }

    fn spawn(&mut self, name: RosName, habits: Habits) {
        let peer = self.peers.len();
        self.peers.push(PeerProcess {
            name,
            gid: Gid([peer as u8; 16]),
            habits,
            is_alive: true,
            freezes: 0,
            cuts: 0,
            epoch: 0,
            is_connected: false,
            is_listed: false,
            listed_at: 0,
            connected_at: None,
            deaf_until: 0,
            lanes: BTreeMap::new(),
            unsent_requests: VecDeque::new(),
            unsent: VecDeque::new(),
            requests: VecDeque::new(),
            is_taking: false,
            postponed: Vec::new(),
            goals: BTreeMap::new(),
            kept: VecDeque::new(),
        });
        self.record(Fact::Spawned { peer, name });
        self.discover(peer);
        if name.is_read() {
            self.on_timer(peer, PeerTimer::Publish);
        }
    }

    /// Packets may flow a little before the graph lists a peer, or a little after.
    fn discover(&mut self, peer: usize) {
        let (epoch, time) = (self.peers[peer].epoch, self.rng.choice([0, 100, 1500]).unwrap());
        for event in [ProcessEvent::Connect(epoch), ProcessEvent::List(epoch)] {
            let time = time + self.rng.u64(..=self.setup.delay);
            self.after(time, WorldEvent::Process(peer, event));
        }
    }

    fn inflict(&mut self, peer: usize, fault: PeerFault) {
        match fault {
            PeerFault::Freeze(time) => {
                self.change_reach(peer, |process| process.freezes += 1);
                self.after(time, WorldEvent::Process(peer, ProcessEvent::Thaw));
            }
            PeerFault::Partition(time) => {
                self.change_reach(peer, |process| process.cuts += 1);
                self.after(time, WorldEvent::Process(peer, ProcessEvent::Rejoin));
            }
            PeerFault::Exit | PeerFault::Kill => self.end_process(peer, fault == PeerFault::Exit),
            PeerFault::OtherFloods => self.peers[peer].requests.clear(),
            // A frozen process does nothing.
            _ if self.peers[peer].freezes > 0 => {}
            PeerFault::Send(data) => self.publish(peer, data),
            PeerFault::OtherGoal(work) => self.start_other_goal(peer, work),
            PeerFault::OtherCancelsAll => self.cancel_all_goals(peer),
        }
    }

    fn end_process(&mut self, peer: usize, is_orderly: bool) {
        let (process, middleware) = (&self.peers[peer], self.setup.middleware);
        let is_announced = is_orderly && process.is_reachable() && process.is_connected;
        let is_watched =
            process.habits.is_local && middleware == Middleware::FastDds && process.connected_at.is_some();
        if let Some(process) = self.process_of(peer) {
            self.transport.end_process(process);
        }
        self.change_reach(peer, |process| process.is_alive = false);
        self.end_all_goals(peer);
        let events = [
            is_announced.then_some(ProcessEvent::LeaseEnds(self.peers[peer].epoch)),
            (is_announced && middleware != Middleware::Zenoh)
                .then_some(ProcessEvent::Announce(ActionEvent::ServerExited)),
            is_watched.then_some(ProcessEvent::Announce(ActionEvent::ProcessEnded)),
        ];
        for event in events.into_iter().flatten() {
            let time = self.rng.u64(..=self.setup.delay);
            self.after(time, WorldEvent::Process(peer, event));
        }
    }

    fn change_reach(&mut self, peer: usize, change: impl FnOnce(&mut PeerProcess)) {
        let process = &mut self.peers[peer];
        let was_reachable = process.is_reachable();
        change(process);
        let is_reachable = process.is_reachable();
        if is_reachable != was_reachable {
            process.epoch += 1;
            let epoch = process.epoch;
            self.record(Fact::Reachable { peer, is_reachable });
            match is_reachable {
                true => self.discover(peer),
                false => {
                    self.after(self.setup.lease, WorldEvent::Process(peer, ProcessEvent::LeaseEnds(epoch)))
                }
            }
        }
        if !self.peers[peer].is_cut() {
            for request in std::mem::take(&mut self.peers[peer].unsent_requests) {
                self.arrive_at_peer(peer, request);
            }
            for (channel, packet) in std::mem::take(&mut self.peers[peer].unsent) {
                self.arrive_at_node(peer, channel, packet);
            }
        }
        for timer in std::mem::take(&mut self.peers[peer].postponed) {
            self.on_timer(peer, timer);
        }
    }

    pub(super) fn on_process_event(&mut self, peer: usize, event: ProcessEvent) {
        let (now, process) = (self.now(), &mut self.peers[peer]);
        let (name, gid) = (process.name, process.gid);
        match event {
            ProcessEvent::Connect(epoch) if epoch == process.epoch && !process.is_connected => {
                process.is_connected = true;
                let is_back = process.connected_at.replace(now).is_some();
                if is_back && !self.is_healed && self.rng.bool() {
                    process.deaf_until = now + DEAF_TIME;
                }
                let time = self.rng.u64(..=self.setup.delay);
                self.after(time, WorldEvent::Process(peer, ProcessEvent::ListIfConnected));
                for channel in self.channels_of(name) {
                    // On Zenoh, only a subscription that is new to the peer gets what it has kept.
                    let process = &self.peers[peer];
                    let is_new = process.is_listed && self.channels[&channel].opened_at >= process.listed_at;
                    if is_new || !(is_back && self.setup.middleware == Middleware::Zenoh) {
                        self.send_latched(peer, channel);
                    }
                    self.report_graph(channel);
                }
            }
            ProcessEvent::List(epoch) if epoch == process.epoch => self.set_listed(peer, true),
            ProcessEvent::LeaseEnds(epoch) if epoch == process.epoch => self.disconnect(peer),
            ProcessEvent::ListIfConnected if process.is_connected => self.set_listed(peer, true),
            ProcessEvent::Connect(_)
            | ProcessEvent::List(_)
            | ProcessEvent::ListIfConnected
            | ProcessEvent::LeaseEnds(_) => {}
            ProcessEvent::Thaw => self.change_reach(peer, |it| it.freezes = it.freezes.saturating_sub(1)),
            ProcessEvent::Rejoin => self.change_reach(peer, |it| it.cuts = it.cuts.saturating_sub(1)),
            ProcessEvent::Announce(event) => {
                for channel in self.channels_of(name).into_iter().filter(|_| name.is_action()) {
                    self.ready.push_back((channel, SimEvent::Action(event(gid))));
                }
            }
        }
    }

    /// The node's middleware gives a peer up, and with it all that was under way.
    fn disconnect(&mut self, peer: usize) {
        let process = &mut self.peers[peer];
        process.is_connected = false;
        process.unsent.clear();
        process.unsent_requests.clear();
        process.goals.values_mut().for_each(|goal| goal.waiting.clear());
        self.set_listed(peer, false);
    }

    fn set_listed(&mut self, peer: usize, is_listed: bool) {
        if std::mem::replace(&mut self.peers[peer].is_listed, is_listed) != is_listed {
            let name = self.peers[peer].name;
            self.peers[peer].listed_at = self.now();
            self.record(Fact::InGraph { peer, name, is_listed });
            self.channels_of(name).into_iter().for_each(|channel| self.report_graph(channel));
        }
    }

    fn replace_clients(&mut self, name: RosName) {
        for id in self.channels_of(name) {
            let event = match name {
                RosName::Drive | RosName::Arm => SimEvent::Action(ActionEvent::Reconnected),
                RosName::Query => SimEvent::Service(ServiceEvent::Reconnected),
                _ => return,
            };
            self.channels.get_mut(&id).unwrap().replaced_at = self.now();
            self.ready.push_back((id, event));
            self.after(0, WorldEvent::Match(id));
        }
    }

    pub(super) fn on_timer(&mut self, peer: usize, timer: PeerTimer) {
        let process = &mut self.peers[peer];
        match timer {
            _ if !process.is_alive => {}
            timer if process.freezes > 0 => process.postponed.push(timer),
            PeerTimer::TakeRequest => {
                let Some(request) = process.requests.pop_front() else { return process.is_taking = false };
                let time = process.habits.take_time;
                self.after(time, WorldEvent::Timer(peer, PeerTimer::TakeRequest));
                match request.body {
                    RequestBody::Goal(id) => self.take_goal(peer, id, request.from),
                    RequestBody::Cancel(id) => self.take_cancel(peer, id, request.from),
                    RequestBody::Result(id) => self.take_result_request(peer, id, request.from),
                    RequestBody::Call(call) => self.answer_later(peer, PeerTimer::Reply(call, request.from)),
                }
            }
            PeerTimer::Goal(id, timer) => self.on_goal_timer(peer, id, timer),
            PeerTimer::Reply(call, to) => self.reply(peer, call, to),
            PeerTimer::Publish => self.publish_regularly(peer),
        }
    }

    pub(super) fn answer_later(&mut self, peer: usize, timer: PeerTimer) {
        let longest = if self.is_healed { 0 } else { self.peers[peer].habits.answer_time };
        let time = if self.rng.bool() { self.rng.u64(..=longest) } else { 0 };
        self.after(time, WorldEvent::Timer(peer, timer));
    }
}

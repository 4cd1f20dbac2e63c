//! Packets between the node and its peers: loss, delay, queues, discovery and the graph.

use super::{NodeChannel, PeerTimer, World, WorldEvent, numbered};
use crate::comms::transport::{
    ActionEvent, CancelOutcome, GoalId, GoalStatus, PublisherEvent, PublisherInfo, RequestNumber,
    ServiceEvent, TopicEvent,
};
use crate::testing::faults::Millis;
use crate::testing::faults::history::Fact;
use crate::testing::faults::schedule::{Middleware, RosName};
use crate::testing::sim::{ChannelId, ChannelKind, SimEvent};

/// How many packets of one kind a queue holds. The oldest makes room for a new one.
const QUEUE_DEPTH: usize = 10;

#[derive(Clone, Copy)]
pub struct PeerRequest {
    pub from: ReplyAddress,
    pub body: RequestBody,
}

#[derive(Clone, Copy)]
pub struct ReplyAddress {
    pub channel: ChannelId,
    pub number: RequestNumber,
    pub sent_at: Millis,
}

#[derive(Clone, Copy)]
pub enum RequestBody {
    Goal(GoalId),
    Cancel(GoalId),
    Result(GoalId),
    Call(usize),
}

impl RequestBody {
    /// The topic that carries it. Only packets on one topic keep their order.
    fn lane(&self) -> &'static str {
        match self {
            Self::Goal(_) => "goal",
            Self::Cancel(_) => "cancel",
            Self::Result(_) => "result request",
            Self::Call(_) => "call",
        }
    }
}

/// A packet for the node.
pub enum Inbound {
    Response(ReplyAddress, ResponseBody),
    Feedback(GoalId),
    Statuses(Vec<(GoalId, GoalStatus)>),
    Message { message: usize, is_backlog: bool },
}

pub enum ResponseBody {
    Goal(GoalId, bool),
    Cancel(CancelOutcome),
    Result(GoalId, GoalStatus),
    Call { call: usize, success: bool },
}

impl Inbound {
    fn lane(&self) -> &'static str {
        match self {
            Self::Response(_, ResponseBody::Goal(..)) => "goal response",
            Self::Response(_, ResponseBody::Cancel(_)) => "cancel response",
            Self::Response(_, ResponseBody::Result(..)) => "result",
            Self::Response(_, ResponseBody::Call { .. }) => "reply",
            Self::Feedback(_) => "feedback",
            Self::Statuses(_) => "statuses",
            Self::Message { .. } => "message",
        }
    }
}

impl World {
    pub(super) fn open(&mut self, channel: ChannelId, name: RosName, kind: ChannelKind) {
        let longest =
            if self.channels_of(name).is_empty() { self.rng.choice([0, 50, 1500]).unwrap() } else { 50 };
        let opened_at = self.now();
        self.channels.insert(
            channel,
            NodeChannel { name, kind, opened_at, has_graph: false, is_matched: false, replaced_at: 0 },
        );
        self.record(Fact::Opened { name });
        let (graph, matched) = (self.rng.u64(..=longest.min(300)), self.rng.u64(..=longest));
        self.after(graph, WorldEvent::ReportGraph(channel));
        self.after(matched, WorldEvent::Match(channel));
    }

    pub(super) fn channels_of(&self, name: RosName) -> Vec<ChannelId> {
        self.channels.iter().filter(|(_, channel)| channel.name == name).map(|(id, _)| *id).collect()
    }

    pub(super) fn peers_of(&self, name: RosName) -> Vec<usize> {
        (0..self.peers.len()).filter(|peer| self.peers[*peer].name == name).collect()
    }

    pub(super) fn report_first_graph(&mut self, id: ChannelId) {
        if let Some(channel) = self.channels.get_mut(&id) {
            channel.has_graph = true;
            self.report_graph(id);
        }
    }

    pub(super) fn match_channel(&mut self, id: ChannelId) {
        let Some(channel) = self.channels.get_mut(&id) else { return };
        channel.is_matched = true;
        let name = channel.name;
        for peer in self.peers_of(name) {
            self.send_latched(peer, id);
        }
        self.report_graph(id);
    }

    pub(super) fn report_graph(&mut self, id: ChannelId) {
        let channel = &self.channels[&id];
        let listed = self.peers.iter().filter(|peer| peer.name == channel.name && peer.is_listed);
        let matched = listed.clone().filter(|peer| channel.is_matched && peer.is_connected).count();
        let is_ready = matched > 0;
        if channel.kind == ChannelKind::Action {
            for peer in self.peers_of(channel.name).into_iter().filter(|peer| self.peers[*peer].is_listed) {
                let found = |process| ActionEvent::ProcessFound(self.peers[peer].gid, process);
                self.ready
                    .extend(self.process_of(peer).map(|process| (id, SimEvent::Action(found(process)))));
            }
        }
        let event = match channel.kind {
            _ if !channel.has_graph => return,
            ChannelKind::Action => SimEvent::Action(ActionEvent::Graph {
                servers: listed.map(|peer| peer.gid).collect(),
                is_ready,
            }),
            ChannelKind::Service => {
                SimEvent::Service(ServiceEvent::Graph { servers: listed.count(), is_ready })
            }
            ChannelKind::Publisher(_) => {
                SimEvent::Publisher(PublisherEvent::Graph { matched, known: listed.count() })
            }
            ChannelKind::Subscription(_) => SimEvent::Topic(TopicEvent::Graph(
                listed
                    .map(|peer| PublisherInfo {
                        id: peer.gid,
                        type_name: "sim/msg/Data".into(),
                        qos: peer.habits.qos,
                    })
                    .collect(),
            )),
        };
        self.ready.push_back((id, event));
    }

    /// The time that a packet takes, with `extra`. It never overtakes one of its own lane.
    fn travel_time(&mut self, peer: usize, lane: (ChannelId, &'static str), extra: Millis) -> Millis {
        let (now, time) = (self.now(), self.rng.u64(..=self.setup.delay) + extra);
        let last = self.peers[peer].lanes.entry(lane).or_default();
        *last = (now + time).max(*last);
        *last - now
    }

    fn is_lost(&mut self, peer: usize, packet: &'static str) -> bool {
        let is_lost = self.chance(self.setup.loss);
        if is_lost {
            self.record(Fact::Lost { peer, packet });
        }
        is_lost
    }

    /// Sends a request to every server on the channel's name.
    pub(super) fn send_to_peers(&mut self, channel: ChannelId, number: RequestNumber, body: RequestBody) {
        let request = PeerRequest { from: ReplyAddress { channel, number, sent_at: self.now() }, body };
        for peer in self.peers_of(self.channels[&channel].name) {
            let process = &self.peers[peer];
            if !process.is_connected || !self.channels[&channel].is_matched || self.now() < process.deaf_until
            {
                continue;
            }
            if !self.is_lost(peer, body.lane()) {
                let time = self.travel_time(peer, (channel, body.lane()), 0);
                self.after(time, WorldEvent::ToPeer(peer, request));
            }
        }
    }

    pub(super) fn arrive_at_peer(&mut self, peer: usize, request: PeerRequest) {
        let process = &mut self.peers[peer];
        if !process.is_alive || !process.is_connected {
            return;
        }
        let queue = if process.is_cut() { &mut process.unsent_requests } else { &mut process.requests };
        let same_lane = |other: &PeerRequest| other.body.lane() == request.body.lane();
        let mut pushed_out = None;
        if queue.iter().filter(|other| same_lane(other)).count() == QUEUE_DEPTH {
            pushed_out = queue.iter().position(same_lane).and_then(|oldest| queue.remove(oldest));
        }
        queue.push_back(request);
        if let Some(oldest) = pushed_out {
            self.record(Fact::Overflowed { peer, since: oldest.from.sent_at });
        }
        if !std::mem::replace(&mut self.peers[peer].is_taking, true) {
            self.after(self.peers[peer].habits.take_time, WorldEvent::Timer(peer, PeerTimer::TakeRequest));
        }
    }

    pub(super) fn respond(&mut self, peer: usize, to: ReplyAddress, body: ResponseBody) {
        self.send_to_node(peer, to.channel, Inbound::Response(to, body));
    }

    pub(super) fn send_to_node(&mut self, peer: usize, id: ChannelId, packet: Inbound) {
        let Some(channel) =
            self.channels.get(&id).filter(|it| it.is_matched && self.peers[peer].is_connected)
        else {
            return;
        };
        // A response is reliable too, but is lost if other clients' responses push it out of our queue.
        let is_resent = match channel.kind {
            ChannelKind::Subscription(qos) => qos.reliable,
            _ => matches!(packet, Inbound::Statuses(_)),
        };
        let extra = match self.is_lost(peer, packet.lane()) {
            true if is_resent => self.rng.u64(50..600),
            true => return,
            false if !is_resent && matches!(packet, Inbound::Message { .. }) && self.peers[peer].is_cut() => {
                return;
            }
            false => 0,
        };
        let time = self.travel_time(peer, (id, packet.lane()), extra);
        self.after(time, WorldEvent::ToNode(peer, id, packet));
    }

    pub(super) fn arrive_at_node(&mut self, peer: usize, id: ChannelId, packet: Inbound) {
        let (Some(channel), process) = (self.channels.get(&id), &mut self.peers[peer]) else { return };
        if process.is_cut() {
            let depth = if matches!(packet, Inbound::Statuses(_)) { 1 } else { QUEUE_DEPTH };
            let same_lane = |other: &(ChannelId, Inbound)| (other.0, other.1.lane()) == (id, packet.lane());
            if process.unsent.iter().filter(|other| same_lane(other)).count() == depth {
                process.unsent.iter().position(same_lane).map(|oldest| process.unsent.remove(oldest));
            }
            return process.unsent.extend(process.is_connected.then_some((id, packet)));
        }
        let source = (self.setup.middleware != Middleware::Cyclone).then_some(process.gid);
        let lazy = |world: &Self, goal: GoalId| {
            let goal = world.goals.get(&goal).copied().unwrap_or(usize::MAX);
            Box::new(move || numbered(goal, "done", true))
        };
        let event = match packet {
            Inbound::Response(to, _) if to.sent_at < channel.replaced_at => return,
            Inbound::Response(ReplyAddress { number, .. }, body) => match body {
                ResponseBody::Goal(goal, is_accepted) => {
                    if is_accepted {
                        self.record(Fact::AcceptanceDelivered { goal: self.goals[&goal] });
                    }
                    SimEvent::Action(ActionEvent::GoalResponse(number, is_accepted))
                }
                ResponseBody::Cancel(outcome) => {
                    SimEvent::Action(ActionEvent::CancelResponse(number, outcome))
                }
                ResponseBody::Result(goal, status) => {
                    SimEvent::Action(ActionEvent::Result(number, status, lazy(self, goal)))
                }
                ResponseBody::Call { call, success } => {
                    self.record(Fact::ReplyDelivered { call, peer });
                    SimEvent::Service(ServiceEvent::Reply(
                        number,
                        Box::new(move || numbered(call, "success", success)),
                    ))
                }
            },
            Inbound::Feedback(goal) => SimEvent::Action(ActionEvent::Feedback(goal, lazy(self, goal))),
            Inbound::Statuses(statuses) => SimEvent::Action(ActionEvent::Statuses(source, statuses)),
            Inbound::Message { message, is_backlog } => self.message_event(peer, id, message, is_backlog),
        };
        self.ready.push_back((id, event));
    }
}

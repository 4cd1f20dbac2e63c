//! Publishers.

use std::time::Duration;

use super::network::Inbound;
use super::{EPOCH, PeerTimer, World, WorldEvent, numbered};
use crate::comms::transport::{Gid, MessageInfo, TopicEvent};
use crate::testing::faults::Millis;
use crate::testing::faults::history::Fact;
use crate::testing::faults::schedule::{LAUNCH, Middleware};
use crate::testing::sim::{ChannelId, ChannelKind, SimEvent};

/// By then, a subscription that was opened beside a matched one is matched too.
const MATCH_TIME: Millis = 1600;

impl World {
    pub(super) fn publish_regularly(&mut self, peer: usize) {
        let data = self.chance(15);
        self.publish(peer, data);
        let period = self.peers[peer].habits.period;
        if period > 0 && !self.is_healed {
            let time = period.max(LAUNCH.saturating_sub(self.now() + period));
            self.after(time, WorldEvent::Timer(peer, PeerTimer::Publish));
        }
    }

    pub(super) fn publish(&mut self, peer: usize, data: bool) {
        let (message, now, process) = (self.history.messages.len(), self.now(), &mut self.peers[peer]);
        let (name, qos) = (process.name, process.habits.qos);
        if qos.latched {
            process.kept.push_back(message);
            process.kept.drain(..process.kept.len().saturating_sub(qos.depth));
        }
        let is_assured = qos.reliable
            && process.is_connected
            && process.is_reachable()
            && self.channels.values().any(|it| it.name == name && it.opened_at + MATCH_TIME < now);
        self.record(Fact::Published { message, peer, name, data, is_latched: qos.latched, is_assured });
        for channel in self.channels_of(name) {
            if matches!(self.channels[&channel].kind, ChannelKind::Subscription(ours) if ours.accepts(qos)) {
                self.send_to_node(peer, channel, Inbound::Message { message, is_backlog: false });
            }
        }
    }

    /// Sends what a peer keeps for those who connect late: messages, or the statuses of its goals.
    pub(super) fn send_latched(&mut self, peer: usize, channel: ChannelId) {
        match self.channels[&channel].kind {
            _ if !self.peers[peer].is_reachable() => {}
            ChannelKind::Action if !self.peers[peer].goals.is_empty() => self.send_statuses(peer, channel),
            ChannelKind::Subscription(qos) if qos.latched => {
                for message in self.peers[peer].kept.clone() {
                    self.send_to_node(peer, channel, Inbound::Message { message, is_backlog: true });
                }
            }
            _ => {}
        }
    }

    pub(super) fn message_event(
        &mut self,
        peer: usize,
        id: ChannelId,
        message: usize,
        is_backlog: bool,
    ) -> SimEvent {
        let (time, Fact::Published { data, .. }) = self.history.facts[self.history.messages[message]] else {
            unreachable!()
        };
        let ChannelKind::Subscription(qos) = self.channels[&id].kind else { unreachable!() };
        let Gid(mut publisher) = self.peers[peer].gid;
        if self.setup.middleware == Middleware::Cyclone {
            publisher[0] = !publisher[0];
        }
        // Stamps are unique and in order, and none is later than the clock.
        let sent = EPOCH + Duration::from_millis(time) - Duration::from_nanos(100_000 - message as u64);
        self.record(Fact::MessageDelivered { message, is_backlog });
        let is_own = |moment: &&usize| matches!(self.history.facts[**moment].1, Fact::Published { peer: it, .. } if it == peer);
        let number = (self.setup.middleware != Middleware::Cyclone)
            .then(|| self.history.messages[..=message].iter().filter(is_own).count() as u64);
        let info = MessageInfo { number, ..MessageInfo::new(Gid(publisher), sent) };
        SimEvent::Topic(TopicEvent::Message(info, qos, Box::new(move || numbered(message, "data", data))))
    }
}

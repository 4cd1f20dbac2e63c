//! Action servers that crash or are cut off. They leave the graph with no word, and their goals run on.

use std::time::Duration;

use super::MockSet;
use super::leaf::LeafRole;
use super::servers::PEER;
use crate::comms::transport::ActionEvent;
use crate::testing::sim::ChannelId;

impl MockSet {
    /// Takes the server of this channel away from all its clients.
    pub(super) fn begin_outage(&mut self, channel: ChannelId, length: Duration) {
        let Some((_, name)) = self.channels.get(&channel).cloned() else { return };
        self.outages.insert(name.clone(), self.transport.now().saturating_add(length));
        self.announce_to_clients(&name);
    }

    /// Brings back a server whose time has come. Returns whether there was one.
    pub(super) fn end_due_outage(&mut self, now: Duration) -> bool {
        let Some((name, _)) = self.outages.extract_if(.., |_, end| *end <= now).next() else { return false };
        self.announce_to_clients(&name);
        true
    }

    pub(super) fn next_outage_end(&self) -> Option<Duration> {
        self.outages.values().copied().filter(|end| *end != Duration::MAX).min()
    }

    pub(super) fn is_offline(&self, channel: ChannelId) -> bool {
        self.channels.get(&channel).is_some_and(|(leaf, name)| {
            self.leaves[*leaf].role == LeafRole::GoalSender && self.outages.contains_key(name)
        })
    }

    /// Tells an action client whether its server is in the graph.
    pub(super) fn announce_server(&self, channel: ChannelId) {
        let is_ready = !self.is_offline(channel);
        let servers = Vec::from_iter(is_ready.then_some(PEER));
        self.tell_action(channel, ActionEvent::Graph { servers, is_ready });
    }

    fn announce_to_clients(&self, action: &str) {
        for (channel, (leaf, name)) in &self.channels {
            if name == action && self.leaves[*leaf].role == LeafRole::GoalSender {
                self.announce_server(*channel);
            }
        }
    }
}

//! Service servers.

use super::network::{ReplyAddress, RequestBody, ResponseBody};
use super::{World, id_of};
use crate::comms::transport::RequestNumber;
use crate::model::value::Value;
use crate::testing::faults::history::Fact;
use crate::testing::sim::ChannelId;

impl World {
    pub(super) fn send_call(&mut self, channel: ChannelId, number: RequestNumber, request: &Value) {
        let call = self.history.calls.len();
        self.record(Fact::CallSent { call, attempt: id_of(request).unwrap() });
        self.send_to_peers(channel, number, RequestBody::Call(call));
    }

    pub(super) fn reply(&mut self, peer: usize, call: usize, to: ReplyAddress) {
        let success = !self.chance(self.peers[peer].habits.rejects);
        self.respond(peer, to, ResponseBody::Call { call, success });
    }
}

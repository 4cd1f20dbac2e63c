//! The simulated [`Transport`]: it notes what the node sends, and delivers what the peers say.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::{Peers, names};
use crate::comms::transport::{
    ActionChannel, ActionEvent, ActionRequest, Address, Channel, ChannelEvent, ClientChannel, GoalId,
    HandlerRef, NameKind, PublisherChannel, PublisherEvent, Qos, RequestNumber, ServerProcess,
    ServiceChannel, ServiceEvent, TopicEvent, Transport,
};
use crate::comms::type_name::{InterfaceKind, InterfaceTypes};
use crate::model::clock::Clock;
use crate::model::value::Value;

/// Finds the types that are installed here.
pub(crate) type LoadTypes = fn(&str, InterfaceKind) -> Result<InterfaceTypes>;

/// Counts channels in the order in which they were opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ChannelId(u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ChannelKind {
    Service,
    Action,
    Subscription(Qos),
    Publisher(Qos),
}

/// What the node does on a channel.
#[derive(Clone, Debug)]
pub(crate) enum Outgoing {
    Open(ChannelKind, Address),
    Close,
    Request(RequestNumber, Value),
    Action(RequestNumber, GoalId, ActionRequest),
    Message(#[allow(dead_code, reason = "only the fault simulator reads it")] Value),
}

/// What the peers can tell a channel of each kind.
pub(crate) enum SimEvent {
    Service(ServiceEvent),
    Action(ActionEvent),
    Topic(TopicEvent),
    Publisher(PublisherEvent),
}

pub(crate) struct SimTransport {
    clock: Arc<dyn Clock>,
    load_types: LoadTypes,
    discovery_time: Duration,
    state: Arc<Mutex<SimState>>,
}

#[derive(Default)]
struct SimState {
    channels: BTreeMap<ChannelId, AnyHandler>,
    /// The time at which each channel has asked to be woken, if it has.
    timeouts: BTreeMap<ChannelId, Duration>,
    outgoing: VecDeque<(ChannelId, Outgoing)>,
    ended_processes: Vec<ServerProcess>,
    /// Numbers channels, requests and goals.
    count: u64,
}

#[derive(Clone)]
enum AnyHandler {
    Service(HandlerRef<ServiceEvent>),
    Action(HandlerRef<ActionEvent>),
    Topic(HandlerRef<TopicEvent>),
    Publisher(HandlerRef<PublisherEvent>),
}

struct SimChannel {
    id: ChannelId,
    state: Arc<Mutex<SimState>>,
}

impl SimTransport {
    /// With a `discovery_time` of zero, the peers must report the graph as soon as a channel is opened.
    pub fn new(clock: Arc<dyn Clock>, load_types: LoadTypes, discovery_time: Duration) -> Arc<Self> {
        Arc::new(Self { clock, load_types, discovery_time, state: Arc::default() })
    }

    pub fn now(&self) -> Duration {
        self.clock.now()
    }

    pub fn stamp(&self) -> Duration {
        self.clock.stamp()
    }

    #[cfg(test)]
    pub fn end_process(&self, process: ServerProcess) {
        self.state.lock().ended_processes.push(process);
    }

    /// Hands an event to a channel at once, unless it has been closed.
    pub fn deliver(&self, channel: ChannelId, event: SimEvent) {
        let Some(handler) = self.state.lock().channels.get(&channel).cloned() else { return };
        match (handler, event) {
            (AnyHandler::Service(handler), SimEvent::Service(event)) => {
                notify(&handler, ChannelEvent::Received(event))
            }
            (AnyHandler::Action(handler), SimEvent::Action(event)) => {
                notify(&handler, ChannelEvent::Received(event))
            }
            (AnyHandler::Topic(handler), SimEvent::Topic(event)) => {
                notify(&handler, ChannelEvent::Received(event))
            }
            (AnyHandler::Publisher(handler), SimEvent::Publisher(event)) => {
                notify(&handler, ChannelEvent::Received(event))
            }
            _ => panic!("the event is for another kind of channel"),
        }
    }

    /// Gives the peers what the node has sent. Returns whether there was anything.
    pub fn flush(&self, peers: &mut dyn Peers) -> bool {
        let next = || self.state.lock().outgoing.pop_front();
        std::iter::from_fn(next).map(|(channel, outgoing)| peers.receive(self, channel, outgoing)).count() > 0
    }

    /// Does one round of what is due on either side: what is sent, what arrives, and then a timeout.
    /// Returns whether there was anything.
    pub fn exchange(&self, peers: &mut dyn Peers) -> bool {
        self.flush(peers) || peers.deliver_due(self) || self.time_out_one()
    }

    pub fn next_timeout(&self) -> Option<Duration> {
        self.state.lock().timeouts.values().copied().min()
    }

    /// Drops a timeout that a channel has asked for, and that the peers know to be needless.
    pub fn cancel_timeout(&self, channel: ChannelId) {
        self.state.lock().timeouts.remove(&channel);
    }

    fn time_out_one(&self) -> bool {
        let (mut state, now) = (self.state.lock(), self.now());
        let due = state.timeouts.extract_if(.., |_, time| *time <= now).next();
        let Some(handler) = due.map(|(channel, _)| state.channels[&channel].clone()) else { return false };
        drop(state);
        match handler {
            AnyHandler::Service(handler) => notify(&handler, ChannelEvent::Timeout),
            AnyHandler::Action(handler) => notify(&handler, ChannelEvent::Timeout),
            AnyHandler::Topic(handler) => notify(&handler, ChannelEvent::Timeout),
            AnyHandler::Publisher(handler) => notify(&handler, ChannelEvent::Timeout),
        }
        true
    }

    fn open(&self, kind: ChannelKind, address: &Address, handler: AnyHandler) -> Box<SimChannel> {
        let mut state = self.state.lock();
        let id = ChannelId(state.next_number());
        state.channels.insert(id, handler);
        state.outgoing.push_back((id, Outgoing::Open(kind, address.clone())));
        Box::new(SimChannel { id, state: self.state.clone() })
    }
}

fn notify<E>(handler: &HandlerRef<E>, event: ChannelEvent<E>) {
    if let Some(handler) = handler.upgrade() {
        handler.handle(event);
    }
}

impl SimState {
    fn next_number(&mut self) -> u64 {
        self.count += 1;
        self.count
    }
}

impl Transport for SimTransport {
    fn resolve(&self, name: &str, _: NameKind) -> Result<String> {
        names::resolve(name)
    }

    fn load_type(&self, name: &str, kind: InterfaceKind) -> Result<InterfaceTypes> {
        (self.load_types)(name, kind)
    }

    fn discovery_time(&self) -> Duration {
        self.discovery_time
    }

    fn new_goal_id(&self) -> GoalId {
        GoalId(u128::from(self.state.lock().next_number()).to_be_bytes())
    }

    fn has_process_ended(&self, process: ServerProcess) -> bool {
        self.state.lock().ended_processes.contains(&process)
    }

    fn open_service(&self, address: &Address, handler: HandlerRef<ServiceEvent>) -> Box<dyn ServiceChannel> {
        self.open(ChannelKind::Service, address, AnyHandler::Service(handler))
    }

    fn open_action(&self, address: &Address, handler: HandlerRef<ActionEvent>) -> Box<dyn ActionChannel> {
        self.open(ChannelKind::Action, address, AnyHandler::Action(handler))
    }

    fn subscribe(&self, address: &Address, qos: Qos, handler: HandlerRef<TopicEvent>) -> Box<dyn Channel> {
        self.open(ChannelKind::Subscription(qos), address, AnyHandler::Topic(handler))
    }

    fn advertise(
        &self,
        address: &Address,
        qos: Qos,
        handler: HandlerRef<PublisherEvent>,
    ) -> Box<dyn PublisherChannel> {
        self.open(ChannelKind::Publisher(qos), address, AnyHandler::Publisher(handler))
    }
}

impl SimChannel {
    fn push(&self, outgoing: impl FnOnce(RequestNumber) -> Outgoing) -> RequestNumber {
        let mut state = self.state.lock();
        let number = state.next_number().cast_signed();
        state.outgoing.push_back((self.id, outgoing(number)));
        number
    }
}

impl Channel for SimChannel {
    fn wake_at(&self, time: Duration) {
        self.state
            .lock()
            .timeouts
            .entry(self.id)
            .and_modify(|earlier| *earlier = time.min(*earlier))
            .or_insert(time);
    }
}

impl ClientChannel for SimChannel {
    fn set_needed(&self, _: bool) {}
}

impl ServiceChannel for SimChannel {
    fn send(&self, request: &Value) -> Result<RequestNumber> {
        Ok(self.push(|number| Outgoing::Request(number, request.clone())))
    }
}

impl ActionChannel for SimChannel {
    fn send(&self, id: GoalId, request: ActionRequest) -> Result<RequestNumber> {
        Ok(self.push(|number| Outgoing::Action(number, id, request)))
    }
}

impl PublisherChannel for SimChannel {
    fn publish(&self, message: &Value) -> Result<()> {
        self.push(|_| Outgoing::Message(message.clone()));
        Ok(())
    }
}

impl Drop for SimChannel {
    fn drop(&mut self) {
        self.state.lock().channels.remove(&self.id);
        self.state.lock().timeouts.remove(&self.id);
        self.push(|_| Outgoing::Close);
    }
}

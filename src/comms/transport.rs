//! The one seam between ROS behaviour and a middleware.
//!
//! A transport moves messages and reports what it sees. It decides nothing: what an event means for a
//! goal, a call or a topic is worked out on this side, and so is the same on rcl and in the simulator.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::type_name::{InterfaceKind, InterfaceTypes};
use crate::model::value::Value;

/// A middleware. Any thread may call it, the tick thread too, so no method may wait for ROS.
///
/// Opening returns at once; the entity is created in the background, and released when its channel is
/// dropped. A handler gets the events of its channel one at a time, and never from inside a call to
/// the transport. So it may hold its own lock during such a call.
pub trait Transport: Send + Sync {
    /// Expands, remaps and validates a name as a tree writes it.
    fn resolve(&self, name: &str, kind: NameKind) -> Result<String>;

    /// Finds an installed type. Only tree constructors call this, and it may read the disk.
    fn load_type(&self, name: &str, kind: InterfaceKind) -> Result<InterfaceTypes>;

    /// How long it may take to find a peer that is already running.
    fn discovery_time(&self) -> Duration;

    /// A new goal ID. It is never all zeros, which in a cancel request would mean every goal.
    fn new_goal_id(&self) -> GoalId;

    /// Whether a process from [`ActionEvent::ProcessFound`] has certainly ended. An earlier process may have found it.
    fn has_process_ended(&self, _process: ServerProcess) -> bool {
        false
    }

    /// Opens a service client.
    fn open_service(&self, address: &Address, handler: HandlerRef<ServiceEvent>) -> Box<dyn ServiceChannel>;

    /// Opens an action client.
    fn open_action(&self, address: &Address, handler: HandlerRef<ActionEvent>) -> Box<dyn ActionChannel>;

    /// Opens a subscription.
    fn subscribe(&self, address: &Address, qos: Qos, handler: HandlerRef<TopicEvent>) -> Box<dyn Channel>;

    /// Opens a publisher.
    fn advertise(
        &self,
        address: &Address,
        qos: Qos,
        handler: HandlerRef<PublisherEvent>,
    ) -> Box<dyn PublisherChannel>;
}

/// Receives the events of a channel.
pub trait EventHandler<E>: Send + Sync {
    /// Called on a thread of the transport.
    fn handle(self: Arc<Self>, event: ChannelEvent<E>);
}

/// How a transport holds a handler, which owns the channel.
pub type HandlerRef<E> = Weak<dyn EventHandler<E>>;

/// What any channel may report.
pub enum ChannelEvent<E> {
    /// An event of this kind of channel.
    Received(E),
    /// The time that was given to [`Channel::wake_at`] has come.
    Timeout,
    /// The entity cannot be created, for this reason. The transport keeps trying, and reports the
    /// graph if it succeeds.
    OpenFailed(String),
}

/// An open client, subscription or publisher.
pub trait Channel: Send + Sync {
    /// Asks for a [`ChannelEvent::Timeout`] at `time` on the steady clock, or at once if that has
    /// passed. Only the earliest request is kept, so the handler asks again after each timeout.
    fn wake_at(&self, time: Duration);
}

/// A client of a service or an action.
pub trait ClientChannel: Channel {
    /// Says whether anything waits for the server. If so, the transport works harder to find a lost one.
    fn set_needed(&self, needed: bool);
}

/// A service client.
pub trait ServiceChannel: ClientChannel {
    /// Sends a request from the calling thread.
    fn send(&self, request: &Value) -> Result<RequestNumber>;
}

/// An action client.
pub trait ActionChannel: ClientChannel {
    /// Names the servers that may be running a goal, and have left the graph. The transport searches for them
    /// even while another server is in reach.
    fn set_missing(&self, _servers: Vec<Gid>) {}

    /// Sends a request from the calling thread. Every server on the name may receive and answer it.
    fn send(&self, id: GoalId, request: ActionRequest) -> Result<RequestNumber>;
}

/// A publisher.
pub trait PublisherChannel: Channel {
    /// Converts and sends a message. It may block, so only the channel's handler calls it.
    fn publish(&self, message: &Value) -> Result<()>;
}

/// A request about one goal.
#[derive(Clone, Debug)]
pub enum ActionRequest {
    /// Start it.
    Goal(Value),
    /// Cancel it, and no other.
    Cancel,
    /// Reply when it has ended, or at once if it is unknown.
    Result,
}

/// What a service client reports.
pub enum ServiceEvent {
    /// The servers have changed. A killed one is counted until its lease ends.
    Graph { servers: usize, is_ready: bool },
    /// The reply to a request.
    Reply(RequestNumber, LazyValue),
    /// The client was replaced, so no earlier request will be answered.
    Reconnected,
}

/// What an action client reports. ROS does not say which server a response is from.
pub enum ActionEvent {
    /// The servers have changed. One that leaves may have exited, or may be frozen or cut off.
    Graph { servers: Vec<Gid>, is_ready: bool },
    /// The server runs on this machine, in this process. It comes before the graph that lists the server.
    ProcessFound(Gid, ServerProcess),
    /// The server has itself announced its destruction. Not every middleware can tell.
    ServerExited(Gid),
    /// The server's process has been seen to end. That can be known only on this machine.
    ProcessEnded(Gid),
    /// Whether a goal was accepted.
    GoalResponse(RequestNumber, bool),
    /// The reply to [`ActionRequest::Cancel`].
    CancelResponse(RequestNumber, CancelOutcome),
    /// The reply to [`ActionRequest::Result`].
    Result(RequestNumber, GoalStatus, LazyValue),
    /// Feedback, which may be for another client's goal.
    Feedback(GoalId, LazyValue),
    /// A server's list of goals, and which server, if that is known. Lists may be late or left out,
    /// but those of one server are in order.
    Statuses(Option<Gid>, Vec<(GoalId, GoalStatus)>),
    /// The client was replaced, so no earlier request will be answered.
    Reconnected,
}

/// What a server says to a cancel request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CancelOutcome {
    /// It is now stopping the goal.
    Agreed,
    /// It will not.
    Refused,
    /// It does not know the goal, has ended it, or is already stopping it.
    NotRunning,
}

/// What a subscription reports.
pub enum TopicEvent {
    /// The topic's publishers, compatible or not.
    Graph(Vec<PublisherInfo>),
    /// A message, and the QoS of the subscription that received it.
    Message(MessageInfo, Qos, LazyValue),
}

/// What a publisher reports.
pub enum PublisherEvent {
    /// How many subscriptions it is connected to, and how many the graph lists. It is reported for as
    /// long as the publisher is younger than the discovery time.
    Graph { matched: usize, known: usize },
    /// The type and the QoS of each subscription to the topic, compatible or not, whenever they change.
    Subscriptions(Vec<(String, Qos)>),
}

/// A received message, converted when it is called, so that the thread that needs it does the work.
pub type LazyValue = Box<dyn FnOnce() -> Value + Send>;

/// Pairs a response with its request. It is never used twice for one kind of request on a channel.
pub type RequestNumber = i64;

/// What a channel connects to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// The full name, from [`Transport::resolve`].
    pub name: String,
    /// The full name of the type.
    pub type_name: String,
    /// Leaves share a channel only within a group. A node has only group 0; a test gives each mock its own.
    pub group: usize,
}

/// Which remap rules apply to a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    /// A topic.
    Topic,
    /// A service or an action.
    Service,
}

/// Identifies a publisher or an action server. One that is created again has a new ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gid(#[serde(serialize_with = "to_hex", deserialize_with = "from_hex")] pub [u8; 16]);

/// Identifies a process on this machine, also after a reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerProcess {
    /// The kernel's boot ID.
    #[serde(serialize_with = "to_hex", deserialize_with = "from_hex")]
    pub boot: [u8; 16],
    /// The namespace that `pid` is from.
    pub namespace: u64,
    pub pid: u32,
    /// Tells it from a later process with the same ID.
    pub start_time: u64,
}

fn to_hex<S: Serializer>(bytes: &[u8; 16], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&GoalId(*bytes))
}

fn from_hex<'de, D: Deserializer<'de>>(deserializer: D) -> Result<[u8; 16], D::Error> {
    u128::from_str_radix(&String::deserialize(deserializer)?, 16)
        .map(u128::to_be_bytes)
        .map_err(D::Error::custom)
}

/// A publisher in the graph.
#[derive(Clone, Debug, PartialEq)]
pub struct PublisherInfo {
    pub id: Gid,
    pub type_name: String,
    pub qos: Qos,
}

/// Who sent a message and when, which tells two copies of it from two messages.
#[derive(Clone, Copy, Debug)]
pub struct MessageInfo {
    /// On some middlewares, this is not the ID that the graph gives the publisher.
    pub publisher: Gid,
    /// The time since the epoch, on the publisher's machine. Zero if it is not known.
    pub sent: Duration,
    /// Its place among its publisher's messages, on the middlewares that tell.
    pub number: Option<u64>,
    /// Whether as many messages as the subscription holds have come in a row, so that it may have dropped some.
    pub ends_full_queue: bool,
}

impl MessageInfo {
    /// A message of which no more is known.
    pub fn new(publisher: Gid, sent: Duration) -> Self {
        Self { publisher, sent, number: None, ends_full_queue: false }
    }
}

/// The quality-of-service settings that decide which publishers and subscriptions match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Qos {
    /// Lost messages are sent again. Otherwise best effort.
    pub reliable: bool,
    /// Transient local: a late subscriber gets the last messages. Otherwise volatile.
    pub latched: bool,
    /// How many messages are kept.
    pub depth: usize,
}

impl Qos {
    /// Reliable, with the last message kept for late subscribers.
    pub const LATCHED: Self = Self { reliable: true, latched: true, depth: 1 };

    /// Reliable and volatile.
    pub const fn reliable(depth: usize) -> Self {
        Self { reliable: true, latched: false, depth }
    }

    /// Whether a subscription with these settings receives from a publisher with those.
    pub fn accepts(self, publisher: Self) -> bool {
        (publisher.reliable || !self.reliable) && (publisher.latched || !self.latched)
    }
}

/// Identifies a goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GoalId(#[serde(serialize_with = "to_hex", deserialize_with = "from_hex")] pub [u8; 16]);

impl fmt::Display for GoalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl std::str::FromStr for GoalId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(|number| Self(number.to_be_bytes()))
    }
}

/// The states of `action_msgs/msg/GoalStatus`, with its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalStatus {
    /// The server does not know the goal.
    Unknown,
    /// Not yet started.
    Accepted,
    /// Under way.
    Executing,
    /// Being stopped.
    Canceling,
    /// Reached.
    Succeeded,
    /// Ended on a client's request.
    Canceled,
    /// Ended by the server.
    Aborted,
}

impl GoalStatus {
    /// Whether the goal is over.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Canceled | Self::Aborted)
    }
}

//! The [`Transport`] on librcl.
//!
//! Requests go out on the caller's thread. One `reactor` thread takes the responses and keeps time for
//! clients, and another does so for topics, so that a large message never delays a cancel. Entities are
//! created and destroyed on a third thread.

mod action;
mod channel;
mod reactor;
mod rediscovery;
mod sender;
mod server_exit;
mod service;
mod topic;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::rcl::HelperNode;
use super::types::installed_types;
use super::work_queue::WorkQueue;
use crate::comms::transport::{
    ActionChannel, ActionEvent, Address, Channel, ChannelEvent, ClientChannel, GoalId, HandlerRef, NameKind,
    PublisherChannel, PublisherEvent, Qos, ServerProcess, ServiceChannel, ServiceEvent, TopicEvent,
    Transport,
};
use crate::comms::type_name::{InterfaceKind, InterfaceTypes};
use crate::model::clock::Clock;
use action::ActionEntity;
use channel::{ChannelHandle, RclChannel, RclEntity};
use reactor::Reactor;
use rediscovery::Rediscovery;
use server_exit::ExitDetector;
pub use server_exit::process::boot_id;
use service::ServiceEntity;
use topic::{PublisherEntity, SubscriptionEntity};

/// The time within which discovery finds a peer that is already running.
pub(super) const DISCOVERY: Duration = Duration::from_secs(4);
/// The time between two looks at something that gives no signal, such as the end of matching.
const POLL: Duration = Duration::from_millis(25);

/// Decides whether goals, calls and messages may go out. Cancels always may.
pub trait SendGate: Send + Sync {
    /// An error if they may not. It is also called before the responses to goals are taken, and must not block.
    fn check(&self) -> Result<()>;
}

/// Create it after the rclrs node, and [`stop`](RclTransport::stop) it before that node is dropped.
pub struct RclTransport {
    shared: Arc<TransportShared>,
    requests: Arc<Reactor>,
    topics: Arc<Reactor>,
}

struct TransportShared {
    node: Arc<HelperNode>,
    steady: Arc<dyn Clock>,
    /// Creates and destroys entities, which can take long.
    lifecycle: Arc<WorkQueue>,
    /// The channels that wait for an entity, each with its node. `lifecycle` has one job for each.
    uncreated: Mutex<Vec<(Arc<RclChannel>, Arc<HelperNode>)>>,
    rediscovery: Rediscovery,
    gate: OnceLock<Arc<dyn SendGate>>,
}

impl TransportShared {
    fn check_gate(&self) -> Result<()> {
        self.gate.get().map_or(Ok(()), |gate| gate.check())
    }
}

impl RclTransport {
    /// Starts the threads. `steady` is the clock of [`Channel::wake_at`].
    pub fn start(node: Arc<HelperNode>, steady: Arc<dyn Clock>) -> Result<Arc<Self>> {
        let (lifecycle, rediscovery) = (WorkQueue::permanent("bt-entities"), Rediscovery::new());
        let (uncreated, gate) = Default::default();
        let shared = Arc::new(TransportShared { node, steady, lifecycle, uncreated, rediscovery, gate });
        let topics = Reactor::start("bt-topics", &shared, None)?;
        let requests =
            Reactor::start("bt-requests", &shared, Some(topics.clone())).inspect_err(|_| topics.stop())?;
        Ok(Arc::new(Self { shared, requests, topics }))
    }

    /// Only the first call counts.
    pub fn set_gate(&self, gate: Arc<dyn SendGate>) {
        self.shared.gate.get_or_init(|| gate);
    }

    /// Has the thread that follows goals drop `token` at its next turn.
    pub fn ping(&self, token: Arc<()>) {
        self.requests.ping(token);
    }

    /// Whether reliable subscribers have everything that was published.
    pub fn is_delivered(&self) -> bool {
        self.topics.channels().iter().all(|channel| channel.is_delivered())
    }

    /// Destroys every entity, and ends the threads. Returns whether that was done by `deadline`.
    pub fn stop(&self, deadline: Instant) -> bool {
        let reactors = [&self.requests, &self.topics];
        reactors.iter().for_each(|reactor| reactor.stop());
        self.shared.rediscovery.stop(deadline)
            && reactors.iter().all(|reactor| reactor.join(deadline))
            && self.shared.lifecycle.flush(deadline)
    }

    /// Opens a channel, whose entity `create` makes on a node, from the first number of its requests.
    fn open<E: 'static, T: RclEntity>(
        reactor: &Arc<Reactor>,
        address: &Address,
        handler: HandlerRef<E>,
        create: impl Fn(EntityOptions<E>) -> Result<T> + Send + Sync + 'static,
    ) -> Box<ChannelHandle> {
        let (name, address, sink) = (address.name.clone(), address.clone(), EventSink(handler.clone()));
        let notify = move |error: Option<String>| {
            sink.send(error.map_or(ChannelEvent::Timeout, ChannelEvent::OpenFailed))
        };
        let create = move |node: &Arc<HelperNode>, first_number| -> Result<Arc<dyn RclEntity>> {
            let sink = EventSink(handler.clone());
            Ok(Arc::new(create(EntityOptions { node, address: &address, sink, first_number })?))
        };
        Box::new(RclChannel::open(reactor, name, Box::new(create), Box::new(notify)))
    }

    /// A topic is needed from the start, since its time for discovery counts from then.
    fn open_topic<E: 'static, T: RclEntity>(
        &self,
        address: &Address,
        handler: HandlerRef<E>,
        create: impl Fn(EntityOptions<E>) -> Result<T> + Send + Sync + 'static,
    ) -> Box<ChannelHandle> {
        let channel = Self::open(&self.topics, address, handler, create);
        channel.set_needed(true);
        channel
    }
}

impl Drop for RclTransport {
    fn drop(&mut self) {
        self.stop(Instant::now() + Duration::from_secs(1));
    }
}

impl Transport for RclTransport {
    fn resolve(&self, name: &str, kind: NameKind) -> Result<String> {
        self.shared.node.resolve(name, kind)
    }

    fn load_type(&self, name: &str, kind: InterfaceKind) -> Result<InterfaceTypes> {
        installed_types(name, kind)
    }

    fn discovery_time(&self) -> Duration {
        DISCOVERY
    }

    fn new_goal_id(&self) -> GoalId {
        GoalId::random()
    }

    fn has_process_ended(&self, process: ServerProcess) -> bool {
        server_exit::process::has_ended(process)
    }

    fn open_service(&self, address: &Address, handler: HandlerRef<ServiceEvent>) -> Box<dyn ServiceChannel> {
        Self::open(&self.requests, address, handler, ServiceEntity::new)
    }

    fn open_action(&self, address: &Address, handler: HandlerRef<ActionEvent>) -> Box<dyn ActionChannel> {
        // What is known of the servers outlives a client that is replaced.
        let exits = Arc::new(ExitDetector::new(&address.type_name));
        let gate = self.shared.gate.get().cloned();
        Self::open(&self.requests, address, handler, move |options| {
            ActionEntity::new(options, exits.clone(), gate.clone())
        })
    }

    fn subscribe(&self, address: &Address, qos: Qos, handler: HandlerRef<TopicEvent>) -> Box<dyn Channel> {
        self.open_topic(address, handler, move |options| SubscriptionEntity::new(options, qos))
    }

    fn advertise(
        &self,
        address: &Address,
        qos: Qos,
        handler: HandlerRef<PublisherEvent>,
    ) -> Box<dyn PublisherChannel> {
        self.open_topic(address, handler, move |options| PublisherEntity::new(options, qos))
    }
}

/// What every entity is created from.
struct EntityOptions<'a, E> {
    node: &'a Arc<HelperNode>,
    address: &'a Address,
    sink: EventSink<E>,
    /// Added to the middleware's sequence numbers, which start again with each client.
    first_number: i64,
}

/// Where an entity's events go. Only its reactor's thread uses it.
struct EventSink<E>(HandlerRef<E>);

impl<E> EventSink<E> {
    fn report(&self, event: E) {
        self.send(ChannelEvent::Received(event));
    }

    fn send(&self, event: ChannelEvent<E>) {
        if let Some(handler) = self.0.upgrade() {
            handler.handle(event);
        }
    }

    /// Reports what `take` gives until it has nothing, or until other entities should have their turn.
    fn report_all<T>(&self, take: impl Fn() -> Result<Option<T>>, event: impl Fn(T) -> E) -> Result<()> {
        const MAX_BATCH: usize = 100;
        for _ in 0..MAX_BATCH {
            let Some(taken) = take()? else { break };
            self.report(event(taken));
        }
        Ok(())
    }
}

/// Stores `value`, and returns whether it is the first or differs from the last.
fn is_news<T: PartialEq + Clone>(last: &Mutex<Option<T>>, value: &T) -> bool {
    last.lock().replace(value.clone()).as_ref() != Some(value)
}

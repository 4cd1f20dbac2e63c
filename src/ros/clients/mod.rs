//! The node's outbound side: its clients, publishers and subscriptions, and the goals that it has sent.
//!
//! Requests go out on the caller's thread. One thread takes the answers and follows goals, and
//! another serves topics, so that a large message never delays a cancel.

mod cache;
mod calls;
mod error;
mod goals;
mod monitor;
mod pending_cancels;
mod publisher;
mod reactor;
mod topic_cache;
mod tracker;

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

pub use calls::{Call, RemoteService};
pub use error::{ErrorCode, RosError};
pub use goals::{Goal, GoalOptions, GoalUpdates, RemoteAction};
pub use publisher::QueuedPublisher;
pub use topic_cache::{MessageObserver, TopicCache};

use super::rcl::{ActionType, HelperNode, MessageType, NameKind, Qos, ServiceType};
use crate::engine::runner::{OutstandingWork, Pending};
use crate::model::clock::Clock;
use cache::EntityCache;
use pending_cancels::PendingCancels;
use reactor::Reactor;

/// The time within which discovery finds a peer that is already running.
const DISCOVERY: Duration = Duration::from_secs(4);
/// How much of a shutdown's time is kept from cancels that are slow to be taken.
const TIME_TO_EXIT: Duration = Duration::from_millis(300);

/// What the ROS leaves of every tree share. Create it before trees are loaded and after the rclrs
/// node, and [`close`](ClientPool::close) and drop it before that node.
pub struct ClientPool {
    node: Arc<HelperNode>,
    clock: Arc<dyn Clock>,
    server_timeout: Mutex<Duration>,
    pending_cancels: Arc<PendingCancels>,
    requests: Arc<Reactor>,
    topics: Arc<Reactor>,
    services: EntityCache<RemoteService>,
    actions: EntityCache<RemoteAction>,
    topic_caches: EntityCache<TopicCache>,
    publishers: EntityCache<QueuedPublisher>,
    own_names: Mutex<Vec<String>>,
}

impl ClientPool {
    /// Starts the threads, on a helper node from [`HelperNode::new`]. `clock` is the one that trees
    /// follow: it tells the age of a message, while every deadline here is in real time.
    pub fn new(node: Arc<HelperNode>, clock: Arc<dyn Clock>) -> Result<Arc<Self>> {
        let topics = Reactor::start("bt-topics", &node, None)?;
        let requests =
            Reactor::start("bt-requests", &node, Some(topics.clone())).inspect_err(|_| topics.stop())?;
        Ok(Arc::new(Self {
            node,
            clock,
            server_timeout: Mutex::new(Duration::from_secs(10)),
            pending_cancels: Arc::new(PendingCancels::new(requests.clone())),
            requests,
            topics,
            services: EntityCache::new(|service| !service.has_unanswered()),
            actions: EntityCache::new(RemoteAction::is_idle),
            topic_caches: EntityCache::new(|_| true),
            publishers: EntityCache::new(QueuedPublisher::is_idle),
            own_names: Mutex::default(),
        }))
    }

    /// The clock that trees follow.
    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.clock
    }

    /// The longest wait for a server to appear, a service to reply or a goal to be accepted.
    pub fn server_timeout(&self) -> Duration {
        *self.server_timeout.lock()
    }

    /// Sets [`ClientPool::server_timeout`] for later requests. It starts at 10 s.
    pub fn set_server_timeout(&self, timeout: Duration) {
        *self.server_timeout.lock() = timeout;
    }

    /// Sets how long a cancelled goal may take to end before it is unconfirmed. It starts at 2 s.
    pub fn set_cancel_timeout(&self, timeout: Duration) {
        self.pending_cancels.set_cancel_timeout(timeout);
    }

    /// Notes the full name of a service or action that runs a tree on this node. A leaf that
    /// calls it fails with `invalid`, since it would wait for its own run to end.
    pub fn add_own_name(&self, full_name: &str) {
        self.own_names.lock().push(full_name.into());
    }

    /// Fails if `full_name` was given to [`ClientPool::add_own_name`].
    pub fn refuse_own_name(&self, full_name: &str) -> Result<(), RosError> {
        if self.own_names.lock().iter().any(|own| own == full_name) {
            let advice = "is served by this node, which runs one tree at a time; use a SubTree instead";
            return Err(ErrorCode::Invalid.because(format!("`{full_name}` {advice}")));
        }
        Ok(())
    }

    /// The service with a name as a tree writes it.
    pub fn service(&self, name: &str, ty: &ServiceType) -> Result<Arc<RemoteService>> {
        let key = (self.node.resolve(name, NameKind::Service)?, ty.name.clone(), None);
        self.services
            .get(key, &self.requests, |name| RemoteService::new(&self.node, &self.requests, name, ty))
    }

    /// The action with a name as a tree writes it.
    pub fn action(&self, name: &str, ty: &ActionType) -> Result<Arc<RemoteAction>> {
        let key = (self.node.resolve(name, NameKind::Service)?, ty.name.clone(), None);
        let make =
            |name: &str| RemoteAction::new(&self.node, &self.requests, &self.pending_cancels, name, ty);
        self.actions.get(key, &self.requests, make)
    }

    /// The reader of a topic. With no `qos`, it hears every kind of publisher.
    pub fn topic_cache(&self, name: &str, ty: &MessageType, qos: Option<Qos>) -> Result<Arc<TopicCache>> {
        let key = (self.node.resolve(name, NameKind::Topic)?, ty.name().into(), qos);
        let make = |name: &str| TopicCache::new(&self.node, &self.topics, &self.clock, name, ty, qos);
        self.topic_caches.get(key, &self.topics, make)
    }

    /// The publisher of a topic.
    pub fn publisher(&self, name: &str, ty: &MessageType, qos: Qos) -> Result<Arc<QueuedPublisher>> {
        let key = (self.node.resolve(name, NameKind::Topic)?, ty.name().into(), Some(qos));
        self.publishers
            .get(key, &self.topics, |name| QueuedPublisher::new(&self.node, &self.topics, name, ty, qos))
    }

    /// Cancels every goal, wanted or not, and waits for them until `deadline`. For a shutdown in
    /// which the tree cannot be halted.
    pub fn cancel_all(&self, deadline: Instant) {
        self.actions.all().iter().for_each(|action| action.cancel_all());
        while !self.pending().ending.is_empty() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Lets the messages, calls and cancels that are queued or just sent get out, and
    /// ends the threads by `deadline`. Goals are no longer followed after this, so wait for them first.
    pub fn close(&self, deadline: Instant) {
        let within = |millis| deadline.min(Instant::now() + Duration::from_millis(millis));
        let (publishers, soon) = (self.publishers.all(), within(500));
        // Just after launch, subscribers are still being discovered, which can take 3 s.
        let holds_end = soon.max(deadline - Duration::from_millis(300));
        publishers.iter().for_each(|publisher| publisher.hurry(holds_end));
        let is_sending = |now| {
            now < soon && !self.pending().unanswered.is_empty()
                || now < deadline && !publishers.iter().all(|one| one.is_idle())
        };
        while is_sending(Instant::now()) {
            std::thread::sleep(Duration::from_millis(2));
        }
        let last = within(900);
        publishers.iter().for_each(|publisher| publisher.flush(last));
        let actions = self.actions.all();
        while Instant::now() + TIME_TO_EXIT < deadline && actions.iter().any(|action| action.owes_cancel()) {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.stop();
    }

    fn stop(&self) {
        self.requests.stop();
        self.topics.stop();
    }
}

impl OutstandingWork for ClientPool {
    fn attach(&self, waker: Waker) {
        self.pending_cancels.on_settled(waker);
    }

    fn begin_run(&self) {
        self.pending_cancels.begin_run();
    }

    fn is_ready(&self) -> bool {
        let timeout = self.server_timeout();
        !self.topic_caches.all().iter().any(|topic_cache| topic_cache.is_awaited(timeout))
    }

    fn pending(&self) -> Pending {
        let (ending, unconfirmed) = self.pending_cancels.labels();
        let services = self.services.all().into_iter().filter(|service| service.has_unanswered());
        let mut unanswered: Vec<_> = services.map(|service| service.name().into()).collect();
        unanswered.sort();
        Pending { ending, unconfirmed, unanswered }
    }
}

impl Drop for ClientPool {
    fn drop(&mut self) {
        self.stop();
    }
}

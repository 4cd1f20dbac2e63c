//! The node's outbound side: its clients, publishers and subscriptions, and the goals that it has sent.
//!
//! Requests go out on the caller's thread. One thread takes the answers and follows goals, and
//! another serves topics, so that a large message never delays a cancel.

mod cache;
mod calls;
mod contact;
mod fault;
mod goals;
mod ledger;
mod listener;
mod outlet;
mod reactor;
mod tracker;

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

pub use calls::{Call, RemoteService};
pub use fault::{Code, Fault};
pub use goals::{Goal, News, RemoteAction, Terms};
pub use listener::{Listener, Tap};
pub use outlet::Outlet;

use super::dynamic::{ActionType, MessageType, NameKind, Node, Qos, ServiceType};
use crate::clock::Clock;
use crate::runner::{Pending, World};
use cache::Cache;
use ledger::Ledger;
use reactor::Reactor;

/// The time within which discovery finds a peer that is already running.
const DISCOVERY: Duration = Duration::from_secs(4);
/// How much of a shutdown's time is kept from cancels that are slow to be taken.
const TIME_TO_EXIT: Duration = Duration::from_millis(300);

/// What the ROS leaves of every tree share. Create it before trees are loaded and after the rclrs
/// node, and [`close`](Link::close) and drop it before that node.
pub struct Link {
    node: Arc<Node>,
    clock: Arc<dyn Clock>,
    server_timeout: Mutex<Duration>,
    ledger: Arc<Ledger>,
    requests: Arc<Reactor>,
    topics: Arc<Reactor>,
    services: Cache<RemoteService>,
    actions: Cache<RemoteAction>,
    listeners: Cache<Listener>,
    outlets: Cache<Outlet>,
    own_names: Mutex<Vec<String>>,
}

impl Link {
    /// Starts the threads, on a helper node from [`Node::new`]. `clock` is the one that trees
    /// follow: it tells the age of a message, while every deadline here is in real time.
    pub fn new(node: Arc<Node>, clock: Arc<dyn Clock>) -> Result<Arc<Self>> {
        let topics = Reactor::start("bt-topics", &node, None)?;
        let requests =
            Reactor::start("bt-requests", &node, Some(topics.clone())).inspect_err(|_| topics.stop())?;
        Ok(Arc::new(Self {
            node,
            clock,
            server_timeout: Mutex::new(Duration::from_secs(10)),
            ledger: Arc::new(Ledger::new(requests.clone())),
            requests,
            topics,
            services: Cache::new(|service| !service.has_unanswered()),
            actions: Cache::new(RemoteAction::is_idle),
            listeners: Cache::new(|_| true),
            outlets: Cache::new(Outlet::is_idle),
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

    /// Sets [`Link::server_timeout`] for later requests. It starts at 10 s.
    pub fn set_server_timeout(&self, timeout: Duration) {
        *self.server_timeout.lock() = timeout;
    }

    /// Sets how long a cancelled goal may take to end before it is unconfirmed. It starts at 2 s.
    pub fn set_cancel_timeout(&self, timeout: Duration) {
        self.ledger.set_cancel_timeout(timeout);
    }

    /// Notes the full name of a service or action that runs a tree on this node. A leaf that
    /// calls it fails with `invalid`, since it would wait for its own run to end.
    pub fn add_own_name(&self, full_name: &str) {
        self.own_names.lock().push(full_name.into());
    }

    /// Fails if `full_name` was given to [`Link::add_own_name`].
    pub fn refuse_own_name(&self, full_name: &str) -> Result<(), Fault> {
        if self.own_names.lock().iter().any(|own| own == full_name) {
            let advice = "is served by this node, which runs one tree at a time; use a SubTree instead";
            return Err(Code::Invalid.because(format!("`{full_name}` {advice}")));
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
        let make = |name: &str| RemoteAction::new(&self.node, &self.requests, &self.ledger, name, ty);
        self.actions.get(key, &self.requests, make)
    }

    /// The reader of a topic. With no `qos`, it hears every kind of publisher.
    pub fn listener(&self, name: &str, ty: &MessageType, qos: Option<Qos>) -> Result<Arc<Listener>> {
        let key = (self.node.resolve(name, NameKind::Topic)?, ty.name().into(), qos);
        let make = |name: &str| Listener::new(&self.node, &self.topics, &self.clock, name, ty, qos);
        self.listeners.get(key, &self.topics, make)
    }

    /// The publisher of a topic.
    pub fn outlet(&self, name: &str, ty: &MessageType, qos: Qos) -> Result<Arc<Outlet>> {
        let key = (self.node.resolve(name, NameKind::Topic)?, ty.name().into(), Some(qos));
        self.outlets.get(key, &self.topics, |name| Outlet::new(&self.node, &self.topics, name, ty, qos))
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
        let (outlets, soon) = (self.outlets.all(), within(500));
        // Just after launch, subscribers are still being discovered, which can take 3 s.
        let holds_end = soon.max(deadline - Duration::from_millis(300));
        outlets.iter().for_each(|outlet| outlet.hurry(holds_end));
        let is_sending = |now| {
            now < soon && !self.pending().unanswered.is_empty()
                || now < deadline && !outlets.iter().all(|one| one.is_idle())
        };
        while is_sending(Instant::now()) {
            std::thread::sleep(Duration::from_millis(2));
        }
        let last = within(900);
        outlets.iter().for_each(|outlet| outlet.flush(last));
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

impl World for Link {
    fn attach(&self, waker: Waker) {
        self.ledger.on_settled(waker);
    }

    fn begin_run(&self) {
        self.ledger.begin_run();
    }

    fn is_ready(&self) -> bool {
        let patience = self.server_timeout();
        !self.listeners.all().iter().any(|listener| listener.is_awaited(patience))
    }

    fn pending(&self) -> Pending {
        let (ending, unconfirmed) = self.ledger.labels();
        let services = self.services.all().into_iter().filter(|service| service.has_unanswered());
        let mut unanswered: Vec<_> = services.map(|service| service.name().into()).collect();
        unanswered.sort();
        Pending { ending, unconfirmed, unanswered }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.stop();
    }
}

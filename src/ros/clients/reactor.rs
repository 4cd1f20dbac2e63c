//! A thread that takes what arrives and keeps time for a set of entities. With no work, it sleeps.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use crate::model::panic::catch_panic;
use crate::ros::rcl::{ActionClient, Client, GuardCondition, HelperNode, Subscription, WaitSet, Waitable};

/// The time between polls while any entity has work.
const POLL: Duration = Duration::from_millis(25);
/// Changes to the graph come in bursts, which are looked at together.
const GRAPH_DELAY: Duration = Duration::from_millis(5);

/// An entity that a reactor looks after. Its methods run on the reactor's thread.
pub(super) trait ReactorEntity: Send + Sync {
    /// What to wait on. Call [`Reactor::rewire`] when this changes.
    fn inlets(&self) -> Vec<InputSource>;

    /// Takes what has arrived.
    fn receive(&self) -> Result<()>;

    /// Looks at deadlines and peers, and tells whether it needs to be polled again soon.
    fn poll(&self, graph_changed: bool) -> Result<bool>;
}

/// Something through which messages arrive.
pub(super) enum InputSource {
    Service(Arc<Client>),
    Action(Arc<ActionClient>),
    Topic(Arc<Subscription>),
}

impl InputSource {
    fn sources(&self) -> Vec<Waitable<'_>> {
        match self {
            Self::Service(client) => vec![Waitable::Client(client)],
            Self::Action(client) => client.sources().into(),
            Self::Topic(subscription) => vec![Waitable::Subscription(subscription)],
        }
    }

    /// The node whose graph tells whether the server is there.
    fn node(&self) -> Option<&Arc<HelperNode>> {
        match self {
            Self::Service(client) => Some(client.node()),
            Self::Action(client) => Some(client.goal_client().node()),
            Self::Topic(_) => None,
        }
    }
}

pub(super) struct Reactor {
    node: Arc<HelperNode>,
    guard: GuardCondition,
    served: Mutex<Vec<Weak<dyn ReactorEntity>>>,
    /// Only one thread can wait for a node's graph. The one that does tells this other one.
    follower: Option<Arc<Reactor>>,
    thread: Mutex<Option<JoinHandle<()>>>,
    rewired: AtomicBool,
    graph_changed: AtomicBool,
    poll_now: AtomicBool,
    polling: AtomicBool,
    stopped: AtomicBool,
}

impl Reactor {
    /// Starts the thread, which runs until [`Reactor::stop`].
    pub fn start(name: &str, node: &Arc<HelperNode>, follower: Option<Arc<Self>>) -> Result<Arc<Self>> {
        let mut wait_set = WaitSet::new(node)?;
        let reactor = Arc::new(Self {
            node: node.clone(),
            guard: GuardCondition::new(node)?,
            served: Mutex::default(),
            follower,
            thread: Mutex::default(),
            rewired: false.into(),
            graph_changed: false.into(),
            poll_now: false.into(),
            polling: false.into(),
            stopped: false.into(),
        });
        let this = reactor.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            while !this.is_stopped() {
                survive(|| this.serve(&mut wait_set));
            }
        })?;
        *reactor.thread.lock() = Some(thread);
        Ok(reactor)
    }

    pub fn add(&self, entity: Weak<dyn ReactorEntity>) {
        self.served.lock().push(entity);
        self.rewire();
    }

    /// Has the inlets of every entity read again.
    pub fn rewire(&self) {
        self.raise(&self.rewired);
    }

    /// Has every entity polled at once.
    pub fn poll_now(&self) {
        self.raise(&self.poll_now);
    }

    /// Makes sure that polls go on. Call it after giving an entity work.
    pub fn keep_polling(&self) {
        self.raise(&self.polling);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(SeqCst)
    }

    /// Ends the thread, and waits for it.
    pub fn stop(&self) {
        self.raise(&self.stopped);
        if let Some(thread) = self.thread.lock().take() {
            let _ = thread.join();
        }
    }

    fn raise(&self, flag: &AtomicBool) {
        if !flag.swap(true, SeqCst) {
            self.guard.trigger();
        }
    }

    /// Serves the present entities until they change.
    fn serve(&self, wait_set: &mut WaitSet) -> Result<()> {
        self.rewired.store(false, SeqCst);
        let mut served = self.served.lock();
        served.retain(|entity| entity.strong_count() > 0);
        let entities = served.clone();
        drop(served);
        let inlets_of = |entity: &Weak<dyn ReactorEntity>| entity.upgrade().map(|entity| entity.inlets());
        let inlets: Vec<_> = entities.iter().map(|entity| inlets_of(entity).unwrap_or_default()).collect();

        let (mut sources, mut owners) = (Vec::new(), Vec::new());
        for (owner, inlets) in inlets.iter().enumerate() {
            sources.extend(inlets.iter().flat_map(InputSource::sources));
            owners.resize(sources.len(), owner);
        }
        sources.push(Waitable::Guard(&self.guard));
        let first_graph = sources.len();
        if self.follower.is_some() {
            let mut nodes: Vec<_> =
                inlets.iter().flatten().filter_map(InputSource::node).chain([&self.node]).collect();
            nodes.sort_by_key(|node| Arc::as_ptr(node));
            nodes.dedup_by_key(|node| Arc::as_ptr(node));
            sources.extend(nodes.into_iter().map(|node| Waitable::Graph(node)));
        }

        // A change that came while nobody was waiting must not be missed.
        self.graph_changed.store(true, SeqCst);
        let mut last_poll = Instant::now();
        while !self.is_stopped() && !self.rewired.load(SeqCst) {
            let ready = wait_set.wait(&sources, self.time_to_poll(last_poll))?;
            let mut arrived: Vec<_> =
                owners.iter().zip(&ready).filter_map(|(&at, ready)| ready.then_some(at)).collect();
            arrived.dedup();
            for owner in arrived {
                match entities[owner].upgrade() {
                    Some(entity) => survive(|| entity.receive()),
                    None => self.rewire(),
                }
            }
            if let Some(follower) = self.follower.as_ref().filter(|_| ready[first_graph..].contains(&true)) {
                self.graph_changed.store(true, SeqCst);
                follower.raise(&follower.graph_changed);
            }
            if self.time_to_poll(last_poll) == Some(Duration::ZERO) {
                self.poll(&entities);
                last_poll = Instant::now();
            }
        }
        Ok(())
    }

    fn time_to_poll(&self, last_poll: Instant) -> Option<Duration> {
        let gaps =
            [(&self.poll_now, Duration::ZERO), (&self.graph_changed, GRAPH_DELAY), (&self.polling, POLL)];
        let (_, gap) = gaps.into_iter().find(|(wanted, _)| wanted.load(SeqCst))?;
        Some(gap.saturating_sub(last_poll.elapsed()))
    }

    fn poll(&self, entities: &[Weak<dyn ReactorEntity>]) {
        self.poll_now.store(false, SeqCst);
        self.polling.store(false, SeqCst);
        let graph_changed = self.graph_changed.swap(false, SeqCst);
        for entity in entities.iter().filter_map(Weak::upgrade) {
            let mut again = true;
            survive(|| entity.poll(graph_changed).map(|wanted| again = wanted));
            self.polling.fetch_or(again, SeqCst);
        }
    }
}

/// Goals depend on this thread, so it outlives any error. The pause keeps a lasting one from spinning.
fn survive(work: impl FnOnce() -> Result<()>) {
    if let Err(error) = catch_panic(work) {
        log::error!("ROS communication failed: {error:#}");
        thread::sleep(POLL);
    }
}

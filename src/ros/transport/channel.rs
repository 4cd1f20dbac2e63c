//! The life of a channel: its entity is created in the background, looked at, replaced and destroyed.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::reactor::{Alarm, Reactor};
use super::rediscovery::SearchSchedule;
use super::{DISCOVERY, POLL, TransportShared};
use crate::comms::transport::{Channel, ClientChannel, Gid};
use crate::ros::rcl::{HelperNode, Waitable};

/// A failure to open is reported only after this. The name may be held by an entity that is about to go.
const OPEN_GRACE: Duration = Duration::from_millis(500);
/// The time between two looks for a server that is needed, while the graph does not change.
const SLOW_POLL: Duration = Duration::from_millis(250);

/// A client, subscription or publisher in the middleware. It reports to its handler only from
/// [`RclEntity::take`], [`RclEntity::look`] and [`RclEntity::report_replacement`], on its reactor's thread.
pub(super) trait RclEntity: Any + Send + Sync {
    /// Adds what to wait for. Returns a time, if it will have more to add then.
    fn add_sources<'a>(&'a self, _sources: &mut Vec<Waitable<'a>>, _now: Duration) -> Option<Duration> {
        None
    }

    /// Reports what has arrived. `ready` says for each of its sources whether it has something.
    fn take(&self, _ready: &[bool], _now: Duration) -> Result<()> {
        Ok(())
    }

    /// Reports any change in its peers.
    fn look(&self, now: Duration, is_needed: bool) -> Result<PeerState>;

    /// It has taken the place of an earlier entity.
    fn report_replacement(&self) {}

    /// Whether a request would reach a server.
    fn is_ready(&self) -> bool {
        true
    }

    /// Whether its graph has any of these servers.
    fn sees_any(&self, _servers: &[Gid]) -> Result<bool> {
        Ok(false)
    }

    /// Whether the graph of `node` has a server for it.
    fn has_server_on(&self, _node: &HelperNode) -> Result<bool> {
        Ok(false)
    }

    /// Whether its peers have all that it has sent.
    fn is_delivered(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PeerState {
    /// Nothing will change unless the graph does.
    Settled,
    /// A publisher is new, and its subscribers are still being matched.
    Matching,
    /// The graph has no server.
    Absent,
    /// The graph has a server, but no request would reach it.
    NotReady,
    /// Only a new entity can reach them.
    Incompatible,
}

impl PeerState {
    pub fn of_client(servers: usize, is_ready: bool) -> Self {
        match servers {
            0 => Self::Absent,
            _ if is_ready => Self::Settled,
            _ => Self::NotReady,
        }
    }
}

#[derive(Clone)]
pub(super) struct OpenEntity {
    pub entity: Arc<dyn RclEntity>,
    pub node: Arc<HelperNode>,
}

type CreateEntity = dyn Fn(&Arc<HelperNode>, i64) -> Result<Arc<dyn RclEntity>> + Send + Sync;
/// Reports a timeout, or with an error a failure to open.
type NotifyHandler = dyn Fn(Option<String>) + Send + Sync;

pub(super) struct RclChannel {
    pub name: String,
    pub timeout_alarm: Alarm,
    pub poll_alarm: Alarm,
    pub search: Mutex<SearchSchedule>,
    /// The servers that are needed, and that its context has lost.
    pub missing: Mutex<Vec<Gid>>,
    reactor: Arc<Reactor>,
    create: Box<CreateEntity>,
    notify: Box<NotifyHandler>,
    current: Mutex<Option<OpenEntity>>,
    /// What the last attempt to create an entity gave, until the reactor takes it.
    created: Mutex<Option<Result<OpenEntity>>>,
    /// Only the reactor's thread uses this.
    progress: Mutex<ChannelProgress>,
    generation: AtomicI64,
    keeps_time: AtomicBool,
    is_needed: AtomicBool,
    is_ready: AtomicBool,
    is_closed: AtomicBool,
}

#[derive(Default)]
struct ChannelProgress {
    is_creating: bool,
    failing_since: Option<Duration>,
    retry_at: Duration,
    has_reported_failure: bool,
    /// When the graph or the entity last changed.
    changed_at: Duration,
    closed_at: Option<Duration>,
}

/// The side of a channel that its handler holds. Dropping it closes the channel.
pub(super) struct ChannelHandle(Arc<RclChannel>);

impl RclChannel {
    pub fn open(
        reactor: &Arc<Reactor>,
        name: String,
        create: Box<CreateEntity>,
        notify: Box<NotifyHandler>,
    ) -> ChannelHandle {
        let (timeout_alarm, poll_alarm, search, missing, current, created, progress) = Default::default();
        let (generation, keeps_time, is_needed, is_ready, is_closed) = Default::default();
        let channel = Arc::new(Self {
            name,
            timeout_alarm,
            poll_alarm,
            search,
            missing,
            reactor: reactor.clone(),
            create,
            notify,
            current,
            created,
            progress,
            generation,
            keeps_time,
            is_needed,
            is_ready,
            is_closed,
        });
        channel.poll_at(Duration::ZERO);
        reactor.add(&channel);
        ChannelHandle(channel)
    }

    pub fn entity(&self) -> Option<OpenEntity> {
        self.current.lock().clone()
    }

    /// Timeouts wait for the first attempt to open, so that a new publisher's messages have an entity.
    pub fn keeps_time(&self) -> bool {
        self.keeps_time.load(SeqCst)
    }

    pub fn is_needed(&self) -> bool {
        self.is_needed.load(SeqCst)
    }

    /// Whether its server was in reach at the last look.
    pub fn is_ready(&self) -> bool {
        self.is_ready.load(SeqCst)
    }

    /// Whether it has no server in reach, or lacks one that is needed.
    pub fn is_lost(&self) -> bool {
        !self.is_ready() || self.is_needed() && !self.missing.lock().is_empty()
    }

    pub fn is_delivered(&self) -> bool {
        self.entity().is_none_or(|open| open.entity.is_delivered())
    }

    pub fn time_out(&self) {
        (self.notify)(None);
    }

    /// A new entity, which is not yet in use. This blocks.
    pub fn create_on(&self, node: &Arc<HelperNode>) -> Result<OpenEntity> {
        let first_number = self.generation.fetch_add(1, SeqCst) << 40;
        Ok(OpenEntity { entity: (self.create)(node, first_number)?, node: node.clone() })
    }

    /// Hands the reactor an entity to use from now on, or the error from creating one.
    pub fn offer(&self, created: Result<OpenEntity>) {
        if !self.reactor.is_stopped() {
            *self.created.lock() = Some(created);
            self.poll_at(Duration::ZERO);
        }
    }

    pub fn destroy_entity(&self) {
        let entities = (self.current.lock().take(), self.created.lock().take());
        self.reactor.shared.lifecycle.push(0, move || drop(entities));
    }

    /// Does what is due, on the reactor's thread.
    pub fn poll(self: &Arc<Self>, now: Duration, has_graph_changed: bool) -> Result<()> {
        let progress = &mut *self.progress.lock();
        if self.is_closed.load(SeqCst) {
            self.close_when_delivered(progress, now);
            return Ok(());
        }
        if has_graph_changed {
            progress.changed_at = now;
            // The graph's signal can come just before the announcement that caused it.
            self.poll_at(now + POLL);
        }
        self.take_created(progress, now);
        let Some(OpenEntity { entity, node }) = self.entity() else {
            self.start_creating(progress, &self.reactor.shared.node, now);
            return Ok(());
        };
        let state = entity.look(now, self.is_needed()).inspect_err(|_| self.poll_at(now + SLOW_POLL))?;
        self.is_ready.store(state == PeerState::Settled, SeqCst);
        match state {
            PeerState::Settled if !self.is_lost() => self.search.lock().found(),
            PeerState::Matching => self.poll_at(now + POLL),
            PeerState::Incompatible => self.start_creating(progress, &node, now),
            // Matching ends a little after the graph has changed, with no signal of its own.
            PeerState::NotReady if now < progress.changed_at + DISCOVERY => self.poll_at(now + POLL),
            PeerState::Settled | PeerState::Absent | PeerState::NotReady => {}
        }
        // Read after `is_ready` is stored, so that `set_needed` and this cannot both miss the other.
        if !matches!(state, PeerState::Matching | PeerState::Incompatible)
            && self.is_lost()
            && self.is_needed()
        {
            self.poll_at(now + SLOW_POLL);
            if self.search.lock().is_due(now) {
                self.reactor.shared.rediscovery.search(&self.reactor);
            }
        }
        Ok(())
    }

    fn poll_at(&self, time: Duration) {
        self.poll_alarm.set(time, &self.reactor);
    }

    fn start_creating(
        self: &Arc<Self>,
        progress: &mut ChannelProgress,
        node: &Arc<HelperNode>,
        now: Duration,
    ) {
        if now < progress.retry_at {
            self.poll_at(progress.retry_at);
        } else if !std::mem::replace(&mut progress.is_creating, true) {
            let shared = self.reactor.shared.clone();
            shared.uncreated.lock().push((self.clone(), node.clone()));
            self.reactor.shared.lifecycle.push(0, move || Self::create_next(&shared));
        }
    }

    /// Hundreds of clients take seconds to create, so those that are needed go first.
    fn create_next(shared: &TransportShared) {
        let mut uncreated = shared.uncreated.lock();
        let next = uncreated.iter().position(|(channel, _)| channel.is_needed()).unwrap_or(0);
        let (channel, node) = uncreated.remove(next);
        drop(uncreated);
        if !channel.is_closed.load(SeqCst) && !channel.reactor.is_stopped() {
            channel.offer(channel.create_on(&node));
        }
    }

    fn take_created(&self, progress: &mut ChannelProgress, now: Duration) {
        let Some(created) = self.created.lock().take() else { return };
        self.keeps_time.store(true, SeqCst);
        progress.is_creating = false;
        match created {
            Ok(open) => {
                *progress = ChannelProgress { changed_at: now, ..ChannelProgress::default() };
                let earlier = self.current.lock().replace(open.clone());
                self.reactor.reread_channels();
                if earlier.is_some() {
                    open.entity.report_replacement();
                }
            }
            Err(error) => {
                let failed_for = now - *progress.failing_since.get_or_insert(now);
                progress.retry_at = now + failed_for.clamp(POLL, DISCOVERY);
                if failed_for >= OPEN_GRACE && !std::mem::replace(&mut progress.has_reported_failure, true) {
                    log::error!("{error:#}");
                    (self.notify)(Some(format!("{error:#}")));
                }
            }
        }
    }

    /// A publisher's last messages are lost with it, unless its subscribers have acknowledged them.
    fn close_when_delivered(self: &Arc<Self>, progress: &mut ChannelProgress, now: Duration) {
        if now < *progress.closed_at.get_or_insert(now) + DISCOVERY && !self.is_delivered() {
            return self.poll_at(now + POLL);
        }
        self.destroy_entity();
        self.reactor.remove(self);
    }
}

impl ChannelHandle {
    pub fn set_missing_servers(&self, servers: Vec<Gid>) {
        let has_any = !servers.is_empty();
        *self.0.missing.lock() = servers;
        if has_any {
            self.0.poll_at(Duration::ZERO);
        }
    }

    pub fn check_gate(&self) -> Result<()> {
        self.0.reactor.shared.check_gate()
    }

    /// The entity, which has the type that the channel was opened with.
    pub fn entity<T: RclEntity>(&self) -> Result<Arc<T>> {
        let entity = self.0.entity().map(|open| open.entity as Arc<dyn Any + Send + Sync>);
        entity
            .and_then(|entity| entity.downcast().ok())
            .with_context(|| format!("`{}` is not open", self.0.name))
    }
}

impl Channel for ChannelHandle {
    fn wake_at(&self, time: Duration) {
        self.0.timeout_alarm.set(time, &self.0.reactor);
    }
}

impl ClientChannel for ChannelHandle {
    fn set_needed(&self, needed: bool) {
        if !self.0.is_needed.swap(needed, SeqCst) && needed && !self.0.is_ready() {
            self.0.poll_at(Duration::ZERO);
        }
    }
}

impl Drop for ChannelHandle {
    fn drop(&mut self) {
        self.0.is_closed.store(true, SeqCst);
        self.0.poll_at(Duration::ZERO);
    }
}

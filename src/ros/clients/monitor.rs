//! Whether a server is there, and getting back in touch with one that was.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::reactor::Reactor;
use super::{DISCOVERY, ErrorCode, RosError};
use crate::ros::rcl::{ActionClient, ActionType, Client, HelperNode, ServiceType};

/// The most requests that await an answer at one server. Default servers keep 10, and drop the rest.
pub(super) const WINDOW: usize = 8;
/// The longest pause between two tries from a fresh context.
const MAX_PAUSE: Duration = Duration::from_secs(30);

/// A service or action client.
pub(super) trait Channel: Sized + Send + Sync + 'static {
    type Type: Clone + Send + 'static;
    const SERVER: &str;

    fn open(node: &Arc<HelperNode>, name: &str, ty: &Self::Type) -> Result<Self>;
    fn is_ready(&self) -> bool;
    fn client(&self) -> &Client;

    /// Who the servers are, where ROS tells. Their count misses one that was replaced between two looks.
    fn server_ids(&self) -> Result<Vec<[u8; 16]>> {
        Ok(Vec::new())
    }
}

impl Channel for Client {
    type Type = ServiceType;
    const SERVER: &str = "service";

    fn open(node: &Arc<HelperNode>, name: &str, ty: &ServiceType) -> Result<Self> {
        Self::new(node, name, ty)
    }

    fn is_ready(&self) -> bool {
        self.is_ready()
    }

    fn client(&self) -> &Client {
        self
    }
}

impl Channel for ActionClient {
    type Type = ActionType;
    const SERVER: &str = "action server";

    fn open(node: &Arc<HelperNode>, name: &str, ty: &ActionType) -> Result<Self> {
        Self::new(node, name, ty)
    }

    fn is_ready(&self) -> bool {
        self.is_ready()
    }

    fn client(&self) -> &Client {
        self.goal_client()
    }

    fn server_ids(&self) -> Result<Vec<[u8; 16]>> {
        self.server_ids()
    }
}

/// What has happened to the servers of a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ServerChange {
    /// One more has appeared. If there was one already, that may be dead with its lease still running.
    Joined,
    /// None is left.
    Vanished,
    /// The channel is a new one, on which no earlier request will be answered.
    Replaced,
}

pub(super) struct ServerMonitor<C: Channel> {
    pub channel: Arc<C>,
    pub name: String,
    pub ty: C::Type,
    pub servers: usize,
    pub ready: bool,
    reactor: Arc<Reactor>,
    ids: Vec<[u8; 16]>,
    was_ever_ready: bool,
    rediscover: Option<JoinHandle<Result<Option<C>>>>,
    rediscover_at: Option<Instant>,
    pause: Duration,
}

impl<C: Channel> ServerMonitor<C> {
    pub fn new(node: &Arc<HelperNode>, reactor: &Arc<Reactor>, name: &str, ty: &C::Type) -> Result<Self> {
        Ok(Self {
            channel: Arc::new(C::open(node, name, ty)?),
            name: name.into(),
            ty: ty.clone(),
            servers: 0,
            ready: false,
            reactor: reactor.clone(),
            ids: Vec::new(),
            was_ever_ready: false,
            rediscover: None,
            rediscover_at: None,
            pause: DISCOVERY,
        })
    }

    /// Brings `servers` and `ready` up to date. `wanted` says that something is waiting for the server.
    pub fn look(&mut self, graph_changed: bool, wanted: bool) -> Result<Option<ServerChange>> {
        let replaced = self.rediscover(wanted);
        // Matching ends a little after the graph has changed, and with no signal of its own.
        if !(graph_changed || replaced || wanted && !self.ready) {
            return Ok(None);
        }
        let before = std::mem::replace(&mut self.servers, self.channel.client().servers()?);
        self.ready = self.servers > 0 && self.channel.is_ready();
        let known = std::mem::replace(&mut self.ids, self.channel.server_ids()?);
        self.was_ever_ready |= self.ready;
        Ok(match self.servers {
            _ if replaced => Some(ServerChange::Replaced),
            0 if before > 0 => Some(ServerChange::Vanished),
            now if now > before || self.ids.iter().any(|id| !known.contains(id)) => {
                Some(ServerChange::Joined)
            }
            _ => None,
        })
    }

    /// Why a request that waited for `patience` has failed.
    pub fn overdue(&self, sent: bool, timeout: Duration) -> RosError {
        let (server, name, ms) = (C::SERVER, &self.name, timeout.as_millis());
        match self.servers {
            _ if sent || self.ready => {
                ErrorCode::Timeout.because(format!("the {server} `{name}` did not answer in {ms} ms"))
            }
            0 => ErrorCode::Unavailable.because(format!("no {server} `{name}` appeared in {ms} ms")),
            _ => ErrorCode::Unavailable
                .because(format!("the {server} `{name}` could not be reached in {ms} ms; check its type")),
        }
    }

    pub fn lost(&self, how: &str) -> RosError {
        ErrorCode::ServerLost.because(format!("the {} `{}` {how}", C::SERVER, self.name))
    }

    /// A server that returns after its lease has ended can stay invisible to the context that lost
    /// it. So while one is missed, a fresh context looks for it now and then. True if one took over.
    fn rediscover(&mut self, wanted: bool) -> bool {
        let now = Instant::now();
        if let Some(finished) = self.rediscover.take_if(|thread| thread.is_finished()) {
            self.pause = (self.pause * 2).min(MAX_PAUSE);
            self.rediscover_at = None;
            match finished.join() {
                Ok(Ok(Some(channel))) if !self.ready => {
                    log::warn!("Reached `{}` again, from a fresh ROS context.", self.name);
                    self.channel = Arc::new(channel);
                    self.reactor.rewire();
                    return true;
                }
                Ok(Err(error)) => log::warn!("Cannot look for `{}` afresh: {error:#}", self.name),
                _ => {}
            }
        }
        if self.ready || !self.was_ever_ready {
            (self.rediscover_at, self.pause) = (None, DISCOVERY);
        } else if wanted
            && self.rediscover.is_none()
            && *self.rediscover_at.get_or_insert(now + self.pause) <= now
        {
            let (old, name, ty) = (self.channel.clone(), self.name.clone(), self.ty.clone());
            let reactor = self.reactor.clone();
            let search = move || search(&*old, &name, &ty, &reactor);
            self.rediscover = thread::Builder::new().name("bt-rescue".into()).spawn(search).ok();
        }
        false
    }

    /// Whether a search is under way, whose outcome a later [`ServerMonitor::look`] collects.
    pub fn is_searching(&self) -> bool {
        self.rediscover.is_some()
    }
}

/// A channel on a fresh context, if that reaches the server and `old` still does not a second later.
fn search<C: Channel>(old: &C, name: &str, ty: &C::Type, reactor: &Reactor) -> Result<Option<C>> {
    let fresh = C::open(&old.client().node().fresh()?, name, ty)?;
    let (start, mut found) = (Instant::now(), None);
    while !reactor.is_stopped() && !old.is_ready() && (found.is_some() || start.elapsed() < DISCOVERY) {
        found = fresh.is_ready().then(|| found.unwrap_or_else(Instant::now));
        if found.is_some_and(|at| at.elapsed() > Duration::from_secs(1)) {
            return Ok(Some(fresh));
        }
        thread::sleep(Duration::from_millis(25));
    }
    Ok(None)
}

impl<C: Channel> Drop for ServerMonitor<C> {
    fn drop(&mut self) {
        // A context must not be alive when the process exits.
        if let Some(thread) = self.rediscover.take().filter(|_| self.reactor.is_stopped()) {
            let _ = thread.join();
        }
    }
}

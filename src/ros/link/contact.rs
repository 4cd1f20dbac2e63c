//! Whether a server is there, and getting back in touch with one that was.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::reactor::Reactor;
use super::{Code, DISCOVERY, Fault};
use crate::ros::dynamic::{ActionClient, ActionType, Client, Node, ServiceType};

/// The most requests that await an answer at one server. Default servers keep 10, and drop the rest.
pub(super) const WINDOW: usize = 8;
/// The longest pause between two tries from a fresh context.
const MAX_PAUSE: Duration = Duration::from_secs(30);

/// A service or action client.
pub(super) trait Channel: Sized + Send + Sync + 'static {
    type Type: Clone + Send + 'static;
    const SERVER: &str;

    fn open(node: &Arc<Node>, name: &str, ty: &Self::Type) -> Result<Self>;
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

    fn open(node: &Arc<Node>, name: &str, ty: &ServiceType) -> Result<Self> {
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

    fn open(node: &Arc<Node>, name: &str, ty: &ActionType) -> Result<Self> {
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
pub(super) enum Change {
    /// One more has appeared. If there was one already, that may be dead with its lease still running.
    Joined,
    /// None is left.
    Vanished,
    /// The channel is a new one, on which no earlier request will be answered.
    Replaced,
}

pub(super) struct Contact<C: Channel> {
    pub channel: Arc<C>,
    pub name: String,
    pub ty: C::Type,
    pub servers: usize,
    pub ready: bool,
    reactor: Arc<Reactor>,
    ids: Vec<[u8; 16]>,
    was_ever_ready: bool,
    rescue: Option<JoinHandle<Result<Option<C>>>>,
    rescue_at: Option<Instant>,
    pause: Duration,
}

impl<C: Channel> Contact<C> {
    pub fn new(node: &Arc<Node>, reactor: &Arc<Reactor>, name: &str, ty: &C::Type) -> Result<Self> {
        Ok(Self {
            channel: Arc::new(C::open(node, name, ty)?),
            name: name.into(),
            ty: ty.clone(),
            servers: 0,
            ready: false,
            reactor: reactor.clone(),
            ids: Vec::new(),
            was_ever_ready: false,
            rescue: None,
            rescue_at: None,
            pause: DISCOVERY,
        })
    }

    /// Brings `servers` and `ready` up to date. `wanted` says that something is waiting for the server.
    pub fn look(&mut self, graph_changed: bool, wanted: bool) -> Result<Option<Change>> {
        let replaced = self.rescue(wanted);
        // Matching ends a little after the graph has changed, and with no signal of its own.
        if !(graph_changed || replaced || wanted && !self.ready) {
            return Ok(None);
        }
        let before = std::mem::replace(&mut self.servers, self.channel.client().servers()?);
        self.ready = self.servers > 0 && self.channel.is_ready();
        let known = std::mem::replace(&mut self.ids, self.channel.server_ids()?);
        self.was_ever_ready |= self.ready;
        Ok(match self.servers {
            _ if replaced => Some(Change::Replaced),
            0 if before > 0 => Some(Change::Vanished),
            now if now > before || self.ids.iter().any(|id| !known.contains(id)) => Some(Change::Joined),
            _ => None,
        })
    }

    /// Why a request that waited for `patience` has failed.
    pub fn overdue(&self, sent: bool, patience: Duration) -> Fault {
        let (server, name, ms) = (C::SERVER, &self.name, patience.as_millis());
        match self.servers {
            _ if sent || self.ready => {
                Code::Timeout.because(format!("the {server} `{name}` did not answer in {ms} ms"))
            }
            0 => Code::Unavailable.because(format!("no {server} `{name}` appeared in {ms} ms")),
            _ => Code::Unavailable
                .because(format!("the {server} `{name}` could not be reached in {ms} ms; check its type")),
        }
    }

    pub fn lost(&self, how: &str) -> Fault {
        Code::ServerLost.because(format!("the {} `{}` {how}", C::SERVER, self.name))
    }

    /// A server that returns after its lease has ended can stay invisible to the context that lost
    /// it. So while one is missed, a fresh context looks for it now and then. True if one took over.
    fn rescue(&mut self, wanted: bool) -> bool {
        let now = Instant::now();
        if let Some(finished) = self.rescue.take_if(|thread| thread.is_finished()) {
            self.pause = (self.pause * 2).min(MAX_PAUSE);
            self.rescue_at = None;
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
            (self.rescue_at, self.pause) = (None, DISCOVERY);
        } else if wanted && self.rescue.is_none() && *self.rescue_at.get_or_insert(now + self.pause) <= now {
            let (old, name, ty) = (self.channel.clone(), self.name.clone(), self.ty.clone());
            let reactor = self.reactor.clone();
            let search = move || search(&*old, &name, &ty, &reactor);
            self.rescue = thread::Builder::new().name("bt-rescue".into()).spawn(search).ok();
        }
        false
    }

    /// Whether a search is under way, whose outcome a later [`Contact::look`] collects.
    pub fn is_searching(&self) -> bool {
        self.rescue.is_some()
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

impl<C: Channel> Drop for Contact<C> {
    fn drop(&mut self) {
        // A context must not be alive when the process exits.
        if let Some(thread) = self.rescue.take().filter(|_| self.reactor.is_stopped()) {
            let _ = thread.join();
        }
    }
}

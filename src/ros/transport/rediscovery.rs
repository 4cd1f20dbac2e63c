//! Getting back in touch with servers that were lost.
//!
//! A server that returns after its lease has ended can stay invisible to the context that lost it. So
//! while one is needed, a fresh context looks for it now and then. One search serves all lost servers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::channel::{OpenEntity, RclChannel};
use super::reactor::Reactor;
use super::{DISCOVERY, POLL};
use crate::ros::rcl::HelperNode;
use crate::ros::work_queue::WorkQueue;

/// The longest pause between two searches for one server.
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// How long the old context gets to find a server that the fresh one has found.
const HEAD_START: Duration = Duration::from_secs(1);

pub(super) struct Rediscovery {
    queue: Arc<WorkQueue>,
    is_searching: AtomicBool,
}

/// When to search for a channel's server.
#[derive(Default)]
pub(super) struct SearchSchedule {
    /// `None` until the server has been in reach.
    pause: Option<Duration>,
    at: Option<Duration>,
}

impl SearchSchedule {
    pub fn found(&mut self) {
        *self = Self { pause: Some(DISCOVERY), at: None };
    }

    /// Call it while the server is needed and out of reach.
    pub fn is_due(&mut self, now: Duration) -> bool {
        self.pause.is_some_and(|pause| *self.at.get_or_insert(now + pause) <= now)
    }

    fn searched(&mut self) {
        *self = Self { pause: self.pause.map(|pause| MAX_PAUSE.min(pause * 2)), at: None };
    }
}

impl Rediscovery {
    pub fn new() -> Self {
        Self { queue: WorkQueue::unlimited("bt-rediscovery"), is_searching: false.into() }
    }

    /// Starts a search for the lost servers of `reactor`, unless one is under way.
    pub fn search(&self, reactor: &Arc<Reactor>) {
        if self.is_searching.swap(true, SeqCst) {
            return;
        }
        let reactor = reactor.clone();
        self.queue.push(0, move || {
            let is_lost = |channel: &Arc<RclChannel>| channel.is_lost() && channel.search.lock().at.is_some();
            let lost: Vec<_> = reactor.channels().into_iter().filter(is_lost).collect();
            if let Err(error) = search(&reactor, &lost) {
                log::warn!("Cannot look for lost servers from a fresh ROS context: {error:#}");
            }
            lost.iter().for_each(|channel| channel.search.lock().searched());
            reactor.shared.rediscovery.is_searching.store(false, SeqCst);
        });
    }

    /// Waits for a search to notice that its reactor has stopped. Returns whether it did by `deadline`.
    pub fn stop(&self, deadline: Instant) -> bool {
        self.queue.flush(deadline)
    }
}

/// A channel's client on the fresh context, and since when it has reached its server.
struct CandidateClient {
    channel: Arc<RclChannel>,
    /// Created only once that context sees a server, since each client is announced to the whole network.
    open: Option<OpenEntity>,
    ready_since: Option<Instant>,
}

impl CandidateClient {
    fn look(&mut self, fresh: &Arc<HelperNode>) -> Result<()> {
        if let (None, Some(current)) = (&self.open, self.channel.entity())
            && current.entity.has_server_on(fresh)?
        {
            self.open = Some(self.channel.create_on(fresh)?);
        }
        let ready = self.open.as_ref().filter(|open| open.entity.is_ready());
        // While the old client reaches some server, only a missing one is a gain.
        let is_ready = match ready {
            Some(open) if self.channel.is_ready() && self.channel.is_lost() => {
                open.entity.sees_any(&self.channel.missing.lock().clone())?
            }
            _ => ready.is_some(),
        };
        self.ready_since = is_ready.then(|| self.ready_since.unwrap_or_else(Instant::now));
        Ok(())
    }
}

fn search(reactor: &Reactor, lost: &[Arc<RclChannel>]) -> Result<()> {
    let fresh = reactor.shared.node.fresh()?;
    let found = wait_for_servers(reactor, &fresh, lost, RclChannel::is_lost)?;
    if found.is_empty() {
        return Ok(());
    }
    let is_on_spare = |channel: &Arc<RclChannel>| {
        let is_found = found.iter().any(|(other, _)| Arc::ptr_eq(other, channel));
        !is_found && channel.entity().is_some_and(|open| !Arc::ptr_eq(&open.node, &reactor.shared.node))
    };
    let (reached, unreached): (Vec<_>, _) =
        reactor.channels().into_iter().filter(is_on_spare).partition(|it| it.is_ready());
    for (channel, open) in found {
        log::warn!("Reached `{}` again, from a fresh ROS context.", channel.name);
        channel.offer(Ok(open));
    }
    // Idle clients leave the contexts of earlier searches, so that those end.
    for channel in unreached {
        channel.offer(Ok(channel.create_on(&fresh)?));
    }
    for (channel, open) in wait_for_servers(reactor, &fresh, &reached, |it| !it.is_needed())? {
        channel.offer(Ok(open));
    }
    Ok(())
}

/// Clients on `fresh` that have reached their servers for a while, for the channels that still pass `is_wanted`.
fn wait_for_servers(
    reactor: &Reactor,
    fresh: &Arc<HelperNode>,
    channels: &[Arc<RclChannel>],
    is_wanted: fn(&RclChannel) -> bool,
) -> Result<Vec<(Arc<RclChannel>, OpenEntity)>> {
    let candidate = |channel| CandidateClient { channel, open: None, ready_since: None };
    let (mut candidates, mut end) =
        (channels.iter().cloned().map(candidate).collect::<Vec<_>>(), Instant::now() + DISCOVERY);
    let has_settled = |it: &CandidateClient| it.ready_since.is_some_and(|since| since.elapsed() > HEAD_START);
    while !reactor.is_stopped() {
        for it in candidates.iter_mut().take_while(|_| !reactor.is_stopped()) {
            let had_client = it.open.is_some();
            it.look(fresh)?;
            if it.open.is_some() && !had_client {
                end = Instant::now() + DISCOVERY;
            }
        }
        candidates.retain(|it| is_wanted(&it.channel) && (it.ready_since.is_some() || Instant::now() < end));
        if candidates.iter().all(has_settled) {
            return Ok(candidates.into_iter().filter_map(|it| Some((it.channel, it.open?))).collect());
        }
        thread::sleep(POLL);
    }
    Ok(Vec::new())
}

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
            let is_lost =
                |channel: &Arc<RclChannel>| !channel.is_ready() && channel.search.lock().at.is_some();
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

/// A client on the fresh context, and since when it has reached its server.
struct CandidateClient {
    channel: Arc<RclChannel>,
    open: OpenEntity,
    ready_since: Option<Instant>,
}

fn search(reactor: &Reactor, lost: &[Arc<RclChannel>]) -> Result<()> {
    let fresh = reactor.shared.node.fresh()?;
    let candidate = |channel: &Arc<RclChannel>| {
        Ok(CandidateClient { channel: channel.clone(), open: channel.create_on(&fresh)?, ready_since: None })
    };
    let found =
        wait_for_servers(reactor, lost.iter().map(candidate).collect::<Result<_>>()?, |it| !it.is_ready());
    if found.is_empty() {
        return Ok(());
    }
    let is_on_spare = |channel: &&Arc<RclChannel>| {
        let is_found = found.iter().any(|it| Arc::ptr_eq(&it.channel, channel));
        !is_found && channel.entity().is_some_and(|open| !Arc::ptr_eq(&open.node, &reactor.shared.node))
    };
    let on_spares: Vec<_> = reactor.channels().iter().filter(is_on_spare).cloned().collect();
    for CandidateClient { channel, open, .. } in found {
        log::warn!("Reached `{}` again, from a fresh ROS context.", channel.name);
        channel.offer(Ok(open));
    }
    // Idle clients leave the contexts of earlier searches, so that those end.
    let moving = on_spares.iter().map(candidate).collect::<Result<Vec<_>>>()?;
    let (reached, unreached): (Vec<_>, _) = moving.into_iter().partition(|it| it.channel.is_ready());
    for moved in unreached.into_iter().chain(wait_for_servers(reactor, reached, |it| !it.is_needed())) {
        moved.channel.offer(Ok(moved.open));
    }
    Ok(())
}

/// The candidates that have reached their servers for a while, and whose channels still pass `is_wanted`.
fn wait_for_servers(
    reactor: &Reactor,
    mut candidates: Vec<CandidateClient>,
    is_wanted: fn(&RclChannel) -> bool,
) -> Vec<CandidateClient> {
    let start = Instant::now();
    let has_settled = |it: &CandidateClient| it.ready_since.is_some_and(|since| since.elapsed() > HEAD_START);
    while !reactor.is_stopped() {
        for it in &mut candidates {
            it.ready_since = it.open.entity.is_ready().then(|| it.ready_since.unwrap_or_else(Instant::now));
        }
        candidates
            .retain(|it| is_wanted(&it.channel) && (it.ready_since.is_some() || start.elapsed() < DISCOVERY));
        if candidates.iter().all(has_settled) {
            return candidates;
        }
        thread::sleep(POLL);
    }
    Vec::new()
}

//! A thread that takes what arrives and keeps time for a set of channels. With no work, it sleeps.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::channel::{OpenEntity, RclChannel};
use super::{POLL, TransportShared};
use crate::model::panic::catch_panic;
use crate::ros::rcl::{GuardCondition, WaitSet, Waitable};

/// Changes to the graph come in bursts, which are looked at together.
const GRAPH_DELAY: Duration = Duration::from_millis(5);

pub(super) struct Reactor {
    pub shared: Arc<TransportShared>,
    guard: GuardCondition,
    channels: Mutex<Vec<Arc<RclChannel>>>,
    /// Whether a channel has come or gone, or has a new entity.
    has_changed: AtomicBool,
    /// Until when the thread sleeps, in nanoseconds. Zero while it is awake, and will yet read its alarms.
    sleeps_until: AtomicU64,
    graph_alarm: Alarm,
    /// Only one thread can wait for a node's graph. The one that does tells this other one.
    follower: Option<Arc<Reactor>>,
    is_stopped: AtomicBool,
    /// What [`Reactor::ping`] was given.
    ping: Mutex<Option<Arc<()>>>,
    /// Disconnects when the thread ends.
    alive: Mutex<Receiver<()>>,
}

/// The earliest time at which something is wanted of a reactor, in nanoseconds.
pub(super) struct Alarm(AtomicU64);

impl Default for Alarm {
    fn default() -> Self {
        Self(u64::MAX.into())
    }
}

impl Alarm {
    /// Any thread may call this, and it never blocks.
    pub fn set(&self, time: Duration, reactor: &Reactor) {
        let time = nanos(time);
        if time < self.0.fetch_min(time, SeqCst) && time < reactor.sleeps_until.load(SeqCst) {
            reactor.guard.trigger();
        }
    }

    fn time(&self) -> u64 {
        self.0.load(SeqCst)
    }

    /// Clears it, if it is due.
    fn take_due(&self, now: Duration) -> bool {
        self.time() <= nanos(now) && self.0.swap(u64::MAX, SeqCst) <= nanos(now)
    }
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Each channel with its entity, as they were when either last changed.
type ServedChannels = Vec<(Arc<RclChannel>, Option<OpenEntity>)>;

impl Reactor {
    /// Starts the thread, which runs until [`Reactor::stop`].
    pub fn start(
        name: &str,
        shared: &Arc<TransportShared>,
        follower: Option<Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let (mut wait_set, (sender, alive)) = (WaitSet::new(&shared.node)?, mpsc::channel());
        let (channels, has_changed, sleeps_until, graph_alarm, is_stopped, ping) = Default::default();
        let (shared, guard, alive) = (shared.clone(), GuardCondition::new(&shared.node)?, Mutex::new(alive));
        let reactor = Arc::new(Self {
            shared,
            guard,
            channels,
            has_changed,
            sleeps_until,
            graph_alarm,
            follower,
            is_stopped,
            ping,
            alive,
        });
        let this = reactor.clone();
        thread::Builder::new().name(name.into()).spawn(move || {
            let mut served = ServedChannels::new();
            while !this.is_stopped() {
                survive(|| this.turn(&mut wait_set, &mut served));
            }
            for channel in std::mem::take(&mut *this.channels.lock()) {
                channel.destroy_entity();
            }
            drop((served, wait_set, this));
            drop(sender);
        })?;
        Ok(reactor)
    }

    pub fn add(&self, channel: &Arc<RclChannel>) {
        if !self.is_stopped() {
            self.channels.lock().push(channel.clone());
            self.reread_channels();
        }
    }

    pub fn remove(&self, channel: &Arc<RclChannel>) {
        self.channels.lock().retain(|other| !Arc::ptr_eq(other, channel));
        self.reread_channels();
    }

    pub fn channels(&self) -> Vec<Arc<RclChannel>> {
        self.channels.lock().clone()
    }

    pub fn reread_channels(&self) {
        if !self.has_changed.swap(true, SeqCst) {
            self.guard.trigger();
        }
    }

    /// Has the thread drop `token` at its next turn.
    pub fn ping(&self, token: Arc<()>) {
        *self.ping.lock() = Some(token);
        self.guard.trigger();
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        self.guard.trigger();
    }

    /// Returns whether the thread ended by `deadline`.
    pub fn join(&self, deadline: Instant) -> bool {
        let left = deadline.saturating_duration_since(Instant::now());
        self.alive.lock().recv_timeout(left) == Err(RecvTimeoutError::Disconnected)
    }

    fn turn(&self, wait_set: &mut WaitSet, served: &mut ServedChannels) -> Result<()> {
        self.ping.lock().take();
        if self.has_changed.swap(false, SeqCst) {
            let current =
                self.channels().into_iter().map(|channel| (channel.clone(), channel.entity())).collect();
            let old = std::mem::replace(served, current);
            self.shared.lifecycle.push(0, move || drop(old));
        }
        self.wait_and_take(wait_set, served)?;
        let now = self.shared.steady.now();
        let has_graph_changed = self.graph_alarm.take_due(now);
        if let Some(follower) = self.follower.as_ref().filter(|_| has_graph_changed) {
            follower.graph_alarm.set(now, follower);
        }
        for (channel, _) in served.iter() {
            if channel.poll_alarm.take_due(now) || has_graph_changed {
                survive(|| channel.poll(now, has_graph_changed));
            }
            if channel.keeps_time() && channel.timeout_alarm.take_due(now) {
                survive(|| {
                    channel.time_out();
                    Ok(())
                });
            }
        }
        Ok(())
    }

    fn wait_and_take(&self, wait_set: &mut WaitSet, served: &ServedChannels) -> Result<()> {
        // From here on, an alarm that is set too late to be read also triggers the guard.
        self.sleeps_until.store(u64::MAX, SeqCst);
        let (now, mut until) = (self.shared.steady.now(), self.graph_alarm.time());
        let (mut sources, mut owners, mut nodes) = (Vec::new(), Vec::new(), vec![&self.shared.node]);
        for (channel, open) in served {
            until = until.min(channel.poll_alarm.time());
            if channel.keeps_time() {
                until = until.min(channel.timeout_alarm.time());
            }
            let Some(OpenEntity { entity, node }) = open else { continue };
            let first = sources.len();
            until = until.min(entity.add_sources(&mut sources, now).map_or(u64::MAX, nanos));
            owners.push((entity, first..sources.len()));
            if !nodes.iter().any(|other| Arc::ptr_eq(other, node)) {
                nodes.push(node);
            }
        }
        sources.push(Waitable::Guard(&self.guard));
        let first_graph = sources.len();
        if self.follower.is_some() {
            sources.extend(nodes.into_iter().map(|node| Waitable::Graph(node)));
        }
        self.sleeps_until.store(until, SeqCst);
        let timeout = (until < u64::MAX).then(|| Duration::from_nanos(until).saturating_sub(now));
        let ready = wait_set.wait(&sources, timeout)?;
        self.sleeps_until.store(0, SeqCst);
        let now = self.shared.steady.now();
        for (entity, range) in owners.into_iter().filter(|(_, range)| ready[range.clone()].contains(&true)) {
            survive(|| entity.take(&ready[range], now));
        }
        if ready[first_graph..].contains(&true) {
            self.graph_alarm.set(now + GRAPH_DELAY, self);
        }
        Ok(())
    }
}

/// Goals depend on this thread, so it outlives any error. The pause keeps a lasting one from spinning.
fn survive(work: impl FnOnce() -> Result<()>) {
    if let Err(error) = catch_panic(work) {
        log::error!("ROS communication failed: {error:#}");
        thread::sleep(POLL);
    }
}

//! Publishing from the tick thread: messages are queued there, and converted and sent elsewhere.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use crate::comms::context::CommsContext;
use crate::comms::transport::{Address, ChannelEvent, EventHandler, PublisherChannel, PublisherEvent, Qos};
use crate::comms::{Entity, ErrorCode, RosError};
use crate::engine::run_handle::{RunHandle, RunSet};
use crate::model::value::Value;

/// The most messages that are held back for subscribers that are being discovered.
const MAX_HELD: usize = 100;
/// The most messages that wait for a middleware which cannot keep up.
const MAX_QUEUED: usize = 10_000;
/// A subscriber sees a connection a little after the publisher does.
const SETTLE: Duration = Duration::from_millis(200);
/// A subscriber that can never be matched holds up the others for no longer than this.
const UNMATCHED: Duration = Duration::from_secs(1);

/// A publisher, which its leaves share.
///
/// What a publisher sends before it is connected is lost. So while it is new, its messages are held
/// until it has subscribers, or until discovery has had time to find that there are none.
pub struct QueuedPublisher {
    address: Address,
    qos: Qos,
    context: Arc<CommsContext>,
    channel: OnceLock<Box<dyn PublisherChannel>>,
    state: Mutex<PublisherState>,
}

#[derive(Default)]
struct PublisherState {
    queue: VecDeque<QueuedMessage>,
    /// The runs whose messages have left the queue, but not yet the process.
    publishing: Vec<RunHandle>,
    hold: Option<Hold>,
    /// The runs that were paused while messages were held. Theirs go out only after the resume.
    frozen: Vec<RunHandle>,
    open_error: Option<RosError>,
    /// Why some of the topic's subscribers cannot receive from it, as last logged.
    mismatches: BTreeSet<String>,
    /// Set while there are messages, since no tree may hold the publisher by then.
    keep_alive: Option<Arc<QueuedPublisher>>,
}

struct QueuedMessage {
    message: Value,
    run: RunHandle,
    /// No halt discards a cleanup's message.
    is_from_cleanup: bool,
}

struct Hold {
    /// The end of the discovery time.
    latest: Duration,
    /// When the subscribers that are connected now have settled.
    settled_at: Option<Duration>,
    matched: usize,
    matched_at: Duration,
}

impl Entity for QueuedPublisher {
    fn address(&self) -> &Address {
        &self.address
    }

    fn open(self: &Arc<Self>) {
        self.channel();
    }
}

impl QueuedPublisher {
    pub(in crate::comms) fn new(context: &Arc<CommsContext>, address: Address, qos: Qos) -> Self {
        Self { address, qos, context: context.clone(), channel: OnceLock::new(), state: Mutex::default() }
    }

    /// Queues a message of the topic's type. It neither blocks nor copies.
    pub fn publish(self: &Arc<Self>, message: Value, run: &RunHandle) -> Result<(), RosError> {
        let (is_from_cleanup, run) = (run.is_ending() || run.cleanup_depth() > 0, run.clone());
        let (channel, mut state) = (self.channel(), self.state.lock());
        if let Some(error) = &state.open_error {
            return Err(error.clone());
        }
        if state.queue.len() == MAX_QUEUED {
            let reason = format!("{MAX_QUEUED} messages are waiting to go out on `{}`", self.address.name);
            return Err(ErrorCode::Busy.because(reason));
        }
        state.queue.push_back(QueuedMessage { message, run, is_from_cleanup });
        state.keep_alive.get_or_insert_with(|| self.clone());
        channel.wake_at(Duration::ZERO);
        Ok(())
    }

    /// Whether a message that affects `runs` has yet to go out, other than one that waits for a resume.
    pub(in crate::comms) fn is_sending(&self, runs: &RunSet) -> bool {
        let state = self.state.lock();
        let queued = state.queue.iter().map(|queued| &queued.run).filter(|run| !state.frozen.contains(run));
        state.publishing.iter().chain(queued).any(|run| runs.is_affected_by(run))
    }

    pub(in crate::comms) fn discard_held(&self, runs: &RunSet) {
        let state = &mut *self.state.lock();
        let (is_held, count) = (self.held_until(state).is_some(), state.queue.len());
        state.queue.retain(|QueuedMessage { run, is_from_cleanup, .. }| {
            *is_from_cleanup || !runs.contains(run) || !is_held && !state.frozen.contains(run)
        });
        if let count @ 1.. = count - state.queue.len() {
            log::warn!(
                "The halt discarded {count} messages that were waiting for a subscriber of `{}`.",
                self.address.name
            );
            self.wake();
        }
    }

    pub(in crate::comms) fn pause(&self, run: &RunHandle) {
        let mut state = self.state.lock();
        if self.held_until(&mut state).is_some() && !state.frozen.contains(run) {
            state.frozen.push(run.clone());
        }
    }

    pub(in crate::comms) fn resume(&self, run: &RunHandle) {
        let mut state = self.state.lock();
        state.frozen.retain(|frozen| frozen != run);
        if !state.queue.is_empty() {
            self.wake();
        }
    }

    pub(in crate::comms) fn release_by(&self, time: Duration) {
        if let Some(hold) = &mut self.state.lock().hold {
            hold.latest = hold.latest.min(time);
            self.wake();
        }
    }

    pub(in crate::comms) fn close(&self) {
        self.state.lock().keep_alive = None;
    }

    fn wake(&self) {
        if let Some(channel) = self.channel.get() {
            channel.wake_at(Duration::ZERO);
        }
    }

    fn channel(self: &Arc<Self>) -> &dyn PublisherChannel {
        &**self.channel.get_or_init(|| {
            let (now, transport) = (self.context.steady.now(), &self.context.transport);
            let latest = now + transport.discovery_time();
            self.state.lock().hold = Some(Hold { latest, settled_at: None, matched: 0, matched_at: now });
            transport.advertise(&self.address, self.qos, Arc::<Self>::downgrade(self))
        })
    }

    /// Warns of each kind of subscription that has appeared and cannot receive from this publisher.
    fn warn_of_mismatches(&self, subscriptions: &[(String, Qos)], state: &mut PublisherState) {
        let Address { name, type_name: ours, .. } = &self.address;
        let mismatch = |(theirs, qos): &(String, Qos)| match qos.accepts(self.qos) {
            _ if theirs != ours => Some(format!("it expects {theirs}, but Publish sends {ours}")),
            true => None,
            false if qos.latched => Some("it needs `qos=\"latched\"` on Publish".into()),
            false => Some("it needs `qos=\"reliable\"` on Publish".into()),
        };
        let mismatches: BTreeSet<_> = subscriptions.iter().filter_map(mismatch).collect();
        for new in mismatches.difference(&state.mismatches) {
            log::warn!("A subscriber of `{name}` receives nothing: {new}.");
        }
        state.mismatches = mismatches;
    }

    /// The end of the hold, unless it is over.
    fn held_until(&self, state: &mut PublisherState) -> Option<Duration> {
        let hold = state.hold.as_ref()?;
        let until = hold.settled_at.map_or(hold.latest, |time| time.min(hold.latest));
        if self.context.steady.now() >= until || state.queue.len() >= MAX_HELD {
            state.hold = None;
        }
        state.hold.is_some().then_some(until)
    }
}

impl EventHandler<PublisherEvent> for QueuedPublisher {
    fn handle(self: Arc<Self>, event: ChannelEvent<PublisherEvent>) {
        let (channel, mut state) = (self.channel(), self.state.lock());
        match event {
            ChannelEvent::Timeout => {}
            ChannelEvent::OpenFailed(error) => state.open_error = Some(ErrorCode::Invalid.because(error)),
            ChannelEvent::Received(PublisherEvent::Subscriptions(subscriptions)) => {
                self.warn_of_mismatches(&subscriptions, &mut state)
            }
            ChannelEvent::Received(PublisherEvent::Graph { matched, known }) => {
                state.open_error = None;
                if let Some(hold) = &mut state.hold {
                    if std::mem::replace(&mut hold.matched, matched) != matched {
                        hold.matched_at = self.context.steady.now();
                    }
                    let wait = if matched >= known { SETTLE } else { UNMATCHED };
                    hold.settled_at = (matched > 0).then(|| hold.matched_at + wait);
                }
            }
        }
        match self.held_until(&mut state) {
            _ if state.queue.is_empty() => return state.keep_alive = None,
            Some(time) => return channel.wake_at(time),
            None => {}
        }
        let queue = std::mem::take(&mut state.queue).into_iter();
        let (frozen, batch): (VecDeque<_>, _) = queue.partition(|queued| state.frozen.contains(&queued.run));
        state.queue = frozen;
        state.publishing.extend(batch.iter().map(|queued| queued.run.clone()));
        drop(state);
        for QueuedMessage { message, .. } in batch {
            if let Err(error) = channel.publish(&message) {
                log::error!("Cannot publish on `{}`: {error:#}", self.address.name);
            }
        }
        let mut state = self.state.lock();
        // Only a halt or a pause waits for messages.
        let is_awaited = state.publishing.drain(..).any(|run| run.is_ending() || run.is_paused());
        if state.queue.is_empty() {
            state.keep_alive = None;
        }
        drop(state);
        if is_awaited {
            self.context.notify_runner();
        }
    }
}

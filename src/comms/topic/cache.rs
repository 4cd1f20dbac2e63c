//! The newest message of a topic, converted off the tick thread and shared with every reader.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::history::{Arrival, MessageHistory};
use super::{DEPTH, LatchAttachment, MessageLatch, MessageQueue};
use crate::comms::availability::GRAPH_LAG;
use crate::comms::context::CommsContext;
use crate::comms::transport::{
    Address, Channel, ChannelEvent, EventHandler, Gid, LazyValue, MessageInfo, PublisherInfo, Qos, TopicEvent,
};
use crate::comms::{Entity, ErrorCode, RosError};
use crate::model::value::Value;

/// How many publishers that have left the graph are remembered.
const MAX_DEPARTED: usize = 64;
/// How often a topic whose name came from an entry is checked for being unused.
const UNUSED_CHECK: Duration = Duration::from_secs(10);

/// A topic, which its readers share.
///
/// No one subscription receives well from every publisher. So unless it is given a QoS, it starts with
/// one that is compatible with all, and adds a better one for each kind of publisher that appears.
pub struct TopicCache {
    address: Address,
    qos: Option<Qos>,
    context: Arc<CommsContext>,
    state: Mutex<TopicState>,
}

struct TopicState {
    subscriptions: Vec<(Qos, Box<dyn Channel>)>,
    opened_at: Duration,
    /// The compatible publishers, and when the first publisher of any kind appeared.
    publishers: Vec<Gid>,
    publishers_since: Option<Duration>,
    departed: Vec<Gid>,
    history: MessageHistory,
    newest: Option<ReceivedMessage>,
    attachments: Vec<Weak<LatchAttachment>>,
    queues: Vec<Weak<MessageQueue>>,
    /// What makes one of the publishers incompatible.
    mismatch: Option<String>,
    /// Why there is no message.
    silence: RosError,
    check_unused_at: Option<Duration>,
}

struct ReceivedMessage {
    message: Value,
    info: MessageInfo,
    /// Whether its publisher keeps it for late subscribers, so that it stands until the next one.
    is_latched: bool,
    /// When it came, on the trees' clock and on the steady one, and how old it was then.
    at: Duration,
    steady_at: Duration,
    age: Duration,
    /// The publishers that it may be from.
    sources: Vec<Gid>,
    has_lost_publisher: bool,
}

impl Entity for TopicCache {
    fn address(&self) -> &Address {
        &self.address
    }

    fn open(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.subscriptions.is_empty() {
            state.opened_at = self.context.steady.now();
            self.subscribe(&mut state, self.qos.unwrap_or(Qos { reliable: false, ..Qos::reliable(DEPTH) }));
        }
    }
}

impl TopicCache {
    pub(in crate::comms) fn new(context: &Arc<CommsContext>, address: Address, qos: Option<Qos>) -> Self {
        let state = TopicState {
            subscriptions: Vec::new(),
            opened_at: Duration::ZERO,
            publishers: Vec::new(),
            publishers_since: None,
            departed: Vec::new(),
            history: MessageHistory::default(),
            newest: None,
            attachments: Vec::new(),
            queues: Vec::new(),
            mismatch: None,
            silence: silence(&address.name, false, None),
            check_unused_at: None,
        };
        Self { address, qos, context: context.clone(), state: Mutex::new(state) }
    }

    /// The newest message and its age on the trees' clock, or why there is none. Nothing is copied.
    pub fn newest(&self) -> Result<(Value, Duration), RosError> {
        let state = self.state.lock();
        let newest = state.standing().ok_or_else(|| state.silence.clone())?;
        Ok((newest.message.clone(), self.age_of(newest)))
    }

    /// Whether the graph lists a compatible one.
    pub fn has_publisher(&self) -> bool {
        !self.state.lock().publishers.is_empty()
    }

    /// Like [`TopicCache::newest`], also if its publisher has gone.
    pub fn last(&self) -> Option<(Value, Duration)> {
        self.state.lock().newest.as_ref().map(|newest| (newest.message.clone(), self.age_of(newest)))
    }

    /// Shows `latch` every message from now until the attachment is dropped.
    pub fn attach(self: &Arc<Self>, latch: &Arc<MessageLatch>) -> Arc<LatchAttachment> {
        self.subscribe_reliably();
        // Under the lock, so that a message is either standing here or observed later.
        let (mut state, attachment) = (self.state.lock(), LatchAttachment::new(latch));
        state.attachments.retain(|other| other.strong_count() > 0);
        state.attachments.push(Arc::downgrade(&attachment));
        if let Some(newest) = state.standing().filter(|newest| newest.is_latched) {
            attachment.observe_standing(&newest.message);
        }
        attachment
    }

    /// Gives `queue` every message from now until it is dropped. They are in order only if this has a QoS.
    pub fn attach_queue(&self, queue: &Arc<MessageQueue>) {
        let mut state = self.state.lock();
        state.queues.retain(|other| other.strong_count() > 0);
        state.queues.push(Arc::downgrade(queue));
        state.warn_queues();
    }

    /// Subscribes ahead of a reliable publisher, so that even its first message is resent if it is lost.
    pub fn subscribe_reliably(self: &Arc<Self>) {
        self.open();
        if self.qos.is_none() {
            self.subscribe(&mut self.state.lock(), Qos::reliable(DEPTH));
        }
    }

    /// Whether it is so new that a publisher may not have been discovered yet.
    pub fn is_discovering(&self) -> bool {
        let (state, now) = (self.state.lock(), self.context.steady.now());
        state.publishers_since.is_none() && now < state.opened_at + self.context.transport.discovery_time()
    }

    /// Whether it is so new that readers should wait for its first message. A publisher that is in the
    /// graph may still need the discovery time to find this subscription.
    pub fn awaits_first_message(&self) -> bool {
        let (state, discovery) = (self.state.lock(), self.context.transport.discovery_time());
        state.newest.is_none() && !discovery.is_zero() && {
            let now = self.context.steady.now();
            now < state.opened_at + self.context.server_timeout()
                && state.publishers_since.is_none_or(|since| now < since + discovery)
        }
    }

    /// Has the pool let go of it once no leaf uses it, since a subscription costs CPU.
    pub fn release_when_unused(&self) {
        let mut state = self.state.lock();
        let time = *state.check_unused_at.insert(self.context.steady.now() + UNUSED_CHECK);
        state.wake_at(time);
    }

    fn age_of(&self, received: &ReceivedMessage) -> Duration {
        self.context.tree_clock.now().saturating_sub(received.at) + received.age
    }

    fn subscribe(self: &Arc<Self>, state: &mut TopicState, qos: Qos) {
        if state.subscriptions.iter().all(|(other, _)| *other != qos) {
            let channel = self.context.transport.subscribe(&self.address, qos, Arc::<Self>::downgrade(self));
            state.subscriptions.push((qos, channel));
        }
    }

    /// Not every middleware sends a latched message again when its publisher is back, but all send it to a new subscription.
    fn renew_latched(self: &Arc<Self>, state: &mut TopicState) {
        for (qos, channel) in state.subscriptions.iter_mut().filter(|(qos, _)| qos.latched) {
            *channel = self.context.transport.subscribe(&self.address, *qos, Arc::<Self>::downgrade(self));
        }
        state.history.disconnect(&[]);
        // The old channel may have held the timeout.
        state.wake_at(Duration::ZERO);
    }

    fn on_message(&self, info: MessageInfo, through: Qos, message: LazyValue) {
        let (now, stamp) = (self.context.steady.now(), self.context.steady.stamp());
        let mut state = self.state.lock();
        let Some(arrival) = state.history.classify(info, through, now, stamp) else {
            if let Some(newest) = state.newest.as_mut().filter(|newest| newest.info.sent == info.sent) {
                newest.is_latched |= through.latched;
                if through.latched && newest.has_lost_publisher {
                    // Its publisher is back, and still stands by it.
                    (newest.has_lost_publisher, newest.steady_at) = (false, now);
                }
                self.check_publisher(&mut state);
            }
            return;
        };
        drop(state);
        let message = message();
        let mut state = self.state.lock();
        let is_older = state.standing().is_some_and(|newest| {
            newest.info.publisher != info.publisher && self.age_of(newest) < arrival.age
        });
        let arrival = Arrival { is_superseded: arrival.is_superseded || is_older, ..arrival };
        for attachment in state.attachments.iter().filter_map(Weak::upgrade) {
            attachment.observe(&message, arrival);
        }
        for queue in state.queues.iter().filter_map(Weak::upgrade) {
            queue.push(&message, &info, arrival, through.reliable);
        }
        if arrival.is_superseded {
            return;
        }
        let older = state.newest.replace(ReceivedMessage {
            message,
            info,
            is_latched: through.latched,
            at: self.context.tree_clock.now(),
            steady_at: now,
            age: arrival.age,
            sources: Vec::new(),
            has_lost_publisher: false,
        });
        self.check_publisher(&mut state);
        // Freeing a large message must not keep a reader waiting.
        drop(state);
        if older.is_none() {
            self.context.notify_runner();
        }
    }

    fn on_graph(self: &Arc<Self>, publishers: &[PublisherInfo]) {
        let (mut state, mut mismatch, mut compatible) = (self.state.lock(), None, Vec::new());
        for PublisherInfo { id, type_name, qos } in publishers {
            match self.qos {
                _ if *type_name != self.address.type_name => {
                    mismatch = Some(format!("sends {type_name} instead of {}", self.address.type_name));
                }
                Some(ours) if !ours.accepts(*qos) => {
                    mismatch = Some("offers less than the `qos` port asks for".into())
                }
                Some(_) => compatible.push(*id),
                None => {
                    self.subscribe(&mut state, Qos { depth: DEPTH, ..*qos });
                    compatible.push(*id);
                }
            }
        }
        let before = std::mem::replace(&mut state.publishers, compatible.clone());
        let is_back = |it: &PublisherInfo| {
            let is_missed = state.newest.as_ref().is_some_and(|newest| newest.has_lost_publisher);
            it.qos.latched && !before.contains(&it.id) && (is_missed || state.departed.contains(&it.id))
        };
        if publishers.iter().any(is_back) {
            self.renew_latched(&mut state);
        }
        if before.iter().any(|id| !compatible.contains(id)) {
            state.departed.extend(before.into_iter().filter(|id| !compatible.contains(id)));
            let excess = state.departed.len().saturating_sub(MAX_DEPARTED);
            state.departed.drain(..excess);
            state.history.disconnect(&compatible);
        }
        state.mismatch.clone_from(&mismatch);
        state.warn_queues();
        state.silence = silence(&self.address.name, !publishers.is_empty(), mismatch);
        if !publishers.is_empty() {
            state.publishers_since.get_or_insert_with(|| self.context.steady.now());
        }
        self.check_publisher(&mut state);
    }

    /// Works out whether the newest message's publisher is still there.
    fn check_publisher(&self, state: &mut TopicState) {
        let Some(newest) = &mut state.newest else { return };
        let (publisher, settles_at) = (newest.info.publisher, newest.steady_at + GRAPH_LAG);
        let is_settled = self.context.steady.now() >= settles_at;
        if state.publishers.contains(&publisher) {
            newest.sources = vec![publisher];
        } else if !is_settled && newest.sources != [publisher] && !state.departed.contains(&publisher) {
            let new: Vec<_> = state.publishers.iter().filter(|id| !newest.sources.contains(id)).collect();
            newest.sources.extend(new);
        }
        if newest.sources.is_empty() && !is_settled {
            return state.wake_at(settles_at);
        }
        let is_there = newest.sources.iter().any(|id| state.publishers.contains(id));
        // A publisher that returns may have sent a newer message meanwhile.
        newest.has_lost_publisher |= !is_there;
        if newest.has_lost_publisher {
            let reason = format!("the publisher of the last message on `{}` has gone", self.address.name);
            state.silence = ErrorCode::Unavailable.because(reason);
            state.attachments.iter().filter_map(Weak::upgrade).for_each(|it| it.forget_provisional());
        }
    }
}

impl EventHandler<TopicEvent> for TopicCache {
    fn handle(self: Arc<Self>, event: ChannelEvent<TopicEvent>) {
        match event {
            ChannelEvent::Received(TopicEvent::Message(info, through, message)) => {
                self.on_message(info, through, message)
            }
            ChannelEvent::Received(TopicEvent::Graph(publishers)) => self.on_graph(&publishers),
            ChannelEvent::OpenFailed(error) => self.state.lock().silence = ErrorCode::Invalid.because(error),
            ChannelEvent::Timeout => {
                let mut state = self.state.lock();
                self.check_publisher(&mut state);
                let Some(time) = state.check_unused_at else { return };
                if self.context.steady.now() < time {
                    return state.wake_at(time);
                }
                drop(state);
                // One reference is the pool's, and one is this call's.
                if Arc::strong_count(&self) <= 2 {
                    self.context.pool.release(&*self);
                }
                self.release_when_unused();
            }
        }
    }
}

impl TopicState {
    fn standing(&self) -> Option<&ReceivedMessage> {
        self.newest.as_ref().filter(|newest| !newest.has_lost_publisher)
    }

    fn warn_queues(&self) {
        if let Some(mismatch) = &self.mismatch {
            self.queues.iter().filter_map(Weak::upgrade).for_each(|queue| queue.warn_of_mismatch(mismatch));
        }
    }

    fn wake_at(&self, time: Duration) {
        if let Some((_, channel)) = self.subscriptions.first() {
            channel.wake_at(time);
        }
    }
}

/// Why nothing is received on a topic. `mismatch` is what makes a publisher incompatible.
fn silence(name: &str, has_publisher: bool, mismatch: Option<String>) -> RosError {
    ErrorCode::Unavailable.because(match mismatch {
        Some(mismatch) => format!("nothing was received on `{name}`, where a publisher {mismatch}"),
        None if has_publisher => format!("the publisher of `{name}` has sent nothing yet"),
        None => format!("nothing was received on `{name}`, which has no publisher"),
    })
}

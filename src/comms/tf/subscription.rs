//! One of the two TF topics, and its publishers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::buffer::StaticOrigin;
use super::frames::KnownFrames;
use crate::comms::availability::GRAPH_LAG;
use crate::comms::context::CommsContext;
use crate::comms::topic::DEPTH;
use crate::comms::transport::{
    Address, Channel, ChannelEvent, EventHandler, Gid, MessageInfo, PublisherInfo, Qos, TopicEvent,
};
use crate::model::value::Value;

/// How many publishers that have left are remembered, since a message may come after that news.
const MAX_DEPARTED: usize = 64;

/// Its own lock is taken before that of the frames.
pub(super) struct TfSubscription {
    pub address: Address,
    is_static: bool,
    context: Arc<CommsContext>,
    frames: Arc<Mutex<KnownFrames>>,
    state: Mutex<TfTopicState>,
}

#[derive(Default)]
struct TfTopicState {
    channels: Vec<(Qos, Box<dyn Channel>)>,
    publishers: Vec<Gid>,
    departed: VecDeque<Gid>,
    /// On the steady clock: when it was opened, when a publisher last appeared, and when a message last came.
    opened_at: Duration,
    found_at: Option<Duration>,
    received_at: Duration,
    open_error: Option<String>,
}

impl TfSubscription {
    pub fn new(
        context: &Arc<CommsContext>,
        frames: &Arc<Mutex<KnownFrames>>,
        address: Address,
        is_static: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            address,
            is_static,
            context: context.clone(),
            frames: frames.clone(),
            state: Mutex::default(),
        })
    }

    /// Subscribes as tf2 does, unless that has been done.
    pub fn open(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.channels.is_empty() {
            state.opened_at = self.context.steady.now();
            let qos = Qos { latched: self.is_static, ..Qos::reliable(DEPTH) };
            state.channels.push((qos, self.subscribe(qos)));
        }
    }

    /// When it was opened, and when a publisher last appeared.
    pub fn discovery(&self) -> (Duration, Option<Duration>) {
        let state = self.state.lock();
        (state.opened_at, state.found_at)
    }

    /// Why nothing can be received, if that is so.
    pub fn silence(&self) -> Option<String> {
        let (state, name) = (self.state.lock(), &self.address.name);
        state
            .open_error
            .clone()
            .or_else(|| state.publishers.is_empty().then(|| format!("`{name}` has no publisher")))
    }

    fn subscribe(self: &Arc<Self>, qos: Qos) -> Box<dyn Channel> {
        self.context.transport.subscribe(&self.address, qos, Arc::<Self>::downgrade(self))
    }

    fn on_message(&self, info: MessageInfo, message: &Value) {
        let mut state = self.state.lock();
        let has_lost_publisher = state.departed.contains(&info.publisher);
        let origin = self.is_static.then_some(StaticOrigin { info, has_lost_publisher });
        self.frames.lock().receive(&self.context, message, origin);
        if self.is_static {
            state.received_at = self.context.steady.now();
            self.check_for_no_publisher(&state);
        }
    }

    fn on_graph(self: &Arc<Self>, publishers: &[PublisherInfo]) {
        let (mut state, mut present) = (self.state.lock(), Vec::new());
        for publisher in publishers.iter().filter(|it| it.type_name == self.address.type_name) {
            present.push(publisher.id);
            if !state.channels.iter().any(|(ours, _)| ours.accepts(publisher.qos)) {
                let qos = Qos { depth: DEPTH, ..publisher.qos };
                state.channels.push((qos, self.subscribe(qos)));
            }
        }
        let before = std::mem::replace(&mut state.publishers, present.clone());
        let has_new = present.iter().any(|id| !before.contains(id));
        let left: Vec<_> = before.into_iter().filter(|id| !present.contains(id)).collect();
        state.open_error = None;
        state.found_at = has_new.then(|| self.context.steady.now()).or(state.found_at);
        state.departed.retain(|id| !present.contains(id));
        state.departed.extend(&left);
        let excess = state.departed.len().saturating_sub(MAX_DEPARTED);
        state.departed.drain(..excess);
        if !self.is_static || !has_new && left.is_empty() {
            return;
        }
        // On some middlewares, a message does not have the ID that the graph gives its publisher.
        let has_abandoned = self.abandon(|publisher| left.contains(&publisher) || present.is_empty());
        // Another publisher, or one that is back, may have the frame. Only a new subscription is sure to get it.
        if has_abandoned && !present.is_empty() {
            for (qos, channel) in state.channels.iter_mut().filter(|(qos, _)| qos.latched) {
                *channel = self.subscribe(*qos);
            }
        }
    }

    /// A publisher may have sent its frames and left before the graph could list it.
    fn check_for_no_publisher(&self, state: &TfTopicState) {
        let Some((_, channel)) = state.channels.first().filter(|_| state.publishers.is_empty()) else {
            return;
        };
        match state.received_at + GRAPH_LAG {
            time if self.context.steady.now() < time => channel.wake_at(time),
            _ => _ = self.abandon(|_| true),
        }
    }

    /// Marks the static frames whose publisher `has_gone`. Returns whether any frame has that mark.
    fn abandon(&self, has_gone: impl Fn(Gid) -> bool) -> bool {
        let (mut frames, mut has_abandoned) = (self.frames.lock(), false);
        for origin in frames.buffer.frames.iter_mut().filter_map(|frame| frame.origin.as_mut()) {
            origin.has_lost_publisher |= has_gone(origin.info.publisher);
            has_abandoned |= origin.has_lost_publisher;
        }
        has_abandoned
    }
}

impl EventHandler<TopicEvent> for TfSubscription {
    fn handle(self: Arc<Self>, event: ChannelEvent<TopicEvent>) {
        match event {
            ChannelEvent::Received(TopicEvent::Message(info, _, message)) => {
                self.on_message(info, &message())
            }
            ChannelEvent::Received(TopicEvent::Graph(publishers)) => self.on_graph(&publishers),
            ChannelEvent::OpenFailed(error) => self.state.lock().open_error = Some(error),
            ChannelEvent::Timeout => self.check_for_no_publisher(&self.state.lock()),
        }
    }
}

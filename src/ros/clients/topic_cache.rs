//! The newest message of a topic, converted off the tick thread and shared with every reader.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::reactor::{InputSource, Reactor, ReactorEntity};
use super::{ErrorCode, RosError};
use crate::model::clock::Clock;
use crate::model::value::Value;
use crate::ros::rcl::{HelperNode, MessageOrigin, MessageType, Qos, Subscription};

/// How many messages may wait to be taken.
const DEPTH: usize = 100;
/// How long a publisher that is connected may take to send its first message before a run starts without it.
const FIRST_MESSAGE: Duration = Duration::from_millis(1500);

/// Something that sees every message, on the topic thread. It must not block, nor use the listener.
pub trait MessageObserver: Send + Sync {
    /// Called for each message, before readers can see it.
    fn hear(&self, message: &Value);
}

/// A message, and when it came.
#[derive(Clone)]
pub struct ReceivedMessage {
    /// The message.
    pub message: Value,
    /// Whether its publisher keeps it for late subscribers, so that it stands until the next one.
    pub latched: bool,
    at: Duration,
}

/// A topic, as its readers share it.
///
/// No one subscription hears every publisher well. So unless it is given settings, it starts with
/// one that is compatible with all, and adds a better one for each kind of publisher that appears.
pub struct TopicCache {
    name: String,
    ty: MessageType,
    adapts: bool,
    node: Arc<HelperNode>,
    reactor: Arc<Reactor>,
    clock: Arc<dyn Clock>,
    created: Instant,
    /// Cloned by each leaf that needs a message before its run starts.
    demand: Arc<()>,
    intake: Mutex<Intake>,
    state: Mutex<TopicState>,
}

/// What only the topic thread uses.
#[derive(Default)]
struct Intake {
    subscriptions: Vec<(Qos, Arc<Subscription>)>,
    /// The time of each publisher's last message, and the subscription that had it first.
    last: HashMap<[u8; 16], (i64, Qos)>,
}

struct TopicState {
    newest: Option<ReceivedMessage>,
    taps: Vec<Weak<dyn MessageObserver>>,
    publisher_since: Option<Instant>,
    silence: RosError,
}

/// Why nothing is heard on a topic. `mismatch` is what a publisher does that keeps it from being heard.
fn silence(name: &str, has_publisher: bool, mismatch: Option<String>) -> RosError {
    ErrorCode::Unavailable.because(match mismatch {
        Some(mismatch) => format!("nothing was heard on `{name}`, where a publisher {mismatch}"),
        None if has_publisher => format!("the publisher of `{name}` has sent nothing yet"),
        None => format!("nothing was heard on `{name}`, which has no publisher"),
    })
}

impl TopicCache {
    pub(super) fn new(
        node: &Arc<HelperNode>,
        reactor: &Arc<Reactor>,
        clock: &Arc<dyn Clock>,
        name: &str,
        ty: &MessageType,
        qos: Option<Qos>,
    ) -> Result<Self> {
        let topic_cache = Self {
            name: name.into(),
            ty: ty.clone(),
            adapts: qos.is_none(),
            node: node.clone(),
            reactor: reactor.clone(),
            clock: clock.clone(),
            created: Instant::now(),
            demand: Arc::default(),
            intake: Mutex::default(),
            state: Mutex::new(TopicState {
                newest: None,
                taps: Vec::new(),
                publisher_since: None,
                silence: silence(name, false, None),
            }),
        };
        topic_cache.subscribe(qos.unwrap_or(Qos { reliable: false, latched: false, depth: DEPTH }))?;
        Ok(topic_cache)
    }

    /// The full name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The newest message. Nothing is copied.
    pub fn newest(&self) -> Option<ReceivedMessage> {
        self.state.lock().newest.clone()
    }

    /// How long ago a message arrived, on the tree's clock.
    pub fn age(&self, heard: &ReceivedMessage) -> Duration {
        self.clock.now().saturating_sub(heard.at)
    }

    /// Shows `tap` every message from now until it is dropped.
    pub fn tap(&self, tap: Weak<dyn MessageObserver>) {
        let mut state = self.state.lock();
        state.taps.retain(|tap| tap.strong_count() > 0);
        state.taps.push(tap);
    }

    /// While the token lives, a run that starts just after this listener waits for its first message.
    pub fn demand(&self) -> Arc<()> {
        self.demand.clone()
    }

    /// Why nothing has been heard.
    pub fn silence(&self) -> RosError {
        self.state.lock().silence.clone()
    }

    /// Whether a run should still wait for it, at most until `patience` after it was made.
    pub(super) fn is_awaited(&self, timeout: Duration) -> bool {
        let state = self.state.lock();
        Arc::strong_count(&self.demand) > 1
            && state.newest.is_none()
            && self.created.elapsed() < timeout
            && state.publisher_since.is_none_or(|since| since.elapsed() < FIRST_MESSAGE)
    }

    fn subscribe(&self, qos: Qos) -> Result<()> {
        let mut intake = self.intake.lock();
        if intake.subscriptions.iter().all(|(has, _)| *has != qos) {
            intake
                .subscriptions
                .push((qos, Arc::new(Subscription::new(&self.node, &self.name, &self.ty, qos)?)));
            self.reactor.rewire();
        }
        Ok(())
    }

    fn deliver(&self, message: Value, latched: bool) {
        let at = self.clock.now();
        // Under one lock, so that a new tap either hears the message or finds it as the newest.
        let mut state = self.state.lock();
        state.taps.iter().filter_map(Weak::upgrade).for_each(|tap| tap.hear(&message));
        let older = state.newest.replace(ReceivedMessage { message, latched, at });
        // Freeing a large message must not keep a reader waiting.
        drop(state);
        drop(older);
    }
}

impl Intake {
    /// Whether another subscription has already had this message, or a later one.
    fn is_repeat(&mut self, origin: MessageOrigin, through: Qos) -> bool {
        // Publishers come and go. Forgetting one costs at most a message that is heard twice.
        if self.last.len() > 1024 {
            self.last.clear();
        }
        let last = self.last.entry(origin.publisher).or_insert((i64::MIN, through));
        let is_repeat = origin.sent <= last.0 && through != last.1;
        if !is_repeat {
            *last = (origin.sent, through);
        }
        is_repeat
    }
}

impl ReactorEntity for TopicCache {
    fn inlets(&self) -> Vec<InputSource> {
        self.intake.lock().subscriptions.iter().map(|(_, one)| InputSource::Topic(one.clone())).collect()
    }

    fn receive(&self) -> Result<()> {
        let mut intake = self.intake.lock();
        // The later subscriptions are the better ones, which miss nothing.
        for (qos, subscription) in intake.subscriptions.clone().into_iter().rev() {
            for _ in 0..DEPTH {
                let Some((message, origin)) = subscription.take()? else { break };
                if !intake.is_repeat(origin, qos) {
                    self.deliver(message.to_value(), qos.latched);
                } else if qos.latched {
                    self.state.lock().newest.iter_mut().for_each(|heard| heard.latched = true);
                }
            }
        }
        Ok(())
    }

    fn poll(&self, graph_changed: bool) -> Result<bool> {
        if !graph_changed {
            return Ok(false);
        }
        let (publishers, ours) = (self.node.publishers(&self.name)?, self.intake.lock().subscriptions[0].0);
        let mut mismatch = None;
        for (ty, theirs) in &publishers {
            if ty != self.ty.name() {
                mismatch = Some(format!("sends {ty} instead of {}", self.ty.name()));
            } else if self.adapts {
                self.subscribe(Qos { depth: DEPTH, ..*theirs })?;
            } else if ours.reliable && !theirs.reliable || ours.latched && !theirs.latched {
                mismatch = Some("offers less than the `qos` port asks for".into());
            }
        }
        let mut state = self.state.lock();
        state.silence = silence(&self.name, !publishers.is_empty(), mismatch);
        state.publisher_since =
            (!publishers.is_empty()).then(|| state.publisher_since.unwrap_or_else(Instant::now));
        Ok(false)
    }
}

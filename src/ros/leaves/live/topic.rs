//! `Publish` and `ReadTopic`, which answer at once, on the tick thread.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::named_entity::NamedEntity;
use super::{InputSlots, conclude_tick, fault, nonzero};
use crate::engine::tree::{Behavior, Board, NodeState, Ports, Status};
use crate::model::clock::Clock;
use crate::model::value::Value;
use crate::ros::clients::{ClientPool, ErrorCode, MessageObserver, QueuedPublisher, RosError, TopicCache};
use crate::ros::leaves::filter::MessageFilter;
use crate::ros::leaves::ports::{PublishPorts, QosPort, ReadPorts, TopicPorts};
use crate::ros::rcl::{MessageType, Qos};

/// How many messages the middleware keeps for a leaf.
const DEPTH: usize = 100;

impl From<QosPort> for Qos {
    fn from(QosPort { reliable, latched }: QosPort) -> Self {
        Self { reliable, latched, depth: DEPTH }
    }
}

pub(super) fn topic_cache(
    ports: &mut Ports,
    topic: &TopicPorts,
    clients: &Arc<ClientPool>,
) -> Result<NamedEntity<TopicCache>> {
    let (clients, ty, qos) =
        (clients.clone(), MessageType::load(&topic.interface.name)?, topic.qos.map(Qos::from));
    Ok(NamedEntity::new(ports, ("topic_name", &topic.name), move |name| clients.topic_cache(name, &ty, qos)))
}

/// Holds the first message that passes a filter, until it is taken.
pub(super) struct MessageLatch {
    clock: Arc<dyn Clock>,
    state: Mutex<LatchState>,
}

struct LatchState {
    filter: Option<MessageFilter>,
    caught: Option<Result<Value, RosError>>,
}

impl MessageLatch {
    /// With no filter, any message passes.
    pub fn new(filter: Option<MessageFilter>, clients: &ClientPool) -> Arc<Self> {
        let state = Mutex::new(LatchState { filter, caught: None });
        Arc::new(Self { clock: clients.clock().clone(), state })
    }

    /// The message that is held, or why one could not be tested.
    pub fn take(&self) -> Option<Result<Value, RosError>> {
        self.state.lock().caught.take()
    }
}

/// Shows a [`MessageLatch`] the messages of one topic, until it is dropped.
pub(super) struct LatchHandle(Arc<MessageLatch>);

impl LatchHandle {
    pub fn new(catch: &Arc<MessageLatch>, topic_cache: &TopicCache) -> Arc<Self> {
        let hook = Arc::new(Self(catch.clone()));
        topic_cache.tap(Arc::<Self>::downgrade(&hook));
        hook
    }
}

impl MessageObserver for LatchHandle {
    fn hear(&self, message: &Value) {
        let mut state = self.0.state.lock();
        if state.caught.is_none() {
            let passes =
                state.filter.as_mut().map_or(Ok(true), |filter| filter.matches(message, &*self.0.clock));
            let passes = passes.context("the test of a message failed").map_err(fault);
            state.caught = passes.map(|passes| passes.then(|| message.clone())).transpose();
        }
    }
}

pub(super) struct Publish {
    ports: PublishPorts,
    publisher: NamedEntity<QueuedPublisher>,
    reads: InputSlots,
}

impl Publish {
    pub fn new(ports: &mut Ports, clients: &Arc<ClientPool>) -> Result<Self> {
        let declared = PublishPorts::declare(ports)?;
        let (clients, ty) = (clients.clone(), MessageType::load(&declared.topic.interface.name)?);
        let qos = match declared.topic.qos {
            Some(QosPort { latched: true, .. }) => Qos::LATCHED,
            other => other.map_or(Qos::reliable(DEPTH), Qos::from),
        };
        let publisher = NamedEntity::new(ports, ("topic_name", &declared.topic.name), move |name| {
            clients.publisher(name, &ty, qos)
        });
        Ok(Self { ports: declared, publisher, reads: InputSlots::of(ports) })
    }

    fn publish(&self, board: &Board) -> Result<()> {
        let publisher = self.publisher.get(board.get(&self.ports.topic.name)?)?;
        Ok(publisher.publish(board.fill(&self.ports.message)?)?)
    }
}

impl Behavior for Publish {
    fn tick(&mut self, _: &mut NodeState, board: &mut Board) -> Result<Status> {
        self.reads.require(board)?;
        let result = self.publish(board).map_err(fault);
        conclude_tick(board, &self.ports.topic.error, result)
    }
}

pub(super) struct ReadTopic {
    ports: ReadPorts,
    topic_cache: NamedEntity<TopicCache>,
    latch: Option<Arc<MessageLatch>>,
    /// The topic that the latch is hooked to.
    hooked: Option<(Arc<TopicCache>, Arc<LatchHandle>)>,
    /// The message that was written last, and the version that this gave its entry.
    written: Option<(Value, u64)>,
    /// The fault for an old message, kept with the name and limit that it tells of.
    stale: Option<(Arc<str>, Duration, RosError)>,
    _demand: Option<Arc<()>>,
}

impl ReadTopic {
    pub fn new(ports: &mut Ports, clients: &Arc<ClientPool>) -> Result<Self> {
        let mut declared = ReadPorts::declare(ports);
        let topic_cache = topic_cache(ports, &declared.topic, clients)?;
        let latch = declared.latch_if.take().map(|filter| MessageLatch::new(Some(filter), clients));
        let known = topic_cache.current();
        let _demand = known.as_ref().filter(|_| declared.wait_for_publisher).map(|known| known.demand());
        let mut leaf =
            Self { ports: declared, topic_cache, latch, hooked: None, written: None, stale: None, _demand };
        known.inspect(|known| leaf.hook(known));
        Ok(leaf)
    }

    fn hook(&mut self, topic_cache: &Arc<TopicCache>) {
        if let Some(latch) = &self.latch
            && self.hooked.as_ref().is_none_or(|(hooked, _)| !Arc::ptr_eq(hooked, topic_cache))
        {
            self.hooked = None;
            latch.take();
            self.hooked = Some((topic_cache.clone(), LatchHandle::new(latch, topic_cache)));
        }
    }

    fn read(&mut self, name: Arc<str>, max_age: Option<Duration>) -> Result<Value, RosError> {
        let topic_cache = self.topic_cache.get(name.clone()).map_err(fault)?;
        self.hook(&topic_cache);
        if let Some(caught) = self.latch.as_ref().and_then(|latch| latch.take()) {
            return caught;
        }
        let heard = topic_cache.newest().ok_or_else(|| topic_cache.silence())?;
        let Some(limit) = max_age.filter(|limit| topic_cache.age(&heard) > *limit) else {
            return Ok(heard.message);
        };
        self.stale.take_if(|(topic, age, _)| (&*topic, *age) != (&name, limit));
        let (.., stale) = self.stale.get_or_insert_with(|| {
            let (topic, ms) = (topic_cache.name(), limit.as_millis());
            let reason = format!("the last message on `{topic}` is more than {ms} ms old");
            (name, limit, ErrorCode::Timeout.because(reason))
        });
        Err(stale.clone())
    }

    /// Leaves an entry alone that still holds this very message, so that a write means a new one.
    fn write(&mut self, message: Value, board: &mut Board) -> Result<()> {
        let Some(slot) = self.ports.message.slot() else { return Ok(()) };
        let is_same = |old: &Value| {
            old.as_record().map(std::ptr::from_ref) == message.as_record().map(std::ptr::from_ref)
        };
        if !self
            .written
            .as_ref()
            .is_some_and(|(old, version)| is_same(old) && *version == board.blackboard.version(slot))
        {
            board.set(&self.ports.message, message.clone())?;
            self.written = Some((message, board.blackboard.version(slot)));
        }
        Ok(())
    }
}

impl Behavior for ReadTopic {
    fn tick(&mut self, _: &mut NodeState, board: &mut Board) -> Result<Status> {
        let result =
            match self.read(board.get(&self.ports.topic.name)?, nonzero(board.get(&self.ports.max_age)?)) {
                Ok(message) => Ok(self.write(message, board)?),
                Err(fault) => Err(fault),
            };
        conclude_tick(board, &self.ports.topic.error, result)
    }
}

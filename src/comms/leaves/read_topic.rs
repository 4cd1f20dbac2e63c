//! `ReadTopic`, which gives the newest message in the same tick.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::filter::{FilterEntries, declare_filter};
use super::named_entity::NamedEntity;
use super::ports::{TimeoutPort, TopicPorts, fixed, nonzero};
use crate::comms::topic::{LatchAttachment, MessageLatch, TopicCache};
use crate::comms::{Comms, Entity, ErrorCode, RosError};
use crate::engine::tree::{AttemptOutput, Behavior, Board, Connection, NodeState, Ports, Status};
use crate::model::saved_state::SavedState;
use crate::model::value::Value;

struct ReadTopic {
    ports: TopicPorts,
    message: AttemptOutput,
    max_age: TimeoutPort,
    wait_for_publisher: bool,
    require_publisher: bool,
    topic: NamedEntity<TopicCache>,
    latch: Option<Arc<TopicLatch>>,
    /// The message that was written last.
    written: Option<Value>,
    /// The error for an old message, kept with the name and the limit that it mentions.
    too_old: Option<(Arc<str>, Duration, RosError)>,
    /// Whether it has been ticked, and whether that was only before a restart.
    was_ticked: bool,
    is_restored: bool,
}

/// The latch of `latch_if`, and the topic that it is attached to.
struct TopicLatch {
    latch: Arc<MessageLatch>,
    entries: FilterEntries,
    attached: Mutex<Option<(Arc<TopicCache>, Arc<LatchAttachment>)>>,
}

/// Attaches the latch when the run begins, and has a run just after launch wait for the first message.
struct ReaderConnection {
    topic: Arc<TopicCache>,
    latch: Option<Weak<TopicLatch>>,
    wait_for_publisher: bool,
    require_publisher: bool,
}

pub(super) fn create(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    let declared = TopicPorts::declare(ports, comms);
    let ty = &declared.interface.parts[0];
    let (message, max_age) = (ports.typed_output("message", ty), ports.optional("max_age_ms"));
    ports.describe("Fail if the newest message is older; 0 accepts any age");
    if max_age.literal() == Some(&None) {
        ports.warn(
            "max_age_ms",
            "without it, the last message of a stalled publisher counts forever; give 0 if that is meant",
        );
    }
    let (test, entries) = declare_filter(ports, comms, "latch_if", ty);
    let latch = test.map(|test| {
        Arc::new(TopicLatch {
            latch: MessageLatch::new(comms, test, false),
            entries,
            attached: Mutex::default(),
        })
    });
    ports.describe("A message for which this script is true is held until it has been read");
    let wait_for_publisher = fixed(ports, "wait_for_publisher", true);
    ports.describe("Whether to wait for the first message while the topic is still being discovered");
    let require_publisher = fixed(ports, "require_publisher", true);
    ports.describe("If false, the last message still counts after its publisher has gone");
    let topic = declared.reader(ports, comms);
    if let Some(topic) = topic.current() {
        ports.connect(Arc::new(ReaderConnection {
            topic,
            latch: latch.as_ref().map(Arc::downgrade),
            wait_for_publisher,
            require_publisher,
        }));
    }
    let message = AttemptOutput::new(&message);
    Ok(Box::new(ReadTopic {
        ports: declared,
        message,
        max_age,
        wait_for_publisher,
        require_publisher,
        topic,
        latch,
        written: None,
        too_old: None,
        was_ticked: false,
        is_restored: false,
    }))
}

impl Connection for ReaderConnection {
    fn open(&self) {
        match self.latch.as_ref().map(Weak::upgrade) {
            Some(Some(latch)) => latch.attach(&self.topic),
            Some(None) => self.topic.subscribe_reliably(),
            None => {}
        }
    }

    fn is_ready(&self) -> bool {
        !self.wait_for_publisher || !self.topic.awaits_first_message()
    }

    fn missing_peer(&self) -> Option<&str> {
        let is_needed = self.wait_for_publisher && self.require_publisher;
        (is_needed && !self.topic.has_publisher()).then(|| &*self.topic.address().name)
    }
}

impl TopicLatch {
    fn attach(&self, topic: &Arc<TopicCache>) {
        let mut attached = self.attached.lock();
        if attached.as_ref().is_none_or(|(other, _)| !Arc::ptr_eq(other, topic)) {
            // The old attachment goes first, so that it cannot fill the latch again.
            *attached = None;
            *attached = Some((topic.clone(), topic.attach(&self.latch)));
        }
    }
}

impl ReadTopic {
    /// `None` while a topic whose name came from an entry is being discovered.
    fn read(
        &mut self,
        name: Arc<str>,
        max_age: Option<Duration>,
        board: &Board,
    ) -> Result<Option<Value>, RosError> {
        let topic = self
            .topic
            .get_or_open(name.clone(), TopicCache::release_when_unused)
            .map_err(RosError::from_any)?;
        if let Some(latch) = &self.latch {
            latch.entries.update(board);
            latch.attach(&topic);
            if let Some(held) = latch.latch.take() {
                return held.map(Some);
            }
        }
        let (message, age) = match topic.newest() {
            Err(_) if self.wait_for_publisher && topic.awaits_first_message() => return Ok(None),
            Err(error) if !self.require_publisher => topic.last().ok_or(error)?,
            newest => newest?,
        };
        let Some(limit) = max_age else { return Ok(Some(message)) };
        if age <= limit {
            board.wake_at(board.tick_time() + (limit - age) + Duration::from_nanos(1));
            return Ok(Some(message));
        }
        self.too_old.take_if(|(topic, age, _)| (&*topic, *age) != (&name, limit));
        let (.., error) = self.too_old.get_or_insert_with(|| {
            let (topic, ms) = (&topic.address().name, limit.as_millis());
            let reason = format!("the last message on `{topic}` is more than {ms} ms old");
            (name, limit, ErrorCode::Timeout.because(reason))
        });
        Err(error.clone())
    }

    /// Leaves an entry alone that still holds this very message, so that a write means a new one.
    fn write(&mut self, message: Value, board: &mut Board) -> Result<()> {
        let address = |message: &Value| message.as_record().map(std::ptr::from_ref);
        if self.written.as_ref().is_none_or(|old| address(old) != address(&message))
            || !self.message.is_intact(board)
        {
            self.message.write(board, message.clone())?;
            self.written = Some(message);
        }
        Ok(())
    }
}

impl Behavior for ReadTopic {
    fn tick(&mut self, _: &mut NodeState, board: &mut Board) -> Result<Status> {
        (self.was_ticked, self.is_restored) = (true, false);
        let result = match self.read(board.get(&self.ports.name)?, nonzero(board.get(&self.max_age)?), board)
        {
            Ok(Some(message)) => Ok(self.write(message, board)?),
            Ok(None) => return Ok(Status::Running),
            Err(error) => {
                self.message.retract(board);
                Err(error)
            }
        };
        self.ports.error.finish_tick(board, result)
    }

    /// After a restart, a topic whose name is from an entry has to be found again.
    fn prepare_resume(&mut self, board: &Board) -> bool {
        let name = board.get(&self.ports.name).ok().filter(|_| self.is_restored && self.wait_for_publisher);
        let topic = name.and_then(|name| self.topic.get_or_open(name, TopicCache::release_when_unused).ok());
        topic.is_none_or(|topic| !topic.awaits_first_message())
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        self.message.keep_state(state);
        state.keep(&mut self.was_ticked);
        self.is_restored |= state.is_restoring() && self.was_ticked;
    }
}

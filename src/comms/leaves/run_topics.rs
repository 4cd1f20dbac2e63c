//! The topics that one run buffers. Its `NextMessage` leaves share one queue for each.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use parking_lot::Mutex;

use crate::comms::topic::{MessageQueue, TopicCache};
use crate::comms::transport::{Address, NameKind, Qos};
use crate::comms::{Comms, Entity};
use crate::engine::tree::Connection;

/// The least depth of a subscription. It holds what arrives while the thread that takes messages is busy.
const SUBSCRIPTION_DEPTH: usize = 1000;
/// How many topics with names from entries a run buffers.
const MAX_LATE_TOPICS: usize = 128;

#[derive(Default)]
pub(super) struct RunTopics {
    /// Those whose names are known at load, by name, type and QoS.
    known: Mutex<BTreeMap<TopicKey, Arc<BufferedTopic>>>,
    /// The others, the most recently used last.
    late: Mutex<VecDeque<(TopicKey, Arc<BufferedTopic>)>>,
}

type TopicKey = (String, String, Qos);

/// What a leaf asks of its topic, apart from the name.
pub(super) struct BufferOptions {
    pub comms: Comms,
    pub type_name: String,
    pub qos: Qos,
    pub depth: usize,
}

/// It has one subscription, since only then do the messages of a publisher stay in order.
pub(super) struct BufferedTopic {
    comms: Comms,
    pub address: Address,
    /// Its depth is the greatest that a leaf has asked for.
    qos: Mutex<Qos>,
    cache: OnceLock<Arc<TopicCache>>,
    queue: OnceLock<Arc<MessageQueue>>,
}

impl RunTopics {
    /// The topic of a name that is known at load. It is not opened.
    pub fn declare(&self, name: &str, options: &BufferOptions) -> Result<Arc<BufferedTopic>> {
        let (key, new) = BufferedTopic::new(name, options)?;
        let topic = self.known.lock().entry(key).or_insert(new).clone();
        topic.reserve(options.depth);
        Ok(topic)
    }

    /// The topic of a name that a leaf has read from an entry.
    pub fn find(&self, name: &str, options: &BufferOptions) -> Result<Arc<BufferedTopic>> {
        let (key, new) = BufferedTopic::new(name, options)?;
        let known = self.known.lock().get(&key).cloned();
        let topic = known.unwrap_or_else(|| self.find_late(key, new));
        topic.reserve(options.depth);
        Ok(topic)
    }

    fn find_late(&self, key: TopicKey, new: Arc<BufferedTopic>) -> Arc<BufferedTopic> {
        let mut late = self.late.lock();
        let used = late.iter().position(|(other, _)| *other == key).and_then(|index| late.remove(index));
        let topic = used.map(|(_, topic)| topic).unwrap_or_else(|| {
            // The next run may use the name too.
            new.comms.context.pool.keep(new.cache().clone());
            new.cache().release_when_unused();
            new
        });
        late.push_back((key, topic.clone()));
        let is_full = late.len() > MAX_LATE_TOPICS;
        let unused = late.iter().position(|(_, topic)| is_full && Arc::strong_count(topic) == 1);
        if let Some((_, oldest)) = unused.and_then(|index| late.remove(index)) {
            let (name, count) = (&oldest.address.name, oldest.queue().discard());
            let level = if count > 0 { log::Level::Warn } else { log::Level::Debug };
            log::log!(
                level,
                "NextMessage stops buffering `{name}`, and drops its messages ({count}): the run has used \
                 {MAX_LATE_TOPICS} other names since."
            );
        }
        topic
    }
}

impl BufferedTopic {
    fn new(name: &str, options: &BufferOptions) -> Result<(TopicKey, Arc<Self>)> {
        let BufferOptions { comms, type_name, qos, depth } = options;
        let address = comms.address(name.trim(), NameKind::Topic, type_name)?;
        let key = (address.name.clone(), type_name.clone(), *qos);
        let (qos, cache, queue) =
            (Mutex::new(Qos { depth: *depth, ..*qos }), OnceLock::new(), OnceLock::new());
        Ok((key, Arc::new(Self { comms: comms.clone(), address, qos, cache, queue })))
    }

    fn reserve(&self, depth: usize) {
        let mut qos = self.qos.lock();
        qos.depth = qos.depth.max(depth);
        if let Some(queue) = self.queue.get() {
            queue.reserve(depth);
        }
    }

    /// The subscription, which runs share. The first call opens it.
    pub fn cache(&self) -> &Arc<TopicCache> {
        self.cache.get_or_init(|| {
            let qos = *self.qos.lock();
            let qos = Qos { depth: SUBSCRIPTION_DEPTH.max(2 * qos.depth), ..qos };
            let cache = self.comms.topic_at(self.address.clone(), Some(qos));
            cache.open();
            cache
        })
    }

    /// This run's messages. The first call starts to buffer them.
    pub fn queue(&self) -> &MessageQueue {
        self.queue.get_or_init(|| {
            let queue = MessageQueue::new(&self.comms, &self.address.name, self.qos.lock().depth);
            self.cache().attach_queue(&queue);
            queue
        })
    }
}

impl Drop for BufferedTopic {
    fn drop(&mut self) {
        if let Some(count) = self.queue.get().map(|queue| queue.discard()).filter(|count| *count > 0) {
            let name = &self.address.name;
            log::warn!("NextMessage drops the messages on `{name}` that the run has not taken ({count}).");
        }
    }
}

impl Connection for BufferedTopic {
    fn open(&self) {
        self.cache();
    }

    fn begin_run(&self) {
        self.queue();
    }

    /// Just after a load, the run must not ask for a message that would be sent before discovery.
    fn is_ready(&self) -> bool {
        !self.cache().is_discovering()
    }
}

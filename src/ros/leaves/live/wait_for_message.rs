//! `WaitForMessage`. It starts to listen within its tick, so it hears the answer to a `Publish` just before it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::named_entity::NamedEntity;
use super::topic::{LatchHandle, MessageLatch, topic_cache};
use super::{conclude_tick, fault, nonzero};
use crate::engine::tree::{Board, Ports, StatefulAction, Status};
use crate::ros::clients::{ClientPool, ErrorCode, MessageObserver, RosError, TopicCache};
use crate::ros::leaves::ports::WaitPorts;

pub(super) struct WaitForMessage {
    ports: WaitPorts,
    topic_cache: NamedEntity<TopicCache>,
    catch: Arc<MessageLatch>,
    wait: Option<ActiveWait>,
}

struct ActiveWait {
    topic_cache: Arc<TopicCache>,
    _hook: Arc<LatchHandle>,
    since: Duration,
    limit: Option<Duration>,
}

impl WaitForMessage {
    pub fn new(ports: &mut Ports, clients: &Arc<ClientPool>) -> Result<Self> {
        let mut declared = WaitPorts::declare(ports);
        let (topic_cache, catch) = (
            topic_cache(ports, &declared.topic, clients)?,
            MessageLatch::new(declared.until.take(), clients),
        );
        Ok(Self { ports: declared, topic_cache, catch, wait: None })
    }

    fn end(&mut self, board: &mut Board, result: Result<(), RosError>) -> Result<Status> {
        self.wait = None;
        conclude_tick(board, &self.ports.topic.error, result)
    }
}

impl ActiveWait {
    fn overdue(&self, limit: Duration) -> RosError {
        let silent =
            self.topic_cache.newest().is_none().then(|| format!(": {}", self.topic_cache.silence().reason()));
        let (name, ms) = (self.topic_cache.name(), limit.as_millis());
        ErrorCode::Timeout
            .because(format!("no such message came on `{name}` in {ms} ms{}", silent.unwrap_or_default()))
    }
}

impl StatefulAction for WaitForMessage {
    fn start(&mut self, board: &mut Board) -> Result<Status> {
        let topic_cache = match self.topic_cache.get(board.get(&self.ports.topic.name)?) {
            Ok(topic_cache) => topic_cache,
            Err(error) => return self.end(board, Err(fault(error))),
        };
        self.catch.take();
        let hook = LatchHandle::new(&self.catch, &topic_cache);
        // A latched message is how things stand now, so it counts although it came earlier.
        if let Some(heard) = topic_cache.newest().filter(|heard| heard.latched) {
            hook.hear(&heard.message);
        }
        let limit = nonzero(board.get(&self.ports.timeout)?);
        self.wait = Some(ActiveWait { topic_cache, _hook: hook, since: board.now(), limit });
        self.running(board)
    }

    fn running(&mut self, board: &mut Board) -> Result<Status> {
        let result = match (self.catch.take(), &self.wait) {
            (Some(Ok(message)), _) => Ok(board.set(&self.ports.message, message)?),
            (Some(Err(fault)), _) => Err(fault),
            (None, Some(wait @ ActiveWait { limit: Some(limit), .. }))
                if board.reached(wait.since + *limit) =>
            {
                Err(wait.overdue(*limit))
            }
            (None, _) => return Ok(Status::Running),
        };
        self.end(board, result)
    }

    fn halt(&mut self, _: &mut Board) {
        self.wait = None;
    }

    fn survives_pause(&self) -> bool {
        true
    }
}

//! Publishing from the tick thread: messages are queued there, and converted and sent elsewhere.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::reactor::{InputSource, Reactor, ReactorEntity};
use super::{DISCOVERY, ErrorCode, RosError};
use crate::model::value::Value;
use crate::ros::rcl::{HelperNode, MessageType, Publisher, Qos};

/// The most messages that are held back for subscribers who are being discovered.
const MAX_HELD: usize = 100;
/// The most messages that wait for a middleware which cannot keep up.
const MAX_QUEUED: usize = 10_000;
/// A subscriber sees a connection a little after the publisher does.
const SETTLE: Duration = Duration::from_millis(200);

/// A publisher, as its leaves share it.
///
/// What a publisher sends before it is connected is lost. So while it is new, its messages are held
/// until it has subscribers, or until discovery has had time to find that there are none.
pub struct QueuedPublisher {
    name: String,
    publisher: Publisher,
    node: Arc<HelperNode>,
    reactor: Arc<Reactor>,
    /// A message stays here until it is sent.
    queue: Mutex<VecDeque<Value>>,
    hold: Mutex<Option<Hold>>,
}

struct Hold {
    until: Instant,
    matched: usize,
    matched_at: Instant,
}

impl QueuedPublisher {
    pub(super) fn new(
        node: &Arc<HelperNode>,
        reactor: &Arc<Reactor>,
        name: &str,
        ty: &MessageType,
        qos: Qos,
    ) -> Result<Self> {
        let now = Instant::now();
        Ok(Self {
            name: name.into(),
            publisher: Publisher::new(node, name, ty, qos)?,
            node: node.clone(),
            reactor: reactor.clone(),
            queue: Mutex::default(),
            hold: Mutex::new(Some(Hold { until: now + DISCOVERY, matched: 0, matched_at: now })),
        })
    }

    /// Queues a message of the topic's type. It neither blocks nor copies.
    pub fn publish(&self, message: Value) -> Result<(), RosError> {
        let mut queue = self.queue.lock();
        if queue.len() == MAX_QUEUED {
            return Err(ErrorCode::Busy
                .because(format!("{MAX_QUEUED} messages are waiting to go out on `{}`", self.name)));
        }
        queue.push_back(message);
        drop(queue);
        self.reactor.poll_now();
        Ok(())
    }

    pub(super) fn is_idle(&self) -> bool {
        self.queue.lock().is_empty()
    }

    /// Holds nothing back past `time`.
    pub(super) fn hurry(&self, time: Instant) {
        self.hold.lock().iter_mut().for_each(|hold| hold.until = hold.until.min(time));
    }

    /// Blocks until reliable subscribers have everything, or until `deadline`.
    pub(super) fn flush(&self, deadline: Instant) {
        let delivered =
            self.publisher.wait_until_delivered(deadline.saturating_duration_since(Instant::now()));
        if !self.is_idle() || !delivered.unwrap_or(false) {
            log::warn!("The last messages on `{}` may not have reached every subscriber.", self.name);
        }
    }

    fn is_held(&self) -> Result<bool> {
        let (mut slot, now) = (self.hold.lock(), Instant::now());
        let Some(hold) = slot.as_mut() else { return Ok(false) };
        let matched = self.publisher.matched();
        if std::mem::replace(&mut hold.matched, matched) != matched {
            hold.matched_at = now;
        }
        let is_settled = matched > 0 && now > hold.matched_at + SETTLE;
        let is_over = now > hold.until || self.queue.lock().len() >= MAX_HELD;
        if is_over || is_settled && matched >= self.node.subscriptions(&self.name)?.len() {
            *slot = None;
        }
        // A subscriber that can never be matched must not hold up the others.
        Ok(slot.take_if(|hold| is_settled && now > hold.matched_at + 5 * SETTLE).is_none() && slot.is_some())
    }
}

impl ReactorEntity for QueuedPublisher {
    fn inlets(&self) -> Vec<InputSource> {
        Vec::new()
    }

    fn receive(&self) -> Result<()> {
        Ok(())
    }

    fn poll(&self, _: bool) -> Result<bool> {
        if self.is_held()? {
            return Ok(true);
        }
        let batch = self.queue.lock().clone();
        for message in &batch {
            if let Err(error) = self.publisher.publish(message) {
                log::error!("Cannot publish on `{}`: {error:#}", self.name);
            }
        }
        self.queue.lock().drain(..batch.len());
        Ok(false)
    }
}

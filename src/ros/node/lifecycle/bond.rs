//! The node's end of a bond: the heartbeats by which Nav2's lifecycle manager knows that it is alive.
//!
//! As on Nav2's servers, the bond's ID is the node's name, and a peer that falls silent has no effect.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use uuid::Uuid;

use crate::model::clock::Clock;
use crate::model::value::{Record, Value};
use crate::ros::node::time_value;
use crate::ros::rcl::{
    GuardCondition, HelperNode, MessageType, NameKind, Publisher, Qos, Subscription, Waitable,
};

const HEARTBEAT_PERIOD: Duration = Duration::from_millis(100);
/// A heartbeat names this, only for people who debug. The peer has a timeout of its own.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(4);
/// The longest wait at exit for the peer to receive that the bond is broken.
const DELIVERY_TIME: Duration = Duration::from_millis(20);
/// How many messages may wait. Every bond in the namespace shares the topic.
const DEPTH: usize = 100;

pub(super) struct Bond {
    id: String,
    clock: Arc<dyn Clock>,
    publisher: Publisher,
    subscription: Subscription,
    formed: GuardCondition,
    /// `None` while it is broken.
    instance: Mutex<Option<BondInstance>>,
}

/// The bond, from one activation until it is broken.
struct BondInstance {
    id: Value,
    /// The instance ID of the last peer that has said that it is alive.
    peer: Option<Value>,
    next_heartbeat: Instant,
}

impl Bond {
    /// A broken bond, or `None` if the package `bond` is not installed.
    pub fn new(node: &Arc<HelperNode>, id: &str, clock: Arc<dyn Clock>) -> Result<Option<Self>> {
        let ty = match MessageType::load("bond/msg/Status") {
            Ok(ty) => ty,
            Err(error) => {
                log::info!("No bond is kept, which Nav2's lifecycle manager needs by default: {error:#}");
                return Ok(None);
            }
        };
        let topic = node.resolve("bond", NameKind::Topic)?;
        Ok(Some(Self {
            id: id.into(),
            clock,
            publisher: Publisher::new(node, &topic, &ty, Qos::reliable(5))?,
            subscription: Subscription::new(node, &topic, &ty, Qos::reliable(DEPTH))?,
            formed: GuardCondition::new(node)?,
            instance: Mutex::default(),
        }))
    }

    /// When one of these is ready, call [`Bond::step`].
    pub fn sources(&self) -> [Waitable<'_>; 2] {
        [Waitable::Subscription(&self.subscription), Waitable::Guard(&self.formed)]
    }

    /// Starts the heartbeats, under a new instance ID.
    pub fn form(&self) {
        let id = Uuid::new_v4().to_string().into();
        *self.instance.lock() = Some(BondInstance { id, peer: None, next_heartbeat: Instant::now() });
        self.formed.trigger();
    }

    /// Breaks the bond, and says so once: a repeat could break the peer's next bond.
    pub fn dissolve(&self) {
        self.end(&mut self.instance.lock());
    }

    /// Like [`Bond::dissolve`], for a process that is about to exit.
    pub fn close(&self) {
        if self.instance.lock().is_some() {
            self.dissolve();
            let _ = self.publisher.wait_until_delivered(DELIVERY_TIME);
        }
    }

    /// Reads the peer's messages, and sends a heartbeat if one is due. Returns the time until the next.
    pub fn step(&self) -> Option<Duration> {
        let mut current = self.instance.lock();
        let take =
            || self.subscription.take().inspect_err(|error| log::warn!("Cannot read the bond: {error:#}"));
        for (status, _) in std::iter::from_fn(|| take().ok()?).take(DEPTH) {
            let (Some(instance), sender) = (&mut *current, status.field("instance_id")) else { continue };
            if status.field("id").as_str() != Some(&self.id) || sender == instance.id {
                continue;
            }
            if status.field("active") == true.into() {
                instance.peer = Some(sender);
            } else if instance.peer == Some(sender) {
                log::warn!("The lifecycle manager has broken its bond. The node keeps its state.");
                self.end(&mut current);
            }
        }
        let (instance, now) = (current.as_mut()?, Instant::now());
        if instance.next_heartbeat <= now {
            instance.next_heartbeat = now + HEARTBEAT_PERIOD;
            self.publish(instance, true);
        }
        Some(instance.next_heartbeat - now)
    }

    fn end(&self, current: &mut Option<BondInstance>) {
        if let Some(instance) = current.take() {
            self.publish(&instance, false);
        }
    }

    fn publish(&self, instance: &BondInstance, is_active: bool) {
        let status = Record::map([
            ("header", Record::map([("stamp", time_value(self.clock.stamp()))]).into()),
            ("id", self.id.as_str().into()),
            ("instance_id", instance.id.clone()),
            ("active", is_active.into()),
            ("heartbeat_timeout", HEARTBEAT_TIMEOUT.as_secs_f64().into()),
            ("heartbeat_period", HEARTBEAT_PERIOD.as_secs_f64().into()),
        ]);
        if let Err(error) = self.publisher.publish(&status.into()) {
            log::warn!("Cannot publish on the bond: {error:#}");
        }
    }
}

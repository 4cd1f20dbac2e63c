//! The sink that publishes transitions on `behavior_tree_log`, as Nav2's `bt_navigator` does.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;

use crate::comms::transport::Qos;
use crate::engine::tree::Status;
use crate::model::value::{Record, Value};
use crate::monitor::{Change, Sink, Snapshot, StreamStep};
use crate::ros::rcl::{HelperNode, MessageType, NameKind, Publisher};

/// The name of the topic, and of the parameter that turns it on.
pub(super) const NAME: &str = "behavior_tree_log";

pub(super) struct TransitionPublisher {
    publisher: Publisher,
    /// The status of each node, by the ID of its run.
    statuses: HashMap<String, Vec<Status>>,
}

impl TransitionPublisher {
    pub fn new(node: &Arc<HelperNode>) -> Result<Self> {
        let (name, ty) =
            (node.resolve(NAME, NameKind::Topic)?, MessageType::load("nav2_msgs/msg/BehaviorTreeLog")?);
        Ok(Self {
            publisher: Publisher::new(node, &name, &ty, Qos::reliable(100))?,
            statuses: HashMap::default(),
        })
    }
}

impl Sink for TransitionPublisher {
    fn is_listening(&mut self) -> bool {
        self.publisher.matched() > 0
    }

    fn snapshot(&mut self, now: &Snapshot) {
        if !now.run.background {
            self.statuses
                .insert(now.run.id.clone(), now.state.marks.iter().map(|mark| mark.status()).collect());
        }
    }

    fn step(&mut self, step: &StreamStep, now: &Snapshot) {
        let Some(statuses) = self.statuses.get_mut(&now.run.id) else { return };
        let time = Duration::from_nanos(now.run.started_ns.saturating_add(step.time_ns));
        let stamp = super::time_value(time);
        let transitions = step.changes.iter().filter_map(Change::transition);
        let shown = transitions.filter(|(node, _)| !now.run.node(*node).is_in_library);
        let event = |(node, status): (u32, Status)| {
            let before = std::mem::replace(&mut statuses[node as usize], status);
            Value::from(Record::map([
                ("timestamp", stamp.clone()),
                ("node_name", now.run.node(node).name.as_str().into()),
                ("uid", (node % (1 << u16::BITS)).into()),
                ("previous_status", before.to_string().into()),
                ("current_status", status.to_string().into()),
            ]))
        };
        let events: Vec<_> = shown.map(event).collect();
        if events.is_empty() {
            return;
        }
        let message = Record::map([("timestamp", stamp), ("event_log", events.into())]);
        if let Err(error) = self.publisher.publish(&message.into()) {
            log::warn!("Cannot publish on `{NAME}`: {error:#}");
        }
    }

    fn run_ended(&mut self, last: &Snapshot) {
        self.statuses.remove(&last.run.id);
    }

    fn wants_heartbeats(&self) -> bool {
        false
    }
}

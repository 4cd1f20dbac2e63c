//! Following a running node's event stream, for `bt view`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::monitor::StreamTopic;
use crate::monitor::viewer::LiveNode;
use crate::ros::rcl::{HelperNode, MessageType, NameKind, Qos, Subscription, WaitSet, Waitable};

/// How often it checks for a signal, and that the node is still there.
const POLL_PERIOD: Duration = Duration::from_millis(200);

/// Subscriptions to a node's topics.
pub struct NodeFollower {
    node: Arc<HelperNode>,
    /// Events come first, so that a snapshot is not handled before the events that led to it.
    topics: [(StreamTopic, Subscription); 3],
}

impl NodeFollower {
    /// Subscribes to the topics of the node called `name`, which need not be running yet.
    pub fn new(name: &str) -> Result<Self> {
        let node = HelperNode::new(&[], &format!("bt_view_{}", std::process::id()), "/")?;
        let text = MessageType::load("std_msgs/msg/String")?;
        let subscribe = |topic: StreamTopic, qos: Qos| -> Result<_> {
            let full_name = node.resolve(&format!("{name}/{}", topic.name()), NameKind::Topic)?;
            Ok((topic, Subscription::new(&node, &full_name, &text, qos)?))
        };
        let topics = [
            subscribe(StreamTopic::Events, Qos::reliable(1000))?,
            // A new reader is sent the snapshots of all runs at once.
            subscribe(StreamTopic::Snapshot, Qos { depth: 2048, ..Qos::LATCHED })?,
            subscribe(StreamTopic::Heartbeat, Qos::reliable(1))?,
        ];
        Ok(Self { node, topics })
    }

    /// Adds what the node publishes to `live`. Returns at SIGINT or SIGTERM, so that DDS can clean up.
    pub fn follow(&self, live: &Mutex<LiveNode>) -> Result<()> {
        let mut waits = WaitSet::new(&self.node)?;
        let signalled = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, signalled.clone())?;
        }
        while !signalled.load(Ordering::Relaxed) {
            let [_, snapshots, heartbeats] = self.topics.each_ref().map(|(_, one)| one.matched() > 0);
            live.lock().set_publishers(snapshots, heartbeats);
            waits.wait(
                &self.topics.each_ref().map(|(_, one)| Waitable::Subscription(one)),
                Some(POLL_PERIOD),
            )?;
            // One snapshot at a time, each after the events that came before it.
            for ((topic, subscription), limit) in self.topics.iter().zip([1000, 1, 1]) {
                for _ in 0..limit {
                    let Some((message, _)) = subscription.take()? else { break };
                    live.lock().receive(*topic, &message.field("data").to_string());
                }
            }
        }
        Ok(())
    }
}

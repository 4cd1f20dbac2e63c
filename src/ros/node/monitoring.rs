//! The node's event stream: on its topics, in `record_dir`, and for Groot2.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use rclrs::{IntoPrimitiveOptions, Publisher};
use ros_env::std_msgs::msg::rmw::String as StringMsg;

use super::behavior_tree_log::{self, TransitionPublisher};
use super::{Parameters, publish};
use crate::engine::tree::Registry;
use crate::model::clock::Clock;
use crate::monitor::{Broadcast, EventProducer, Publishers, Sink, Stream, StreamTopic};
use crate::ros::rcl::HelperNode;
use crate::ros::setup::parameters::with_home;

/// Indexed by [`StreamTopic`].
struct Topics([Publisher<StringMsg>; 3]);

impl Publishers for Topics {
    fn readers(&self) -> usize {
        let streams = [StreamTopic::Snapshot, StreamTopic::Events].map(|topic| &self.0[topic as usize]);
        streams.iter().map(|publisher| publisher.get_subscription_count().unwrap_or(0)).sum()
    }

    fn has_heartbeat_reader(&self) -> bool {
        self.0[StreamTopic::Heartbeat as usize].get_subscription_count().is_ok_and(|count| count > 0)
    }

    fn publish(&self, topic: StreamTopic, json: String) {
        publish(&self.0[topic as usize], StringMsg { data: json.as_str().into() });
    }
}

/// Starts the stream with the sinks that the parameters ask for. A port that is taken or a disk that is
/// full is only logged, because it may pass, and the robot can run without a monitor.
pub(super) fn start(
    (node, helper): (&rclrs::Node, &Arc<HelperNode>),
    parameters: &Parameters,
    registry: &Registry,
    clock: Arc<dyn Clock>,
) -> Result<(Stream, EventProducer)> {
    let [snapshot, events, heartbeat] = [StreamTopic::Snapshot, StreamTopic::Events, StreamTopic::Heartbeat]
        .map(|topic| format!("~/{}", topic.name()));
    let topics = Topics([
        node.create_publisher(snapshot.as_str().keep_last(1).transient_local())?,
        node.create_publisher(events.as_str().keep_last(1000))?,
        node.create_publisher(heartbeat.as_str().keep_last(1))?,
    ]);
    let mut sinks: Vec<Box<dyn Sink>> = vec![Box::new(Broadcast::new(topics))];

    if parameters.boolean(behavior_tree_log::NAME) {
        sinks.push(Box::new(TransitionPublisher::new(helper).context("the parameter `behavior_tree_log`")?));
    }
    let folder = parameters.string("record_dir");
    if !folder.is_empty() {
        sinks.push(recorder(&folder, parameters)?);
    }
    if let Some(address) = parameters.groot2_address()? {
        match groot2(address, registry) {
            Ok(groot2) => sinks.push(groot2),
            Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::AddrInUse) => {
                log::error!("Groot2 is not served: {error:#}");
            }
            Err(error) => return Err(error.context("cannot serve Groot2")),
        }
    }
    Stream::start(clock, sinks).context("cannot start the event stream")
}

#[cfg(feature = "mcap")]
fn recorder(folder: &str, parameters: &Parameters) -> Result<Box<dyn Sink>> {
    let folder = std::path::absolute(with_home(folder))?;
    let may_write = || Ok(rustix::fs::access(&folder, rustix::fs::Access::WRITE_OK)?);
    if let Err(error) = std::fs::create_dir_all(&folder).and_then(|()| may_write())
        && !matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
    {
        anyhow::bail!("the parameter `record_dir`: cannot write to {}: {error}", folder.display());
    }
    log::info!("Recording runs to {}.", folder.display());
    Ok(Box::new(crate::monitor::Recorder::new(&folder, (parameters.number("record_max_mb") * 1e6) as u64)))
}

#[cfg(not(feature = "mcap"))]
fn recorder(_: &str, _: &Parameters) -> Result<Box<dyn Sink>> {
    anyhow::bail!("`record_dir` is set, but this node was built without the feature `mcap`")
}

#[cfg(not(feature = "groot2"))]
fn groot2(_: SocketAddr, _: &Registry) -> Result<Box<dyn Sink>> {
    anyhow::bail!("this node was built without the feature `groot2`")
}

#[cfg(feature = "groot2")]
fn groot2(address: SocketAddr, registry: &Registry) -> Result<Box<dyn Sink>> {
    let groot2 = crate::monitor::Groot2::bind(address, registry.models())
        .with_context(|| format!("cannot listen on {address}"))?;
    log::info!("Serving Groot2 on {}.", groot2.address());
    Ok(Box::new(groot2))
}

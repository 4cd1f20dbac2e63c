//! `~/runs`: the runs that are under way or queued.

use std::time::{Duration, Instant};

use anyhow::Result;
use rclrs::{IntoPrimitiveOptions, Publisher};
use ros_env::diagnostic_msgs::msg::rmw::{DiagnosticArray, DiagnosticStatus};

use super::status::{OK, status};
use super::{TreeServer, publish, stamp};
use crate::engine::runner::RunListing;

/// The shortest time between two messages.
const MIN_INTERVAL: Duration = Duration::from_millis(20);
/// After a message, the wait is this many times as long as making it took. So a long queue costs little CPU.
const REST_FACTOR: u32 = 20;

pub(super) struct RunListPublisher {
    publisher: Publisher<DiagnosticArray>,
    /// When the next message may go out.
    pub ready_at: Instant,
}

impl RunListPublisher {
    pub fn new(node: &rclrs::Node) -> Result<Self> {
        let publisher = node.create_publisher("~/runs".keep_last(1).transient_local())?;
        Ok(Self { publisher, ready_at: Instant::now() })
    }

    pub fn publish(&mut self, tree_server: &TreeServer) {
        let (start, runs) = (Instant::now(), tree_server.runner.runs());
        let mut array = DiagnosticArray { status: runs.iter().map(describe).collect(), ..Default::default() };
        array.header.stamp = stamp(&*tree_server.clock);
        publish(&self.publisher, array);
        self.ready_at = Instant::now() + MIN_INTERVAL.max(start.elapsed() * REST_FACTOR);
    }
}

fn describe(run: &RunListing) -> DiagnosticStatus {
    let values = [
        ("number", run.id.number().to_string()),
        ("run_id", run.name.clone().unwrap_or_default()),
        ("tree", run.tree.clone()),
        ("state", run.state().into()),
        ("origin", run.origin.clone()),
        ("priority", run.priority.to_string()),
        ("resources", run.resources.to_string()),
        ("background", run.is_background.to_string()),
        ("since", format!("{:.3}", run.since.as_secs_f64())),
    ];
    status(&run.tree, OK, run.state(), values)
}

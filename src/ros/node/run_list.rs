//! `~/runs`: the runs that are under way or queued.

use std::time::{Duration, Instant};

use anyhow::Result;
use rclrs::{IntoPrimitiveOptions, Publisher};
use ros_env::diagnostic_msgs::msg::rmw::{DiagnosticArray, DiagnosticStatus};

use super::status::{OK, status};
use super::{TreeServer, publish, stamp};
use crate::engine::runner::RunListing;

/// The shortest time between two messages, and the longest that a change waits for its message.
const MIN_INTERVAL: Duration = Duration::from_millis(20);
const MAX_INTERVAL: Duration = Duration::from_secs(1);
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
        self.ready_at = Instant::now() + rest_after(start.elapsed());
    }
}

/// The wait after a message that `took` this long. That is long on a busy machine, or after a stall.
fn rest_after(took: Duration) -> Duration {
    (took * REST_FACTOR).clamp(MIN_INTERVAL, MAX_INTERVAL)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_message_holds_up_the_next_for_at_most_a_second() {
        let rests = [0, 10, 300, 5000].map(|took| rest_after(Duration::from_millis(took)).as_millis());
        assert_eq!(rests, [20, 200, 1000, 1000]);
    }
}

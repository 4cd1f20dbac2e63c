//! TF: the frames that are published on `/tf` and `/tf_static`, and lookups between them.
//!
//! A lookup gives what tf2 gives. On top of that, it refuses what is stale or in a cycle.

mod arrival;
mod buffer;
mod frames;
mod listener;
mod lookup;
mod problem;
mod subscription;

use std::time::Duration;

pub use buffer::{HISTORY, TfBuffer};
pub use listener::{TfListener, TfQuery, TfResult};
pub use problem::TfProblem;

/// The least time from the stamp of a transform to its arrival. The frames of a scenario take just so long.
pub const MIN_LATENCY: Duration = Duration::from_millis(1);
/// The topics of the transforms that change and of the static ones, before remaps.
pub const TOPICS: [&str; 2] = ["/tf", "/tf_static"];
/// The type of both. It is loaded at run time, as any other is.
pub const MESSAGE_TYPE: &str = "tf2_msgs/msg/TFMessage";

#[cfg(test)]
mod conformance;
#[cfg(test)]
mod tests;

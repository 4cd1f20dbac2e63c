//! The ROS 2 node, with the built-in nodes and the ROS leaves.

use std::process::ExitCode;

/// It keeps the nodes of many small trees close together in memory. glibc's allocator mixes them with data
/// that no tick reads.
///
/// It also replaces `malloc`. Fast DDS never frees a small record of each reader and writer. In glibc's heap,
/// those split the large blocks that a lifecycle `cleanup` frees, so each `configure` took new ones.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[cfg(feature = "ros")]
fn main() -> ExitCode {
    bt_executor::ros::run(|_, _| Ok(()))
}

// In place of `required-features`: colcon installs no binary that has them, even if they are the default.
#[cfg(not(feature = "ros"))]
fn main() -> ExitCode {
    eprintln!("error: this was built without ROS 2; build it again without --no-default-features");
    ExitCode::FAILURE
}

//! The ROS 2 node. Only the parts that need librcl are behind the `ros` feature.

#[cfg(feature = "ros")]
mod node;
pub(crate) mod packages;
#[cfg(feature = "ros")]
pub(crate) mod rcl;
pub(crate) mod setup;
#[cfg(feature = "ros")]
mod transport;
pub(crate) mod types;
#[cfg(feature = "ros")]
mod watchdog;
#[cfg(feature = "ros")]
mod work_queue;

#[cfg(feature = "ros")]
pub use node::run;
#[cfg(feature = "ros")]
pub(crate) use node::signals;
/// The versions that the node is built with, for a package's own typed clients.
#[cfg(feature = "ros")]
pub use {rclrs, ros_env};

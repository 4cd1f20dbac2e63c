//! Everything that knows about ROS. What needs librcl is built only with the `ros` feature.

#[cfg(feature = "ros")]
pub(crate) mod call;
#[cfg(feature = "ros")]
pub mod dynamic;
#[cfg(feature = "ros")]
pub(crate) mod follow;
pub mod leaves;
#[cfg(feature = "ros")]
mod link;
#[cfg(feature = "ros")]
mod node;
pub mod packages;
pub mod type_name;

#[cfg(feature = "ros")]
pub use node::run;
/// The versions that the node is built with, for a package's own typed clients.
#[cfg(feature = "ros")]
pub use {rclrs, ros_env};

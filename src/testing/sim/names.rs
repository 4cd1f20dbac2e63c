//! ROS names, as a node `/bt_executor` with no remaps resolves them.

use anyhow::Result;

/// The full name.
pub(in crate::testing) fn resolve(name: &str) -> Result<String> {
    crate::comms::names::expand(name, "bt_executor", "/")
}

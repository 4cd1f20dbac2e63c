//! What a node's parameters set up, and the errors that stop its start. It builds without ROS, so that
//! the node and `bt --params` accept the same set-ups.

pub(crate) mod declarations;
pub(crate) mod endpoints;
pub(crate) mod on_failure;
pub(crate) mod overrides;
pub(crate) mod own_names;
pub(crate) mod parameters;
pub(crate) mod reply;
pub(crate) mod request_trees;
pub(crate) mod resource_lints;
pub(crate) mod start;
pub(crate) mod tree_store;

/// The node's name, unless it is remapped.
pub(crate) const DEFAULT_NAME: &str = "bt_executor";

//! Serves the node's parameters to ROS. Their declarations and values are in `ros/setup`.

mod convert;
mod services;

pub(super) use convert::{from_message, size_of_parameters, to_message};
pub(super) use services::{declared_in_rclrs, serve, set_atomically_reply};

pub(super) use crate::ros::setup::parameters::{BLACKBOARD_PREFIX, Parameters, is_own};

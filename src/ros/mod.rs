//! Everything that knows about ROS. Only `packages` builds without the `ros` feature.

pub mod packages;

//! Runs BehaviorTree.CPP XML trees, with or without ROS 2.

pub mod blackboard;
pub mod clock;
pub mod diagnostic;
pub mod message;
pub mod ros;
pub mod script;
pub mod value;
pub mod xml;

pub use anyhow::{Error, Result};
pub use value::Value;

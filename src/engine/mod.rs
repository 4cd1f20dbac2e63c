//! Builds, checks and runs trees, with no ROS.
//!
//! From the bottom up: `blackboard`, `run_handle`, `workers`, `tree`, `threaded`, `nodes`, `check` and `runner`.

pub mod blackboard;
pub mod check;
pub mod nodes;
pub mod run_handle;
pub mod runner;
pub mod threaded;
pub mod tree;
pub mod workers;

//! The ROS 2 node, with the built-in nodes and the ROS leaves.

fn main() -> std::process::ExitCode {
    bt_executor::ros::run(|_, _| Ok(()))
}

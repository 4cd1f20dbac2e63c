fn main() -> std::process::ExitCode {
    bt_executor::ros::run(|registry, node| vacuum_bt::register(registry, Some(node)))
}

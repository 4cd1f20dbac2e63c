fn main() -> std::process::ExitCode {
    bt_executor::cli::main(|registry| vacuum_bt::register(registry, None))
}

//! The command-line tool, with the built-in nodes.

fn main() -> std::process::ExitCode {
    bt_executor::cli::main(|_| Ok(()))
}

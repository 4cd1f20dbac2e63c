//! The command-line tool, with the built-in nodes.

use std::process::ExitCode;

#[cfg(feature = "cli")]
fn main() -> ExitCode {
    bt_executor::cli::main(|_| Ok(()))
}

// In place of `required-features`: colcon installs no binary that has them, even if they are the default.
#[cfg(not(feature = "cli"))]
fn main() -> ExitCode {
    eprintln!("error: this was built without the commands; build it again with --features cli,viewer");
    ExitCode::FAILURE
}

//! The `bt` command. The subcommands are in `commands/`.

mod commands;
mod diagnostics;
#[cfg(test)]
mod manual_tests;
mod params;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;

use crate::comms::{Comms, leaves};
use crate::engine::tree::Registry;
use crate::model::clock::ManualClock;
use crate::model::message::parse_yaml;
use crate::model::terminal::printable_lines;
use crate::model::value::{Path, Value};
use crate::model::xml::Library;
use crate::ros::packages::package_folder;
use crate::ros::types::types_if_installed;
use crate::testing::sim::SimTransport;

/// Checks, runs and tests behavior trees.
#[derive(Parser)]
#[command(name = "bt", version)]
enum Subcommand {
    #[cfg(feature = "ros")]
    Call(commands::node::call::CallArgs),
    #[cfg(feature = "ros")]
    Ps(commands::node::ps::PsArgs),
    /// Halts one run of a node, or all and the queue; exits with 0 only if they have stopped
    #[cfg(feature = "ros")]
    Halt(commands::node::control::ControlArgs),
    /// Pauses one run of a node, or all; exits with 0 only if they are paused
    #[cfg(feature = "ros")]
    Pause(commands::node::control::ControlArgs),
    /// Resumes one paused run of a node, or all
    #[cfg(feature = "ros")]
    Resume(commands::node::control::ControlArgs),
    Check(commands::check::CheckArgs),
    Model(commands::model::ModelArgs),
    Run(commands::run::RunArgs),
    Test(commands::test::TestArgs),
    Log(commands::log::LogArgs),
    #[cfg(feature = "viewer")]
    View(commands::view::ViewArgs),
}

/// Runs `bt` on the process's arguments, with the node types that `register` adds to the built-in ones.
///
/// This is the whole `main` of a package's own `bt`:
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     bt_executor::cli::main(|registry| {
///         registry.condition("DoorOpen", |_| |_| Ok(true));
///         Ok(())
///     })
/// }
/// ```
pub fn main(register: impl FnOnce(&mut Registry) -> Result<()>) -> ExitCode {
    let (command, mut registry) = (Subcommand::parse(), offline_registry());
    // Each command returns whether it succeeded.
    let result = register(&mut registry).and_then(|()| match command {
        #[cfg(feature = "ros")]
        Subcommand::Call(args) => commands::node::call::run(args),
        #[cfg(feature = "ros")]
        Subcommand::Ps(args) => commands::node::ps::run(&args),
        #[cfg(feature = "ros")]
        Subcommand::Halt(args) => commands::node::control::run("halt", &args),
        #[cfg(feature = "ros")]
        Subcommand::Pause(args) => commands::node::control::run("pause", &args),
        #[cfg(feature = "ros")]
        Subcommand::Resume(args) => commands::node::control::run("resume", &args),
        Subcommand::Check(args) => commands::check::run(&args, &registry),
        Subcommand::Model(args) => commands::model::run(&args, &registry),
        Subcommand::Run(args) => commands::run::run(&args, &registry),
        Subcommand::Test(args) => commands::test::run(&args, &registry),
        Subcommand::Log(args) => commands::log::run(&args),
        #[cfg(feature = "viewer")]
        Subcommand::View(args) => commands::view::run(&args, &registry),
    });
    match result {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        // The reader closed the pipe, as `head` does.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {}
        Err(error) => eprintln!("error: {}", printable_lines(&format!("{error:#}"))),
    }
    ExitCode::FAILURE
}

/// The built-in nodes and the ROS leaves, on a transport that leads nowhere.
fn offline_registry() -> Registry {
    let (clock, mut registry) = (Arc::new(ManualClock::default()), Registry::new());
    let transport = SimTransport::new(clock.clone(), types_if_installed, Duration::ZERO);
    leaves::register(&mut registry, &Comms::new(transport, clock.clone(), clock));
    registry
}

fn load(paths: &[PathBuf]) -> Library {
    Library::load(paths, &package_folder)
}

/// Loads files and prints their diagnostics. Returns `None` if there is an error.
fn load_without_errors(paths: &[PathBuf]) -> io::Result<Option<Library>> {
    let library = load(paths);
    diagnostics::print(&mut io::stderr(), library.diagnostics())?;
    Ok(library.diagnostics().iter().all(|finding| !finding.is_error()).then_some(library))
}

/// Reads the `KEY=VALUE` of `--set`. The value is YAML only if it starts with a bracket, a brace or a quote.
fn parse_entry(text: &str) -> Result<(String, Value)> {
    let (key, value) = text.split_once('=').context("write KEY=VALUE")?;
    // ROS writes `key:=value`.
    let key = key.strip_suffix(':').unwrap_or(key).trim();
    Path::parse(key)?;
    let is_yaml = value.starts_with(['[', '{', '"', '\'']);
    Ok((key.into(), if is_yaml { parse_yaml(value)? } else { Value::from_literal(value) }))
}

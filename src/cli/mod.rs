//! The `bt` command. Each subcommand is a file with its `Args` and its `run`.

#[cfg(feature = "ros")]
mod call;
mod check;
mod log;
mod model;
mod report;
mod run;
mod test;
mod view;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use crate::message::parse_yaml;
use crate::ros::packages::share_folder;
use crate::tree::Registry;
use crate::value::{Path, Value};
use crate::xml::Library;

/// Checks, runs and tests behavior trees.
#[derive(Parser)]
#[command(name = "bt", version)]
enum Command {
    #[cfg(feature = "ros")]
    Call(call::Args),
    Check(check::Args),
    Model(model::Args),
    Run(run::Args),
    Test(test::Args),
    Log(log::Args),
    View(view::Args),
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
    let (command, mut registry) = (Command::parse(), Registry::new());
    crate::ros::leaves::register(&mut registry);
    // Each command tells whether all was well.
    let result = register(&mut registry).and_then(|()| match command {
        #[cfg(feature = "ros")]
        Command::Call(args) => call::run(args),
        Command::Check(args) => check::run(&args, &registry),
        Command::Model(args) => model::run(&args, &registry),
        Command::Run(args) => run::run(&args, &registry),
        Command::Test(args) => test::run(&args, &registry),
        Command::Log(args) => log::run(&args),
        Command::View(args) => view::run(&args, &registry),
    });
    match result {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        // The reader has seen enough, as `head` does.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {}
        Err(error) => eprintln!("error: {error:#}"),
    }
    ExitCode::FAILURE
}

fn load(paths: &[PathBuf]) -> Library {
    Library::load(paths, &share_folder)
}

/// Loads files and prints what is wrong with them; `None` if any of that is an error.
fn load_without_errors(paths: &[PathBuf]) -> io::Result<Option<Library>> {
    let library = load(paths);
    report::print(&mut io::stderr(), library.diagnostics())?;
    Ok(library.diagnostics().iter().all(|finding| !finding.is_error()).then_some(library))
}

/// Reads the `KEY=VALUE` of `--set`. The value is YAML only if it starts as a list, a map or a quotation does.
fn parse_entry(text: &str) -> Result<(String, Value)> {
    let (key, value) = text.split_once('=').context("write KEY=VALUE")?;
    // ROS writes `key:=value`.
    let key = key.strip_suffix(':').unwrap_or(key).trim();
    Path::parse(key)?;
    let is_yaml = value.starts_with(['[', '{', '"', '\'']);
    Ok((key.into(), if is_yaml { parse_yaml(value)? } else { Value::from_literal(value) }))
}

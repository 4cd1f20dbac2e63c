//! `bt call`.

mod client;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;

use crate::cli;
use crate::model::terminal::printable_lines;
use crate::model::value::Value;

/// Runs one tree on a node and waits for its end; exits with 0 only on SUCCESS. Ctrl-C halts that run
#[derive(clap::Args)]
pub(in crate::cli) struct CallArgs {
    /// The node's name, such as /robot/bt_executor
    node: String,
    /// The tree's ID
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    tree: String,
    /// Set a blackboard entry for this run only; a value in brackets, braces or quotes is YAML
    #[arg(long, value_name = "KEY=VALUE", value_parser = parameter)]
    set: Vec<(String, Value)>,
    /// How long to look for the node
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    wait: Duration,
}

pub(in crate::cli) fn run(args: CallArgs) -> Result<bool> {
    let parameters = [vec![("tree".into(), args.tree.into())], args.set].concat();
    let (succeeded, message) = client::execute(&args.node, parameters, args.wait)?;
    writeln!(io::stdout(), "{}", printable_lines(&message))?;
    Ok(succeeded)
}

/// The parameter of `~/execute` for a `--set`. A value that is not a scalar is sent as a YAML string.
fn parameter(text: &str) -> Result<(String, Value)> {
    Ok(match cli::parse_entry(text)? {
        (key, value @ (Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Text(_))) => {
            (format!("blackboard.{key}"), value)
        }
        (key, _) => (format!("yaml.{key}"), text.split_once('=').unwrap_or_default().1.into()),
    })
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

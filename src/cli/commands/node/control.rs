//! `bt halt`, `bt pause` and `bt resume`.

use std::io::Write;

use anyhow::{Context, Result, ensure};

use super::client::{NodeArgs, NodeClient, NodeReply};
use super::run_list::RunListReader;
use crate::engine::runner::NOT_UNDER_WAY;
use crate::model::terminal::{printable, printable_lines};
use crate::model::value::Value;

#[derive(clap::Args)]
pub(in crate::cli) struct ControlArgs {
    #[command(flatten)]
    node: NodeArgs,
    /// A run's run_id, or its number in `bt ps` [default: all but the background trees]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    run: Option<String>,
    /// What RUN is, for a run_id that may look like a number
    #[arg(long, value_name = "KIND", requires = "run")]
    by: Option<RunKey>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RunKey {
    Number,
    #[value(name = "run_id")]
    Name,
}

/// `command` is `halt`, `pause` or `resume`.
pub(in crate::cli) fn run(command: &str, args: &ControlArgs) -> Result<bool> {
    let node = NodeClient::new(&args.node)?;
    let (succeeded, message) = match &args.run {
        Some(run) => command_one(&node, command, run, args.by)?,
        None => command_all(&node, command)?,
    };
    writeln!(&node.out, "{}", printable_lines(&message))?;
    Ok(succeeded)
}

fn command_all(node: &NodeClient, command: &str) -> Result<NodeReply> {
    let service = node.trigger_service(command)?;
    // A stop goes out even to several nodes, although one reply cannot speak for all.
    if command == "resume" {
        service.ensure_one_server()?;
    }
    let reply = service.reply(service.send_empty()?)?;
    service.ensure_one_server().context("the request was sent, but only one reply was read")?;
    Ok(reply)
}

fn command_one(node: &NodeClient, command: &str, run: &str, by: Option<RunKey>) -> Result<NodeReply> {
    let execute = node.execute_service()?;
    execute.ensure_one_server()?;
    let request = execute.send_parameters(vec![(command.into(), target(node, run, by)?)])?;
    Ok(match execute.reply(request)? {
        // A mistyped run must not look as if it had been halted.
        (_, message) if message == NOT_UNDER_WAY => (false, no_such_run(run)),
        reply => reply,
    })
}

/// An integer for a run's number, and a string for a `run_id`.
fn target(node: &NodeClient, run: &str, by: Option<RunKey>) -> Result<Value> {
    let number = run.parse::<i64>().ok().filter(|number| *number > 0 && number.to_string() == run);
    match (by, number) {
        (Some(RunKey::Number), _) => {
            Ok(number.with_context(|| format!("`{run}` is not the number of a run"))?.into())
        }
        (Some(RunKey::Name), _) | (None, None) => Ok(run.into()),
        (None, Some(number)) => {
            let runs = RunListReader::read(node)?;
            let Some(named) = runs.iter().find(|it| it.has_run_id(run)) else { return Ok(number.into()) };
            ensure!(
                named.has_number(run) || !runs.iter().any(|it| it.has_number(run)),
                "`{run}` is the number of one run, and the run_id of another; add `--by number` or `--by run_id`"
            );
            Ok(run.into())
        }
    }
}

pub(super) fn no_such_run(run: &str) -> String {
    format!("no run `{}` is under way or queued", printable(run))
}

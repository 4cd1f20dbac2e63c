//! `bt call`.

use std::io::{self, Write};
use std::time::Instant;

use anyhow::{Result, ensure};

use super::client::{NodeArgs, NodeClient};
use super::run_list::RunListReader;
use crate::cli;
use crate::model::terminal::printable_lines;
use crate::model::value::Value;
use crate::ros::setup::parameters::NODE_POLICIES;
use crate::ros::signals::DUPLICATE_SIGNAL_WINDOW;

/// Runs one tree on a node and waits for its end; exits with 0 only on SUCCESS. Ctrl-C halts that run
#[derive(clap::Args)]
pub(in crate::cli) struct CallArgs {
    #[command(flatten)]
    node: NodeArgs,
    /// The tree's ID
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    tree: String,
    /// Set a blackboard entry for this run only; a value in brackets, braces or quotes is YAML
    #[arg(long, value_name = "KEY=VALUE", value_parser = parameter)]
    set: Vec<(String, Value)>,
    /// A higher one goes first in the queue, and cannot be preempted by a lower one [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i64>,
    /// What to do if a run holds one of the tree's resources [default: the node's busy_policy]
    #[arg(long, value_name = "POLICY", value_parser = NODE_POLICIES.to_vec())]
    busy_policy: Option<String>,
}

/// A signal halts that run and no other, and the reply is still waited for, until a second signal.
pub(in crate::cli) fn run(args: CallArgs) -> Result<bool> {
    let run_id = uuid::Uuid::new_v4().simple().to_string();
    let mut parameters = vec![("tree".into(), args.tree.into()), ("run_id".into(), run_id.as_str().into())];
    parameters.extend(args.priority.map(|priority| ("priority".into(), priority.into())));
    parameters.extend(args.busy_policy.map(|policy| ("busy_policy".into(), policy.into())));
    parameters.extend(args.set);

    let node = NodeClient::new(&args.node)?;
    let mut notices =
        QueueNotices { reader: Some(RunListReader::new(&node)?), run_id: &run_id, has_waited: false };
    let execute = node.execute_service()?;
    execute.ensure_one_server()?;
    let (request, mut halted) = (execute.send_parameters(parameters)?, None::<Instant>);
    let (succeeded, message) = execute.wait_for_reply(request, |is_interrupted| {
        if is_interrupted && halted.is_none() {
            execute.send_parameters(vec![("halt".into(), run_id.as_str().into())])?;
            halted = Some(Instant::now());
            eprintln!("Halting the run. Press Ctrl-C again to exit without waiting for it to stop.");
        }
        let is_second =
            is_interrupted && halted.is_some_and(|since| since.elapsed() > DUPLICATE_SIGNAL_WINDOW);
        ensure!(!is_second, "exited before the run had stopped");
        notices.print();
        Ok(())
    })?;
    writeln!(&node.out, "{}", printable_lines(&message))?;
    Ok(succeeded)
}

/// Tells the user that the request waits, and when that is over.
struct QueueNotices<'a> {
    /// It is dropped when the run has begun.
    reader: Option<RunListReader>,
    run_id: &'a str,
    has_waited: bool,
}

impl QueueNotices<'_> {
    /// An error here is no reason to leave a run behind, so it only loses a notice.
    fn print(&mut self) {
        let runs = self.reader.as_ref().and_then(|reader| reader.take().ok()?).unwrap_or_default();
        let Some(run) = runs.iter().find(|run| run.get("run_id") == self.run_id) else { return };
        let is_queued = run.get("state").starts_with("queued");
        let notice = match (is_queued, std::mem::replace(&mut self.has_waited, is_queued)) {
            (true, false) => {
                format!("Waiting in the queue, as run {}. Ctrl-C takes it out.\n", run.get("number"))
            }
            (false, true) => "The run has begun.\n".into(),
            _ => String::new(),
        };
        let _ = io::stderr().write_all(printable_lines(&notice).as_bytes());
        self.reader.take_if(|_| !is_queued);
    }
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

//! `bt ps`.

use std::io::{self, LineWriter, Write};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use super::client::{NodeArgs, NodeClient};
use super::control::no_such_run;
use super::run_list::{ListedRun, RunListReader};
use crate::model::terminal::{printable, printable_json};

/// The keys of `~/runs` that are shown. The `run_id` is last, since it may be long.
const COLUMNS: [&str; 8] = ["number", "tree", "state", "priority", "resources", "since", "origin", "run_id"];
/// A longer cell moves the rest of its own row, and no other.
const MAX_WIDTH: usize = 40;
/// The seconds since the epoch that are shown as a date. A simulator's clock starts at 0.
const DATES: std::ops::Range<f64> = 1e9..1e11;

/// Lists a node's runs: those that are under way, and then the queue, in its order
#[derive(clap::Args)]
pub(in crate::cli) struct PsArgs {
    #[command(flatten)]
    node: NodeArgs,
    /// List only the run with this run_id or number; exits with 1 if there is none
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    run: Option<String>,
    /// Also list the node's $ entries
    #[arg(long)]
    entries: bool,
}

pub(in crate::cli) fn run(args: &PsArgs) -> Result<bool> {
    let node = NodeClient::new(&args.node)?;
    let mut runs = RunListReader::read(&node)?;
    if let Some(run) = &args.run {
        runs.retain(|it| it.has_number(run) || it.has_run_id(run));
        if runs.is_empty() {
            bail!(no_such_run(run));
        }
    }
    let mut out = LineWriter::new(&node.out);
    print_table(&runs, &mut out)?;
    if args.entries {
        let entries = entries(&node)?;
        writeln!(out, "{}", if entries.is_empty() { "\nNo $ entry is set." } else { "" })?;
        for (key, value) in entries {
            writeln!(out, "{} = {}", printable(&key), printable_json(&value.to_string()))?;
        }
    }
    Ok(true)
}

fn print_table(runs: &[ListedRun], out: &mut impl Write) -> io::Result<()> {
    let mut rows = vec![COLUMNS.map(str::to_uppercase)];
    rows.extend(runs.iter().map(|run| COLUMNS.map(|key| cell(key, run.get(key)))));
    let widths: [usize; COLUMNS.len()] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count().min(MAX_WIDTH)).max().unwrap_or_default()
    });
    for [cells @ .., last] in &rows {
        cells.iter().zip(widths).try_for_each(|(cell, width)| write!(out, "{cell:width$}  "))?;
        writeln!(out, "{last}")?;
    }
    Ok(())
}

fn cell(key: &str, value: &str) -> String {
    match value.parse().ok().filter(|seconds| key == "since" && DATES.contains(seconds)) {
        Some(seconds) => {
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs_f64(seconds)).to_string()
        }
        None if value.is_empty() => "-".into(),
        None => printable(value),
    }
}

fn entries(node: &NodeClient) -> Result<serde_json::Map<String, serde_json::Value>> {
    let service = node.trigger_service("entries")?;
    let (succeeded, message) = service.reply(service.send_empty()?)?;
    ensure!(succeeded, "the node did not list its entries: {message}");
    serde_json::from_str(&message).context("the node's entries are not a JSON object")
}

//! `bt log`.

use std::io::{self, BufWriter};
use std::path::PathBuf;

use anyhow::Result;

use crate::monitor::{LogPrinter, Playback, ReadProblem, printable};

/// Prints a recorded run: its timeline, the time in each node, and the causes of its failure
#[derive(clap::Args)]
pub(in crate::cli) struct LogArgs {
    /// A node's record_dir, or files from it in any order
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Leave out the timeline
    #[arg(long)]
    summary: bool,
}

pub(in crate::cli) fn run(args: &LogArgs) -> Result<bool> {
    let mut log_printer = LogPrinter::new(BufWriter::new(io::stdout().lock()), !args.summary);
    let mut playback = Playback::open(&args.paths);
    playback.try_for_each(|record| log_printer.print(record))?;
    log_printer.finish()?;
    Ok(print_problems(playback.problems()))
}

/// Returns whether none of them is an error.
pub(super) fn print_problems(problems: &[ReadProblem]) -> bool {
    for problem in problems {
        eprintln!(
            "{}: {}",
            if problem.is_error() { "error" } else { "warning" },
            printable(&problem.to_string())
        );
    }
    !problems.iter().any(ReadProblem::is_error)
}

//! `bt log`.

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::monitor::{Completeness, LogPrinter, printable, read_recording};

/// Prints a recorded run: its timeline, the time in each node, and the causes of its failure
#[derive(clap::Args)]
pub(in crate::cli) struct LogArgs {
    /// Files from a node's record_dir; give the parts of a long run in order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Leave out the timeline
    #[arg(long)]
    summary: bool,
}

pub(in crate::cli) fn run(args: &LogArgs) -> Result<bool> {
    let mut log_printer = LogPrinter::new(BufWriter::new(io::stdout().lock()), !args.summary);
    let mut unfinished = Vec::new();
    let read = args.files.iter().try_for_each(|file| {
        let completeness = read_recording(file, |record| Ok(log_printer.print(record)?))?;
        unfinished.extend((completeness == Completeness::Truncated).then_some(file));
        Ok(())
    });
    // Print the summary even if a file is damaged.
    log_printer.finish()?;
    for file in unfinished {
        eprintln!("warning: {}", printable(&cut_off_warning(file)));
    }
    read.map(|()| true)
}

/// The warning for a truncated file.
pub(super) fn cut_off_warning(file: &Path) -> String {
    format!(
        "{} is cut off: its run is still going, its node was killed, or it was copied in part",
        file.display()
    )
}

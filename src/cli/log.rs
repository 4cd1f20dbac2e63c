//! `bt log`.

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::monitor::{Completeness, LogPrinter, read_recording};

/// Prints a recorded run: its timeline, the time in each node, and the causes of its failure
#[derive(clap::Args)]
pub(super) struct LogArgs {
    /// Files from a node's record_dir; give the parts of a long run in order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Leave out the timeline
    #[arg(long)]
    summary: bool,
}

pub(super) fn run(args: &LogArgs) -> Result<bool> {
    let mut log_printer = LogPrinter::new(BufWriter::new(io::stdout().lock()), !args.summary);
    let mut unfinished = Vec::new();
    let read = args.files.iter().try_for_each(|file| {
        let extent = read_recording(file, |frame| Ok(log_printer.tell(frame)?))?;
        unfinished.extend((extent == Completeness::CutOff).then_some(file));
        Ok(())
    });
    // What came before any damage is still worth having.
    log_printer.conclude()?;
    unfinished.iter().for_each(|file| eprintln!("warning: {}", cut_off(file)));
    read.map(|()| true)
}

/// Says that a file is cut off.
pub(super) fn cut_off(file: &Path) -> String {
    format!(
        "{} is cut off: its run is still going, its node was killed, or it was copied in part",
        file.display()
    )
}

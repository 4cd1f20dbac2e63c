//! `bt check`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::cli;
use crate::cli::diagnostics;
use crate::cli::params::{ParamsArgs, StartFindings};
use crate::engine::check::check_library;
use crate::engine::tree::Registry;
use crate::model::diagnostic::counted;
use crate::model::diagnostic::{Diagnostic, Severity};

/// Reports every error and warning in tree files; exits with 1 on an error
#[derive(clap::Args)]
pub(in crate::cli) struct CheckArgs {
    /// Files, .btproj projects, folders or package://name/path; they are loaded together
    #[arg(required_unless_present = "params", value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    parameters: ParamsArgs,
    /// Exit with 1 on a warning too
    #[arg(long)]
    deny_warnings: bool,
    /// Make unknown node types and subtrees warnings
    #[arg(long)]
    allow_unknown: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(in crate::cli) fn run(args: &CheckArgs, registry: &Registry) -> Result<bool> {
    let mut found = StartFindings::default();
    let mut start_error = None;
    if args.parameters.is_given() {
        let error = args.parameters.start(&args.paths, registry, args.allow_unknown, &mut found).err();
        start_error = error.map(|error| start_finding(&error, &found.of_trees));
    } else {
        found.library = Arc::new(cli::load(&args.paths));
        found.of_trees = check_library(registry, &found.library, args.allow_unknown);
    }
    let StartFindings { of_parameters, of_trees, library } = found;
    let findings: Vec<_> = of_parameters.into_iter().chain(of_trees).chain(start_error).collect();
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
    let (files, trees) = (library.documents().len(), library.trees().count());
    let mut out = io::stdout().lock();
    if args.json {
        let findings: Vec<_> = findings.iter().map(diagnostics::to_json).collect();
        let all = json!({"files": files, "trees": trees, "errors": errors, "warnings": warnings, "findings": findings});
        out.write_all(format!("{all:#}\n").as_bytes())?;
    } else {
        diagnostics::print(&mut out, &findings)?;
        let [trees, files] = [counted(trees, "tree"), counted(files, "file")];
        writeln!(out, "{trees} in {files}: {}, {}", counted(errors, "error"), counted(warnings, "warning"))?;
    }
    ensure!(files > 0 || errors > 0, "there is no tree file to check");
    Ok(errors == 0 && !(args.deny_warnings && warnings > 0))
}

/// Why the node would not start. If the cause goes on with errors that are `shown` already, it ends there.
fn start_finding(error: &anyhow::Error, shown: &[Diagnostic]) -> Diagnostic {
    let message = format!("the node would not start: {error:#}");
    let places = shown.iter().filter(|it| it.is_error()).filter_map(|it| it.place.as_ref());
    match places.filter_map(|place| message.find(&format!("{place}: "))).min() {
        Some(end) => Diagnostic::new(Severity::Note, message[..end].trim_end_matches([':', ' ', '\n']), None)
            .with_help("correct the errors above".to_owned()),
        None => Diagnostic::new(Severity::Error, message, None),
    }
}

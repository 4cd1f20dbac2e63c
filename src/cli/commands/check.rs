//! `bt check`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::cli;
use crate::cli::diagnostics::{self, counted};
use crate::engine::check::check_library;
use crate::engine::tree::Registry;
use crate::model::diagnostic::Severity;

/// Reports every error and warning in tree files; exits with 1 on an error
#[derive(clap::Args)]
pub(in crate::cli) struct CheckArgs {
    /// Files, .btproj projects, folders or package://name/path; they are loaded together
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Make unknown node types and subtrees warnings
    #[arg(long)]
    allow_unknown: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(in crate::cli) fn run(args: &CheckArgs, registry: &Registry) -> Result<bool> {
    let library = cli::load(&args.paths);
    let findings = check_library(registry, &library, args.allow_unknown);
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
    Ok(errors == 0)
}

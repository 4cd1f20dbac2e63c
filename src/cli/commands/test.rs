//! `bt test`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cli;
use crate::cli::diagnostics::counted;
use crate::engine::tree::{LoadError, Registry};
use crate::model::files::find_files;
use crate::model::terminal::PrintableWriter;
use crate::model::xml::Library;
use crate::ros::types::types_if_installed;
use crate::testing::scenario::{ScenarioReport, ScenarioRunner, Suite, TestResult, read_file, write_junit};

/// Runs YAML scenarios on trees, with no ROS and on a fake clock; exits with 1 unless all pass
#[derive(clap::Args)]
pub(in crate::cli) struct TestArgs {
    /// Scenario files, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the scenarios whose name contains this string
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub(in crate::cli) fn run(args: &TestArgs, registry: &Registry) -> Result<bool> {
    let mut runner = ScenarioRunner::new(registry, types_if_installed);
    let (mut files, mut seen) = (Vec::new(), foldhash::HashSet::default());
    for named in &args.paths {
        let paths = match named.is_dir() {
            true => find_files(named, &["yaml", "yml"]).collect::<Result<_, _>>()?,
            false => vec![named.clone()],
        };
        for path in paths.iter().filter(|path| seen.insert(path.canonicalize().unwrap_or(path.into()))) {
            let reports = run_file(path, path != named, args, &mut runner)?;
            files.extend((!reports.is_empty()).then(|| (path.display().to_string(), reports)));
        }
    }
    ensure!(!files.is_empty(), "no scenario was found; a scenario file is YAML with `trees` and `scenarios`");
    if let Some(path) = &args.junit {
        let written = File::create(path).and_then(|file| write_junit(&files, BufWriter::new(file)));
        written.with_context(|| format!("cannot write `{}`", path.display()))?;
    }

    let mut out = PrintableWriter(io::stdout().lock());
    let (reached, nodes) = runner.coverage.counts();
    if reached < nodes {
        writeln!(out, "\nnever reached, with all below them:")?;
        runner.coverage.unreached().try_for_each(|node| writeln!(out, "  {node}"))?;
    }
    if !runner.guesses.is_empty() {
        writeln!(
            out,
            "\nnot checked, and taken as 0 or empty, since no mock gives them and their types are not known here:"
        )?;
        runner.guesses.iter().try_for_each(|field| writeln!(out, "  {field}"))?;
    }
    let reports = || files.iter().flat_map(|(_, reports)| reports);
    let failed = reports().filter(|report| !matches!(report.result, TestResult::Passed)).count();
    let (passed, nodes) = (reports().count() - failed, counted(nodes, "node"));
    writeln!(out, "\n{passed} passed, {failed} failed; {reached} of {nodes} reached")?;
    Ok(failed == 0)
}

/// Runs and prints the scenarios of a file.
fn run_file(
    path: &Path,
    skip_other_yaml: bool,
    args: &TestArgs,
    runner: &mut ScenarioRunner,
) -> io::Result<Vec<ScenarioReport>> {
    let (suite, library) = match load(path, skip_other_yaml) {
        Ok(Some(loaded)) => loaded,
        Ok(None) => return Ok(Vec::new()),
        Err(error) => {
            return Ok(vec![print(ScenarioReport::of_file_error(&error), &path.display().to_string())?]);
        }
    };
    let chosen =
        suite.scenarios.iter().filter(|it| args.filter.as_ref().is_none_or(|part| it.name.contains(part)));
    chosen.map(|it| print(runner.run(it, &library), &format!("{}:{}", path.display(), it.at.line))).collect()
}

fn load(path: &Path, skip_other_yaml: bool) -> Result<Option<(Suite, Library)>> {
    let Some(suite) = read_file(path, skip_other_yaml)? else { return Ok(None) };
    let library = cli::load(&suite.trees);
    let errors: Vec<_> = library.diagnostics().iter().filter(|it| it.is_error()).cloned().collect();
    ensure!(errors.is_empty(), "its trees do not load\n{}", LoadError { errors });
    Ok(Some((suite, library)))
}

fn print(report: ScenarioReport, place: &str) -> io::Result<ScenarioReport> {
    let (label, details) = match &report.result {
        TestResult::Passed => ("ok", ""),
        TestResult::Failed(text) => ("FAILED", text.as_str()),
        TestResult::Error(text) => ("ERROR", text.as_str()),
    };
    let mut out = PrintableWriter(io::stdout().lock());
    write!(out, "{label:<6} {place}: {}", report.name)?;
    if !report.simulated.is_zero() {
        write!(out, " ({} simulated)", humantime::format_duration(report.simulated))?;
    }
    writeln!(out)?;
    details.lines().try_for_each(|line| writeln!(out, "         {line}"))?;
    Ok(report)
}

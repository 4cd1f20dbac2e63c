//! `bt test`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::test_warnings::ShownWarnings;
use crate::cli;
use crate::cli::diagnostics;
use crate::cli::params::ParamsArgs;
use crate::engine::tree::{Builder, LoadError, Registry};
use crate::model::diagnostic::counted;
use crate::model::files::{find_files, resolve_path};
use crate::model::terminal::PrintableWriter;
use crate::model::xml::Library;
use crate::ros::packages::package_folder;
use crate::ros::types::types_if_installed;
use crate::testing::scenario::{
    Progress, ScenarioFile, ScenarioReport, ScenarioRunner, Suite, TestResult, read_file, write_junit,
};

/// Runs YAML scenarios on trees, with no ROS and on a fake clock; exits with 1 unless all pass
#[derive(clap::Args)]
pub(in crate::cli) struct TestArgs {
    /// Scenario files, or folders to search for them [default: the folders of --params' tree_paths]
    #[arg(required_unless_present = "params", value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    parameters: ParamsArgs,
    /// Run only the scenarios whose name contains this string
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub(in crate::cli) fn run(args: &TestArgs, registry: &Registry) -> Result<bool> {
    let mut runner = ScenarioRunner::new(registry, types_if_installed);
    let mut warnings = ShownWarnings::default();
    let (mut files, mut seen) = (Vec::new(), foldhash::HashSet::default());
    let node = Arc::new(args.parameters.node_setup(&[], registry)?);
    let of_trees = node.tree_paths.iter().filter_map(|path| scenarios_of(path));
    for named in &if args.paths.is_empty() { of_trees.collect() } else { args.paths.clone() } {
        let paths = match named.is_dir() {
            true => find_files(named, &["yaml", "yml"]).collect::<Result<_, _>>()?,
            false => vec![named.clone()],
        };
        for path in paths.iter().filter(|path| seen.insert(path.canonicalize().unwrap_or(path.into()))) {
            let file = ScenarioFile { path, packages: &package_folder, node: &node };
            let reports = run_file(&file, path != named, args, registry, (&mut runner, &mut warnings))?;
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

/// Where the scenarios for one of `tree_paths` are: in the folder, or in `a.test.yaml` for `a.xml`.
fn scenarios_of(tree_path: &Path) -> Option<PathBuf> {
    let path = resolve_path(Path::new(""), tree_path, None, &package_folder).ok()?;
    Some(if path.is_dir() { path } else { path.with_extension("test.yaml") }).filter(|path| path.exists())
}

/// Runs and prints the scenarios of a file.
fn run_file(
    file: &ScenarioFile,
    skip_other_yaml: bool,
    args: &TestArgs,
    registry: &Registry,
    (runner, warnings): (&mut ScenarioRunner, &mut ShownWarnings),
) -> io::Result<Vec<ScenarioReport>> {
    let path = file.path;
    let (suite, library) = match load(file, skip_other_yaml) {
        Ok(Some(loaded)) => loaded,
        Ok(None) => return Ok(Vec::new()),
        Err(error) => {
            return Ok(vec![print(ScenarioReport::of_file_error(&error), &path.display().to_string())?]);
        }
    };
    let chosen =
        suite.scenarios.iter().filter(|it| args.filter.as_ref().is_none_or(|part| it.name.contains(part)));
    let mut reports = Vec::new();
    for scenario in chosen {
        let place = format!("{}:{}", path.display(), scenario.at.line);
        // An unknown leaf is an error to this builder, so its mock brings no warning.
        let builder = Builder::new(registry, &library).possible_inputs(scenario.inputs());
        // If the output is closed, printing the report fails too.
        let report = runner.run(scenario, &library, &mut |progress| {
            _ = match progress {
                Progress::Built(outline) => {
                    diagnostics::print(&mut io::stdout(), &warnings.add(&builder, &library, outline))
                }
                Progress::Slow(cause) => {
                    writeln!(io::stdout(), "{:<6} {place}: {}: {cause}", "slow", scenario.name)
                }
            }
        });
        reports.push(print(report, &place)?);
    }
    // A scenario that was left out, or that went wrong, might have used the file's mocks.
    let (unused, place) = (runner.finish_file(), path.display().to_string());
    if reports.iter().filter(|it| matches!(it.result, TestResult::Passed)).count() == suite.scenarios.len() {
        for note in &unused.notes {
            writeln!(io::stdout(), "{:<6} {place}: in every scenario: {note}", "note")?;
        }
        if !unused.faults.is_empty() {
            let error = anyhow!("in every scenario:\n{}", unused.faults.join("\n"));
            reports.push(print(ScenarioReport::of_file_error(&error), &place)?);
        }
    }
    Ok(reports)
}

fn load(file: &ScenarioFile, skip_other_yaml: bool) -> Result<Option<(Suite, Library)>> {
    let Some(suite) = read_file(file, skip_other_yaml)? else { return Ok(None) };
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
    report.notes.iter().try_for_each(|note| writeln!(out, "         note: {note}"))?;
    Ok(report)
}

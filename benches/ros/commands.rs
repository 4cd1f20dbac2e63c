//! `bt check` and `bt test`. GNU `time` reports their peak memory.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::fixture::Fixture;
use crate::requests::mission;
use crate::{paired, rounds, rows};

/// The milliseconds and peak megabytes of one `bt` command, which must print `expected`.
fn bt(arguments: &[&str], path: &Path, expected: &str) -> Result<[f64; 2]> {
    let (mut command, start) = (Command::new("time"), Instant::now());
    command.args(["-f", "%M", env!("CARGO_BIN_EXE_bt")]).args(arguments).arg(path);
    let output = command.output().context("cannot run GNU time; install the package `time`")?;
    let took = start.elapsed().as_secs_f64() * 1e3;
    let [said, usage] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(said.contains(expected), "{command:?} did not print `{expected}`: {said}{usage}");
    Ok([took, usage.lines().last().context("no peak memory")?.parse::<f64>()? / 1024.0])
}

fn compare(fixture: &Fixture, work: &str, ours: impl Fn() -> Result<[f64; 2]>) -> Result<()> {
    let trivial = fixture.tree("Trivial", "<AlwaysSuccess/>")?;
    let samples = rounds(5, |_| Ok(paired(ours()?, bt(&["check"], &trivial, " 0 errors")?)))?;
    rows([(work, "ms"), ("Its peak memory", "MB")], "`bt check` on one node", &samples);
    Ok(())
}

pub fn check(fixture: &Fixture) -> Result<()> {
    if let Some(folder) = std::env::var_os("BT_BENCH_TREES") {
        let run = || bt(&["check", "--allow-unknown"], folder.as_ref(), " files: ");
        compare(fixture, "`bt check --allow-unknown` on `BT_BENCH_TREES`", run)?;
    }
    for (nodes, shown) in [(10_000, "10,000"), (100_000, "100,000")] {
        let file = fixture.tree("Large", &mission(0..nodes / 5))?;
        compare(fixture, &format!("`bt check` on {shown} nodes"), || bt(&["check"], &file, " 0 errors"))?;
    }
    Ok(())
}

pub fn test(fixture: &Fixture) -> Result<()> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("trees/examples/patrol.test.yaml");
    let run = || bt(&["test", "--filter", "comes home"], &file, "1 passed");
    compare(fixture, "`bt test` of an hour's patrol", run)
}

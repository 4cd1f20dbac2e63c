//! Times the built node and `bt` from outside, alternating each measurement with its floor (a bare baseline).
//!
//! Usage: `ros [PART]`, on a ROS domain of its own. `tools/bench` does that.
//! The peers and floors that need a process are `ros --as ROLE`.

mod commands;
mod crashes;
mod data;
mod durable;
mod fixture;
mod goals;
mod requests;
mod roles;
mod runs;
#[path = "../table.rs"]
mod table;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use fixture::Fixture;
use table::{figure, ratio, spread};

type Part = fn(&Fixture) -> Result<()>;

const PARTS: [(&str, Part); 15] = [
    ("calls", requests::calls),
    ("guard", goals::guard),
    ("lateness", goals::lateness),
    ("idle", requests::idle),
    ("start", requests::start),
    ("goals", goals::many),
    ("journal", crashes::journal),
    ("watchdog", crashes::watchdog),
    ("runs", runs::side_by_side),
    ("queue", runs::queue),
    ("durable", durable::steps),
    ("topics", data::topics),
    ("path", data::path),
    ("check", commands::check),
    ("test", commands::test),
];

/// The figure of one round, and that of its floor.
type Pair = [f64; 2];

fn rounds<T>(count: usize, round: impl FnMut(usize) -> Result<T>) -> Result<Vec<T>> {
    (0..count).map(round).collect()
}

/// The milliseconds that `work` takes.
fn millis(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1e3)
}

fn row(work: &str, unit: &str, floor: &str, pairs: impl IntoIterator<Item = Pair>) {
    let (ours, floors): (Vec<_>, Vec<_>) = pairs.into_iter().map(|[ours, floor]| (ours, floor)).unzip();
    let cell = |values: &[f64]| {
        let shown = spread(values.to_vec()).map(|three| three.map(figure));
        shown.map(|[least, median, most]| format!("{median} ({least} to {most})")).unwrap_or_default()
    };
    let ratio = if floors.contains(&0.0) { String::new() } else { ratio(&ours, &floors) };
    println!("| {work} | {unit} | {} | {} | {ratio} | {floor} |", cell(&ours), cell(&floors));
}

/// Two rows, with their names and units, for rounds that each gave two figures.
fn rows(names: [(&str, &str); 2], floor: &str, samples: &[[Pair; 2]]) {
    for (index, (work, unit)) in names.into_iter().enumerate() {
        row(work, unit, floor, samples.iter().map(|pairs| pairs[index]));
    }
}

/// Two figures of ours and the same two of the floor, as two pairs.
fn paired(ours: [f64; 2], floor: [f64; 2]) -> [Pair; 2] {
    [0, 1].map(|index| [ours[index], floor[index]])
}

fn main() -> Result<ExitCode> {
    let arguments = table::arguments();
    if let [flag, role, rest @ ..] = &arguments[..]
        && flag == "--as"
    {
        return roles::run(role, rest);
    }
    let wanted = |(name, _): &(&str, Part)| arguments.first().is_none_or(|part| part == name);
    let parts: Vec<_> = PARTS.into_iter().filter(wanted).collect();
    ensure!(!parts.is_empty(), "there is no such part; see tools/bench --help");
    println!("| Work | Unit | bt_executor | Floor | Ratio | The floor is |");
    println!("|---|---|--:|--:|--:|---|");
    parts.into_iter().try_for_each(|(_, part)| part(&Fixture::new()?))?;
    Ok(ExitCode::SUCCESS)
}

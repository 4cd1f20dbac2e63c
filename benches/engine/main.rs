//! Runs the same generated trees on bt_executor and its peers, interleaved, and prints the ratios.
//!
//! Usage: `engine [FILTER]`, with the BehaviorTree.CPP harness in `BT_PEER`. `tools/bench` does that.
//! Each sample is a process of its own: `engine --one CONTENDER ROW TREE.xml`.

mod others;
mod ours;
mod scripts;
mod shape;
#[path = "../table.rs"]
mod table;

use std::env;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use shape::Shape;
use table::{figure, ratio, spread};

const ROUNDS: usize = 7;

/// The cost of one repeat, in nanoseconds or bytes, and the leaf visits of all repeats.
pub(crate) struct Sample {
    cost: f64,
    visits: u64,
}

struct Row {
    name: String,
    work: &'static str,
    shape: Shape,
    repeats: u64,
    /// The unit shown, and how many nanoseconds or bytes of one repeat make one.
    unit: (&'static str, f64),
    /// Whether bonsai and the floor can run it.
    plain: bool,
}

fn rows() -> Vec<Row> {
    let per_node = |name: &str, work, shape: Shape, visits: usize, unit| {
        let nodes = shape.nodes();
        let repeats = (visits / nodes).max(1) as u64;
        Row { name: name.into(), work, shape, repeats, unit: (unit, nodes as f64), plain: false }
    };
    let mut rows = Vec::new();
    for (control, leaf) in [("Sequence", "Yes"), ("Fallback", "No"), ("ReactiveSequence", "Yes")] {
        for nodes in [10, 100, 1000, 10_000] {
            let (name, shape) =
                (format!("Tick, {control}, {nodes} nodes"), Shape::random(control, leaf, nodes));
            rows.push(Row { plain: true, ..per_node(&name, "tick", shape, 1_000_000, "ns/node") });
        }
    }
    for (name, leaf) in [
        ("Leaf that reads and writes a port", r#"Add in="{a}" out="{b}""#),
        ("Script `b := a + 1`", r#"Script code="b := a + 1""#),
        ("Leaf with a false `_skipIf`", r#"Yes _skipIf="a > 5""#),
    ] {
        let mut shape = Shape::flat("Sequence", leaf, 100);
        shape.children.push(Shape::flat("Yes", "", 0));
        rows.push(per_node(name, "tick", shape, 500_000, "ns/node"));
    }
    let recorded = Shape::random("Sequence", "Yes", 1000);
    rows.push(per_node(
        "Tick while recording at 1 kHz, 1000 nodes",
        "record",
        recorded,
        2_000_000,
        "ns/node",
    ));
    for nodes in [100, 1000, 10_000] {
        let shape = Shape::random("Sequence", "Yes", nodes);
        rows.push(per_node(&format!("Load, {nodes} nodes"), "load", shape, 100_000, "ns/node"));
    }
    let with_ports = || Shape::random("Sequence", r#"Add name="add" in="{a}" out="{b}""#, 1000);
    rows.push(per_node("Load, 1000 nodes with ports", "load", with_ports(), 50_000, "ns/node"));
    rows.push(per_node("Memory", "memory", Shape::random("Sequence", "Yes", 10_000), 100_000, "B/node"));
    rows.push(per_node("Memory, with ports", "memory", with_ports(), 100_000, "B/node"));
    for (name, work, shape, repeats, unit) in [
        ("Start a threaded leaf", "start", Shape::flat("Sequence", "Body", 1), 500, ("µs", 1e3)),
        ("Halt 32 leaves in 100 ms slices", "halt", Shape::flat("Parallel", "Sliced", 32), 1, ("ms", 1e6)),
        (
            "Halt 32 leaves that can be woken",
            "halt",
            Shape::flat("Parallel", "Wakeable", 32),
            50,
            ("µs", 1e3),
        ),
    ] {
        rows.push(Row { name: name.into(), work, shape, repeats, unit, plain: false });
    }
    rows
}

impl Row {
    /// Runs one contender in a new process, and checks that it visited every leaf.
    fn sample(&self, mut contender: Command) -> Result<f64> {
        let output = contender.output()?;
        ensure!(output.status.success(), "{contender:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        let line = String::from_utf8(output.stdout)?;
        let (cost, visits) = line.trim().split_once(' ').context("no result was printed")?;
        let expected = self.repeats * self.shape.counted_leaves() as u64;
        ensure!(visits.parse::<u64>()? == expected, "{contender:?} visited {visits} leaves, not {expected}");
        Ok(cost.parse::<f64>()? / self.unit.1)
    }

    fn print(&self, index: usize, peer: Option<&str>) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("tree.xml");
        std::fs::write(&path, self.shape.xml())?;
        let rust = |contender| {
            let mut command = Command::new(env::current_exe()?);
            command.args(["--one", contender, &index.to_string()]).arg(&path);
            self.sample(command)
        };
        let [mut ours, mut cpp, mut bonsai, mut floor] = [const { Vec::new() }; 4];
        for _ in 0..ROUNDS {
            ours.push(rust("ours")?);
            if let Some(peer) = peer {
                let mut command = Command::new(peer);
                command.arg(self.work).arg(&path).arg(self.repeats.to_string());
                cpp.push(self.sample(command)?);
            }
            if self.plain {
                bonsai.push(rust("bonsai")?);
            }
            if self.plain || self.work == "start" {
                floor.push(rust("floor")?);
            }
        }
        let cells = [
            median(&ours),
            median(&cpp),
            ratio(&cpp, &ours),
            median(&bonsai),
            ratio(&bonsai, &ours),
            median(&floor),
        ];
        println!("| {} | {} | {} |", self.name, self.unit.0, cells.join(" | "));
        Ok(())
    }
}

fn median(values: &[f64]) -> String {
    spread(values.to_vec()).map(|[_, median, _]| figure(median)).unwrap_or_default()
}

fn main() -> Result<()> {
    let arguments = table::arguments();
    let rows = rows();
    if let [_, contender, row, path] = &arguments[..] {
        let row = &rows[row.parse::<usize>()?];
        let Sample { cost, visits } = match contender.as_str() {
            "bonsai" => others::bonsai(&row.shape, row.repeats),
            "floor" if row.work == "start" => others::wake(row.repeats),
            "floor" => others::floor(&row.shape, row.repeats),
            _ => ours::measure(row.work, path, row.repeats)?,
        };
        println!("{cost} {visits}");
        return Ok(());
    }
    let peer = env::var("BT_PEER").ok();
    if peer.is_none() {
        println!("BehaviorTree.CPP is missing, so its columns are empty.\n");
    }
    println!("| Work | Unit | bt_executor | BehaviorTree.CPP | Ratio | bonsai-bt | Ratio | Floor |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    let wanted = |name: &str| arguments.first().is_none_or(|filter| name.contains(filter));
    for (index, row) in rows.iter().enumerate().filter(|(_, row)| wanted(&row.name)) {
        row.print(index, peer.as_deref())?;
    }
    scripts::print(wanted)
}

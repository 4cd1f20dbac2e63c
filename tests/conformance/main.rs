//! Compares `examples/trace.rs` with what BehaviorTree.CPP 4.10.0 did on 1,000 generated trees.

#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../examples/trace.rs"]
mod trace;

use std::collections::BTreeSet;

use bt_executor::tree::{Behavior, Code, NodeState};
use bt_executor::xml::NodeKind;
use bt_executor::{Board, Input, Library, Registry, Result, Status};
use serde_json::Value as Json;

/// The recording prints every number as `%f`, and booleans as numbers.
fn same(recorded: &Json, ours: &Json) -> bool {
    let recorded_number = recorded.as_str().and_then(|text| text.parse::<f64>().ok());
    match (recorded_number, ours.as_f64().or(ours.as_bool().map(f64::from))) {
        (Some(recorded), Some(ours)) => (recorded - ours).abs() <= 1e-5,
        _ => ours == recorded,
    }
}

/// Our `Precondition`, except that after a halt it starts its child with no check, as BehaviorTree.CPP's does.
struct UpstreamPrecondition {
    test: Code,
    otherwise: Input<Status>,
    open: bool,
}

impl Behavior for UpstreamPrecondition {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let test = self.test.script(board)?;
        if !self.open && !board.test(test)? {
            return board.get(&self.otherwise);
        }
        let status = node.tick_child(board)?;
        self.open = status == Status::Running;
        Ok(status)
    }
}

fn with_upstream_precondition() -> Registry {
    let mut registry = Registry::new();
    registry.node("Precondition", NodeKind::Decorator, |ports| {
        let (test, otherwise) = (ports.code("if"), ports.input_or("else", Status::Failure));
        Ok(UpstreamPrecondition { test, otherwise, open: false })
    });
    registry
}

/// The first tick that differs, or else the final entries that do, as `case: key is ours, not recorded`.
///
/// Keys that start with `@` are ignored. BehaviorTree.CPP creates a stray root entry named `@key` for a
/// port that is remapped to `{@key}`, and we create none.
fn differences(case: &Json, registry: &Registry) -> Vec<String> {
    let (name, ticks) = (case["name"].as_str().unwrap(), case["ticks"].as_array().unwrap());
    let library = Library::from_text("case.xml", case["xml"].as_str().unwrap());
    let lines = trace::trace_with(registry.clone(), &library, ticks.len())
        .unwrap_or_else(|error| panic!("{name}: {error}"));
    if let Some((index, (ours, recorded))) = lines.iter().zip(ticks).enumerate().find(|(_, (a, b))| a != b) {
        let show = |tick: &Json| format!("{} {}", tick["events"], tick["root"]).replace('"', "");
        return vec![format!("{name}: tick {} is {}, not {}", index + 1, show(ours), show(recorded))];
    }
    let (ours, recorded) = (&lines[ticks.len()]["blackboard"], &case["blackboard"]);
    let keys: BTreeSet<_> =
        [ours, recorded].iter().flat_map(|board| board.as_object().unwrap().keys()).collect();
    let differing = keys.into_iter().filter(|key| !key.starts_with('@') && !same(&recorded[key], &ours[key]));
    differing.map(|key| format!("{name}: {key} is {}, not {}", ours[key], recorded[key])).collect()
}

/// Checks that the differences in all cases are exactly the lines of `listed`.
#[track_caller]
fn expect_differences(registry: &Registry, listed: &[&str]) {
    let cases = include_str!("cases.jsonl").lines().map(|line| serde_json::from_str(line).unwrap());
    let cases: Vec<Json> = cases.collect();
    assert_eq!(cases.len(), 1000);
    let expected = listed.iter().flat_map(|file| file.lines()).filter(|line| !line.starts_with('#'));
    let found: BTreeSet<_> = cases.iter().flat_map(|case| differences(case, registry)).collect();
    let expected: BTreeSet<_> = expected.map(String::from).collect();
    assert_eq!(found.symmetric_difference(&expected).collect::<Vec<_>>(), Vec::<&String>::new());
}

const LOST_WRITES: &str = include_str!("lost_writes.txt");

#[test]
fn every_tick_and_entry_matches_except_the_listed_differences() {
    expect_differences(&Registry::new(), &[LOST_WRITES, include_str!("rechecked_preconditions.txt")]);
}

#[test]
fn with_upstreams_precondition_every_tick_matches() {
    expect_differences(&with_upstream_precondition(), &[LOST_WRITES]);
}

//! Compares `examples/trace.rs` with what BehaviorTree.CPP 4.10.0 did on 1,000 generated trees.

#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../examples/trace.rs"]
mod trace;

use std::collections::BTreeSet;

use bt_executor::Library;
use serde_json::Value as Json;

/// The recording prints every number as `%f`, and booleans as numbers.
fn same(recorded: &Json, ours: &Json) -> bool {
    let recorded_number = recorded.as_str().and_then(|text| text.parse::<f64>().ok());
    match (recorded_number, ours.as_f64().or(ours.as_bool().map(f64::from))) {
        (Some(recorded), Some(ours)) => (recorded - ours).abs() <= 1e-5,
        _ => ours == recorded,
    }
}

/// Checks every tick, and returns the final entries that differ, as `case: key is ours, not recorded`.
///
/// Keys that start with `@` are ignored. BehaviorTree.CPP creates a stray root entry named `@key` for a
/// port that is remapped to `{@key}`, and we create none.
fn differences(case: &Json) -> Vec<String> {
    let (name, ticks) = (case["name"].as_str().unwrap(), case["ticks"].as_array().unwrap());
    let library = Library::from_text("case.xml", case["xml"].as_str().unwrap());
    let mut lines = trace::trace(&library, ticks.len()).unwrap_or_else(|error| panic!("{name}: {error}"));
    let (ours, recorded) = (&lines.pop().unwrap()["blackboard"], &case["blackboard"]);
    assert_eq!(&lines, ticks, "{name}");
    let keys: BTreeSet<_> =
        [ours, recorded].iter().flat_map(|board| board.as_object().unwrap().keys()).collect();
    let differing = keys.into_iter().filter(|key| !key.starts_with('@') && !same(&recorded[key], &ours[key]));
    differing.map(|key| format!("{name}: {key} is {}, not {}", ours[key], recorded[key])).collect()
}

#[test]
fn every_tick_and_entry_matches_except_the_writes_that_upstream_loses() {
    let cases = include_str!("cases.jsonl").lines().map(|line| serde_json::from_str(line).unwrap());
    let cases: Vec<Json> = cases.collect();
    assert_eq!(cases.len(), 1000);
    let expected = include_str!("lost_writes.txt").lines().filter(|line| !line.starts_with('#'));
    let found: BTreeSet<_> = cases.iter().flat_map(differences).collect();
    assert_eq!(found, expected.map(String::from).collect());
}

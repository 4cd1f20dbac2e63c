//! Describes how a run differs from what its scenario expects.

use std::time::Duration;

use foldhash::HashSet;
use similar::{Algorithm, ChangeTag, capture_diff_slices};

use super::{Expect, ExpectedCall};
use crate::engine::tree::{Status, Tree};
use crate::model::value::Value;
use crate::testing::mock::{MockCall, TreeOutcome, TreeResult};

/// The most calls of each list that a difference shows.
const LINES: usize = 40;
/// The calls that are shown before the first that differs.
const CONTEXT: usize = 5;

/// What a run did.
pub(super) struct Observed<'a> {
    pub ending: TreeResult,
    pub cleanup: Option<TreeResult>,
    pub calls: Vec<MockCall>,
    pub halts: Vec<MockCall>,
    pub tree: &'a Tree,
    pub time: Duration,
}

/// One paragraph for each expectation that was not met.
pub(super) fn differences(expect: &Expect, run: &Observed) -> Vec<String> {
    let mut found = Vec::new();
    if run.ending.outcome != expect.outcome {
        found.push(format!("outcome: expected {}, but got {}", expect.outcome.name(), describe_ending(run)));
    } else if let Some(reason) = expect.reason.as_ref().filter(|part| !run.ending.to_string().contains(*part))
    {
        found.push(format!("reason: expected it to contain {reason:?}, but got {}", run.ending));
    }
    // A cleanup that does not succeed is reported even if the scenario does not mention it.
    let wanted = expect.cleanup.unwrap_or(TreeOutcome::Answered(Status::Success));
    match &run.cleanup {
        Some(cleanup) if cleanup.outcome != wanted => {
            found.push(format!("cleanup: expected {}, but got {cleanup}", wanted.name()));
        }
        None if expect.cleanup.is_some() => found.push("cleanup: no cleanup tree ran".into()),
        _ => {}
    }
    if let Some(expected) = &expect.calls {
        let names = distinct_names(expected);
        let is_named = |call: &&MockCall| names.is_empty() || names.iter().any(|name| call.leaf.has(name));
        found.extend(compare_calls("calls", expected, run.calls.iter().filter(is_named).collect()));
    }
    for ExpectedCall { name, .. } in &expect.not_called {
        let first = run.calls.iter().find(|call| call.leaf.has(name));
        found.extend(first.map(|call| format!("not_called: `{name}` was called at {:?}", call.time)));
    }
    found.extend(
        expect.halts.iter().filter_map(|halts| compare_calls("halts", halts, run.halts.iter().collect())),
    );
    for (key, expected) in &expect.entries {
        let actual = run.tree.blackboard().get(key);
        found
            .extend(mismatch(key, expected.as_ref(), actual.as_ref()).map(|text| format!("entries: {text}")));
    }
    found
}

fn describe_ending(run: &Observed) -> String {
    if run.ending.outcome != TreeOutcome::Answered(Status::Running) {
        return run.ending.to_string();
    }
    let statuses = run.tree.statuses();
    let innermost =
        run.tree.outline().nodes().filter(|node| statuses[node.id.index()] == Status::Running).last();
    let place = innermost.map(|node| format!(", in {node}")).unwrap_or_default();
    format!("RUNNING at the `time_limit` of {}{place}", humantime::format_duration(run.time))
}

fn distinct_names(calls: &[ExpectedCall]) -> Vec<&str> {
    let mut seen = HashSet::default();
    calls.iter().map(|call| call.name.as_str()).filter(|name| seen.insert(*name)).collect()
}

/// The two lists as a diff, from just before the first difference; `None` if they match.
fn compare_calls(title: &str, expected: &[ExpectedCall], actual: Vec<&MockCall>) -> Option<String> {
    let wrong_input = |wanted: &ExpectedCall, call: &MockCall| {
        mismatch("", Some(wanted.with.as_ref()?), Some(&call.inputs))
    };
    let agrees = |(wanted, call): &(&ExpectedCall, &&MockCall)| {
        call.leaf.has(&wanted.name) && wrong_input(wanted, call).is_none()
    };
    let same = expected.iter().zip(&actual).take_while(agrees).count();
    if same == expected.len() && same == actual.len() {
        return None;
    }
    let from = same.saturating_sub(CONTEXT);
    let wanted = &expected[from..expected.len().min(from + LINES)];
    let got = &actual[from..actual.len().min(from + LINES)];
    let old: Vec<_> = wanted.iter().map(|call| call.name.as_str()).collect();
    let names = distinct_names(expected);
    let new: Vec<_> = (got.iter().enumerate())
        .map(|(index, call)| {
            let as_expected =
                old.get(index).into_iter().chain(&names).copied().find(|name| call.leaf.has(name));
            as_expected.or(call.leaf.all().next()).unwrap_or_default()
        })
        .collect();

    let mut lines = vec![format!("{title}: expected {} (-), and got {} (+)", expected.len(), actual.len())];
    lines.extend((from > 0).then(|| format!("    ... {from} as expected")));
    for change in
        capture_diff_slices(Algorithm::Myers, &old, &new).iter().flat_map(|op| op.iter_changes(&old, &new))
    {
        let (name, call) = (change.value(), change.new_index().map(|index| got[index]));
        let time = call.map(|call| format!(" at {:?}", call.time)).unwrap_or_default();
        let wrong = change.old_index().zip(call).and_then(|(index, call)| wrong_input(&wanted[index], call));
        lines.push(match (change.tag(), wrong) {
            (ChangeTag::Equal, Some(wrong)) => format!("  ! {name}{time}: {wrong}"),
            (tag, _) => format!("  {tag} {name}{time}"),
        });
    }
    lines.extend((from + LINES < expected.len().max(actual.len())).then(|| "    ...".into()));
    Some(lines.join("\n"))
}

/// The first place where `actual` is not as `expected`. A map needs only the fields that are expected.
fn mismatch(path: &str, expected: Option<&Value>, actual: Option<&Value>) -> Option<String> {
    if let Some((expected, actual)) = expected.zip(actual) {
        if let Some((expected, actual)) = expected.as_record().zip(actual.as_record()) {
            let dot = if path.is_empty() { "" } else { "." };
            let field =
                |(name, value)| mismatch(&format!("{path}{dot}{name}"), Some(value), actual.get(name));
            return expected.fields().find_map(field);
        }
        if expected.list_len().is_some() && expected.list_len() == actual.list_len() {
            let item = |(index, value)| {
                mismatch(&format!("{path}[{index}]"), Some(&value), actual.item(index).as_ref())
            };
            return expected.items()?.enumerate().find_map(item);
        }
        if same_scalar(expected, actual) {
            return None;
        }
    }
    let show = |value: Option<&Value>| value.map_or("unset".into(), Value::describe);
    (expected.is_some() || actual.is_some())
        .then(|| format!("`{path}` should be {}, but is {}", show(expected), show(actual)))
}

/// A string that is compared with a number is parsed as one, as in a port: trees often keep numbers in strings.
fn same_scalar(expected: &Value, actual: &Value) -> bool {
    let number =
        |value: &Value| value.as_str().and_then(Value::parse_scalar).unwrap_or(value.plain().clone());
    if expected.as_str().is_some() && actual.as_str().is_some() {
        return expected == actual;
    }
    match (number(expected), number(actual)) {
        // Sums of doubles are rarely exact.
        (Value::Float(a), b) | (b, Value::Float(a)) if a.is_finite() => {
            b.as_f64().is_some_and(|b| (a - b).abs() <= 1e-12 * a.abs().max(1.0))
        }
        (a, b) => a == b,
    }
}

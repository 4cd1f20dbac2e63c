//! Describes how a run differs from what its scenario expects.

use std::time::Duration;

use foldhash::HashSet;
use similar::{Algorithm, ChangeTag, capture_diff_slices};

use super::outcome::{FinalState, TreeOutcome};
use super::{Expect, ExpectedCall};
use crate::engine::tree::Status;
use crate::testing::mock::{CallHistory, MockCall, mismatch};

/// The most calls of each list that a difference shows.
const LINES: usize = 40;
/// The calls that are shown before the first that differs.
const CONTEXT: usize = 5;

/// One paragraph for each expectation that was not met by a run that took `time`.
pub(super) fn differences(
    expect: &Expect,
    run: &FinalState,
    history: &CallHistory,
    time: Duration,
) -> Vec<String> {
    let mut found = Vec::new();
    if run.ending.outcome != expect.outcome {
        found.push(format!(
            "outcome: expected {}, but got {}",
            expect.outcome.name(),
            describe_ending(run, time)
        ));
    } else if let Some(reason) = expect.reason.as_ref().filter(|part| !run.ending.to_string().contains(*part))
    {
        found.push(format!("reason: expected it to contain {reason:?}, but got {}", run.ending));
    } else if expect.reason.is_none() {
        found.extend(
            run.halt_errors
                .iter()
                .map(|error| format!("{error}; if that is meant, expect it as the `reason`")),
        );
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
        found.extend(compare_calls("calls", expected, history.calls.iter().filter(is_named).collect()));
    }
    for ExpectedCall { name, .. } in &expect.not_called {
        let first = history.calls.iter().find(|call| call.leaf.has(name));
        found.extend(first.map(|call| format!("not_called: `{name}` was called at {:?}", call.time)));
    }
    for (title, expected, actual) in
        [("halts", &expect.halts, &history.halts), ("cancels", &expect.cancels, &history.cancels)]
    {
        found.extend(
            expected.iter().filter_map(|expected| compare_calls(title, expected, actual.iter().collect())),
        );
    }
    for ((key, expected), actual) in expect.entries.iter().zip(&run.entries) {
        let wrong = match actual {
            Ok(actual) => mismatch(key, expected.as_ref(), actual.as_ref()),
            Err(mistake) => Some(mistake.clone()),
        };
        found.extend(wrong.map(|text| format!("entries: {text}")));
    }
    found
}

fn describe_ending(run: &FinalState, time: Duration) -> String {
    if run.ending.outcome != TreeOutcome::Answered(Status::Running) {
        return run.ending.to_string();
    }
    let place = run.running.as_ref().map(|node| format!(", in {node}")).unwrap_or_default();
    format!("RUNNING at the `time_limit` of {}{place}", humantime::format_duration(time))
}

fn distinct_names(calls: &[ExpectedCall]) -> Vec<&str> {
    let mut seen = HashSet::default();
    calls.iter().map(|call| call.name.as_str()).filter(|name| seen.insert(*name)).collect()
}

/// The two lists as a diff, from just before the first difference; `None` if they match.
fn compare_calls(title: &str, expected: &[ExpectedCall], actual: Vec<&MockCall>) -> Option<String> {
    let wrong_input = |wanted: &ExpectedCall, call: &MockCall| {
        mismatch("", Some(wanted.with.as_ref()?), call.inputs.as_ref())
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
            as_expected.unwrap_or(call.leaf.first())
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

//! Describes how a run differs from what its scenario expects.

use std::time::Duration;

use foldhash::HashSet;
use similar::{Algorithm, ChangeTag, capture_diff_slices};

use super::Scenario;
use super::expect::{ExpectedCall, ExpectedEnd, ExpectedEntries, ExpectedRestarts};
use super::listener::BackgroundRecord;
use super::outcome::{FinalState, FoundEntry, TreeOutcome};
use super::timeline::PlayedScenario;
use crate::engine::tree::Status;
use crate::testing::mock::{CallHistory, MockCall, MockSet, mismatch};

/// The most calls of each list that a difference shows.
const LINES: usize = 40;
/// The calls that are shown before the first that differs.
const CONTEXT: usize = 5;

/// One paragraph for each expectation that was not met by a scenario that took `time`.
pub(super) fn differences(
    scenario: &Scenario,
    played: &PlayedScenario,
    mocks: &MockSet,
    time: Duration,
) -> Vec<String> {
    let (mut found, history, expect) = (Vec::new(), &mocks.history, &scenario.expect);
    for (number, (expected, end)) in expect.ends.iter().zip(&played.ends).enumerate() {
        let label = scenario.label_of(number);
        found.extend(compare_end(expected, end, history, time).into_iter().map(|text| label.clone() + &text));
    }
    for ((id, expected), record) in
        scenario.background_trees.iter().zip(&expect.restarts).zip(&played.background)
    {
        found.extend(
            compare_restarts(expected, record).map(|text| format!("the background tree `{id}`: {text}")),
        );
    }
    for (title, expected, actual) in
        [("started", &expect.started, &played.started), ("ended", &expect.ended, &played.ended)]
    {
        if let Some(expected) = expected.as_ref().filter(|expected| *expected != actual) {
            let [expected, actual] = [expected, actual]
                .map(|numbers| Vec::from_iter(numbers.iter().map(|it| scenario.name_of(*it))).join(", "));
            found.push(format!("{title}: expected [{expected}], but got [{actual}]"));
        }
    }
    if let Some(expected) = &expect.calls {
        let mut seen = HashSet::default();
        let named: Vec<_> = expected.iter().filter(|call| seen.insert((&call.name, call.by))).collect();
        let is_named = |call: &&MockCall| named.is_empty() || named.iter().any(|named| named.covers(call));
        found.extend(compare_calls(
            scenario,
            "calls",
            expected,
            history.calls.iter().filter(is_named).collect(),
        ));
    }
    for unwanted in &expect.not_called {
        let first = history.calls.iter().find(|call| unwanted.covers(call));
        found.extend(
            first.map(|call| format!("not_called: `{}` was called{}", unwanted.name, when(scenario, call))),
        );
    }
    for (title, expected, actual) in
        [("halts", &expect.halts, &history.halts), ("cancels", &expect.cancels, &history.cancels)]
    {
        found.extend(
            expected
                .iter()
                .filter_map(|expected| compare_calls(scenario, title, expected, actual.iter().collect())),
        );
    }
    found.extend(compare_unconfirmed(scenario, played, mocks));
    for (number, (expected, end)) in expect.ends.iter().zip(&played.ends).enumerate() {
        let wrong = compare_entries(&expected.entries, &end.entries);
        found.extend(wrong.map(|text| scenario.label_of(number) + &text));
    }
    found.extend(compare_entries(&expect.node_entries, &played.node_entries));
    found
}

fn compare_end(expect: &ExpectedEnd, run: &FinalState, history: &CallHistory, time: Duration) -> Vec<String> {
    let mut found = Vec::new();
    if run.ending.outcome != expect.outcome {
        found.push(format!(
            "outcome: expected {}, but got {}",
            expect.outcome.name(),
            describe_ending(run, history, time)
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
    found.extend(
        expect.response.as_ref().and_then(|wanted| mismatch("response", Some(wanted), run.response.as_ref())),
    );
    found
}

fn compare_entries(expected: &ExpectedEntries, actual: &[FoundEntry]) -> impl Iterator<Item = String> {
    let wrong = expected.iter().zip(actual).filter_map(|((key, expected), actual)| match actual {
        Ok(actual) => mismatch(key, expected.as_ref(), actual.as_ref()),
        Err(mistake) => Some(mistake.clone()),
    });
    wrong.map(|text| format!("entries: {text}"))
}

/// A failure is reported even if the scenario does not mention the tree.
fn compare_restarts(expect: &ExpectedRestarts, record: &BackgroundRecord) -> impl Iterator<Item = String> {
    let is_expected = |failure: &&String| expect.reason.as_ref().is_some_and(|part| failure.contains(part));
    let failure = match (record.failures.iter().find(|failure| !is_expected(failure)), &expect.reason) {
        (Some(failure), None) => Some(format!("{failure}; if that is meant, expect it as its `reason`")),
        (Some(failure), Some(part)) => {
            Some(format!("reason: expected it to contain {part:?}, but got {failure}"))
        }
        (None, Some(_)) if record.failures.is_empty() => Some("reason: it never failed".into()),
        (None, _) => None,
    };
    let starts = expect.starts.filter(|starts| *starts != record.starts);
    failure
        .into_iter()
        .chain(starts.map(|starts| format!("starts: expected {starts}, but got {}", record.starts)))
}

/// A goal that is left running is reported even if the scenario does not mention it.
fn compare_unconfirmed(scenario: &Scenario, played: &PlayedScenario, mocks: &MockSet) -> Option<String> {
    let mut goals = mocks.open_goals();
    let has_left_goal = played.ends.iter().any(|end| end.has_unconfirmed_goal);
    goals.retain(|goal| has_left_goal && !played.under_way.contains(&goal.leaf.tree));
    if let Some(expected) = &scenario.expect.unconfirmed {
        return compare_calls(scenario, "unconfirmed", expected, goals.iter().collect());
    }
    let number = played.ends.iter().zip(&scenario.expect.ends).position(|(end, expect)| {
        end.has_unconfirmed_goal
            && expect.reason.as_ref().is_none_or(|reason| !reason.contains("unconfirmed"))
    })?;
    let names: Vec<_> = goals.iter().map(|goal| goal.leaf.first()).collect();
    Some(format!(
        "{}unconfirmed: the run ended with a goal that may still be running; \
         if that is meant, expect `unconfirmed: [{}]`",
        scenario.label_of(number),
        names.join(", ")
    ))
}

/// The time of a call, and who made it if there may be several.
fn when(scenario: &Scenario, call: &MockCall) -> String {
    let has_several = scenario.requests.len() + scenario.background_trees.len() > 1;
    let by = has_several.then(|| format!(" by `{}`", scenario.name_of(call.leaf.tree)));
    format!(" at {:?}{}", call.time, by.unwrap_or_default())
}

fn describe_ending(run: &FinalState, history: &CallHistory, time: Duration) -> String {
    if run.ending.outcome != TreeOutcome::Answered(Status::Running) {
        return run.ending.to_string();
    }
    let place = run.running.as_ref().map(|node| format!(", in {node}")).unwrap_or_default();
    let restarts = history.describe_restarts().map(|text| format!("; {text}")).unwrap_or_default();
    format!("RUNNING at the `time_limit` of {}{place}{restarts}", humantime::format_duration(time))
}

fn distinct_names(calls: &[ExpectedCall]) -> Vec<&str> {
    let mut seen = HashSet::default();
    calls.iter().map(|call| call.name.as_str()).filter(|name| seen.insert(*name)).collect()
}

/// The two lists as a diff, from just before the first difference; `None` if they match.
fn compare_calls(
    scenario: &Scenario,
    title: &str,
    expected: &[ExpectedCall],
    actual: Vec<&MockCall>,
) -> Option<String> {
    let wrong_input =
        |wanted: &ExpectedCall, call: &MockCall| match wanted.by.filter(|by| *by != call.leaf.tree) {
            Some(by) => Some(format!("it should be by `{}`", scenario.name_of(by))),
            None => mismatch("", Some(wanted.with.as_ref()?), call.inputs.as_ref()),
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
        let time = call.map(|call| when(scenario, call)).unwrap_or_default();
        let wrong = change.old_index().zip(call).and_then(|(index, call)| wrong_input(&wanted[index], call));
        lines.push(match (change.tag(), wrong) {
            (ChangeTag::Equal, Some(wrong)) => format!("  ! {name}{time}: {wrong}"),
            (tag, _) => format!("  {tag} {name}{time}"),
        });
    }
    lines.extend((from + LINES < expected.len().max(actual.len())).then(|| "    ...".into()));
    Some(lines.join("\n"))
}

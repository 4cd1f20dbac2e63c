//! Where a FAILURE is said to have begun.

use bt_executor::Status;

use crate::rig::{Rig, run};

const BAD: &str = r#"<ScriptCondition name="bad" code="1 > 2"/>"#;
const GOOD: &str = "<AlwaysSuccess/>";

#[track_caller]
fn expect_origin(body: &str, name: &str, reason: &str) {
    let mut tree = Rig::new().tree(body);
    assert_eq!(run(&mut tree), Ok(Status::Failure), "{body}");
    let failure = tree.failure().unwrap();
    assert_eq!((failure.node().name(), failure.reason.as_str()), (name, reason), "{body}");
}

#[test]
fn a_failure_names_the_node_where_it_began() {
    let other = r#"<AlwaysFailure name="other"/>"#;
    for (body, name, reason) in [
        (format!("<Sequence>{GOOD}<Fallback>{other}{BAD}</Fallback></Sequence>"), "bad", "`1 > 2` is false"),
        (format!("<TryCatch>{BAD}{other}</TryCatch>"), "bad", "`1 > 2` is false"),
        (
            format!(
                "<RetryUntilSuccessful num_attempts='2'><TryCatch>{BAD}<Play seq='RS'/></TryCatch></RetryUntilSuccessful>"
            ),
            "bad",
            "`1 > 2` is false",
        ),
        (format!("<ParallelAll>{BAD}{GOOD}</ParallelAll>"), "bad", "`1 > 2` is false"),
        (format!("<Inverter><Fallback>{BAD}{GOOD}</Fallback></Inverter>"), "Inverter", "its child succeeded"),
        (
            format!(r#"<Fallback>{BAD}<Sleep msec="1" _failureIf="1"/></Fallback>"#),
            "Sleep",
            "`_failureIf` is true",
        ),
        (format!("<Fallback>{BAD}{other}</Fallback>"), "other", "returned FAILURE"),
        (
            format!("<RoundRobin wrap_around='false'><Inverter>{BAD}</Inverter></RoundRobin>"),
            "RoundRobin",
            "it is past its last child, and `wrap_around` is false",
        ),
    ] {
        expect_origin(&body, name, reason);
    }
}

#[test]
fn a_skipped_child_does_not_hide_the_origin() {
    let skipped = [
        "<AlwaysSuccess _skipIf='true'/>",
        "<Play seq='RK'/>",
        "<Sequence><AlwaysSuccess _while='false'/></Sequence>",
    ];
    for tag in [
        "Fallback",
        "AsyncFallback",
        "ReactiveFallback",
        "RoundRobin",
        "RecoveryNode",
        "ParallelAll",
        "TryCatch",
    ] {
        for last in skipped {
            expect_origin(&format!("<{tag}>{BAD}{last}</{tag}>"), "bad", "`1 > 2` is false");
        }
    }
}

#[test]
fn a_repeated_result_keeps_its_origin() {
    let once = format!("<RunOnce then_skip='false'>{BAD}</RunOnce>");
    let body = format!("<RetryUntilSuccessful num_attempts='2'>{once}</RetryUntilSuccessful>");
    expect_origin(&body, "bad", "`1 > 2` is false");
}

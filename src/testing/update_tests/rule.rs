//! Which trees run again for an update, and which do not.

use std::time::Duration;

use super::fixture::{RESEND, UpdateFixture, goal};
use crate::comms::transport::GoalStatus;

const FIRST: &str = r#"{"x": 1, "y": 7, "list": [1, 2]}"#;
const SECOND: &str = r#"{"x": 2, "y": 7, "list": [3, 4]}"#;
const FOLLOWED: &str = "drive 1 Aborted, drive 2";
const TWICE: &str = "drive 1, drive 2";

/// Sends each request at its time, and checks the goals when the last has succeeded.
#[track_caller]
fn check_requests(mut fixture: UpdateFixture, requests: &[(u64, &str)], goals: &str) {
    let mut call = fixture.call(requests[0].1);
    for (time, request) in &requests[1..] {
        fixture.wait(time - fixture.now().as_millis() as u64);
        let earlier = std::mem::replace(&mut call, fixture.call(request));
        assert_eq!(fixture.result(&earlier), "PREEMPTED");
    }
    assert_eq!((fixture.result(&call), &*fixture.goals()), ("SUCCESS", goals));
}

#[track_caller]
fn check(body: &str, goals: &str) {
    check_requests(UpdateFixture::new(body), &[(0, FIRST), (50, SECOND)], goals);
}

fn drive(attributes: &str) -> String {
    goal("drive", "{request.x}", attributes)
}

#[test]
fn a_goal_acts_on_an_update_only_if_it_is_sent_again() {
    check(&drive(""), TWICE);
    check(&drive(RESEND), FOLLOWED);
    check(&format!("<Sequence><Sleep msec='80'/>{}</Sequence>", drive("")), "drive 2");
    check(&format!("<Sequence><Sleep msec='10'/>{}<Sleep msec='1'/></Sequence>", drive("")), TWICE);
}

#[test]
fn a_port_that_is_read_only_at_the_start_is_not_followed() {
    let timeout = format!(
        r#"<Script code="time := 1000 * request.x"/>{}"#,
        drive(&format!("{RESEND} timeout_ms='{{time}}'"))
    );
    check(&format!("<ReactiveSequence>{timeout}</ReactiveSequence>"), "drive 1 Aborted, drive 2, drive 2");
}

#[test]
fn what_has_not_changed_needs_no_second_run() {
    check_requests(UpdateFixture::new(&drive("")), &[(0, FIRST), (50, FIRST)], "drive 1");
    check(&goal("drive", "{request.y}", ""), "drive 7");
    check(&goal("drive", "5", ""), "drive 5");
    let same_goal = goal("drive", "{to}", RESEND);
    check(
        &format!("<ReactiveSequence><Script code='to := min(request.x, 1)'/>{same_goal}</ReactiveSequence>"),
        "drive 1",
    );
}

#[test]
fn the_request_is_followed_through_entries() {
    for copy in [
        "<Script code='to := request.x'/>",
        "<Script code='half := request.x / 2; to := half * 2'/>",
        "<Script code='to := 0'/><Script code='to = request.x'/>",
        "<Script code='to := 0'/><Script code='to += request.x'/>",
        "<SetBlackboard value='{request.x}' output_key='x'/><AlwaysSuccess _post='to := x'/>",
        "<SetMessage type='a/msg/B' message='{x: {request.x}}' output='{copy}'/><Script code='to := copy.x'/>",
        "<Switch2 variable='{request.x}' case_1='1' case_2='2'>
           <Script code='to := 1'/><Script code='to := 2'/><AlwaysFailure/></Switch2>",
        "<Script code='to := 1'/><Script code='to := 2' _skipIf='request.x == 1'/>",
    ] {
        for (control, attributes, goals) in [
            ("Sequence", RESEND, TWICE),
            ("ReactiveSequence", "", TWICE),
            ("ReactiveSequence", RESEND, FOLLOWED),
        ] {
            let body = format!("<{control}>{copy}{}</{control}>", goal("drive", "{to}", attributes));
            println!("{body}");
            check(&body, goals);
        }
    }
}

#[test]
fn the_request_is_followed_through_a_subtree_port() {
    for (attributes, goals) in [("", TWICE), (RESEND, FOLLOWED)] {
        let trees = format!(
            "<BehaviorTree ID='Main'><SubTree ID='Go' where='{{request}}'/></BehaviorTree>
             <BehaviorTree ID='Go'>{}</BehaviorTree>",
            goal("drive", "{where.x}", attributes)
        );
        check_requests(UpdateFixture::with_trees(&trees), &[(0, FIRST), (50, SECOND)], goals);
    }
}

#[test]
fn what_cannot_be_followed_runs_again() {
    let by_name = "<Script code=\"key := 'to'\"/><SetBlackboard value='{request.x}' output_key='{key}'/>";
    check(&format!("<Sequence>{by_name}{}</Sequence>", goal("drive", "{to}", "")), TWICE);
    let doubled = format!("<Sequence><Script code='request.x *= 2'/>{}</Sequence>", drive(RESEND));
    check(&doubled, "drive 2, drive 4");
}

#[test]
fn logs_and_feedback_do_not_count_but_the_response_does() {
    let after = |node: &str| format!("<Sequence>{node}{}</Sequence>", drive(RESEND));
    check(&after("<Log message='{request.x}'/><Script code='feedback.x := request.x'/>"), FOLLOWED);
    check(&after("<Script code='response.x := request.x'/>"), "drive 1 Aborted, drive 2, drive 2");
    check(&after("<Script code='response.y := request.y' _onFailure='response.x := request.x'/>"), FOLLOWED);
    let reporting =
        format!("<ReactiveSequence><Script code='feedback.x := request.x'/>{}</ReactiveSequence>", drive(""));
    check(&reporting, TWICE);
}

#[test]
fn a_condition_counts_until_it_is_tested_again() {
    let guard = "<ScriptCondition code='request.x &gt; 0'/>";
    check(&format!("<ReactiveSequence>{guard}{}</ReactiveSequence>", drive(RESEND)), FOLLOWED);
    check(&drive(&format!("{RESEND} _while='request.x &gt; 0'")), FOLLOWED);
    let (one, two) = (goal("drive", "1", ""), goal("drive", "2", ""));
    check(&format!("<IfThenElse><ScriptCondition code='request.x == 1'/>{one}{two}</IfThenElse>"), TWICE);
    check(
        &format!("<Fallback><Precondition if='request.x == 1'>{one}</Precondition>{two}</Fallback>"),
        TWICE,
    );
    check(&format!("<Fallback><Sequence _skipIf='request.x != 1'>{one}</Sequence>{two}</Fallback>"), TWICE);
    let switch = format!(
        "<Switch2 variable='{{request.x}}' case_1='1' case_2='2'>{one}{two}<AlwaysFailure/></Switch2>"
    );
    check(&switch, "drive 1 Canceled, drive 2");
}

#[test]
fn every_goal_of_a_sequence_or_a_loop_counts() {
    let late =
        |body: &str, goals| check_requests(UpdateFixture::new(body), &[(0, FIRST), (120, SECOND)], goals);
    let both = format!(
        "<Sequence>{}<Sleep msec='50'/>{}</Sequence>",
        goal("lift", "{request.x}", RESEND),
        drive(RESEND)
    );
    late(&both, "lift 1, drive 2, lift 2, drive 2");
    let each =
        format!("<ForEach items='{{request.list}}' item='{{to}}'>{}</ForEach>", goal("drive", "{to}", ""));
    check(&each, "drive 1, drive 4, drive 3, drive 4");
    check(&format!("<Repeat num_cycles='2'>{}</Repeat>", drive("")), "drive 1, drive 2, drive 2, drive 2");
}

#[test]
fn a_goal_that_was_halted_or_failed_counts_until_it_is_tried_again() {
    let briefly = format!("<ForceSuccess><Timeout msec='80'>{}</Timeout></ForceSuccess>", drive(""));
    check(&briefly, "drive 1 Canceled, drive 2 Canceled");
    let restart = "<Inverter><HasChanged value='{request}'/></Inverter>";
    let retry = |body: &str| format!("<RetryUntilSuccessful num_attempts='2'>{body}</RetryUntilSuccessful>");
    check(
        &retry(&format!("<ReactiveSequence>{restart}{}</ReactiveSequence>", drive(""))),
        "drive 1 Canceled, drive 2",
    );
    for body in [drive(""), retry(&drive(""))] {
        check_requests(
            UpdateFixture::new(&body),
            &[(0, r#"{"x": -1}"#), (50, SECOND)],
            "drive -1 Aborted, drive 2",
        );
    }
}

#[test]
fn a_skipped_tree_runs_again() {
    let once = "<RunOnce><Script code='until := now() + request.x * request.x * 0.07'/></RunOnce>";
    let body = goal("drive", "5", "_while='now() &lt; until'");
    check(&format!("<ReactiveSequence>{once}{body}</ReactiveSequence>"), "drive 5 Canceled, drive 5");
}

#[test]
fn a_failure_on_the_update_itself_is_its_result() {
    let mut fixture = UpdateFixture::new(&drive(RESEND));
    fixture.call(FIRST);
    fixture.wait(50);
    let call = fixture.call(r#"{"x": -1}"#);
    assert_eq!((fixture.result(&call), &*fixture.goals()), ("FAILURE", "drive 1 Aborted, drive -1 Aborted"));
}

#[test]
fn only_the_last_of_several_updates_runs() {
    let third = r#"{"x": 3}"#;
    check_requests(
        UpdateFixture::new(&drive("")),
        &[(0, FIRST), (30, SECOND), (60, third)],
        "drive 1, drive 3",
    );
    check_requests(UpdateFixture::new(&drive("")), &[(0, FIRST), (30, SECOND), (60, SECOND)], TWICE);
    check_requests(
        UpdateFixture::new(&drive("")),
        &[(0, FIRST), (30, SECOND), (150, third)],
        "drive 1, drive 2, drive 3",
    );
    let requests = [(0, FIRST), (30, SECOND), (60, third)];
    check_requests(
        UpdateFixture::new(&drive(RESEND)),
        &requests,
        "drive 1 Aborted, drive 2 Aborted, drive 3",
    );
}

#[test]
fn an_update_at_any_time_around_the_end_of_the_goal_is_driven_to_once() {
    let copied = |attributes| {
        format!(
            "<ReactiveSequence><Script code='to := request.x'/>{}</ReactiveSequence>",
            goal("drive", "{to}", attributes)
        )
    };
    let mut followed = 0;
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        let body = random.choice([drive(""), drive(RESEND), copied(""), copied(RESEND)]).unwrap();
        let mut fixture = UpdateFixture::new(&body);
        fixture.servers.latency = Duration::from_millis(random.u64(0..12));
        let first = fixture.call(FIRST);
        fixture.wait(random.u64(75..125));
        let second = fixture.call(SECOND);
        assert_eq!(fixture.result(&second), "SUCCESS", "seed {seed}");
        let goals = fixture.goals();
        assert!([TWICE, FOLLOWED].contains(&&*goals), "seed {seed}: {goals}");
        let (result, status) = (fixture.result(&first), fixture.servers.goals[0].status);
        assert!(
            result == "PREEMPTED" || (result, status) == ("SUCCESS", GoalStatus::Succeeded),
            "seed {seed}"
        );
        followed += usize::from(goals == FOLLOWED);
    }
    assert!((20..200).contains(&followed), "{followed}");
}

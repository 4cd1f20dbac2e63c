//! Scenarios show what a node would do when something goes wrong.

use super::{goal, on_topic, sequence, service, test};

fn guarded(guard: &str) -> String {
    format!("<ReactiveSequence>{guard}{}</ReactiveSequence>", goal("drive", ""))
}

fn drive_or_back() -> String {
    let drive = goal("drive", "error='{first}' result='{r}'");
    format!("<Fallback>{drive}{}</Fallback>", goal("back", "error='{second}'"))
}

#[test]
fn a_wait_as_a_guard_restarts_its_goal_unless_the_topic_is_latched() {
    let scenario = |more| {
        format!(
            "time_limit: 5s
mocks: [{{action: drive, delay: 1s}}, {{topic: door, outputs: {{message: {{data: open}}}}, {more}}}]
expect: {{outcome: SUCCESS, calls: [drive], cancels: []}}"
        )
    };
    let wait = |more| guarded(&on_topic("WaitForMessage", "door", more));
    for more in ["", "until=\"data == 'open'\""] {
        test(&wait(more), &scenario("")).expect(
            1,
            &["is a guard", "got RUNNING", "`drive` is started and halted again", "cancels: expected 0"],
        );
        test(&wait(more), &scenario("latched: true")).expect(0, &[]);
    }
    assert!(!test(&wait("qos='latched'"), &scenario("")).expect(0, &[]).text.contains("is a guard"));
}

#[test]
fn a_slow_scenario_says_why_before_it_ends() {
    let scenario = "time_limit: 210s\nmocks: {name: '*', delay: 0s}\nexpect: {outcome: RUNNING}";
    let cause = "no time can be skipped: `drive` is started and halted again and again";
    test(&guarded(&service("clear", "")), scenario).expect(0, &["is a guard", "slow ", cause, "ok "]);
}

#[test]
fn a_server_that_is_cut_off_leaves_its_goal_unconfirmed() {
    let scenarios = "
mocks: {action: back}
scenarios:
- name: exit
  mocks: {action: drive, delay: 1s, error: server_lost}
  expect: {outcome: SUCCESS, calls: [drive, back], cancels: [], unconfirmed: []}
- name: crash
  mocks: {action: drive, delay: 1s, offline: forever}
  expect: {outcome: FAILURE, not_called: back, cancels: [], unconfirmed: drive, entries: {first: server_lost, second: busy}}
- name: cut
  mocks: {action: drive, delay: 1s, offline: 5s, stop_delay: 1s}
  expect: {outcome: SUCCESS, calls: [drive, back], cancels: [drive], entries: {first: server_lost}}";
    test(&drive_or_back(), scenarios).expect(0, &["exit (1s", "crash (1", "cut (7s"]);
}

#[test]
fn a_server_that_is_cut_off_is_gone_for_every_leaf() {
    let again = goal("drive", "wait_for_cancel='false' error='{second}'");
    let scenario = "
mocks: {action: drive, replies: [{offline: forever}, SUCCESS]}
expect: {outcome: FAILURE, calls: drive, unconfirmed: drive, entries: {second: unavailable}}";
    test(&format!("<Fallback>{}{again}</Fallback>", goal("drive", "")), scenario).expect(0, &[]);
}

#[test]
fn a_goal_that_times_out_is_cancelled_and_the_next_waits_for_it() {
    let scenarios = "
mocks: {action: back}
scenarios:
- name: stops
  mocks: {action: drive, delay: 1s, error: timeout, stop_delay: 1s}
  expect: {outcome: SUCCESS, cancels: [drive], halts: [], entries: {first: timeout, r: {}}}
- name: refuses
  mocks: {action: drive, delay: 1s, error: timeout, refuse_cancel: true}
  expect: {outcome: FAILURE, cancels: [drive], unconfirmed: [drive], entries: {second: busy}}";
    test(&drive_or_back(), scenarios).expect(0, &["stops (2s"]);
    let retry =
        format!("<RetryUntilSuccessful num_attempts='3'>{}</RetryUntilSuccessful>", goal("drive", ""));
    let scenario = "
mocks: {action: drive, replies: [{error: timeout}, {error: timeout}, SUCCESS]}
expect: {outcome: SUCCESS, calls: {action: drive, times: 3}, cancels: [drive, drive]}";
    test(&retry, scenario).expect(0, &[]);
}

#[test]
fn an_unconfirmed_goal_must_be_expected() {
    for (mock, expect, code, text) in [
        ("refuse_cancel: true", "", 1, "expect `unconfirmed: [drive]`"),
        ("stop_delay: 1h", "reason: drive", 1, "expect `unconfirmed: [drive]`"),
        ("refuse_cancel: true", "unconfirmed: []", 1, "unconfirmed: expected 0"),
        ("refuse_cancel: true", "unconfirmed: drive", 0, "ok "),
        ("refuse_cancel: true", "reason: unconfirmed goals", 0, "ok "),
        ("stop_delay: 1s", "", 0, "ok "),
        ("stop_delay: 1s", "unconfirmed: drive", 1, "unconfirmed: expected 1"),
    ] {
        let scenario = format!(
            "halt_at: 1s\nmocks: {{action: drive, outcome: RUNNING, {mock}}}\nexpect: {{outcome: HALTED, {expect}}}"
        );
        test(&goal("drive", ""), &scenario).expect(code, &[text]);
    }
}

#[test]
fn a_failure_fails_a_call_whatever_its_check_success() {
    for more in ["", "cache_ms='100'"] {
        let run = |check, mock, outcome| {
            let scenario = format!("mocks: {{service: s, {mock}}}\nexpect: {{outcome: {outcome}}}");
            test(&service("s", &format!("check_success='{check}' {more}")), &scenario)
        };
        run(false, "outcome: FAILURE", "FAILURE").expect(0, &[]);
        run(false, "outputs: {response: {success: false}}", "SUCCESS").expect(0, &[]);
        run(false, "error: failed", "FAILURE").expect(0, &[]);
        run(true, "outcome: FAILURE", "FAILURE").expect(0, &[]);
    }
}

#[cfg(feature = "ros")]
#[test]
fn a_failure_fails_the_call_of_a_type_with_no_success() {
    let call = "<CallService service_name='s' type='std_srvs/srv/Empty' check_success='false'/>";
    test(call, "mocks: {service: s, outcome: FAILURE}\nexpect: {outcome: FAILURE}").expect(0, &[]);
}

#[test]
fn a_tree_cannot_call_its_own_node() {
    for leaf in [service("~/run", ""), service("/bt_executor/start", ""), goal("~/execute", "")] {
        test(&leaf, "mocks: {name: '*'}\nexpect: {outcome: FAILURE, reason: served by this node, calls: []}")
            .expect(0, &[]);
    }
}

#[test]
fn a_reply_with_no_message_repeats_the_last() {
    let mocks = "mocks: {topic: door, replies: [{outputs: {message: {data: closed}}}, {at: 1s, silent: true}, {at: 2s, silent: false}]}";
    let wait = on_topic("WaitForMessage", "door", "until=\"data == 'open'\" timeout_ms='3000'");
    test(&wait, &format!("{mocks}\nexpect: {{outcome: FAILURE, reason: timeout}}")).expect(0, &[]);
    let read =
        sequence(&["<Sleep msec='3000'/>", &on_topic("ReadTopic", "door", "message='{m}' max_age_ms='100'")]);
    test(&read, &format!("{mocks}\nexpect: {{outcome: SUCCESS, entries: {{m.data: closed}}}}"))
        .expect(0, &[]);
}

#[test]
fn a_write_through_a_remap_to_a_field_of_an_input_is_refused_as_on_a_node() {
    let tree = "<SubTree ID='Slow' speed='{limits.max}'/></BehaviorTree><BehaviorTree ID='Slow'><Script code='speed /= 2'/>";
    test(tree, "tree: Main\nblackboard: {limits: {max: 2}}\nexpect: {outcome: SUCCESS}")
        .expect(1, &["remapped to the field"]);
}

//! `_durable` trees, and `crash_at`.

use super::{Folder, Printed, file, goal, on_topic, sequence, service, tree};

/// Runs a scenario on a durable tree of `node`, whose cleanup calls `stop`.
fn test(node: &str, scenario: &str) -> Printed {
    let main = tree("Main", node).replacen('>', " _durable='true' _cleanup='Stop'>", 1);
    let trees = [main, tree("Stop", &service("stop", "")), tree("Plain", &goal("drive", ""))].concat();
    let yaml = format!("trees: t.xml\ntree: Main\n{scenario}");
    Folder::new(&[("t.xml", &file(&trees)), ("s.yaml", &yaml)]).bt("test s.yaml")
}

const MOCKS: &str = "
mocks: [{action: drive, delay: 10s}, {service: load, delay: 2s}, {service: unload}, {service: stop, delay: 2s}]
";

fn mission(on_pause: &str) -> String {
    let drive = goal("drive", &format!("on_pause='{on_pause}' error='{{e}}'"));
    sequence(&[&service("load", "error='{e}'"), &drive, &service("unload", "")])
}

#[test]
fn a_run_comes_back_paused_and_repeats_only_the_goal_that_was_cancelled() {
    let run = |more: &str| test(&mission("resend"), &format!("{MOCKS}crash_at: 5s\n{more}"));
    let calls = "expect: {outcome: SUCCESS, calls: [load, drive, drive, unload], cancels: [drive], not_called: [stop]}";
    run(&format!("resume_at: 1min\n{calls}")).expect(0, &["(1m 10s"]);
    run(&format!("resume_after_restart: true\n{calls}")).expect(0, &["(15s"]);
    run("expect: {outcome: RUNNING, calls: [load, drive]}").expect(0, &["(2h simulated)"]);
    run("halt_at: 1min\nexpect: {outcome: HALTED, calls: [load, drive, stop]}").expect(0, &[]);
}

#[test]
fn a_cancelled_goal_follows_on_pause_and_a_call_in_flight_is_unknown() {
    for (on_pause, time, error) in
        [("fail", 5, "canceled"), ("finish", 5, "canceled"), ("resend", 1, "unknown")]
    {
        let calls = if time == 5 { "load, drive, stop" } else { "load, stop" };
        let expect = format!("expect: {{outcome: FAILURE, calls: [{calls}], entries: {{e: {error}}}}}");
        let scenario = format!("{MOCKS}crash_at: {time}s\nresume_after_restart: true\n{expect}");
        test(&mission(on_pause), &scenario).expect(0, &[]);
    }
}

#[test]
fn a_pause_and_a_halt_survive_a_crash() {
    let run = |more: &str| test(&mission("resend"), &format!("{MOCKS}resume_after_restart: true\n{more}"));
    run("pause_at: 1s\ncrash_at: 5s\nresume_at: 1min\nexpect: {outcome: SUCCESS, calls: [load, drive, unload]}")
        .expect(0, &["(1m 10s"]);
    run("halt_at: 5s\ncrash_at: 6s\nexpect: {outcome: HALTED, cleanup: FAILURE, calls: [load, drive, stop]}")
        .expect(0, &[]);
}

#[test]
fn timers_go_on_from_their_last_checkpoint() {
    let wait = on_topic("WaitForMessage", "door", "timeout_ms='20000'");
    let timed = [
        "<Inverter><Sleep msec='20000'/></Inverter>".into(),
        "<Delay delay_msec='20000'><AlwaysFailure/></Delay>".into(),
        format!("<Timeout msec='20000'>{}</Timeout>", goal("drive", "")),
        goal("drive", "timeout_ms='20000'"),
        wait,
    ];
    for node in timed {
        let node = format!("<Fallback>{node}<AlwaysSuccess/></Fallback>");
        let scenario = "
mocks: [{name: '*', outcome: RUNNING}]
crash_at: [5050ms, 65050ms]
resume_at: [1min, 2min]
";
        test(&node, &format!("{scenario}time_limit: 129s\nexpect: {{outcome: RUNNING}}")).expect(0, &[]);
        test(&node, &format!("{scenario}time_limit: 131s\nexpect: {{outcome: SUCCESS}}")).expect(0, &[]);
    }
}

#[test]
fn a_guard_is_asked_again_before_the_run_goes_on_and_restarts_nothing() {
    let guards = [service("is_safe", "cache_ms='500'"), on_topic("ReadTopic", "door", "max_age_ms='0'")];
    let node = format!("<ReactiveSequence>{}{}</ReactiveSequence>", guards.concat(), mission("resend"));
    let mocks = MOCKS.replace("[", "[{service: is_safe, delay: 100ms}, {topic: door}, ");
    let scenario =
        "crash_at: 5s\nresume_at: 6s\nexpect: {outcome: SUCCESS, calls: [load, drive, drive, unload]}";
    test(&node, &format!("{mocks}{scenario}")).expect(0, &[]);
}

#[test]
fn only_durable_runs_and_persistent_entries_survive() {
    let node = sequence(&["<Script code='$kept += 1; $other += 1'/>", "<Sleep msec='10000'/>"]);
    let scenario = "
requests:
  - {name: first, tree: Main}
  - {name: plain, tree: Plain, at: 1s}
  - {name: last, tree: Main, at: 2s}
  - {name: urgent, tree: Main, at: 3s, priority: 1}
  - {name: later, tree: Main, at: 6s}
busy_policy: queue
blackboard: {$kept: 0, $other: 0}
persistent_entries: [$kept]
mocks: [{action: drive}, {service: stop}]
crash_at: 5s
resume_at: 7s
expect:
  requests: {plain: {outcome: LOST}}
  ended: [plain, first, urgent, last, later]
  entries: {$kept: 4, $other: 3}";
    test(&node, scenario).expect(0, &[]);
}

#[test]
fn a_restored_request_that_nobody_resumes_lets_new_ones_pass() {
    let scenario = "
requests:
  - {name: first, tree: Main, halt_at: 7s}
  - {name: old, tree: Main, at: 1s}
  - {name: new, tree: Plain, at: 6s}
busy_policy: queue
mocks: [{action: drive}, {service: stop}]
crash_at: 5s
expect: {requests: {old: {outcome: QUEUED}}, ended: [first, new]}";
    test("<Sleep msec='10000'/>", scenario).expect(0, &[]);
}

#[test]
fn mistakes_are_explained() {
    for (scenario, cause) in [
        ("crash_at: 1h", "the scenario was over before 1h"),
        ("crash_at: 2s\nresume_at: 1s", "comes before any `crash_at`"),
        ("persistent_entries: [$a.b]", "not a whole `$` entry"),
        ("resume_after_restart: maybe", "maybe"),
    ] {
        test("<Sleep msec='5000'/>", &format!("{scenario}\nexpect: {{outcome: SUCCESS}}"))
            .expect(1, &[cause]);
    }
    let folder = |attribute: &str| {
        Folder::new(&[("t.xml", &file(&tree("Main", "<AlwaysSuccess/>").replacen('>', attribute, 1)))])
    };
    folder(" _durable='yes please'>").bt("check t.xml").expect(1, &["`_durable`"]);
    folder(" _durabel='true'>").bt("check t.xml --deny-warnings").expect(1, &["did you mean `_durable`"]);
}

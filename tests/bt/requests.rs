//! Scenarios with several requests, endpoints and background trees.

use super::{Folder, Printed, file, goal, on_topic, sequence, service, tree};

const ROBOT: &str = "
/**:
  ros__parameters:
    tree_paths: [t.xml]
    busy_policy: queue
    background_trees: [Watch]
    endpoints: [deliver, follow]
    deliver: {type: std_srvs/srv/SetBool, name: ~/go, tree: Deliver, priority: request.data}
    follow: {type: test_msgs/action/Fibonacci, tree: Follow, busy_policy: update}
";

const MOCKS: &str = "
mocks:
  - {action: drive, delay: 10min, stop_delay: 1s}
  - {action: wave, delay: 1min}
  - {service: beep}
  - {topic: battery, replies: [{outputs: {message: {data: ok}}}]}
";

fn holding(id: &str, resources: &str, node: &str) -> String {
    format!("<BehaviorTree ID='{id}' _resources='{resources}'>{node}</BehaviorTree>\n")
}

fn project() -> Folder {
    let battery = on_topic("ReadTopic", "battery", "message='{b}'");
    let watch = format!(
        "<KeepRunningUntilFailure>{}</KeepRunningUntilFailure>",
        sequence(&[&battery, r#"<ScriptCondition code="b.data == 'ok'"/>"#])
    );
    let trees = [
        holding("Drive", "base", &goal("drive", "goal='{order: {room}}'")),
        holding("Wave", "arm", &goal("wave", "")),
        holding(
            "Deliver",
            "base",
            &sequence(&[&goal("drive", ""), r#"<Script code="response.message := 'done'"/>"#]),
        ),
        holding(
            "Follow",
            "base",
            &format!(
                "<ReactiveSequence>{}</ReactiveSequence>",
                goal("drive", "goal='{order: {request.order}}'")
            ),
        ),
        holding("Watch", "", &watch),
        holding("Beep", "", &service("beep", "")),
    ];
    Folder::new(&[("t.xml", &file(&trees.concat())), ("robot.yaml", ROBOT)])
}

/// Runs one scenario that inherits the mocks, and may add its own.
fn play(scenario: &str, options: &str) -> Printed {
    let folder = project();
    let scenario = scenario.replace('\n', "\n    ");
    folder.write(
        "s.yaml",
        format!("trees: t.xml{MOCKS}blackboard: {{room: 0}}\nscenarios:\n  - name: it\n    {scenario}"),
    );
    folder.bt(&format!("test s.yaml{options}"))
}

const ORDERS: &str = "
busy_policy: queue
requests:
  - {name: first, tree: Drive, blackboard: {room: 1}}
  - {name: second, at: 1min, tree: Drive, blackboard: {room: 2}}
  - {name: urgent, at: 2min, tree: Drive, blackboard: {room: 3}, priority: 5}
  - {tree: Wave, at: 3min}
";

#[test]
fn requests_queue_by_priority_and_run_beside_those_with_other_resources() {
    let expect = "expect:
  requests: {urgent: {outcome: SUCCESS, entries: {room: 3}}}
  started: [first, Wave, urgent, second]
  ended: [Wave, first, urgent, second]
  calls:
    - {action: drive, with: {goal: {order: 1}}}
    - {action: wave, by: Wave}
    - {action: drive, by: urgent, with: {goal: {order: 3}}}
    - {action: drive, by: second}";
    play(&format!("{ORDERS}{expect}"), "").expect(0, &["(30m simulated)"]);
}

#[test]
fn each_wrong_expectation_fails_and_names_its_request() {
    for (expect, parts) in [
        ("{requests: {second: HALTED}}", &["`second`: outcome: expected HALTED, but got SUCCESS"][..]),
        (
            "{requests: {first: {outcome: SUCCESS, entries: {room: 2}}}}",
            &["`first`: entries: `room` should be 2"],
        ),
        (
            "{started: [first, second]}",
            &["started: expected [first, second], but got [first, Wave, urgent, second]"],
        ),
        ("{ended: []}", &["ended: expected [], but got [Wave, "]),
        ("{calls: [drive, {action: drive, by: second}, drive]}", &["by `urgent`: it should be by `second`"]),
        ("{not_called: [{action: drive, by: urgent}]}", &["`drive` was called at 600s by `urgent`"]),
    ] {
        play(&format!("{ORDERS}expect: {expect}"), "").expect(1, &["FAILED"]).expect(1, parts);
    }
    play(&format!("{ORDERS}expect: {{not_called: [{{action: drive, by: Wave}}]}}"), "").expect(0, &[]);
}

#[test]
fn a_request_that_is_not_listed_must_succeed() {
    let requests = "requests:
  - {name: a, tree: Drive}
  - {name: b, at: 1s, tree: Drive}
  - {name: c, at: 2s, tree: Drive, busy_policy: preempt}\n";
    play(&format!("{requests}expect: {{requests: {{a: PREEMPTED}}}}"), "")
        .expect(1, &["`b`: outcome: expected SUCCESS, but got REFUSED: busy"]);
    let expect = "expect: {requests: {a: PREEMPTED, b: {outcome: REFUSED, reason: busy}}, cancels: [{action: drive, by: a}]}";
    play(&format!("{requests}{expect}"), "").expect(0, &["(10m 3s simulated)"]);
}

#[test]
fn one_run_or_all_are_halted_and_paused() {
    let scenario = "busy_policy: queue
requests:
  - {name: a, tree: Drive, pause_at: 1min, resume_at: 5min}
  - {name: b, tree: Drive, halt_at: 2min}
  - {name: c, tree: Drive}
  - {name: d, tree: Drive}
  - {name: arm, tree: Wave, at: 30s}
  - {name: late, tree: Wave, at: 30min}
halt_at: 20min
expect:
  requests: {b: HALTED, c: HALTED, d: HALTED}
  started: [a, arm, c, late]
  cancels: [{action: drive, by: a}, {action: drive, by: c}]";
    play(scenario, "").expect(0, &["(31m simulated)"]);
    let all = format!(
        "{ORDERS}pause_at: 3min 30s\nexpect:\n  requests: {{first: RUNNING, Wave: RUNNING, second: QUEUED, urgent: QUEUED}}\n  cancels: [drive, wave]"
    );
    play(&all, "").expect(0, &["(2h simulated)"]);
    let missed =
        "requests: [{tree: Wave, pause_at: 2min}, {tree: Drive}]\nexpect: {requests: {Wave: SUCCESS}}";
    play(missed, "").expect(1, &["`Wave`: pause_at: the tree had stopped before 2m"]);
}

#[test]
fn an_endpoint_gives_the_tree_the_policy_the_priority_and_the_response() {
    let scenario = |response: &str| {
        let scenario = format!(
            "requests:
  - {{name: a, endpoint: deliver, request: {{data: false}}}}
  - {{name: b, endpoint: deliver, request: {{data: false}}}}
  - {{name: c, endpoint: /bt_executor/go, request: {{data: true}}}}
expect:
  started: [a, c, b]
  background_trees: {{Watch: {{starts: 1}}}}
  requests: {{c: {{outcome: SUCCESS, response: {response}}}}}"
        );
        play(&scenario, " --params robot.yaml")
    };
    scenario("{message: done}").expect(0, &["(30m simulated)"]);
    scenario("{message: lost}").expect(1, &["`c`: `response.message` should be"]);
    if cfg!(feature = "ros") {
        scenario("{success: true}").expect(0, &[]);
    }
}

#[test]
fn an_update_takes_over_a_run() {
    let scenario = "requests:
  - {name: a, endpoint: follow, request: {order: 1}}
  - {name: b, at: 1min, endpoint: follow, request: {order: 2}}
expect:
  requests: {a: PREEMPTED, b: {outcome: SUCCESS, entries: {request.order: 2}}}
  started: [a, b]
  calls: [{action: drive, by: a}, {action: drive, by: b, with: {goal: {order: 2}}}]";
    play(scenario, " --params robot.yaml").expect(0, &[]);
}

#[test]
fn a_background_tree_is_restarted_and_fails_only_if_that_is_expected() {
    let scenario = |expect: &str| {
        let setup = "background_trees: [Watch]
requests: [{tree: Drive}]
halt_at: 1min
run_until: 29days
time_limit: 30days
mocks:
  - topic: battery
    replies:
      - {outputs: {message: {data: ok}}}
      - {at: 20days, outputs: {message: {data: low}}}
      - {at: 20days 250ms, outputs: {message: {data: ok}}}";
        play(&format!("{setup}\nexpect: {{requests: {{Drive: HALTED}}, background_trees: {expect}}}"), "")
    };
    scenario("{Watch: {starts: 3, reason: ScriptCondition}}").expect(0, &["(29days simulated)"]);
    scenario("{}").expect(1, &["the background tree `Watch`: FAILURE", "expect it as its `reason`"]);
    scenario("{Watch: {starts: 1, reason: other}}")
        .expect(1, &["to contain \"other\"", "expected 1, but got 3"]);
    let alone = "requests: []\nbackground_trees: [Beep]\ntime_limit: 1s\nexpect: {calls: [{service: beep, by: Beep, times: 4}]}";
    play(alone, "").expect(0, &["(1s simulated)"]);
}

#[test]
fn a_scenario_of_one_tree_gets_no_background_tree_from_the_parameters() {
    play("tree: Wave\nexpect: {outcome: SUCCESS, calls: [wave]}", " --params robot.yaml")
        .expect(0, &["1 of 1 node"]);
}

#[test]
fn a_scenario_that_checks_nothing_or_names_what_is_not_there_is_an_error() {
    for (requests, expect, cause) in [
        ("[{tree: Wave}]", "{}", "checks nothing"),
        ("[{tree: Wave}]", "{requests: {}, not_called: [], entries: {}}", "checks nothing"),
        ("[{tree: Wave}]", "{requests: {Wave: {}}}", "needs an `outcome`"),
        ("[{tree: Wave}]", "{outcome: SUCCESS}", "has no `outcome`"),
        ("[{tree: Wave}]", "{requests: {Wav: SUCCESS}}", "no request `Wav`; did you mean `Wave`"),
        ("[{tree: Wave}]", "{started: [other]}", "no request `other`"),
        (
            "[{tree: Wave}]",
            "{not_called: [{action: wave, by: other}]}",
            "no request or background tree `other`",
        ),
        ("[{tree: Wave}]", "{background_trees: {Watch: {starts: 1}}}", "no background tree `Watch`"),
        ("[{tree: Wave}]", "{entries: {room: 0}}", "not a `$` entry"),
        ("[{tree: Wave}]", "{requests: {Wave: {outcome: SUCCESS, response: {}}}}", "has no `response`"),
        ("[]", "{calls: []}", "runs nothing"),
        ("[{tree: Wave}, {tree: Wave}]", "{calls: []}", "two runs are called `Wave`"),
        ("[{tree: Wave, at: 3h}]", "{calls: []}", "after the `time_limit`"),
        ("[{tree: Wave, at: 2s, halt_at: 1s}]", "{calls: []}", "before its `at`"),
        ("[{tree: Wav}]", "{calls: []}", "did you mean `Wave`"),
        ("[{endpoint: deliver}]", "{calls: []}", "give --params"),
        ("[{endpoint: deliver, priority: 1}]", "{calls: []}", "a request to an endpoint has no `priority`"),
    ] {
        play(&format!("requests: {requests}\nexpect: {expect}"), "").expect(1, &["ERROR", cause]);
    }
}

fn play_trees(trees: &[String], scenario: &str) -> Printed {
    let yaml = format!("trees: t.xml\n{scenario}");
    Folder::new(&[("t.xml", &file(&trees.concat())), ("s.yaml", &yaml)]).bt("test s.yaml")
}

#[test]
fn entries_of_the_node_are_set_once_and_read_at_each_end() {
    let trees = [
        holding("Count", "a", &sequence(&["<Sleep msec='1000'/>", "<Script code='$n += $site.step'/>"])),
        holding("Other", "a", "<AlwaysSuccess/>"),
    ];
    let scenario = |expect: &str| {
        let setup = "blackboard: {$n: 10, $site: {step: 1, name: lab}}
busy_policy: queue
requests:
  - {name: a, tree: Count}
  - {tree: Other}
  - {name: b, tree: Count, at: 1min, blackboard: {$site.step: 5}}";
        play_trees(&trees, &format!("{setup}\nexpect: {expect}"))
    };
    scenario("{entries: {$n: 16, $site: {step: 5, name: lab}}}").expect(0, &[]);
    scenario("{requests: {Other: {outcome: SUCCESS, entries: {$n: 11}}}}").expect(0, &[]);
    scenario("{requests: {Other: {outcome: SUCCESS, entries: {$n: null}}}}").expect(1, &["but is 11"]);
    scenario("{entries: {$n: 11}}").expect(1, &["`$n` should be 11, but is 16"]);
    scenario("{entries: {$count: null}}").expect(1, &["no tree has an entry `$count`"]);
    let one = "tree: Count\nblackboard: {$n: 1, $site.step: 2}\nexpect: {outcome: SUCCESS, entries: {$n: 3}}";
    play_trees(&trees, one).expect(0, &[]);
}

#[test]
fn no_time_is_skipped_past_what_one_run_tells_another() {
    let trees = [
        holding(
            "Await",
            "",
            "<RetryUntilSuccessful num_attempts='-1'><ScriptCondition code='$go'/></RetryUntilSuccessful>",
        ),
        holding("Go", "", &sequence(&["<Script code='$go := true'/>"])),
        holding(
            "Later",
            "",
            &sequence(&["<Sleep msec='1728000000'/>", "<Script code='$go := true'/>", "<Sleep msec='5'/>"]),
        ),
    ];
    for (other, time) in [
        ("{tree: Go, at: 20days}", "20days 10ms"),
        ("{tree: Go, at: 20days 3ms}", "20days 10ms"),
        ("{tree: Later}", "20days 10ms"),
    ] {
        let scenario = format!(
            "time_limit: 30days\nblackboard: {{$go: false}}\nrequests: [{{tree: Await}}, {other}]\nexpect: {{requests: {{Await: SUCCESS}}}}"
        );
        play_trees(&trees, &scenario).expect(0, &[&format!("({time} simulated)")]);
    }
}

#[test]
fn a_cleanup_in_mid_run_times_out_on_time() {
    let trees = [
        holding(
            "Main",
            "",
            &sequence(&["<ForceSuccess><SubTree ID='Lift'/></ForceSuccess>", "<Sleep msec='60000'/>"]),
        ),
        "<BehaviorTree ID='Lift' _cleanup='Lower'><Raise/></BehaviorTree>".into(),
        holding("Lower", "", "<Down/>"),
    ];
    let scenario = |delay: &str, expect: &str| {
        let mocks = format!(
            "mocks: [{{name: Raise, delay: 1min, outcome: FAILURE}}, {{name: Down, delay: {delay}}}]"
        );
        play_trees(&trees, &format!("tree: Main\ncleanup_timeout: 20s\n{mocks}\nexpect: {expect}"))
    };
    scenario("10s", "{outcome: SUCCESS, cleanup: SUCCESS}").expect(0, &["(2m 10s 10ms simulated)"]);
    scenario("30s", "{outcome: FAILURE, cleanup: HALTED}").expect(0, &["(1m 20s 10ms simulated)"]);
}

#[test]
fn a_scenario_does_not_skip_the_prepare_tree_of_an_endpoint_in_silence() {
    let xml = file(&(tree("Main", "<AlwaysSuccess/>") + &tree("Check", "<AlwaysFailure/>")));
    let endpoint = "{type: std_srvs/srv/Trigger, tree: Main, prepare: Check}";
    let params = format!("/**: {{ros__parameters: {{tree_paths: t.xml, endpoints: [e], e: {endpoint}}}}}");
    let scenario = "requests: [{endpoint: e}]\nexpect: {requests: {e: SUCCESS}}";
    Folder::new(&[("t.xml", &xml), ("p.yaml", &params), ("s.yaml", scenario)])
        .bt("test --params p.yaml s.yaml")
        .expect(1, &["a scenario cannot play the `prepare`"]);
}

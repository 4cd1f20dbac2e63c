use super::{Folder, Printed, file, tree};

/// Runs a file of one scenario on a tree of `node`.
fn test(node: &str, scenario: &str) -> Printed {
    let yaml = format!("trees: t.xml\n{scenario}");
    Folder::new(&[("t.xml", &file(&tree("Main", node))), ("s.yaml", &yaml)]).bt("test s.yaml")
}

fn goal(name: &str, more: &str) -> String {
    format!(r#"<SendGoal action_name="{name}" type="test_msgs/action/Fibonacci" {more}/>"#)
}

#[test]
fn the_examples_pass_their_scenarios() {
    let folder = Folder::new(&[]);
    std::os::unix::fs::symlink(
        concat!(env!("CARGO_MANIFEST_DIR"), "/trees/examples"),
        folder.0.path().join("e"),
    )
    .unwrap();
    folder.bt("test e").expect(0, &["comes home (1h", " 0 failed"]);
}

#[test]
fn the_nav2_library_and_the_warehouse_load_and_pass_their_scenarios() {
    let folder = Folder::new(&[]);
    std::os::unix::fs::symlink(env!("CARGO_MANIFEST_DIR"), folder.0.path().join("p")).unwrap();
    folder.bt("check p/trees/nav2").expect(0, &[" 0 errors"]);
    folder.bt("check p/trees/warehouse").expect(0, &[" 0 errors, 0 warnings"]);
    folder.bt("test p/test/nav2").expect(0, &["replans while it drives", " 0 failed"]);
    folder.bt("test p/trees/warehouse").expect(0, &["resumes at the same shelf", " 0 failed"]);
}

#[test]
fn a_month_of_guarded_waiting_takes_a_few_ticks() {
    let guard = r#"<ReadTopic topic_name="battery" type="sensor_msgs/msg/BatteryState" message="{b}" max_age_ms="500"/>
                   <ScriptCondition code="b.percentage > 0.2"/>"#;
    let scenario = "
time_limit: 30days
tick_period: 1ms
mocks:
  - {action: drive, outcome: RUNNING}
  - topic: /battery
    replies: [{outputs: {message: {percentage: 0.9}}}, {at: 29days, outputs: {message: {percentage: 0.1}}}]
expect: {outcome: FAILURE, calls: [drive], halts: [drive], entries: {b.percentage: 0.1, other: null}}";
    let node = format!("<ReactiveSequence>{guard}{}</ReactiveSequence>", goal("drive", ""));
    test(&node, scenario).expect(0, &["(29days simulated)"]);
}

#[test]
fn ros_stand_ins_keep_the_contract_of_the_real_leaves() {
    let node = format!(
        r#"<TryCatch catch_on_halt="true"><Fallback>
             <CallService service_name="{{which}}" type="std_srvs/srv/Trigger" response="{{reply}}" error="{{first}}"/>
             {}{}</Fallback>
           <Parallel><CallService service_name="stop" type="std_srvs/srv/Trigger"/>{}</Parallel></TryCatch>"#,
        goal("slow", r#"timeout_ms="100" error="{second}""#),
        goal("long", r#"feedback="{progress}""#),
        goal("never", ""),
    );
    let scenario = "
blackboard: {which: grip}
halt_at: 1s
mocks:
  - {service: grip, outputs: {response: {success: false, message: Empty}}}
  - {action: '*', delay: 1min, outputs: {feedback: {sequence: [1]}}}
  - service: stop
expect:
  outcome: HALTED
  calls: [grip, slow, long, stop]
  not_called: never
  halts: long
  entries: {first: failed, second: timeout, reply: {message: Empty}, progress.sequence: [1]}";
    test(&node, scenario).expect(0, &[]);
}

#[test]
fn every_unmet_expectation_is_described() {
    let node =
        r#"<Fallback><Sequence><Find at="{place}"/><Go to="{place}"/><Drop/></Sequence><Call/></Fallback>"#;
    let scenario = "
mocks: [{name: Find, outputs: {at: {x: 2}}}, {name: '*', delay: 1s}]
expect:
  outcome: FAILURE
  cleanup: SUCCESS
  calls: [Call, {name: Go, with: {to: {x: 3}}}]
  not_called: [Drop]
  halts: [Go]
  entries: {place: {y: 1}}";
    let expected = [
        "FAILED s.yaml:1: s (2s simulated)",
        "outcome: expected FAILURE, but got SUCCESS",
        "no cleanup tree ran",
        "- Call\n",
        "! Go at 0ns: `to.x` should be 3, but is 2",
        "`Drop` was called at 1s",
        "halts: expected 1 (-), and got 0 (+)",
        "`place.y` should be 1, but is unset",
        "never reached",
        "Call at t.xml:2:",
        "0 passed, 1 failed; 5 of 6 nodes reached",
    ];
    test(node, scenario).expect(1, &expected);
    test("<Go/>", "mocks: {name: Go, outcome: RUNNING}\nexpect: {outcome: SUCCESS}")
        .expect(1, &["`time_limit` of 2h, in Go"]);
    test("<AlwaysFailure/>", "expect: {outcome: FAILURE, reason: timeout}").expect(1, &["reason: expected"]);
}

#[test]
fn a_wrong_scenario_gets_its_place_and_cause() {
    for (scenario, cause) in [
        ("mock: []", "line 2, column 1 of the YAML: a scenario file has no `mock`; did you mean `mocks`?"),
        ("mocks: [{name: Go, delay: 5}]", "`5` is not a time"),
        ("mocks: [{name: Go, outcome: ok}]", "not one of SUCCESS, FAILURE, RUNNING"),
        ("mocks: [{name: Go, service: go}]", "exactly one of"),
        ("mocks: [{name: Go}, {name: Goo}]", "did you mean `Go`?"),
        ("mocks: [{name: Go, outputs: {spot: 1}}]", "`Go` has no output `spot`"),
        ("mocks: [{name: Go, replies: [{at: 1s}]}]", "must start with"),
        ("mocks: [", "check the brackets"),
        ("mocks: []", "no node type or tree `Go`"),
        ("tick_period: 0s", "from 0.1ms"),
    ] {
        test("<Go to='{x}'/>", &format!("{scenario}\nexpect: {{outcome: SUCCESS}}"))
            .expect(1, &["ERROR", cause]);
    }
    test("<Go/>", "mocks: {name: Go}\nexpect: {outcome: SUCCESS, not_called: Goo}")
        .expect(1, &["did you mean `Go`?"]);
    test("<AlwaysSuccess/>", "expect: {outcome: SUCCESS, not_called: AlwaysSuccess}")
        .expect(1, &["has no mock"]);
}

#[test]
fn a_folder_gives_junit_and_a_broken_file_stops_no_other() {
    let good = "trees: t.xml\nscenarios:\n- {name: \"a <\\x01>\", expect: {outcome: SUCCESS}}\n- {name: b, expect: {outcome: FAILURE}}";
    let folder = Folder::new(&[
        ("t.xml", &file(&tree("Main", "<AlwaysSuccess/>"))),
        ("broken.yaml", "trees: none.xml\nexpect: {outcome: SUCCESS}"),
        ("good.yml", good),
        ("params.yaml", "/**:\n  ros__parameters: {tree_paths: trees}"),
    ]);
    folder.bt("test . --junit out.xml").expect(1, &["none.xml", "1 passed, 2 failed"]);
    let text = std::fs::read_to_string(folder.0.path().join("out.xml")).unwrap();
    let expected =
        ["errors=\"1\"", "<error ", "tests=\"2\" failures=\"1\"", "name=\"a &lt;\u{fffd}&gt;\"", "<failure "];
    Printed { text, code: Some(0) }.expect(0, &expected);
    folder.bt("test good.yml --filter a").expect(0, &["1 passed, 0 failed"]);
    folder.bt("test good.yml --filter z").expect(1, &["no scenario was found"]);
}

fn random_node(random: &mut fastrand::Rng, depth: usize) -> String {
    const PARENTS: [(&str, &str, usize); 14] = [
        ("Sequence", "", 3),
        ("Fallback", "", 2),
        ("ReactiveSequence", "", 2),
        ("ReactiveFallback", "", 2),
        ("PipelineSequence", "", 2),
        ("Parallel", "", 2),
        ("RecoveryNode", "number_of_retries='4'", 2),
        ("Repeat", "num_cycles='7'", 1),
        ("RetryUntilSuccessful", "num_attempts='-1'", 1),
        ("KeepRunningUntilFailure", "", 1),
        ("Timeout", "msec='255'", 1),
        ("Delay", "delay_msec='120'", 1),
        ("RateController", "hz='3'", 1),
        ("LoopInt", "queue='1;1;1;1;1'", 1),
    ];
    const LEAVES: [&str; 6] = [
        "<Timed/>",
        "<Counted/>",
        "<Slow/>",
        "<Sleep msec='95'/>",
        "<AlwaysSuccess/>",
        "<Script code='n += n &lt; 9'/>",
    ];
    if depth == 0 || random.u8(..5) == 0 {
        return random.choice(LEAVES).unwrap().into();
    }
    let (tag, ports, count) = random.choice(PARENTS).unwrap();
    format!(
        "<{tag} {ports}>{}</{tag}>",
        (0..count).map(|_| random_node(random, depth - 1)).collect::<String>()
    )
}

#[test]
fn skipping_idle_time_changes_nothing() {
    let mut random = fastrand::Rng::with_seed(7);
    let nodes: Vec<_> = (0..300).map(|_| random_node(&mut random, 4)).collect();
    // This expectation always fails, so `bt` prints the outcome, the calls with their times, the halts and `n`.
    let expect = "{outcome: SKIPPED, calls: [{name: Slow, with: {no: 1}}], halts: [], entries: {n: -1}}";
    let scenarios: String =
        (0..nodes.len()).map(|n| format!("- {{name: T{n}, tree: T{n}, expect: {expect}}}\n")).collect();
    let yaml = format!(
        "trees: t.xml\ntime_limit: 3s\nblackboard: {{n: 0}}\nmocks:
- {{name: Timed, replies: [SUCCESS, {{at: 705ms, outcome: FAILURE}}, {{at: 1500ms}}]}}
- {{name: Counted, replies: [SUCCESS, SUCCESS, SUCCESS, SUCCESS, SUCCESS, FAILURE]}}
- {{name: Slow, delay: 333ms}}\nscenarios:\n{scenarios}"
    );
    // No tick is skipped while a script reads the clock. Both scripts are padded to the same length.
    let [skipping, ticking] = ["0 * 0 * 00", "0 * now()"].map(|time| {
        let wrap = |(n, node)| {
            tree(&format!("T{n}"), &format!("<Sequence _while='{time:10} == 0'>{node}<Slow/></Sequence>"))
        };
        let trees: String = nodes.iter().enumerate().map(wrap).collect();
        Folder::new(&[("t.xml", &file(&trees)), ("s.yaml", &yaml)]).bt("test s.yaml")
    });
    assert!(!skipping.expect(1, &["+ Slow at"]).text.contains("ERROR"), "{}", skipping.text);
    assert_eq!(skipping.code, ticking.code);
    assert_eq!(skipping.text.lines().count(), ticking.text.lines().count());
    skipping.text.lines().zip(ticking.text.lines()).for_each(|(a, b)| assert_eq!(a, b));
}

#[test]
fn a_loop_over_a_skipped_child_is_not_taken_for_idle() {
    let node = r#"<LoopInt queue="1;2;3;4;5"><AlwaysFailure _skipIf="true"/></LoopInt>"#;
    test(node, "expect: {outcome: SUCCESS}").expect(0, &["(50ms simulated)"]);
}

use super::{Folder, Printed, file, goal, test, tree};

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
fn mocks_of_ros_leaves_fail_time_out_and_are_halted() {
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
        ("mocks:\n\t- name: Go", "line 3 is indented with a tab"),
        ("tree:\u{a0}Main", "line 2 has a no-break space"),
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

#[test]
fn a_difference_shows_both_sentences() {
    let sentence = "word ".repeat(20);
    let folder = Folder::of_node(&format!(r#"<Script code="said := '{sentence}no'"/>"#));
    folder.write(
        "s.yaml",
        format!("trees: t.xml\nexpect: {{outcome: SUCCESS, entries: {{said: {sentence}maybe}}}}"),
    );
    folder.bt("test s.yaml").expect(1, &[&format!("{sentence}maybe"), &format!("{sentence}no")]);
}

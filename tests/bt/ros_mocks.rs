//! The real ROS leaves against the mocks of scenarios. test/parity has more, which also run on a node.

use super::{Folder, file, goal, on_topic, sequence, service, test, tree};

fn door(more: &str) -> String {
    on_topic("WaitForMessage", "door", &format!(r#"until="data == 'open'" message="{{m}}" {more}"#))
}

#[test]
fn until_tests_each_message() {
    let says = |word| format!("outputs: {{message: {{data: {word}}}}}");
    let (open, closed) = (says("open"), says("closed"));
    for (mock, outcome, time) in [
        (closed.clone(), "FAILURE", "(5s simulated)"),
        (format!("delay: 1s, {open}"), "SUCCESS", "(1s simulated)"),
        (
            format!("delay: 1s, replies: [{{{closed}}}, {{{closed}}}, {{{open}}}]"),
            "SUCCESS",
            "(3s simulated)",
        ),
        (
            format!("replies: [{{{closed}}}, {{at: 2001ms, {open}}}, {{at: 2002ms, {closed}}}]"),
            "SUCCESS",
            "(2s 10ms",
        ),
        (format!("replies: [{{delay: 2s, {open}}}, {{at: 1s, silent: true}}]"), "FAILURE", "(5s simulated)"),
        (format!("replies: [{{{closed}}}, {{at: 1s, error: unavailable}}]"), "FAILURE", "(5s simulated)"),
        ("delay: 2s".into(), "SUCCESS", "(2s simulated)"),
    ] {
        let scenario =
            format!("mocks: {{topic: door, {mock}}}\nexpect: {{outcome: {outcome}, calls: [door]}}");
        test(&door("timeout_ms='5000'"), &scenario).expect(0, &[time]);
    }
}

#[test]
fn until_reads_entries_as_they_were_at_the_last_tick() {
    let says = |at, word| format!("{{at: {at}, outputs: {{message: {{data: {word}}}}}}}");
    let replies = [says("1s", "b"), says("3s", "a"), says("4s", "b")].join(", ");
    let mocks =
        format!("mocks: {{topic: door, replies: [{{outputs: {{message: {{data: c}}}}}}, {replies}]}}");
    let change = "<Delay delay_msec='2000'><Script code=\"want.word := 'b'; data := 'b'\"/></Delay>";
    for until in
        ["data == want.word", "data == @data", "!isset(never) &amp;&amp; any([want], w => w.word == m.data)"]
    {
        let wait =
            on_topic("WaitForMessage", "door", &format!("until='{until}' message='{{m}}' timeout_ms='9000'"));
        let start = "<Script code=\"want := {word: 'a'}; data := 'a'\"/>";
        let node = sequence(&[start, &format!("<Parallel>{wait}{change}</Parallel>")]);
        test(&node, &format!("{mocks}\nexpect: {{outcome: SUCCESS, entries: {{m.data: b}}}}"))
            .expect(0, &["(4s simulated)"]);
    }
    let unset = on_topic("WaitForMessage", "door", "until='data == nothing'");
    test(&unset, &format!("{mocks}\nexpect: {{outcome: SUCCESS}}")).expect(1, &["`nothing` is not set"]);
}

#[test]
fn until_reads_an_entry_although_the_type_is_not_installed() {
    let wait = "<WaitForMessage topic_name='door' type='absent_msgs/msg/Door' until='word == want.word'/>";
    let node = sequence(&["<Script code=\"want := {word: 'b'}; word := 'b'\"/>", wait]);
    let replies = "[{outputs: {message: {word: a}}}, {at: 3s, outputs: {message: {word: b}}}]";
    test(&node, &format!("mocks: {{topic: door, replies: {replies}}}\nexpect: {{outcome: SUCCESS}}"))
        .expect(0, &["(3s simulated)"]);
}

#[test]
fn latch_if_reads_entries_from_the_first_tick_on() {
    let read = on_topic("ReadTopic", "t", "latch_if='data == word' message='{m}' max_age_ms='0'");
    let node = sequence(&[
        "<Sleep msec='1000'/><Script code=\"word := 'stop'; seen := []\"/>",
        &format!("<Repeat num_cycles='3'><Sequence>{read}"),
        "<Script code='seen := append(seen, m.data)'/><Sleep msec='1000'/></Sequence></Repeat>",
    ]);
    let replies = [("200ms", "stop"), ("300ms", "go"), ("1500ms", "stop"), ("1501ms", "go")]
        .map(|(at, word)| format!("{{at: {at}, outputs: {{message: {{data: {word}}}}}}}"));
    let mocks = format!(
        "mocks: {{topic: t, replies: [{{outputs: {{message: {{data: go}}}}}}, {}]}}",
        replies.join(", ")
    );
    test(&node, &format!("{mocks}\nexpect: {{outcome: SUCCESS, entries: {{seen: [go, stop, go]}}}}"))
        .expect(0, &[]);
}

#[test]
fn a_silent_topic_grows_old_and_can_speak_again() {
    let read = on_topic("ReadTopic", "beat", "max_age_ms='500' error='{why}'");
    let node = sequence(&[
        &format!("<Inverter><KeepRunningUntilFailure>{read}</KeepRunningUntilFailure></Inverter>"),
        "<Script code='first := why; failed := now()'/>",
        &format!("<RetryUntilSuccessful num_attempts='-1'>{read}</RetryUntilSuccessful>"),
    ]);
    let scenario = "
mocks: {topic: beat, outputs: {message: {data: a}}, replies: [SUCCESS, {at: 1h, silent: true}, {at: 90min, silent: false}]}
expect: {outcome: SUCCESS, entries: {first: timeout, failed: 3600.51}}";
    test(&node, scenario).expect(0, &["(1h 30m simulated)"]);
    test(
        &read,
        "mocks: {topic: beat, silent: true}\nexpect: {outcome: FAILURE, entries: {why: unavailable}}",
    )
    .expect(0, &[]);
}

#[test]
fn any_error_comes_after_the_delay() {
    let wait = on_topic("WaitForMessage", "t", "name='it' error='{why}'");
    let parameter = |tag, more| format!("<{tag} name='it' parameter_name='p' error='{{why}}' {more}/>");
    let leaves = [
        service("s", "name='it' error='{why}' check_success='false'"),
        goal("a", "name='it' error='{why}'"),
        wait,
        parameter("GetParameter", ""),
        parameter("SetParameter", "value='1'"),
    ];
    let codes = [
        "unavailable",
        "timeout",
        "rejected",
        "aborted",
        "canceled",
        "server_lost",
        "busy",
        "failed",
        "invalid",
    ];
    let scenario = |code, is_goal| {
        let cancels = if is_goal && code == "timeout" { "it" } else { "" };
        format!(
            "- {{name: {code}, mocks: {{name: it, delay: 3s, error: {code}}}, \
             expect: {{outcome: FAILURE, reason: '{code}:', calls: it, cancels: [{cancels}], entries: {{why: {code}}}}}}}\n"
        )
    };
    for leaf in leaves {
        test(
            &leaf,
            &format!("scenarios:\n{}", codes.map(|code| scenario(code, leaf.contains("SendGoal"))).concat()),
        )
        .expect(0, &["(3s simulated)"; 9]);
    }
}

#[test]
fn a_slow_service_times_out_as_on_a_node() {
    let mocks = "mocks: {service: s, delay: 1min}";
    test(&service("s", ""), &format!("{mocks}\nexpect: {{outcome: FAILURE, reason: timeout}}"))
        .expect(0, &["(10s "]);
    test(&service("s", ""), &format!("{mocks}\nserver_timeout: 2min\nexpect: {{outcome: SUCCESS}}"))
        .expect(0, &["(1m "]);
}

#[test]
fn calls_of_one_tick_are_in_the_order_of_their_leaves() {
    let node = format!(
        "<Parallel>{}{}<Own/>{}</Parallel>",
        goal("a", ""),
        on_topic("Publish", "t", ""),
        service("s", "")
    );
    test(&node, "mocks: {name: '*'}\nexpect: {outcome: SUCCESS, calls: [a, t, Own, s]}").expect(0, &[]);
}

#[test]
fn when_chooses_among_replies_and_mocks() {
    let each = |leaf: &str| {
        let step = format!("<ForceSuccess><Inverter _post=\"seen += ','\">{leaf}</Inverter></ForceSuccess>");
        format!("<ForEach items='1;2;2;3' item='{{n}}'>{step}</ForEach>")
    };
    let notes = "name='it' _onSuccess=\"seen += 'S'\" _onFailure=\"seen += 'F'\"";
    for (leaf, when) in [
        (goal("a", &format!("goal='{{order: {{n}}}}' {notes}")), "{goal: {order: N}}"),
        (format!("<Go to='{{n}}' {notes}/>"), "{to: N}"),
    ] {
        let [two, three] = ["2", "3"].map(|n| when.replace('N', n));
        let yaml = format!(
            "blackboard: {{seen: ''}}
mocks: [{{name: it, when: {three}, outcome: FAILURE}}, {{name: it}}]
scenarios:
- {{name: file, expect: {{outcome: SUCCESS, entries: {{seen: 'S,S,S,F,'}}}}}}
- {{name: replaced, mocks: {{name: it}}, expect: {{outcome: SUCCESS, entries: {{seen: 'S,S,S,S,'}}}}}}
- name: added
  mocks: {{name: it, replies: [{{when: {two}, outcome: FAILURE}}, {{when: {two}}}]}}
  expect: {{outcome: SUCCESS, entries: {{seen: 'S,F,S,F,'}}}}"
        );
        test(&each(&leaf), &yaml).expect(0, &["3 passed"]);
        // Even a scenario that expects an error does not pass on its own mistake.
        test(
            &each(&leaf),
            &format!(
                "blackboard: {{seen: ''}}\nmocks: {{name: it, when: {two}}}\nexpect: {{outcome: ERROR}}"
            ),
        )
        .expect(1, &["ERROR ", "no `when` of the mock of", "add a reply with no `when`"]);
    }
}

#[test]
fn a_wrong_mock_of_a_ros_leaf_gets_its_cause() {
    let node = sequence(&[&service("s", "name='call'"), &goal("a", ""), &door("")]);
    for (mock, cause) in [
        ("service: s, silent: true", "`silent` is for a topic"),
        ("topic: door, silent: maybe", "not one of true, false"),
        ("topic: door, silent: true, error: timeout", "a silent topic has no `outcome` or `error`"),
        ("service: s, stop_delay: 1s", "`stop_delay` is for an action"),
        ("name: call, refuse_cancel: true", "`call` is not an action"),
        ("action: a, when: {gaol: {order: 1}}", "has no input `gaol`; did you mean `goal`?"),
        ("name: call, error: timout", "did you mean `timeout`?"),
        ("action: a, when: 3", "expected a map"),
        ("action: a, when: {goal: {order: 1}}, replies: [{when: {goal: {order: 2}}}]", "keep one of the two"),
        ("topic: door, when: {until: x}", "use `at`"),
        ("action: a, outputs: {reslt: {}}", "did you mean `result`?"),
        ("topic: door, outputs: {message: open}", "`message`: expected"),
    ] {
        test(&node, &format!("mocks: [{{name: '*'}}, {{{mock}}}]\nexpect: {{outcome: SUCCESS}}"))
            .expect(1, &["ERROR", "line 2", cause]);
    }
}

#[test]
fn a_misspelt_port_does_not_load() {
    for leaf in [goal("a", "timeout='5'"), service("s", "reqest='{data: true}'"), door("untill='true'")] {
        test(&leaf, "mocks: {name: '*'}\nexpect: {outcome: SUCCESS}")
            .expect(1, &["does not load", "has no port"]);
    }
}

#[test]
fn an_error_in_a_halt_is_not_overlooked() {
    let node = "<Go _onHalted='a := missing'/>";
    let scenario = "halt_at: 1s\nmocks: {name: Go, outcome: RUNNING}\nexpect: {outcome: HALTED";
    test(node, &format!("{scenario}}}")).expect(1, &["error while halting", "`missing`"]);
    test(node, &format!("{scenario}, reason: missing}}")).expect(0, &[]);
}

#[test]
fn a_result_with_success_false_fails_its_goal() {
    let node = |more| {
        let kind = "bt_test_interfaces/action/Deliver";
        format!(
            "<SendGoal action_name='a' type='{kind}' result='{{r}}' error='{{why}}' _post='ok := r.success' {more}/>"
        )
    };
    for (more, mock, expect) in [
        ("", "", "outcome: SUCCESS, entries: {ok: true}"),
        ("", "outputs: {result: {success: false}}", "outcome: FAILURE, entries: {why: failed}"),
        ("check_success='false'", "outputs: {result: {success: false}}", "outcome: SUCCESS"),
    ] {
        test(&node(more), &format!("mocks: {{action: a, {mock}}}\nexpect: {{{expect}}}")).expect(0, &[]);
    }
}

#[test]
fn a_port_that_is_needed_at_load_may_not_change() {
    let model = "<TreeNodesModel><SubTree ID='Main'><input_port name='again' default='false'/></SubTree></TreeNodesModel>";
    let run = |again: &str, setup: &str| {
        let set = format!("<Script code='again := {again}'/>");
        let body = format!("<Sequence>{set}{}</Sequence>", goal("a", "resend_on_change='{again}'"));
        let yaml = format!("trees: t.xml\nmocks: {{action: a}}\n{setup}");
        Folder::new(&[("t.xml", &file(&(tree("Main", &body) + model))), ("s.yaml", &yaml)]).bt("test s.yaml")
    };
    run("false", "expect: {outcome: SUCCESS}").expect(0, &[]);
    run("true", "expect: {outcome: ERROR, reason: has changed since}").expect(0, &[]);
    run("false", "blackboard: {again: true}\nexpect: {outcome: SUCCESS}").expect(1, &["needed at load"]);
}

#[test]
fn only_a_goal_with_a_gap_waits_after_the_last_result() {
    let nav2 = |more: &str| format!("<SendGoal action_name='go' type='nav2_msgs/action/Wait' {more}/>");
    for (leaf, time) in [
        (goal("go", ""), "(2ms simulated)"),
        (goal("go", "gap_ms='500'"), "(500ms simulated)"),
        (nav2(""), "(10ms simulated)"),
        (nav2("gap_ms='0'"), "(2ms simulated)"),
    ] {
        let scenario = "tick_period: 1ms\nmocks: {action: go}\nexpect: {outcome: SUCCESS, calls: [go, go]}";
        test(&format!("<Repeat num_cycles='2'>{leaf}</Repeat>"), scenario).expect(0, &[time]);
    }
}

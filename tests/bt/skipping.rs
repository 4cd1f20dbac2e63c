//! Skipped time.

use super::{Folder, file, goal, service, test};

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
expect: {outcome: FAILURE, calls: [drive], halts: [drive], entries: {b.percentage: 0.1}}";
    let node = format!("<ReactiveSequence>{guard}{}</ReactiveSequence>", goal("drive", ""));
    test(&node, scenario).expect(0, &["(29days simulated)"]);
}

#[test]
fn a_month_behind_a_cached_guard_takes_a_few_ticks() {
    let node = format!(
        "<ReactiveSequence>{}{}</ReactiveSequence>",
        service("clear", "cache_ms='200'"),
        goal("drive", "")
    );
    let scenario = "
time_limit: 30days
mocks: [{action: drive, outcome: RUNNING}, {service: clear, replies: [SUCCESS, {at: 29days 50ms, outcome: FAILURE}]}]
expect: {outcome: FAILURE, cancels: [drive]}";
    test(&node, scenario).expect(0, &["(29days 210ms simulated)"]);
    let two = format!("<ReactiveSequence>{}{node}</ReactiveSequence>", service("clear", "cache_ms='70'"));
    test(&two, scenario).expect(0, &["(29days "]);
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
    const LEAVES: [&str; 13] = [
        "<SendGoal action_name='drive' type='test_msgs/action/Fibonacci' timeout_ms='415'/>",
        "<CallService service_name='grip' type='std_srvs/srv/Trigger'/>",
        "<CallService service_name='clear' type='std_srvs/srv/Trigger' cache_ms='75'/>",
        "<ReadTopic topic_name='level' type='std_msgs/msg/Int32' max_age_ms='125' latch_if='data == 2'/>",
        "<WaitForMessage topic_name='level' type='std_msgs/msg/Int32' until='data == 3' timeout_ms='900'/>",
        "<Publish topic_name='lights' type='std_msgs/msg/Int32'/>",
        "<GetParameter parameter_name='speed'/>",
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
    let expect =
        "{outcome: SKIPPED, calls: [{name: Slow, with: {no: 1}}], halts: [], cancels: [], entries: {n: -1}}";
    let pause = |n| ["", "pause_at: 405ms, resume_at: 777ms, "][n % 2];
    let scenario = |n| format!("- {{name: T{n}, tree: T{n}, {}expect: {expect}}}\n", pause(n));
    let scenarios: String = (0..nodes.len()).map(scenario).collect();
    assert_same_as_ticking(&nodes, |_| String::new(), &scenarios);
}

#[test]
fn skipping_idle_time_changes_nothing_for_several_runs() {
    let mut random = fastrand::Rng::with_seed(8);
    // Of each five trees, three are requested, one runs in the background, and the last is a cleanup.
    let node = |n| {
        let own = random_node(&mut random, if n % 5 == 4 { 1 } else { 3 })
            .replace("n += n &lt; 9", "$n += $n &lt; 9")
            .replace("<AlwaysSuccess/>", "<ScriptCondition code='$n > 3'/>");
        match n % 5 {
            0 => format!(
                "<Fallback><Timeout msec='505'><SubTree ID='T{}' _cleanup='T{}'/></Timeout>{own}</Fallback>",
                n + 1,
                n + 4
            ),
            _ => own,
        }
    };
    let nodes: Vec<_> = (0..400).map(node).collect();
    let attributes = |n: usize| match n % 5 {
        0 => "_resources='a'".into(),
        1 => format!("_resources='{}'", ["a", "b"][n % 2]),
        2 => format!("_resources='b' _cleanup='T{}'", n + 2),
        _ => String::new(),
    };
    let scenario = |n: usize| {
        let (second, third, background) = (n + 1, n + 2, n + 3);
        let [a, b, c] = [(); 3].map(|()| random.u32(..900));
        let policy = random.choice(["queue", "preempt"]).unwrap();
        format!(
            "- name: T{n}
  blackboard: {{$n: 0}}
  busy_policy: {policy}
  cleanup_timeout: 777ms
  background_trees: [T{background}]
  requests:
    - {{tree: T{n}, pause_at: {}ms, resume_at: 1501ms}}
    - {{tree: T{second}, at: {b}ms}}
    - {{tree: T{third}, at: {c}ms, halt_at: {}ms}}
  expect: {{ended: [], calls: [{{name: Slow, with: {{no: 1}}}}], halts: [], cancels: [], entries: {{$n: -1}}}}\n",
            a + 600,
            c + 555
        )
    };
    assert_same_as_ticking(
        &nodes,
        attributes,
        &(0..nodes.len()).step_by(5).map(scenario).collect::<String>(),
    );
}

/// Each of `nodes` is in a tree `T<n>`, with these `attributes`.
fn assert_same_as_ticking(nodes: &[String], attributes: impl Fn(usize) -> String, scenarios: &str) {
    let yaml = format!(
        "trees: t.xml\ntime_limit: 3s\nblackboard: {{n: 0}}\nmocks:
- {{name: Timed, replies: [SUCCESS, {{at: 705ms, outcome: FAILURE}}, {{at: 1500ms}}]}}
- {{name: Counted, replies: [SUCCESS, SUCCESS, SUCCESS, SUCCESS, SUCCESS, FAILURE]}}
- {{action: drive, stop_delay: 45ms, replies: [{{delay: 411ms}}, {{delay: 417ms}}, {{delay: 123ms, error: aborted}}]}}
- {{service: grip, delay: 215ms, replies: [FAILURE, SUCCESS]}}
- {{service: clear, delay: 15ms, replies: [SUCCESS, {{at: 1234ms, outcome: FAILURE}}]}}
- {{name: GetParameter, delay: 64ms}}
- topic: level
  replies:
    - {{outputs: {{message: {{data: 1}}}}}}
    - {{at: 501ms, outputs: {{message: {{data: 2}}}}}}
    - {{at: 503ms, silent: true}}
    - {{at: 1111ms, outputs: {{message: {{data: 3}}}}}}
    - {{at: 2s, error: unavailable}}
- {{name: Slow, delay: 333ms}}\nscenarios:\n{scenarios}"
    );
    // No tick is skipped while a script reads the clock. Both scripts are padded to the same length.
    let [skipping, ticking] = ["0 * 0 * 00", "0 * now()"].map(|time| {
        let wrap = |(n, node)| {
            let root = format!("<Sequence _while='{time:10} == 0'>{node}<Slow/></Sequence>");
            format!("<BehaviorTree ID='T{n}' {}>{root}</BehaviorTree>\n", attributes(n))
        };
        let trees: String = nodes.iter().enumerate().map(wrap).collect();
        Folder::new(&[("t.xml", &file(&trees)), ("s.yaml", &yaml)]).bt("test s.yaml")
    });
    assert!(!skipping.expect(1, &["+ Slow at"]).text.contains("ERROR"), "{}", skipping.text);
    assert_eq!(skipping.code, ticking.code);
    assert_eq!(skipping.text.lines().count(), ticking.text.lines().count());
    // A warning quotes its tree, in which the scripts differ.
    let lines = skipping.text.lines().zip(ticking.text.lines());
    lines.filter(|(line, _)| !line.contains(" | ")).for_each(|(a, b)| assert_eq!(a, b));
}

#[test]
fn a_loop_over_a_skipped_child_is_not_taken_for_idle() {
    let node = r#"<LoopInt queue="1;2;3;4;5"><AlwaysFailure _skipIf="true"/></LoopInt>"#;
    test(node, "expect: {outcome: SUCCESS}").expect(0, &["(50ms simulated)"]);
}

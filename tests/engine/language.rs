//! The parts of the language that the conformance cases do not reach.

use std::time::Instant;

use bt_executor::{Status, Value};

use crate::rig::{Rig, WATCHDOG, ms};

/// The root entry `out` after the tree has run to SUCCESS.
#[track_caller]
fn out(body: &str, more: &str) -> Value {
    let mut tree = Rig::new().tree_with(body, more);
    let end = (0..100).map(|_| tree.tick().unwrap()).find(|status| *status != Status::Running);
    assert_eq!(end, Some(Status::Success));
    tree.blackboard().get("out").expect("`out` is not set")
}

fn sub(code: &str, ports: &str) -> String {
    format!(
        r#"<BehaviorTree ID="Sub"><Script code="{code}"/></BehaviorTree>
               <TreeNodesModel><SubTree ID="Sub">{ports}</SubTree></TreeNodesModel>"#
    )
}

#[test]
fn sleep_and_delay_follow_the_clock_and_freeze_in_a_pause() {
    let rig = Rig::new();
    let mut tree = rig.tree(
        r#"<Sequence><Sleep msec="100"/><Delay delay_msec="50"><Play name="a" seq="S"/></Delay></Sequence>"#,
    );
    assert_eq!(rig.tick(&mut tree), "RUNNING");
    rig.clock.advance(ms(60));
    tree.pause().unwrap();
    let ticks = [5000, 39, 1, 49, 1].map(|after| {
        rig.clock.advance(ms(after));
        rig.tick(&mut tree)
    });
    assert_eq!(ticks, ["RUNNING", "RUNNING", "RUNNING", "RUNNING", "a:S SUCCESS"]);
}

#[test]
fn a_pause_stops_a_stateful_action_and_starts_it_again() {
    let rig = Rig::new();
    let mut tree = rig
        .tree(r#"<Sequence><Play name="a" seq="S"/><Play name="b" seq="R" _onHalted="x := 1"/></Sequence>"#);
    rig.tick(&mut tree);
    tree.pause().unwrap();
    tree.tick().unwrap();
    assert_eq!(rig.take_log(), ["b:halt", "b:start", "b:R"]);
    assert_eq!(tree.blackboard().get("x"), None);
}

#[test]
fn a_literal_given_to_a_subtree_is_a_number_or_boolean_and_keeps_its_spelling() {
    let call = |x| format!(r#"<Sub x="{x}" out="{{=}}"/>"#);
    let with = |code| format!(r#"<BehaviorTree ID="Sub"><Script code="out := {code}"/></BehaviorTree>"#);
    assert_eq!(out(&call("007"), &with("x + 1")), 8.into());
    assert_eq!(out(&call("007"), &with("'bay ' .. x")), "bay 007".into());
    assert_eq!(out(&call("False"), &with("x ? 1 : 2")), 2.into());
    assert_eq!(out(&call("{a: [1, 5]}"), &with("x.a[1]")), 5.into());
    assert_eq!(out(&call("json:[3, 4]"), &with("x[-1]")), 4.into());
}

#[test]
fn model_defaults_may_be_literals_references_or_empty() {
    let ports = r#"<input_port name="a" default="2"/><input_port name="b" default="{outer}"/>
                   <input_port name="c" default=""/><output_port name="unused"/><output_port name="r"/>"#;
    let more = sub("unused := 0; r := a + b + (isset(c) ? 100 : 0)", ports);
    assert_eq!(out(r#"<Sequence><Script code="outer := 5"/><Sub r="{out}"/></Sequence>"#, &more), 7.into());
}

#[test]
fn a_tree_run_directly_gets_its_defaults_unless_they_are_set() {
    let model = r#"<TreeNodesModel><SubTree ID="Main"><input_port name="a" default="2"/>
                   <input_port name="b" default="3"/></SubTree></TreeNodesModel>"#;
    let mut tree = Rig::new().tree_with(r#"<Script code="out := a * b"/>"#, model);
    tree.blackboard_mut().set("b", 10).unwrap();
    tree.tick().unwrap();
    assert_eq!(tree.blackboard().get("out"), Some(20.into()));
}

#[test]
fn a_remap_to_a_field_is_live() {
    let body = r#"<Sequence><SetBlackboard output_key="pose" value="{x: 1}"/><Script code="out := 0"/>
        <Repeat num_cycles="3"><Sequence><Sub x="{pose.x}" sum="{out}"/><Script code="pose.x *= 10"/></Sequence></Repeat></Sequence>"#;
    assert_eq!(out(body, r#"<BehaviorTree ID="Sub"><Script code="sum += x"/></BehaviorTree>"#), 111.into());
}

#[test]
fn a_dotted_key_is_its_own_entry_where_nothing_provides_its_head() {
    assert_eq!(
        out(
            r#"<Sequence><SetBlackboard output_key="arm.speed" value="fast"/>
                      <SetBlackboard output_key="out" value="{arm.speed}"/></Sequence>"#,
            ""
        ),
        "fast".into()
    );
}

#[test]
fn a_key_or_code_may_come_from_an_entry() {
    let body = r#"<Sequence><Script code="key := 'made'; code := 'out := made + 1'; n := 4"/>
                  <SetBlackboard output_key="{key}" value="{n}"/><Script code="{code}"/></Sequence>"#;
    assert_eq!(out(body, ""), 5.into());
}

#[test]
fn set_blackboard_keeps_a_number_a_number_and_unset_removes() {
    let body = r#"<Sequence><Script code="n := 1; s := 'a'; gone := 1"/><SetBlackboard output_key="n" value="5"/>
        <SetBlackboard output_key="s" value="b"/><UnsetBlackboard key="gone"/>
        <Script code="out := s .. (isset(gone) ? 'kept' : (n * 2 == 10 ? 'ok' : 'text'))"/></Sequence>"#;
    assert_eq!(out(body, ""), "bok".into());
}

#[test]
fn loops_take_literals_and_lists() {
    let sum = |tag, queue| {
        format!(
            r#"<Sequence><Script code="out := 0"/><SetBlackboard output_key="list" value="json:[4, 5]"/>
        <{tag} queue="{queue}" value="{{v}}"><Script code="out += v"/></{tag}></Sequence>"#
        )
    };
    assert_eq!(out(&sum("LoopInt", " 1; 2;3;"), ""), 6.into());
    assert_eq!(out(&sum("LoopBool", "True;0;true"), ""), 2.into());
    assert_eq!(out(&sum("LoopDouble", "{list}"), ""), 9.into());
}

#[test]
fn enums_work_in_scripts_and_switches() {
    let mut rig = Rig::new();
    rig.registry.constants([("RED", 1), ("GREEN", 2)]);
    let switch = r#"<Switch2 variable="{colour}" case_1="RED" case_2="GREEN">
        <Play name="red" seq="S"/><Play name="green" seq="S"/><Play name="other" seq="S"/></Switch2>"#;
    rig.expect(
        &format!(r#"<Sequence><Script code="colour := RED + 1"/>{switch}</Sequence>"#),
        &["green:S SUCCESS"],
    );
    rig.expect(switch, &["other:S SUCCESS"]);
}

#[test]
fn has_changed_takes_a_baseline_and_compares_values() {
    let mut tree = Rig::new().tree(r#"<HasChanged value="{goal}"/>"#);
    let answers = ["[1]", "[1]", "[2]", "[2.0]"].map(|json| {
        tree.blackboard_mut().set("goal", Value::from_json(json).unwrap()).unwrap();
        tree.tick().unwrap() == Status::Success
    });
    assert_eq!(answers, [false, false, true, false]);
}

#[test]
fn a_run_time_error_halts_the_tree_and_names_its_location() {
    let rig = Rig::new();
    let body = "<Parallel><Play name=\"a\" seq=\"R\"/>\n<Sub/></Parallel>";
    let mut tree = rig.tree_with(body, "\n<BehaviorTree ID=\"Sub\"><Sleep msec=\"{wait}\"/></BehaviorTree>");
    let fault = tree.tick().unwrap_err().to_string();
    assert_eq!(
        fault,
        "Sleep at test.xml:3:25 (in Sub at test.xml:2:2): port `msec`: the entry `wait` is not set"
    );
    assert_eq!(rig.take_log(), ["a:start", "a:R", "a:halt"]);
}

#[test]
fn set_blackboard_fails_on_an_unset_entry() {
    let body = r#"<Fallback><SetBlackboard output_key="out" value="{wish}"/>
                  <SetBlackboard output_key="out" value="default"/></Fallback>"#;
    assert_eq!(out(body, ""), "default".into());
}

#[test]
fn a_loop_over_an_unset_entry_is_an_error() {
    let mut tree = Rig::new().tree(r#"<LoopString queue="{stops}"><AlwaysSuccess/></LoopString>"#);
    assert_eq!(tree.tick().unwrap_err().reason, "port `queue`: the entry `stops` is not set");
}

#[test]
fn for_each_splits_a_long_string_once_and_again_when_it_changes() {
    let rig = Rig::new();
    let mut tree = rig.tree(r#"<ForEach items="{list}" item="{out}"><AlwaysSuccess/></ForEach>"#);
    tree.blackboard_mut().set("list", "a;".repeat(20_000)).unwrap();
    let started = Instant::now();
    for _ in 1..20_000 {
        assert_eq!(tree.tick().unwrap(), Status::Running);
        assert!(started.elapsed() < WATCHDOG, "a turn takes as long as the list is");
    }
    tree.blackboard_mut().set("list", "b;".repeat(20_000)).unwrap();
    assert_eq!(tree.tick().unwrap(), Status::Success);
    assert_eq!(tree.blackboard().get("out"), Some("b".into()));
}

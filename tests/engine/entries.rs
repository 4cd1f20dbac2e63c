//! Removing entries, indexing them, and naming them at run time.

use std::sync::Arc;

use bt_executor::tree::Event;
use bt_executor::value::{Field, RecordType, Type};
use bt_executor::{Status, Tree, Value};

use crate::rig::{Rig, finds, json, run, set};

/// A tree whose entry `msg` is a message with the field `data`, and whose other entries are those given.
fn tree(body: &str, entries: &str) -> Tree {
    let field = Field { name: "data".into(), ty: Type::Any, default: 1.into() };
    let ty =
        Arc::new(RecordType { name: "test/msg/One".into(), fields: vec![field], ..RecordType::default() });
    let mut tree = Rig::new().tree(body);
    tree.blackboard_mut().set("msg", ty.defaults()).unwrap();
    set(&mut tree, entries);
    tree
}

#[test]
fn unset_removes_a_field_of_a_map_or_an_item_of_a_list() {
    for (key, left) in [
        ("q.a", r#"{"b": {"c": 2}, "l": [1, 2, 3], "7": 0}"#),
        ("q.b.c", r#"{"a": 1, "b": {}, "l": [1, 2, 3], "7": 0}"#),
        ("@q.l[0]", r#"{"a": 1, "b": {"c": 2}, "l": [2, 3], "7": 0}"#),
        ("q.l[-1]", r#"{"a": 1, "b": {"c": 2}, "l": [1, 2], "7": 0}"#),
        ("q[7]", r#"{"a": 1, "b": {"c": 2}, "l": [1, 2, 3]}"#),
        ("q.absent.x", r#"{"a": 1, "b": {"c": 2}, "l": [1, 2, 3], "7": 0}"#),
    ] {
        for port in [key, "{name}"] {
            let body =
                format!(r#"<Sequence><Script code="copy := q"/><UnsetBlackboard key="{port}"/></Sequence>"#);
            let whole = r#"{"a": 1, "b": {"c": 2}, "l": [1, 2, 3], "7": 0}"#;
            let mut tree = tree(&body, &format!(r#"{{"name": "{key}", "q": {whole}}}"#));
            assert_eq!(run(&mut tree), Ok(Status::Success));
            assert_eq!(
                ["q", "copy"].map(|key| tree.blackboard().get(key).unwrap()),
                [json(left), json(whole)],
                "{key}"
            );
        }
    }
}

#[test]
fn unsetting_what_cannot_be_removed_is_an_error() {
    for (key, error) in [
        ("msg.data", "cannot remove `msg.data`: a test/msg/One always has all of its fields"),
        ("msg.dta", "has no field `dta`"),
        ("n.x", "5 has no `.x`"),
    ] {
        let reason = run(&mut tree(&format!("<UnsetBlackboard key='{key}'/>"), r#"{"n": 5}"#)).unwrap_err();
        assert!(reason.contains(error), "{reason}");
    }
}

#[test]
fn a_subtree_unsets_the_entry_that_its_caller_gave() {
    let more = r#"<BehaviorTree ID="Forget"><UnsetBlackboard key="x"/></BehaviorTree>"#;
    for (call, key) in [("<Forget x='{y}'/>", "y"), ("<Forget _autoremap='true'/>", "x")] {
        let mut tree = Rig::new().tree_with(call, more);
        tree.blackboard_mut().set(key, 1).unwrap();
        assert_eq!((run(&mut tree), tree.blackboard().get(key)), (Ok(Status::Success), None), "{call}");
    }
    let body = "<Sequence><SetBlackboard output_key='q' value='{a: 1}'/><Forget x='{q.a}'/></Sequence>";
    finds(body, more, &["remapped to the field `q.a`"]);
}

#[test]
fn a_switch_refuses_what_it_cannot_compare() {
    let switch =
        |ports: &str| format!("<Switch2 {ports}><AlwaysSuccess/><AlwaysSuccess/><AlwaysFailure/></Switch2>");
    let entries = r#"{"list": [1], "map": {"a": 1}, "id": 9007199254740993}"#;
    for (ports, error) in [
        (
            "variable='{msg}' case_1='1'",
            "port `variable`: a switch compares strings and numbers, and this is a test/msg/One",
        ),
        ("variable='{list}' case_1='1'", "this is a list of 1"),
        ("variable='1' case_1='{map}'", "port `case_1`: a switch compares"),
        ("variable='{msg.dta}' case_1='1'", "has no field `dta`; did you mean `data`?"),
    ] {
        let reason = run(&mut tree(&switch(ports), entries)).unwrap_err();
        assert!(reason.contains(error), "{reason}");
    }
    for (ports, status) in [
        ("variable='{msg.data}' case_1='1'", Status::Success),
        ("variable='{map.absent}' case_1='1'", Status::Failure),
        ("variable='{id}' case_1='9007199254740992'", Status::Failure),
        ("variable='{id}' case_1='9007199254740993'", Status::Success),
    ] {
        assert_eq!(run(&mut tree(&switch(ports), entries)), Ok(status), "{ports}");
    }
}

#[test]
fn a_misspelt_field_does_not_count_as_unset() {
    for body in ["<HasChanged value='{msg.dta}'/>", "<SetBlackboard output_key='x' value='{msg.dta}'/>"] {
        assert!(run(&mut tree(body, "{}")).unwrap_err().contains("has no field `dta`"), "{body}");
    }
}

#[test]
fn a_map_takes_a_number_as_a_name_and_a_list_takes_a_string_as_a_number() {
    let more = r#"<BehaviorTree ID="Find">
        <Script code="@out := isset(@rooms[room]) ? @rooms[room] : 'absent'; @rooms[room] := 'visited'"/></BehaviorTree>"#;
    let rooms = r#"{"rooms": {"101": "a", "007": "b", "7": "c", "1.5": "d", "true": "e", "-1": "f"}}"#;
    for (room, expected) in
        [("101", "a"), ("007", "b"), ("7", "c"), ("1.5", "d"), ("true", "e"), ("-1", "f"), ("8", "absent")]
    {
        let mut tree = Rig::new().tree_with(&format!("<Find room='{room}'/>"), more);
        set(&mut tree, rooms);
        assert_eq!(
            (run(&mut tree), tree.blackboard().get("out")),
            (Ok(Status::Success), Some(expected.into()))
        );
        let rooms = tree.blackboard().get("rooms").unwrap();
        assert_eq!(rooms.as_record().unwrap().get(room), Some(&"visited".into()));
    }
    for (code, expected) in
        [("rooms[101]", "a"), ("rooms[100 + 1]", "a"), ("list[i]", "y"), ("nested[i][101]", "z")]
    {
        let entries = r#"{"rooms": {"101": "a"}, "list": ["x", "y"], "i": "1", "nested": [0, {"101": "z"}]}"#;
        let mut tree = tree(&format!("<Script code='out := {code}'/>"), entries);
        assert_eq!(
            (run(&mut tree), tree.blackboard().get("out")),
            (Ok(Status::Success), Some(expected.into()))
        );
    }
}

#[test]
fn entries_named_at_run_time_keep_their_values_and_names_while_others_come_and_go() {
    let mut tree = tree(
        r#"<Sequence>
             <Script code="n += 1; new := 'k' .. str(n); old := 'k' .. str(n - 3)"/>
             <SetBlackboard output_key="{new}" value="{n}"/>
             <UnsetBlackboard key="{old}" _skipIf="n == 13"/>
           </Sequence>"#,
        r#"{"n": 0}"#,
    );
    tree.record(true);
    let mut writes = Vec::new();
    for n in 1..=100 {
        tree.tick().unwrap();
        // Events that wait for several ticks must keep their names too.
        if n % 5 == 0 {
            for event in std::mem::take(tree.events().unwrap()) {
                if let Event::Write { slot, value: Some(value) } = event
                    && let Some(number) = tree.blackboard().name(slot).strip_prefix('k')
                {
                    writes.push((Value::from_literal(number), value));
                }
            }
        }
    }
    assert_eq!(writes, (1..=100).map(|n| (n.into(), n.into())).collect::<Vec<_>>());
    let left: Vec<_> = (0..=100).filter_map(|n| tree.blackboard().get(&format!("k{n}"))).collect();
    assert_eq!(left, [10, 98, 99, 100].map(Value::from));
}

#[test]
fn a_field_is_updated_only_by_a_write_that_reaches_it() {
    for (write, is_updated) in [
        ("q.b := 2", false),
        ("q.a.y := 2", false),
        ("q.a.x := 1", true),
        ("q.a := q.a", true),
        ("q := q", true),
    ] {
        let watch = r#"<WasEntryUpdated entry="q.a.x"/>"#;
        let mut tree = tree(
            &format!(r#"<Sequence><Script code="{write}"/>{watch}</Sequence>"#),
            r#"{"q": {"a": {"x": 1, "y": 1}, "b": 1}}"#,
        );
        assert_eq!(run(&mut tree), Ok(Status::Success));
        assert_eq!(run(&mut tree) == Ok(Status::Success), is_updated, "{write}");
    }
}

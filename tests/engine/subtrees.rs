//! The ports of a call, and the callers that an error names.

use bt_executor::{Status, Value};

use crate::rig::{Rig, finds, run, set};

const DRIVE: &str = r#"<BehaviorTree ID="Drive">
      <Script code="@out := str(speed) .. (isset(planner) ? '/' .. planner : '') .. '/' .. goal; code := 0"/>
    </BehaviorTree>
    <TreeNodesModel><SubTree ID="Drive">
      <input_port name="goal"/><input_port name="speed" default="0.5"/>
      <input_port name="planner" default=""/><output_port name="code"/>
    </SubTree></TreeNodesModel>"#;

fn drive(call: &str, key: &str) -> Option<Value> {
    let mut tree = Rig::new().tree_with(call, DRIVE);
    set(&mut tree, r#"{"goal": "outer", "speed": 2}"#);
    assert_eq!(run(&mut tree), Ok(Status::Success));
    tree.blackboard().get(key)
}

#[test]
fn a_blank_port_is_left_out() {
    for (call, expected) in [
        (r#"<Drive goal="a" speed="" planner="" code=""/>"#, "0.5/a"),
        (r#"<SubTree ID="Drive" goal="a" speed="" planner="" _autoremap=""/>"#, "0.5/a"),
        (r#"<SubTree ID="Drive" goal="" speed="" _autoremap="true"/>"#, "2/outer"),
        (r#"<Drive goal="a" planner='json:""'/>"#, "0.5//a"),
    ] {
        assert_eq!(drive(call, "out"), Some(expected.into()), "{call}");
    }
    finds(r#"<Drive goal=""/>"#, DRIVE, &["`Drive` needs the port `goal`", "the entry `goal` is read"]);
}

#[test]
fn an_output_without_braces_is_still_written() {
    let call = r#"<Drive goal="a" code="why"/>"#;
    assert_eq!(drive(call, "why"), Some(0.into()));
    finds(call, DRIVE, &["an output needs braces; it is read as `{why}`"]);
}

#[test]
fn a_port_that_the_subtree_never_uses_is_a_warning() {
    let unused = "Warning test.xml:1:105: `Drive` does not use the port `sped`, so it has no effect";
    finds(r#"<SubTree ID="Drive" goal="a" sped="0.1" blank=""/>"#, DRIVE, &[unused]);
    for inner in [
        "<Drive _autoremap='true' speed='1' planner='p'/>",
        "<Drive goal='{goal}'/>",
        "<Script code='{@text}'/>",
    ] {
        let body = "<Sequence><Script code='text := 1'/><Outer goal='a'/></Sequence>";
        finds(body, &format!("<BehaviorTree ID='Outer'>{inner}</BehaviorTree>{DRIVE}"), &[]);
    }
}

fn nested(leaf: &str) -> String {
    format!(
        "\n<BehaviorTree ID='Outer'><Inner/></BehaviorTree>\n<BehaviorTree ID='Inner'>{leaf}</BehaviorTree>"
    )
}

#[test]
fn an_error_at_load_names_every_caller() {
    let (more, callers) = (nested("<Sleep msec='x'/>"), "called from test.xml:3:27, from test.xml:2:2");
    finds("\n<Outer/>", &more, &[callers]);
}

#[test]
fn an_error_at_run_time_names_every_caller() {
    let error = run(&mut Rig::new().tree_with("\n<Outer/>", &nested("<Sleep msec='{x}'/>"))).unwrap_err();
    let place = "Sleep at test.xml:4:27 (in Inner at test.xml:3:27, in Outer at test.xml:2:2): ";
    assert!(error.starts_with(place), "{error}");
}

#[test]
fn a_long_chain_of_callers_is_shown_by_its_ends() {
    let chain: String =
        (0..20).map(|n| format!("<BehaviorTree ID='T{n}'><T{}/></BehaviorTree>", n + 1)).collect();
    let more = format!("{chain}<BehaviorTree ID='T20'><Sleep msec='{{x}}'/></BehaviorTree>");
    let error = run(&mut Rig::new().tree_with("<T0/>", &more)).unwrap_err();
    assert!(
        error.contains("(in T20 ") && error.contains("..., in T3 ") && error.contains("in T0 "),
        "{error}"
    );
    assert_eq!(error.matches("in T").count(), 8);
}

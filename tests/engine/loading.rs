//! What the builder refuses, and what it warns of.

use bt_executor::Status;
use bt_executor::tree::MAX_DEPTH;

use crate::rig::{Rig, finds};

#[test]
fn every_error_is_found_at_once() {
    let body = r#"<Sequence><Slep msec="1"/><Sleep msecs="1"/><Sleep msec="1.5s"/><Inverter/>
        <IfThenElse><AlwaysSuccess/></IfThenElse><AlwaysSuccess _skipIf="1 +"/><SubTree ID="Mian"/></Sequence>"#;
    finds(
        body,
        "",
        &[
            "there is no node type or tree `Slep`; did you mean `Sleep`?",
            "`Sleep` needs the port `msec`",
            "`Sleep` has no port `msecs`; did you mean `msec`?",
            "found the string \"1.5s\"",
            "`Inverter` must have exactly one child, but has 0",
            "`IfThenElse` must have 2 to 3 children, but has 1",
            "Error test.xml:2:65: `_skipIf` of `AlwaysSuccess`",
            "there is no tree `Mian`; did you mean `Main`?",
        ],
    );
}

#[test]
fn likely_mistakes_are_warnings() {
    let body = r#"<Sequence _skipif="1" _uid="4"><Script code="speed := 1"/><ScriptCondition code="sped > 0 || isset(x)"/>
        <Parallel success_count="2"><AlwaysSuccess/></Parallel></Sequence>"#;
    finds(
        body,
        "",
        &[
            "`_skipif` is not a condition, and does nothing; did you mean `_skipIf`?",
            "a threshold of 2 can never be reached",
            "the entry `sped` is read, but nothing in the tree writes it; did you mean `speed`?",
        ],
    );
    Rig::new().tree(body);
}

#[test]
fn editors_empty_ports_and_padded_literals_are_accepted() {
    finds(
        r#"<Parallel success_count="" failure_count=" 1 " _skipIf=""><RunOnce then_skip="True"><Sleep msec=" 5"/></RunOnce></Parallel>"#,
        "",
        &[],
    );
}

#[test]
fn a_tree_used_as_a_tag_is_checked_against_its_model_once() {
    let more = r#"<BehaviorTree ID="Dock"><Sleep msec="x"/></BehaviorTree>
        <TreeNodesModel><SubTree ID="Dock"><input_port name="station"/></SubTree></TreeNodesModel>"#;
    finds(
        r#"<Sequence><Dock staton="A"/><Dock station="B"/></Sequence>"#,
        more,
        &[
            "`Dock` has no port `staton`; did you mean `station`?",
            "`Dock` needs the port `station`",
            "`msec` of `Sleep`",
        ],
    );
}

#[test]
fn a_remap_to_a_field_is_read_only() {
    let body = r#"<Sequence><SetBlackboard output_key="pose" value="{x: 1}"/><Sub x="{pose.x}"/></Sequence>"#;
    finds(
        body,
        r#"<BehaviorTree ID="Sub"><Script code="x := 2"/></BehaviorTree>"#,
        &["remapped to the field `pose.x`"],
    );
}

fn trees(count: usize, body: impl Fn(usize) -> String) -> String {
    let calls = (0..count).map(|n| format!("<BehaviorTree ID=\"T{n}\">{}</BehaviorTree>", body(n + 1)));
    calls.chain([format!("<BehaviorTree ID=\"T{count}\"><Play seq=\"R\"/></BehaviorTree>")]).collect()
}

#[test]
fn cycles_chains_and_doublings_are_refused() {
    finds("<T0/>", &trees(2, |n| format!("<T{}/>", n % 2)), &["the tree `T0` calls itself: T0 -> T1 -> T0"]);
    finds("<Main/>", "", &["the tree `Main` calls itself: Main -> Main"]);
    finds("<T0/>", &trees(10_000, |n| format!("<T{n}/>")), &["more than 512 levels deep"]);
    finds("<T0/>", &trees(300, |n| format!("<Inverter><T{n}/></Inverter>")), &["more than 512 levels deep"]);
    finds(
        "<T0/>",
        &trees(40, |n| format!("<Sequence><T{n}/><T{n}/></Sequence>")),
        &["more than 1000000 nodes"],
    );
}

#[test]
fn the_deepest_tree_fits_a_default_stack() {
    let mut tree =
        Rig::new().tree_with("<T0/>", &trees(MAX_DEPTH - 2, |n| format!("<T{n} _while=\"true\"/>")));
    assert_eq!(tree.tick().unwrap(), Status::Running);
    tree.halt().unwrap();
}

#[test]
fn an_empty_script_succeeds_with_a_warning() {
    let body = r#"<Script code=""/>"#;
    finds(body, "", &["the script is empty, and does nothing"]);
    Rig::new().expect(body, &["SUCCESS"]);
}

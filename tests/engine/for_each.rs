//! `ForEach`: skipped items, its index, and a second entry.

use bt_executor::{Status, Tree};

use crate::rig::{Rig, json, run, set};

/// A loop that joins the items that it visits in `seen`, and fails at a negative one.
fn visitor(attributes: &str, entries: &str) -> Tree {
    let mut tree = Rig::new().tree(&format!(
        r#"<ForEach items="{{list}}" item="{{x}}" {attributes}>
             <ScriptCondition code="seen += ' ' .. str(x); x >= 0"/></ForEach>"#
    ));
    set(&mut tree, r#"{"seen": ""}"#);
    set(&mut tree, entries);
    tree
}

fn seen(tree: &Tree) -> String {
    tree.blackboard().get("seen").unwrap().to_string().trim().into()
}

#[test]
fn a_skipped_item_does_not_end_the_loop() {
    for (items, best) in [("[0.7,0.4,0.9]", 0.9), ("[-1,2,1]", 2.0), ("[3,2,1]", 3.0), ("9;10;2", 10.0)] {
        let mut tree = Rig::new().tree(&format!(
            r#"<ForEach items="{items}" item="{{s}}"><Script code="best := s" _skipIf="s <= best"/></ForEach>"#
        ));
        set(&mut tree, r#"{"best": 0}"#);
        assert_eq!((run(&mut tree), tree.blackboard().get("best")), (Ok(Status::Success), Some(best.into())));
    }
}

#[test]
fn a_skipped_item_takes_no_tick_and_only_a_loop_of_skips_is_skipped() {
    let each = |seq| format!(r#"<ForEach items="[1, 2, 3]"><Play name="a" seq="{seq}"/></ForEach>"#);
    let rig = Rig::new();
    rig.expect(&each("K"), &["a:K a:K a:K SKIPPED"; 2]);
    rig.expect(&each("KSK"), &["a:K a:S RUNNING", "a:K SUCCESS", "a:K a:S RUNNING"]);
    rig.expect(&each("KF"), &["a:K a:F FAILURE"; 2]);
    rig.expect(&each("RKSS"), &["a:R RUNNING", "a:K a:S RUNNING", "a:S SUCCESS"]);
    rig.expect(r#"<ForEach items="[]"><Play name="a" seq="F"/></ForEach>"#, &["SUCCESS"]);
}

#[test]
fn a_long_run_of_skips_ends_its_tick() {
    let mut tree = Rig::new().tree(r#"<ForEach items="{list}"><AlwaysSuccess _skipIf="true"/></ForEach>"#);
    tree.blackboard_mut().set("list", "a;".repeat(2500)).unwrap();
    let ticks = [(); 3].map(|()| tree.tick().unwrap());
    assert_eq!(ticks, [Status::Running, Status::Running, Status::Skipped]);
}

#[test]
fn without_an_entry_as_index_it_starts_over_after_a_failure_or_a_halt() {
    for index in ["", r#"index="""#, r#"index="0""#] {
        let mut tree = visitor(index, r#"{"list": [1, 2, -1]}"#);
        assert_eq!(run(&mut tree), Ok(Status::Failure));
        set(&mut tree, r#"{"list": [-5, -6]}"#);
        assert_eq!(run(&mut tree), Ok(Status::Failure));
        set(&mut tree, r#"{"list": [7, 8]}"#);
        assert_eq!(tree.tick().unwrap(), Status::Running);
        tree.halt().unwrap();
        assert_eq!((run(&mut tree), seen(&tree)), (Ok(Status::Success), "1 2 -1 -5 7 7 8".into()), "{index}");
    }
}

#[test]
fn a_literal_index_is_where_each_entry_starts() {
    let mut tree = visitor(r#"index="1""#, r#"{"list": [1, 2, 3]}"#);
    assert_eq!([run(&mut tree), run(&mut tree)], [Ok(Status::Success), Ok(Status::Success)]);
    assert_eq!(seen(&tree), "2 3 2 3");
}

#[test]
fn an_index_port_that_the_caller_left_out_does_not_resume() {
    let more = r#"<BehaviorTree ID="Each"><ForEach items="[1, 2]" index="{at}" item="{@x}"><Play seq="SF"/></ForEach>
        </BehaviorTree><TreeNodesModel><SubTree ID="Each"><inout_port name="at" default=""/></SubTree></TreeNodesModel>"#;
    let mut tree = Rig::new().tree_with("<Each/>", more);
    assert_eq!(run(&mut tree), Ok(Status::Failure));
    tree.tick().unwrap();
    assert_eq!(tree.blackboard().get("x"), Some(1.into()));
}

#[test]
fn with_an_entry_as_index_it_resumes_at_the_item_that_was_halted_or_failed() {
    let mut tree = Rig::new()
        .tree(r#"<ForEach items="[x, y, z]" item="{at}" index="{i}"><Play seq="SRFSS"/></ForEach>"#);
    let ticks = [false, true, false, false, false, false].map(|halt| {
        let status = tree.tick().unwrap();
        if halt {
            tree.halt().unwrap();
        }
        format!("{} {status}", tree.blackboard().get("at").unwrap())
    });
    assert_eq!(ticks, ["x RUNNING", "y RUNNING", "y FAILURE", "y RUNNING", "z SUCCESS", "x RUNNING"]);
}

#[test]
fn an_index_past_the_end_is_an_error() {
    let mut tree = visitor(r#"index="{i}""#, r#"{"list": [1, 2, -1]}"#);
    assert_eq!(run(&mut tree), Ok(Status::Failure));
    set(&mut tree, r#"{"list": [-5, -6]}"#);
    assert!(
        run(&mut tree).unwrap_err().ends_with("the index 2 is past the end of `items`, which is a list of 2")
    );

    assert!(run(&mut visitor(r#"index="3""#, r#"{"list": [1]}"#)).unwrap_err().contains("past the end"));
    assert!(
        run(&mut visitor(r#"index="{i}""#, r#"{"list": [], "i": 1}"#)).unwrap_err().contains("past the end")
    );
}

#[test]
fn a_list_that_loses_items_has_none_skipped_and_an_emptied_one_ends_the_loop() {
    for (left, visited) in [("[2, 3]", "1 2 3"), ("[4]", "1 2 3"), ("[]", "1")] {
        let mut tree = visitor("", r#"{"list": [1, 2, 3]}"#);
        tree.tick().unwrap();
        set(&mut tree, &format!(r#"{{"list": {left}}}"#));
        assert_eq!((run(&mut tree), seen(&tree)), (Ok(Status::Success), visited.into()), "{left}");
    }
}

#[test]
fn what_the_child_writes_to_the_index_or_the_list_counts() {
    for (code, expected) in [("i = x == 1 ? 2 : i", "13"), ("list := x == 3 ? longer : list", "1234")] {
        let mut tree = Rig::new().tree(&format!(
            r#"<ForEach items="{{list}}" item="{{x}}" index="{{i}}"><Script code="seen += str(x); {code}"/></ForEach>"#
        ));
        set(&mut tree, r#"{"seen": "", "list": [1, 2, 3], "longer": [1, 2, 3, 4]}"#);
        assert_eq!((run(&mut tree), seen(&tree)), (Ok(Status::Success), expected.into()));
    }
}

#[test]
fn a_pause_repeats_only_the_current_item() {
    let rig = Rig::new();
    let mut tree = rig.tree(r#"<ForEach items="[1, 2]" item="{x}"><Play name="a" seq="SRS"/></ForEach>"#);
    assert_eq!([(); 2].map(|()| rig.tick(&mut tree)), ["a:S RUNNING", "a:R RUNNING"]);
    tree.pause().unwrap();
    assert_eq!(
        (rig.tick(&mut tree), tree.blackboard().get("x")),
        ("a:halt a:S SUCCESS".into(), Some(json("2")))
    );
}

#[test]
fn an_item_of_a_string_is_a_number_and_keeps_its_spelling() {
    let mut tree = Rig::new()
        .tree(r#"<ForEach items="007;0.5" item="{x}"><Script code="seen += '/' + x + ':' .. str(x + x)"/></ForEach>"#);
    set(&mut tree, r#"{"seen": ""}"#);
    assert_eq!((run(&mut tree), seen(&tree)), (Ok(Status::Success), "/007:14/0.5:1".into()));
}

#[test]
fn an_item_finds_its_key_in_a_map() {
    let look_up = r#"<Script code="seen += isset(map[x]) ? map[x] : '-'"/>"#;
    for (open, expected) in [
        ("ForEach item='{x}' items='101; 102 ; hall;103'", "abh-"),
        ("ForEach item='{x}' items='101.0;1.02e2;101.5;2.0;0101'", "ab-f-"),
        ("ForEach item='{x}' items='[102.0, 2]'", "bi"),
        ("LoopString value='{x}' queue='101; 102;102.0'", "abb"),
    ] {
        let mut tree = Rig::new().tree(&format!("<{open}>{look_up}</{}>", open.split(' ').next().unwrap()));
        set(&mut tree, r#"{"seen": "", "map": {"101": "a", "102": "b", "hall": "h", "2.0": "f", "2": "i"}}"#);
        assert_eq!((run(&mut tree), seen(&tree)), (Ok(Status::Success), expected.into()), "{open}");
    }
}

//! What the commands make of a tree that has a `<Child/>`.

use super::{Folder, file, tree};

const TIMES: &str = "<Repeat num_cycles='{count}'><Child/></Repeat>";
/// As an editor saves it.
const MODEL: &str = "<TreeNodesModel><Action ID='Child'/>
    <Decorator ID='Times'><input_port name='count' default='2'/></Decorator></TreeNodesModel>";

fn project(main: &str, scenario: &str) -> Folder {
    let xml = file(&(tree("Main", main) + &tree("Times", TIMES) + MODEL));
    Folder::new(&[("t.xml", &xml), ("s.yaml", &format!("trees: t.xml\ntree: Main\n{scenario}"))])
}

#[test]
fn a_decorator_is_no_finding_but_cannot_run_by_itself() {
    for main in ["<Times><AlwaysSuccess/></Times>", "<AlwaysSuccess/>"] {
        let folder = project(main, "");
        assert_eq!(folder.bt("check t.xml").text.trim(), "2 trees in 1 file: 0 errors, 0 warnings");
        folder.bt("run t.xml --tree Times").expect(1, &["is a decorator and cannot run by itself"]);
    }
    let times = tree("Times", TIMES) + MODEL;
    for xml in [
        format!("<root BTCPP_format='4' main_tree_to_execute='Times'>{times}</root>"),
        file(&format!("<BehaviorTree ID='Main' _cleanup='Times'><AlwaysSuccess/></BehaviorTree>{times}")),
    ] {
        Folder::new(&[("t.xml", &xml)]).bt("check t.xml").expect(1, &["cannot run by itself"]);
    }
}

#[test]
fn the_model_has_it_as_a_decorator_with_its_ports() {
    let parts = [r#"<Action ID="Child"/>"#, r#"<Decorator ID="Times">"#, r#"name="count" default="2""#];
    project("<AlwaysSuccess/>", "").bt("model t.xml").expect(0, &parts);
}

#[test]
fn the_child_or_the_whole_call_can_be_mocked() {
    let main = "<Times><Work/></Times>";
    let scenario =
        "mocks: {name: '*', delay: 50min}\nexpect: {outcome: SUCCESS, calls: [{name: Work, times: 2}]}";
    let printed = project(main, scenario).bt("test s.yaml");
    assert!(!printed.expect(0, &["(1h 40m"]).text.contains("slow"), "no time was skipped");
    let scenario = "mocks: {name: Times, outcome: FAILURE}\nexpect: {outcome: FAILURE, calls: [Times]}";
    project(main, scenario).bt("test s.yaml").expect(0, &[]);
}

#[test]
fn a_leaf_of_the_users_that_is_named_child_can_be_mocked() {
    super::test("<Child/>", "mocks: {name: Child}\nexpect: {outcome: SUCCESS, calls: [Child]}")
        .expect(0, &[]);
}

#[test]
fn coverage_names_the_unreached_part_of_a_child() {
    let main = "<Times><Fallback><AlwaysSuccess/><Sleep msec='1'/></Fallback></Times>";
    project(main, "expect: {outcome: SUCCESS}").bt("test s.yaml").expect(0, &["Sleep at t.xml:2", "5 of 6"]);
}

#[test]
fn time_is_skipped_below_a_decorator() {
    let main = "<Times><Sleep msec='1800000'/></Times>";
    let printed = project(main, "expect: {outcome: SUCCESS}").bt("test s.yaml");
    assert!(!printed.expect(0, &["(1h"]).text.contains("slow"), "{}", printed.text);
}

//! Trees that are decorators, with `<Child/>`.

use bt_executor::{Builder, Status};

use crate::rig::{Rig, finds, library, run};

const TWICE: &str = "\n<BehaviorTree ID='Twice'><Repeat num_cycles='2'><Child/></Repeat></BehaviorTree>";
const BOTH: &str = "\n<BehaviorTree ID='Both'><Sequence><Child/><Child/></Sequence></BehaviorTree>";
const COUNT: &str = "<Script code='n += 1'/>";

/// The main tree's `n` after a run of `body`.
#[track_caller]
fn count(body: &str, more: &str) -> i64 {
    let mut tree = Rig::new().tree_with(&format!("<Sequence><Script code='n := 0'/>{body}</Sequence>"), more);
    assert_eq!(run(&mut tree), Ok(Status::Success));
    tree.blackboard().get("n").unwrap().to_string().parse().unwrap()
}

#[test]
fn a_child_can_be_nested_copied_and_passed_on() {
    let four = "<BehaviorTree ID='Four'><Twice><Both><Child/></Both></Twice></BehaviorTree>";
    for (body, expected) in [
        (format!("<Twice>{COUNT}</Twice>"), 2),
        (format!("<SubTree ID='Twice'>{COUNT}</SubTree>"), 2),
        (format!("<Decorator ID='Both'>{COUNT}</Decorator>"), 2),
        (format!("<Twice><Twice><Twice>{COUNT}</Twice></Twice></Twice>"), 8),
        (format!("<Four><Four>{COUNT}</Four></Four>"), 16),
    ] {
        assert_eq!(count(&body, &[TWICE, BOTH, four].concat()), expected, "{body}");
    }
}

#[test]
fn a_child_has_the_entries_of_the_place_where_it_is_written() {
    let more = "<BehaviorTree ID='Times'><Sequence><Script code='n := 100'/>
          <Repeat num_cycles='{count}'><Child _skipIf='n != 100'/></Repeat></Sequence></BehaviorTree>
        <BehaviorTree ID='Add'><Times count='3'><Script code='sum += step'/></Times></BehaviorTree>";
    assert_eq!(count(&format!("<Times count='5'>{COUNT}</Times>"), more), 5);
    assert_eq!(count("<Add sum='{n}' step='7'/>", more), 21);
    finds("<Times count='5'><Sleep msec='{count}'/></Times>", more, &["`count` is read"]);
}

#[test]
fn a_halt_reaches_the_child() {
    let rig = Rig::new();
    let mut tree = rig.tree_with("<Twice><Play name='a' seq='R'/></Twice>", TWICE);
    assert_eq!(rig.tick(&mut tree), "a:R RUNNING");
    tree.halt().unwrap();
    assert_eq!(rig.take_log(), ["a:halt"]);
}

#[test]
fn a_failure_or_an_error_of_the_child_is_at_its_own_place() {
    let mut tree = Rig::new().tree_with("<Twice>\n<AlwaysFailure/></Twice>", TWICE);
    assert_eq!(run(&mut tree), Ok(Status::Failure));
    assert_eq!(tree.failure().unwrap().node().to_string(), "AlwaysFailure at test.xml:2:2");
    let findings = Rig::new().findings("<Both>\n<Sleep msec='x'/></Both>", BOTH);
    assert!(findings.starts_with("Error test.xml:2:8") && !findings.contains("called from"), "{findings}");
    assert_eq!(findings.lines().count(), 1);
}

#[test]
fn the_number_of_children_is_checked_at_the_call() {
    let more = format!("{TWICE}{BOTH}<BehaviorTree ID='Plain'><AlwaysSuccess/></BehaviorTree>");
    finds(
        "\n<Both/>",
        &more,
        &["Error test.xml:2:2: `Both` has a `<Child/>`, so it must have exactly one child"],
    );
    finds("<Twice><Plain/><Plain/></Twice>", &more, &["`Twice` must have exactly one child, but has 2"]);
    finds("<Plain><Plain/></Plain>", &more, &["`Plain` must have no children, but has 1"]);
    finds(
        "<Twice><Child/></Twice>",
        &more,
        &["`Main` has a `<Child/>`, so it is a decorator and cannot run"],
    );
}

#[test]
fn a_cycle_through_a_child_and_too_many_copies_are_refused() {
    let again = format!("{TWICE}<BehaviorTree ID='Again'><Twice><Again/></Twice></BehaviorTree>");
    finds("<Again/>", &again, &["calls itself: Again -> Again"]);
    finds("<Twice><Main/></Twice>", TWICE, &["calls itself: Main -> Main"]);
    let nest = |tag: &str, levels, leaf: &str| {
        format!("<{tag}>").repeat(levels) + leaf + &format!("</{tag}>").repeat(levels)
    };
    let wide = format!("<Sequence>{}</Sequence>", "<AlwaysSuccess/>".repeat(2000));
    finds(&nest("Both", 200, "<AlwaysSuccess/>"), BOTH, &["more than 1000000 nodes"]);
    finds(&nest("Both", 10, &wide), BOTH, &["more than 1000000 nodes"]);
    finds(&nest("Twice", 200, "<AlwaysSuccess/>"), TWICE, &["more than 512 levels deep"]);
}

#[test]
fn a_node_or_a_tree_that_is_named_child_keeps_its_meaning() {
    let own = "<BehaviorTree ID='Child'><Script code='@n += 10'/></BehaviorTree>";
    assert_eq!(count("<Twice/>", &format!("{TWICE}{own}")), 20);
    let call = "<Twice><AlwaysSuccess/></Twice>";
    finds(call, &format!("{TWICE}{own}"), &["or a tree is named `Child`", "`n` is read"]);

    let mut rig = Rig::new();
    let unknown = library("<Sequence><Child/><Child age='3'/></Sequence>", "");
    let builder = Builder::new(&rig.registry, &unknown).allow_unknown(true);
    assert!(builder.build(&unknown.main_tree().unwrap()).is_ok());
    rig.registry.condition("Child", |_| |_| Ok(false));
    assert_eq!(run(&mut rig.tree_with("<Twice/>", TWICE)), Ok(Status::Failure));
}

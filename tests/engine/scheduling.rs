//! Runs side by side, and the order of those that wait for resources.

use bt_executor::Library;
use bt_executor::runner::{BusyPolicy, MAX_RUNS, Request, RunSelection, Settings};

use crate::rig::{Rig, ms};
use crate::robot::Robot;

const TREES: &str = r#"<root BTCPP_format="4">
  <BehaviorTree ID="All"><Play seq="R"/></BehaviorTree>
  <BehaviorTree ID="Base" _resources="base"><Play seq="R"/></BehaviorTree>
  <BehaviorTree ID="Arm" _resources="arm"><Play seq="R"/></BehaviorTree>
  <BehaviorTree ID="Both" _resources="base;arm"><Play seq="R"/></BehaviorTree>
  <BehaviorTree ID="Free" _resources=""><Play seq="R"/></BehaviorTree>
  <BehaviorTree ID="CallsArm" _resources="base"><Sequence><Arm/><All/></Sequence></BehaviorTree>
  <BehaviorTree ID="Quick" _resources="base"><AlwaysSuccess/></BehaviorTree>
  <BehaviorTree ID="Broken" _resources=""><Script code="a := missing"/></BehaviorTree>
</root>"#;

#[test]
fn runs_with_no_resource_in_common_go_on_together() {
    let robot = Robot::new(TREES);
    for tree in ["Base", "Arm", "Free", "Free", "Both", "All"] {
        robot.start(tree, tree, BusyPolicy::Reject, 0);
    }
    assert_eq!(robot.runs(), "Base:running Arm:running Free:running Free:running");
    assert_eq!(robot.next_end(), "Both Both: REFUSED: busy: `Base` is running for Base");
    assert_eq!(robot.next_end(), "All All: REFUSED: busy: `Base` is running for Base");
    assert_eq!(robot.halt(None).unwrap(), "Base: HALTED\nArm: HALTED\nFree: HALTED\nFree: HALTED");
}

#[test]
fn a_run_also_holds_what_its_subtrees_name() {
    let robot = Robot::new(TREES);
    robot.queue("a", "CallsArm");
    robot.queue("b", "Arm");
    assert_eq!(robot.runs(), "a:running b:queued");
    assert_eq!(robot.runner.runs()[0].resources.to_string(), "arm;base");
}

#[test]
fn the_queue_goes_by_priority_and_then_by_arrival() {
    let robot = Robot::new(TREES);
    let holder = robot.queue("holder", "Base");
    for (origin, priority) in [("a", 0), ("b", 5), ("c", -1), ("d", 5), ("e", 0)] {
        robot.start(origin, "Quick", BusyPolicy::Queue, priority);
    }
    assert_eq!(robot.runs(), "holder:running b:queued d:queued a:queued e:queued c:queued");
    robot.halt(Some(holder)).unwrap();
    robot.next_end();
    let order = [(); 5].map(|()| robot.next_end());
    assert_eq!(order, ["b", "d", "a", "e", "c"].map(|origin| format!("{origin} Quick: SUCCESS")));
}

#[test]
fn a_free_resource_is_kept_for_the_request_that_has_waited_for_it() {
    let robot = Robot::new(TREES);
    let holder = robot.queue("holder", "Base");
    let both = robot.queue("both", "Both");
    robot.queue("later", "Arm");
    for policy in [BusyPolicy::Reject, BusyPolicy::Preempt] {
        robot.start("impatient", "Arm", policy, 0);
        assert!(robot.next_end().ends_with("REFUSED: busy: `Both` is queued for both, and goes first"));
    }
    let urgent = robot.start("urgent", "Arm", BusyPolicy::Queue, 1);
    assert_eq!(robot.runs(), "holder:running urgent:running both:queued later:queued");
    robot.halt(Some(urgent)).unwrap();
    assert_eq!(robot.runs(), "holder:running both:queued later:queued");
    assert_eq!(robot.halt(Some(both)).unwrap(), "that run was halted before it began");
    assert_eq!(robot.runs(), "holder:running later:running");
    assert_eq!(robot.halt(Some(holder)).unwrap(), "Base: HALTED");
}

#[test]
fn a_preemption_displaces_all_its_rivals_or_none() {
    let robot = Robot::new(TREES);
    robot.queue("base", "Base");
    robot.start("arm", "Arm", BusyPolicy::Queue, 2);
    robot.queue("free", "Free");
    robot.start("next", "Base", BusyPolicy::Queue, 2);
    robot.start("weak", "Both", BusyPolicy::Preempt, 1);
    assert!(robot.next_end().ends_with("`Arm` is running for arm, with a higher priority"));
    assert_eq!(robot.runs(), "base:running arm:running free:running next:queued");
    robot.start("equal", "Both", BusyPolicy::Preempt, 2);
    assert_eq!(robot.runs(), "free:running equal:running next:queued");
    assert_eq!(robot.next_end(), "base Base: PREEMPTED: preempted by equal");
}

#[test]
fn a_full_queue_and_too_many_runs_refuse_with_the_reason() {
    let robot = Robot::new(TREES);
    robot.runner.configure(Settings { max_queued: 2, ..Settings::default() });
    for origin in ["a", "b", "c", "d"] {
        robot.queue(origin, "Base");
    }
    assert_eq!(robot.next_end(), "d Base: REFUSED: busy: the queue is full, with 2 requests (`max_queued`)");
    for _ in 0..MAX_RUNS {
        robot.start("many", "Free", BusyPolicy::Reject, 0);
    }
    assert_eq!(robot.next_end(), "many Free: REFUSED: busy: 1024 runs are under way");
}

#[test]
fn a_halt_empties_the_queue_and_with_a_pause_leaves_background_runs_alone() {
    let robot = Robot::new(TREES);
    robot.runner.start(Request { is_background: true, ..robot.request("monitor", "All", BusyPolicy::Queue) });
    let first = robot.queue("first", "All");
    robot.queue("second", "All");
    assert_eq!(robot.reply(|reply| robot.runner.pause(reply)).unwrap(), "paused");
    robot.queue("third", "All");
    assert_eq!(robot.runs(), "monitor:running first:paused second:queued_paused third:queued");
    robot.halt(Some(first)).unwrap();
    assert_eq!(robot.runs(), "monitor:running second:paused third:queued");
    assert_eq!(robot.runner.state().ticks, 0);
    assert_eq!(robot.halt(None).unwrap(), "All: HALTED\nrequests that were halted before they began: 1");
    assert_eq!(robot.runs(), "monitor:running");
    robot.halt(RunSelection::All).unwrap();
    assert_eq!(robot.runs(), "");
}

#[test]
fn a_queued_request_that_is_paused_singly_lets_the_others_pass_and_keeps_its_place() {
    let robot = Robot::new(TREES);
    let holder = robot.queue("holder", "Base");
    let held = RunSelection::One(robot.queue("held", "Both"));
    robot.queue("arm", "Arm");
    let [second, _] = ["second", "third"].map(|origin| robot.queue(origin, "Base"));
    let paused = robot.reply(|reply| robot.runner.pause_runs(held, reply));
    assert_eq!(paused.unwrap(), "it is queued, and waits for a resume");
    robot.halt(Some(holder)).unwrap();
    assert_eq!(robot.runs(), "arm:running second:running held:queued_paused third:queued");
    assert_eq!(robot.reply(|reply| robot.runner.resume_runs(held, reply)).unwrap(), "resumed");
    robot.halt(Some(second)).unwrap();
    assert_eq!(robot.runs(), "arm:running held:queued third:queued");
}

#[test]
fn a_request_that_was_paused_singly_begins_at_its_resume_if_its_resources_are_free() {
    let robot = Robot::new(TREES);
    let holder = robot.queue("holder", "Base");
    let held = RunSelection::One(robot.queue("held", "Base"));
    robot.reply(|reply| robot.runner.pause_runs(held, reply)).unwrap();
    robot.halt(Some(holder)).unwrap();
    assert_eq!(robot.runs(), "held:queued_paused");
    robot.reply(|reply| robot.runner.resume(reply)).unwrap();
    assert_eq!(robot.runs(), "held:running");
}

#[test]
fn one_run_is_paused_or_fails_alone_and_the_state_is_that_of_the_last_to_begin() {
    let robot = Robot::new(TREES);
    let base = RunSelection::One(robot.queue("base", "Base"));
    robot.queue("broken", "Broken");
    assert!(robot.next_end().starts_with("broken Broken: ERROR"));
    robot.queue("arm", "Arm");
    robot.reply(|reply| robot.runner.pause_runs(base, reply)).unwrap();
    assert_eq!(robot.runs(), "base:paused arm:running");
    robot.rig.clock.advance(ms(10));
    robot.reply(|reply| robot.runner.resume_runs(base, reply)).unwrap();
    robot.halt(base).unwrap();
    let state = robot.runner.state();
    assert_eq!((&*state.tree, state.phase.name(), state.ticks), ("Arm", "running", 2));
}

#[test]
fn a_call_that_would_wait_for_its_own_run_is_refused_and_any_other_goes_first() {
    let robot = Robot::new(TREES);
    let base = robot.call(None, "base", "Base");
    robot.queue("outside", "Both");
    let arm = robot.call(Some(&base), "arm", "Arm");
    assert_eq!(robot.runs(), "base:running arm:running outside:queued");
    for parent in [&base, &arm] {
        robot.call(Some(parent), "again", "Base");
        assert!(robot.next_end().contains("REFUSED: it would wait for the run that called it"));
    }

    robot.halt(None).unwrap();
    robot.ends.1.try_iter().count();
    let [base, arm] = [("base", "Base"), ("arm", "Arm")].map(|(origin, tree)| robot.call(None, origin, tree));
    robot.call(Some(&base), "wants arm", "Arm");
    robot.call(Some(&arm), "wants base", "Base");
    assert!(robot.next_end().starts_with("wants base Base: REFUSED: it would wait"));
}

#[test]
fn a_call_keeps_its_place_while_nothing_waits_for_its_caller() {
    let robot = Robot::new(TREES);
    let monitor = robot.call(None, "monitor", "Free");
    robot.queue("holder", "Base");
    robot.start("urgent", "Both", BusyPolicy::Queue, 1);
    robot.call(Some(&monitor), "call", "Arm");
    assert_eq!(robot.runs(), "monitor:running holder:running urgent:queued call:queued");
}

#[test]
fn a_chain_of_calls_is_bounded() {
    let robot = Robot::new(TREES);
    (0..17).fold(None, |parent, _| Some(robot.call(parent.as_ref(), "chain", "Free")));
    assert!(
        robot.next_end().ends_with("REFUSED: 16 runs have called each other; a tree may be calling itself")
    );
}

#[test]
fn resources_that_cannot_be_read_stop_the_load() {
    let rig = Rig::new();
    for (attribute, node, expected) in [
        ("_resources='base,arm'", "<AlwaysSuccess/>", "not the name of a resource"),
        ("", "<AlwaysSuccess _resources='arm'/>", "belongs on a `<BehaviorTree>`"),
    ] {
        let xml =
            format!("<root BTCPP_format='4'><BehaviorTree ID='A' {attribute}>{node}</BehaviorTree></root>");
        let library = Library::from_text("a.xml", &xml);
        let build =
            || Ok(bt_executor::Builder::new(&rig.registry, &library).build(&library.find("A", None)?)?);
        let built: bt_executor::Result<_> = build();
        assert!(format!("{:#}", built.err().unwrap()).contains(expected), "{xml}");
    }
}

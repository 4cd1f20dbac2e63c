//! The cleanups of subtrees, and what a cleanup knows of why it runs.

use bt_executor::runner::Settings;
use bt_executor::{Builder, Library, Status};

use crate::rig::{Rig, ms};
use crate::robot::Robot;

/// `Lift` does `work`. Each `Undo` takes two periods, and notes its start and its end in `$log`.
fn trees(main: &str, work: &str) -> String {
    format!(
        r#"<root BTCPP_format="4">
          <BehaviorTree ID="Main" _cleanup="Park">{main}</BehaviorTree>
          <BehaviorTree ID="Park"><Script code="$log += f'park:{{_result}} '; $reason := _reason"/></BehaviorTree>
          <BehaviorTree ID="Lift" _cleanup="Undo">
            <Sequence><Script code="$log += f'{{part}} '"/>{work}</Sequence>
          </BehaviorTree>
          <BehaviorTree ID="With" _cleanup="Undo"><Child/></BehaviorTree>
          <BehaviorTree ID="Undo">
            <Sequence>
              <Script code="$log += f'undo-{{part}}:{{_result}} '; $why := _reason"/>
              <Sleep msec="15"/>
              <Script code="$log += 'done '"/>
            </Sequence>
          </BehaviorTree>
          <BehaviorTree ID="Jam"><AlwaysFailure/></BehaviorTree>
          <BehaviorTree ID="Crash"><Script code="a := missing"/></BehaviorTree>
          <BehaviorTree ID="Hang"><Play seq="R"/></BehaviorTree>
          <BehaviorTree ID="Nested"><Sequence><ForceSuccess><With part="nested"><AlwaysFailure/></With></ForceSuccess><Script code="$log += 'after '"/></Sequence></BehaviorTree>
        </root>"#
    )
}

fn start(main: &str, work: &str) -> Robot {
    let robot = Robot::new(&trees(main, work));
    robot.runner.configure(Settings { cleanup_timeout: crate::rig::WATCHDOG, ..Settings::default() });
    robot.runner.entries().set("$log", "".into()).unwrap();
    robot.queue("a", "Main");
    robot
}

const ENDLESS: &str = "<Play seq='R'/>";

#[test]
fn a_failure_is_passed_on_after_its_cleanup_and_a_success_has_none() {
    let robot = start(
        "<Sequence><With part='fine'><AlwaysSuccess/></With><Lift part='arm'/></Sequence>",
        "<AlwaysFailure name='jam'/>",
    );
    robot.periods(4);
    assert!(robot.next_end().starts_with("a Main: FAILURE: AlwaysFailure \"jam\""));
    assert_eq!(robot.entry("$log"), "arm undo-arm:FAILURE done park:FAILURE ");
    assert!(robot.entry("$why").starts_with("AlwaysFailure \"jam\""));
    assert_eq!(robot.entry("$why"), robot.entry("$reason"));
}

#[test]
fn a_guard_halts_nested_subtrees_innermost_first_and_a_success_waits_for_them() {
    let main = "<ReactiveFallback><ScriptCondition code='isset($stop)'/><With part='outer'><Lift part='inner'/></With></ReactiveFallback>";
    let robot = start(main, ENDLESS);
    robot.periods(1);
    robot.runner.entries().set("$stop", true.into()).unwrap();
    robot.periods(2);
    assert_eq!(robot.runs(), "a:running");
    robot.periods(4);
    assert_eq!(robot.next_end(), "a Main: SUCCESS");
    assert_eq!(robot.entry("$log"), "inner undo-inner:HALTED done undo-outer:HALTED done ");
}

#[test]
fn a_subtree_does_not_begin_while_a_cleanup_is_due() {
    let robot =
        start("<Fallback><Timeout msec='5'><Lift part='a'/></Timeout><Lift part='b'/></Fallback>", ENDLESS);
    robot.periods(5);
    assert_eq!(robot.entry("$log"), "a undo-a:HALTED done b ");
}

#[test]
fn the_end_of_a_run_lets_a_running_cleanup_finish_and_comes_last() {
    let main = "<With part='outer'><Sequence><ForceSuccess><Lift part='inner'/></ForceSuccess><Play seq='R'/></Sequence></With>";
    let robot = start(main, "<AlwaysFailure/>");
    robot.periods(0);
    // After a halt, a cleanup's time goes on although the clock stands still.
    assert_eq!(robot.halt(None).unwrap(), "Main: HALTED");
    assert_eq!(robot.entry("$log"), "inner undo-inner:FAILURE done undo-outer:HALTED done park:HALTED ");
}

#[test]
fn an_error_in_a_subtree_runs_its_cleanup() {
    let robot = start("<Lift part='arm'/>", "<Crash/>");
    assert!(robot.next_end().starts_with("a Main: ERROR"));
    assert_eq!(robot.entry("$log"), "arm undo-arm:ERROR done park:ERROR ");
}

#[test]
fn a_cleanup_that_does_not_succeed_ends_the_run_after_the_outer_cleanups() {
    for (cleanup, problem) in
        [("Jam", "AlwaysFailure"), ("Crash", "`missing` is not set"), ("Hang", "timed out")]
    {
        let call = format!("<Lift part='arm' _cleanup='{cleanup}'/>");
        let main =
            format!("<With part='outer'><Fallback>{call}<Script code='$drove := true'/></Fallback></With>");
        let robot = start(&main, "<Sequence><Sleep msec='5'/><AlwaysFailure/></Sequence>");
        if cleanup == "Hang" {
            robot.runner.configure(Settings { cleanup_timeout: ms(1), ..Settings::default() });
        }
        robot.periods(1);
        let end = robot.next_end();
        assert!(end.starts_with("a Main: FAILURE: Lift at") && end.contains(problem), "{end}");
        assert!(end.contains("did not succeed, after AlwaysFailure at"), "{end}");
        assert!(robot.entry("$log").starts_with("arm undo-outer:FAILURE "), "{}", robot.entry("$log"));
        assert_eq!(robot.entry("$drove"), "");
    }
}

#[test]
fn a_pause_freezes_a_cleanup() {
    let robot = start("<ForceSuccess><Lift part='arm'/></ForceSuccess>", "<AlwaysFailure/>");
    robot.periods(0);
    robot.reply(|reply| robot.runner.pause(reply)).unwrap();
    robot.periods(5);
    robot.reply(|reply| robot.runner.resume(reply)).unwrap();
    robot.periods(1);
    assert_eq!(robot.entry("$log"), "arm undo-arm:FAILURE ");
    robot.periods(1);
    assert_eq!(robot.next_end(), "a Main: SUCCESS");
}

#[test]
fn a_cleanup_inside_a_cleanup_goes_first() {
    let robot =
        start("<ForceSuccess><Lift part='arm' _cleanup='Nested'/></ForceSuccess>", "<AlwaysFailure/>");
    robot.periods(4);
    assert_eq!(robot.next_end(), "a Main: SUCCESS");
    assert_eq!(robot.entry("$log"), "arm undo-nested:FAILURE done after ");
}

#[test]
fn a_cleanup_starts_at_most_once_in_a_period() {
    let main =
        "<RetryUntilSuccessful num_attempts='-1'><Lift part='arm' _cleanup='Park'/></RetryUntilSuccessful>";
    let robot = start(main, "<AlwaysFailure/>");
    robot.periods(2);
    assert_eq!(robot.entry("$log").matches("park").count(), 3);
}

#[test]
fn a_program_that_ticks_a_tree_itself_runs_the_cleanups_in_order() {
    let (rig, library) = (Rig::new(), Library::from_text("a.xml", &trees("<Lift part='arm'/>", ENDLESS)));
    let builder = Builder::new(&rig.registry, &library).clock(rig.clock.clone());
    let mut tree = builder.build(&library.find("Main", None).unwrap()).unwrap();
    tree.blackboard_mut().set("$log", "").unwrap();
    tree.tick().unwrap();
    tree.halt().unwrap();
    while tree.begin_cleanup() {
        while tree.tick().unwrap() == Status::Running {
            rig.clock.advance(ms(10));
        }
    }
    assert_eq!(tree.blackboard().get("$log").unwrap().to_string(), "arm undo-arm:HALTED done park:HALTED ");
}

#[test]
fn an_unknown_or_endless_cleanup_stops_the_load() {
    let rig = Rig::new();
    for (cleanup, expected) in [("Undu", "`_cleanup`"), ("Main", "calls itself")] {
        let xml = trees(&format!("<Lift part='arm' _cleanup='{cleanup}'/>"), ENDLESS);
        let library = Library::from_text("a.xml", &xml);
        let error = Builder::new(&rig.registry, &library).build(&library.find("Main", None).unwrap()).err();
        assert!(error.unwrap().to_string().contains(expected), "{cleanup}");
    }
}

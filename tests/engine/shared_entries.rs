//! The `$` entries, which runs share.

use bt_executor::runner::BusyPolicy;

use crate::robot::Robot;

const TREES: &str = r#"<root BTCPP_format="4">
  <BehaviorTree ID="Count" _resources="">
    <KeepRunningUntilFailure><Script code="$count += 1"/></KeepRunningUntilFailure>
  </BehaviorTree>
  <BehaviorTree ID="Deep"><Sequence><Script code="$robot := {room: 1, items: []}"/><Inner/></Sequence></BehaviorTree>
  <BehaviorTree ID="Inner"><Script code="$robot.room := 2; $robot.items := append($robot.items, 'a')"/></BehaviorTree>
  <BehaviorTree ID="Read">
    <Sequence>
      <SetBlackboard output_key="room" value="{$robot.room}"/>
      <Script code="key := '$seen'; code := '$twice := $robot.room * 2'"/>
      <SetBlackboard output_key="{key}" value="{room}"/>
      <Script code="{code}"/>
      <UnsetBlackboard key="$robot"/>
    </Sequence>
  </BehaviorTree>
  <BehaviorTree ID="Await"><Play seq="R" _while="!isset($stop)" _onHalted="$halted := $stop"/></BehaviorTree>
</root>"#;

#[test]
fn no_write_of_two_runs_is_lost() {
    let robot = Robot::new(TREES);
    robot.runner.entries().set("$count", 0.into()).unwrap();
    robot.queue("a", "Count");
    robot.queue("b", "Count");
    robot.periods(4);
    assert_eq!(robot.entry("$count"), "10");
}

#[test]
fn an_entry_outlives_its_run_and_is_the_same_in_every_subtree() {
    let robot = Robot::new(TREES);
    for tree in ["Deep", "Read", "Read"] {
        robot.queue("a", tree);
    }
    assert_eq!([robot.next_end(), robot.next_end()], ["a Deep: SUCCESS", "a Read: SUCCESS"]);
    let end = robot.next_end();
    assert!(!end.contains("SUCCESS") && end.contains("`{$robot.room}` is not set"), "{end}");
    assert_eq!(["$seen", "$twice", "$robot"].map(|key| robot.entry(key)), ["2", "4", ""]);
}

#[test]
fn a_guard_sees_a_write_from_outside_and_a_refused_request_writes_nothing() {
    let robot = Robot::new(TREES);
    robot.queue("a", "Await");
    let mut refused = robot.request("b", "Await", BusyPolicy::Reject);
    refused.tree.blackboard_mut().set("$stop", "refused").unwrap();
    robot.runner.start(refused);
    robot.periods(2);
    assert_eq!(robot.runs(), "a:running");
    robot.runner.entries().set("$stop", "now".into()).unwrap();
    robot.periods(1);
    assert_eq!((robot.runs(), robot.entry("$halted")), ("".into(), "now".into()));
}

"""Runs side by side, the queue, background trees and `$` entries, on a real node."""

import json
import signal
import threading

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import SetBool
from support import LATCHED, WATCHDOG, assert_stays, result, wait_until
from support.goals import Goals, ending
from support.node import key_values
from support.robot import ActionStandIn

GOAL = '<SendGoal action_name="{}" type="test_msgs/action/Fibonacci" goal="{{order: {}}}"/>'
TRAY = '<CallService service_name="tray" type="std_srvs/srv/SetBool" request="{{data: {}}}"/>'
TREES = f"""<root BTCPP_format="4">
  <BehaviorTree ID="Drive" _resources="base">{GOAL.format("drive", "{to}")}</BehaviorTree>
  <BehaviorTree ID="Order" _resources="base">
    {GOAL.format("drive", "{request.order}")}
  </BehaviorTree>
  <BehaviorTree ID="Wave" _resources="arm">{GOAL.format("arm", 0)}</BehaviorTree>
  <BehaviorTree ID="Ask" _resources="">
    <Script code="response.message := str($level)"/>
  </BehaviorTree>
  <BehaviorTree ID="Relay" _resources="arm">{GOAL.format("order", 7)}</BehaviorTree>
  <BehaviorTree ID="Knot" _resources="base">{GOAL.format("order", 7)}</BehaviorTree>
  <BehaviorTree ID="Outer" _resources="arm">
    <CallService service_name="~/execute" type="rcl_interfaces/srv/SetParametersAtomically"
                 request="{{parameters: [{{name: tree, value: {{type: 4, string_value: Wave}}}}]}}"
                 response="{{$reply}}"/>
  </BehaviorTree>
  <BehaviorTree ID="Monitor">
    <Sequence>
      <Script code="$starts += 1"/>
      <KeepRunningUntilFailure><ScriptCondition code="$level &gt; 0"/></KeepRunningUntilFailure>
    </Sequence>
  </BehaviorTree>
  <BehaviorTree ID="Parks" _resources="arm" _cleanup="Relay">{GOAL.format("arm", 0)}</BehaviorTree>
  <BehaviorTree ID="Via" _resources="arm">
    <CallService service_name="~/run" type="std_srvs/srv/Trigger"/>
  </BehaviorTree>
  <BehaviorTree ID="Stops" _resources="" _cleanup="HaltAll"><Sleep msec="3600000"/></BehaviorTree>
  <BehaviorTree ID="HaltAll">
    <CallService service_name="~/halt" type="std_srvs/srv/Trigger" response="{{$reply}}"/>
  </BehaviorTree>
  <BehaviorTree ID="Joins" _resources="" _cleanup="HaltAndJoin">
    <Sleep msec="3600000"/>
  </BehaviorTree>
  <BehaviorTree ID="HaltAndJoin">
    <Sequence>
      <HaltAll/>
      <Script code="$level -= 1"/>
      <Sleep msec="3600000" _while="$level &gt; 0"/>
    </Sequence>
  </BehaviorTree>
  <BehaviorTree ID="Tray" _cleanup="TrayDown">{TRAY.format("true")}</BehaviorTree>
  <BehaviorTree ID="TrayDown">{TRAY.format("false")}</BehaviorTree>
  <BehaviorTree ID="TrayAgain">
    <Sequence>
      <ForceSuccess><SubTree ID="Tray" _while="$level &gt; 0"/></ForceSuccess>
      {TRAY.format("true")}
    </Sequence>
  </BehaviorTree>
  <BehaviorTree ID="Guarded">
    <ReactiveFallback>
      <Sequence _skipIf="$level &gt; 0">{GOAL.format("drive", 1)}</Sequence>
      <SubTree ID="Lift"/>
    </ReactiveFallback>
  </BehaviorTree>
  <BehaviorTree ID="Lift" _cleanup="Lower">{GOAL.format("arm", 1)}</BehaviorTree>
  <BehaviorTree ID="Lower">{GOAL.format("arm", 2)}</BehaviorTree>
</root>"""
ENDPOINTS = {
    "endpoints": ["order", "ask"],
    "order": {
        "type": "test_msgs/action/Fibonacci",
        "tree": "Order",
        "busy_policy": "queue",
        "priority": "request.order >= 100",
    },
    "ask": {"type": "std_srvs/srv/SetBool", "tree": "Ask"},
}


class Robot:
    def __init__(self, world, level=5, **parameters):
        self.drive, self.arm = ActionStandIn(world, "drive"), ActionStandIn(world, "arm")
        entries = {"$level": level, "$starts": 0}
        self.node = world.bt(TREES, blackboard=entries, **{**ENDPOINTS, **parameters})
        self._lists = world.listen(DiagnosticArray, "/bt_executor/runs", LATCHED)

    def start(self, tree, **values):
        return self.node.execute_async({"tree": tree, "blackboard.to": 1, **values})

    def command(self, name, run):
        return result(self.node.execute_async({name: run})).result

    def wait_for_runs(self, *wanted):
        """Wait until `~/runs` has these trees and states, and return its values."""

        def matching():
            runs = [key_values(it) for it in self._lists[-1].status] if self._lists else None
            return (
                runs is not None
                and [f"{it['tree']} {it['state']}" for it in runs] == list(wanted)
                and [runs]
            )

        return wait_until(matching, f"the runs {wanted}")[0]

    def entries(self):
        return json.loads(self.node.trigger("entries").message)


def test_a_slow_cancel_and_a_pause_are_of_one_run(world):
    robot = Robot(world)
    drive = robot.start("Drive", run_id="d")
    robot.drive.goal()
    wave = robot.start("Wave")
    robot.arm.goal()
    number = int(robot.wait_for_runs("Drive running", "Wave running")[1]["number"])
    robot.drive.may_stop.clear()
    halt = robot.node.execute_async({"halt": "d"})
    robot.wait_for_runs("Drive halting", "Wave running")

    assert robot.command("pause", number).successful
    assert robot.command("resume", number).successful
    robot.arm.goal(1).succeed()
    assert result(wave).result.reason == "Wave: SUCCESS"
    assert robot.arm.outcomes == ["canceled", "succeeded"] and not halt.done()
    robot.drive.may_stop.set()
    assert result(halt).result.successful and result(drive).result.reason == "Drive: HALTED"
    robot.wait_for_runs()
    robot.node.wait_for_status(state="idle", tree="Wave", result="SUCCESS")


def test_orders_queue_by_priority_and_one_can_be_cancelled(world):
    robot, orders = Robot(world, max_queued=3), Goals(world, "order")
    first, second, third, urgent = (orders.send(order=order) for order in (1, 2, 3, 100))
    runs = robot.wait_for_runs("Order running", *["Order queued"] * 3)
    assert [run["priority"] for run in runs] == ["0", "1", "0", "0"]
    assert not orders.send(order=4).accepted
    refused = result(robot.start("Drive", busy_policy="queue")).result
    assert "the queue is full" in refused.reason
    assert world.call(SetBool, "ask").message == "5"

    result(second.cancel_goal_async())
    assert ending(second)[0] == "canceled"
    for index in range(3):
        robot.drive.goal(index).succeed()
    assert [ending(it)[0] for it in (first, urgent, third)] == ["succeeded"] * 3
    assert [goal.order for goal in robot.drive.requests] == [1, 100, 3]


def test_a_halt_empties_the_queue_and_a_background_tree_goes_on_and_is_restarted(world):
    diagnostics = world.listen(DiagnosticArray, "/diagnostics")
    robot = Robot(world, background_trees=["Monitor"], busy_policy="queue")
    runs = [robot.start("Drive"), robot.start("Drive", priority=-1)]
    robot.drive.goal()
    robot.wait_for_runs("Monitor running", "Drive running", "Drive queued")
    assert robot.node.trigger("halt").success
    assert [result(run).result.reason for run in runs] == ["Drive: HALTED"] * 2
    robot.wait_for_runs("Monitor running")
    assert robot.entries() == {"$level": 5, "$starts": 1} and robot.drive.outcomes == ["canceled"]

    assert robot.node.set("blackboard.$level", 0).successful
    health = wait_until(
        lambda: [
            it.status[0]
            for it in diagnostics
            if int(key_values(it.status[0])["background_restarts"]) > 1
        ]
    )[0]
    assert "Monitor: FAILURE" in health.message and robot.entries()["$starts"] > 2
    assert robot.node.status["tree"] == "Drive"


def test_an_endpoint_gives_each_request_its_run_id(world):
    robot = Robot(world, order={**ENDPOINTS["order"], "run_id": "f'order-{request.order}'"})
    orders = Goals(world, "order")
    assert [orders.send(order=order).accepted for order in (1, 2, 2)] == [True, True, False]
    runs = robot.wait_for_runs("Order running", "Order queued")
    assert [run["run_id"] for run in runs] == ["order-1", "order-2"]
    started = f'Order: started (run {runs[0]["number"]}, run_id "order-1")'
    robot.node.process.wait_for_output(started)
    assert robot.command("halt", "order-2").successful
    robot.wait_for_runs("Order running")


def test_a_tree_calls_its_own_node_unless_it_would_wait_for_itself(world):
    robot = Robot(world, busy_policy="queue")
    relay = robot.start("Relay")
    robot.drive.goal()
    robot.wait_for_runs("Relay running", "Order running")
    assert robot.node.trigger("halt").success and robot.drive.outcomes == ["canceled"]
    assert result(relay).result.reason == "Relay: HALTED"

    assert "invalid: `/order` is served by this node" in robot.node.execute("Knot").reason
    robot.node.execute("Outer")
    assert "would wait for the run that called it" in robot.entries()["$reply"]["result"]["reason"]
    assert robot.arm.requests == []


def test_a_goal_waits_for_the_cleanup_of_a_subtree_that_a_guard_has_halted(world):
    robot = Robot(world)
    run = robot.start("Guarded")
    robot.arm.goal()
    assert robot.node.set("blackboard.$level", 0).successful
    lower = robot.arm.goal(1)
    assert (robot.arm.outcomes[0], lower.request.order) == ("canceled", 2)
    assert_stays(lambda: not robot.drive.requests, "the drive to wait")
    lower.succeed()
    robot.drive.goal().succeed()
    assert result(run).result.reason == "Guarded: SUCCESS"


def test_a_cleanup_waits_for_the_halted_call_and_the_next_call_for_the_cleanup(world):
    may_reply = threading.Event()
    world.on_close(may_reply.set)
    requests = world.serve(SetBool, "tray", lambda _: may_reply.wait(WATCHDOG) and {})
    robot = Robot(world)
    run = robot.start("TrayAgain")
    wait_until(lambda: requests, "the first call")
    assert robot.node.set("blackboard.$level", 0).successful
    assert_stays(lambda: len(requests) == 1, "the later calls to wait")
    may_reply.set()
    assert result(run).result.successful
    assert [request.data for request in requests] == [True, False, True]


def test_a_queued_call_of_a_halted_run_never_starts(world):
    robot = Robot(world, busy_policy="queue", tree="Drive")
    assert robot.node.set("blackboard.to", 9).successful
    drive = robot.start("Drive")
    robot.drive.goal()
    robot.start("Via", run_id="via")
    robot.wait_for_runs("Drive running", "Via running", "Drive queued")
    assert robot.command("halt", "via").successful
    robot.drive.goal().succeed()
    assert result(drive).result.successful
    robot.wait_for_runs()
    assert [goal.order for goal in robot.drive.requests] == [1]


def test_a_cleanup_that_halts_its_own_node_waits_for_the_other_runs_but_not_for_itself(world):
    robot = Robot(world)
    robot.drive.may_stop.clear()
    drive = robot.start("Drive")
    robot.drive.goal()
    stops = robot.start("Stops", run_id="stops")
    robot.wait_for_runs("Drive running", "Stops running")
    halt = robot.node.execute_async({"halt": "stops"})
    robot.wait_for_runs("Drive halting", "Stops cleaning_up")
    assert_stays(lambda: not halt.done(), "no reply while the robot drives")
    robot.drive.may_stop.set()
    assert result(halt).result.successful
    assert [result(it).result.reason for it in (drive, stops)] == ["Drive: HALTED", "Stops: HALTED"]
    assert robot.entries()["$reply"]["message"] == "Drive: HALTED\nStops: ends after this reply"


@pytest.mark.parametrize("count", [3, 40])
def test_cleanups_that_halt_their_own_node_do_not_wait_for_each_other(world, count):
    """No cleanup ends before all have their reply. 40 is more than may wait for another server."""
    robot = Robot(world, level=count)
    for started in range(count):
        robot.start("Joins")
        robot.wait_for_runs(*["Joins running"] * (started + 1))
    reply = robot.node.trigger("halt")
    assert reply.success and reply.message.splitlines() == ["Joins: HALTED"] * count
    assert robot.entries()["$level"] == 0


def test_a_cleanup_may_call_its_own_node_during_a_shutdown(world):
    robot = Robot(world)
    robot.start("Relay")
    robot.drive.goal().succeed()
    robot.wait_for_runs()
    robot.start("Parks")
    robot.arm.goal()
    robot.node.process.send(signal.SIGTERM)
    robot.drive.goal(1).succeed()
    assert robot.node.process.wait() == 0


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"background_trees": ["Moniter"]}, "did you mean `Monitor`"),
        ({"order": {**ENDPOINTS["order"], "priority": "request.ordr"}}, "did you mean `order`"),
        ({"order": {**ENDPOINTS["order"], "priority": "urgent"}}, "`urgent` is not set"),
    ],
)
def test_a_wrong_setting_stops_the_start(world, parameters, cause):
    process = world.launch(TREES, **{**ENDPOINTS, **parameters})
    process.wait_for_output(cause)
    assert process.wait() == 1

"""A goal has ended only when its server says so, and no other motion starts before that."""

import signal
import threading
import time

import pytest
import rclpy
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from support import LATCHED, WATCHDOG, ActionStandIn, assert_stays, result, trees, wait_until
from support.middleware import lease_setting
from support.server import Server, call_service, errors, noting, send_goal
from test_msgs.action import Fibonacci

pytestmark = pytest.mark.stress_table

MOVE_ARM = send_goal(name="arm")


def assert_halt_fails(node):
    reply = node.trigger("halt")
    assert not reply.success and "/drive" in reply.message, reply.message


def wait_until_confirmed(node):
    wait_until(lambda: node.trigger("halt").success, "the goal to be confirmed")


def in_mid_goal(world, server, **more_trees):
    """A node with a goal that `server` has accepted. It logs the leaf's `error` port."""
    xml = trees(Main=noting(send_goal()), **more_trees)
    # Once the goal is lost, the run's success waits for it until `server_timeout_ms`.
    timeouts = {"cancel_timeout_ms": 100, "server_timeout_ms": 10_000}
    node = world.bt(xml, tree="Main", autostart=True, **timeouts)
    server.wait_for("began")
    node.wait_for_ticks(int(node.status["ticks"]) + 50)
    return node


def test_a_server_frozen_past_a_lease_of_1_s_is_cut_off_and_has_not_exited(world):
    server = Server(world, through=["env", lease_setting(world, 1)])
    node = in_mid_goal(world, server)
    server.process.send(signal.SIGSTOP)
    wakes = time.monotonic() + 4
    assert errors(node) == ["server_lost"]
    assert_halt_fails(node)
    time.sleep(max(0, wakes - time.monotonic()))
    server.process.send(signal.SIGCONT)
    server.wait_for("canceled")
    wait_until_confirmed(node)


def test_cancels_go_on_when_a_second_server_appears_on_the_name(world):
    drive, arm = ActionStandIn(world, "drive"), ActionStandIn(world, "arm")
    drive.cancellable = False
    xml = trees(Main=send_goal(), FindTwin=call_service(1), Next=MOVE_ARM)
    node = world.bt(xml, tree="Main", autostart=True, cancel_timeout_ms=100)
    goal = drive.goal()
    Server(world, name="twin")
    assert_halt_fails(node)
    assert node.execute("FindTwin").successful
    assert_stays(lambda: not node.trigger("halt").success, "the goal to be unconfirmed", 1.5)
    running = node.execute_async({"tree": "Next"})
    assert_stays(lambda: not arm.requests, "no second motion", 0.5)
    drive.cancellable = True
    wait_until(lambda: goal.outcome == "canceled", "another cancel")
    arm.goal().succeed()
    assert result(running).result.successful


@pytest.mark.parametrize("lease", ["long_lease", "short_lease"])
def test_a_second_server_cannot_confirm_the_goal_of_a_frozen_one(world, lease):
    server = Server(world, **{lease: True})
    node = in_mid_goal(world, server, FindTwin=call_service(1))
    server.process.send(signal.SIGSTOP)
    assert lease == "long_lease" or errors(node) == ["server_lost"]
    assert_halt_fails(node)
    Server(world, name="twin")
    wait_until(lambda: node.execute("FindTwin").successful, "the second server")
    assert_stays(lambda: not node.trigger("halt").success, "the goal to be unconfirmed", 4.5)
    server.process.send(signal.SIGCONT)
    server.wait_for("canceled")
    wait_until_confirmed(node)


def test_acknowledge_writes_off_the_goal_of_a_killed_server(world):
    server, arm = Server(world, short_lease=True), ActionStandIn(world, "arm")
    node = in_mid_goal(world, server, Next=MOVE_ARM)
    server.process.stop(signal.SIGKILL)
    assert errors(node) == ["server_lost"]
    assert_halt_fails(node)
    reply = node.trigger("acknowledge")
    assert reply.success and "/drive" in reply.message, reply.message
    assert node.trigger("halt").success
    reply = node.trigger("acknowledge")
    assert reply.success and "/drive" not in reply.message, reply.message
    running = node.execute_async({"tree": "Next"})
    arm.goal().succeed()
    assert result(running).result.successful


def test_a_goal_that_was_written_off_is_still_cancelled_when_its_server_returns(world):
    server = Server(world, short_lease=True)
    node = in_mid_goal(world, server)
    server.process.send(signal.SIGSTOP)
    assert errors(node) == ["server_lost"]
    assert_halt_fails(node)
    assert node.trigger("acknowledge").success and node.trigger("halt").success
    server.process.send(signal.SIGCONT)
    server.wait_for("canceled")


def slow_to_stop(world, xml, **parameters):
    """A node that runs `Main`, and its server `drive`, which has a goal and does not stop yet."""
    drive = ActionStandIn(world, "drive")
    drive.may_stop.clear()
    world.on_close(drive.may_stop.set)
    node = world.bt(xml, tree="Main", autostart=True, cancel_timeout_ms=100, **parameters)
    drive.goal()
    return node, drive


def test_acknowledge_does_not_write_off_a_goal_whose_server_is_in_reach(world):
    node, drive = slow_to_stop(world, trees(Main=send_goal()))
    assert_halt_fails(node)
    assert not node.trigger("acknowledge").success
    assert_halt_fails(node)
    drive.may_stop.set()
    wait_until(lambda: node.trigger("acknowledge").success, "the goal to be confirmed")


def test_the_next_run_waits_for_a_robot_that_is_slow_to_stop(world):
    arm = ActionStandIn(world, "arm")
    xml = trees(Main=send_goal(), Next=MOVE_ARM)
    node, drive = slow_to_stop(world, xml)
    assert_halt_fails(node)
    running = node.execute_async({"tree": "Next"})
    assert_stays(lambda: not arm.requests, "no second motion")
    drive.may_stop.set()
    arm.goal().succeed()
    assert result(running).result.successful


def test_a_cleanup_waits_for_a_robot_that_is_slow_to_stop_and_then_has_its_full_time(world):
    arm = ActionStandIn(world, "arm")
    xml = trees(Main=(send_goal(), "Stow"), Stow=MOVE_ARM)
    node, drive = slow_to_stop(world, xml, cleanup_timeout_ms=6000)
    halting = node.trigger_async("halt")
    wait_until(lambda: drive.cancels, "the cancel")
    assert_stays(lambda: not arm.requests, "no second motion", 6.5)
    drive.may_stop.set()
    arm.goal().succeed()
    assert result(halting).success, result(halting).message


@pytest.mark.parametrize("sender", ["next run", "cleanup"])
def test_a_goal_fails_with_busy_if_a_halted_one_does_not_end(world, sender):
    arm = ActionStandIn(world, "arm")
    main = (send_goal(), "Next") if sender == "cleanup" else send_goal()
    node, _ = slow_to_stop(world, trees(Main=main, Next=noting(MOVE_ARM)))
    assert node.set("server_timeout_ms", 500).successful
    assert_halt_fails(node)
    if sender == "next run":
        node.execute_async({"tree": "Next"})
    wait_until(lambda: arm.requests or "noted" in node.process.output, "the second leaf")
    assert not arm.requests and errors(node) == ["busy"]


@pytest.mark.parametrize("stops", [True, False], ids=["stops_late", "never_stops"])
def test_a_run_succeeds_only_if_its_own_goals_have_ended(world, stops):
    arm = ActionStandIn(world, "arm")
    race = f'<Parallel success_count="1">{send_goal()}{MOVE_ARM}</Parallel>'
    node, drive = slow_to_stop(world, trees(Main=race))
    winner = arm.goal()
    assert stops or node.set("server_timeout_ms", 500).successful
    winner.succeed()
    if stops:
        assert_stays(lambda: not node.status["result"], "no result while the robot moves")
        drive.may_stop.set()
    status = node.wait_for_status(state="idle")
    assert status["result"] == ("SUCCESS" if stops else "FAILURE")
    assert stops or "/drive" in status["reason"]


def test_a_shutdown_that_leaves_a_goal_exits_with_an_error(world):
    node, _ = slow_to_stop(world, trees(Main=send_goal()))
    assert node.process.stop(signal.SIGTERM) > 0
    assert "/drive" in node.process.output


def test_a_retry_does_not_show_the_feedback_of_the_earlier_attempt(world):
    drive = ActionStandIn(world, "drive")
    show = '<Log message="shows" value="{progress.sequence}"/>'
    retry = f'<RetryUntilSuccessful num_attempts="2">{send_goal(feedback="{progress}")}'
    body = f"<ReactiveSequence>{show}{retry}</RetryUntilSuccessful></ReactiveSequence>"
    entries = {"progress": {"sequence": [0]}}
    node = world.bt(trees(Main=body), autostart=True, blackboard=entries, tick_period_ms=50)

    def shown():
        return [line for line in node.process.output.split("\n")[:-1] if "shows" in line]

    first = drive.goal(0)
    wait_until(lambda: first.feedback(sequence=[7]) or "[7]" in "".join(shown()), "the feedback")
    first.abort()
    drive.goal(1)
    seen = len(shown())
    wait_until(lambda: len(shown()) > seen + 2, "more ticks")
    assert "[7]" not in shown()[-1]


class BareServer:
    """An action server `drive`, made of its parts, that lists every request that it receives."""

    def __init__(self, world, feedback_qos=10):
        parts, self.may_succeed = Fibonacci.Impl, threading.Event()
        world.on_close(self.may_succeed.set)
        self.goals = world.serve(
            parts.SendGoalService, "drive/_action/send_goal", lambda _: {"accepted": True}
        )
        self.results = world.serve(parts.GetResultService, "drive/_action/get_result", self._result)
        self.cancels = world.serve(parts.CancelGoalService, "drive/_action/cancel_goal")
        world.node.create_publisher(parts.FeedbackMessage, "drive/_action/feedback", feedback_qos)
        world.node.create_publisher(parts.GoalStatusMessage, "drive/_action/status", LATCHED)

    def _result(self, request):
        if all(bytes(goal.goal_id.uuid) != bytes(request.goal_id.uuid) for goal in self.goals):
            return {"status": GoalStatus.STATUS_UNKNOWN}
        self.may_succeed.wait(WATCHDOG)
        return {"status": GoalStatus.STATUS_SUCCEEDED}


def test_a_server_with_best_effort_feedback_gets_its_goal(world):
    BareServer(world, qos_profile_sensor_data).may_succeed.set()
    reply = world.bt(trees(Main=send_goal())).trigger("run")
    assert reply.success, reply.message


def test_a_silent_server_gets_only_the_goal_and_its_result_request(world):
    server = BareServer(world)
    running = world.bt(trees(Main=send_goal())).trigger_async("run")
    wait_until(lambda: server.results, "the result request")
    time.sleep(3)
    server.may_succeed.set()
    assert result(running).success
    assert (len(server.goals), len(server.results), len(server.cancels)) == (1, 1, 0)


def test_a_silent_goal_does_not_cost_another_client_its_result(world):
    server = Server(world)
    world.bt(trees(Main=send_goal()), autostart=True)
    server.wait_for("began")
    other = rclpy.create_node("other", context=world.context)
    world.callback(other.destroy_node)
    executor = SingleThreadedExecutor(context=world.context)
    world.callback(executor.shutdown)
    executor.add_node(other)
    client = ActionClient(other, Fibonacci, "drive")
    world.callback(client.destroy)

    def spin_for(future, what):
        wait_until(lambda: executor.spin_once(0.05) or future.done(), what)
        return future.result()

    assert client.wait_for_server(WATCHDOG)
    handle = spin_for(client.send_goal_async(Fibonacci.Goal(order=0)), "the acceptance")
    ended = handle.get_result_async()
    # Every client's queue gets the replies to all clients, and holds 10 while it does not spin.
    time.sleep(7)
    assert spin_for(ended, "the other client's result").status == GoalStatus.STATUS_SUCCEEDED

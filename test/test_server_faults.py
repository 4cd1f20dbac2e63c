"""What a tree sees when a server fails, goes away or is not yet there."""

import signal
import time

import pytest
from action_msgs.msg import GoalStatus
from std_srvs.srv import Empty, SetBool
from support import LATCHED, ActionStandIn, result, trees, wait_until
from support.middleware import IS_ZENOH, only_on_dds
from support.server import Server, call_service, errors, noting, send_goal
from support.xml import leaf
from test_msgs.action import Fibonacci
from test_msgs.srv import BasicTypes

pytestmark = pytest.mark.stress_table


def in_mid_work(world, **options):
    """A server, and a node with a goal and a call on it that both log their `error` port."""
    server = Server(world, **options)
    both = f"<Parallel>{noting(send_goal())}{noting(call_service(timeout_ms=600000))}</Parallel>"
    again = f"<Sequence>{send_goal(0)}{call_service(1)}</Sequence>"
    # Once the goal is lost, the run's success waits for it until the longer of these.
    timeouts = {"cancel_timeout_ms": 2000, "server_timeout_ms": 10_000}
    node = world.bt(trees(Main=both, Again=again), tree="Main", autostart=True, **timeouts)
    server.wait_for("began")
    server.wait_for("called")
    return server, node


def wait_until_both_are_lost(node):
    assert errors(node, 2) == ["server_lost"] * 2


def acknowledge_on_zenoh(node):
    """Zenoh gives no proof that a server has ended, so its goal stays unconfirmed."""
    if IS_ZENOH:
        wait_until(lambda: (it := node.trigger("acknowledge")).success and "/drive" in it.message)


def assert_all_is_well_again(node):
    wait_until(lambda: node.trigger("halt").success, "the goal to be confirmed")
    reply = node.execute("Again")
    assert reply.successful, reply.reason


def test_a_server_that_exits_is_lost_within_its_lease_and_leaves_nothing_unconfirmed(world):
    server, node = in_mid_work(world, long_lease=True)
    node.wait_for_ticks(200)
    server.process.stop()
    wait_until_both_are_lost(node)
    acknowledge_on_zenoh(node)
    assert node.trigger("halt").success
    Server(world)
    assert_all_is_well_again(node)


@only_on_dds("on Zenoh, a killed server's connection closes at once")
def test_a_killed_server_is_lost_at_the_end_of_its_lease(world):
    server, node = in_mid_work(world, short_lease=True)
    # A server with the default lease is killed first, and must still be in the graph afterwards.
    reference = Server(world, namespace="/reference")
    reference_client = world.client(BasicTypes, "/reference/work")
    reference.process.stop(signal.SIGKILL)
    node.wait_for_ticks(int(node.status["ticks"]) + 200)
    killed = time.monotonic()
    server.process.stop(signal.SIGKILL)
    wait_until_both_are_lost(node)
    assert time.monotonic() - killed > 1, "it was lost before its lease of 2 s could end"
    assert reference_client.service_is_ready(), "the default lease ended before the short one"
    reply = node.trigger("halt")
    assert not reply.success and "/drive" in reply.message
    Server(world)
    assert_all_is_well_again(node)


def test_a_server_restarted_within_its_lease_is_lost_before_the_lease_ends(world):
    server, node = in_mid_work(world, long_lease=True)
    server.process.stop(signal.SIGKILL)
    restarted = Server(world)
    wait_until_both_are_lost(node)
    acknowledge_on_zenoh(node)
    assert_all_is_well_again(node)
    assert (restarted.count("began"), restarted.count("called")) == (1, 1)


def test_a_server_replaced_between_two_looks_at_the_graph_is_lost(world):
    server = Server(world)
    node = world.bt(trees(Main=noting(send_goal())))
    for count in (1, 2, 3):
        running = node.trigger_async("run")
        server.wait_for("began", count)
        time.sleep(0.2)
        node.process.send(signal.SIGSTOP)
        world.call(Empty, "renew")
        node.process.send(signal.SIGCONT)
        errors(node, count)
        acknowledge_on_zenoh(node)
        result(running)
    assert errors(node, 3) == ["server_lost"] * 3


def test_a_server_frozen_past_its_lease_has_its_goal_cancelled_when_it_wakes(world):
    server, node = in_mid_work(world, short_lease=True)
    server.process.send(signal.SIGSTOP)
    wait_until_both_are_lost(node)
    assert not node.trigger("halt").success
    server.process.send(signal.SIGCONT)
    server.wait_for("canceled")
    assert_all_is_well_again(node)


def test_a_node_frozen_past_the_lease_does_not_take_its_server_for_exited(world):
    drive = Server(world, short_lease=True)
    node = world.bt(trees(Main=send_goal()), autostart=True)
    drive.wait_for("began")
    node.wait_for_ticks(50)
    node.process.send(signal.SIGSTOP)
    time.sleep(3)
    node.process.send(signal.SIGCONT)
    wait_until(lambda: node.trigger("halt").success)
    assert drive.active == 0 and "exited" not in node.process.output


def test_a_healthy_silent_long_goal_is_left_alone(world):
    server = Server(world, short_lease=True)
    node = world.bt(trees(Find=send_goal(0), Long=send_goal(5000)))
    assert node.execute("Find").successful
    assert node.set("server_timeout_ms", 2000).successful
    assert node.execute("Long").successful
    assert server.process.output.split() == ["[serving]", *["[began]", "[succeeded]"] * 2]


def test_leaves_wait_for_a_late_server_without_blocking_ticks_or_losing_a_request(world):
    body = f"<Parallel>{send_goal(0)}{call_service(1)}</Parallel>"
    node = world.bt(trees(Main=body))
    running = node.trigger_async("run")
    node.wait_for_ticks(250)
    server = Server(world)
    assert result(running).success
    assert (server.count("began"), server.count("called")) == (1, 1)


def test_each_way_that_a_goal_ends_has_its_word_and_no_earlier_result(world):
    drive = ActionStandIn(world, "drive")
    goal, bad = send_goal(result="{outcome}"), send_goal("{text}", result="{outcome}")
    absent = send_goal(name="absent", timeout_ms=50, result="{outcome}")
    show = '<Log message="holds" value="{outcome.sequence}"/>'
    steps = "".join(noting(one) + show for one in (goal, absent, goal, bad, goal, goal))
    node = world.bt(trees(Main=f"<Sequence>{steps}</Sequence>"), blackboard={"text": "far"})
    running = node.trigger_async("run")
    drive.goal(0).succeed(sequence=[1])
    drive.goal(1).abort(sequence=[2])
    theirs = drive.goal(2)
    drive.accepts = False
    cancel = drive.server.action_type.Impl.CancelGoalService
    world.call(cancel, "drive/_action/cancel_goal")
    assert result(running).success and theirs.outcome == "canceled"
    assert errors(node, 6) == ["", "unavailable", "aborted", "invalid", "canceled", "rejected"]
    node.process.wait_for_output("Main: SUCCESS")
    held = [
        line.split("holds")[1].strip()
        for line in node.process.output.splitlines()
        if "holds" in line
    ]
    assert held == ["[1]", "[]", "[2]", "[]", "[]", "[]"]


def test_each_way_that_a_call_ends_has_its_word_and_no_earlier_response(world):
    Server(world)
    world.serve(SetBool, "grip", lambda _: {"success": False, "message": "jammed"})
    grip = leaf(
        "CallService",
        service_name="grip",
        type="std_srvs/srv/SetBool",
        response="{refusal}",
        error="{why}",
    )
    steps = noting(grip) + """<ScriptCondition code="refusal.message == 'jammed'"/>"""
    for value, name in [(-1, "work"), (1, "absent"), ("{text}", "work")]:
        steps += call_service(7, response="{reply}")
        steps += noting(call_service(value, name, response="{reply}", timeout_ms=50))
        steps += '<ScriptCondition code="reply.int32_value == 0"/>'
    node = world.bt(trees(Main=f"<Sequence>{steps}</Sequence>"), blackboard={"text": "far"})
    reply = node.trigger("run")
    assert reply.success, reply.message
    assert errors(node, 4) == ["failed", "timeout", "unavailable", "invalid"]


def test_a_goal_that_its_server_records_late_is_not_taken_for_lost(world):
    parts = Fibonacci.Impl
    answers = [GoalStatus.STATUS_UNKNOWN, GoalStatus.STATUS_UNKNOWN, GoalStatus.STATUS_SUCCEEDED]
    goals = world.serve(
        parts.SendGoalService, "drive/_action/send_goal", lambda _: {"accepted": True}
    )

    def get_result(request):
        is_ours = bytes(request.goal_id.uuid) == bytes(goals[0].goal_id.uuid)
        return {"status": answers.pop(0) if is_ours else GoalStatus.STATUS_UNKNOWN}

    world.serve(parts.GetResultService, "drive/_action/get_result", get_result)
    world.serve(parts.CancelGoalService, "drive/_action/cancel_goal")
    world.node.create_publisher(parts.FeedbackMessage, "drive/_action/feedback", 10)
    world.node.create_publisher(parts.GoalStatusMessage, "drive/_action/status", LATCHED)
    reply = world.bt(trees(Main=send_goal())).trigger("run")
    assert reply.success, reply.message

"""No reply is lost to a burst, or with the service that sends it."""

import signal
from collections import Counter

import pytest
from action_msgs.msg import GoalStatus, GoalStatusArray
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger
from support import ActionStandIn, Goals, assert_stays, result, trees, wait_until
from support.lifecycle import Managed
from support.node import LATCHED, messages
from support.xml import DRIVE, WAIT

# The most that Fast DDS keeps by default.
DEEPEST = QoSProfile(depth=5000)
ENDPOINTS = {
    "endpoints": ["ask", "go"],
    "ask": {"type": "std_srvs/srv/Trigger", "tree": "Job", "busy_policy": "queue"},
    "go": {"type": "test_msgs/action/Fibonacci", "tree": "Job", "busy_policy": "queue"},
}
TREES = trees(Hold=WAIT, Job="<AlwaysSuccess/>")


def connect(world, kind, name, request):
    """A client that has had a reply, so that both sides have discovered each other."""
    client = world.node.create_client(kind, name, qos_profile=DEEPEST)
    wait_until(client.service_is_ready, f"the service {name}")
    result(client.call_async(request))
    return client


def active(world, xml, **parameters):
    node = world.bt(xml, lifecycle=True, **ENDPOINTS, **parameters)
    managed = Managed(world, node.name)
    managed.take("configure", "activate")
    return node, managed


@pytest.mark.parametrize("way", ["endpoint", "execute"])
def test_each_request_of_a_burst_is_queued_and_answered(world, way):
    node = world.bt(TREES, tree="Hold", **ENDPOINTS)
    if way == "endpoint":
        kind, name, request = Trigger, "/ask", Trigger.Request()
    else:
        kind, name = SetParametersAtomically, f"{node.name}/execute"
        request = kind.Request(parameters=messages({"tree": "Job", "busy_policy": "queue"}))
    client = connect(world, kind, name, request)
    node.start()
    # The node takes none of them until all are sent.
    node.process.popen.send_signal(signal.SIGSTOP)
    replies = [client.call_async(request) for _ in range(4000)]
    node.process.popen.send_signal(signal.SIGCONT)
    assert result(node.execute_async({"tree": "Job", "busy_policy": "preempt"})).result.successful
    answers = [result(reply) for reply in replies]
    texts = Counter(it.message if way == "endpoint" else it.result.reason for it in answers)
    assert texts == {"Job: SUCCESS": 4000}


def test_the_last_status_of_many_goals_is_published(world):
    node, goals = world.bt(TREES, tree="Hold", **ENDPOINTS), Goals(world, "go")
    lists = world.listen(GoalStatusArray, "/go/_action/status", LATCHED)
    node.start()
    assert all(goals.send().accepted for _ in range(200))
    assert node.trigger("halt").success
    aborted = [GoalStatus.STATUS_ABORTED] * 200
    wait_until(lambda: lists and [it.status for it in lists[-1].status_list] == aborted, "the end")


@pytest.mark.parametrize(("stop", "count"), [("signal", 160), ("cleanup", 40)])
def test_the_replies_to_many_clients_are_sent_before_their_service_goes(world, stop, count):
    node, managed = active(world, TREES, tree="Hold")
    clients = [connect(world, Trigger, "/ask", Trigger.Request()) for _ in range(count)]
    runs = world.listen(DiagnosticArray, f"{node.name}/runs", LATCHED)
    node.start()
    replies = [client.call_async(Trigger.Request()) for client in clients]
    wait_until(lambda: runs and len(runs[-1].status) == count + 1, "the queue")
    if stop == "signal":
        assert node.process.stop() == 0
    else:
        managed.take("deactivate", "cleanup")
    assert all("HALTED" in result(reply).message for reply in replies)


@pytest.mark.parametrize("then", ["stops", "signal"])
def test_a_result_that_is_held_back_outlasts_a_failed_deactivate(world, then):
    drive = ActionStandIn(world, "drive")
    drive.may_stop.clear()
    node, managed = active(world, trees(Job=DRIVE), cancel_timeout_ms=100)
    outcome = Goals(world, "go").send().get_result_async()
    drive.goal()
    assert not managed.change("deactivate") and managed.state == "unconfigured"
    configuring = managed.change_async("configure")
    wait_until(lambda: managed.state == "configuring", "the transition")
    assert_stays(lambda: not outcome.done() and not configuring.done(), "no result while it moves")
    if then == "signal":
        assert node.process.stop() == 1 and not outcome.done()
        assert "/go gives a goal no result" in node.process.output
        return
    drive.may_stop.set()
    assert result(outcome).status == GoalStatus.STATUS_ABORTED and drive.outcomes == ["canceled"]
    assert result(configuring).success


def test_a_cleanup_sends_a_held_result_before_its_endpoint_goes(world):
    drive = ActionStandIn(world, "drive")
    drive.may_stop.clear()
    node, managed = active(world, trees(Job=DRIVE), cancel_timeout_ms=100)
    outcome = Goals(world, "go").send().get_result_async()
    drive.goal()
    assert node.set("server_timeout_ms", 200).successful
    assert not managed.change("deactivate")
    assert result(outcome).status == GoalStatus.STATUS_ABORTED and drive.outcomes == [None]


def test_a_goal_that_nothing_waits_for_does_not_hold_back_a_result(world):
    plan = ActionStandIn(world, "drive")
    plan.may_stop.clear()
    leaf = DRIVE.replace("/>", ' wait_for_cancel="false"/>')
    active(world, trees(Job=leaf), cancel_timeout_ms=100)
    handle = Goals(world, "go").send()
    plan.goal()
    assert result(handle.cancel_goal_async()).goals_canceling
    assert result(handle.get_result_async()).status == GoalStatus.STATUS_CANCELED
    assert plan.outcomes == [None]

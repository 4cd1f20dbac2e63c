"""What a reply to a halt, a pause or an updated goal promises, and what a run costs."""

import time

import pytest
from std_srvs.srv import Trigger
from support import ActionStandIn, Goals, assert_stays, ending, result, trees, wait_until
from support.server import call_service, errors, noting, send_goal
from support.xml import WAIT, leaf, sequence
from test_msgs.srv import BasicTypes

pytestmark = pytest.mark.stress_table


def stuck(world, cleanup=False, **parameters):
    """A node in a leaf `winch`, which ignores its halt until the returned function is called."""
    release = world.folder / "release"
    world.on_close(release.touch)
    winch = leaf("Stuck", name="winch", until=release)
    xml = trees(Main=(winch, "Tidy") if cleanup else winch, Tidy='<Log message="tidied"/>')
    node = world.bt(xml, program="examples/own_leaves", tree="Main", autostart=True, **parameters)
    node.process.wait_for_output("Stuck has begun")
    return node, release.touch


def test_a_halt_waits_for_the_thread_of_a_leaf(world):
    node, release = stuck(world)
    halting = node.trigger_async("halt")
    assert_stays(lambda: not halting.done(), "no reply while the thread runs")
    release()
    assert result(halting).success


def test_a_cleanup_waits_for_the_thread_of_a_leaf(world):
    node, release = stuck(world, cleanup=True, cancel_timeout_ms=100)
    halting = node.trigger_async("halt")
    assert_stays(lambda: "tidied" not in node.process.output, "no cleanup while the thread runs")
    assert not halting.done()
    release()
    assert result(halting).success
    node.process.wait_for_output("tidied")


@pytest.mark.parametrize("cleanup", [False, True], ids=["alone", "with_cleanup"])
def test_a_halt_fails_and_names_a_leaf_whose_thread_still_runs(world, cleanup):
    node, release = stuck(world, cleanup, cancel_timeout_ms=100, server_timeout_ms=500)
    for _ in range(2):
        reply = node.trigger("halt")
        assert not reply.success and "winch" in reply.message, reply.message
    release()
    wait_until(lambda: node.trigger("halt").success, "the thread to return")


def updated(world, **ports):
    """An endpoint's tree has sent order 1 to the robot, and its request is now order 2."""
    drive = ActionStandIn(world, "drive")
    endpoint = {"type": "test_msgs/action/Fibonacci", "tree": "Go", "busy_policy": "update"}
    world.bt(trees(Go=send_goal("{request.order}", **ports)), endpoints=["go"], go=endpoint)
    goals = Goals(world, "go")
    first = goals.send(order=1)
    drive.goal(0)
    second = goals.send(order=2)
    assert ending(first)[0] == "aborted"
    return drive, second


def test_a_tree_runs_again_for_an_update_that_it_did_not_act_on(world):
    drive, second = updated(world)
    ended = second.get_result_async()
    drive.goal(0).succeed()
    wait_until(lambda: ended.done() or len(drive.requests) > 1, "a result or a goal")
    assert [goal.order for goal in drive.requests] == [1, 2]
    drive.goal(1).succeed()
    assert ending(second)[0] == "succeeded"


def test_a_tree_does_not_run_again_for_an_update_that_it_acted_on(world):
    drive, second = updated(world, resend_on_change="true")
    drive.goal(1).succeed()
    assert ending(second)[0] == "succeeded"
    assert [goal.order for goal in drive.requests] == [1, 2]


def driving(world, ports, **parameters):
    """A node whose only leaf has a goal at `drive`, and logs its `error` port."""
    drive = ActionStandIn(world, "drive")
    node = world.bt(trees(Main=noting(send_goal(**ports))), **parameters)
    node.start()
    drive.goal()
    return node, drive


def test_on_pause_resend_sends_the_goal_again(world):
    node, drive = driving(world, {"on_pause": "resend"})
    assert node.trigger("pause").success and drive.outcomes == ["canceled"]
    assert node.trigger("resume").success
    drive.goal(1).succeed()
    assert errors(node) == [""]


def test_on_pause_fail_fails_the_leaf_on_resume(world):
    node, drive = driving(world, {"on_pause": "fail"})
    assert node.trigger("pause").success and drive.outcomes == ["canceled"]
    node.wait_for_status(state="paused")
    assert node.trigger("resume").success
    assert errors(node) == ["paused"] and len(drive.requests) == 1


def test_on_pause_finish_makes_the_pause_wait_for_the_goal(world):
    node, drive = driving(world, {"on_pause": "finish"})
    pausing = node.trigger_async("pause")
    assert_stays(lambda: not pausing.done(), "no reply while the goal runs")
    drive.goal().succeed()
    assert result(pausing).success and node.trigger("resume").success
    assert errors(node) == [""] and len(drive.requests) == 1 and not drive.cancels


@pytest.mark.parametrize("then", ["resume", "halt"])
def test_on_pause_finish_names_a_goal_that_outlasts_the_wait(world, then):
    node, drive = driving(world, {"on_pause": "finish"}, cancel_timeout_ms=100)
    reply = node.trigger("pause")
    assert reply.success and "/drive" in reply.message, reply.message
    assert not drive.cancels
    node.trigger(then)
    if then == "resume":
        drive.goal().succeed()
        assert errors(node) == [""] and len(drive.requests) == 1
    else:
        wait_until(lambda: drive.outcomes == ["canceled"], "the cancel")


def test_a_pause_freezes_the_timeout_of_a_goal(world):
    drive = ActionStandIn(world, "drive")
    node = world.bt(trees(Main=sequence(send_goal(), noting(send_goal(timeout_ms=6000)))))
    world.client(Trigger, f"{node.name}/pause")
    node.start()
    # The first goal finds the server, so that discovery takes none of the second one's time.
    drive.goal(0).succeed()
    drive.goal(1)
    assert node.trigger("pause").success
    time.sleep(6.2)
    assert node.trigger("resume").success
    wait_until(lambda: len(drive.goals) > 2 or "noted" in node.process.output, "the resume")
    assert_stays(lambda: "noted" not in node.process.output, "the leaf to have time left", 0.2)
    drive.goal(2).succeed()
    assert errors(node) == [""]


def test_a_pause_does_not_renew_the_timeout_of_a_goal(world):
    drive = ActionStandIn(world, "drive")
    body = sequence(send_goal(), noting(send_goal(timeout_ms=1500)), WAIT)
    node = world.bt(trees(Main=body), autostart=True)
    drive.goal(0).succeed()

    def run_a_little_and_pause():
        time.sleep(0.4)
        assert node.trigger("pause").success and node.trigger("resume").success
        return "noted" in node.process.output

    wait_until(run_a_little_and_pause, "the short stretches to add up to the timeout")
    assert errors(node) == ["timeout"]


@pytest.mark.parametrize("when", ["before_the_reply", "after_the_reply"])
def test_a_goal_that_succeeds_during_a_pause_is_not_sent_again(world, when):
    timeout = 600000 if when == "before_the_reply" else 100
    node, drive = driving(world, {}, cancel_timeout_ms=timeout)
    drive.cancellable = False
    pausing = node.trigger_async("pause")
    wait_until(lambda: drive.cancels, "the cancel")
    assert when == "before_the_reply" or not result(pausing).success
    drive.goal().succeed()
    wait_until(lambda: node.trigger("pause").success, "the goal to be confirmed")
    assert node.trigger("resume").success
    wait_until(lambda: len(drive.requests) > 1 or "noted" in node.process.output, "the resume")
    assert len(drive.requests) == 1 and errors(node) == [""]


def test_a_call_whose_server_appears_during_a_pause_goes_out_after_the_resume(world):
    node = world.bt(trees(Main=call_service(1)))
    running = node.trigger_async("run")
    node.wait_for_ticks(2)
    assert node.trigger("pause").success
    calls = world.serve(BasicTypes, "work")
    assert_stays(lambda: not calls, "no call during the pause", 1.5)
    assert node.trigger("resume").success
    assert result(running).success and len(calls) == 1


def test_forty_services_that_go_missing_cost_few_threads(world):
    names = [f"service_{number}" for number in range(40)]
    for name in names:
        world.serve(Trigger, name)

    def call_all(wrapper, **ports):
        kind = "std_srvs/srv/Trigger"
        calls = (leaf("CallService", service_name=name, type=kind, **ports) for name in names)
        return sequence(*(f"<{wrapper}>{call}</{wrapper}>" for call in calls))

    xml = trees(Find=call_all("Sequence"), Miss=call_all("ForceSuccess", timeout_ms=20))
    node = world.bt(xml)
    assert node.execute("Find").successful
    before = peak = node.process.usage["threads"]
    for service in list(world.node.services):
        if service.srv_type is Trigger:
            world.node.destroy_service(service)
    # The search for a missing server starts after 4 s.
    until = time.monotonic() + 7
    while time.monotonic() < until:
        assert node.execute("Miss").successful
        peak = max(peak, node.process.usage["threads"])
    assert peak - before <= 48

"""Halts, pauses, cleanup trees and signals, against a robot."""

import signal
import threading
import time

import pytest
from std_srvs.srv import SetBool, Trigger
from support import ActionStandIn, binary, result, trees, wait_until

CALL = '<CallService service_name="slow" type="std_srvs/srv/Trigger"/>'


def drive_to(order, name="drive"):
    goal = f'goal="{{order: {order}}}"'
    return f'<SendGoal action_name="{name}" type="test_msgs/action/Fibonacci" {goal}/>'


def lift(up):
    return (
        f'<CallService service_name="lift" type="std_srvs/srv/SetBool" request="{{data: {up}}}"/>'
    )


def deliver(then=""):
    """Raises a lift and drives. Its cleanup lowers the lift."""
    body = f"<Sequence>{lift('true')}{drive_to(1)}{then}</Sequence>"
    return trees(Deliver=(body, "Lower"), Lower=lift("false"))


def held_service(world):
    """A service `slow` that replies once the returned event is set."""
    release = threading.Event()
    world.on_close(release.set)
    return world.serve(Trigger, "slow", lambda _: {"success": release.wait()}), release


def test_a_service_call_that_blocks_3_s_does_not_stop_the_ticks(world):
    calls, release = held_service(world)
    node = world.bt(trees(Main=CALL))
    running = node.trigger_async("run")
    wait_until(lambda: calls)
    node.wait_for_ticks(int(node.status["ticks"]) + 300)
    assert not running.done()
    release.set()
    assert result(running).success and len(calls) == 1


def test_a_halt_cancels_that_goal_and_no_other(world):
    drive = ActionStandIn(world, "drive")
    ours, theirs = (world.bt(trees(Main=drive_to(1)), name=name) for name in ("ours", "theirs"))
    theirs.start()
    drive.goal(0)
    ours.start()
    drive.goal(1)
    assert ours.trigger("halt").success
    assert drive.outcomes == [None, "canceled"] and not drive.goal(0).cancel_requested


def test_a_pause_in_step_3_of_5_cancels_that_goal_and_resume_repeats_only_it(world):
    drive, lifts = ActionStandIn(world, "drive"), world.serve(SetBool, "lift")
    steps = "".join(drive_to(step) for step in range(1, 6))
    xml = trees(Main=(f"<Sequence>{steps}</Sequence>", "Lower"), Lower=lift("false"))
    node = world.bt(xml, tree="Main")
    assert not node.trigger("pause").success and not node.trigger("resume").success
    running = node.trigger_async("run")
    drive.goal(0).succeed()
    drive.goal(1).succeed()
    drive.goal(2)
    assert node.trigger("pause").success
    assert drive.outcomes == ["succeeded", "succeeded", "canceled"]
    node.wait_for_status(state="paused")
    assert "busy" in node.trigger("start").message
    assert node.trigger("resume").success
    for index in (3, 4, 5):
        drive.goal(index).succeed()
    assert result(running).success
    assert [goal.order for goal in drive.requests] == [1, 2, 3, 3, 4, 5] and not lifts


@pytest.mark.parametrize("ending", ["SUCCESS", "FAILURE", "ERROR"])
def test_the_lift_is_lowered_unless_the_tree_succeeds(world, ending):
    drive, lifts = ActionStandIn(world, "drive"), world.serve(SetBool, "lift")
    then = '<Script code="a := unset + 1"/>' if ending == "ERROR" else ""
    running = world.bt(deliver(then), tree="Deliver").trigger_async("run")
    drive.goal().end("aborted" if ending == "FAILURE" else "succeeded")
    assert f"Deliver: {ending}" in result(running).message
    assert [request.data for request in lifts] == ([True] if ending == "SUCCESS" else [True, False])


@pytest.mark.parametrize("how", ["halt", "SIGTERM"])
def test_the_lift_is_lowered_after_a_stop_but_only_once_the_drive_has_ended(world, how):
    drive, seen = ActionStandIn(world, "drive"), []
    world.serve(SetBool, "lift", lambda request: seen.append((request.data, drive.outcomes)))
    node = world.bt(deliver(), tree="Deliver")
    drive.may_stop.clear()
    running = node.trigger_async("run")
    goal = drive.goal()
    halting = node.trigger_async("halt") if how == "halt" else node.process.send(signal.SIGTERM)
    wait_until(lambda: goal.cancel_requested)
    node.wait_for_status(state="halting")
    drive.may_stop.set()
    assert "HALTED" in result(running).message
    assert seen == [(True, []), (False, ["canceled"])]
    assert result(halting).success if how == "halt" else node.process.wait() == 0


def test_replies_report_a_cleanup_that_fails_or_never_ends(world):
    wait = '<Sleep msec="600000"/>'
    xml = trees(
        A=("<AlwaysFailure/>", "Wait"), B=(wait, "Fail"), Wait=wait, Fail="<AlwaysFailure/>"
    )
    node = world.bt(xml, tree="B", cleanup_timeout_ms=50)
    assert "its cleanup failed: timed out" in node.execute("A").reason
    node.start()
    reply = node.trigger("halt")
    assert not reply.success and "its cleanup failed" in reply.message


def assert_exits_on(node, number, meanwhile=lambda: None, code=0):
    """Whatever could hold up the exit must last longer than the watchdog."""
    node.process.send(number)
    meanwhile()
    assert node.process.wait() == code


SIGNALS = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda n: n.name)


@SIGNALS
@pytest.mark.stress_table
def test_a_signal_when_idle(world, number):
    assert_exits_on(world.bt(trees(Main=CALL)), number)


def test_a_closed_terminal_stops_the_node_except_under_nohup(world):
    for option, stops in (("--default-signal=HUP", True), ("--ignore-signal=HUP", False)):
        process = world.spawn("env", option, binary("bt_executor"))
        process.wait_for_output("Ready, with")
        process.send(signal.SIGHUP)
        assert process.wait() == 0 if stops else world.call(Trigger, "/bt_executor/run").success


@SIGNALS
@pytest.mark.stress_table
def test_a_signal_in_a_hung_call(world, number):
    calls, _ = held_service(world)
    node = world.bt(trees(Main=CALL), autostart=True)
    wait_until(lambda: calls)
    assert_exits_on(node, number)


@SIGNALS
@pytest.mark.stress_table
def test_a_signal_cancels_active_goals_and_one_not_yet_accepted(world, number):
    drive, arm = ActionStandIn(world, "drive"), ActionStandIn(world, "arm")
    arm.may_accept.clear()
    body = f"<Parallel>{drive_to(1)}{drive_to(2)}{drive_to(3, 'arm')}</Parallel>"
    node = world.bt(trees(Main=body), autostart=True)
    wait_until(lambda: len(drive.goals) == 2 and arm.requests)

    def accept_late():
        wait_until(lambda: drive.outcomes == ["canceled"] * 2)
        arm.may_accept.set()

    assert_exits_on(node, number, accept_late)
    assert arm.outcomes == ["canceled"]


def stubborn(world):
    """A node whose goal never ends, and that would wait ten minutes for it."""
    drive = ActionStandIn(world, "drive")
    drive.may_stop.clear()
    node = world.bt(trees(Main=drive_to(1)), autostart=True)
    return node, drive.goal()


@pytest.mark.stress_table
def test_the_deadline_holds_for_a_goal_that_never_ends_and_an_echoed_signal(world):
    node, goal = stubborn(world)

    def echo():
        node.process.wait_for_output("Shutting down")
        node.process.send(signal.SIGINT)

    assert_exits_on(node, signal.SIGINT, echo, code=1)
    assert goal.cancel_requested and "unconfirmed" in node.process.output


def test_a_later_second_signal_exits_at_once(world):
    node, goal = stubborn(world)
    node.process.send(signal.SIGINT)
    wait_until(lambda: goal.cancel_requested)
    time.sleep(1.1)
    assert node.process.stop() == 128 + signal.SIGINT

"""Halts against servers that are slow, refuse to cancel, or reply late."""

import signal
import threading
import time

import pytest
from std_srvs.srv import SetBool
from support import WATCHDOG, ActionStandIn, result, trees, wait_until
from support.server import Server, call_service, errors, noting, send_goal
from support.xml import leaf
from test_msgs.srv import BasicTypes

pytestmark = pytest.mark.stress_table


def switch(first, second):
    """Runs `first` until the service `switch` replies, and then a reactive node picks `second`."""
    flip = leaf(
        "CallService",
        service_name="switch",
        type="std_srvs/srv/SetBool",
        timeout_ms=60000,
        _onSuccess="early := false",
    )
    choice = f'<WhileDoElse><ScriptCondition code="early"/>{first}{second}</WhileDoElse>'
    return f'<Sequence><Script code="early := true"/><Parallel>{flip}{choice}</Parallel></Sequence>'


def lever(world):
    """Serves `switch`, which replies once the returned function is called."""
    pulled = threading.Event()
    world.on_close(pulled.set)
    world.serve(SetBool, "switch", lambda _: {"success": pulled.wait(WATCHDOG)})
    return pulled.set


def test_a_goal_halted_before_its_acceptance_is_cancelled_once_accepted(world):
    drive = ActionStandIn(world, "drive")
    drive.may_accept.clear()
    node = world.bt(trees(Main=send_goal()), autostart=True)
    wait_until(lambda: drive.requests)
    halting = node.trigger_async("halt")
    node.wait_for_status(state="halting")
    time.sleep(0.5)
    assert not halting.done()
    drive.may_accept.set()
    assert result(halting).success and drive.outcomes == ["canceled"]


@pytest.mark.parametrize("limit", ["timeout_ms", "server_timeout_ms"])
def test_a_goal_accepted_after_its_leaf_timed_out_is_cancelled(world, limit):
    drive = ActionStandIn(world, "drive")
    ports = {"timeout_ms": 300} if limit == "timeout_ms" else {}
    node = world.bt(trees(Find=send_goal(), Main=noting(send_goal(**ports))), tree="Main")
    finding = node.execute_async({"tree": "Find"})
    drive.goal(0).succeed()
    result(finding)
    drive.may_accept.clear()
    assert ports or node.set(limit, 300).successful
    assert node.set("cancel_timeout_ms", 100).successful
    running = node.trigger_async("run")
    assert errors(node) == ["timeout"]
    # The run's success waits this long for the goal.
    assert node.set("server_timeout_ms", 300).successful
    assert "unconfirmed" in result(running).message
    drive.may_accept.set()
    wait_until(lambda: drive.outcomes == ["succeeded", "canceled"])
    wait_until(lambda: node.trigger("halt").success)


def test_a_signal_waits_for_an_acceptance_that_is_already_overdue(world):
    drive = ActionStandIn(world, "drive")
    drive.may_accept.clear()
    node = world.bt(trees(Main=send_goal()), autostart=True, cancel_timeout_ms=50)
    wait_until(lambda: drive.requests)
    node.process.send(signal.SIGTERM)
    node.process.wait_for_output("HALTED")
    time.sleep(0.5)
    drive.may_accept.set()
    assert node.process.wait() == 0
    wait_until(lambda: drive.outcomes == ["canceled"])


def test_ticks_go_on_while_a_server_stops_slowly_and_halt_replies_once_it_has(world):
    drive, pull = ActionStandIn(world, "drive"), lever(world)
    drive.may_stop.clear()
    count = '<Repeat num_cycles="150"><AlwaysSuccess/></Repeat><Log message="counted"/>'
    other = f'<Sequence>{count}<Sleep msec="600000"/></Sequence>'
    # The timeouts outlast the watchdog, so a tick that waited for the goal would fail the test.
    node = world.bt(trees(Main=switch(send_goal(), other)), autostart=True, halt_timeout_ms=600000)
    goal = drive.goal()
    pull()
    node.process.wait_for_output("counted")
    wait_until(lambda: goal.cancel_requested, "the cancel")
    assert goal.outcome is None
    halting = node.trigger_async("halt")
    node.wait_for_status(state="halting")
    assert not halting.done()
    drive.may_stop.set()
    assert result(halting).success and drive.outcomes == ["canceled"]


@pytest.mark.parametrize("second", ["drive", "arm"])
def test_a_second_motion_is_sent_only_after_the_first_has_ended(world, second):
    servers = {name: ActionStandIn(world, name) for name in ("drive", "arm")}
    drive, pull = servers["drive"], lever(world)
    drive.may_stop.clear()
    body = switch(send_goal(1), send_goal(2, second))
    node = world.bt(trees(Main=body), autostart=True)
    first = drive.goal()
    pull()
    wait_until(lambda: first.cancel_requested)
    node.wait_for_ticks(int(node.status["ticks"]) + 110)
    assert len(drive.requests) == 1 and not servers["arm"].requests
    drive.may_stop.set()
    wait_until(lambda: [goal for goal in servers[second].goals if goal.request.order == 2])


@pytest.mark.parametrize("exempt", [0, 1], ids=["first", "second"])
def test_wait_for_cancel_false_neither_waits_nor_is_waited_for(world, exempt):
    drive, pull = ActionStandIn(world, "drive"), lever(world)
    drive.may_stop.clear()
    leaves = [send_goal(at, wait_for_cancel=str(at != exempt).lower()) for at in (0, 1)]
    world.bt(trees(Main=switch(*leaves)), autostart=True)
    world.on_close(drive.may_stop.set)
    first = drive.goal(0)
    pull()
    drive.goal(1)
    wait_until(lambda: first.cancel_requested)
    assert drive.outcomes == [None, None]


@pytest.mark.parametrize("server", ["rejects", "never answers"])
def test_a_goal_that_will_not_stop_is_named_blocks_every_run_and_is_still_tracked(world, server):
    drive, pull = ActionStandIn(world, "drive"), lever(world)
    drive.cancellable = False
    if server == "never answers":
        drive.may_answer_cancel.clear()
    then = f'<Sequence>{noting(send_goal(2))}<Sleep msec="600000"/></Sequence>'
    xml = trees(Main=switch(send_goal(1), then), Next=send_goal(3))
    node = world.bt(xml, tree="Main", autostart=True, cancel_timeout_ms=200)
    stubborn = drive.goal(0)
    assert node.set("server_timeout_ms", 500).successful
    pull()
    assert errors(node) == ["busy"]
    reply = node.trigger("halt")
    assert not reply.success
    assert f"/drive (goal {bytes(stubborn.handle.goal_id.uuid).hex()})" in reply.message

    assert "busy: no goal was sent" in node.execute("Next").reason
    assert [goal.order for goal in drive.requests] == [1]

    wait_until(lambda: len(drive.cancels) > 1, "the cancel to be repeated")
    drive.cancellable = True
    drive.may_answer_cancel.set()
    wait_until(lambda: stubborn.outcome == "canceled")
    wait_until(lambda: node.trigger("halt").success)


def test_a_result_of_a_halted_goal_does_not_end_the_leaf_in_a_later_run(world):
    drive = ActionStandIn(world, "drive")
    drive.cancellable = False
    check = '<ScriptCondition code="outcome.sequence[0] == 2"/>'
    body = f"<Sequence>{send_goal(result='{outcome}', wait_for_cancel='false')}{check}</Sequence>"
    node = world.bt(trees(Main=body), autostart=True, cancel_timeout_ms=50)
    old = drive.goal(0)
    assert not node.trigger("halt").success
    running = node.trigger_async("run")
    new = drive.goal(1)
    old.succeed(sequence=[1])
    node.process.wait_for_output("is now confirmed")
    new.succeed(sequence=[2])
    assert result(running).success


def numbered_replies(world):
    """Serves `work`: request n is answered with n once the nth of the returned events is set."""
    releases = [threading.Event(), threading.Event()]
    for release in releases:
        world.on_close(release.set)

    def handle(request):
        releases[request.int32_value - 1].wait(WATCHDOG)
        return {"int32_value": request.int32_value}

    return world.serve(BasicTypes, "work", handle), releases


def test_halt_names_an_unanswered_call_whose_reply_a_later_run_does_not_get(world):
    calls, releases = numbered_replies(world)
    check = '<ScriptCondition code="reply.int32_value == 2"/>'
    body = f"<Sequence>{call_service('{n}', response='{reply}')}{check}</Sequence>"
    node = world.bt(trees(Main=body), autostart=True, blackboard={"n": 1})
    wait_until(lambda: calls)
    reply = node.trigger("halt")
    assert reply.success and "/work" in reply.message
    running = node.execute_async({"blackboard.n": 2})
    wait_until(lambda: len(calls) == 2)
    releases[0].set()
    node.wait_for_ticks(20)
    releases[1].set()
    assert result(running).result.successful
    wait_until(lambda: "/work" not in node.trigger("halt").message)


def test_what_comes_after_a_halt_is_not_written_in_the_same_run(world):
    drive, pull = ActionStandIn(world, "drive"), lever(world)
    drive.cancellable = False
    calls, releases = numbered_replies(world)
    halted = send_goal(result="{late}", feedback="{late}") + call_service(1, response="{late}")
    after = f"""{call_service(2)}<Sleep msec="100"/><ScriptCondition code="late == 'untouched'"/>"""
    body = switch(f"<Parallel>{halted}</Parallel>", f"<Sequence>{after}</Sequence>")
    node = world.bt(trees(Main=body), blackboard={"late": "untouched"}, cancel_timeout_ms=50)
    running = node.trigger_async("run")
    goal = drive.goal()
    wait_until(lambda: calls)
    pull()
    node.process.wait_for_output("has not ended after its cancel")
    releases[0].set()
    goal.feedback(sequence=[1])
    goal.succeed(sequence=[1])
    node.process.wait_for_output("is now confirmed")
    releases[1].set()
    assert result(running).success


@pytest.mark.parametrize("how", ["halt", "SIGTERM"])
def test_a_call_in_a_catch_on_halt_branch_is_sent(world, how):
    server = Server(world)
    body = f'<TryCatch catch_on_halt="true">{send_goal()}{call_service(-1)}</TryCatch>'
    node = world.bt(trees(Main=body), autostart=True)
    server.wait_for("began")
    assert node.trigger("halt").success if how == "halt" else node.process.stop(signal.SIGTERM) == 0
    server.wait_for("called")
    assert (server.count("called"), server.count("canceled")) == (1, 1)

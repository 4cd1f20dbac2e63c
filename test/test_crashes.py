"""What becomes of goals when the node dies or hangs, and what the next node does about them."""

import os
import signal
import subprocess

import pytest
from rcl_interfaces.msg import Log
from std_srvs.srv import Trigger
from support import (
    LATCHED,
    WATCHDOG,
    ActionStandIn,
    Goals,
    assert_stays,
    binary,
    result,
    trees,
    wait_until,
)
from support.kills import kill_nodes
from support.lifecycle import Managed
from support.middleware import only_on_dds
from support.server import Server, send_goal
from support.xml import leaf

pytestmark = pytest.mark.stress_table

DRIVE = trees(Main=send_goal(), Short=send_goal(0))
PING = leaf("CallService", service_name="ping", type="std_srvs/srv/Trigger")


def driving(world, xml=DRIVE, **options):
    return world.bt(xml, tree="Main", autostart=True, **options)


def kill_with_its_watchdog(world, node):
    # Otherwise the one would replace the other.
    node.process.send(signal.SIGSTOP)
    os.waitid(os.P_PID, node.process.pid, os.WSTOPPED)
    world.kill_watchdogs()
    node.process.stop(signal.SIGKILL)


def wait_for_no_watchdog(world):
    wait_until(lambda: not world.watchdogs(), "the watchdog to exit")


def test_kills_at_random_moments_leave_no_goal_running(world):
    seconds, goals = kill_nodes(world, 6)
    assert len(seconds) == 2 and goals >= 4


def test_the_watchdog_of_a_packages_own_executable_cancels_its_goals_and_no_others(world):
    drive, log = ActionStandIn(world, "drive"), world.listen(Log, "/rosout", LATCHED)
    Goals(world, "drive").send(order=1)
    other, state = drive.goal(), world.folder / "state"
    node = driving(world, program="examples/own_leaves", state_dir=str(state))
    own = drive.goal(1)
    drive.may_stop.clear()
    node.process.stop(signal.SIGABRT)
    wait_until(lambda: own.cancel_requested, "the cancel")
    wait_until(lambda: any("watchdog cancels /drive" in it.msg for it in list(log)), "the log")
    assert world.watchdogs()
    drive.may_stop.set()
    wait_for_no_watchdog(world)
    assert own.outcome == "canceled" and not other.cancel_requested
    assert "has ended." in (state / "watchdog.log").read_text()
    # The journal has the end, so the next node needs no server to learn of it.
    again = world.bt(DRIVE, name="again", state_dir=str(state))
    assert again.trigger("halt").success and "earlier node" not in again.process.output


def test_a_watchdog_is_replaced_holds_no_pipe_and_exits_with_its_node(world):
    drive, file = ActionStandIn(world, "drive"), world.folder / "drive.xml"
    file.write_text(DRIVE)
    command = [binary("bt_executor"), "--ros-args", "-p", f"tree_paths:={file}"]
    command += ["-p", "tree:=Main", "-p", "autostart:=true", "-p", "server_timeout_ms:=600000"]
    with subprocess.Popen(
        command, env=world.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as node:
        try:
            goal = drive.goal()
            [first] = world.watchdogs()
            os.kill(first, signal.SIGKILL)
            wait_until(lambda: set(world.watchdogs()) - {first}, "another watchdog")
            drive.may_stop.clear()
        finally:
            node.kill()
        node.communicate(timeout=WATCHDOG)
    wait_until(lambda: goal.cancel_requested, "the cancel")
    assert world.watchdogs()
    drive.may_stop.set()
    wait_for_no_watchdog(world)

    idle = world.bt(DRIVE)
    assert len(world.watchdogs()) == 1
    assert idle.process.stop() == 0
    wait_for_no_watchdog(world)
    assert "watchdog" not in idle.process.output.replace(str(world.folder), "")


@pytest.mark.parametrize("hang", ["stopped", "blocked"])
def test_a_node_that_hangs_loses_its_goals_and_sends_nothing_more_for_their_runs(world, hang):
    drive, pings = ActionStandIn(world, "drive"), world.serve(Trigger, "ping")
    release = world.folder / "release"
    main = f"<Fallback>{send_goal()}<Parallel>{send_goal(2)}{PING}</Parallel></Fallback>"
    block = f'<BehaviorTree ID="Block" _resources=""><BlockUntil file="{release}"/></BehaviorTree>'
    xml = trees(Main=(main, "Stop"), Stop=PING, Next=send_goal(3)).replace(
        "</root>", f"{block}</root>"
    )
    node = world.bt(xml, tree="Main", program="examples/own_leaves")
    running = node.trigger_async("run")
    goal = drive.goal()
    if hang == "stopped":
        node.process.send(signal.SIGSTOP)
    else:
        node.execute_async({"tree": "Block"})
    wait_until(lambda: goal.outcome == "canceled", "the cancel")
    node.process.send(signal.SIGCONT)
    release.touch()
    reply = result(running)
    assert not reply.success and "the node hung" in reply.message
    assert (len(drive.requests), pings) == (1, [])

    # It has a new watchdog, and takes new requests.
    node.process.wait_for_output("The watchdog is replaced")
    node.execute_async({"tree": "Next"})
    goal = drive.goal(1)
    node.process.stop(signal.SIGKILL)
    wait_until(lambda: goal.outcome == "canceled", "the second cancel")
    assert pings == []


@pytest.mark.parametrize("watchdog", [True, False])
def test_a_restarted_node_waits_for_the_goal_of_the_last(world, watchdog):
    drive = ActionStandIn(world, "drive")
    options = {"watchdog": watchdog, "state_dir": str(world.folder / "state")}
    first = driving(world, name="first", **options)
    old = drive.goal()
    assert len(world.watchdogs()) == watchdog
    drive.may_stop.clear()
    first.process.stop(signal.SIGKILL)

    node = world.bt(DRIVE, tree="Main", lifecycle=True, cancel_timeout_ms=100, **options)
    wait_until(lambda: old.cancel_requested, "the cancel")
    Managed(world, node.name).take("configure", "activate")
    for service in ("halt", "acknowledge"):
        reply = node.trigger(service)
        assert not reply.success and "/drive" in reply.message
    node.start()
    assert_stays(lambda: len(drive.requests) == 1, "no second goal")
    drive.may_stop.set()
    drive.goal(1)
    assert old.outcome == "canceled"


def test_a_goal_whose_server_has_gone_too_is_written_off_for_good(world):
    server = Server(world)
    node = driving(world, watchdog=False)
    server.wait_for("began")
    node.process.stop(signal.SIGKILL)
    server.process.stop()
    # Each has its own name, since the last may still be in the graph.
    state = world.folder / f"ros_home/bt_executor/domain_{world.env['ROS_DOMAIN_ID']}/bt_executor"
    node = world.bt(DRIVE, name="second", state_dir=str(state), cancel_timeout_ms=100)
    assert not node.trigger("halt").success
    wait_until(lambda: node.trigger("acknowledge").success, "the goal to be written off")
    assert node.process.stop() == 0
    assert world.bt(DRIVE, name="third", state_dir=str(state)).trigger("halt").success


@only_on_dds("Zenoh does not name a server's process")
def test_after_everything_has_died_a_new_local_server_ends_the_old_goal(world):
    server, state = Server(world), str(world.folder / "state")
    node = driving(world, name="first", state_dir=state)
    server.wait_for("began")
    server.process.stop(signal.SIGKILL)
    kill_with_its_watchdog(world, node)
    server, node = Server(world), world.bt(DRIVE, state_dir=state)
    assert "earlier node has left /drive" in node.process.output
    assert node.execute("Short").successful and server.count("began") == 1


def test_a_node_without_a_usable_state_dir_still_has_its_watchdog(world):
    drive, state = ActionStandIn(world, "drive"), str(world.folder / "state")
    world.bt(DRIVE, state_dir=state, watchdog=False)
    rival = world.launch(DRIVE, name="rival", state_dir=state)
    assert rival.wait() == 1 and "another node is using the `state_dir`" in rival.output

    world.bt(DRIVE, name="twin", watchdog=False)
    (world.folder / "file").touch()
    cases = [{"name": "twin"}, {"name": "other", "state_dir": str(world.folder / "file/state")}]
    for index, options in enumerate(cases):
        node = world.launch(DRIVE, tree="Main", autostart=True, server_timeout_ms=600000, **options)
        node.wait_for_output("Cannot use the `state_dir`")
        goal = drive.goal(index)
        node.stop(signal.SIGKILL)
        wait_until(lambda goal=goal: goal.outcome == "canceled", "the cancel")

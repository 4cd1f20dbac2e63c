"""A node built on `ros::run` with Rust leaves of its own: support/own_leaves.rs."""

import math

import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_srvs.srv import Trigger
from support import ActionStandIn, result, trees, wait_until
from support.node import key_values

DRIVE = '<SendGoal action_name="drive" type="test_msgs/action/Fibonacci" goal="{order: 1}"/>'


def start(world, body, **parameters):
    return world.bt(trees(Main=body), program="examples/own_leaves", **parameters)


def diagnosis(world, level):
    """The values of the next diagnostics that have this level."""
    received = world.listen(DiagnosticArray, "/diagnostics")
    found = wait_until(lambda: [one for one in list(received) if one.status[0].level == level])
    return key_values(found[0].status[0])


def test_a_leaf_may_use_a_typed_rclrs_client(world):
    pings = world.serve(Trigger, "ping")
    assert start(world, "<Ping/>").trigger("run").success and len(pings) == 1


def test_a_parameter_declared_through_rclrs_gets_its_value_from_the_launch(world):
    node = start(world, "<PanicIfDoomed/>", doomed=True, limit=-math.inf, label='é"\x7f')
    assert "doomed" in node.trigger("run").message
    assert r'limit -inf, label "é\"\u{7f}"' in node.process.output


@pytest.mark.stress_table
def test_a_leaf_that_ignores_its_halt_is_reported_and_not_started_twice(world):
    release = world.folder / "release"
    node = start(
        world, f'<Stuck name="winch" until="{release}"/>', autostart=True, cancel_timeout_ms=100
    )
    node.process.wait_for_output("Stuck has begun")
    node.trigger("halt")
    assert "winch" in diagnosis(world, DiagnosticStatus.ERROR)["stuck_threads"]
    running = node.trigger_async("run")
    node.wait_for_status(state="running")
    node.wait_for_ticks(10)
    assert node.process.output.count("Stuck has begun") == 1
    release.touch()
    assert result(running).success
    node.process.wait_for_output("Main: SUCCESS")
    assert node.process.output.count("Stuck has begun") == 2
    assert diagnosis(world, DiagnosticStatus.OK)["stuck_threads"] == ""


@pytest.mark.stress_table
def test_a_panic_in_a_threaded_leaf_is_a_failure_with_the_reason(world):
    node = start(world, "<PanicOnThread/>")
    for _ in range(2):
        assert all(part in node.trigger("run").message for part in ("FAILURE", "gripper fell off"))


@pytest.mark.stress_table
def test_a_panic_on_the_tick_thread_cancels_the_goals(world):
    drive = ActionStandIn(world, "drive")
    node = start(world, f"<ReactiveSequence><PanicIfDoomed/>{DRIVE}</ReactiveSequence>")
    running = node.trigger_async("run")
    drive.goal()
    assert not node.set("doomed", 1).successful
    assert node.set("doomed", True).successful and node.get("doomed") is True
    assert "ERROR" in result(running).message and drive.outcomes == ["canceled"]
    assert node.set("doomed", False).successful
    node.start()
    drive.goal(1)


def test_a_panic_on_the_tick_thread_outside_a_tick_ends_the_node(world):
    node = start(world, "<PanicAfterRun/>")
    node.trigger_async("run")
    assert node.process.wait() == 1
    assert "error: the node stopped serving: the tick thread panicked" in node.process.output


def test_a_panic_in_a_constructor_is_an_error_of_its_tree(world):
    xml = trees(Bad='<PanicInConstructor port="1"/>', Good="<AlwaysSuccess/>")
    node = world.bt(xml, program="examples/own_leaves")
    assert "no driver" in node.execute("Bad").reason and node.execute("Good").successful
    process = world.launch(xml, name="other", program="examples/own_leaves", tree="Bad")
    assert process.wait() == 1 and "no driver" in process.output


def test_diagnostics_name_the_leaf_that_overruns_the_period(world):
    start(world, '<Sequence><AlwaysSuccess/><Block name="hog" msec="40"/></Sequence>').start()
    values = diagnosis(world, DiagnosticStatus.WARN)
    assert "hog" in values["slowest_leaf"] and int(values["overruns"]) > 0


def test_diagnostics_name_an_unconfirmed_goal(world):
    drive = ActionStandIn(world, "drive")
    drive.may_stop.clear()
    node = start(world, DRIVE, autostart=True, cancel_timeout_ms=50)
    drive.goal()
    assert not node.trigger("halt").success
    assert "/drive" in diagnosis(world, DiagnosticStatus.ERROR)["unconfirmed_goals"]


@pytest.mark.stress_table
def test_a_signal_cancels_the_goals_and_ends_a_node_whose_tick_thread_is_blocked(world):
    drive = ActionStandIn(world, "drive")
    later = '<Delay delay_msec="1500"><Block msec="600000"/></Delay>'
    node = start(world, f"<Parallel>{DRIVE}{later}</Parallel>", autostart=True)
    drive.goal()
    node.process.wait_for_output("Block has begun")
    # The leaf blocks for longer than the watchdog waits, so the node must exit without it.
    assert node.process.stop() == 1
    node.process.wait_for_output("a cleanup may not have run")
    wait_until(lambda: drive.outcomes == ["canceled"])

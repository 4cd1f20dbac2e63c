"""The scenarios of test/parity end alike in `bt test` and on a node against rclpy servers.

Both must meet the same `expect`, which lists the outcome and all that the servers receive.
"""

import functools
import subprocess
import time

import pytest
import yaml
from std_msgs.msg import Bool, String
from std_srvs.srv import SetBool, Trigger
from support import ROOT, World, binary, result, wait_until
from support.mock_robot import MockRobot, Play, contains, name_of, seconds
from support.world import LONG_TIMEOUTS, claim_domain
from test_msgs.action import Fibonacci
from test_msgs.srv import BasicTypes

FILE = ROOT / "test" / "parity" / "parity.test.yaml"
SUITE = yaml.safe_load(FILE.read_text())
SCENARIOS = SUITE["scenarios"]
# How often a guard is asked depends on the speed of the machine.
NOT_COUNTED = {"is_clear"}


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parity")
    with claim_domain() as domain, World(domain, folder, single_threaded=True) as world:
        robot = MockRobot(world)
        for name in ("pace", "is_clear"):
            robot.serve(Trigger, name)
        # A note may follow a call that has not been answered.
        for name, kind in (("grip", SetBool), ("note", BasicTypes)):
            robot.serve(kind, name)
        for name in ("drive", "lift"):
            robot.serve_action(Fibonacci, name)
        robot.serve_parameters(to_get="source", to_set="target")
        robot.listen(String, "lights")
        for reply in Play([mock for it in SCENARIOS for mock in it.get("mocks", [])]).replies:
            if "topic" in reply and "at" not in reply:
                name = reply["topic"]
                robot.advertise(String if name.endswith("door") else Bool, name)
                robot.publish(reply)
        yield robot


@pytest.fixture(scope="module")
def node(robot):
    """A node that has found the servers, so that no scenario's timeouts include discovery."""
    node = robot.world.bt(tree_paths=[str(FILE.with_name("trees.xml"))], **LONG_TIMEOUTS)
    robot.begin([{"action": "drive"}, {"service": "grip"}, {"service": "note"}])
    for tree in ("Goal", "Call"):
        assert node.execute(tree, **SUITE["blackboard"]).successful
    return node


@pytest.fixture(scope="module")
def bt_test():
    command = [binary("bt"), "test", FILE]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def set_timeout(node, scenario, key):
    if key in scenario:
        assert node.set(f"{key}_ms", 1000 * seconds(scenario[key])).successful


def timed_steps(scenario, robot, node):
    """What happens at a time, in order: each time, and a function that does it."""

    def trigger(service):
        reply = node.trigger_async(service)
        if service == "pause":
            node.wait_for_status(state="paused")
        elif service == "resume":
            assert result(reply).success

    def shorten_server_timeout():
        """It also limits the wait for an acceptance, so it is set only after the first one."""
        wait_until(lambda: robot.play.goals, "the first goal")
        set_timeout(node, scenario, "server_timeout")

    steps = [(0, shorten_server_timeout)] if "server_timeout" in scenario else []
    steps += [
        (seconds(scenario[f"{service}_at"]), functools.partial(trigger, service))
        for service in ("pause", "resume", "halt")
        if f"{service}_at" in scenario
    ]
    for reply in (it for it in robot.play.replies if "at" in it):
        act = functools.partial(robot.publish, reply) if "topic" in reply else lambda: None
        steps.append((seconds(reply["at"]), act))
    return sorted(steps, key=lambda step: step[0])


def run_on_node(scenario, robot, node):
    """Return the run's outcome and reason, and what the mocks saw."""
    for key in ("cancel_timeout", "cleanup_timeout"):
        set_timeout(node, scenario, key)
    play = robot.begin(scenario.get("mocks", []))
    entries = {**SUITE["blackboard"], **scenario.get("blackboard", {})}
    values = {f"blackboard.{key}": value for key, value in entries.items()}
    try:
        steps = timed_steps(scenario, robot, node)
        play.steps = [at for at, _ in steps]
        run = node.execute_async({"tree": scenario["tree"], **values})
        if steps:
            wait_until(lambda: play.has_slow_call, "a call that takes time")
        for at, act in steps:
            wait_until(lambda at=at: time.monotonic() >= play.began + at, "the time of a step")
            play.now = at
            act()
            play.steps = play.steps[1:]
        reason = result(run).result.reason
        # What the run sent last may still be on its way.
        expect = scenario["expect"]
        wait_until(lambda: len(counted(play.calls)) >= len(expanded(expect["calls"])), "the calls")
        wait_until(lambda: len(play.cancels) >= len(expect.get("cancels", [])), "the cancels")
    finally:
        play.is_over = True
        for name, value in LONG_TIMEOUTS.items():
            assert node.set(name, value).successful
        wait_until(lambda: node.trigger("halt").success, "every goal to end")
    return reason.split(": ")[1].split(";")[0], reason, play


def counted(calls):
    return [call for call in calls if call[0] not in NOT_COUNTED]


def expanded(expected):
    items = [{"name": item} if isinstance(item, str) else item for item in expected]
    return [(name_of(it), it.get("with", {})) for it in items for _ in range(it.get("times", 1))]


def test_there_are_enough_scenarios_and_all_pass_in_bt_test(bt_test):
    assert len(SCENARIOS) >= 30
    assert f"{len(SCENARIOS)} passed, 0 failed" in bt_test


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario["name"])
def test_a_scenario_ends_alike(scenario, bt_test, robot, node):
    (line,) = (line for line in bt_test.splitlines() if f": {scenario['name']}" in line)
    assert line.startswith("ok "), bt_test

    outcome, reason, play = run_on_node(scenario, robot, node)
    expect = scenario["expect"]
    assert outcome == expect["outcome"], reason
    assert expect.get("reason", "") in reason
    assert ("unconfirmed goals" in reason) == ("unconfirmed" in expect), reason
    cleanup = "HALTED" if "cleanup failed: timed out" in reason else "FAILURE"
    assert (cleanup if "cleanup failed" in reason else "SUCCESS") == expect.get(
        "cleanup", "SUCCESS"
    )

    calls, expected = counted(play.calls), expanded(expect["calls"])
    assert [name for name, _ in calls] == [name for name, _ in expected]
    for (_, inputs), (_, wanted) in zip(calls, expected, strict=True):
        assert contains(inputs, wanted), f"{inputs} lacks {wanted}"
    assert play.cancels == expect.get("cancels", [])
    if scenario.get("blackboard", {}).get("wait", True):
        assert play.overlaps == []

"""The hospital example, as it is shipped: its trees, its config file and its mock robot."""

import signal
import sys

import pytest
from rcl_interfaces.srv import SetParameters
from std_srvs.srv import Trigger
from support import ROOT, Goals, binary, ending, result, wait_until
from support.node import messages
from support.world import LONG_TIMEOUTS

CONFIG = ROOT / "config/hospital.yaml"
pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def shipped(world, interfaces):
    world.install_share()


def bt(world, *arguments):
    process = world.spawn(binary("bt"), *arguments)
    assert process.wait() == 0, process.output
    return process.output


class Hospital:
    """One robot and its node. Nobody takes an item from the tray until `let_staff_take_items`."""

    def __init__(self, world, name, x):
        from hospital_msgs.action import Deliver

        self.world, self.name = world, name
        arguments = ["-r", f"__ns:=/{name}", "-p", f"x:={x}", "-p", "hand_over_seconds:=1000.0"]
        script = ROOT / "demo/hospital_robot.py"
        self.robot = world.spawn(sys.executable, script, "--ros-args", *arguments)
        world.client(Trigger, f"/{name}/drain_battery")
        self.start_node()
        self.orders = Goals(world, f"/{name}/deliver", Deliver)
        self.wait_for_lights("green")

    def start_node(self):
        arguments = ["--params-file", CONFIG, "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
        self.node = self.world.bt(name=f"{self.name}/bt_executor", args=arguments, **LONG_TIMEOUTS)

    def deeds(self, *starts):
        said = (line.removeprefix("    robot: ") for line in self.robot.output.splitlines())
        return [words for words in said if words.startswith(starts)]

    def wait_for_lights(self, colour):
        wait_until(lambda: self.deeds("the lights")[-1:] == [f"the lights are {colour}"], colour)

    def wait_for_report(self, start):
        def report():
            return self.world.call(Trigger, f"/{self.name}/report").message

        wait_until(lambda: report().startswith(start), f"the report {start!r}")

    def let_staff_take_items(self):
        request = SetParameters.Request(parameters=messages({"hand_over_seconds": 0.0}))
        self.world.call(SetParameters, f"/{self.name}/robot/set_parameters", request)


def test_it_has_no_warning_and_passes_its_scenarios_with_its_types_installed(world, shipped):
    assert "0 errors, 0 warnings" in bt(world, "check", "--params", CONFIG, "--deny-warnings")
    assert "an urgent one goes first" in bt(world, "test", "--params", CONFIG)


def test_an_operator_pauses_asks_and_cancels_while_orders_queue(world, shipped):
    hospital = Hospital(world, "robot1", 1.0)
    first = hospital.orders.send(item="linen", room="ward_a")
    hospital.robot.wait_for_output("the lift is at 0.9 m")
    usual = hospital.orders.send(item="meals", room="ward_a")
    unwanted = hospital.orders.send(item="linen", room="ward_b")
    urgent = hospital.orders.send(item="blood", room="ward_a", urgent=True)
    hospital.wait_for_report("working: linen for ward_a; 3 waiting; 0 delivered; battery 7")
    hospital.wait_for_lights("blue")

    bt(world, "pause", hospital.node.name)
    hospital.wait_for_lights("yellow")
    assert result(unwanted.cancel_goal_async()).goals_canceling
    assert ending(unwanted)[0] == "canceled"
    hospital.wait_for_report("paused: linen for ward_a; 2 waiting")

    # The queue is paused, so only the cleanup can lower the lift.
    assert result(first.cancel_goal_async()).goals_canceling
    assert ending(first)[0] == "canceled"
    assert hospital.deeds("the lift")[-2:] == ["the lift is at 0.9 m", "the lift is at 0.0 m"]

    hospital.let_staff_take_items()
    bt(world, "resume", hospital.node.name)
    assert ending(urgent)[1].message == "delivered blood for ward_a"
    assert ending(usual)[1].message == "delivered meals for ward_a"
    assert hospital.deeds("loaded", "handed", "refusing") == [
        "loaded linen",
        "loaded blood",
        "handed over blood",
        "loaded meals",
        "handed over meals",
    ]
    hospital.wait_for_report("idle: no job; 0 waiting; 2 delivered")
    hospital.wait_for_lights("green")


def test_a_kill_in_mid_hand_over_loses_no_order_and_repeats_no_step(world, shipped):
    hospital = Hospital(world, "robot1", 1.0)
    hospital.orders.send(item="linen", room="ward_a")
    hospital.robot.wait_for_output("the lift is at 0.9 m")
    hospital.orders.send(item="meals", room="ward_a")
    hospital.node.process.stop(signal.SIGKILL)
    drives = len(hospital.deeds("driving"))

    hospital.start_node()
    hospital.wait_for_lights("yellow")
    assert "queued_paused" in bt(world, "ps", hospital.node.name)
    hospital.let_staff_take_items()
    hospital.robot.wait_for_output("handed over linen")
    assert len(hospital.deeds("driving")) == drives
    bt(world, "resume", hospital.node.name)
    hospital.node.process.wait_for_output("Deliver: SUCCESS")
    hospital.wait_for_lights("green")
    wait_until(lambda: len(hospital.deeds("driving")) == 2 * drives, "the second delivery")
    wait_until(lambda: "$delivered = 2" in bt(world, "ps", hospital.node.name, "--entries"), "both")
    assert hospital.deeds("loaded", "handed", "refusing") == [
        "loaded linen",
        "handed over linen",
        "loaded meals",
        "handed over meals",
    ]


def test_each_of_two_robots_goes_to_its_nearest_charger(world, shipped):
    chargers = {
        Hospital(world, "robot1", 1.0): "0.0, -1.0",
        Hospital(world, "robot2", 13.0): "14.0, 0.0",
    }
    for hospital, charger in chargers.items():
        assert hospital.deeds("driving") == []
        assert world.call(Trigger, f"/{hospital.name}/drain_battery").success
        hospital.node.process.wait_for_output("Charge: SUCCESS")
        assert hospital.deeds("driving") == [f"driving to {charger}"]

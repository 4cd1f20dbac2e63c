"""The warehouse example, as it is shipped: its trees, its config file and its stand-in robot."""

import sys

import pytest
from std_msgs.msg import Bool
from support import ROOT, Goals, ending, result, wait_until


class Warehouse:
    def __init__(self, world):
        world.install_share()
        script = ROOT / "demo/warehouse_robot.py"
        self.robot = world.spawn(sys.executable, script, "--ros-args", "-r", "__ns:=/aisle_7")
        config = ["--params-file", ROOT / "config/warehouse.yaml"]
        self.node = world.bt(name="aisle_7/bt_executor", args=config)
        self.client = Goals(world, "/aisle_7/stocktake")
        self.estop = world.node.create_publisher(Bool, "/aisle_7/estop", 10)
        wait_until(self.estop.get_subscription_count, "the node to listen to the emergency stop")

    def deeds(self, *starts):
        """The lines that the robot has printed that start with one of `starts`."""
        said = (line.removeprefix("    robot: ") for line in self.robot.output.splitlines())
        return [words for words in said if words.startswith(starts)]

    def pulse_estop(self):
        self.estop.publish(Bool(data=True))
        self.estop.publish(Bool(data=False))

    def cancel_with_the_lift_going_up(self):
        # It is still going up when the cancel comes, and has time to come down from any height.
        assert self.node.set("cleanup_timeout_ms", 600_000).successful
        assert self.node.set("blackboard.photo_height", 100_000).successful
        before = len(self.deeds("moving the lift to 100000"))
        handle = self.client.send()
        wait_until(lambda: len(self.deeds("moving the lift to 100000")) > before, "the lift")
        assert result(handle.cancel_goal_async()).goals_canceling
        assert ending(handle)[0] == "canceled"


@pytest.fixture
def warehouse(world):
    return Warehouse(world)


def test_the_mission_retries_docks_and_resumes_at_the_same_shelf(warehouse):
    outcome, reply = ending(warehouse.client.send())
    assert (outcome, list(reply.sequence)) == ("succeeded", [3, 3])
    assert warehouse.deeds("driving", "taking", "the photo", "charging") == [
        "driving to 3 m",
        "the photo is blurred",
        "taking a photo",
        "driving to 6 m",
        "taking a photo",
        "driving to 9 m",
        "driving to 0 m",
        "charging",
        "driving to 9 m",
        "taking a photo",
        "driving to 0 m",
    ]
    progress = [list(feedback.sequence) for feedback in warehouse.client.feedback]
    assert progress[-3:] == [[1, 3], [2, 3], [3, 3]]


def test_a_cancel_lowers_the_lift(warehouse):
    warehouse.cancel_with_the_lift_going_up()
    assert warehouse.deeds("")[-1] == "  the lift is at 0 cm"


def test_a_brief_emergency_stop_ends_the_mission_and_nothing_moves(warehouse):
    # So slow that the pulse is over before the next tick.
    assert warehouse.node.set("tick_period_ms", 200).successful
    assert warehouse.node.set("blackboard.photo_height", 100_000).successful
    handle = warehouse.client.send()
    warehouse.robot.wait_for_output("moving the lift")
    warehouse.pulse_estop()
    outcome, reply = ending(handle)
    assert (outcome, list(reply.sequence)) == ("aborted", [0, 3])
    assert "emergency stop" in warehouse.node.wait_for_status(state="idle")["reason"]
    assert warehouse.deeds("")[-1].startswith("the lift was stopped")

    # That pulse has been consumed: neither the mission nor its cleanup sees it again.
    warehouse.cancel_with_the_lift_going_up()
    assert warehouse.deeds("")[-1] == "  the lift is at 0 cm"

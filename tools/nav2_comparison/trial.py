"""One navigator, one tree and a robot, and what a client and the servers see of them."""

import time
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav2_msgs.action import NavigateThroughPoses, NavigateToPose
from support import Goals, ending, wait_until

from .robot import Robot
from .stack import Stack

LONGEST_DRIVE = 300


def pose(x: float, y: float, frame: str = "map") -> Any:
    stamped = PoseStamped()
    stamped.header.frame_id, stamped.pose.position.x, stamped.pose.position.y = frame, x, y
    return stamped


class Trial:
    def __init__(self, world: Any, navigator: str, tree: str, is_simulated: bool) -> None:
        self.world, self.tree = world, tree
        self.robot = Robot(world.node, is_simulated)
        self.stack = Stack(world, navigator, is_simulated)
        self.is_through_poses = "through_poses" in tree
        if self.is_through_poses:
            self.client = Goals(world, "navigate_through_poses", NavigateThroughPoses)
        else:
            self.client = Goals(world, "navigate_to_pose", NavigateToPose)
        self._handles: list[Any] = []
        # The costmaps need a scan and an update. No event tells of that.
        time.sleep(2)

    def send(self, goal: Any, via: Any = None) -> Any:
        """Send a goal. Only a tree that goes through poses gets `via`."""
        poses = [via, goal] if via else [goal]
        target = {"poses": poses} if self.is_through_poses else {"pose": goal}
        self._handles.append(self.client.send(behavior_tree=self.tree, **target))
        return self._handles[-1]

    def wait_until_travelled(self, metres: float) -> None:
        wait_until(lambda: self.robot.travelled > metres, f"a drive of {metres} m")

    def wait_until_still(self) -> None:
        wait_until(lambda: time.monotonic() - self.robot.commanded_at > 2, "the robot to stop")

    def outcome(self) -> dict[str, Any]:
        """Wait until every goal has ended and the robot stands."""
        goals = []
        for handle in self._handles:
            if not handle.accepted:
                goals.append("rejected")
                continue
            wait_until(handle.get_result_async().done, "the goal's end", LONGEST_DRIVE)
            status, result = ending(handle)
            goals.append(f"{status} {result.error_code}")
        self.wait_until_still()
        feedback = self.client.feedback
        return {
            "goals": goals,
            "recoveries": feedback[-1].number_of_recoveries if feedback else 0,
            "behaviors": self.stack.behaviors,
            "clears": self.stack.clears,
            "position": self.robot.position,
        }

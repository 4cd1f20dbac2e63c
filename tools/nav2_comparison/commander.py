"""A user's program on nav2_simple_commander. Its last line has the result of each task, as JSON."""

import json
from typing import Any

import rclpy
from nav2_simple_commander.robot_navigator import BasicNavigator

from .robot import START
from .trial import pose


def result(navigator: Any) -> str:
    while not navigator.isTaskComplete():
        pass
    return str(navigator.getResult().name)


def drive_until_left(navigator: Any, metres: float) -> None:
    def is_near() -> bool:
        feedback = navigator.getFeedback()
        return bool(feedback and 0 < feedback.distance_remaining < metres)

    navigator.feedback = None
    while not navigator.isTaskComplete() and not is_near():
        pass


def main() -> None:
    rclpy.init()
    navigator, results = BasicNavigator(), {}
    navigator.setInitialPose(pose(*START))
    navigator.waitUntilNav2Active()

    navigator.goToPose(pose(3.5, 2.0))
    results["goToPose"] = result(navigator)
    navigator.goThroughPoses([pose(4.5, 3.0), pose(3.0, 4.0)])
    results["goThroughPoses"] = result(navigator)
    navigator.goToPose(pose(7.0, 2.0))
    drive_until_left(navigator, 3.5)
    navigator.cancelTask()
    results["cancelTask"] = result(navigator)
    navigator.goToPose(pose(8.0, 1.0))
    drive_until_left(navigator, 3.0)
    navigator.goToPose(pose(5.0, 1.0))
    results["a new goal"] = result(navigator)
    navigator.goToPose(pose(20.0, 2.0))
    results["off the map"] = result(navigator)
    navigator.followWaypoints([pose(6.0, 2.0), pose(20.0, 2.0), pose(7.0, 2.0)])
    results["followWaypoints"] = result(navigator)
    missed = navigator.result_future.result().result.missed_waypoints
    results["missed"] = str([waypoint.index for waypoint in missed])
    print(json.dumps(results))


main()

"""A stand-in robot in a corridor, with a beacon, a camera and a drive. It says what it does."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import ExternalShutdownException, MultiThreadedExecutor
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger
from test_msgs.action import Fibonacci

SECONDS_PER_METRE = 0.2


class Mock:
    """What all mock robots have: a node, motions that can be cancelled, and a log."""

    def __init__(self, namespace: str) -> None:
        self.node = rclpy.create_node("robot", namespace=namespace)
        self.activity = self.node.create_publisher(String, "activity", 100)

    def serve_motion(self, name: str, move: Callable[[Any], Any], kind: Any = Fibonacci) -> Any:
        return ActionServer(
            self.node,
            kind,
            name,
            move,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
        )

    def say(self, words: str) -> None:
        print(f"    robot: {words}", flush=True)
        self.activity.publish(String(data=words))

    def is_cancelled(self, goal: Any, words: str) -> bool:
        """Ends the goal with these words, if its client has asked for that."""
        if not goal.is_cancel_requested:
            return False
        self.say(words)
        goal.canceled()
        return True


class Robot(Mock):
    def __init__(self, namespace: str = "demo") -> None:
        super().__init__(namespace)
        self.metre = 0
        self.node.create_service(SetBool, "beacon", self.beacon)
        self.node.create_service(Trigger, "take_photo", self.take_photo)
        # `order` is the metre to drive to, and `sequence` lists the metres passed.
        self.drive_server = self.serve_motion("drive", self.drive)

    def beacon(self, request: Any, _: Any) -> Any:
        self.say("beacon on" if request.data else "beacon off")
        return SetBool.Response(success=True)

    def take_photo(self, *_: Any) -> Any:
        self.say("taking a photo")
        return Trigger.Response(success=True, message=f"All is well at {self.metre} m.")

    def drive(self, goal: Any) -> Any:
        target = goal.request.order
        passed: list[int] = []
        self.say(f"driving to {target} m")
        while self.metre != target:
            time.sleep(SECONDS_PER_METRE)
            if self.is_cancelled(goal, f"the drive was cancelled; stopped at {self.metre} m"):
                return Fibonacci.Result(sequence=passed)
            self.metre += 1 if target > self.metre else -1
            passed.append(self.metre)
            self.say(f"  at {self.metre} m")
            goal.publish_feedback(Fibonacci.Feedback(sequence=passed))
        goal.succeed()
        return Fibonacci.Result(sequence=passed)


def run(make: Callable[[], Mock]) -> None:
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(make().node, MultiThreadedExecutor(num_threads=4))


if __name__ == "__main__":
    run(Robot)

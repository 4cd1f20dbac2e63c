"""A mock delivery robot, and the staff who load and empty its tray. See docs/hospital.md."""

import math
import time
from typing import Any

from geometry_msgs.msg import TransformStamped
from hospital_msgs.action import MoveLift, NavigateToPose
from hospital_msgs.msg import Detection
from hospital_msgs.srv import Detect
from robot import Mock, run
from sensor_msgs.msg import BatteryState
from std_msgs.msg import ColorRGBA, String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

SECONDS_PER_STEP = 0.05
DRIVE_METRES_PER_STEP = 0.25
LIFT_METRES_PER_STEP = 0.1
CHARGE_PER_METRE = 0.005
CHARGE_PER_STEP = 0.01
CAMERA_AHEAD = 0.2
REACH = 0.6

# Positions in the map are complex numbers, x + yj. The shelves are open to the south.
CHARGERS = [0 - 1j, 14 + 0j]
SHELF_YAW = math.pi / 2
SHELVES = {"linen": 1.5 + 1.6j, "meals": 2 + 1.6j, "blood": 2.5 + 1.6j}
REFLECTION = 1 + 2j
COLOURS = {(0, 1, 0): "green", (0, 0, 1): "blue", (1, 1, 0): "yellow", (1, 0, 0): "red"}


def set_pose(point: Any, quaternion: Any, position: complex, yaw: float) -> None:
    point.x, point.y = position.real, position.imag
    quaternion.z, quaternion.w = math.sin(yaw / 2), math.cos(yaw / 2)


def towards(start: complex, target: complex, step: float) -> complex:
    rest = abs(target - start)
    return target if rest <= step else start + (target - start) * step / rest


class HospitalRobot(Mock):
    def __init__(self) -> None:
        super().__init__("hospital")
        self.position = complex(self.node.declare_parameter("x", 0.0).value)
        self.node.declare_parameter("hand_over_seconds", 5.0)
        self.yaw, self.height, self.charge = 0.0, 0.0, 0.8
        self.item, self.colour = "nothing", ""
        self.raised_at = math.inf
        self.drive_server = self.serve_motion("navigate_to_pose", self.drive, NavigateToPose)
        self.lift_server = self.serve_motion("lift", self.lift, MoveLift)
        self.node.create_service(Detect, "detect", self.detect)
        self.node.create_service(Trigger, "drain_battery", self.drain_battery)
        self.node.create_subscription(ColorRGBA, "lights", self.show, 10)
        self.battery = self.node.create_publisher(BatteryState, "battery", 10)
        self.tray = self.node.create_publisher(String, "tray", 10)
        self.tf = self.node.create_publisher(TFMessage, "tf", 100)
        self.node.create_timer(SECONDS_PER_STEP, self.step)

    @property
    def heading(self) -> complex:
        return complex(math.cos(self.yaw), math.sin(self.yaw))

    def step(self) -> None:
        if self.position in CHARGERS:
            self.charge = min(1.0, self.charge + CHARGE_PER_STEP)
        self.load_or_empty_tray()
        self.battery.publish(BatteryState(percentage=self.charge))
        self.tray.publish(String(data=self.item))
        base = self.frame("map", "base_link", self.position, self.yaw)
        camera = self.frame("base_link", "camera", complex(CAMERA_AHEAD), 0.0)
        self.tf.publish(TFMessage(transforms=[base, camera]))

    def frame(self, parent: str, child: str, position: complex, yaw: float) -> Any:
        frame = TransformStamped(child_frame_id=child)
        frame.header.frame_id, frame.header.stamp = parent, self.node.get_clock().now().to_msg()
        set_pose(frame.transform.translation, frame.transform.rotation, position, yaw)
        return frame

    def load_or_empty_tray(self) -> None:
        waited = time.monotonic() - self.raised_at
        ahead = self.position + REACH * self.heading
        item = next((item for item, at in SHELVES.items() if abs(at - ahead) < 0.1), "nothing")
        delay = self.node.get_parameter("hand_over_seconds").value if item == "nothing" else 0
        if waited >= delay and item != self.item:
            self.say(f"handed over {self.item}" if item == "nothing" else f"loaded {item}")
            self.item = item

    def detect(self, *_: Any) -> Any:
        """Each item, and before it a reflection of it with a lower score."""
        # TF may have stood still during the last motion, so bring it up to date.
        self.step()
        stamp, detections = self.node.get_clock().now().to_msg(), []
        for label, shelf in SHELVES.items():
            for position, score in [(REFLECTION, 0.6), (shelf, 0.9)]:
                seen = Detection(label=label, score=score)
                seen.pose.header.frame_id, seen.pose.header.stamp = "camera", stamp
                relative = (position - self.position) / self.heading - CAMERA_AHEAD
                pose = seen.pose.pose
                set_pose(pose.position, pose.orientation, relative, SHELF_YAW - self.yaw)
                detections.append(seen)
        return Detect.Response(detections=detections)

    def drain_battery(self, *_: Any) -> Any:
        self.charge = 0.2
        return Trigger.Response(success=True)

    def show(self, colour: Any) -> None:
        name = COLOURS.get((colour.r, colour.g, colour.b), "of another colour")
        if name != self.colour:
            self.colour = name
            self.say(f"the lights are {name}")

    def drive(self, goal: Any) -> Any:
        pose = goal.request.pose.pose
        target = complex(pose.position.x, pose.position.y)
        if self.height > 0:
            self.say("refusing to drive with the lift up")
            goal.abort()
            return NavigateToPose.Result()
        self.say(f"driving to {target.real:.1f}, {target.imag:.1f}")
        while self.position != target:
            time.sleep(SECONDS_PER_STEP)
            if self.is_cancelled(goal, "the drive was cancelled"):
                return NavigateToPose.Result()
            self.position = towards(self.position, target, DRIVE_METRES_PER_STEP)
            self.charge = max(0.0, self.charge - CHARGE_PER_METRE * DRIVE_METRES_PER_STEP)
        self.yaw = 2 * math.atan2(pose.orientation.z, pose.orientation.w)
        goal.succeed()
        return NavigateToPose.Result()

    def lift(self, goal: Any) -> Any:
        target, start = goal.request.height, self.height
        self.raised_at = math.inf
        while self.height != target:
            time.sleep(SECONDS_PER_STEP)
            if self.is_cancelled(goal, f"the lift was stopped at {self.height:.1f} m"):
                return MoveLift.Result()
            self.height = towards(self.height, target, LIFT_METRES_PER_STEP).real
        if target != start:
            self.say(f"the lift is at {target:.1f} m")
        if target > 0:
            self.raised_at = time.monotonic()
        goal.succeed()
        return MoveLift.Result()


if __name__ == "__main__":
    run(HospitalRobot)

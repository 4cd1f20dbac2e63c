"""A robot that is wherever a case puts it."""

from typing import Any

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from support import LATCHED
from tf2_msgs.msg import TFMessage

from .messages import pose


class Robot:
    """Publishes TF and odometry. `odom` is at x = 10 in the map, and `arm` 1 m ahead."""

    def __init__(self, node: Any) -> None:
        self._clock = node.get_clock()
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._odom = node.create_publisher(Odometry, "odom", 10)
        fixed = [self._transform("odom", "10"), self._transform("arm", "1@base_link")]
        node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=fixed))
        self.set()
        node.create_timer(0.1, self._publish)

    def set(self, at: str = "0", speed: str = "0") -> None:
        self._at, self._speed = at, float(speed)

    def _transform(self, child: str, at: str) -> Any:
        place = pose(at)
        made = TransformStamped(header=place.header, child_frame_id=child)
        made.header.stamp, made.transform.rotation = self._now(), place.pose.orientation
        for axis in "xyz":
            setattr(made.transform.translation, axis, getattr(place.pose.position, axis))
        return made

    def _now(self) -> Any:
        return self._clock.now().to_msg()

    def _publish(self) -> None:
        self._tf.publish(TFMessage(transforms=[self._transform("base_link", self._at)]))
        odometry = Odometry()
        odometry.header.stamp, odometry.twist.twist.linear.x = self._now(), self._speed
        self._odom.publish(odometry)

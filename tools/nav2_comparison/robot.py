"""A differential-drive robot with a laser, in an empty room of 9 by 6 m."""

import math
import time
from typing import Any, NamedTuple

import numpy
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped, Twist
from nav_msgs.msg import OccupancyGrid, Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from support import LATCHED
from tf2_msgs.msg import TFMessage


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


WIDTH, HEIGHT, CELL = 9.0, 6.0, 0.05
WALLS = [Box(0, 0, 9, 0.1), Box(0, 5.9, 9, 6), Box(0, 0, 0.1, 6), Box(8.9, 0, 9, 6)]
# No path leads into this corner.
CLOSET = [Box(6.9, 3.9, 9, 4.0), Box(6.9, 3.9, 7.0, 6)]
START = (1.5, 2.0)
# Where `odom` is in the map, so that a pose in the wrong frame shows.
ODOM = (1.0, 0.5)
ANGLES = numpy.linspace(-math.pi, math.pi, 180, endpoint=False) + 0.001
STEP = 0.04
# Nav2's RateController follows real time, so it would replan too late with a fast clock.
SIMULATED_RATE = 0.8


class Robot:
    """Publishes TF, odometry and scans, and `/clock` if its time is simulated.

    With `is_localized`, it also does the work of the map server and of AMCL.
    """

    def __init__(self, node: Any, is_simulated: bool = False, is_localized: bool = True) -> None:
        self._is_localized = is_localized
        (self.x, self.y), self.yaw = START, 0.0
        self.travelled = 0.0
        # The laser sees these, but the map does not have them.
        self.obstacles: list[Box] = []
        # The robot cannot pass this x, and the laser sees no reason.
        self.barrier = math.inf
        self.command, self.commanded_at = Twist(), 0.0
        self._is_simulated, self._began, self._steps = is_simulated, time.time(), 0
        self._moved_at = self.now
        self._clock = node.create_publisher(Clock, "/clock", 10)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._odom = node.create_publisher(Odometry, "odom", 10)
        self._scan = node.create_publisher(LaserScan, "scan", 10)
        static = [self._transform("base_link", "base_footprint", 0, 0, 0)]
        node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(
            TFMessage(transforms=static)
        )
        if is_localized:
            node.create_publisher(OccupancyGrid, "map", LATCHED).publish(room())
        node.create_subscription(Twist, "cmd_vel", self._obey, 10)
        node.create_timer(STEP, self._step)

    @property
    def now(self) -> float:
        if self._is_simulated:
            # Nav2 gives up its start if the first `/clock` is a minute after 0.
            return 10 + (time.time() - self._began) * SIMULATED_RATE
        return time.time()

    @property
    def stamp(self) -> Any:
        now = self.now
        return Time(sec=int(now), nanosec=int(now % 1 * 1e9))

    @property
    def position(self) -> tuple[float, float]:
        return round(self.x, 2), round(self.y, 2)

    @property
    def velocity(self) -> tuple[float, float]:
        """Like a real base, it stops when the commands do."""
        if time.monotonic() - self.commanded_at > 0.5:
            return 0.0, 0.0
        return self.command.linear.x, self.command.angular.z

    def _obey(self, command: Any) -> None:
        self.command, self.commanded_at = command, time.monotonic()

    def _transform(self, parent: str, child: str, x: float, y: float, yaw: float) -> Any:
        stamped = TransformStamped(child_frame_id=child)
        stamped.header.frame_id, stamped.header.stamp = parent, self.stamp
        shift, turn = stamped.transform.translation, stamped.transform.rotation
        shift.x, shift.y, turn.z, turn.w = float(x), float(y), math.sin(yaw / 2), math.cos(yaw / 2)
        return stamped

    def _step(self) -> None:
        now, (speed, turn) = self.now, self.velocity
        passed, self._moved_at = now - self._moved_at, now
        if (x := self.x + speed * passed * math.cos(self.yaw)) <= self.barrier:
            self.x, self.y = x, self.y + speed * passed * math.sin(self.yaw)
            self.travelled += abs(speed) * passed
        self.yaw += turn * passed

        if self._is_simulated:
            self._clock.publish(Clock(clock=self.stamp))
        base = self._transform("odom", "base_link", self.x - ODOM[0], self.y - ODOM[1], self.yaw)
        localized = self._transform("map", "odom", *ODOM, 0)
        # As AMCL does, so that a lookup at the present time need not wait.
        localized.header.stamp.sec += 1
        self._tf.publish(TFMessage(transforms=[localized, base] if self._is_localized else [base]))
        odometry = Odometry(header=base.header, child_frame_id="base_link")
        odometry.twist.twist.linear.x, odometry.twist.twist.angular.z = speed, turn
        self._odom.publish(odometry)
        self._steps += 1
        if self._steps % 4 == 0:
            self._scan.publish(self._laser_scan(base.header.stamp))

    def _laser_scan(self, stamp: Any) -> Any:
        boxes = numpy.array([*WALLS, *CLOSET, *self.obstacles])
        across = (boxes[:, 0::2, None] - self.x) / numpy.cos(ANGLES + self.yaw)
        along = (boxes[:, 1::2, None] - self.y) / numpy.sin(ANGLES + self.yaw)
        entry = numpy.maximum(across.min(axis=1), along.min(axis=1))
        leave = numpy.minimum(across.max(axis=1), along.max(axis=1))
        ranges = numpy.where((entry > 0) & (entry <= leave), entry, 19.0).min(axis=0)
        scan = LaserScan(ranges=ranges.tolist(), range_min=0.05, range_max=20.0)
        scan.header.frame_id, scan.header.stamp = "base_link", stamp
        scan.angle_min, scan.angle_max = float(ANGLES[0]), float(ANGLES[-1])
        scan.angle_increment = float(ANGLES[1] - ANGLES[0])
        return scan


def room() -> Any:
    cells = numpy.zeros((round(HEIGHT / CELL), round(WIDTH / CELL)), dtype=numpy.int8)
    for box in [*WALLS, *CLOSET]:
        left, bottom, right, top = (round(edge / CELL) for edge in box)
        cells[bottom:top, left:right] = 100
    grid = OccupancyGrid(data=cells.flatten().tolist())
    grid.header.frame_id, grid.info.resolution = "map", CELL
    grid.info.height, grid.info.width = cells.shape
    return grid

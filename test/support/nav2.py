"""Stand-ins of Nav2's servers, of its default trees and of a robot, for the tests of the navigator.

The modules of nav2_msgs and tf2_msgs can be imported only with the fixture `interfaces`.
"""

from importlib import import_module
from pathlib import Path

from geometry_msgs.msg import PoseStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.action import ActionServer

from .goals import ending
from .robot import ActionStandIn
from .waiting import wait_until

NO_PROGRESS, OUTSIDE_MAP, GOAL_OCCUPIED, NO_PATH, COLLISION = 105, 204, 206, 208, 703


def pose(x, frame="map"):
    stamped = PoseStamped()
    stamped.header.frame_id, stamped.pose.position.x = frame, float(x)
    return stamped


def xs(poses):
    return [round(it.pose.position.x, 3) for it in poses]


def install_trees(prefix):
    """Makes a package nav2_bt_navigator with the two default trees, and returns their folder."""
    folder = prefix / "share/nav2_bt_navigator/behavior_trees"
    index = prefix / "share/ament_index/resource_index/packages"
    folder.mkdir(parents=True)
    index.mkdir(parents=True, exist_ok=True)
    (index / "nav2_bt_navigator").touch()
    to_pose = Path(__file__).with_name("nav2_tree.xml").read_text()
    through_poses = to_pose.replace(
        '<ComputePathToPose goal="{goal}"',
        '<ReactiveSequence><RemovePassedGoals input_goals="{goals}" output_goals="{goals}"/>'
        '<ComputePathThroughPoses goals="{goals}"',
    ).replace(
        '_id="{compute_path_error_code}"/>', '_id="{compute_path_error_code}"/></ReactiveSequence>'
    )
    for name, text in {"to_pose": to_pose, "through_poses": through_poses}.items():
        (folder / f"navigate_{name}_w_replanning_and_recovery.xml").write_text(text)
    return folder


class Robot:
    """Publishes TF and odometry. The robot is at `x` in `odom`, which is at `drift` in the map."""

    def __init__(self, world, frames=("map", "odom", "base_link"), odom_topic="odom"):
        self.x, self.drift, self.speed = 0.0, 0.0, 0.0
        self._node, self._frames = world.node, frames
        self._message = import_module("tf2_msgs.msg").TFMessage
        self._tf = world.node.create_publisher(self._message, "/tf", 100)
        self._odom = world.node.create_publisher(Odometry, odom_topic, 10)
        self._timer = world.node.create_timer(0.03, self._publish)

    def _publish(self):
        message, odometry = self._message(), Odometry()
        fixed, odom, base = self._frames
        for parent, child, x in [(fixed, odom, self.drift), (odom, base, self.x)]:
            transform = TransformStamped(child_frame_id=child)
            transform.header.frame_id = parent
            transform.header.stamp = self._node.get_clock().now().to_msg()
            transform.transform.translation.x = float(x)
            message.transforms.append(transform)
        odometry.twist.twist.linear.x = float(self.speed)
        self._tf.publish(message)
        self._odom.publish(odometry)


class Servers:
    """Each path has a new first pose, as when the robot moves, then `waypoints` and the goals."""

    def __init__(self, world):
        actions, services = import_module("nav2_msgs.action"), import_module("nav2_msgs.srv")
        self.plans, self.plan_errors, self.waypoints = [], [], []
        self._planners = [
            ActionServer(world.node, kind, name, lambda goal, kind=kind: self._plan(goal, kind))
            for name, kind in [
                ("compute_path_to_pose", actions.ComputePathToPose),
                ("compute_path_through_poses", actions.ComputePathThroughPoses),
            ]
        ]
        self.follow = ActionStandIn(world, "follow_path", actions.FollowPath)
        self.spin = ActionStandIn(world, "spin", actions.Spin)
        self.wait = ActionStandIn(world, "wait", actions.Wait)
        self.backup = ActionStandIn(world, "backup", actions.BackUp)
        self.local_clears, self.global_clears = (
            world.serve(services.ClearEntireCostmap, f"{it}_costmap/clear_entirely_{it}_costmap")
            for it in ("local", "global")
        )

    def _plan(self, handle, kind):
        self.plans.append(handle.request)
        reply = kind.Result()
        if self.plan_errors:
            reply.error_code = self.plan_errors.pop(0)
            handle.abort()
        else:
            goals = getattr(handle.request, "goals", None) or [handle.request.goal]
            reply.path.poses = [pose(len(self.plans) / 100), *self.waypoints, *goals]
            handle.succeed()
        return reply

    def wait_for_path_to(self, x):
        requests = self.follow.requests
        wait_until(lambda: requests and xs(requests[-1].path.poses)[-1] == x, f"a path to {x}")

    def end_drive(self, until, outcome="succeeded", **fields):
        """End the newest FollowPath goal, and any that a replan sends, until `until()`."""

        def step():
            if done := until():
                return done
            for goal in self.follow.goals[-1:]:
                if goal.outcome is None:
                    goal.end(outcome, **fields)

        return wait_until(step, "the end of the drive")

    def arrive(self, handle):
        self.end_drive(handle.get_result_async().done)
        return ending(handle)

    def get_stuck(self, until):
        self.end_drive(until, "aborted", error_code=NO_PROGRESS)

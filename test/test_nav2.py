"""The navigator of config/nav2.yaml, against stand-ins of Nav2's servers."""

from importlib import import_module

import pytest
import yaml
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionServer
from std_msgs.msg import String
from support import LATCHED, ROOT, ActionStandIn, Goals, binary, ending, result, wait_until

# The first test may have to build the interfaces.
pytestmark = pytest.mark.timeout(900)


def pose(x):
    stamped = PoseStamped()
    stamped.header.frame_id, stamped.pose.position.x = "map", float(x)
    return stamped


class Nav2:
    """The node and the servers. Each path differs from the last, as when the robot moves."""

    def __init__(self, world):
        config = yaml.safe_load((ROOT / "config/nav2.yaml").read_text())["/**"]["ros__parameters"]
        config["tree_paths"][-1] = str(ROOT / "test/support/nav2_tree.xml")
        actions, services = import_module("nav2_msgs.action"), import_module("nav2_msgs.srv")
        self._plan_type = actions.ComputePathToPose
        self.plans, self.plan_errors = [], []
        self.planner = ActionServer(world.node, self._plan_type, "compute_path_to_pose", self._plan)
        self.follow = ActionStandIn(world, "follow_path", actions.FollowPath)
        self.spin = ActionStandIn(world, "spin", actions.Spin)
        self.wait = ActionStandIn(world, "wait", actions.Wait)
        self.backup = ActionStandIn(world, "backup", actions.BackUp)
        self.local_clears, self.global_clears = (
            world.serve(
                services.ClearEntireCostmap, f"{which}_costmap/clear_entirely_{which}_costmap"
            )
            for which in ("local", "global")
        )
        world.install_share()
        self.node = world.bt(**config)
        self.client = Goals(world, "navigate_to_pose", actions.NavigateToPose)

    def _plan(self, handle):
        self.plans.append(handle.request)
        reply = self._plan_type.Result()
        if self.plan_errors:
            reply.error_code = self.plan_errors.pop(0)
            handle.abort()
        else:
            reply.path.poses = [pose(len(self.plans) / 100), handle.request.goal]
            handle.succeed()
        return reply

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
        self.end_drive(until, "aborted", error_code=105)


@pytest.fixture
def nav2(world, interfaces):
    return Nav2(world)


def test_it_replans_without_a_stop_and_arrives(nav2):
    nav2.follow.preempts = True
    handle = nav2.client.send(pose=pose(5))
    nav2.follow.goal(2)
    sent = [goal.request for goal in nav2.follow.goals[:3]]
    assert len({goal.path.poses[0].pose.position.x for goal in sent}) == 3
    assert all(goal.path.poses[-1] == pose(5) for goal in sent)
    assert (sent[0].controller_id, nav2.plans[0].planner_id) == ("FollowPath", "GridBased")
    # Each goal was still active when the next one arrived.
    assert nav2.follow.overlaps[:3] == [False, True, True]

    def distance_is_passed_on():
        nav2.follow.goals[-1].feedback(distance_to_goal=2.5)
        return nav2.client.feedback[-1].distance_remaining == 2.5

    wait_until(distance_is_passed_on)
    assert nav2.client.feedback[-1].navigation_time.sec >= 1
    outcome, reply = nav2.arrive(handle)
    assert (outcome, reply.error_code, reply.error_msg) == ("succeeded", 0, "")
    assert not nav2.local_clears and not nav2.spin.goals


def test_a_failed_replan_leaves_the_robot_on_its_last_path(nav2):
    handle = nav2.client.send(pose=pose(5))
    nav2.follow.goal(0)
    nav2.plan_errors.append(208)
    wait_until(lambda: nav2.global_clears, "the planner's recovery")
    nav2.follow.goal(len(nav2.follow.goals))
    assert nav2.arrive(handle)[0] == "succeeded"
    assert all(goal.path.poses for goal in nav2.follow.requests)


def test_it_recovers_after_a_failed_follow_path(nav2):
    handle = nav2.client.send(pose=pose(5))
    nav2.get_stuck(until=lambda: nav2.spin.goals)
    assert (len(nav2.local_clears), len(nav2.global_clears)) == (3, 1)
    assert nav2.spin.goal().request.target_yaw == pytest.approx(1.57)
    assert nav2.spin.goal().request.time_allowance.sec == 10
    nav2.spin.goal().abort(error_code=703)
    assert nav2.wait.goal().request.time.sec == 5
    nav2.wait.goal().abort()
    backup = nav2.backup.goal()
    assert (backup.request.target.x, backup.request.speed) == pytest.approx((0.3, 0.15))
    backup.succeed()
    outcome, reply = nav2.arrive(handle)
    assert (outcome, reply.error_code) == ("succeeded", 0)
    wait_until(lambda: nav2.client.feedback[-1].number_of_recoveries == 7, "the count")


def test_an_error_that_no_recovery_helps_is_reported(nav2):
    nav2.plan_errors.append(206)
    outcome, reply = ending(nav2.client.send(pose=pose(5)))
    assert (outcome, reply.error_code) == ("aborted", 206)
    assert reply.error_msg == "Planner: aborted. Controller: no error."
    assert not nav2.follow.requests and not nav2.global_clears


def test_a_new_goal_takes_over_without_a_stop(nav2):
    nav2.follow.preempts = True
    first = nav2.client.send(pose=pose(5))
    nav2.follow.goal(0)
    second = nav2.client.send(pose=pose(9))
    assert ending(first)[0] == "aborted"
    wait_until(lambda: nav2.follow.goals[-1].request.path.poses[-1] == pose(9), "the new path")
    assert all(nav2.follow.overlaps[1:])
    assert nav2.arrive(second)[0] == "succeeded"


def test_a_new_goal_ends_a_recovery(nav2):
    nav2.client.send(pose=pose(5))
    nav2.get_stuck(until=lambda: nav2.spin.goals)
    second = nav2.client.send(pose=pose(9))
    assert nav2.arrive(second)[0] == "succeeded"
    assert nav2.spin.outcomes == ["canceled"]
    assert nav2.follow.requests[-1].path.poses[-1] == pose(9)


def test_a_cancel_stops_the_robot(nav2):
    handle = nav2.client.send(pose=pose(5))
    nav2.follow.goal(1)
    assert result(handle.cancel_goal_async()).goals_canceling
    assert ending(handle)[0] == "canceled"
    assert set(nav2.follow.outcomes) == {"canceled"}


def test_a_selector_changes_the_controller_in_mid_drive(world, nav2):
    nav2.client.send(pose=pose(5))
    nav2.follow.goal(0)
    world.node.create_publisher(String, "controller_selector", LATCHED).publish(String(data="Slow"))
    wait_until(lambda: nav2.follow.requests[-1].controller_id == "Slow", "the new controller")


def test_a_request_for_another_tree_is_refused(nav2):
    outcome, reply = ending(nav2.client.send(pose=pose(5), behavior_tree="other.xml"))
    assert outcome == "aborted" and "Leave behavior_tree empty" in reply.error_msg
    assert not nav2.plans


def test_the_tags_pass_their_scenarios_with_the_types_of_jazzy(world, interfaces):
    files = [file for file in ROOT.glob("test/nav2/*.yaml") if "navigator" not in file.name]
    process = world.spawn(binary("bt"), "test", *files)
    assert process.wait(120) == 0, process.output
    assert "not installed" not in process.output

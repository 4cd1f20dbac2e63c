"""The navigator of config/nav2.yaml, against stand-ins of Nav2's servers."""

import time
from importlib import import_module

import pytest
import yaml
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionServer
from std_msgs.msg import String
from support import LATCHED, ROOT, ActionStandIn, Goals, binary, ending, result, trees, wait_until
from support.nav2 import (
    COLLISION,
    GOAL_OCCUPIED,
    NO_PATH,
    NO_PROGRESS,
    OUTSIDE_MAP,
    Robot,
    Servers,
    install_trees,
    pose,
    xs,
)

# The first test may have to build the interfaces.
pytestmark = pytest.mark.timeout(900)


class Nav2(Servers):
    """The servers, the robot, the node, and a client of each of its actions.

    `changes` add to the maps and lists of the parameters.
    """

    def __init__(self, world, **changes):
        super().__init__(world)
        self.world, self.robot = world, Robot(world)
        world.install_share()
        install_trees(world.folder / "prefix")
        config = yaml.safe_load((ROOT / "config/nav2.yaml").read_text())["/**"]["ros__parameters"]
        # A busy machine can delay TF.
        config["blackboard"]["transform_tolerance"] = 3.0
        config["server_timeout_ms"] = 10_000
        for name, value in changes.items():
            config[name] = config[name] | value if isinstance(value, dict) else config[name] + value
        self.node = world.bt(**config)
        self.actions = import_module("nav2_msgs.action")
        self.client = Goals(world, "navigate_to_pose", self.actions.NavigateToPose)

    def through(self, kind=None):
        return Goals(
            self.world, "navigate_through_poses", kind or self.actions.NavigateThroughPoses
        )

    def tree(self, body, name="mine"):
        """A file with this tree, whose ID is that of Nav2's own."""
        path = self.world.folder / f"{name}.xml"
        path.write_text(trees(MainTree=body))
        return str(path)


@pytest.fixture
def nav2(world, interfaces):
    return Nav2(world)


def newest(client, test):
    """Wait until the newest feedback passes `test`, and return it."""
    return wait_until(lambda: [it for it in client.feedback[-1:] if test(it)], "the feedback")[0]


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

    wait_until(lambda: nav2.client.feedback[-1].navigation_time.sec >= 1, "the time")
    outcome, reply = nav2.arrive(handle)
    assert (outcome, reply.error_code, reply.error_msg) == ("succeeded", 0, "")
    assert not nav2.local_clears and not nav2.spin.goals


def test_a_failed_replan_leaves_the_robot_on_its_last_path(nav2):
    handle = nav2.client.send(pose=pose(5))
    nav2.follow.goal(0)
    nav2.plan_errors.append(NO_PATH)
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
    nav2.spin.goal().abort(error_code=COLLISION)
    assert nav2.wait.goal().request.time.sec == 5
    nav2.wait.goal().abort()
    backup = nav2.backup.goal()
    assert (backup.request.target.x, backup.request.speed) == pytest.approx((0.3, 0.15))
    backup.succeed()
    outcome, reply = nav2.arrive(handle)
    assert (outcome, reply.error_code) == ("succeeded", 0)
    wait_until(lambda: nav2.client.feedback[-1].number_of_recoveries == 7, "the count")


def test_an_error_that_no_recovery_helps_is_reported(nav2):
    nav2.plan_errors.append(GOAL_OCCUPIED)
    outcome, reply = ending(nav2.client.send(pose=pose(5)))
    assert (outcome, reply.error_code) == ("aborted", GOAL_OCCUPIED)
    assert reply.error_msg == "compute_path_to_pose: aborted with code 206 (GOAL_OCCUPIED)"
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


def test_a_goal_that_is_cancelled_in_a_recovery_has_the_code_that_led_there(nav2):
    handle = nav2.client.send(pose=pose(5))
    nav2.get_stuck(until=lambda: nav2.spin.goals)
    assert result(handle.cancel_goal_async()).goals_canceling
    status, reply = ending(handle)
    assert (status, reply.error_code) == ("canceled", NO_PROGRESS)
    assert "HALTED" in reply.error_msg and nav2.spin.outcomes == ["canceled"]


def test_a_selector_changes_the_controller_in_mid_drive(world, nav2):
    nav2.client.send(pose=pose(5))
    nav2.follow.goal(0)
    world.node.create_publisher(String, "controller_selector", LATCHED).publish(String(data="Slow"))
    wait_until(lambda: nav2.follow.requests[-1].controller_id == "Slow", "the new controller")


def test_a_goal_in_the_robots_frame_does_not_move_with_it(nav2):
    nav2.robot.x = 1
    nav2.client.send(pose=pose(2))
    newest(nav2.client, lambda it: xs([it.current_pose]) == [1])
    nav2.client.send(pose=pose(1.5, "base_link"))
    nav2.wait_for_path_to(2.5)
    nav2.robot.x = 2
    newest(nav2.client, lambda it: xs([it.current_pose]) == [2])
    nav2.follow.goal(len(nav2.follow.goals) + 1)
    goal = nav2.plans[-1].goal
    assert (goal.header.frame_id, xs([goal])) == ("map", [2.5])


def test_a_goal_that_is_stamped_now_waits_for_tf_and_then_needs_none(world, nav2):
    nav2.robot.drift = 10
    nav2.client.send(pose=pose(2))
    newest(nav2.client, lambda it: xs([it.current_pose]) == [10])
    wanted = pose(3, "odom")
    wanted.header.stamp = world.node.get_clock().now().to_msg()
    handle = nav2.client.send(pose=wanted)
    nav2.wait_for_path_to(13)
    assert {plan.goal.header.frame_id for plan in nav2.plans} == {"map"}
    assert nav2.arrive(handle)[0] == "succeeded"


def test_a_goal_that_cannot_run_fails_alone(nav2):
    nav2.follow.preempts = True
    first = nav2.client.send(pose=pose(5))
    nav2.follow.goal(0)
    broken = nav2.tree("<Spinn/>")
    for fields, cause in [
        ({"pose": pose(9, "mpa")}, "did you mean `map`?"),
        ({"pose": pose(9, "")}, "has no `header.frame_id`"),
        ({"pose": pose(9), "behavior_tree": "gone.xml"}, "`gone.xml` is neither a file nor"),
        ({"pose": pose(9), "behavior_tree": broken}, "did you mean `Spin`?"),
    ]:
        outcome, reply = ending(nav2.client.send(**fields))
        assert outcome == "aborted" and cause in reply.error_msg
    assert not nav2.client.send(pose=pose(9), behavior_tree=nav2.tree("<Spin/>")).accepted
    assert not nav2.through().send(poses=[pose(9)]).accepted
    nav2.follow.goal(len(nav2.follow.goals))
    assert nav2.arrive(first)[0] == "succeeded"
    assert {xs([plan.goal])[0] for plan in nav2.plans} == {5}
    assert all(nav2.follow.overlaps[1:]) and not nav2.spin.requests


def test_no_goal_runs_without_the_robots_pose(world, interfaces):
    nav2 = Nav2(world, blackboard={"robot_base_frame": "chassis", "transform_tolerance": 0.1})
    outcome, reply = ending(nav2.client.send(pose=pose(5)))
    assert (outcome, reply.error_code) == ("aborted", 0)
    assert "`chassis` is missing" in reply.error_msg and not nav2.plans


def test_a_new_goal_starts_the_time_and_the_recoveries_over(world, nav2):
    nav2.client.send(pose=pose(5))
    nav2.get_stuck(until=lambda: nav2.spin.goals)
    newest(nav2.client, lambda it: it.navigation_time.sec >= 1 and it.number_of_recoveries == 5)
    second = Goals(world, "navigate_to_pose", nav2.actions.NavigateToPose)
    began = time.monotonic()
    second.send(pose=pose(9))
    first = wait_until(lambda: second.feedback, "the feedback")[0]
    shown = first.navigation_time.sec + first.navigation_time.nanosec / 1e9
    assert first.number_of_recoveries == 0 and shown <= time.monotonic() - began


def test_a_guard_that_ends_a_drive_to_a_new_goal_does_not_start_it_again(world, nav2):
    guard = '<ReadTopic topic_name="mode" type="std_msgs/msg/String" message="{mode}"/>'
    plan = (
        '<RateController hz="5"><ComputePathToPose goal="{goal}" path="{path}"/></RateController>'
    )
    follow = '<FollowPath path="{path}" error_code_id="{follow_path_error_code}"/>'
    file = nav2.tree(
        f"""<ReactiveSequence>{guard}<ScriptCondition code="mode.data == 'go'"/>
        <PipelineSequence>{plan}{follow}</PipelineSequence></ReactiveSequence>"""
    )
    mode = world.node.create_publisher(String, "mode", LATCHED)
    mode.publish(String(data="go"))
    nav2.client.send(pose=pose(5), behavior_tree=file)
    nav2.wait_for_path_to(5)
    second = nav2.client.send(pose=pose(9), behavior_tree=file)
    nav2.wait_for_path_to(9)
    nav2.follow.goal(len(nav2.follow.goals) + 1)
    mode.publish(String(data="stop"))
    assert ending(second)[0] == "aborted"
    assert nav2.node.process.output.count("DriveToPose: started") == 1


def test_the_message_tells_the_causes_of_a_failure_apart(nav2):
    plan = '<ComputePathToPose goal="{goal}" error_code_id="{compute_path_error_code}"/>'
    for code, name in [(NO_PATH, "NO_VALID_PATH"), (OUTSIDE_MAP, "GOAL_OUTSIDE_MAP")]:
        nav2.plan_errors.append(code)
        _, reply = ending(nav2.client.send(pose=pose(5), behavior_tree=nav2.tree(plan)))
        assert reply.error_code == code
        assert reply.error_msg == f"compute_path_to_pose: aborted with code {code} ({name})"

    turn = nav2.tree('<Spin error_code_id="{spin_error_code}"/>')
    for index, code in enumerate([0, COLLISION]):
        handle = nav2.client.send(pose=pose(5), behavior_tree=turn)
        nav2.spin.goal(index).abort(error_code=COLLISION)
        _, reply = ending(handle)
        assert reply.error_code == code
        assert reply.error_msg == "spin: aborted with code 703 (COLLISION_AHEAD)"
        assert nav2.node.set("blackboard.error_code_names", ["spin_error_code"]).successful


def test_a_goal_names_its_tree_by_a_file_or_an_id(world, interfaces):
    (world.folder / "rest.xml").write_text(trees(Rest="<Wait/>"))
    nav2 = Nav2(world, tree_paths=[str(world.folder / "rest.xml")])
    for index, angle in enumerate([1, 2]):
        file = nav2.tree(f'<Spin spin_dist="{angle}"/>')
        handle = nav2.client.send(pose=pose(5), behavior_tree=file)
        assert nav2.spin.goal(index).request.target_yaw == angle
        nav2.spin.goal(index).succeed()
        assert ending(handle)[0] == "succeeded"
    first = nav2.client.send(pose=pose(5), behavior_tree="Rest")
    nav2.wait.goal(0)
    assert not nav2.client.send(pose=pose(5)).accepted
    second = nav2.client.send(pose=pose(5), behavior_tree="Rest")
    assert ending(first)[0] == "aborted"
    nav2.wait.goal(0).succeed()
    assert ending(second)[0] == "succeeded" and not nav2.plans


def test_the_feedback_follows_the_robot_along_its_path(nav2):
    nav2.waypoints = [pose(x) for x in (1, 2, 3)]
    nav2.robot.x, nav2.robot.speed = 2.1, 0.5
    nav2.client.send(pose=pose(5))
    shown = newest(nav2.client, lambda it: it.estimated_time_remaining.sec == 6)
    assert shown.distance_remaining == 3
    assert (shown.current_pose.header.frame_id, xs([shown.current_pose])) == ("map", [2.1])
    nav2.robot.speed = 0
    newest(nav2.client, lambda it: it.estimated_time_remaining.sec == 0)


def test_a_drive_through_poses_drops_those_that_it_has_passed(nav2):
    client = nav2.through()
    handle = client.send(poses=[pose(2), pose(4, "odom"), pose(6, "base_link")])
    newest(client, lambda it: it.number_of_poses_remaining == 3)
    nav2.follow.goal(0)
    assert [it.header.frame_id for it in nav2.plans[0].goals] == ["map"] * 3
    nav2.robot.x = 2
    newest(client, lambda it: it.number_of_poses_remaining == 2)
    wait_until(lambda: xs(nav2.plans[-1].goals) == [4, 6], "a plan through the rest")
    assert nav2.arrive(handle)[0] == "succeeded"


def test_a_second_run_for_an_update_does_not_go_back_to_passed_poses(nav2):
    # The condition runs once, on the first request, so the update makes the tree run again.
    file = nav2.tree(
        """<Sequence><ScriptCondition code="len(goals) > 0"/><PipelineSequence>
          <RateController hz="5"><Sequence>
            <RemovePassedGoals input_goals="{goals}" output_goals="{goals}"/>
            <ComputePathThroughPoses goals="{goals}" path="{path}"/>
          </Sequence></RateController>
          <FollowPath path="{path}"/>
        </PipelineSequence></Sequence>"""
    )
    client, route = nav2.through(), [pose(2), pose(4)]
    client.send(poses=[pose(9)], behavior_tree=file)
    nav2.wait_for_path_to(9)
    handle = client.send(poses=route, behavior_tree=file)
    nav2.wait_for_path_to(4)
    nav2.robot.x = 2
    wait_until(lambda: xs(nav2.plans[-1].goals) == [4], "a plan for the last pose")
    nav2.robot.x = 4
    newest(client, lambda it: xs([it.current_pose]) == [4])
    count = len(nav2.plans)
    assert nav2.arrive(handle)[0] == "succeeded"
    assert nav2.node.process.output.count("DriveThroughPoses: started") == 2
    assert {tuple(xs(plan.goals)) for plan in nav2.plans[count:]} == {(4,)}

    count = len(nav2.plans)
    client.send(poses=route, behavior_tree=file)
    assert xs(wait_until(lambda: nav2.plans[count:], "a plan")[0].goals) == [2, 4]


def test_the_fields_that_came_after_jazzy(world, interfaces):
    from bt_test_interfaces.action import NavigateThroughGoals
    from nav_msgs.msg import Goals as Poses

    kind = "bt_test_interfaces/action/NavigateThroughGoals"
    nav2 = Nav2(
        world,
        navigate_through_poses={"type": kind},
        blackboard={"default_nav_through_poses_bt_xml": "Wait"},
    )
    client = nav2.through(NavigateThroughGoals)
    _, reply = ending(client.send(poses=Poses(goals=[pose(1, "")])))
    assert reply.error_code == 9102

    file = nav2.tree(
        """<Sequence>
          <Script code="tracking_feedback := {position_tracking_error: 0.5,
                                              heading_tracking_error: -1}"/>
          <RemovePassedGoals input_goals="{goals}" output_goals="{goals}"
              input_waypoint_statuses="{waypoint_statuses}"
              output_waypoint_statuses="{waypoint_statuses}"/>
          <Wait/>
        </Sequence>"""
    )
    for index, (outcome, last) in enumerate([("succeeded", 1), ("aborted", 3)]):
        client.feedback.clear()
        handle = client.send(poses=Poses(goals=[pose(0, "odom"), pose(4)]), behavior_tree=file)
        shown = newest(client, lambda it: it.heading_tracking_error == -1)
        assert (shown.position_tracking_error, shown.number_of_poses_remaining) == (0.5, 1)
        assert [it.waypoint_status for it in shown.waypoint_statuses] == [1, 0]
        nav2.wait.goal(index).end(outcome)
        statuses = ending(handle)[1].waypoint_statuses
        assert [(it.waypoint_index, it.waypoint_status) for it in statuses] == [(0, 1), (1, last)]
        assert xs(it.waypoint_pose for it in statuses) == [0, 4]


def test_each_pose_on_goal_pose_is_a_goal(world, nav2):
    nav2.follow.preempts = True
    publisher = world.node.create_publisher(PoseStamped, "goal_pose", LATCHED)

    def is_heard():
        publisher.publish(pose(4))
        return nav2.plans

    wait_until(is_heard, "a plan")
    for x in (5, 6, 7):
        publisher.publish(pose(x))
        nav2.wait_for_path_to(x)
    publisher.publish(pose(8, ""))
    nav2.node.process.wait_for_output("has no `header.frame_id`")
    nav2.follow.goal(len(nav2.follow.goals))
    assert xs([nav2.plans[-1].goal]) == [7] and all(nav2.follow.overlaps[1:])
    assert nav2.node.trigger("halt").success and None not in nav2.follow.outcomes
    publisher.publish(pose(9))
    nav2.wait_for_path_to(9)
    assert nav2.node.process.stop() == 0 and None not in nav2.follow.outcomes


def test_the_log_has_the_transitions_of_the_goals_own_tree(world, nav2):
    logs = world.listen(import_module("nav2_msgs.msg").BehaviorTreeLog, "behavior_tree_log")
    file = nav2.tree(
        '<Sequence name="all"><Sleep name="rest" msec="300"/><GoalUpdated/></Sequence>'
    )
    seen = ["IDLE>RUNNING", "RUNNING>SUCCESS", "SUCCESS>IDLE"]

    def events(name):
        changes = [it for log in list(logs) for it in log.event_log if it.node_name == name]
        return [f"{it.previous_status}>{it.current_status}" for it in changes]

    # The topic is not latched, so the first runs may come before discovery.
    def is_logged():
        assert ending(nav2.client.send(pose=pose(5), behavior_tree=file))[0] == "aborted"
        return events("rest").count(seen[0]) >= 2 and events("rest")[-3:] == seen

    wait_until(is_logged, "the transitions of a whole run")
    assert "RUNNING>FAILURE" in events("all")
    uids = {(it.node_name, it.uid) for log in list(logs) for it in log.event_log}
    assert sorted(name for name, _ in uids) == ["GoalUpdated", "all", "rest"]
    assert len({uid for _, uid in uids}) == 3
    assert abs(logs[-1].timestamp.sec - time.time()) < 600


def test_a_paused_turn_goes_on_with_its_rest(nav2):
    file = nav2.tree('<Spin spin_dist="3"/>')
    handle = nav2.client.send(pose=pose(5), behavior_tree=file)
    turn, writes = nav2.spin.goal(0), nav2.world.listen(String, "bt_executor/events")

    def has_arrived():
        turn.feedback(angular_distance_traveled=1.25)
        return any("1.25" in message.data for message in list(writes))

    wait_until(has_arrived, "the feedback")
    assert nav2.node.trigger("pause").success and nav2.spin.outcomes == ["canceled"]
    assert nav2.node.trigger("resume").success
    assert nav2.spin.goal(1).request.target_yaw == 1.75
    nav2.spin.goal(1).succeed()
    assert ending(handle)[0] == "succeeded"


def test_no_goal_comes_right_behind_a_result(world, interfaces):
    from nav2_msgs.action import ComputePathToPose

    starts, ends = [], []

    def plan(handle):
        starts.append(time.monotonic())
        handle.succeed()
        ends.append(time.monotonic())
        return ComputePathToPose.Result()

    ActionServer(world.node, ComputePathToPose, "compute_path_to_pose", plan)
    leaf = (
        '<SendGoal action_name="compute_path_to_pose" type="nav2_msgs/action/ComputePathToPose"/>'
    )
    node = world.bt(trees(Main=f'<Repeat num_cycles="25"><Sequence>{leaf * 2}</Sequence></Repeat>'))
    assert node.trigger("run").success and len(starts) == 50
    assert min(start - end for start, end in zip(starts[1:], ends[:-1], strict=True)) >= 0.01


def test_a_cancel_tag_stops_the_goal_of_another_client(world, interfaces):
    from nav2_msgs.action import Spin

    spin = ActionStandIn(world, "spin", Spin)
    handle = Goals(world, "spin", Spin).send()
    file = world.folder / "cancel.xml"
    file.write_text(trees(Main='<Delay delay_msec="50"><CancelSpin/></Delay>'))
    node = world.bt(tree_paths=[str(ROOT / "trees/nav2"), str(file)], tree="Main")
    spin.goal()
    assert node.trigger("run").success and ending(handle)[0] == "canceled"
    # The tags that no tree calls have opened nothing.
    assert world.node.count_subscribers("odom") == 0


def test_the_wrapper_without_tf_serves_a_tree_from_tree_paths(world, interfaces):
    servers, kind = Servers(world), "nav2_msgs/action/NavigateToPose"
    paths = ["trees/nav2", "config/nav2_navigator.xml", "test/support/nav2_tree.xml"]
    world.bt(
        tree_paths=[str(ROOT / path) for path in paths],
        endpoints=["navigate_to_pose"],
        navigate_to_pose={"type": kind, "tree": "ServeNavigateToPose", "busy_policy": "update"},
    )
    client = Goals(world, "navigate_to_pose", import_module("nav2_msgs.action").NavigateToPose)
    handle = client.send(pose=pose(5))
    servers.wait_for_path_to(5)
    assert servers.arrive(handle)[0] == "succeeded"


def test_the_tags_pass_their_scenarios_with_the_types_of_jazzy(world, interfaces):
    files = [file for file in ROOT.glob("test/nav2*/*.yaml") if "navigator" not in file.name]
    process = world.spawn(binary("bt"), "test", *files)
    assert process.wait(120) == 0, process.output
    assert "not installed" not in process.output

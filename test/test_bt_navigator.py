"""The program bt_navigator, which starts the node from Nav2's own arguments and parameters."""

from importlib import import_module

import pytest
import yaml
from geometry_msgs.msg import PoseStamped
from support import LATCHED, Goals, ending, trees, wait_until
from support.lifecycle import Managed
from support.nav2 import COLLISION, Robot, Servers, install_trees, pose
from support.node import BtNode

# The first test may have to build the interfaces.
pytestmark = pytest.mark.timeout(900)

TO_POSE = {"plugin": "nav2_bt_navigator::NavigateToPoseNavigator"}


@pytest.fixture
def start(world, interfaces):
    """Starts it as Nav2's launch file does, with this section of nav2_params.yaml."""
    program = world.install_share() / "bt_navigator"
    install_trees(world.folder / "prefix")

    def start(section, *arguments, name="bt_navigator"):
        file = world.folder / "nav2_params.yaml"
        sections = {"amcl": {"global_frame": "other"}, name: section}
        file.write_text(yaml.safe_dump({k: {"ros__parameters": v} for k, v in sections.items()}))
        replaced = "nav2_bt_navigator/bt_navigator"
        return world.spawn(program, replaced, "--ros-args", "--params-file", file, *arguments)

    return start


def activated(world, process, name="/bt_navigator"):
    managed = Managed(world, name)
    assert managed.state == "unconfigured"
    managed.take("configure", "activate")
    assert managed.state == "active"
    return BtNode(world, process, name), managed


def test_it_is_managed_and_reads_the_users_section(world, start):
    servers, robot = Servers(world), Robot(world, ("world", "odom", "chassis"), "wheels/odom")
    robot.speed = 0.5
    bonds = world.listen(import_module("bond.msg").Status, "bond")
    (world.folder / "turn.xml").write_text(trees(Turn='<Spin error_code_id="{spin_error_code}"/>'))
    process = start(
        {
            "global_frame": "world",
            "robot_base_frame": "chassis",
            "odom_topic": "/wheels/odom",
            "bt_loop_duration": 20,
            "default_server_timeout": 20,
            "wait_for_service_timeout": 60_000,
            "default_cancel_timeout": 50,
            "navigators": ["navigate_to_pose"],
            "navigate_to_pose": {**TO_POSE, "goal_blackboard_id": "goal"},
            "error_code_name_prefixes": ["spin"],
            "bt_executor": {"tree_paths": str(world.folder / "turn.xml"), "max_queued": 7},
        }
    )
    node, managed = activated(world, process)
    assert "no effect here: default_cancel_timeout.\n" in process.output
    assert (node.get("tick_period_ms"), node.get("max_queued")) == (20, 7)
    assert node.get("server_timeout_ms") == 60_000
    assert node.get("endpoints") == ["navigate_to_pose"]
    wait_until(lambda: any(it.id == "bt_navigator" for it in bonds), "the bond")

    client = Goals(world, "navigate_to_pose", import_module("nav2_msgs.action").NavigateToPose)
    handle = client.send(pose=pose(5, "odom"), behavior_tree="Turn")
    servers.spin.goal().abort(error_code=COLLISION)
    assert ending(handle)[1].error_code == COLLISION

    handle = client.send(pose=pose(5, "odom"))
    wait_until(lambda: any(it.estimated_time_remaining.sec == 9 for it in client.feedback))
    assert servers.plans[0].goal.header.frame_id == "world"
    managed.take("deactivate")
    assert ending(handle)[0] == "aborted" and None not in servers.follow.outcomes
    assert not client.send(pose=pose(5, "world")).accepted


def test_an_error_code_name_of_the_users_own_counts(world, start):
    servers, _ = Servers(world), Robot(world)
    file = world.folder / "turn.xml"
    file.write_text(trees(Turn='<Spin error_code_id="{my_code}"/>'))
    section = {"error_code_names": ["never_set", "my_code"], "wait_for_service_timeout": 60_000}
    activated(world, start({**section, "transform_tolerance": 3.0}))
    client = Goals(world, "navigate_to_pose", import_module("nav2_msgs.action").NavigateToPose)
    handle = client.send(pose=pose(5), behavior_tree=str(file))
    servers.spin.goal().abort(error_code=COLLISION)
    assert ending(handle)[1].error_code == COLLISION


def test_a_deactivate_stops_a_drive_from_goal_pose(world, start):
    servers, _ = Servers(world), Robot(world)
    _, managed = activated(world, start({"wait_for_service_timeout": 60_000}))
    publisher = world.node.create_publisher(PoseStamped, "goal_pose", LATCHED)
    wait_until(lambda: publisher.publish(pose(4)) or servers.follow.goals, "a drive")
    managed.take("deactivate", "cleanup")
    assert None not in servers.follow.outcomes
    managed.take("configure", "activate")
    count = len(servers.follow.goals)
    wait_until(lambda: publisher.publish(pose(6)) or servers.follow.goals[count:], "a drive")


def test_a_namespace_and_a_later_parameter_apply(world, start):
    arguments = ["-r", "__ns:=/robot", "-p", "robot_base_frame:=b", "--log-level", "info"]
    section = {"global_frame": "7", "robot_base_frame": "a", "default_nav_to_pose_bt_xml": ""}
    process = start(section, *arguments, name="/robot/bt_navigator")
    node, _ = activated(world, process, "/robot/bt_navigator")
    assert [node.get(f"blackboard.{it}") for it in ("global_frame", "robot_base_frame")] == [
        "7",
        "b",
    ]
    assert "no effect" not in process.output and "[WARN]" not in process.output


def test_a_default_tree_that_does_not_load_fails_the_configure(world, start):
    (world.folder / "bad.xml").write_text(trees(MainTree="<MyPlugin/>"))
    process = start({"default_nav_to_pose_bt_xml": str(world.folder / "bad.xml")})
    assert not Managed(world, "/bt_navigator").change("configure")
    process.wait_for_output("`MyPlugin`")


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"navigators": ["cover"], "cover": {"plugin": "my::Coverage"}}, "`my::Coverage` cannot"),
        ({"navigators": ["navigate_through_poses"]}, "must have navigate_to_pose"),
        ({"error_code_names": ["a); b"]}, "`a); b` in `error_code_names` may have only"),
        ({"goal_blackboard_id": "target"}, "`goal_blackboard_id` must be `goal`"),
    ],
)
def test_a_section_that_it_cannot_follow_stops_the_start(start, section, cause):
    process = start(section)
    assert process.wait() == 1 and cause in process.output

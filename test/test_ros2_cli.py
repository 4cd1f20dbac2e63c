"""The package as a user gets it: built by colcon, and driven by the real `ros2` command."""

import fcntl
import shutil
import subprocess

import pytest
import yaml
from support import ROOT, trees
from support.lifecycle import Managed
from support.nav2 import install_trees
from support.node import BtNode
from support.world import target_folder

pytestmark = [
    pytest.mark.skipif(not shutil.which("ros2"), reason="the `ros2` command is not on PATH"),
    pytest.mark.timeout(1800),
]


@pytest.fixture(scope="session")
def installed():
    """The prefix of a `colcon build`, whose workspace is kept so that the next one is quick."""
    workspace = target_folder() / "colcon"
    workspace.mkdir(exist_ok=True)
    with open(workspace / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["colcon", "build", "--base-paths", ROOT], cwd=workspace, check=True)
    assert [path.name for path in (workspace / "install").glob("*/share")] == ["share"]
    return workspace / "install" / "bt_executor"


@pytest.fixture
def ros2(world, installed):
    """Starts a `ros2` command."""
    world.overlay(installed)
    yield lambda *arguments: world.spawn("ros2", *arguments)
    world.spawn("ros2", "daemon", "stop").wait()


def output(process):
    assert process.wait(120) == 0, process.output
    return process.output


def launch(world, ros2, name, *arguments):
    process = ros2("launch", "bt_executor", "bt_executor.launch.xml", *arguments)
    process.wait_for_output("Ready, with")
    return BtNode(world, process, name)


def test_a_renamed_node_in_a_namespace(world, ros2):
    node = launch(world, ros2, "/robot/brain", "namespace:=robot", "node_name:=brain")
    called = ros2("service", "call", "/robot/brain/run", "std_srvs/srv/Trigger")
    assert "success=True, message='Hello: SUCCESS'" in output(called)
    direct = ["--no-daemon", "--spin-time", "3"]
    assert "successful" in output(ros2("param", "set", *direct, node.name, "tick_period_ms", "5"))
    assert "tick_period_ms: 5\n" in output(ros2("param", "dump", *direct, node.name))
    listed = output(ros2("param", "list", *direct))
    assert "tick_period_ms" in listed and "_link" not in listed
    topic = ["/robot/brain/status", "diagnostic_msgs/msg/DiagnosticStatus"]
    assert "value: SUCCESS" in output(ros2("topic", "echo", "--once", *direct, *topic))
    assert "Hello: SUCCESS" in output(ros2("run", "bt_executor", "bt", "call", node.name, "Hello"))
    assert "[WARN]" not in node.process.output
    assert node.process.stop() == 0 and "finished cleanly" in node.process.output


def test_only_the_arguments_that_are_given_override_the_parameter_file(world, ros2):
    folder = world.folder / "my trees"
    folder.mkdir()
    (folder / "mine.xml").write_text(trees(Mine="<AlwaysSuccess/>"))
    values = {"tree_paths": [str(folder)], "tree": "Mine", "autostart": True, "tick_period_ms": 20}
    values["use_sim_time"] = True
    (folder / "mine.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": values}}))
    given = [f"params_file:={folder / 'mine.yaml'}", "tick_period_ms:=2.5", "use_sim_time:=false"]
    node = launch(world, ros2, "/bt_executor", *given)
    values |= {"tick_period_ms": 2.5, "use_sim_time": False}
    assert {name: node.get(name) for name in values} == values

    alone = launch(world, ros2, "/alone", "node_name:=alone", f"tree_paths:=[{folder}]")
    assert alone.trigger("run").message == "Mine: SUCCESS"


def test_the_argument_lifecycle_starts_a_managed_node(world, ros2):
    node = launch(world, ros2, "/bt_executor", "lifecycle:=true")
    managed = Managed(world, node.name)
    assert managed.state == "unconfigured" and not node.trigger("run").success
    managed.take("configure", "activate")
    assert node.trigger("run").message == "Hello: SUCCESS"


def test_a_missing_parameter_file_stops_the_start(ros2):
    process = ros2("launch", "bt_executor", "bt_executor.launch.xml", "params_file:=mistyped.yaml")
    process.wait_for_output("cannot read the parameter file")
    assert "Ready, with" not in process.output


def test_a_file_for_the_node_without_its_namespace_stops_the_start(world, ros2):
    path = world.folder / "robot.yaml"
    path.write_text("bt_executor: {ros__parameters: {tree: Hello}}")
    given = [f"params_file:={path}", "namespace:=robot"]
    process = ros2("launch", "bt_executor", "bt_executor.launch.xml", *given)
    process.wait_for_output("but this node is `/robot/bt_executor`")
    process.wait_for_output("exit code 1")


@pytest.mark.parametrize("argument", ["tree_path:=a.xml", "param_file:=a.yaml"])
def test_a_misspelt_argument_does_not_run_the_examples(ros2, argument):
    process = ros2("launch", "bt_executor", "bt_executor.launch.xml", argument)
    process.wait()
    assert "an argument is misspelt" in process.output and "Ready, with" not in process.output


def test_the_demo_launch_file(ros2):
    said = output(ros2("launch", "bt_executor", "demo.launch.xml"))
    assert "The halt cancelled the drive" in said and "died" not in said


def test_the_hospital_launch_file_starts_two_robots(ros2, interfaces):
    process = ros2("launch", "bt_executor", "hospital.launch.py")
    for robot in ("robot1", "robot2"):
        process.wait_for_output(f"[{robot}.bt_executor]: Ready, with")
        order = ["hospital_msgs/action/Deliver", "{item: linen, room: ward_a}"]
        sent = ros2("action", "send_goal", f"/{robot}/deliver", *order)
        assert "delivered linen for ward_a" in output(sent)
    assert process.stop() == 0 and "died" not in process.output


def test_the_nav2_launch_file_replaces_bt_navigator_and_nothing_else(world, ros2, interfaces):
    install_trees(world.folder / "nav2")
    world.overlay(world.folder / "nav2")
    (world.folder / "bt_navigator").symlink_to("/bin/false")
    (world.folder / "bringup.launch.xml").write_text(f"""<launch>
      <arg name="use_composition" default="True"/>
      <node exec="{world.folder}/bt_navigator" name="bt_navigator" unless="$(var use_composition)">
        <param name="global_frame" value="$(var frame)"/>
      </node>
      <executable cmd="echo another server" output="screen"/>
    </launch>""")
    given = [f"nav2_launch_file:={world.folder}/bringup.launch.xml", "frame:=world"]
    process = ros2("launch", "bt_executor", "nav2.launch.xml", *given)
    process.wait_for_output("] another server")
    Managed(world, "/bt_navigator").take("configure", "activate")
    assert BtNode(world, process, "/bt_navigator").get("blackboard.global_frame") == "world"

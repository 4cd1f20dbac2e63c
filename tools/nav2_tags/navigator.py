"""One bt_navigator among stand-ins, which runs one case after another."""

import time
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import yaml
from action_msgs.srv import CancelGoal
from ament_index_python import get_package_prefix, get_packages_with_prefixes
from geometry_msgs.msg import PoseStamped
from nav2_msgs.action import NavigateToPose
from sensor_msgs.msg import BatteryState
from std_msgs.msg import String
from support import LATCHED, Goals, ending, trees, wait_until
from support.lifecycle import Managed

from .cases import Case, Observation
from .messages import build, pose
from .robot import Robot
from .servers import ACTIONS, Servers
from .trees import REPORT_SERVER, STEP_SERVER, render

MESSAGES = {kind.__name__: kind for kind in (BatteryState, PoseStamped, String)}
DOCKING_PLUGINS = ["opennav_dock_action_bt_node", "opennav_undock_action_bt_node"]
# Longer than the 0.3 s over which Nav2 averages the speed.
SETTLE_SECONDS = 0.4


class Navigator:
    """It is active when the constructor returns."""

    def __init__(self, world: Any, package: str) -> None:
        self._world, self._count = world, 0
        self._servers, self._robot = Servers(world), Robot(world.node)
        self._publishers: dict[str, Any] = {}
        program = Path(get_package_prefix(package), "lib", package, "bt_navigator")
        world.spawn(program, "--ros-args", "--params-file", self._parameters())
        Managed(world, "bt_navigator").take("configure", "activate")
        self._client = Goals(world, "navigate_to_pose", NavigateToPose)
        # A goal is aborted until the navigator has received TF. No event tells of that.
        time.sleep(2)

    def _parameters(self) -> Path:
        folder: Path = self._world.folder
        (folder / "default.xml").write_text(trees(Default="<AlwaysFailure/>"))
        parameters: dict[str, Any] = {
            "default_nav_to_pose_bt_xml": str(folder / "default.xml"),
            "default_nav_through_poses_bt_xml": str(folder / "default.xml"),
            "bt_loop_duration": 40,
            "default_server_timeout": 10_000,
            "default_cancel_timeout": 10_000,
            "wait_for_service_timeout": 20_000,
        }
        if "opennav_docking_bt" in get_packages_with_prefixes():
            parameters["plugin_lib_names"] = DOCKING_PLUGINS
        file = folder / "parameters.yaml"
        file.write_text(yaml.safe_dump({"bt_navigator": {"ros__parameters": parameters}}))
        return file

    def run(self, case: Case) -> Observation:
        """The `trace` is None if the tree did not load, or if an error ended it."""
        self._count += 1
        text, steps = render(case.tree, f"case{self._count}")
        file = self._world.folder / f"{self._count}-{case.tag}.xml"
        file.write_text(text)
        self._servers.reset(case.replies)
        self._client.feedback.clear()
        for step in steps:
            if step.tag == "Publish" and (topic := step.attrib["topic"]) not in self._publishers:
                kind = MESSAGES[step.attrib["type"]]
                self._publishers[topic] = self._world.node.create_publisher(kind, topic, LATCHED)
        handle = self._client.send(pose=pose("5,1"), behavior_tree=str(file))
        trace = self._follow(handle, steps)
        outcome, result = ending(handle)
        feedback = self._client.feedback
        return {
            "outcome": outcome,
            "error_code": result.error_code,
            "recoveries": feedback[-1].number_of_recoveries if feedback else 0,
            "trace": trace,
            "calls": self._servers.calls,
        }

    def _follow(self, handle: Any, steps: list[Element]) -> str | None:
        """Serve the tree's steps and its report until the goal ends. Returns the trace."""
        held, done, trace = self._servers.held, handle.get_result_async().done, None

        def waiting() -> list[str]:
            return [name for name in (STEP_SERVER, REPORT_SERVER) if name in held]

        while wait_until(lambda: done() or waiting(), "the tree's next step") and not done():
            name = waiting()[0]
            text = held[name].handle.request.behavior_tree
            if name == STEP_SERVER:
                self._do(steps[int(text.removeprefix("step "))])
            else:
                trace = text.removeprefix(">")
            self._settle(done)
            self._servers.end(name, "succeed")
        return trace

    def _settle(self, done: Any) -> None:
        """Wait until messages have arrived, and feedback shows that the tree has ticked since."""
        time.sleep(SETTLE_SECONDS)
        count = len(self._client.feedback) + 2
        wait_until(lambda: done() or len(self._client.feedback) >= count, "feedback")

    def _do(self, step: Element) -> None:
        given = step.attrib
        if step.tag == "Robot":
            self._robot.set(**given)
        elif step.tag == "Publish":
            publisher = self._publishers[given["topic"]]
            wait_until(publisher.get_subscription_count, f"a subscriber of {given['topic']}")
            publisher.publish(build(publisher.msg_type, yaml.safe_load(given["message"])))
        elif step.tag == "Feedback":
            goal = wait_until(lambda: self._servers.held.get(given["server"]), "a goal")
            kind = ACTIONS[given["server"]].Feedback
            goal.handle.publish_feedback(build(kind, yaml.safe_load(given["message"])))
        elif step.tag == "Finish":
            self._servers.end(given["server"], "succeed")
        elif step.tag == "CancelGoals":
            self._world.call(CancelGoal, f"{given['server']}/_action/cancel_goal")

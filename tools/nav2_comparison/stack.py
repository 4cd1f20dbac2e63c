"""Nav2's own servers and lifecycle manager, with one of the two navigators."""

import re
from pathlib import Path
from typing import Any

import yaml
from ament_index_python import get_package_prefix, get_package_share_path

SERVERS = {
    "controller_server": "nav2_controller",
    "planner_server": "nav2_planner",
    "behavior_server": "nav2_behaviors",
}
# The packages that have an executable bt_navigator.
THEIRS, OURS = "nav2_bt_navigator", "bt_executor"


def write_parameters(folder: Path) -> Path:
    """nav2_bringup's parameters, changed to make drives short and repeatable on a busy machine."""
    shipped = get_package_share_path("nav2_bringup") / "params" / "nav2_params.yaml"
    sections = yaml.safe_load(shipped.read_text())
    controller = sections["controller_server"]["ros__parameters"]
    controller["FollowPath"] = {
        "plugin": "nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController"
    }
    controller["progress_checker"].update(movement_time_allowance=3.0, required_movement_radius=0.4)
    controller["costmap_update_timeout"] = 2.0
    # Otherwise a replan may or may not know of a new obstacle.
    sections["global_costmap"]["global_costmap"]["ros__parameters"]["update_frequency"] = 5.0
    sections["bt_navigator"]["ros__parameters"].update(
        default_server_timeout=1000, default_cancel_timeout=1000, wait_for_service_timeout=20_000
    )
    file = folder / "nav2_params.yaml"
    file.write_text(yaml.safe_dump(sections))
    return file


class Stack:
    """It is active when the constructor returns."""

    def __init__(self, world: Any, navigator: str | None, is_simulated: bool = False) -> None:
        self._world, self._is_simulated = world, is_simulated
        packages = {**SERVERS, **({"bt_navigator": navigator} if navigator else {})}
        file = write_parameters(world.folder)
        self.processes = {
            name: self._start(package, name, "--params-file", str(file))
            for name, package in packages.items()
        }
        settings = ["autostart:=true", f"node_names:=[{','.join(packages)}]", "bond_timeout:=20.0"]
        arguments = [part for setting in settings for part in ("-p", setting)]
        manager = self._start("nav2_lifecycle_manager", "lifecycle_manager", *arguments)
        manager.wait_for_output("Managed nodes are active")

    def _start(self, package: str, name: str, *arguments: str) -> Any:
        program = Path(get_package_prefix(package), "lib", package, name)
        clock = f"use_sim_time:={self._is_simulated}"
        return self._world.spawn(program, "--ros-args", "-p", clock, *arguments)

    @property
    def behaviors(self) -> list[str]:
        """The goals that the behavior server has begun, by its log."""
        return re.findall(r"\]: Running (\w+)", self.processes["behavior_server"].output)

    @property
    def clears(self) -> int:
        """How often the two costmaps were cleared, by their logs."""
        return sum(it.output.count("request to clear entirely") for it in self.processes.values())

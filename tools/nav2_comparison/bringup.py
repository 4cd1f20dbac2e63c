"""All of Nav2, with AMCL, from its own launch file. commander.py gives it its tasks."""

import json
import sys
from pathlib import Path
from typing import Any

import yaml

from .robot import CELL, Robot, room
from .stack import OURS, THEIRS, write_parameters

LAUNCH_FILES = {THEIRS: ("nav2_bringup", "bringup_launch.py"), OURS: (OURS, "nav2.launch.xml")}


def write_map(folder: Path) -> Path:
    grid = room()
    header = f"P5 {grid.info.width} {grid.info.height} 255\n".encode()
    rows = [grid.data[i : i + grid.info.width] for i in range(0, len(grid.data), grid.info.width)]
    pixels = bytes(0 if cell else 255 for row in reversed(rows) for cell in row)
    (folder / "room.pgm").write_bytes(header + pixels)
    shape = {"image": "room.pgm", "resolution": CELL, "origin": [0, 0, 0], "negate": 0}
    file = folder / "room.yaml"
    file.write_text(yaml.safe_dump({**shape, "occupied_thresh": 0.65, "free_thresh": 0.25}))
    return file


def drive(world: Any, navigator: str) -> dict[str, Any]:
    robot = Robot(world.node, is_localized=False)
    files = [f"map:={write_map(world.folder)}", f"params_file:={write_parameters(world.folder)}"]
    composition = ["use_composition:=False"] * (navigator == THEIRS)
    launch = world.spawn("ros2", "launch", *LAUNCH_FILES[navigator], *files, *composition)
    commander = world.spawn(sys.executable, "-m", f"{__package__}.commander")
    assert commander.wait(400) == 0, "the commander failed"
    assert ("Ready, with" in launch.output) == (navigator == OURS), "the other navigator ran"
    launch.stop()
    return {**json.loads(commander.output.splitlines()[-1]), "position": robot.position}

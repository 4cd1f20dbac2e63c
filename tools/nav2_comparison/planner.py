"""Goals in a row to the real planner, whose server loses one that comes right behind a result."""

import time
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix
from support import result, trees

from .robot import Robot
from .stack import OURS, Stack
from .trial import LONGEST_DRIVE

PLAN = """<ComputePathToPose goal="{header: {frame_id: map}, pose: {position: {x: 2.5, y: 2.0}}}"
                             path="{path}"/>"""
ROUNDS, PAIRS = 10, 500


def repeat_goals(world: Any) -> None:
    Robot(world.node)
    Stack(world, navigator=None)
    file = world.folder / "plans.xml"
    file.write_text(
        trees(Plans=f'<Repeat num_cycles="{PAIRS}"><Sequence>{PLAN * 2}</Sequence></Repeat>')
    )
    program = Path(get_package_prefix(OURS), "lib", OURS, OURS)
    node = world.bt(program=program, tree_paths=[f"package://{OURS}/trees/nav2", str(file)])
    began = time.monotonic()
    for _ in range(ROUNDS):
        reply = result(node.execute_async({"tree": "Plans"}), LONGEST_DRIVE).result
        assert reply.successful, reply.reason
    print(f"{ROUNDS * PAIRS * 2} goals succeeded in {time.monotonic() - began:.0f} s")

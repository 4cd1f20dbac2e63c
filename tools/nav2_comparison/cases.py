"""What happens during a drive. The robot starts at (1.5, 2), and faces along x."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support import result, wait_until

from .robot import ODOM, Box
from .trial import Trial, pose

GOAL, HALF_WAY, IN_CLOSET = (6.5, 2.0), (3.0, 2.0), (8.0, 5.0)


def finish(trial: Trial, handle: Any) -> None:
    """follow_point.xml never succeeds, so it is cancelled when the robot has arrived."""
    if trial.tree.endswith("follow_point.xml"):
        ended, robot = handle.get_result_async(), trial.robot
        still_since = time.monotonic()

        def has_arrived() -> bool:
            nonlocal still_since
            still_since = time.monotonic() if any(robot.velocity) else still_since
            return bool(ended.done() or time.monotonic() - still_since > 3)

        wait_until(has_arrived, "the arrival")
        result(handle.cancel_goal_async())


def set_off(trial: Trial, metres: float) -> Any:
    handle = trial.send(pose(*GOAL), via=pose(*HALF_WAY))
    trial.wait_until_travelled(metres)
    return handle


def free(trial: Trial) -> None:
    finish(trial, set_off(trial, 0))


def obstacle(trial: Trial) -> None:
    """A box appears on the path."""
    handle = set_off(trial, 0.3)
    trial.robot.obstacles.append(Box(4.2, 1.7, 4.6, 2.2))
    finish(trial, handle)


def blocked(trial: Trial) -> None:
    """A box appears close ahead, for a tree that does not plan."""
    set_off(trial, 0.3)
    trial.robot.obstacles.append(Box(3.0, 1.7, 3.4, 2.2))


def no_path(trial: Trial) -> None:
    finish(trial, trial.send(pose(*IN_CLOSET)))


def off_map(trial: Trial) -> None:
    finish(trial, trial.send(pose(20.0, 2.0)))


def stuck(trial: Trial) -> None:
    trial.robot.barrier = 1.6
    trial.send(pose(*GOAL))


def preempt(trial: Trial) -> None:
    set_off(trial, 0.7)
    finish(trial, trial.send(pose(4.5, 4.0)))


def cancel(trial: Trial) -> None:
    result(set_off(trial, 0.7).cancel_goal_async())


def preempt_recovery(trial: Trial) -> None:
    """A goal that can be reached comes while the robot waits for one that cannot."""
    trial.send(pose(*IN_CLOSET))
    wait_until(lambda: "wait" in trial.stack.behaviors, "the recovery Wait")
    time.sleep(1)
    trial.send(pose(3.0, 3.0))


def cancel_recovery(trial: Trial) -> None:
    handle = trial.send(pose(*IN_CLOSET))
    wait_until(lambda: trial.robot.yaw > 0.3, "the recovery Spin")
    result(handle.cancel_goal_async())


def detour(trial: Trial) -> None:
    """Near the goal, a wall makes the path much longer. It goes when the robot waits."""
    handle = trial.send(pose(4.5, 1.0))
    trial.wait_until_travelled(0.6)
    trial.robot.obstacles.append(Box(3.7, 0.0, 3.8, 3.2))
    ended = handle.get_result_async()
    wait_until(lambda: ended.done() or "wait" in trial.stack.behaviors, "the end, or a Wait", 90)
    trial.robot.obstacles.clear()


def relative_goal(trial: Trial) -> None:
    trial.send(pose(1.5, 0.0, "base_link"))


def goal_in_odom(trial: Trial) -> None:
    """The drive lasts longer than TF keeps the goal's stamp."""
    goal = pose(8.0 - ODOM[0], 2.0 - ODOM[1], "odom")
    goal.header.stamp = trial.robot.stamp
    trial.send(goal)


def bad_goal(trial: Trial) -> None:
    """A goal that cannot run comes in mid-drive."""
    set_off(trial, 0.7)
    trial.send(pose(3.0, 3.0, "nowhere"))


Case = Callable[[Trial], None]


# How our goals must end where bt_navigator's answer is wrong. It reports the bad goal as reached,
# or it stops the drive.
DIFFERENT_ON_PURPOSE = {bad_goal.__name__: ["succeeded 0", "aborted 0"]}


def for_tree(tree: Path) -> list[tuple[Case, bool]]:
    """The cases that mean something for this tree, and whether time is simulated in each."""
    xml = tree.read_text()
    has_planner = "ComputePath" in xml
    hindrance = obstacle if has_planner else blocked
    chosen = [free, hindrance, stuck, preempt, cancel]
    if has_planner:
        chosen += [no_path, off_map]
    if "RoundRobin" in xml:
        chosen += [preempt_recovery, cancel_recovery, detour]
    if re.fullmatch(r"navigate_\w+_poses?_w_replanning_and_recovery", tree.stem):
        chosen += [relative_goal, goal_in_odom, bad_goal]
    return [*((case, False) for case in chosen), (hindrance, True)]

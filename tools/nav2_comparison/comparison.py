"""Runs each case once with each navigator, in ROS domains of their own, and compares them."""

import contextlib
import functools
import io
import math
import multiprocessing
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_path
from support.world import World, claim_domain

from . import bringup, cases
from .stack import OURS, THEIRS
from .trial import Trial

Outcome = dict[str, Any]
# It takes a World and a navigator.
Drive = Callable[[Any, str], Outcome]

# Twice the controller's goal tolerance.
SAME_PLACE = 0.5
# The behaviors do not correct their own errors.
DRIFT_PER_BEHAVIOR = 0.05
DIFFERS = "DIFFERS"


def drive_tree(
    tree: Path, case: cases.Case, is_simulated: bool, world: Any, navigator: str
) -> Outcome:
    trial = Trial(world, navigator, str(tree), is_simulated)
    case(trial)
    return trial.outcome()


def drives() -> Iterator[tuple[str, Drive]]:
    for tree in sorted((get_package_share_path(THEIRS) / "behavior_trees").glob("*.xml")):
        for case, is_simulated in cases.for_tree(tree):
            name = f"{tree.stem} {case.__name__}{'_simulated' * is_simulated}"
            yield name, functools.partial(drive_tree, tree, case, is_simulated)
    yield "commander", bringup.drive


@contextlib.contextmanager
def new_world(folder: Path) -> Iterator[Any]:
    folder.mkdir(parents=True)
    with claim_domain() as domain:
        world = World(domain, folder, single_threaded=True)
        try:
            yield world
        finally:
            with contextlib.redirect_stdout(io.StringIO()):
                world.close()


def run(task: tuple[Drive, str, Path]) -> Outcome:
    drive, navigator, folder = task
    with new_world(folder / navigator) as world:
        try:
            return drive(world, navigator)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            return {"error": str(error).splitlines()[0]}


def agree(theirs: Outcome, ours: Outcome) -> bool:
    if "error" in theirs or "error" in ours:
        return False
    tolerance = max(SAME_PLACE, DRIFT_PER_BEHAVIOR * len(ours.get("behaviors", [])))
    is_near = math.dist(theirs["position"], ours["position"]) < tolerance
    return is_near and all(theirs[key] == ours[key] for key in theirs.keys() - {"position"})


def differs_on_purpose(name: str, theirs: Outcome, ours: Outcome) -> bool:
    wanted = cases.DIFFERENT_ON_PURPOSE.get(name.split()[-1])
    return wanted is not None and "error" not in theirs and ours.get("goals") == wanted


def compare(pattern: str, jobs: int, logs: Path) -> bool:
    """Whether any case matches `pattern`, and none of those differs by mistake."""
    chosen = {name: drive for name, drive in drives() if re.search(pattern, name)}
    tasks = [
        (drive, it, logs / name.replace(" ", "-"))
        for name, drive in chosen.items()
        for it in (THEIRS, OURS)
    ]
    verdicts: Counter[str] = Counter()
    with multiprocessing.get_context("spawn").Pool(jobs, maxtasksperchild=1) as pool:
        outcomes = pool.imap(run, tasks)
        for name, theirs, ours in zip(chosen, outcomes, outcomes, strict=True):
            if agree(theirs, ours):
                verdict = "same"
            else:
                verdict = "intended" if differs_on_purpose(name, theirs, ours) else DIFFERS
            verdicts[verdict] += 1
            print(f"{verdict}: {name}\n  ours:   {ours}", flush=True)
            if verdict != "same":
                print(f"  theirs: {theirs}", flush=True)
            if verdict != DIFFERS:
                shutil.rmtree(logs / name.replace(" ", "-"))
    print(f"{len(chosen)} cases: {dict(verdicts)}")
    return bool(chosen) and DIFFERS not in verdicts

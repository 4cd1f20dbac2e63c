"""Runs this package with Nav2's own servers."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from .comparison import compare, new_world
from .planner import repeat_goals

parser = argparse.ArgumentParser(prog="tools/compare-nav2", description=__doc__)
parser.add_argument("pattern", nargs="?", default="", help="a regex for `TREE CASE` or `commander`")
parser.add_argument("--jobs", type=int, default=4, help="how many robots drive at once")
parser.add_argument("--planner", action="store_true", help="only send the planner 10,000 goals")
options = parser.parse_args()

logs = Path(tempfile.mkdtemp(prefix="compare-nav2-"))
print(f"The logs of what fails stay in {logs}.", flush=True)
if options.planner:
    with new_world(logs / "planner") as world:
        repeat_goals(world)
elif not compare(options.pattern, options.jobs, logs):
    sys.exit(1)
shutil.rmtree(logs)

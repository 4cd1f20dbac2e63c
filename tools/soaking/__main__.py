"""Runs one part, in a ROS domain of its own. Its processes' logs are kept only if it fails."""

import contextlib
import io
import shutil
import sys
import tempfile
from pathlib import Path

from support.world import World, claim_domain

from . import endurance, kills, losses, valgrind

PARTS = {
    "calls": endurance.calls,
    "goals": endurance.goals,
    "reloads": endurance.reloads,
    "lifecycle": endurance.lifecycle,
    "deaths": losses.deaths,
    "freezes": losses.freezes,
    "cut": losses.cut,
    "kills": kills.check,
    "valgrind": valgrind.check,
}


def main(part: str) -> None:
    if part == "cut":
        losses.prepare_network()
    folder = Path(tempfile.mkdtemp(prefix=f"soak-{part}-"))
    with claim_domain() as domain:
        world = World(domain, folder)
        try:
            PARTS[part](world)
        except BaseException:
            print(f"The logs are in {folder}.", file=sys.stderr)
            raise
        finally:
            with contextlib.redirect_stdout(io.StringIO()):
                world.close()
    shutil.rmtree(folder)


main(sys.argv[1])

"""Nodes that are killed at random moments, and how soon their watchdogs cancel."""

import statistics
from typing import Any

from support.kills import kill_nodes

from . import release_node, require

TRIALS = 200


def check(world: Any) -> None:
    seconds, goals = kill_nodes(world, TRIALS, program=release_node())
    median = statistics.median(seconds)
    print(f"{TRIALS} kills: {goals} goals reached the server, and each was cancelled")
    print(f"until the cancel: {median:.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")
    require(median < 0.5, "the median is not under 0.5 s")

"""The harness of the end-to-end tests. Start reading at `world.World`."""

from .goals import Goals, ending
from .robot import ActionStandIn
from .waiting import WATCHDOG, assert_stays, result, wait_until
from .world import LATCHED, ROOT, World, binary, trees

__all__ = [
    "LATCHED",
    "ROOT",
    "WATCHDOG",
    "ActionStandIn",
    "Goals",
    "World",
    "assert_stays",
    "binary",
    "ending",
    "result",
    "trees",
    "wait_until",
]

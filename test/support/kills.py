"""Killing a node at random moments, and watching its server."""

import contextlib
import os
import random
import signal
import time
from pathlib import Path

from .robot import ActionStandIn
from .server import send_goal
from .waiting import wait_until
from .world import trees

# A watchdog follows a goal that it cannot find for up to 75 s.
FOLLOW_TIME = 120
MOMENTS = ("sending", "deciding", "running")


def own_segments(pid):
    """The shared memory that Fast DDS leaves behind if this process is killed."""
    locks = []
    for file in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            locks.append(os.readlink(file))
    locks = [it for it in locks if it.startswith("/dev/shm/fast") and "_port" not in it]
    return [Path(path) for lock in locks for path in (lock, lock.removesuffix("_el"))]


def wait_for_client(world, name):
    """DDS drops a goal that is sent before its server has discovered the client."""

    def clients():
        found = world.node.get_subscriptions_info_by_topic("/drive/_action/status")
        return [one.node_name for one in found]

    wait_until(lambda: name in clients(), "the server to discover the node")


def kill_nodes(world, count, seed=1, **options):
    """Kill `count` nodes, each with its process group, and check that none leaves a goal running.

    In turn, a node dies around the sending of its goal, while the server decides on that, and while
    it runs. For the last kind, this returns the seconds from each kill to its cancel.
    """
    rng, drive, seconds = random.Random(seed), ActionStandIn(world, "drive"), []
    for trial in range(count):
        moment, asked, began = MOMENTS[trial % 3], len(drive.requests), len(drive.goals)
        # A new name has no dead namesake in the graph.
        node = world.bt(trees(Main=send_goal()), name=f"node_{trial}", **options)
        wait_for_client(world, f"_node_{trial}_link")
        segments = own_segments(node.process.pid)
        if moment == "deciding":
            drive.may_accept.clear()
        node.trigger_async("start")
        if moment == "deciding":
            wait_until(lambda asked=asked: len(drive.requests) > asked, "the request")
        elif moment == "running":
            drive.goal(began)
        time.sleep(rng.uniform(0, 0.004 if moment == "sending" else 0.2))
        cancels, killed = len(drive.cancel_times), time.monotonic()
        os.killpg(node.process.pid, signal.SIGKILL)
        node.process.wait()
        if moment == "deciding":
            time.sleep(rng.uniform(0, 1))
            drive.may_accept.set()
            drive.goal(began)
        wait_until(lambda: not world.watchdogs(), "the watchdog to exit", FOLLOW_TIME)
        assert set(drive.outcomes) <= {"canceled"}, f"trial {trial} left a goal running"
        if moment == "running":
            seconds.append(drive.cancel_times[cancels] - killed)
        for segment in segments:
            segment.unlink(missing_ok=True)
    assert drive.outcomes == ["canceled"] * len(drive.requests)
    return seconds, len(drive.requests)

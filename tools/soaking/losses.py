"""Servers that die or are cut off in mid-goal, and how soon the node acts."""

import os
import signal
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from support import result, trees, wait_until
from support.server import Server, send_goal

from . import release_node, require

TRIALS = 3

Switch = Callable[[], object]


def start(world: Any) -> Any:
    return world.bt(trees(Main=send_goal()), program=release_node(), server_timeout_ms=40000)


def drive(node: Any, server: Any) -> Any:
    """The future of a run, whose goal has been running for a second."""
    began = server.count("began")
    running = node.trigger_async("run")
    server.wait_for("began", began + 1)
    time.sleep(1)
    return running


def seconds_until_lost(running: Any) -> float:
    began = time.monotonic()
    message = result(running).message
    require("server_lost" in message, f"the run ended with: {message}")
    return time.monotonic() - began


def show(what: str, seconds: list[float]) -> None:
    print(f"{what}: {min(seconds):.2f} to {max(seconds):.2f} s", flush=True)


def deaths(world: Any) -> None:
    """The time until the run fails, from the signal or from when the new server is up."""
    node = start(world)
    for what, number, short_lease, restarts in [
        ("exited", signal.SIGINT, False, False),
        ("killed, 2 s lease", signal.SIGKILL, True, False),
        ("killed, default lease", signal.SIGKILL, False, False),
        ("killed and restarted", signal.SIGKILL, False, True),
    ]:
        seconds, server = [], None
        for _ in range(TRIALS):
            server = server or Server(world, short_lease)
            running = drive(node, server)
            server.process.send(number)
            server = Server(world) if restarts else None
            seconds.append(seconds_until_lost(running))
        show(what, seconds)
    wait_until(lambda: node.trigger("halt").success, "every goal to be confirmed")


def freezes(world: Any) -> None:
    """The server's process is stopped until its lease has run out."""
    node, server = start(world), Server(world, short_lease=True)
    stop, go = (partial(server.process.send, one) for one in (signal.SIGSTOP, signal.SIGCONT))
    outages("frozen, 2 s lease", node, server, stop, go)


def outages(what: str, node: Any, server: Any, begin: Switch, end: Switch) -> None:
    """Take a server away in mid-goal, each time for longer, and bring it back."""
    lost, cancelled = [], []
    for trial in range(TRIALS):
        running = drive(node, server)
        begin()
        lost.append(seconds_until_lost(running))
        time.sleep(1 + 7 * trial)
        halt = node.trigger("halt")
        require(not halt.success and "/drive" in halt.message, "the goal was not unconfirmed")
        require(server.active == 1, "the outage did not keep the cancel from the server")
        end()
        began = time.monotonic()
        server.wait_for("canceled", trial + 1)
        cancelled.append(time.monotonic() - began)
        wait_until(lambda: node.trigger("halt").success, "the goal to be confirmed")
    show(f"{what}, until server_lost", lost)
    show(f"{what}, from its return to the cancel", cancelled)
    print(f"fresh contexts used: {node.process.output.count('fresh ROS context')}")


def ip(arguments: str, through: tuple[str, ...] = ()) -> str:
    return subprocess.check_output([*through, "ip", *arguments.split()], text=True, timeout=30)


def prepare_network() -> None:
    """Make a cable in this process's new namespace. Call it before ROS starts."""
    require(not ip("link show up"), "this needs an empty network namespace; run tools/soak cut")
    ip("link set lo up")
    ip("link add near type veth peer name far")
    ip("address add 192.0.2.1/24 dev near")
    ip("link set near up")
    # Shared memory would be a way around the cable.
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="SUBNET", FASTDDS_BUILTIN_TRANSPORTS="UDPv4")


def cut(world: Any) -> None:
    """The server is in a second namespace, whose end of the cable goes down and comes back."""
    holder = world.spawn("unshare", "--net", "sh", "-c", "echo made; exec sleep 900")
    holder.wait_for_output("made")
    far = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
    ip(f"link set far netns {holder.pid}")
    for step in ("link set lo up", "address add 192.0.2.2/24 dev far", "link set far up"):
        ip(step, far)
    wait_until(lambda: "state UP" in ip("link show near"), "the cable")
    node = start(world)
    down, up = (partial(ip, f"link set far {state}", far) for state in ("down", "up"))
    for lease in ("2 s", "default"):
        server = Server(world, lease == "2 s", far)
        outages(f"cut off, {lease} lease", node, server, down, up)
        server.process.stop()

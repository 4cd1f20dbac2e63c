"""The robot of `server_main.py` as a test sees it, and leaves that talk to such servers."""

import os
import re
import sys
from pathlib import Path

from .waiting import WATCHDOG, wait_until
from .world import ROOT
from .xml import leaf

LIBRARY = "FASTRTPS" if os.environ["ROS_DISTRO"] == "jazzy" else "FASTDDS"
SHORT_LEASE = f"{LIBRARY}_DEFAULT_PROFILES_FILE={ROOT / 'config' / 'short_lease.xml'}"


class Server:
    """`through` is a command that starts it, such as `ip netns exec NAME`."""

    def __init__(self, world, short_lease=False, through=()):
        lease = [SHORT_LEASE] if short_lease else []
        script = Path(__file__).with_name("server_main.py")
        self.process = world.spawn(*through, "env", *lease, sys.executable, "-P", script)
        self.process.wait_for_output("[serving]")

    def count(self, event):
        """How many goals have `began`, `succeeded` or `canceled`, or how often it was `called`."""
        return self.process.output.count(f"[{event}]")

    def wait_for(self, event, count=1, timeout=WATCHDOG):
        wait_until(lambda: self.count(event) >= count, f"{count} times {event}", timeout)

    @property
    def active(self):
        """How many goals are running."""
        return self.count("began") - self.count("succeeded") - self.count("canceled")


def send_goal(order=-1, name="drive", **ports):
    kind, goal = "test_msgs/action/Fibonacci", f"{{order: {order}}}"
    return leaf("SendGoal", action_name=name, type=kind, goal=goal, error="{why}", **ports)


def call_service(value=-1, name="work", **ports):
    kind, request = "test_msgs/srv/BasicTypes", f"{{int32_value: {value}}}"
    return leaf(
        "CallService", service_name=name, type=kind, request=request, error="{why}", **ports
    )


def noting(*leaves):
    """A sequence of these, which logs the `error` of each for `errors`, and succeeds."""
    note = """<Script code="note := '(' .. why .. ')'"/><Log message="noted" value="{note}"/>"""
    steps = "".join(f"<ForceSuccess>{one}</ForceSuccess>{note}" for one in leaves)
    return f"<Sequence>{steps}</Sequence>"


def errors(node, count=1):
    """Wait until `noting` has logged at least `count` words, and return them all."""

    def noted():
        return re.findall(r"noted.*\((\w*)\)", node.process.output)

    wait_until(lambda: len(noted()) >= count, f"{count} noted errors")
    return noted()

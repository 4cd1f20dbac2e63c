"""The robot of `server_main.py` as a test sees it, and leaves that talk to such servers."""

import re
import sys
from pathlib import Path

from .middleware import lease_setting
from .waiting import WATCHDOG, wait_until
from .xml import leaf


class Server:
    """A process that runs `server_main.py`.

    Its lease is 2 s with `short_lease`, an hour with `long_lease`, and otherwise the default.
    `through` is a command prefix, such as `ip netns exec NAME`. `name` is its node's name.
    """

    def __init__(
        self, world, short_lease=False, through=(), long_lease=False, namespace="/", name="robot"
    ):
        lease = (
            [lease_setting(world, 2 if short_lease else 3600)] if short_lease or long_lease else []
        )
        script = Path(__file__).with_name("server_main.py")
        # This keeps the script's folder off the path, where `xml.py` would hide Python's package.
        run = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
        command = [sys.executable, "-c", run, "--ros-args", "-r", f"__ns:={namespace}"]
        command += ["-r", f"__node:={name}"]
        self.process = world.spawn(*through, "env", *lease, *command)
        self.process.wait_for_output("[serving]")

    def count(self, event):
        """How often it printed this event: `began`, `succeeded`, `canceled` or `called`."""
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
    """A Sequence that runs each leaf, logs its `error` port for `errors`, and succeeds."""
    note = """<Script code="note := '(' .. why .. ')'"/><Log message="noted" value="{note}"/>"""
    steps = "".join(f"<ForceSuccess>{one}</ForceSuccess>{note}" for one in leaves)
    return f"<Sequence>{steps}</Sequence>"


def errors(node, count=1):
    """Wait until `noting` has logged at least `count` error codes, and return them all."""

    def noted():
        return re.findall(r"noted.*\((\w*)\)", node.process.output)

    wait_until(lambda: len(noted()) >= count, f"{count} noted errors")
    return noted()

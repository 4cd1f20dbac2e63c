"""`bt ps`, `bt halt`, `bt pause`, `bt resume`, and the queue of `bt call`."""

import subprocess

from diagnostic_msgs.msg import DiagnosticArray
from support import WATCHDOG, ActionStandIn, binary, wait_until
from support.middleware import PROFILES
from support.node import LATCHED, key_values
from support.waiting import result
from support.xml import DRIVE, WAIT

XML = f"""<root BTCPP_format="4">
<BehaviorTree ID="Drive" _resources="base">{DRIVE}</BehaviorTree>
<BehaviorTree ID="Hold" _resources="base">{WAIT}</BehaviorTree>
<BehaviorTree ID="Wait" _resources="">{WAIT}</BehaviorTree>
<BehaviorTree ID="Note" _resources=""><Script code="$note := text"/></BehaviorTree>
</root>"""


class Operator:
    """A node, and the commands for it."""

    def __init__(self, world, **parameters):
        self.world, self.node = world, world.bt(XML, name="robot/brain", **parameters)
        self._lists = world.listen(DiagnosticArray, "/robot/brain/runs", LATCHED)

    def spawn(self, command, *arguments):
        return self.world.spawn(binary("bt"), command, "/robot/brain", *arguments, "--wait", "40")

    def bt(self, command, *arguments):
        process = self.spawn(command, *arguments)
        return process.wait(), process.output

    def runs(self):
        return [key_values(run) for run in self._lists[-1].status] if self._lists else []

    def wait_for(self, *states):
        wait_until(lambda: [run["state"] for run in self.runs()] == list(states), f"{states}")

    def request(self, tree, run_id, **more):
        """Send a request, and return its future once the node lists it."""
        count = len(self.runs())
        future = self.node.execute_async({"tree": tree, "run_id": run_id, **more})
        wait_until(lambda: len(self.runs()) > count, f"the run {run_id}")
        return future


def test_ps_lists_runs_then_the_queue_and_text_stays_text(world):
    operator = Operator(world, busy_policy="queue", background_trees=["Wait"])
    operator.wait_for("running")
    operator.request("Hold", "first")
    operator.request("Hold", "a\x1b[2J\nb")
    operator.request("Hold", "007", priority=5)
    code, output = operator.bt("ps")
    rows = [line.split() for line in output.splitlines()]
    assert code == 0 and [row[:5] + row[6:] for row in rows] == [
        ["NUMBER", "TREE", "STATE", "PRIORITY", "RESOURCES", "ORIGIN", "RUN_ID"],
        ["1", "Wait", "running", "0", "-", "background_trees", "-"],
        ["2", "Hold", "running", "0", "base", "~/execute", "first"],
        ["4", "Hold", "queued", "5", "base", "~/execute", "007"],
        ["3", "Hold", "queued", "0", "base", "~/execute", r"a\u{1b}[2J\nb"],
    ]
    for run in ["4", "007"]:
        code, output = operator.bt("ps", run)
        assert code == 0 and [line.split() for line in output.splitlines()[1:]] == [rows[3]]
    assert operator.bt("ps", "7") == (1, "error: no run `7` is under way or queued\n")


def test_what_the_middleware_logs_stays_out_of_the_standard_output(world):
    operator = Operator(world)
    # Fast DDS logs an error for this.
    world.env[PROFILES] = str(world.folder / "missing.xml")
    command = [binary("bt"), "ps", operator.node.name, "--wait", "40"]
    ps = subprocess.run(command, env=world.env, capture_output=True, text=True, timeout=WATCHDOG)
    assert [line.split()[0] for line in ps.stdout.splitlines()] == ["NUMBER"], ps.stderr


def test_ps_shows_the_entries_of_the_node(world):
    operator = Operator(world)
    assert operator.bt("ps", "--entries")[1].endswith("\nNo $ entry is set.\n")
    assert operator.node.execute("Note", text="{a} \x1b[2J\x9b\u202e\n").successful
    code, output = operator.bt("ps", "--entries")
    assert code == 0 and output.splitlines()[-1] == r'$note = "{a} \u001b[2J\u009b\u202e\n"'


def test_one_run_is_paused_resumed_and_halted_by_its_id_or_number(world):
    drive, operator = ActionStandIn(world, "robot/drive"), Operator(world)
    driving, waiting = operator.request("Drive", "order"), operator.request("Wait", "1")
    drive.goal()
    assert operator.bt("pause", "order") == (0, "paused\n")
    assert drive.outcomes == ["canceled"]
    operator.wait_for("paused", "running")
    code, output = operator.bt("halt", "1")
    assert code == 1 and "the number of one run, and the run_id of another" in output
    assert operator.bt("resume", "1", "--by", "number") == (0, "resumed\n")
    drive.goal(1)
    assert operator.bt("halt", "2") == (0, "Wait: HALTED\n")
    assert result(waiting).result.reason == "Wait: HALTED"
    for command in ("halt", "pause", "resume"):
        assert operator.bt(command, "1", "--by", "run_id") == (
            1,
            "no run `1` is under way or queued\n",
        )
    drive.goal(1).succeed()
    assert result(driving).result.successful


def test_with_no_run_they_act_on_all_but_the_background_trees(world):
    operator = Operator(world, busy_policy="queue", background_trees=["Wait"])
    operator.wait_for("running")
    assert operator.bt("pause") == (1, "no tree is running\n")
    requests = [operator.request("Hold", name) for name in "ab"]
    assert operator.bt("pause") == (0, "paused\n")
    operator.wait_for("running", "paused", "queued_paused")
    assert operator.bt("resume") == (0, "resumed\n")
    operator.wait_for("running", "running", "queued")
    assert operator.bt("halt")[0] == 0
    assert [result(request).result.reason for request in requests] == ["Hold: HALTED"] * 2
    operator.wait_for("running")


def test_a_halt_that_leaves_a_goal_running_fails(world):
    drive, operator = ActionStandIn(world, "robot/drive"), Operator(world, cancel_timeout_ms=100)
    drive.may_stop.clear()
    operator.request("Drive", "order")
    drive.goal()
    code, output = operator.bt("halt", "order")
    assert code == 1 and "/drive" in output
    drive.may_stop.set()


def test_a_queued_call_says_so_and_ctrl_c_takes_it_out(world):
    drive, operator = ActionStandIn(world, "robot/drive"), Operator(world)
    operator.request("Hold", "first", priority=1)
    for options, cause in [([], "busy"), (["--busy-policy", "preempt"], "a higher priority")]:
        code, output = operator.bt("call", "Drive", *options)
        assert code == 1 and cause in output
    calls = []
    for priority in ["-1", "0", "3"]:
        calls.append(
            operator.spawn("call", "Drive", "--busy-policy", "queue", "--priority", priority)
        )
        calls[-1].wait_for_output("Waiting in the queue")
    low, given_up, urgent = calls
    assert given_up.stop() == 1 and "Drive: HALTED" in given_up.output
    operator.wait_for("running", "queued", "queued")
    assert operator.bt("halt", "first")[0] == 0
    for index, call in enumerate([urgent, low]):
        call.wait_for_output("The run has begun")
        drive.goal(index).succeed()
        assert call.wait() == 0
    assert drive.outcomes == ["succeeded"] * 2


def test_a_missing_node_is_an_error(world):
    for command, cause in [("ps", "publishes /nobody/runs"), ("halt", "serves /nobody/halt")]:
        failed = world.spawn(binary("bt"), command, "nobody", "--wait", "0.2")
        assert failed.wait() == 1 and cause in failed.output

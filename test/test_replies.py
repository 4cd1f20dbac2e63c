"""Requests to the node: each gets one reply, none delays a halt, and none outlives one."""

import os
import re
import subprocess
import termios
import time
from pathlib import Path

import pytest
from rcl_interfaces.srv import GetParameters
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger
from support import WATCHDOG, ActionStandIn, Goals, binary, ending, result, trees, wait_until
from support.middleware import only_on_dds, only_on_fast_dds
from support.node import BtNode
from support.world import LONG_TIMEOUTS

FIBONACCI = "test_msgs/action/Fibonacci"
DRIVE = f'<SendGoal action_name="drive" type="{FIBONACCI}" goal="{{order: 1}}"/>'
TREES = trees(Drive=DRIVE, Wait='<Sleep msec="600000"/>', Quick="<AlwaysSuccess/>")
NUMBERS = "[" + "1.5, " * 680_000 + "]"
POINTS = "[" + "{x: 1, y: 2}, " * 240_000 + "]"


class Console:
    """A node that writes to `output`, by default a pipe that is read only on request."""

    def __init__(self, world, xml, program="bt_executor", output=subprocess.PIPE):
        (world.folder / "trees.xml").write_text(xml)
        command = [binary(program), "--ros-args", "-p", f"tree_paths:={world.folder}/trees.xml"]
        for name, value in LONG_TIMEOUTS.items():
            command += ["-p", f"{name}:={value}"]
        self.popen = subprocess.Popen(
            command, env=world.env, stdout=output, stderr=subprocess.STDOUT
        )
        world.on_close(self.popen.kill)
        self.node, self.text = BtNode(world, None, "/bt_executor"), ""

    def read(self):
        os.set_blocking(self.popen.stdout.fileno(), False)
        while data := self.popen.stdout.read():
            self.text += data.decode()
        return self.text


def chatter(lines, width):
    log = f'<Log message="{"x" * width}"/>'
    return f'<Repeat num_cycles="{lines}">{log}</Repeat>'


@pytest.mark.parametrize("width", [1000, 100_000])
@pytest.mark.parametrize("stop", ["halt", "signal"])
def test_a_full_pipe_delays_no_cancel(world, stop, width):
    drive = ActionStandIn(world, "drive")
    console = Console(world, trees(Main=f"<Sequence>{chatter(100, width)}{DRIVE}</Sequence>"))
    console.node.start()
    drive.goal()
    if stop == "halt":
        assert console.node.trigger("halt").success
    else:
        console.popen.terminate()
        assert console.popen.wait(WATCHDOG) == 0
    assert drive.outcomes == ["canceled"]


def test_a_stopped_terminal_delays_no_halt_and_no_exit(world):
    drive = ActionStandIn(world, "drive")
    reader, terminal = os.openpty()
    world.callback(os.close, reader)
    world.callback(os.close, terminal)
    console = Console(world, trees(Main=DRIVE), output=terminal)
    # Not before: Fast DDS does not start until it has printed any notice of a taken port.
    console.node.wait_for_status()
    termios.tcflow(terminal, termios.TCOOFF)
    console.node.start()
    drive.goal(0)
    assert console.node.trigger("halt").success
    console.node.start()
    drive.goal(1)
    console.popen.terminate()
    assert console.popen.wait(WATCHDOG) == 0 and drive.outcomes == ["canceled"] * 2


def test_a_full_pipe_does_not_block_a_leaf_that_panics(world):
    drive = ActionStandIn(world, "drive")
    guarded = f"<ReactiveSequence><PanicIfDoomed/>{DRIVE}</ReactiveSequence>"
    xml = trees(Main=f"<Sequence>{chatter(2, 100_000)}{guarded}</Sequence>")
    console = Console(world, xml, "examples/own_leaves")
    running = console.node.trigger_async("run")
    drive.goal()
    assert console.node.set("doomed", True).successful
    assert "ERROR" in result(running).message and drive.outcomes == ["canceled"]
    wait_until(lambda: "thread 'bt-tick' panicked at" in console.read(), "the panic's message")


def test_dropped_log_lines_are_counted(world):
    console = Console(world, trees(Main=chatter(200, 100_000)))
    assert console.node.trigger("run").success
    wait_until(lambda: "were dropped" in console.read(), "the count")
    console.popen.terminate()
    wait_until(lambda: console.read() and console.popen.poll() is not None, "the exit")
    dropped = sum(map(int, re.findall(r"(\d+) log lines were dropped", console.read())))
    written = console.text.count("x" * 100_000) + console.text.count("Main: SUCCESS")
    assert dropped > 0 and dropped + written == 201


def test_an_ordinary_exit_loses_no_log_line(world):
    node = world.bt(
        trees(Main=('<Sleep msec="600000"/>', "Say"), Say=chatter(50, 100)), tree="Main"
    )
    node.start()
    assert node.process.stop() == 0
    assert node.process.output.count("x" * 100) == 50
    assert "Main: HALTED: shutting down" in node.process.output


@pytest.mark.parametrize("text", [NUMBERS, POINTS], ids=["numbers", "points"])
def test_a_large_request_needs_little_memory(world, text):
    node = world.bt(TREES)
    assert result(node.execute_async({"tree": "Quick", "yaml.big": text}), 120).result.successful
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    assert peak < 200_000


@pytest.mark.parametrize("stop", ["halt", "run_id"])
def test_a_halt_overtakes_and_ends_a_request_that_is_being_built(world, stop):
    drive = ActionStandIn(world, "drive")
    node = world.bt(TREES, tree="Drive", busy_policy="preempt")
    node.trigger("halt")
    node.start()
    drive.goal()
    # Its error is at its end, so a reply of HALTED shows that the halt did not wait for the parser.
    large = node.execute_async({"tree": "Drive", "run_id": "a", "yaml.big": NUMBERS + "]"})
    if stop == "halt":
        assert node.trigger("halt").success and drive.outcomes == ["canceled"]
    else:
        assert result(node.execute_async({"halt": "a"})).result.successful
        assert drive.outcomes == [None]
    assert result(large).result.reason == "Drive: HALTED"


def test_the_backlog_is_bounded_and_each_request_gets_a_reply(world):
    node = world.bt(TREES)
    replies = [node.execute_async({"tree": "Quick", "yaml.big": POINTS}) for _ in range(16)]

    def refused(reply):
        return reply.done() and "too many requests" in reply.result().result.reason

    wait_until(lambda: any(map(refused, replies)), "a refusal")
    assert node.trigger("halt").success
    wait_until(lambda: all(reply.done() for reply in replies), "every reply")


@pytest.mark.parametrize("way", ["execute", "run", "start", "service", "action"])
def test_nothing_that_was_requested_before_a_halt_starts_after_it(world, way):
    ask = {"type": "std_srvs/srv/Trigger", "tree": "Wait", "name": "~/service"}
    go = {"type": FIBONACCI, "tree": "Wait"}
    node = world.bt(TREES, tree="Wait", endpoints=["ask", "go"], ask=ask, go=go)
    goals = Goals(world, "go")
    assert node.trigger("halt").success
    for _ in range(10):
        if way == "action":
            reply = goals.client.send_goal_async(goals.kind.Goal())
        else:
            reply = node.execute_async({}) if way == "execute" else node.trigger_async(way)
        assert node.trigger("halt").success
        answer = result(reply)
        if way == "action":
            assert ending(answer)[0] == "aborted"
        else:
            assert re.search("Wait: (HALTED|started)", str(answer))
        assert node.execute("Quick").successful


@only_on_fast_dds("no other middleware shows that two requests are from one process")
def test_a_start_that_follows_a_halt_starts(world):
    node = world.bt(TREES, tree="Wait")
    node.start()
    for _ in range(10):
        assert node.trigger("halt").success
        halted, started = node.trigger_async("halt"), node.trigger_async("start")
        assert result(halted).success and result(started).success
        assert "busy" in node.execute("Quick").reason


def test_a_pause_pauses_a_run_that_is_being_built_or_fails(world):
    node = world.bt(TREES, tree="Wait", busy_policy="preempt")
    node.trigger("pause")
    node.start()
    for _ in range(5):
        node.execute_async({"tree": "Wait", "yaml.big": "[" + "1, " * 10_000 + "]"})
        paused = node.trigger("pause").success
        node.get("tree")  # This waits behind the request.
        assert not paused or node.trigger("resume").message == "resumed"


def test_a_resume_that_was_sent_before_a_pause_does_not_undo_it(world):
    node = world.bt(TREES, tree="Wait")
    node.start()
    assert node.trigger("resume").success
    for _ in range(10):
        assert node.trigger("pause").success
        resumed = node.trigger_async("resume")
        assert node.trigger("pause").success
        result(resumed)
        assert node.trigger("resume").message == "resumed"


def test_many_default_clients_that_halt_during_one_stop_all_get_their_reply(world):
    drive = ActionStandIn(world, "drive")
    node = world.bt(TREES, tree="Drive")
    clients = [world.node.create_client(Trigger, "/bt_executor/halt") for _ in range(20)]
    wait_until(lambda: all(client.service_is_ready() for client in clients))
    for index in range(3):
        node.start()
        goal = drive.goal(index)
        drive.may_stop.clear()
        replies = [client.call_async(Trigger.Request()) for client in clients]
        wait_until(lambda goal=goal: goal.cancel_requested)
        drive.may_stop.set()
        assert all(result(reply).success for reply in replies)


@pytest.mark.parametrize(
    ("kind", "name"), [(Trigger, "list_trees"), (GetParameters, "get_parameters")]
)
@only_on_dds("Zenoh has no QoS that keeps a reply from its client")
def test_a_reply_that_cannot_be_delivered_is_retried_and_holds_up_no_other(world, kind, name):
    node = world.bt(TREES)
    # Its requests arrive, but its reader of replies never matches the server's writer.
    qos = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    deaf = world.node.create_client(kind, f"/bt_executor/{name}", qos_profile=qos)
    began = time.monotonic()
    for _ in range(5):
        deaf.call_async(kind.Request())
        world.call(kind, f"/bt_executor/{name}")
    assert "Cannot deliver" not in node.process.output
    node.process.wait_for_output(f"Cannot deliver a reply of /bt_executor/{name}")
    assert time.monotonic() - began > 3


def test_the_services_are_listed_under_the_main_node(world):
    world.bt(TREES)
    wanted = {f"/bt_executor/{name}" for name in ("halt", "execute", "list_parameters")}
    wait_until(lambda: "bt_executor" in world.node.get_node_names(), "the node")
    listed = world.node.get_service_names_and_types_by_node
    wait_until(lambda: wanted <= {name for name, _ in listed("bt_executor", "/")})

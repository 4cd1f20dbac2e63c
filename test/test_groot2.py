"""The Groot2 monitor, as `btview` and a bare ZeroMQ client see it."""

import json
import socket
import struct
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import WATCHDOG, trees, wait_until
from support.optional import is_installed, requires

if is_installed("btview"):
    import zmq
    from btview.client import Groot2Client
    from btview.model import NodeStatus

pytestmark = requires("btview", "tools/test installs it")

MISSION = trees(
    Main=(
        '<Sequence><Script name="plan &lt;1&gt;" code="speed := 2"/>'
        '<SubTree ID="Leg" wait="1"/><SubTree ID="Leg" name="home" wait="600000"/></Sequence>',
        "Other",
    ),
    Leg='<Sleep name="drive" msec="{wait}"/>',
    Other="<AlwaysSuccess/>",
)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def ask(port):
    """Send one request, and return the parts of the reply."""
    with zmq.Context() as context, context.socket(zmq.REQ) as client:
        client.setsockopt(zmq.RCVTIMEO, int(WATCHDOG * 1000))
        client.setsockopt(zmq.LINGER, 0)
        client.connect(f"tcp://127.0.0.1:{port}")

        def ask(kind, *parts):
            client.send_multipart([b"\x02" + kind + b"1234", *parts])
            return client.recv_multipart()

        yield ask


def btview(port, *arguments):
    command = [sys.executable, "-m", "btview", *arguments, f"--port={port}", "--timeout=30"]
    return subprocess.check_output(command, text=True)


def test_btview_shows_the_statuses_and_the_blackboards_of_a_running_tree(world, port):
    node = world.bt(MISSION, tree="Main", groot2_port=port, autostart=True)
    assert f"Serving Groot2 on 127.0.0.1:{port}" in node.process.output
    node.wait_for_ticks(10)
    client = Groot2Client(port=port, timeout_ms=int(WATCHDOG * 1000))
    world.callback(client.close)
    nodes = list(client.fetch_tree().walk())
    assert [one.name for one in nodes if one.name in ("plan <1>", "drive")] == [
        "plan <1>",
        "drive",
        "drive",
    ]
    statuses = client.poll().statuses
    running, success, idle = NodeStatus.RUNNING, NodeStatus.SUCCESS, NodeStatus.IDLE
    expected = [running, success, success, idle, running, running]
    assert [statuses[one.uid].status for one in nodes] == expected
    assert statuses[nodes[3].uid].previous == success

    lines = btview(port, "snapshot", "--ascii", "--no-legend").splitlines()
    assert "RUNNING" in [line for line in lines if "drive" in line][-1]
    boards = json.loads(btview(port, "blackboard", "--json"))
    assert (boards["Main"], boards["home"]) == ({"speed": 2}, {"wait": 600000})
    assert list(client.fetch_blackboard(["Leg::3"])) == ["Leg::3"]


def test_transitions_are_recorded_and_another_tree_has_another_id(world, port, ask):
    node = world.bt(MISSION, tree="Other", groot2_port=port)
    assert ask(b"T")[0] == b"error"
    assert node.trigger("run").success
    wait_until(lambda: ask(b"S")[1] == struct.pack("<HB", 1, 12), "idle after SUCCESS")
    header, xml = ask(b"T")
    assert header[:6] == b"\x02T1234" and len(header) == 22
    assert ElementTree.fromstring(xml).find("TreeNodesModel/*[@ID='Sleep']/input_port") is not None

    assert int(ask(b"r", b"start")[1]) > 0
    assert node.set("tree", "Main").successful
    node.start()
    wait_until(lambda: ask(b"S")[1].endswith(struct.pack("<HB", 6, 1)), "the last leg")
    header_now, buffer = ask(b"t")
    times, *columns = zip(*struct.iter_unpack("<6sHB", buffer), strict=True)
    assert list(zip(*columns, strict=True))[:4] == [(1, 1), (2, 2), (3, 1), (4, 1)]
    assert 0 < int.from_bytes(times[0], "little") < int.from_bytes(times[-1], "little")
    assert header_now[6:] != header[6:] and ask(b"t")[1] == b""


def test_changes_and_malformed_requests_are_refused_and_harm_no_run(world, port, ask):
    node = world.bt(MISSION, tree="Main", groot2_port=port, autostart=True)
    wait_until(lambda: ask(b"S")[0] != b"error", "the run")
    for kind in (b"I", b"R", b"U"):
        assert b"read-only" in ask(kind, b'{"uid": 1}')[1]
    for request in [(b"?",), (b"too long",), (b"B",), (b"B", b"\xff"), (b"r", b"rewind")]:
        assert ask(*request)[0] == b"error"
    assert ask(b"D")[1] == b"[]"

    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x00NULL" + bytes(48)
    ready = b"\x04\x19\x05READY\x0bSocket-Type\x00\x00\x00\x03REQ"
    endless_frame = b"\x02" + struct.pack(">Q", 1 << 50)
    for noise in (b"GET / HTTP/1.1\r\n\r\n" * 9, greeting + ready + endless_frame):
        with socket.create_connection(("127.0.0.1", port), WATCHDOG) as stranger:
            stranger.sendall(noise)
            wait_until(lambda: not stranger.recv(4096), "the node to hang up")
    assert ask(b"S")[0] != b"error" and node.status["state"] == "running"


def test_a_port_that_is_taken_is_reported_and_trees_still_run(world, port):
    with socket.create_server(("127.0.0.1", port)):
        node = world.bt(MISSION, tree="Other", groot2_port=port)
    assert f"Groot2 is not served: cannot listen on 127.0.0.1:{port}" in node.process.output
    assert node.trigger("run").success


def test_an_invalid_address_stops_the_start(world, port):
    process = world.launch(MISSION, tree="Other", groot2_port=port, groot2_address="robot")
    assert process.wait() == 1 and "`groot2_address` must be an IP address" in process.output

"""What the node shows of itself: diagnostics, the log, and its nodes in the graph."""

import json
import signal

import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_srvs.srv import Trigger
from support import binary, trees, wait_until
from support.xml import check


@pytest.mark.parametrize(
    ("body", "level", "words"),
    [
        (check("missing > 1"), DiagnosticStatus.ERROR, "Main: ERROR"),
        ("<AlwaysFailure/>", DiagnosticStatus.WARN, "Main: FAILURE"),
    ],
)
def test_diagnostics_show_a_bad_autostart_until_the_next_run(world, body, level, words):
    received = world.listen(DiagnosticArray, "/diagnostics")
    xml = trees(Main=body, Good="<AlwaysSuccess/>")
    node = world.bt(xml, name="r1/brain", tree="Main", autostart=True)
    wait_until(lambda: received and words in received[-1].status[0].message)
    status = received[-1].status[0]
    assert (status.name, status.level) == ("r1/brain: health", level)
    assert node.execute("Good").successful
    wait_until(lambda: received[-1].status[0].level == DiagnosticStatus.OK)


def test_diagnostics_show_a_tick_that_does_not_end(world):
    received = world.listen(DiagnosticArray, "/diagnostics")
    xml = trees(Main='<Block msec="600000"/>')
    node = world.bt(xml, program="examples/own_leaves", autostart=True)
    wait_until(lambda: received and "no tick has ended" in received[-1].status[0].message)
    assert received[-1].status[0].level == DiagnosticStatus.WARN
    node.process.stop(signal.SIGTERM)


def test_two_nodes_that_serve_one_endpoint_say_so(world):
    go = {"type": "test_msgs/action/Fibonacci", "tree": "Go"}
    xml = trees(Go="<AlwaysSuccess/>")
    for node in [world.bt(xml, name=name, endpoints=["go"], go=go) for name in ("arm", "base")]:
        node.process.wait_for_output("another node also serves /go/")


def test_a_servers_terminal_escapes_are_shown_and_not_obeyed(world):
    world.serve(Trigger, "ask", lambda _: {"success": False, "message": "a\x1b[2J\x9b\x07\rb"})
    node = world.bt(trees(Ask='<CallService service_name="ask" type="std_srvs/srv/Trigger"/>'))
    call = world.spawn(binary("bt"), "call", node.name, "Ask")
    assert call.wait() == 1
    for process in (call, node.process):
        process.wait_for_output(r"a\u{1b}[2J\u{9b}\u{7}\rb")
        assert "\x1b[2J" not in process.output


def test_only_a_node_with_parameter_services_is_visible(world):
    world.bt()
    names = ["_bt_executor_link", "bt_executor", "test"]
    wait_until(lambda: sorted(world.node.get_node_names()) == names, "each node once")


def test_terminal_escapes_in_files_reach_no_command_raw(world):
    path, scenario = world.folder / "a\x1b[2J.xml", world.folder / "a.test.yaml"
    body = '<Sequence><Log message="b\x9b2J"/><AlwaysFailure name="c\x9b2J"/></Sequence>'
    path.write_text(
        trees(Main=body, Other='<Sequence name="\x9b2J"><Log message="{x}"/></Sequence>')
    )
    case = {"name": "d\x1b[2J", "expect": {"outcome": "SUCCESS"}}
    scenario.write_text(json.dumps({"trees": [path.name], "tree": "Main", "scenarios": [case]}))
    for command in (["check", path], ["run", path, "--tree", "Main"], ["test", scenario]):
        process = world.spawn(binary("bt"), *command)
        process.wait()
        assert r"\u{1b}[2J" in process.output, command
        assert "\x1b" not in process.output and "\x9b" not in process.output, command

"""`bt check` and the node find the same errors."""

import json
import subprocess

import pytest
from support import trees
from support.world import binary


def publish(topic, kind="Bool", more=""):
    return f'<Publish topic_name="{topic}" type="std_msgs/msg/{kind}" {more}/>'


NAMES = {"a__b": 0, "~/a": 0, "{node}/a": 0, "{ns}/a": 0, "/" + "a" * 246: 0, "/" + "a" * 247: 1}
NAMES |= dict.fromkeys(["open-door", "~a", "a//b", "a/", "a/2", "{robot}/a"], 1)
LIBRARIES = [(trees(A=publish(name)), errors) for name, errors in NAMES.items()] + [
    (trees(B=publish("~/a"), A=publish("{node}/a", "String")), 1),
    (trees(A='<Send to="x"/>', B=publish("/x", "String"), Send=publish("{to}")), 1),
    (trees(A='<Send qos="latched"/>', Send=publish("a", more='qos="{qos}"')), 0),
    (trees(A="<Sequence><Far/><Far/></Sequence>", B="<Far/>"), 1),
]


def test_a_reload_has_the_errors_of_bt_check(world):
    node, path = world.bt(trees(Start="<AlwaysSuccess/>")), world.folder / "bt_executor.xml"
    for text, count in LIBRARIES:
        path.write_text(text)
        printed = subprocess.run([binary("bt"), "check", "--json", path], capture_output=True)
        errors = [it for it in json.loads(printed.stdout)["findings"] if it["severity"] == "error"]
        reply = node.trigger("reload")
        assert (len(errors), reply.success) == (count, count == 0), text
        for line, error in zip(reply.message.splitlines()[1:], errors, strict=True):
            assert line.startswith("{file}:{line}:{column}: {message}".format(**error))


def test_a_tree_that_gives_a_name_a_second_type_does_not_run(world):
    node = world.bt(trees(A=publish("x"), B=publish("x", "String")))
    assert node.trigger("list_trees").message == "A"
    refused = node.execute("B")
    assert not refused.successful and "a name has one type" in refused.reason


def test_a_type_error_fails_bt_check_but_the_tree_loads(world):
    nodes = '<Script code="times := [1]"/><Sleep msec="{times}" _skipIf="true"/>'
    node = world.bt(trees(Main=f"<Sequence>{nodes}</Sequence>"))
    command = [binary("bt"), "check", world.folder / "bt_executor.xml"]
    printed = subprocess.run(command, capture_output=True, text=True)
    assert printed.returncode == 1 and "error: `times`: this port takes" in printed.stdout
    assert node.trigger("reload").success
    assert node.trigger("run").success
    node.process.wait_for_output("`times`: this port takes")


@pytest.mark.parametrize(
    "parameters",
    [
        {"tree": "Mian"},
        {"cancel_timeout": 9},
        {"blackboard_files": ["gone.yaml"]},
        {"endpoints": ["go"], "go": {"type": "std_srvs/srv/Trigger", "tree": "Main"}},
        {"endpoints": ["go"], "go": {"type": "std_srvs/srv/Empty", "tree": "Main"}},
    ],
)
def test_a_start_fails_with_the_error_of_bt_check(world, parameters):
    main = '<ScriptCondition code="request.data"/>'
    node = world.launch(trees(Main=main), name="r1/brain", **parameters)
    arguments = ["--json", "--node", "/r1/brain", "--params", world.folder / "brain.yaml"]
    printed = subprocess.run([binary("bt"), "check", *arguments], capture_output=True)
    assert (node.wait(), printed.returncode) == (1, 1)
    error = json.loads(printed.stdout)["findings"][-1]["message"]
    assert f"error: {error.removeprefix('the node would not start: ')}" in node.output

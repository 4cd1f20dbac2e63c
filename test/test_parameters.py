"""The node's parameters."""

import math

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import ParameterEvent
from rcl_interfaces.srv import DescribeParameters, ListParameters, SetParametersAtomically
from support import ROOT, trees, wait_until
from support.node import key_values, messages

TREES = trees(
    Long='<Sleep msec="600000"/>',
    Typo="<Slep/>",
    Check="<ScriptCondition code=\"home.x == 2 &amp;&amp; stops[1] == 'b'\"/>",
)


def test_the_tick_period_changes_in_mid_run(world):
    node = world.bt(TREES, tree="Long", tick_period_ms=60000)
    node.start()
    node.wait_for_status(state="running", ticks="1")
    assert node.set("tick_period_ms", 2.5).successful
    node.wait_for_ticks(100)
    assert node.set("tick_period_ms", 100).successful
    heard = world.listen(DiagnosticArray, "/diagnostics")
    wait_until(lambda: heard and 8 <= float(key_values(heard[-1].status[0])["tick_rate_hz"]) <= 12)


def test_a_bad_value_is_refused_with_the_reason_and_the_old_one_stays(world):
    node = world.bt(TREES, tree="Long")
    for name, value, cause in [
        ("tick_period_ms", 0, "from 0.1 to 60000"),
        ("tick_period_ms", 60001.0, "from 0.1 to 60000"),
        ("tick_period_ms", math.nan, "from 0.1 to 60000"),
        ("tick_period_ms", True, "must be a number"),
        ("tick_period_ms", "5", "must be a number"),
        ("tick_period_ms", None, "cannot be unset"),
        ("tick_period", 5, "did you mean `tick_period_ms`"),
        ("blackbord.speed", 5, "`blackboard.speed`"),
        ("speed", 5, "`blackboard.speed`"),
        ("halt_timeout_ms", -1, "must be a number from"),
        ("tick_on_event", 1, "true or false"),
        ("busy_policy", "wait", "reject, preempt, queue"),
        ("tree", "Lung", "did you mean `Long`"),
        ("tree", "Typo", "bt_executor.xml:3"),
        ("tree_paths", ["elsewhere"], "read-only"),
        ("use_sim_time", True, "read-only"),
        ("blackboard.a[", 1, "a["),
    ]:
        old, reply = node.get(name), node.set(name, value)
        assert not reply.successful and cause in reply.reason, (name, reply)
        assert node.get(name) == old

    both = messages({"tick_period_ms": 5, "busy_policy": "wait"})
    request = SetParametersAtomically.Request(parameters=both)
    reply = world.call(SetParametersAtomically, "/bt_executor/set_parameters_atomically", request)
    assert not reply.result.successful and node.get("tick_period_ms") == 10


def test_blackboard_parameters_can_be_added_and_removed_and_are_announced(world):
    events = world.listen(ParameterEvent, "/parameter_events")
    node = world.bt(TREES, tree="Check", blackboard={"home": {"x": 1}, "stops": ["a", "b"]})

    def announced(kind, name):
        own = [event for event in list(events) if event.node == "/bt_executor"]
        return any(one.name == name for event in own for one in getattr(event, kind))

    assert not node.trigger("run").success
    # Events are not latched, so the first ones may be sent before this subscription is discovered.
    wait_until(
        lambda: (
            node.set("blackboard.home.x", 2.0).successful
            and announced("changed_parameters", "blackboard.home.x")
        )
    )
    assert node.trigger("run").success
    assert node.set("blackboard.new", "007").successful and node.get("blackboard.new") == "007"
    wait_until(lambda: announced("new_parameters", "blackboard.new"))
    assert node.set("blackboard.stops", None).successful
    wait_until(lambda: announced("deleted_parameters", "blackboard.stops"))
    assert "stops" in node.trigger("run").message

    request = ListParameters.Request(prefixes=["blackboard"])
    listed = world.call(ListParameters, "/bt_executor/list_parameters", request).result
    assert listed.names == ["blackboard.home.x", "blackboard.new"]


def test_the_shipped_config_holds_the_defaults_and_the_manual_has_every_parameter(world):
    plain = world.bt(name="plain")
    shipped = world.bt(args=["--params-file", ROOT / "config" / "bt_executor.yaml"])
    assert shipped.trigger("run").success and plain.trigger("run").success
    assert "[WARN]" not in shipped.process.output and "[ERROR]" not in shipped.process.output
    names = world.call(ListParameters, "/plain/list_parameters").result.names
    assert [name for name in names if plain.get(name) != shipped.get(name)] == ["tree"]
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert [name for name in names if f"`{name}`" not in manual] == []
    request = DescribeParameters.Request(names=names)
    described = world.call(DescribeParameters, "/plain/describe_parameters", request).descriptors
    assert all(one.description for one in described)


def test_tree_paths_may_start_at_the_home_folder(world):
    (world.folder / "mine.xml").write_text(trees(Mine="<AlwaysSuccess/>"))
    world.env["HOME"] = str(world.folder)
    assert world.bt(tree_paths="~/mine.xml").trigger("list_trees").message == "Mine"

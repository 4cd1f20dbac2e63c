"""Starting, running and halting trees through the node's services."""

from rcl_interfaces.msg import Log
from rclpy.logging import LoggingSeverity
from support import LATCHED, result, trees, wait_until

BASIC = trees(
    Good="<AlwaysSuccess/>",
    Bad='<Sequence>\n<AlwaysFailure name="door"/></Sequence>',
    Long='<Sleep msec="600000"/>',
    Fast='<ScriptCondition code="speed > 1"/>',
)


def test_run_replies_with_the_outcome_and_the_place_of_a_failure(world):
    node = world.bt(BASIC, tree="Good")
    assert node.status["state"] == "idle"
    assert "`speed` is read, but nothing in the tree writes it" in node.process.output
    assert node.trigger("list_trees").message.split() == ["Bad", "Fast", "Good", "Long"]
    reply = node.trigger("run")
    assert (reply.success, reply.message) == (True, "Good: SUCCESS")
    node.wait_for_status(state="idle", tree="Good", result="SUCCESS", ticks="1")

    assert node.set("tree", "Bad").successful
    reply = node.trigger("run")
    assert not reply.success
    assert all(part in reply.message for part in ("FAILURE", "door", "bt_executor.xml:4"))
    assert "door" in node.wait_for_status(result="FAILURE")["reason"]
    logs = world.listen(Log, "/rosout", LATCHED)
    # Humble's `Log.WARN` is a byte string.
    warn = LoggingSeverity.WARN
    wait_until(lambda: any("Bad: FAILURE" in log.msg and log.level == warn for log in logs))


def test_a_halt_ends_a_run_and_a_second_start_is_refused(world):
    node = world.bt(BASIC, tree="Long")
    assert node.trigger("halt").success
    running = node.trigger_async("run")
    node.wait_for_status(state="running")
    node.wait_for_ticks(20)
    second = node.trigger("start")
    assert not second.success and "busy" in second.message
    assert node.trigger("halt").success
    assert (result(running).success, result(running).message) == (False, "Long: HALTED")
    node.wait_for_status(state="idle", result="HALTED")


def test_preempt_displaces_the_running_tree_and_tells_its_caller(world):
    node = world.bt(BASIC, tree="Long", busy_policy="preempt")
    running = node.trigger_async("run")
    node.wait_for_status(state="running")
    assert not node.execute("Missing").successful
    assert not running.done()
    assert node.execute("Good").successful
    assert not result(running).success
    assert "preempted by ~/execute" in result(running).message


def test_inputs_of_execute_last_for_that_run_only(world):
    node = world.bt(BASIC, tree="Fast", blackboard={"speed": 0.5})
    assert "nothing in the tree writes it" not in node.process.output
    assert node.execute("Fast", speed=2).successful
    assert "FAILURE" in node.trigger("run").message
    assert node.get("blackboard.speed") == 0.5
    for values, cause in [
        ({"tree": "Fasst"}, "did you mean `Fast`"),
        ({"tree": ""}, "`tree` is empty"),
        ({"tree": 3}, "`tree` must be a string"),
        ({"speed": 3}, "`speed` cannot be given"),
        ({"blackboard.a[": 3}, "a["),
        ({"blackboard.speed": None}, "has no value"),
    ]:
        reply = result(node.execute_async(values)).result
        assert not reply.successful and cause in reply.reason


def test_autostart_runs_the_main_tree(world):
    world.bt(trees(Only="<AlwaysSuccess/>"), autostart=True).wait_for_status(result="SUCCESS")


def test_an_input_that_is_a_near_miss_of_a_key_is_refused(world):
    body = '<SubTree ID="Go" limit="{speed}" to="{home}"/>'
    xml = trees(Main=body, Go='<ScriptCondition code="limit + to.floor > 0"/>')
    node = world.bt(xml, blackboard={"speed": 1, "home": {"floor": 1}, "sped": 1})
    for inputs, meant in [
        ({"blackboard.sped": 2}, "speed"),
        ({"blackboard.Speed": 2}, "speed"),
        ({"blackboard.hom.floor": 2}, "home"),
        ({"blackboard.home.flor": 2}, "floor"),
        ({"yaml.home": "{flor: 2}"}, "floor"),
    ]:
        reply = result(node.execute_async({"tree": "Main", **inputs})).result
        assert not reply.successful and f"did you mean `{meant}`" in reply.reason, inputs
    assert node.status["tree"] == ""
    assert node.execute(
        "Main", speed=2, speeds=3, order_id=7, **{"home.door": 1, "home.floor": 2}
    ).successful


def test_broken_trees_are_reported_and_the_others_stay_usable(world):
    folder = world.folder / "trees"
    folder.mkdir()
    (folder / "mixed.xml").write_text(trees(Good="<AlwaysSuccess/>", Typo="<AlwaysSucess/>"))
    (folder / "torn.xml").write_text('<root BTCPP_format="4">\n<BehaviorTree ID="Torn"><Seq')
    node = world.bt(tree_paths=str(folder))
    for cause in ("mixed.xml:3", "torn.xml:2"):
        node.process.wait_for_output(cause)
    assert "Nowhere" in node.execute("Nowhere").reason
    assert node.trigger("list_trees").message == "Good"
    reply = node.execute("Typo")
    assert not reply.successful and "mixed.xml:3" in reply.reason
    assert node.execute("Good").successful
    assert node.process.stop() == 0


def test_no_other_tree_runs_in_place_of_a_main_tree_that_did_not_load(world):
    main, other = world.folder / "main.xml", world.folder / "other.xml"
    main.write_text("<root><Behav")
    other.write_text(trees(Undock="<AlwaysSuccess/>"))
    reply = world.bt(tree_paths=[str(main), str(other)]).trigger("run")
    assert not reply.success and "the main tree is unknown" in reply.message

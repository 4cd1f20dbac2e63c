"""`bt call`."""

import signal

from support import ActionStandIn, binary, trees, wait_until

TREES = trees(
    Drive='<SendGoal action_name="drive" type="test_msgs/action/Fibonacci" goal="{order: 1}"/>',
    Show='<Log message="given:" value="{it}"/>',
    Fail='<AlwaysFailure name="door"/>',
)


def call(world, *arguments):
    return world.spawn(binary("bt"), "call", *arguments)


def test_the_exit_code_and_words_are_those_of_the_run(world):
    node = world.bt(TREES, name="robot/brain")
    for given, shown in [
        ("007", "007"),
        ("-2.5", "-2.5"),
        ("a: b # {c}", "a: b # {c}"),
        ("[{x: 1}, {x: two}]", '[{"x":1},{"x":"two"}]'),
    ]:
        done = call(world, "/robot/brain", "Show", "--set", f"it={given}")
        assert (done.wait(), done.output) == (0, "Show: SUCCESS\n")
        node.process.wait_for_output(f"given: {shown}\n")
    for tree, cause in [("Fail", "door"), ("Show", "`it` is not set"), ("Sho", "did you mean")]:
        failed = call(world, "robot/brain", tree)
        assert failed.wait() == 1 and cause in failed.output


def test_a_missing_or_ill_named_node_is_an_error(world):
    for node, cause in [("nobody", "nothing serves /nobody/execute"), ("no body", "not a valid")]:
        failed = call(world, node, "Show", "--wait", "0.2")
        assert failed.wait() == 1 and cause in failed.output


def test_ctrl_c_halts_the_run(world):
    drive = ActionStandIn(world, "drive")
    world.bt(TREES)
    caller = call(world, "bt_executor", "Drive")
    drive.goal()
    assert caller.stop() == 1 and "Drive: HALTED" in caller.output
    assert drive.outcomes == ["canceled"]


def test_ctrl_c_leaves_the_run_that_took_its_place(world):
    drive = ActionStandIn(world, "drive")
    node = world.bt(TREES, tree="Drive", busy_policy="preempt")
    caller = call(world, "bt_executor", "Drive")
    first = drive.goal()
    drive.may_stop.clear()
    other = node.trigger_async("run")
    wait_until(lambda: first.cancel_requested)
    caller.send(signal.SIGINT)
    caller.wait_for_output("Halting")
    drive.may_stop.set()
    assert caller.wait() == 1
    drive.goal(1).succeed()
    wait_until(lambda: other.done())
    assert other.result().success


def test_a_node_that_shuts_down_replies_first(world):
    drive = ActionStandIn(world, "drive")
    node = world.bt(TREES)
    caller = call(world, "bt_executor", "Drive")
    drive.goal()
    assert node.process.stop(signal.SIGTERM) == 0
    assert caller.wait() == 1 and "Drive: HALTED: shutting down" in caller.output


def test_a_node_that_is_killed_and_restarted_is_an_error(world):
    xml = trees(Wait='<Sleep msec="600000"/>')
    node = world.bt(xml)
    caller = call(world, "bt_executor", "Wait")
    node.wait_for_status(state="running")
    node.process.stop(signal.SIGKILL)
    world.bt(xml)
    assert caller.wait() == 1 and "went away without replying" in caller.output

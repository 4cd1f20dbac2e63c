"""Many goals, calls, halts and feedback messages at once, on servers with default settings."""

import random
import time

import pytest
from support import ActionStandIn, result, trees, wait_until
from support.server import Server, call_service, send_goal

pytestmark = pytest.mark.stress_table


def test_a_guard_that_flips_2000_times_leaves_no_goal_active(world):
    server = Server(world)
    flip = '<Sleep msec="{spell}" _post="open := !open"/>'
    guarded = f'<ReactiveSequence><ScriptCondition code="open"/>{send_goal(1)}</ReactiveSequence>'
    body = f"""<Sequence>{send_goal(0)}<Parallel success_count="1">
        <ForEach items="{{spells}}" item="{{spell}}">{flip}</ForEach>
        <KeepRunningUntilFailure><ForceSuccess>{guarded}</ForceSuccess></KeepRunningUntilFailure>
    </Parallel></Sequence>"""
    spells = random.Random(4).choices([0, 1, 2, 4, 8, 30], weights=[6, 6, 4, 3, 2, 1], k=2000)
    entries = {"open": True, "spells": spells}
    node = world.bt(trees(Main=body), tick_period_ms=1, blackboard=entries)
    assert result(node.trigger_async("run"), 120).message == "Main: SUCCESS"
    assert server.active == 0
    assert server.count("canceled") > 10 and server.count("succeeded") > 10


def test_50_goals_halted_together_are_all_cancelled(world):
    server = Server(world)
    node = world.bt(trees(Main=f"<Parallel>{send_goal() * 50}</Parallel>"))
    for total in (50, 100):
        node.start()
        server.wait_for("began", total)
        reply = node.trigger("halt")
        assert reply.success, reply.message
        assert (server.count("began"), server.count("canceled")) == (total, total)


def test_50_goals_that_end_together_all_give_their_result(world):
    server = Server(world)
    node = world.bt(trees(Main=f"<Parallel>{send_goal(0) * 50}</Parallel>"))
    assert node.trigger("run").message == "Main: SUCCESS" and server.count("succeeded") == 50


def test_500_calls_at_once_each_get_their_own_reply(world):
    server = Server(world)
    calls = "".join(
        f"""<Sequence>{call_service(n, response=f"{{r{n}}}")}
        <ScriptCondition code="r{n}.int32_value == {n}"/></Sequence>"""
        for n in range(1, 501)
    )
    node = world.bt(trees(Main=f"<Parallel>{calls}</Parallel>"))
    assert node.trigger("run").message == "Main: SUCCESS" and server.count("called") == 500


def test_feedback_at_1_khz_keeps_memory_flat_and_does_not_delay_the_result(world):
    drive = ActionStandIn(world, "drive")
    body = f"""<Sequence>{send_goal(feedback="{progress}")}
        <ScriptCondition code="progress.sequence[0] > 0"/></Sequence>"""
    node = world.bt(trees(Main=body))
    running = node.trigger_async("run")
    goal = drive.goal()

    def stream(count):
        began = time.monotonic()
        for number in range(count):
            time.sleep(max(0, began + number / 1000 - time.monotonic()))
            goal.feedback(sequence=[number + 1] * 1000)

    stream(1000)
    before = node.process.usage["memory"]
    stream(3000)
    assert node.process.usage["memory"] - before < 3000, "12,000 kB of feedback was sent"
    goal.succeed()

    def is_done_after_more_feedback():
        stream(100)
        return running.done()

    # The feedback never stops, so a result that waited behind it would never arrive.
    wait_until(is_done_after_more_feedback, "the result")
    assert result(running).success


def test_halted_calls_that_are_never_answered_do_not_use_up_the_service(world):
    server = Server(world)
    halted = f'<Inverter><Timeout msec="30">{call_service(-1)}</Timeout></Inverter>'
    body = f'<Repeat num_cycles="20"><Sequence>{call_service(1)}{halted}</Sequence></Repeat>'
    node = world.bt(trees(Main=body))
    assert node.trigger("run").success and server.count("called") > 30

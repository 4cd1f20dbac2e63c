"""`use_sim_time`."""

import time

from diagnostic_msgs.msg import DiagnosticArray
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger
from support import assert_stays, result, trees, wait_until

TREES = trees(
    Nap=('<Sleep msec="100000"/>', "Tidy"),
    Tidy="""<Sequence>
        <Sleep msec="50"/>
        <Inverter><Timeout msec="50"><Sleep msec="100000"/></Timeout></Inverter>
        <CallService service_name="tidy" type="std_srvs/srv/Trigger"/>
    </Sequence>""",
    Stamp='<ScriptCondition code="now() == 5000"/>',
)


def simulate(world):
    """A node on simulated time, and a function that sets that time and waits for the tick."""
    node = world.bt(TREES, tree="Nap", use_sim_time=True)
    publisher = world.node.create_publisher(Clock, "/clock", 10)

    def set_time(seconds, until):
        message = Clock()
        message.clock.sec = seconds
        wait_until(lambda: publisher.publish(message) or until())

    return node, set_time


def test_ticks_and_timed_nodes_follow_the_clock_also_after_a_jump_back(world):
    node, set_time = simulate(world)
    running = node.trigger_async("run")
    set_time(5000, lambda: node.status["ticks"] == "1")
    # The first stamp only sets the start time, and nothing ticks while the clock stands still.
    end = time.monotonic() + 1.5
    set_time(5000, lambda: time.monotonic() > end)
    assert node.status["ticks"] == "1"
    set_time(5060, lambda: node.status["ticks"] == "2")
    end = time.monotonic() + 0.3
    set_time(10, lambda: time.monotonic() > end)
    set_time(40, lambda: node.status["ticks"] == "3")
    assert not running.done()
    set_time(51, running.done)
    assert result(running).success


def test_a_run_waits_for_the_first_clock_message_and_says_so(world):
    node, set_time = simulate(world)
    received = world.listen(DiagnosticArray, "/diagnostics")
    running = node.execute_async({"tree": "Stamp"})
    node.process.wait_for_output("Stamp is waiting for the first message on /clock")
    wait_until(lambda: received and "/clock" in received[-1].status[0].message)
    assert_stays(lambda: not running.done(), "the run to wait", 0.2)
    set_time(5000, running.done)
    assert result(running).result.successful


def test_halt_cleanup_and_shutdown_work_while_the_clock_stands_still(world):
    tidied = world.serve(Trigger, "tidy")
    node, set_time = simulate(world)
    node.start()
    assert node.trigger("halt").success and len(tidied) == 1
    node.start()
    set_time(5000, lambda: node.status["state"] == "running" and node.status["ticks"] == "1")
    assert node.process.stop() == 0 and len(tidied) == 2

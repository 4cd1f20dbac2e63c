"""`use_sim_time`."""

import time

from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger
from support import result, trees, wait_until

TREES = trees(
    Nap=('<Sleep msec="100000"/>', "Tidy"),
    Tidy='<CallService service_name="tidy" type="std_srvs/srv/Trigger"/>',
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
    node.wait_for_status(ticks="1")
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


def test_halt_cleanup_and_shutdown_work_while_the_clock_stands_still(world):
    tidied = world.serve(Trigger, "tidy")
    node, _ = simulate(world)
    node.start()
    assert node.trigger("halt").success and len(tidied) == 1
    node.start()
    assert node.process.stop() == 0 and len(tidied) == 2

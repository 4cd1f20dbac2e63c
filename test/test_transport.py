"""What the node costs the middleware when servers are missing, and its last messages at an exit."""

import signal
import time

import pytest
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Int32
from std_srvs.srv import Trigger
from support import ActionStandIn, result, trees, wait_until
from support.middleware import count_clients
from support.server import Server, errors, noting, send_goal
from support.xml import WAIT, on_topic, sequence

pytestmark = pytest.mark.stress_table


def test_a_goal_does_not_wait_for_the_clients_of_other_trees_to_be_created(world):
    drive = ActionStandIn(world, "drive")
    names = [f"absent{index:03}" for index in range(400)]
    xml = trees(Absent=sequence(*(send_goal(name=name) for name in names)), Main=send_goal())
    # The two processes discover each other first, since that can take longer than 400 clients do.
    node = world.bt(trees(Main=WAIT), tree="Main", server_timeout_ms=600000)
    world.client(Trigger, "/bt_executor/start")
    (world.folder / "bt_executor.xml").write_text(xml)
    assert node.trigger("reload").success
    assert node.trigger("start").success
    drive.goal()
    assert not world.node.count_subscribers(f"/{names[-1]}/_action/status")


def test_a_search_for_a_server_that_is_gone_creates_no_client(world):
    server = Server(world, short_lease=True)
    node = world.bt(trees(Main=noting(send_goal())), autostart=True)
    server.wait_for("began")
    server.process.stop(signal.SIGKILL)
    assert errors(node) == ["server_lost"]
    clients = set()

    def has_contexts(count):
        clients.add(count_clients(world.node, "/drive/_action/cancel_goal"))
        return world.node.get_node_names().count("_bt_executor_link") == count

    wait_until(lambda: has_contexts(2), "a search")
    wait_until(lambda: has_contexts(1), "the end of the search")
    assert clients == {1}


def test_the_stop_of_a_cleanup_is_resent_at_a_shutdown_if_it_was_lost(world):
    noise = world.node.create_publisher(Int32, "noise", qos_profile_sensor_data)
    moving, stopped = (
        on_topic("WaitForMessage", "speed", until=f"data == {speed}") for speed in (1, 0)
    )
    follow = sequence(moving, '<Log message="moving"/>', stopped)
    base = world.bt(trees(Main=follow, Noise=on_topic("WaitForMessage", "noise")), name="base")
    following = base.execute_async({"tree": "Main"})
    base.wait_for_ticks(50)
    go, stop = (on_topic("Publish", "speed", message=f"{{data: {speed}}}") for speed in (1, 0))
    node = world.bt(trees(Main=(sequence(go, WAIT), "Stop"), Stop=stop), tree="Main")
    wait_until(noise.get_subscription_count, "the subscription")
    node.start()
    base.process.wait_for_output("moving")

    # The noise fills the frozen subscriber's receive buffer, so the transport drops the stop.
    # The first message has started the 3 s until DDS next resends.
    base.process.send(signal.SIGSTOP)
    for _ in range(3000):
        noise.publish(Int32())
    node.process.send(signal.SIGTERM)
    node.process.wait_for_output("Main: HALTED")
    time.sleep(1.2)
    base.process.send(signal.SIGCONT)
    assert result(following).result.successful
    assert node.process.wait() == 0

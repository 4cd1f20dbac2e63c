"""Leaves pass on nothing stale and miss nothing, and no message goes out after a halt."""

import signal
import time

import pytest
import rclpy
from rclpy.duration import Duration
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Int32
from std_srvs.srv import Trigger
from support import LATCHED, WATCHDOG, ActionStandIn, assert_stays, result, trees, wait_until
from support.middleware import count_clients
from support.server import Server, call_service, errors, noting, send_goal
from support.xml import WAIT, check, leaf, on_topic, sequence

pytestmark = pytest.mark.stress_table


def publish(number):
    """Its publisher is made when it first runs, and so holds the message for discovery."""
    return on_topic("Publish", "{topic}", message=f"{{data: {number}}}")


def holding(world, **more_trees):
    """A node whose run has published 1 on `speed`, which has no subscriber yet."""
    main = sequence(publish(1), '<Log message="queued"/>', WAIT)
    node = world.bt(trees(Main=main, **more_trees), tree="Main", blackboard={"topic": "speed"})
    for service in ("halt", "pause"):
        world.client(Trigger, f"{node.name}/{service}")
    node.start()
    node.process.wait_for_output("queued")
    return node


def test_a_halt_drops_the_messages_that_are_held_for_discovery(world):
    node = holding(world, Later=publish(2))
    assert node.trigger("halt").success
    heard = world.listen(Int32, "speed")
    wait_until(lambda: node.execute("Later").successful and heard, "a message")
    assert heard[0].data == 2


def test_a_pause_keeps_the_held_messages_until_the_resume(world):
    node = holding(world)
    assert node.trigger("pause").success
    heard = world.listen(Int32, "speed")
    assert_stays(lambda: not heard, "no message during the pause", 1.5)
    assert node.trigger("resume").success
    assert wait_until(lambda: heard, "the held message") == [Int32(data=1)]


def test_the_messages_of_a_cleanup_go_out_before_the_reply_to_a_halt(world):
    # Humble gives a callback no source stamp, so this node does not spin.
    listener = rclpy.create_node("listener", context=world.context)
    world.callback(listener.destroy_node)
    speed = listener.create_subscription(Int32, "speed", lambda _: None, 10).handle
    xml = trees(Main=(WAIT, "Stop"), Stop=publish(0))
    node = world.bt(xml, tree="Main", blackboard={"topic": "speed"})
    node.start()
    assert node.trigger("halt").success
    replied = time.time_ns()
    _, info = wait_until(lambda: speed.take_message(Int32, False), "the stop")
    assert info["source_timestamp"] < replied


def test_a_cached_guard_fails_once_its_server_has_exited(world):
    server = Server(world, long_lease=True)
    # No call times out within the watchdog, so only the exit can fail the guard.
    guard = call_service(1, cache_ms=200, timeout_ms=600000)
    guarded = f"<ReactiveSequence>{guard}{WAIT}</ReactiveSequence>"
    node = world.bt(trees(Main=noting(guarded)), autostart=True)
    server.wait_for("called", 3)
    server.process.stop()
    assert errors(node) in (["server_lost"], ["unavailable"])


def test_a_latched_message_is_as_old_as_its_source_stamp(world):
    world.node.create_publisher(Int32, "level", LATCHED).publish(Int32(data=1))
    time.sleep(2)
    limits = {"Lenient": 600000, "Strict": 2000}
    reads = {name: on_topic("ReadTopic", "level", max_age_ms=ms) for name, ms in limits.items()}
    node = world.bt(trees(**reads))
    wait_until(lambda: node.execute("Lenient").successful, "the message")
    reply = node.execute("Strict")
    assert not reply.successful and "timeout:" in reply.reason, reply.reason


@pytest.mark.parametrize("others", [0, 1], ids=["alone", "beside_a_silent_one"])
@pytest.mark.parametrize(
    ("reader", "error"),
    [
        (on_topic("ReadTopic", "level", max_age_ms=0), "unavailable"),
        (on_topic("WaitForMessage", "level", timeout_ms=100), "timeout"),
    ],
    ids=["ReadTopic", "WaitForMessage"],
)
def test_the_message_of_a_publisher_that_has_gone_does_not_count(world, reader, error, others):
    publishers = [world.node.create_publisher(Int32, "level", LATCHED) for _ in range(1 + others)]
    publishers[0].publish(Int32(data=1))
    node = world.bt(trees(Main=reader))
    wait_until(lambda: node.trigger("run").success, "the message")
    world.node.destroy_publisher(publishers[0])
    wait_until(lambda: not node.trigger("run").success, "the leaf to fail")
    assert f"{error}:" in node.trigger("run").message


def test_a_resume_renews_a_cached_guard_and_repeats_no_step(world):
    drive, is_clear = ActionStandIn(world, "drive"), [True]
    world.serve(Trigger, "clear", lambda _: {"success": is_clear[0]})
    guard = leaf(
        "CallService", service_name="clear", type="std_srvs/Trigger", cache_ms=20, timeout_ms=60000
    )
    steps = sequence(send_goal(1), send_goal(2))
    xml = trees(Main=f"<ReactiveSequence>{guard}{steps}</ReactiveSequence>")
    node = world.bt(xml, autostart=True)
    drive.goal(0).succeed()
    for index, answer in [(1, True), (2, False)]:
        drive.goal(index)
        assert node.trigger("pause").success
        time.sleep(0.1)  # Longer than `cache_ms`.
        is_clear[0] = answer
        assert node.trigger("resume").success
    assert node.wait_for_status(state="idle")["result"] == "FAILURE"
    assert [goal.order for goal in drive.requests] == [1, 2, 2]


def test_require_publisher_false_keeps_the_message_of_a_publisher_that_has_gone(world):
    publisher = world.node.create_publisher(Int32, "level", LATCHED)
    publisher.publish(Int32(data=1))
    strict, lenient = (
        on_topic("ReadTopic", "level", "std_msgs/Int32", require_publisher=it)
        for it in ("true", "false")
    )
    node = world.bt(trees(Strict=strict, Lenient=lenient))
    wait_until(lambda: node.execute("Strict").successful, "the message")
    world.node.destroy_publisher(publisher)
    wait_until(lambda: not node.execute("Strict").successful, "the publisher to go")
    assert node.execute("Lenient").successful


@pytest.mark.parametrize("holds", [True, False], ids=["still_holds", "no_longer_holds"])
def test_a_match_during_a_pause_counts_only_if_it_holds_at_the_resume(world, holds):
    door = world.node.create_publisher(Bool, "door", 10)
    wait = on_topic("WaitForMessage", "door", "std_msgs/Bool", until="data", qos="reliable")
    node = world.bt(trees(Main=wait))
    running = node.trigger_async("run")
    wait_until(door.get_subscription_count, "the subscription")
    node.wait_for_ticks(2)
    assert node.trigger("pause").success
    door.publish(Bool(data=True))
    door.publish(Bool(data=holds))
    assert door.wait_for_all_acked(Duration(seconds=WATCHDOG))
    # Nothing shows when a paused node has taken a message that DDS has acknowledged.
    time.sleep(0.5)
    assert node.trigger("resume").success
    if not holds:
        assert_stays(lambda: not running.done(), "the leaf to wait for a new match")
        door.publish(Bool(data=True))
    assert result(running).success


@pytest.mark.parametrize("qos", [{}, {"qos": "reliable"}], ids=["default_qos", "reliable"])
def test_latch_if_catches_a_stop_that_is_lost_and_resent_after_a_later_message(world, qos):
    stop = world.node.create_publisher(Bool, "stop", 100)
    noise = world.node.create_publisher(Int32, "noise", qos_profile_sensor_data)
    read = on_topic(
        "ReadTopic", "stop", "std_msgs/Bool", message="{s}", latch_if="data", max_age_ms=0, **qos
    )
    guarded = f"<ReactiveSequence>{read}{check('!s.data')}{WAIT}</ReactiveSequence>"
    xml = trees(Main=guarded, Read=read, Noise=on_topic("WaitForMessage", "noise"))
    node = world.bt(xml, tree="Main")
    all_clear = world.node.create_timer(0.05, lambda: stop.publish(Bool(data=False)))
    wait_until(lambda: node.execute("Read").successful, "the first message")
    node.start()
    node.wait_for_ticks(50)
    all_clear.cancel()
    wait_until(noise.get_subscription_count, "the subscription")
    assert stop.wait_for_all_acked(Duration(seconds=WATCHDOG))

    # The noise fills the frozen node's receive buffer, so the transport drops the stop. DDS
    # resends it at its next heartbeat, by when the later messages have arrived.
    node.process.send(signal.SIGSTOP)
    for _ in range(3000):
        noise.publish(Int32())
    stop.publish(Bool(data=True))
    node.process.send(signal.SIGCONT)
    for _ in range(20):
        stop.publish(Bool(data=False))
        time.sleep(0.01)
    node.process.wait_for_output("`!s.data` is false")


def test_a_read_of_a_name_from_an_entry_runs_until_its_first_message(world):
    level = world.node.create_publisher(Int32, "level", 10)
    read = on_topic("ReadTopic", "{topic}", message="{m}", max_age_ms=0)
    node = world.bt(trees(Main=sequence(read, check("m.data == 4"))))
    running = node.execute_async({"blackboard.topic": "level"})
    wait_until(level.get_subscription_count, "the subscription")
    world.node.create_timer(0.02, lambda: level.publish(Int32(data=4)))
    reply = result(running).result
    assert reply.successful, reply.reason


def reload(world, node, **bodies):
    (world.folder / "bt_executor.xml").write_text(trees(**bodies))
    return node.trigger("reload")


def test_a_reload_releases_the_subscriptions_of_a_leaf_that_it_removes(world):
    camera = world.latch("image", Image())
    node = world.bt(trees(Main=on_topic("ReadTopic", "image", "sensor_msgs/Image", max_age_ms=0)))
    assert node.trigger("run").success and camera.get_subscription_count()
    assert reload(world, node, Main="<AlwaysSuccess/>").success
    wait_until(lambda: not camera.get_subscription_count(), "the subscriptions to go")


def test_a_broken_tree_opens_no_subscription_publisher_or_client(world):
    leaves = on_topic("WaitForMessage", "in"), on_topic("Publish", "out"), call_service()
    broken = sequence(*leaves, send_goal(), "<Typo/>")
    node = world.bt(trees(Broken=broken, Good=WAIT))
    assert not reload(world, node, Broken=broken, Good=on_topic("WaitForMessage", "last")).success
    # Once this subscription is in the graph, so is whatever the node opened before it.
    wait_until(lambda: world.node.count_subscribers("/last"), "the good tree's subscription")
    opened = {
        "subscriptions": world.node.count_subscribers("/in"),
        "publishers": world.node.count_publishers("/out"),
        "clients": count_clients(world.node, "/work"),
        "action clients": world.node.count_subscribers("/drive/_action/status"),
    }
    assert not any(opened.values()), opened

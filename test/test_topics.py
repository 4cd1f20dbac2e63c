"""Publish, ReadTopic and WaitForMessage, against rclpy publishers and subscribers."""

import pytest
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import BatteryState, Image
from std_msgs.msg import Bool, Int32, String
from support import LATCHED, ActionStandIn, assert_stays, result, trees, wait_until
from support.xml import DRIVE, check, on_topic, sequence


def stream(world, topic, message, qos=10):
    publisher = world.node.create_publisher(type(message), topic, qos)
    return world.node.create_timer(0.05, lambda: publisher.publish(message))


def test_the_first_messages_arrive_in_order_although_the_node_then_exits(world):
    heard = world.listen(Int32, "count")
    body = sequence(*(on_topic("Publish", "count", message=f"{{data: {n}}}") for n in range(5)))
    process = world.launch(trees(Main=body), autostart=True)
    process.wait_for_output("SUCCESS")
    assert process.stop() == 0
    wait_until(lambda: len(heard) == 5, "five messages")
    assert [message.data for message in heard] == [0, 1, 2, 3, 4]


def test_publish_fills_stamps_keeps_text_and_can_latch(world):
    pose = "{header: auto, pose: {position: {x: {x}}}}"
    node = world.bt(
        trees(
            Main=sequence(
                on_topic(
                    "Publish", "pose", "geometry_msgs/PoseStamped", message=pose, qos="latched"
                ),
                on_topic(
                    "Publish", "~/t", "std_msgs/String", message="{data: {text}}", qos="latched"
                ),
            )
        )
    )
    assert node.execute("Main", x=2, text="{a: b}").successful
    poses = world.listen(PoseStamped, "pose", LATCHED)
    texts = world.listen(String, "bt_executor/t", LATCHED)
    wait_until(lambda: poses and texts, "the latched messages")
    assert poses[0].pose.position.x == 2 and poses[0].header.stamp.sec > 0
    assert texts[0].data == "{a: b}"
    reply = node.execute("Main", x="far", text="")
    assert not reply.successful and "invalid" in reply.reason


@pytest.mark.parametrize("early", [True, False], ids=["before_the_node", "after_the_node"])
def test_every_kind_of_publisher_is_heard(world, early):
    def start_publishers():
        stream(world, "reliable", Int32(data=1))
        stream(world, "sensor", Int32(data=2), qos_profile_sensor_data)
        world.node.create_publisher(Int32, "latched", LATCHED).publish(Int32(data=3))

    topics = ["reliable", "sensor", "latched"]
    reads = [on_topic("ReadTopic", name, message=f"{{{name}}}", max_age_ms=0) for name in topics]
    values = check("reliable.data == 1 &amp;&amp; sensor.data == 2 &amp;&amp; latched.data == 3")
    if early:
        start_publishers()
    node = world.bt(trees(Main=sequence(*reads, values)))
    if not early:
        start_publishers()
    reply = node.trigger("run")
    assert reply.success, reply.message


def test_a_read_fails_with_no_publisher_the_wrong_type_or_an_old_message(world):
    stream(world, "text", String())
    timer = stream(world, "level", Int32())
    reads = {
        name: on_topic("ReadTopic", name, max_age_ms=1000) for name in ("none", "text", "level")
    }
    node = world.bt(trees(**reads), server_timeout_ms=200)
    assert "unavailable: nothing was received on `/none`" in node.execute("none").reason
    wait_until(lambda: "sends std_msgs/msg/String" in node.execute("text").reason, "the mismatch")
    wait_until(lambda: node.execute("level").successful, "a fresh message")
    timer.cancel()
    wait_until(lambda: "timeout" in node.execute("level").reason, "a stale message")


def test_latch_if_catches_a_stop_that_is_over_before_the_next_tick(world):
    drive = ActionStandIn(world, "drive")
    stop = world.node.create_publisher(Bool, "stop", LATCHED)
    stop.publish(Bool(data=False))
    read = on_topic(
        "ReadTopic", "stop", "std_msgs/Bool", message="{s}", latch_if="data", max_age_ms=0
    )
    body = f"<ReactiveSequence>{read}{check('!s.data')}{DRIVE}</ReactiveSequence>"
    node = world.bt(trees(Main=body), tick_period_ms=500)
    running = node.trigger_async("run")
    drive.goal()
    stop.publish(Bool(data=True))
    stop.publish(Bool(data=False))
    assert "`!s.data` is false" in result(running).message
    assert drive.outcomes == ["canceled"]
    node.start()
    drive.goal(1)


def test_a_wait_takes_the_first_match_or_a_latched_message_or_times_out(world):
    answers = world.node.create_publisher(Int32, "answer", 10)
    world.node.create_subscription(
        Int32, "ask", lambda _: [answers.publish(Int32(data=n)) for n in range(5)], 10
    )
    world.node.create_publisher(Int32, "map", LATCHED).publish(Int32(data=7))
    wait = on_topic("WaitForMessage", "answer", message="{m}", until="m.data > 1")
    node = world.bt(
        trees(
            Ask=sequence(on_topic("Publish", "ask"), wait, check("m.data == 2")),
            Map=sequence(on_topic("WaitForMessage", "map", message="{m}"), check("m.data == 7")),
            Old=on_topic("WaitForMessage", "answer", timeout_ms=100),
        )
    )
    wait_until(lambda: answers.get_subscription_count() == 2, "the reliable subscription")
    for tree in ("Ask", "Ask", "Map", "Map"):
        assert node.execute(tree).successful, tree
    assert "timeout: no such message came on `/answer`" in node.execute("Old").reason


def test_scripts_know_the_constants_of_messages(world):
    full = BatteryState(power_supply_status=BatteryState.POWER_SUPPLY_STATUS_FULL)
    stream(world, "battery", full)
    read = on_topic("WaitForMessage", "battery", "sensor_msgs/BatteryState", message="{b}")
    checks = [
        check(f"b.power_supply_status == {owner}.POWER_SUPPLY_STATUS_FULL")
        for owner in ("b", "sensor_msgs.msg.BatteryState")
    ]
    assert world.bt(trees(Main=sequence(read, *checks))).trigger("run").success


@pytest.mark.parametrize("kind", ["nav_msgs/Path", "sensor_msgs/Image"])
def test_a_large_message_passes_from_leaf_to_leaf(world, kind):
    if kind == "nav_msgs/Path":
        message = Path(poses=[PoseStamped() for _ in range(5000)])
        message.poses[-1].pose.position.x = 4.5
    else:
        message = Image(data=bytes(range(256)) * 4096)
    world.latch("in", message)
    heard = world.listen(type(message), "out")
    body = sequence(
        on_topic("WaitForMessage", "in", kind, message="{big}"),
        on_topic("Publish", "out", kind, message="{big}"),
    )
    assert world.bt(trees(Main=body)).trigger("run").success
    assert wait_until(lambda: heard, "the copy")[0] == message


@pytest.mark.parametrize("early", [True, False], ids=["before_the_node", "after_discovery"])
def test_publish_warns_of_a_subscriber_that_cannot_receive(world, early):
    def subscribe():
        world.listen(String, "count")
        world.listen(Int32, "fast", 10)
        world.listen(Int32, "plain", LATCHED)

    leaves = [on_topic("Publish", name) for name in ("count", "plain", "right")]
    heard = world.listen(Int32, "right")
    if early:
        subscribe()
    node = world.bt(trees(Main=sequence(*leaves, on_topic("Publish", "fast", qos="best_effort"))))
    assert node.trigger("run").success
    wait_until(lambda: heard, "the message")
    if not early:
        assert_stays(lambda: "receives nothing" not in node.process.output, "no warning", seconds=5)
        subscribe()
    for warning in (
        "`/count` receives nothing: it expects std_msgs/msg/String, "
        "but Publish sends std_msgs/msg/Int32",
        '`/fast` receives nothing: it needs `qos="reliable"`',
        '`/plain` receives nothing: it needs `qos="latched"`',
    ):
        node.process.wait_for_output(warning)
    assert node.process.output.count("receives nothing") == 3

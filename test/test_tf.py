"""The TF leaves, on rclpy publishers."""

import math

import pytest
from geometry_msgs.msg import PoseStamped, TransformStamped
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from support import result, trees, wait_until

STATIC = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
WAIT = 'timeout_ms="40000"'
SHOW = '<Publish topic_name="out" type="geometry_msgs/msg/PoseStamped" message="{out}"/>'


def broadcaster(world, topic, qos):
    """A publisher, and a function that sends one transform on it."""
    from tf2_msgs.msg import TFMessage

    publisher = world.node.create_publisher(TFMessage, topic, qos)

    def send(parent, child, sec=0, x=0.0, yaw=0.0):
        message = TransformStamped(child_frame_id=child)
        message.header.frame_id, message.header.stamp.sec = parent, sec
        message.transform.translation.x = x
        rotation = message.transform.rotation
        rotation.z, rotation.w = math.sin(yaw / 2), math.cos(yaw / 2)
        publisher.publish(TFMessage(transforms=[message]))

    return publisher, send


def test_a_pose_goes_through_remapped_topics_and_several_publishers(world, interfaces):
    _, send_map = broadcaster(world, "/robot/tf_static", STATIC)
    mount, send_mount = broadcaster(world, "/robot/tf_static", STATIC)
    send_map("map", "odom", x=10.0)
    send_mount("base_link", "camera", x=1.0)
    _, send_odom = broadcaster(world, "/robot/tf", qos_profile_sensor_data)
    seen = "{header: {stamp: 101, frame_id: camera}, pose: {position: {x: 1}}}"
    xml = trees(
        Grasp=f"""<Sequence>
            <TransformPose pose="{seen}" target_frame="map" output="{{out}}" {WAIT}/>{SHOW}
        </Sequence>""",
        Mount='<LookupTransform target_frame="base_link" source_frame="camera"/>',
    )
    shown = world.listen(PoseStamped, "/robot/out")
    remaps = ["-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
    node = world.bt(xml, name="robot/brain", args=remaps)

    def grasp():
        running = node.execute_async({"tree": "Grasp"})

        def move():
            send_odom("odom", "base_link", 100, x=0.0)
            send_odom("odom", "base_link", 104, x=4.0, yaw=2.0)
            return running.done()

        wait_until(move)
        assert result(running).result.successful, result(running).result.reason
        return shown

    pose = wait_until(grasp)[0]
    assert (pose.header.frame_id, pose.header.stamp.sec) == ("map", 101)
    numbers = [pose.pose.position.x, pose.pose.position.y, pose.pose.orientation.z]
    assert numbers == pytest.approx([11 + 2 * math.cos(0.5), 2 * math.sin(0.5), math.sin(0.25)])

    assert node.execute("Mount").successful
    world.node.destroy_publisher(mount)
    wait_until(lambda: "static frame `camera` has gone" in node.execute("Mount").reason)


def test_a_guard_follows_simulated_time_and_a_jump_back(world, interfaces):
    _, send = broadcaster(world, "/tf", 100)
    clock = world.node.create_publisher(Clock, "/clock", 10)
    xml = trees(
        Where="""<Sequence>
            <GetRobotPose pose="{here}"/><ScriptCondition code="here.pose.position.x == x"/>
        </Sequence>"""
    )
    node = world.bt(xml, use_sim_time=True, server_timeout_ms=1)

    def run_at(sec, x, publish):
        now = Clock()
        now.clock.sec = sec
        running = node.execute_async({"tree": "Where", "blackboard.x": x})

        def step():
            clock.publish(now)
            if publish:
                send("map", "base_link", sec, x=x)
            return running.done()

        wait_until(step)
        return result(running).result

    wait_until(lambda: run_at(5000, 1.0, True).successful)
    wait_until(lambda: "`base_link` is too old" in run_at(5001, 1.0, False).reason)
    wait_until(lambda: "is missing" in run_at(20, 1.0, False).reason)
    wait_until(lambda: run_at(20, 2.0, True).successful)


def test_the_node_subscribes_only_while_a_loaded_tree_needs_tf(world, interfaces):
    def counts():
        return [world.node.count_subscribers(topic) for topic in ("/tf", "/tf_static")]

    def load(body):
        (world.folder / "bt_executor.xml").write_text(trees(Main=body))
        assert node.trigger("reload").success

    node = world.bt(trees(Main="<AlwaysSuccess/>"))
    assert node.trigger("run").success and counts() == [0, 0]
    load("<GetRobotPose/>")
    wait_until(lambda: counts() == [1, 1])
    load("<AlwaysSuccess/>")
    wait_until(lambda: counts() == [0, 0])

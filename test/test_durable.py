"""Durable runs and persistent entries, across real kills, shutdowns and damaged files."""

import json
import resource
import signal

import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from support import ActionStandIn, assert_stays, result, trees, wait_until
from support.lifecycle import Managed
from support.server import send_goal
from support.xml import leaf


def call(name):
    return leaf("CallService", service_name=name, type="std_srvs/srv/Trigger")


def durable(body, **others):
    """`Main` is durable, and its cleanup calls `stop`."""
    xml = trees(Main=(f"<Sequence>{body}</Sequence>", "Stop"), Stop=call("stop"), **others)
    return xml.replace('ID="Main"', 'ID="Main" _durable="true"')


MISSION = durable(
    f'{call("load")}{send_goal()}<Script code="$done += 1"/>{call("unload")}', Plain=call("ping")
)


class Robot:
    """The servers of `MISSION`, and one node after another on one `state_dir`."""

    def __init__(self, world):
        self.world, self.drive, self.count = world, ActionStandIn(world, "drive"), 0
        self.calls = {it: world.serve(Trigger, it) for it in ("load", "unload", "stop", "ping")}
        self.file = world.folder / "state/runs.redb"

    def start(self, xml=MISSION, **options):
        # Each has its own name, since the last may still be in the graph.
        self.count += 1
        return self.world.bt(
            xml,
            name=f"node{self.count}",
            state_dir=str(self.file.parent),
            tree="Main",
            busy_policy="queue",
            blackboard={"$done": 0},
            persistent_entries=["$done"],
            **options,
        )

    def killed_in_mid_drive(self):
        node = self.start()
        node.start()
        goal = self.drive.goal()
        node.process.stop(signal.SIGKILL)
        wait_until(lambda: goal.outcome == "canceled", "the cancel")

    @property
    def counts(self):
        return {name: len(requests) for name, requests in self.calls.items() if requests}


@pytest.fixture
def robot(world):
    return Robot(world)


def entries(node):
    return json.loads(node.trigger("entries").message)


def test_a_killed_run_goes_on_with_the_tree_that_it_began_with(robot):
    robot.killed_in_mid_drive()
    node = robot.start(durable(call("ping")))
    node.wait_for_status(state="paused")
    assert_stays(lambda: len(robot.drive.requests) == 1, "no second goal")
    assert node.trigger("resume").success
    robot.drive.goal(1).succeed()
    node.wait_for_status(state="idle", result="SUCCESS")
    assert robot.counts == {"load": 1, "unload": 1}
    node.process.stop(signal.SIGKILL)

    node = robot.start()
    assert entries(node) == {"$done": 1} and "Restored" not in node.process.output


def test_a_shutdown_suspends_the_run_and_the_queue_and_a_halt_discards_them(robot):
    node = robot.start(autostart=True)
    goal = robot.drive.goal()
    queued = node.execute_async({"tree": "Main", "run_id": "second"})
    wait_until(
        lambda: result(node.execute_async({"pause": "second"})).result.successful, "its turn"
    )
    assert node.process.stop(signal.SIGTERM) == 0
    assert goal.outcome == "canceled" and "SUSPENDED" in result(queued).result.reason

    node = robot.start(autostart=True, resume_after_restart=True)
    robot.drive.goal(1)
    assert "(2)" in node.process.output and robot.counts == {"load": 1}
    assert "before it began" in result(node.execute_async({"halt": "second"})).result.reason
    assert node.trigger("halt").success and robot.counts == {"load": 1, "stop": 1}
    node.process.stop(signal.SIGKILL)
    assert "Restored" not in robot.start().process.output


def test_restored_runs_wait_for_late_peers_and_a_call_that_never_went_out_is_made(robot):
    safe = leaf("ReadTopic", topic_name="safe", type="std_msgs/msg/Bool", max_age_ms=0)
    mission = durable(call("load") + call("late") + safe)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    publisher = robot.world.node.create_publisher(Bool, "safe", latched)
    publisher.publish(Bool(data=True))
    node = robot.start(mission)
    node.start()
    node.execute_async({"tree": "Main", "run_id": "second"})
    wait_until(lambda: robot.counts == {"load": 1}, "the first call")
    wait_until(lambda: result(node.execute_async({"resume": "second"})).result.successful, "it")
    assert_stays(lambda: robot.counts == {"load": 1}, "the wait for the server")
    node.process.stop(signal.SIGKILL)
    robot.world.node.destroy_publisher(publisher)

    # The second restart shows that the wait is not saved as an operator's pause.
    for stop in (signal.SIGTERM, None):
        node = robot.start(mission, resume_after_restart=True, server_timeout_ms=2000)
        node.process.wait_for_output("more for /late, /safe.")
        assert robot.counts == {"load": 1}
        if stop:
            node.process.stop(stop)
    node.set("server_timeout_ms", 60000)
    robot.calls["late"] = robot.world.serve(Trigger, "late")
    assert_stays(lambda: robot.counts == {"load": 1}, "the wait for the publisher")
    robot.world.node.create_publisher(Bool, "safe", latched).publish(Bool(data=True))
    wait_until(lambda: node.process.output.count("Main: SUCCESS") == 2, "both runs")
    assert robot.counts == {"load": 2, "late": 2}


def test_a_goal_that_succeeds_after_the_kill_keeps_its_result(robot):
    robot.drive.cancellable = False
    node = robot.start(watchdog=False)
    node.start()
    goal = robot.drive.goal()
    node.process.stop(signal.SIGKILL)
    goal.succeed()

    node = robot.start(lifecycle=True, resume_after_restart=True)
    Managed(robot.world, node.name).take("configure", "activate")
    node.wait_for_status(state="idle", result="SUCCESS")
    assert len(robot.drive.requests) == 1 and robot.counts == {"load": 1, "unload": 1}


def test_a_damaged_store_and_a_run_that_no_longer_loads_are_set_aside(robot):
    own = durable(f"{send_goal()}<Ping/>")
    node = robot.start(own, program="examples/own_leaves")
    node.start()
    robot.drive.goal()
    node.process.stop(signal.SIGKILL)
    node = robot.start()
    assert "Cannot restore run 1" in node.process.output and "`Ping`" in node.process.output
    assert node.process.stop() == 0

    damaged = robot.file.with_suffix(".redb.unread-1").read_bytes()[:5000]
    robot.file.write_bytes(damaged)
    node = robot.start()
    assert "runs.redb is damaged" in node.process.output and node.execute("Plain").successful
    assert robot.file.with_suffix(".redb.unread-2").read_bytes() == damaged


def test_on_a_full_disk_a_durable_run_fails_before_its_next_step_and_others_go_on(robot):
    node = robot.start()
    running = node.trigger_async("run")
    goal = robot.drive.goal()
    queued = node.execute_async({"tree": "Main", "run_id": "second"})
    wait_until(lambda: result(node.execute_async({"resume": "second"})).result.successful, "it")
    # The reply to a pause waits for the disk.
    assert result(node.execute_async({"pause": "second"})).result.successful
    assert result(node.execute_async({"resume": "second"})).result.successful
    # It leaves room for the log.
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (4096, -1))
    goal.succeed()
    reply = result(running)
    assert not reply.success and "cannot be saved" in reply.message
    assert "REFUSED: the run is durable, and cannot be saved" in node.trigger("start").message
    assert node.execute("Plain").successful and not queued.done()
    assert robot.counts == {"load": 1, "stop": 1, "ping": 1}

    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    robot.drive.goal(1).succeed()
    assert result(queued).result.successful
    node.process.stop(signal.SIGKILL)
    node = robot.start()
    assert entries(node) == {"$done": 2} and "Restored" not in node.process.output


def test_with_no_state_folder_a_durable_request_preempts_nothing_and_runs_no_cleanup(robot):
    robot.file.parent.write_text("not a folder")
    node = robot.start(durable(call("load"), Plain=send_goal()))
    plain = node.execute_async({"tree": "Plain"})
    goal = robot.drive.goal()
    reply = result(node.execute_async({"tree": "Main", "busy_policy": "preempt"})).result
    assert "REFUSED" in reply.reason and "`state_dir`" in reply.reason
    goal.succeed()
    assert result(plain).result.successful and robot.counts == {}


def test_a_node_that_starts_during_the_shutdown_of_the_last_takes_over_its_runs(robot):
    robot.drive.cancellable = False
    old = robot.start(watchdog=False)
    old.start()
    robot.drive.goal()
    old.process.send(signal.SIGTERM)
    assert "Restored" in robot.start().process.output


def test_an_idle_node_saves_a_persistent_entry_that_is_set_as_a_parameter(robot):
    node = robot.start()
    for value in range(1, 6):
        before = robot.file.exists() and robot.file.read_bytes()
        assert node.set("blackboard.$done", value).successful
        wait_until(
            lambda it=before: robot.file.exists() and robot.file.read_bytes() != it, "a write"
        )

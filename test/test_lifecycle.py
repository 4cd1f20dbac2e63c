"""The managed node of `lifecycle: true`, and its bond."""

import importlib
import json
import signal
import sys
import time

import pytest
from lifecycle_msgs.srv import GetAvailableStates, GetAvailableTransitions
from std_srvs.srv import Trigger
from support import ActionStandIn, Goals, assert_stays, ending, result, trees, wait_until
from support.lifecycle import Managed
from support.server import call_service, send_goal
from support.xml import DRIVE, WAIT, check, on_topic, sequence

DONE = "<AlwaysSuccess/>"
REAL_NODE = """
import rclpy, rclpy.lifecycle
rclpy.init()
rclpy.spin(rclpy.lifecycle.LifecycleNode("real"))
"""
ENDPOINTS = {
    "endpoints": ["ask", "go"],
    "ask": {"type": "std_srvs/srv/Trigger", "tree": "Main"},
    "go": {"type": "test_msgs/action/Fibonacci", "tree": "Main", "busy_policy": "queue"},
}


def start(world, xml, *transitions, **parameters):
    node = world.bt(xml, lifecycle=True, **parameters)
    managed = Managed(world, node.name)
    managed.take(*transitions)
    return node, managed


def held(world):
    """The topics and services of the hidden node, apart from those of every managed node."""
    lists = [
        world.node.get_publisher_names_and_types_by_node,
        world.node.get_subscriber_names_and_types_by_node,
        world.node.get_service_names_and_types_by_node,
        world.node.get_client_names_and_types_by_node,
    ]
    if "_bt_executor_link" not in world.node.get_node_names():
        return None
    names = {name.split("/")[1] for of in lists for name, _ in of("_bt_executor_link", "/")}
    return names & {"ask", "go", "drive", "work", "heard", "said", "named"}


def test_its_states_and_transitions_are_those_of_rcl_lifecycle(world):
    world.spawn(sys.executable, "-c", REAL_NODE)
    _, ours = start(world, trees(Main=DONE))
    theirs = Managed(world, "/real")

    def answers(managed):
        return [
            managed.state,
            world.call(GetAvailableStates, f"{managed.name}/get_available_states"),
            world.call(GetAvailableTransitions, f"{managed.name}/get_available_transitions"),
            world.call(GetAvailableTransitions, f"{managed.name}/get_transition_graph"),
        ]

    for managed in (ours, theirs):
        managed.listen()
    assert answers(ours) == answers(theirs)
    # A label wins over an ID.
    for label, id in [("", 1), ("activate", 2), ("", 4), ("cleanup", 0), ("", 5)]:
        assert ours.change(label, id) and theirs.change(label, id)
        assert answers(ours) == answers(theirs)
    assert ours.state == "finalized"
    edges = [[(it.start_state, it.goal_state) for it in m.events(10)] for m in (ours, theirs)]
    assert edges[0] == edges[1]
    assert [it.transition.id for it in ours.events(10)] == [1, 10, 3, 30, 4, 40, 2, 20, 5, 50]
    last = ours.events(10)[-1]
    seconds = last.stamp.sec if hasattr(last, "stamp") else last.timestamp / 1e9
    assert abs(seconds - time.time()) < 600


def test_a_transition_that_the_state_lacks_is_refused(world):
    node, managed = start(world, trees(Main=DONE))
    for label, id in [("activate", 1), ("", 3), ("", 0), ("transition_success", 0), ("1", 0)]:
        assert not managed.change(label, id)
    node.process.wait_for_output(
        'the state `unconfigured` has no transition for the string "activate"; '
        "it has configure (1), shutdown (5)"
    )
    assert managed.state == "unconfigured"


def test_trees_run_only_while_it_is_active(world):
    node, managed = start(world, trees(Main='<Log message="ticked"/>'), **ENDPOINTS)

    def assert_refused(state):
        replies = [node.trigger("run"), node.trigger("start")]
        replies += [world.call(Trigger, "/ask")] if state == "inactive" else []
        reply = node.execute("Main")
        for success, message in [(it.success, it.message) for it in replies] + [
            (reply.successful, reply.reason)
        ]:
            assert not success and "REFUSED" in message and f"`{state}`" in message, message

    assert_refused("unconfigured")
    assert not node.trigger("reload").success and node.trigger("list_trees").message == ""
    managed.take("configure")
    goals = Goals(world, "go")
    assert_refused("inactive")
    assert not goals.send().accepted
    assert node.trigger("reload").success and node.trigger("list_trees").message == "Main"
    assert "ticked" not in node.process.output
    managed.take("activate")
    assert node.trigger("run").success and world.call(Trigger, "/ask").success
    assert ending(goals.send())[0] == "succeeded"
    managed.take("deactivate")
    assert_refused("inactive")
    managed.take("shutdown")
    assert_refused("finalized")


def test_a_failed_configure_can_be_mended(world):
    node, managed = start(world, trees(Main="<Misspelt/>"), tree="Main")
    assert not managed.change("configure") and managed.state == "unconfigured"
    node.process.wait_for_output("The transition `configure` failed")
    node.process.wait_for_output("Misspelt")
    (world.folder / "bt_executor.xml").write_text(trees(Main=DONE))
    managed.take("configure")
    refused = node.set("tree_paths", ["elsewhere"])
    assert not refused.successful and "while the node is unconfigured" in refused.reason
    managed.take("cleanup")

    (world.folder / "other.xml").write_text(trees(Other=check("speed == 2")))
    (world.folder / "site.yaml").write_text("speed: 2")
    changes = {
        "tree_paths": [str(world.folder / "other.xml")],
        "blackboard_files": [str(world.folder / "site.yaml")],
        "tree": "Other",
        "endpoints": ["ask"],
        "ask.type": "std_srvs/srv/Trigger",
    }
    assert all(node.set(name, value).successful for name, value in changes.items())
    assert not node.set("lifecycle", False).successful
    assert not node.set("unlisted.tree", "Other").successful
    assert not managed.change("configure")
    node.process.wait_for_output("set the parameter `ask.tree`")
    assert node.set("ask.tree", "Other").successful
    managed.take("configure", "activate")
    assert node.trigger("list_trees").message == "Other"
    assert world.call(Trigger, "/ask").success


@pytest.mark.stress_table
def test_deactivate_halts_every_run_and_waits_for_its_goals(world):
    drive, scan = ActionStandIn(world, "drive"), ActionStandIn(world, "scan")
    xml = trees(Main=DRIVE, Monitor=send_goal(name="scan"))
    options = {"tree": "Main", "autostart": True, "background_trees": ["Monitor"]}
    node, managed = start(world, xml, "configure", **options, **ENDPOINTS)
    goals = Goals(world, "go")
    assert_stays(lambda: not drive.requests and not scan.requests, "no goal while inactive")
    managed.take("activate")
    drive.goal(0), scan.goal(0)
    queued = goals.send()
    scan.may_stop.clear()
    deactivating = managed.change_async("deactivate")
    assert ending(queued)[0] == "aborted"
    wait_until(lambda: drive.outcomes == ["canceled"] and scan.cancels, "the cancels")

    assert managed.state == "deactivating"
    assert "`deactivating`" in node.trigger("start").message
    assert node.trigger("halt").success
    assert node.set("tick_period_ms", 5).successful
    assert not deactivating.done()
    scan.may_stop.set()
    assert result(deactivating).success and scan.outcomes == ["canceled"]
    assert_stays(lambda: len(drive.requests) == len(scan.requests) == 1, "no restart")
    managed.take("activate")
    drive.goal(1), scan.goal(1)


@pytest.mark.stress_table
def test_no_run_slips_past_a_deactivate(world):
    node, managed = start(world, trees(Main=WAIT), "configure", busy_policy="queue")
    for _ in range(10):
        managed.take("activate")
        runs = [node.trigger_async("run") for _ in range(10)]
        deactivating = managed.change_async("deactivate")
        runs += [node.trigger_async("run") for _ in range(10)]
        assert result(deactivating).success
        # A run that had slipped through would never reply.
        assert {result(run).message.split(":")[1].strip() for run in runs} <= {"HALTED", "REFUSED"}


@pytest.mark.stress_table
def test_an_unconfirmed_goal_fails_the_transition_and_is_still_followed(world):
    drive = ActionStandIn(world, "drive")
    drive.may_stop.clear()
    node, managed = start(world, trees(Main=DRIVE), cancel_timeout_ms=100)
    managed.listen()
    managed.take("configure", "activate")
    node.start()
    drive.goal(0)
    assert not managed.change("deactivate")
    managed.events(7)
    assert managed.states[4:] == ["deactivating", "errorprocessing", "unconfigured"]
    node.process.wait_for_output("The transition `deactivate` failed")
    assert "unconfirmed goals" in node.trigger("halt").message
    wait_until(lambda: drive.cancels, "the cancel")

    managed.take("configure", "activate")
    node.start()
    assert_stays(lambda: len(drive.requests) == 1, "no goal beside the unconfirmed one")
    drive.may_stop.set()
    drive.goal(1)
    assert drive.goal(0).outcome == "canceled"


def test_cleanup_releases_what_the_trees_and_endpoints_hold(world):
    unused = sequence(DRIVE, call_service(), on_topic("Publish", "said", message="{data: 1}"))
    named = on_topic("ReadTopic", "{topic}", message="{message}")
    main = f"<ForceSuccess>{named}</ForceSuccess>"
    xml = trees(Main=main, Unused=unused, Hear=on_topic("WaitForMessage", "heard"))
    options = {"tree": "Main", "blackboard": {"topic": "named"}, "server_timeout_ms": 100}
    node, managed = start(world, xml, **options, **ENDPOINTS)
    everything = {"ask", "go", "drive", "work", "heard", "said", "named"}
    for _ in range(2):
        managed.take("configure", "activate")
        assert node.trigger("run").success
        wait_until(lambda: held(world) == everything, "the entities")
        managed.take("deactivate", "cleanup")
        wait_until(lambda: held(world) == set(), "their release")


def test_shared_entries_outlast_a_deactivate_but_not_a_cleanup(world):
    (world.folder / "site.yaml").write_text("$trips: {count: 0, limit: 1}")
    xml = trees(Main='<Script code="$trips.count += 1"/>')
    node, managed = start(world, xml, blackboard_files=[str(world.folder / "site.yaml")])

    def entries():
        return json.loads(node.trigger("entries").message)

    assert node.set("blackboard.$trips.limit", 5).successful
    managed.take("configure", "activate")
    assert node.trigger("run").success
    managed.take("deactivate", "activate")
    assert entries() == {"$trips": {"count": 1, "limit": 5}}
    managed.take("deactivate", "cleanup")
    assert entries() == {}
    managed.take("configure")
    assert entries() == {"$trips": {"count": 0, "limit": 5}}


@pytest.mark.stress_table
@pytest.mark.parametrize("stops", [True, False], ids=["confirmed", "unconfirmed"])
def test_shutdown_halts_the_run_and_the_process_stays(world, stops):
    drive = ActionStandIn(world, "drive")
    if not stops:
        drive.may_stop.clear()
    timeout = {} if stops else {"cancel_timeout_ms": 100}
    node, managed = start(world, trees(Main=DRIVE), "configure", "activate", **timeout)
    node.start()
    drive.goal(0)
    assert managed.change(id=7) == stops
    assert drive.outcomes == ["canceled" if stops else None]
    assert managed.state == "finalized" and not managed.change("configure")
    assert node.process.stop() == (0 if stops else 1)


@pytest.mark.parametrize("transitions", [[], ["configure"], ["configure", "activate"]], ids=len)
def test_a_signal_ends_it_in_each_state(world, transitions):
    node, _ = start(world, trees(Main=WAIT), *transitions, autostart=True, **ENDPOINTS)
    assert node.process.stop(signal.SIGTERM) == 0


@pytest.mark.stress_table
def test_a_signal_ends_it_during_a_transition(world):
    drive = ActionStandIn(world, "drive")
    drive.may_stop.clear()
    node, managed = start(world, trees(Main=DRIVE), "configure", "activate")
    node.start()
    drive.goal(0)
    managed.change_async("deactivate")
    wait_until(lambda: drive.cancels, "the cancel")
    assert node.process.stop() == 1


def test_it_keeps_a_bond_while_it_is_active(world, interfaces):
    status = importlib.import_module("bond.msg").Status
    heard = world.listen(status, "/robot/bond")
    peer = world.node.create_publisher(status, "/robot/bond", 10)
    node, managed = start(world, trees(Main=DONE), "configure", name="robot/brain")

    def beats(active):
        ours = [it for it in list(heard) if it.id == "brain" and it.instance_id != "peer"]
        return [it.instance_id for it in ours if it.active == active]

    def say(bond, *actives):
        for active in actives:
            peer.publish(status(id=bond, instance_id="peer", active=active))

    assert_stays(lambda: not heard, "no heartbeat while inactive")
    managed.take("activate")
    first = wait_until(lambda: beats(True), "a heartbeat")[0]
    managed.take("deactivate")
    assert wait_until(lambda: beats(False), "the break") == [first]
    count = len(beats(True))
    assert_stays(lambda: len(beats(True)) == count, "no heartbeat after the break")

    managed.take("activate")
    wait_until(lambda: peer.get_subscription_count() == 2, "the node's subscription")
    # Neither another node's bond nor the end of an earlier one is about this one.
    say("other", True, False)
    say("brain", False)
    count = len(beats(True))
    wait_until(lambda: len(beats(True)) > count + 10, "more heartbeats")
    second = beats(True)[-1]
    assert second != first and beats(False) == [first]
    say("brain", True, False)
    wait_until(lambda: beats(False) == [first, second], "the answer to the peer's break")
    assert managed.state == "active" and node.trigger("run").success

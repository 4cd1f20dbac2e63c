"""`~/reload`."""

import functools
import random

import pytest
from std_srvs.srv import Trigger
from support import ActionStandIn, result, trees
from support.world import DEEP

GOOD, BAD = "<AlwaysSuccess/>", "<AlwaysFailure/>"
DRIVE = '<SendGoal action_name="drive" type="test_msgs/action/Fibonacci" goal="{order: 1}"/>'


def reload(world, node, text):
    (world.folder / "bt_executor.xml").write_text(text)
    return node.trigger("reload")


def test_reload_takes_changes_additions_and_removals(world):
    node = world.bt(trees(A=BAD, Old=GOOD))
    assert reload(world, node, trees(A=GOOD, New=GOOD)).success
    assert node.trigger("list_trees").message.split() == ["A", "New"]
    assert node.execute("A").successful and not node.execute("Old").successful


def test_a_background_tree_that_was_removed_keeps_its_last_good_version(world):
    node = world.bt(trees(Monitor=GOOD, A=GOOD), background_trees=["Monitor"])
    reply = reload(world, node, trees(A=GOOD))
    assert not reply.success and "kept the last good version of Monitor" in reply.message
    assert node.trigger("list_trees").message.split() == ["A", "Monitor"]


def test_a_tree_that_no_longer_loads_keeps_its_last_good_version(world):
    node = world.bt(trees(Main="<Step/>", Step=GOOD, Other=BAD), tree="Main")
    reply = reload(world, node, trees(Main="<Step/>", Step="<Typo/>", Other=GOOD))
    assert not reply.success
    assert "bt_executor.xml:3" in reply.message and "version of Main, Step" in reply.message
    assert node.trigger("run").success and node.execute("Other").successful

    for torn in ("<root><Behav", ""):
        assert not reload(world, node, torn).success
        assert node.trigger("run").success and node.execute("Other").successful
    assert reload(world, node, trees(Main=BAD)).success
    assert not node.trigger("run").success


def test_the_main_tree_outlives_a_torn_file(world):
    node = world.bt(trees(Only=GOOD))
    assert not reload(world, node, "<root><Behav").success
    assert node.trigger("run").success


def test_reload_never_changes_a_running_tree(world):
    drive = ActionStandIn(world, "drive")
    node = world.bt(trees(Main=f"<Sequence>{DRIVE}<Step/></Sequence>", Step=GOOD), tree="Main")
    running = node.trigger_async("run")
    drive.goal()
    assert reload(world, node, trees(Main="<Step/>", Step=BAD)).success
    drive.goal().succeed()
    assert result(running).success
    assert not node.trigger("run").success


@pytest.mark.stress_table
def test_fifty_clients_at_once_each_get_a_true_reply(world):
    node = world.bt(trees(Nap='<Sleep msec="5"/>'))
    services = ["start", "run", "halt", "reload"] * 12 + ["run", "start"]
    # Each client's queue also gets the replies to the others, so the default of 10 would overflow.
    create = functools.partial(world.node.create_client, Trigger, qos_profile=DEEP)
    clients = [(name, create(f"/bt_executor/{name}")) for name in services]
    assert all(client.wait_for_service(45) for _, client in clients)
    replies, shuffle = [], random.Random(4).shuffle
    for policy in ["reject", "preempt"] * 3:
        assert node.set("busy_policy", policy).successful
        shuffle(clients)
        calls = [(name, client.call_async(Trigger.Request())) for name, client in clients]
        replies += [(name, result(future)) for name, future in calls]
    assert node.trigger("halt").success
    assert node.process.stop() == 0

    assert all(reply.success for name, reply in replies if name in ("halt", "reload"))
    runs = [reply for name, reply in replies if name == "run"]
    assert all(reply.success == (reply.message == "Nap: SUCCESS") for reply in runs)
    logged = [
        line.split("Nap: ")[1].split(" (run ")[0]
        for line in node.process.output.splitlines()
        if "Nap: " in line
    ]
    # Starts and ends alternate, so there were never two runs at a time.
    assert set(logged[::2]) == {"started"} and "started" not in logged[1::2]
    started = sum(reply.success for name, reply in replies if name == "start")
    succeeded = sum(reply.success for reply in runs)
    admitted = sum("REFUSED" not in reply.message for reply in runs)
    assert started + succeeded <= len(logged[::2]) <= started + admitted
    assert succeeded <= logged.count("SUCCESS")


def test_blackboard_files_are_read_again_and_a_bad_one_changes_nothing(world):
    site = world.folder / "site.yaml"
    site.write_text("rooms: [{x: 1}]\nhome: {x: 0, y: 2}")
    main = '<ScriptCondition code="rooms[0].x == want &amp;&amp; home.x + home.y == 5"/>'
    options = {"blackboard_files": [str(site)], "blackboard": {"home": {"x": 3}}}
    node = world.bt(trees(Main=main), **options)
    assert node.execute("Main", want=1).successful
    assert "cannot set `rooms.x`" in node.set("blackboard.rooms.x", 1).reason

    for text, cause in [
        ("rooms: [{x: 2}]\nrooms: []", "site.yaml`: at line 2"),
        ("", "site.yaml`: it is empty"),
        ("rooms: [{x: 2}]\nhome: 7", "cannot set `home.x`"),
    ]:
        site.write_text(text)
        reply = reload(world, node, trees(Main=BAD))
        assert not reply.success and cause in reply.message
        assert node.execute("Main", want=1).successful

    site.write_text("rooms: [{x: 2}]\nhome: {y: 2}")
    assert not reload(world, node, trees(Main="<Typo/>", New=main)).success
    assert node.execute("Main", want=1).successful and node.execute("New", want=2).successful
    assert reload(world, node, trees(Main=main)).success
    assert node.execute("Main", want=2).successful

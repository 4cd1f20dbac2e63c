"""The settings of an endpoint that shape the tree of each request: `prepare` and `subtrees`."""

import pytest
from std_msgs.msg import String
from std_srvs.srv import SetBool
from support import ActionStandIn, Goals, ending, result, trees, wait_until

FIBONACCI = "test_msgs/action/Fibonacci"
DRIVE = (
    f'<SendGoal action_name="drive" type="{FIBONACCI}" goal="{{order: {{request.order}}}}"'
    ' resend_on_change="true"/>'
)
WAIT = '<Log message="waiting"/><WaitForMessage topic_name="go" type="std_msgs/msg/String"/>'


def served(kind=FIBONACCI, **settings):
    return {"endpoints": ["job"], "job": {"type": kind, "tree": "Main", **settings}}


def test_the_run_gets_the_prepared_request_and_a_failed_one_displaces_nothing(world):
    drive = ActionStandIn(world, "drive")
    check = """<ScriptCondition code="request.order > 0" _onSuccess="request.order *= 10"
                                _onFailure="response.sequence := [-1]"/>"""
    world.bt(trees(Main=DRIVE, Check=check), **served(prepare="Check", busy_policy="preempt"))
    client = Goals(world, "job")
    first = client.send(order=4)
    assert drive.goal().request.order == 40
    outcome, reply = ending(client.send(order=-4))
    assert (outcome, list(reply.sequence)) == ("aborted", [-1])
    drive.goal().succeed()
    assert ending(first)[0] == "succeeded" and len(drive.requests) == 1 and not drive.cancels


def test_a_halt_ends_a_request_that_is_being_prepared(world):
    xml = trees(Main='<Log message="has run"/>', Wait=f"<Sequence>{WAIT}</Sequence>")
    node = world.bt(xml, **served("std_srvs/srv/SetBool", prepare="Wait"))
    call = world.client(SetBool, "job").call_async(SetBool.Request())
    node.process.wait_for_output("waiting")
    assert node.trigger("halt").success and "HALTED" in result(call).message
    # Parameters are served by the thread that has waited.
    assert node.set("server_timeout_ms", 100).successful
    assert "has not prepared the request in 100 ms" in world.call(SetBool, "job").message
    assert "has run" not in node.process.output

    assert node.set("server_timeout_ms", 600_000).successful
    call = world.client(SetBool, "job").call_async(SetBool.Request())
    publisher = world.node.create_publisher(String, "go", 1)
    wait_until(lambda: publisher.publish(String()) or call.done(), "the reply")
    assert result(call).success


def test_a_request_chooses_a_subtree_and_its_file_can_include_others(world):
    (world.folder / "part.xml").write_text(trees(Say='<Script code="@response.message := 1"/>'))
    (world.folder / "own.xml").write_text(
        trees(Own="<Say/>").replace("\n", '<include path="part.xml"/>', 1)
    )
    xml = trees(Main="<Work/>", Work='<Script code="@response.message := 0"/>')
    choice = f"request.data ? '{world.folder / 'own.xml'}' : ''"
    world.bt(xml, **served("std_srvs/srv/SetBool", subtrees={"Work": choice}))
    replies = [world.call(SetBool, "job", SetBool.Request(data=it)) for it in (True, False, True)]
    assert [reply.message for reply in replies] == ["1", "0", "1"]
    (world.folder / "part.xml").write_text("<root>")
    reply = world.call(SetBool, "job", SetBool.Request(data=True))
    assert not reply.success and "part.xml" in reply.message


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"prepare": "Drive"}, "may only read and compute, but it has SendGoal"),
        ({"prepare": "Driv"}, "did you mean `Drive`?"),
        ({"subtrees": {"Main": "'Drive'"}}, "has `Main`, which its tree does not call"),
        ({"subtrees": {"Drive": "request.ordr"}}, "has no field `ordr`"),
        ({"subtrees": {"Drive": "'/'"}}, "`/` is neither a file nor the ID of a loaded tree"),
        ({"subtrees": "Drive"}, "must be a map"),
    ],
)
def test_a_wrong_setting_stops_the_start(world, settings, cause):
    xml = trees(Main='<Drive _autoremap="true"/>', Drive=DRIVE)
    process = world.launch(xml, **served(**settings))
    assert process.wait() == 1 and cause in process.output

"""Trees served as services and actions."""

import importlib

import pytest
from action_msgs.msg import GoalStatus
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Empty, SetBool, Trigger
from support import ActionStandIn, Goals, ending, result, trees, wait_until
from support.middleware import only_on_dds
from test_msgs.action import Fibonacci
from test_msgs.srv import BasicTypes
from unique_identifier_msgs.msg import UUID

FIBONACCI = "test_msgs/action/Fibonacci"
DRIVE = f'<SendGoal action_name="drive" type="{FIBONACCI}" goal="{{order: 1}}"/>'
WAIT = '<Sleep msec="600000"/>'
NO_REPLY = {"on_failure": "no_reply"}


def script(code):
    return f'<Script code="{code}"/>'


def serve(world, xml, name="bt_executor", parameters=None, **endpoints):
    """Start a node with these endpoints, each given as `(type, tree)` or `(type, tree, more)`."""
    settings = {
        key: {"type": kind, "tree": tree, **(more[0] if more else {})}
        for key, (kind, tree, *more) in endpoints.items()
    }
    return world.bt(xml, name=name, endpoints=list(endpoints), **settings, **(parameters or {}))


def interface(name):
    package, kind, short = name.split("/")
    return getattr(importlib.import_module(f"{package}.{kind}"), short)


def test_success_and_message_carry_the_outcome_unless_the_tree_set_them(world):
    own = script("response.success := false; response.message := 'not today'")
    xml = trees(Dock='<ScriptCondition name="wanted" code="request.data"/>', Own=own)
    serve(
        world,
        xml,
        name="robot/brain",
        dock=("std_srvs/srv/SetBool", "Dock", {"name": "~/dock"}),
        own=("std_srvs/srv/Trigger", "Own"),
    )
    reply = world.call(SetBool, "/robot/brain/dock", SetBool.Request(data=True))
    assert (reply.success, reply.message) == (True, "Dock: SUCCESS")
    reply = world.call(SetBool, "/robot/brain/dock", SetBool.Request(data=False))
    assert not reply.success and "wanted" in reply.message
    reply = world.call(Trigger, "/robot/own")
    assert (reply.success, reply.message) == (False, "not today")


def test_a_busy_or_halted_request_is_never_answered_as_a_success(world):
    early = script("response.success := true; response.message := 'done'")
    xml = trees(Wait=f"<Sequence>{early}{WAIT}</Sequence>", Quick="<AlwaysSuccess/>")
    node = serve(
        world,
        xml,
        wait=("std_srvs/srv/Trigger", "Wait"),
        mute=("std_srvs/srv/Empty", "Quick", NO_REPLY),
    )
    first = world.client(Trigger, "wait").call_async(Trigger.Request())
    node.wait_for_status(state="running")
    second = world.call(Trigger, "wait")
    assert not second.success and "busy: `Wait` is running for /wait" in second.message
    unanswered = world.client(Empty, "mute").call_async(Empty.Request())
    node.process.wait_for_output("/mute gives no reply, since")
    assert node.trigger("halt").success
    assert (result(first).success, result(first).message) == (False, "Wait: HALTED")
    world.call(Empty, "mute")
    assert not unanswered.done()


def test_a_failure_is_not_answered_with_defaults_that_read_as_a_success(world):
    tell = '<Script code="response.int32_value := 0" _skipIf="!request.bool_value"/>'
    xml = trees(Fail=f"<Sequence>{tell}<AlwaysFailure/></Sequence>")
    node = serve(world, xml, load=("test_msgs/srv/BasicTypes", "Fail", NO_REPLY))
    unanswered = world.client(BasicTypes, "load").call_async(BasicTypes.Request())
    node.process.wait_for_output("could only say that all went well: Fail: FAILURE")
    assert world.call(BasicTypes, "load", BasicTypes.Request(bool_value=True)).int32_value == 0
    assert not unanswered.done()


def test_a_type_with_no_outcome_field_reports_a_failure_as_configured(world):
    tell = '<Script code="response.int32_value := 7" _skipIf="!request.bool_value"/>'
    xml = trees(
        Fail=f"<Sequence>{tell}<AlwaysFailure/></Sequence>", Good="<AlwaysSuccess/>", Wait=WAIT
    )
    kind, coded = "test_msgs/srv/BasicTypes", {"on_failure": {"int32_value": -1}}
    node = serve(
        world,
        xml,
        parameters={"tree": "Wait"},
        fail=(kind, "Fail", coded),
        good=(kind, "Good", {"on_failure": {"int32_value": -2}}),
        plain=("std_srvs/srv/Empty", "Good", {"on_failure": "default_response"}),
    )
    assert world.call(BasicTypes, "good").int32_value == 0
    assert world.call(BasicTypes, "fail").int32_value == -1
    assert world.call(BasicTypes, "fail", BasicTypes.Request(bool_value=True)).int32_value == 7
    node.start()
    assert world.call(BasicTypes, "good").int32_value == -2
    world.call(Empty, "plain")
    node.process.wait_for_output("/plain cannot tell its caller why it failed: Good: REFUSED")


def test_a_response_that_cannot_be_sent_is_answered_as_a_failure(world):
    build = r"""<SetBlackboard output_key="text" value='{data: "a\0b"}'/>"""
    xml = trees(Ask=f"<Sequence>{build}{script('response.message := text.data')}</Sequence>")
    serve(world, xml, ask=("std_srvs/srv/Trigger", "Ask"))
    reply = world.call(Trigger, "ask")
    assert not reply.success and "NUL" in reply.message


def test_a_string_stays_a_string_and_what_does_not_fit_is_not_truncated(world, interfaces):
    kind = "bt_test_interfaces/srv/Label"
    copy = script("response.label := request.name; response.count := request.count")
    serve(world, trees(Copy=copy), label=(kind, "Copy"))

    def label(**fields):
        return world.call(interface(kind), "label", interface(kind).Request(**fields))

    for text in ("007", "{a}", "a:=1", "[1]", "true", "'"):
        reply = label(name=text, count=255)
        assert (reply.success, reply.label, reply.count) == (True, text, 255)
    reply = label(name="too long")
    assert not reply.success and reply.label == "" and "does not fit" in reply.message
    reply = label(count=256)
    assert not reply.success and reply.count == 0 and "out of range" in reply.message


def test_an_action_sends_feedback_when_it_changes_and_ends_as_its_tree_does(world, interfaces):
    kind, drive = "bt_test_interfaces/action/Deliver", ActionStandIn(world, "drive")
    # Each of the two values is written again at every tick of its drive.
    steps = "".join(
        f'<ReactiveSequence><Report value="{value}"/>{DRIVE}</ReactiveSequence>' for value in (1, 2)
    )
    xml = trees(
        Deliver=f"<Sequence>{steps}{script('response.delivered := request.count')}</Sequence>",
        Report=script("@feedback.progress := value"),
    )
    node = serve(world, xml, deliver=(kind, "Deliver"))
    goals = Goals(world, "deliver", interface(kind))
    handle = goals.send(count=3)
    for index in (0, 1):
        wait_until(lambda count=index: len(goals.feedback) > count)
        drive.goal(index).succeed()
    status, reply = ending(handle)
    assert (status, reply.success, reply.error_msg, reply.delivered) == ("succeeded", True, "", 3)
    assert [feedback.progress for feedback in goals.feedback] == [1, 2]

    handle = goals.send()
    drive.goal(2).abort()
    status, reply = ending(handle)
    assert (status, reply.success) == ("aborted", False) and "FAILURE" in reply.error_msg

    handle = goals.send()
    ended = handle.get_result_async()
    drive.goal(3)
    assert node.process.stop() == 0
    assert result(ended).status == GoalStatus.STATUS_ABORTED and drive.outcomes[3] == "canceled"


def test_a_cancel_stays_canceling_until_the_trees_own_goals_have_ended(world):
    drive = ActionStandIn(world, "drive")
    drive.may_stop.clear()
    quick = {"cancel_timeout_ms": 100}
    node = serve(world, trees(Go=DRIVE), parameters=quick, go=(FIBONACCI, "Go"))
    handle = Goals(world, "go").send()
    drive.goal()
    assert result(handle.cancel_goal_async()).goals_canceling
    assert "unconfirmed" in node.wait_for_status(state="idle", result="HALTED")["reason"]
    wait_until(lambda: handle.status == GoalStatus.STATUS_CANCELING)
    drive.may_stop.set()
    assert ending(handle)[0] == "canceled" and drive.outcomes == ["canceled"]


@pytest.mark.parametrize("end", ["halt", "failure", "success"])
def test_no_result_is_given_while_a_goal_of_the_run_is_unconfirmed(world, end):
    drive = ActionStandIn(world, "drive")
    drive.may_stop.clear()
    other = ActionStandIn(world, "other")
    body = f'<Parallel success_count="1">{DRIVE}{DRIVE.replace("drive", "other")}</Parallel>'
    quick = {"cancel_timeout_ms": 100}
    node = serve(world, trees(Go=body), parameters=quick, go=(FIBONACCI, "Go"))
    goals = Goals(world, "go")
    handle = goals.send()
    ended = handle.get_result_async()
    drive.goal()
    goal = other.goal()
    # A success waits this long for the halted goal.
    assert node.set("server_timeout_ms", 500).successful
    {"halt": lambda: node.trigger("halt"), "failure": goal.abort, "success": goal.succeed}[end]()
    assert "unconfirmed" in node.wait_for_status(state="idle", tree="Go")["reason"]
    assert result(handle.cancel_goal_async()).goals_canceling and not ended.done()
    drive.may_stop.set()
    result(ended)
    assert drive.outcomes == ["canceled"]


def send_goal_request(number):
    return Fibonacci.Impl.SendGoalService.Request(goal_id=UUID(uuid=[number] * 16))


def test_the_first_feedback_reaches_a_client_that_was_slow_to_take_its_handle(world):
    body = f"<Sequence>{script('feedback.sequence := first')}{WAIT}</Sequence>"
    serve(world, trees(Go=body), parameters={"blackboard": {"first": [7]}}, go=(FIBONACCI, "Go"))
    feedback = world.listen(Fibonacci.Impl.FeedbackMessage, "go/_action/feedback")
    results = world.client(Fibonacci.Impl.GetResultService, "go/_action/get_result")
    wait_until(lambda: world.node.count_publishers("go/_action/feedback"))
    request = send_goal_request(1)
    assert world.call(Fibonacci.Impl.SendGoalService, "go/_action/send_goal", request).accepted
    # An rclcpp client would drop this one.
    wait_until(lambda: feedback)
    results.call_async(Fibonacci.Impl.GetResultService.Request(goal_id=request.goal_id))
    wait_until(lambda: len(feedback) == 2, "the same feedback again")
    assert list(feedback[1].feedback.sequence) == [7]


@pytest.mark.parametrize("policy", ["preempt", "update"])
@only_on_dds("Zenoh has no QoS that keeps a reply from its client")
def test_a_goal_that_is_refused_displaces_nothing(world, policy):
    drive, kind = ActionStandIn(world, "drive"), Fibonacci.Impl.SendGoalService
    node = serve(world, trees(Go=DRIVE), go=(FIBONACCI, "Go", {"busy_policy": policy}))
    # Its requests arrive, but its reader of replies never matches the server's writer.
    qos = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    deaf = world.node.create_client(kind, "go/_action/send_goal", qos_profile=qos)
    assert world.call(kind, "go/_action/send_goal", send_goal_request(1)).accepted
    goal = drive.goal()
    assert not world.call(kind, "go/_action/send_goal", send_goal_request(1)).accepted
    deaf.call_async(send_goal_request(2))
    wait_until(lambda: "Cannot deliver a reply" in node.process.output or drive.cancels)
    assert not drive.cancels
    goal.succeed()
    request = Fibonacci.Impl.GetResultService.Request(goal_id=send_goal_request(1).goal_id)
    reply = world.call(Fibonacci.Impl.GetResultService, "go/_action/get_result", request)
    assert reply.status == GoalStatus.STATUS_SUCCEEDED


def test_the_newcomers_policy_applies_unless_the_running_endpoint_is_firm(world, interfaces):
    kind, drive = "bt_test_interfaces/action/Deliver", ActionStandIn(world, "drive")
    node = serve(
        world,
        trees(Go=DRIVE),
        polite=(kind, "Go"),
        pushy=(kind, "Go", {"busy_policy": "preempt"}),
        firm=(kind, "Go", {"busy_policy": "preempt", "preemptible": False}),
    )
    polite, pushy, firm = (Goals(world, n, interface(kind)) for n in ("polite", "pushy", "firm"))
    first = polite.send()
    drive.goal(0)
    assert not polite.send().accepted
    drive.may_stop.clear()
    second = pushy.send()
    assert second.accepted and drive.outcomes == [None]
    drive.may_stop.set()
    status, reply = ending(first)
    assert status == "aborted" and "preempted by /pushy" in reply.error_msg
    drive.goal(1)
    third = firm.send()
    assert ending(second)[0] == "aborted"
    drive.goal(2)
    assert not pushy.send().accepted
    assert node.set("busy_policy", "preempt").successful
    assert "cannot be preempted" in node.execute("Go").reason
    drive.goal(2).succeed()
    assert ending(third)[0] == "succeeded"


def test_update_replaces_the_request_and_the_tree_runs_on(world, interfaces):
    kind, drive = "bt_test_interfaces/action/Deliver", ActionStandIn(world, "drive")
    body = f"<ReactiveSequence>{script('feedback.progress := request.count')}{DRIVE}"
    update = (kind, "Go", {"busy_policy": "update"})
    serve(world, trees(Go=body + "</ReactiveSequence>"), go=update, other=update)
    goals = Goals(world, "go", interface(kind))
    first = goals.send(count=1)
    drive.goal()
    second = goals.send(count=2)
    assert ending(first)[0] == "aborted"
    wait_until(lambda: goals.feedback and goals.feedback[-1].progress == 2)
    assert not Goals(world, "other", interface(kind)).send().accepted
    assert drive.outcomes == [None]
    second.cancel_goal_async()
    assert ending(second)[0] == "canceled" and drive.outcomes == ["canceled"]


def test_a_halt_passes_down_a_chain_of_nodes(world):
    drive = ActionStandIn(world, "drive")
    drive.may_stop.clear()
    serve(world, trees(Go=DRIVE), name="lower", go=(FIBONACCI, "Go"))
    upper = world.bt(trees(Main=DRIVE.replace('"drive"', '"go"')), name="upper", autostart=True)
    goal = drive.goal()
    halting = upper.trigger_async("halt")
    wait_until(lambda: goal.cancel_requested)
    assert not halting.done()
    drive.may_stop.set()
    assert result(halting).success and drive.outcomes == ["canceled"]


@pytest.mark.parametrize(
    "leaf",
    [
        '<CallService service_name="ask" type="std_srvs/srv/Trigger" error="{why}"/>',
        f'<SendGoal action_name="/go" type="{FIBONACCI}" error="{{why}}"/>',
    ],
    ids=["service", "action"],
)
def test_a_tree_that_calls_its_own_node_fails_with_invalid(world, leaf):
    xml = trees(Ask=f"<Fallback>{leaf}{script('response.message := why')}</Fallback>", Go=WAIT)
    serve(world, xml, ask=("std_srvs/srv/Trigger", "Ask"), go=(FIBONACCI, "Go"))
    assert world.call(Trigger, "ask").message == "invalid"


def test_a_reload_keeps_the_last_version_that_fits_the_endpoint(world):
    node = serve(
        world, trees(Ask=script("response.message := 'old'")), ask=("std_srvs/srv/Trigger", "Ask")
    )
    for text in (trees(Ask=script("response.mesage := 'new'")), trees(Other=WAIT)):
        (world.folder / "bt_executor.xml").write_text(text)
        assert not node.trigger("reload").success
        assert world.call(Trigger, "ask").message == "old"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"type": "std_srvs/srv/SetBol"}, "did you mean `SetBool`"),
        ({"type": "std_msgs/msg/String"}, "not a service or action type"),
        ({"type": None}, "set the parameter `dock.type`"),
        ({"tree": "Dok"}, "did you mean `Dock`"),
        ({"tree": "Typo"}, "bt_executor.xml:3"),
        ({"name": "no spaces"}, "not a valid ROS name"),
        ({"name": "~/halt"}, "the node itself serves"),
        ({"name": "~/set_parameters"}, "the node itself serves"),
        ({"busy_policy": "wait"}, "one of reject, preempt, queue, update"),
        ({"type": "std_srvs/srv/Empty"}, "set `dock.on_failure`"),
        ({"type": "std_srvs/srv/Empty", "on_failure": "ignore"}, "`dock.on_failure` must be"),
        ({"on_failure": "no_reply"}, "would have no effect"),
        ({"on_failure": {"mesage": "no"}}, "did you mean `message`"),
        ({"preemptible": "no"}, "true or false"),
        ({"preemptable": False}, "did you mean `preemptible`"),
    ],
)
def test_a_wrong_endpoint_stops_the_start_with_the_cause(world, change, cause):
    settings = {"type": "std_srvs/srv/SetBool", "tree": "Dock", **change}
    process = world.launch(
        trees(Dock=WAIT, Typo=script("a := request.date")),
        endpoints=["dock"],
        dock={name: value for name, value in settings.items() if value is not None},
    )
    assert process.wait() == 1 and cause in process.output


def test_clients_of_behaviortree_ros2_work_unchanged(world, interfaces):
    say = script("feedback.message := payload")
    xml = trees(
        Say=f"<Sequence>{say}{WAIT}</Sequence>", Is="<ScriptCondition code=\"payload == 'a'\"/>"
    )
    world.bt(xml)
    listed = world.call(interface("btcpp_ros2_interfaces/srv/GetTrees"), "get_loaded_trees")
    assert listed.tree_ids == ["Is", "Say"]
    goals = Goals(world, "bt_execution", interface("btcpp_ros2_interfaces/action/ExecuteTree"))
    for tree, payload, outcome, words in [
        ("Is", "a", ("succeeded", 2), "SUCCESS"),
        ("Is", "b", ("aborted", 3), "FAILURE"),
        ("../Is", "", ("aborted", 3), "no tree has the ID"),
        ("", "", ("aborted", 3), "is empty"),
    ]:
        status, reply = ending(goals.send(target_tree=tree, payload=payload))
        assert (status, reply.node_status.status) == outcome and words in reply.return_message
    handle = goals.send(target_tree="Say", payload="{x: 007}")
    assert wait_until(lambda: goals.feedback)[0].message == "{x: 007}"
    handle.cancel_goal_async()
    assert ending(handle)[0] == "canceled"

"""CallService, SendGoal and the parameter leaves, against rclpy servers."""

import importlib
import threading

import rclpy
from rcl_interfaces.msg import SetParametersResult
from std_msgs.msg import Int32
from std_srvs.srv import SetBool, Trigger
from support import LATCHED, WATCHDOG, ActionStandIn, result, trees, wait_until
from support.xml import DRIVE, check, leaf, on_topic, sequence
from test_msgs.srv import Arrays, BasicTypes


def call(name, kind="std_srvs/Trigger", ports=""):
    return f'<CallService service_name="{name}" type="{kind}" {ports}/>'


def fails(action, word, also="true"):
    """Succeeds if `action`, which writes `{why}`, fails with this error."""
    test = check(f"why == '{word}' &amp;&amp; {also}")
    return sequence(f"<Inverter>{action}</Inverter>", test)


def fields(message):
    return {name: getattr(message, name) for name in message.get_fields_and_field_types()}


def test_every_field_type_goes_to_a_service_and_back(world):
    basic = world.serve(BasicTypes, "basic", fields)
    arrays = world.serve(Arrays, "arrays", fields)
    extremes = {
        "bool_value": True,
        "char_value": 200,
        "float32_value": 1.125,
        "float64_value": -1e300,
        **{f"int{bits}_value": -(2 ** (bits - 1)) for bits in (8, 16, 32, 64)},
        **{f"uint{bits}_value": 2**bits - 1 for bits in (8, 16, 32, 64)},
    }
    scalars = ", ".join(f"{name}: {value}" for name, value in extremes.items())
    lists = (
        "bool_values: [true, false, true], byte_values: [0, 1, 255], float64_values: [1, 2.5, 3], "
        "string_values: [007, '', né], basic_types_values: [{int8_value: -1}, {}, {}]"
    )
    body = ""
    for name, request in ("basic", f"{scalars}, byte_value: 255"), ("arrays", lists):
        kind = {"basic": "test_msgs/BasicTypes", "arrays": "test_msgs/Arrays"}[name]
        body += call(name, kind, f'request="{{{request}}}" response="{{{name}}}"')
        body += call(name, kind, f'request="{{{name}}}"')
    reply = world.bt(trees(Main=sequence(body))).trigger("run")
    assert reply.success, reply.message
    assert basic[0] == basic[1] == BasicTypes.Request(byte_value=b"\xff", **extremes)
    assert arrays[0] == arrays[1]
    assert list(arrays[1].string_values) == ["007", "", "né"]
    assert arrays[1].basic_types_values[0].int8_value == -1
    assert list(arrays[1].int16_values_default) == [0, 32767, -32768]


def test_each_failure_of_a_call_has_its_word_and_no_earlier_response(world):
    release = threading.Event()
    world.on_close(release.set)
    world.serve(Trigger, "no", lambda _: {"success": False, "message": "jammed"})
    # The first call is answered. It finds the server, so that the second one is sure to be sent.
    slow = world.serve(
        Trigger, "slow", lambda _: {"success": not slow[1:] or release.wait(WATCHDOG)}
    )
    out = 'error="{why}" response="{r}"'
    node = world.bt(
        trees(
            Main=sequence(
                fails(call("no", ports=out), "failed", "r.message == 'jammed'"),
                call("no", ports=f'{out} check_success="false"'),
                check("why == ''"),
                fails(
                    call("none", ports=f'{out} timeout_ms="50"'), "unavailable", "r.message == ''"
                ),
                fails(call("{name}", ports=out), "invalid"),
                fails(call("flag", "std_srvs/SetBool", f'{out} request="{{name}}"'), "invalid"),
                call("slow"),
                fails(call("slow", ports=f'{out} timeout_ms="200"'), "timeout"),
            )
        )
    )
    reply = node.execute("Main", name="not a name")
    assert reply.successful, reply.reason


def test_a_cached_call_guards_a_goal_without_restarting_it(world):
    drive, answer = ActionStandIn(world, "drive"), {"success": True}
    asked = world.serve(Trigger, "clear", lambda _: answer)
    guard = call("clear", ports='cache_ms="20" timeout_ms="600000"')
    node = world.bt(trees(Main=f"<ReactiveSequence>{guard}{DRIVE}</ReactiveSequence>"))
    running = node.trigger_async("run")
    drive.goal()
    seen = len(asked)
    wait_until(lambda: len(asked) > seen + 10, "ten renewals")
    assert drive.outcomes == [None]
    answer["success"] = False
    assert "`/clear` replied" in result(running).message
    assert drive.outcomes == ["canceled"]


def test_a_cache_time_of_zero_is_no_cache(world):
    asked, ask = world.serve(Trigger, "count"), call("count", ports='cache_ms="0"')
    node = world.bt(trees(Main=f'<Repeat num_cycles="20">{ask}</Repeat>'))
    assert node.trigger("run").success and len(asked) == 20


def test_a_catch_on_halt_branch_can_call_and_publish(world):
    drive, calls = ActionStandIn(world, "drive"), world.serve(SetBool, "lift")
    heard = world.listen(Int32, "lights")
    catch = sequence(on_topic("Publish", "lights"), call("lift", "std_srvs/SetBool"))
    node = world.bt(trees(Main=f'<TryCatch catch_on_halt="true">{DRIVE}{catch}</TryCatch>'))
    node.start()
    drive.goal()
    assert node.trigger("halt").success
    wait_until(lambda: calls and heard, "the call and the message")


def test_feedback_and_the_result_of_an_aborted_goal_reach_the_tree(world):
    drive, heard = ActionStandIn(world, "drive"), world.listen(Int32, "progress")
    goal = DRIVE.replace("/>", ' feedback="{f}" result="{r}" error="{why}"/>')
    report = on_topic("Publish", "progress", message="{data: {f.sequence[0]}}")
    report = f'<ForceSuccess><Precondition if="isset(f)">{report}</Precondition></ForceSuccess>'
    body = f"<ReactiveSequence>{report}{goal}</ReactiveSequence>"
    running = world.bt(trees(Main=fails(body, "aborted", "r.sequence[1] == 9"))).trigger_async(
        "run"
    )
    drive.goal().feedback(sequence=[4])
    assert wait_until(lambda: heard, "the feedback")[0].data == 4
    drive.goal().abort(sequence=[8, 9])
    assert result(running).success


def follower(world):
    """A running tree whose goal follows the returned function's argument."""
    target = world.node.create_publisher(Int32, "target", LATCHED)
    target.publish(Int32(data=1))
    read = on_topic("ReadTopic", "target", message="{t}", max_age_ms=0)
    goal = DRIVE.replace("/>", ' goal="{order: {t.data}}" resend_on_change="true"/>')
    node = world.bt(trees(Main=f"<ReactiveSequence>{read}{goal}</ReactiveSequence>"))
    return node, node.trigger_async("run"), lambda order: target.publish(Int32(data=order))


def test_a_changed_goal_replaces_the_old_one_without_a_stop(world):
    drive = ActionStandIn(world, "drive")
    _, running, aim = follower(world)
    drive.goal()
    drive.may_accept.clear()
    aim(1)
    aim(2)
    wait_until(lambda: len(drive.requests) == 2, "the second goal")
    assert not drive.goal().cancel_requested
    drive.goal().abort()
    drive.may_accept.set()
    drive.goal(1)
    aim(3)
    wait_until(lambda: drive.outcomes == ["aborted", "canceled", None], "the third goal")
    drive.goal(2).succeed()
    assert result(running).success
    assert [request.order for request in drive.requests] == [1, 2, 3]


def test_a_halt_cancels_both_the_old_goal_and_its_replacement(world):
    drive = ActionStandIn(world, "drive")
    node, _, aim = follower(world)
    drive.goal()
    drive.may_accept.clear()
    aim(2)
    wait_until(lambda: len(drive.requests) == 2, "the second goal")
    halting = node.trigger_async("halt")
    node.wait_for_status(state="halting")
    drive.may_accept.set()
    result(halting)
    wait_until(lambda: drive.outcomes == ["canceled", "canceled"], "both cancels")


def test_parameters_are_read_and_take_their_own_type(world):
    base = rclpy.create_node("base", context=world.context)
    values = {"speed": 0.5, "label": "", "gains": [0.0], "locked": False}
    base.declare_parameters("", list(values.items()))
    base.add_on_set_parameters_callback(
        lambda given: SetParametersResult(successful=given[0].name != "locked", reason="no key")
    )
    world.executor.add_node(base)

    def parameter(verb, name, value):
        ports = f'parameter_name="{name}" value="{value}" error="{{why}}"'
        return f'<{verb}Parameter node_name="base" {ports}/>'

    node = world.bt(
        trees(
            Main=sequence(
                parameter("Get", "speed", "{old}"),
                check("old == 0.5"),
                parameter("Set", "speed", "2"),
                parameter("Set", "label", "007"),
                parameter("Set", "gains", "[1, {old}]"),
                fails(parameter("Get", "none", "{old}"), "failed"),
                fails(parameter("Set", "speed", "fast"), "rejected"),
                '<SetParameter parameter_name="tick_period_ms" value="5"/>',
                parameter("Set", "locked", "true"),
            )
        )
    )
    assert "rejected: the parameter `locked` was not set: no key" in node.trigger("run").message
    speed, label, gains = (base.get_parameter(name).value for name in ("speed", "label", "gains"))
    assert (speed, label, list(gains)) == (2.0, "007", [1.0, 0.5])
    assert node.get("tick_period_ms") == 5


def test_set_message_builds_a_request_that_a_script_then_changes(world):
    heard = world.listen(Int32, "out")
    body = sequence(
        '<SetMessage type="std_msgs/Int32" message="{data: 4}" output="{m}"/>',
        '<Script code="m.data += 1"/>',
        on_topic("Publish", "out", message="{m}"),
    )
    assert world.bt(trees(Main=body)).trigger("run").success
    assert wait_until(lambda: heard, "the message")[0].data == 5


def test_a_reload_may_correct_the_type_of_a_name(world):
    world.serve(Trigger, "open")
    world.node.create_publisher(Int32, "level", LATCHED).publish(Int32(data=1))

    def mission(service, message):
        wait = on_topic("WaitForMessage", "level", message)
        return trees(Main=sequence(call("open", service), wait))

    node = world.bt(mission("std_srvs/SetBool", "std_msgs/String"))
    (world.folder / "bt_executor.xml").write_text(mission("std_srvs/Trigger", "std_msgs/Int32"))
    for service in ("reload", "run"):
        reply = node.trigger(service)
        assert reply.success, reply.message


def test_a_text_that_a_message_cannot_hold_is_invalid(world):
    store = r"""<SetBlackboard output_key="text" value='json:"a\u0000b"'/>"""
    publish = on_topic("Publish", "out", "std_msgs/String", message="{data: {text}}", error="{why}")
    assert world.bt(trees(Main=sequence(store, fails(publish, "invalid")))).trigger("run").success


def test_a_goal_whose_result_reports_a_failure_fails(world, interfaces):
    deliver = importlib.import_module("bt_test_interfaces.action").Deliver
    server = ActionStandIn(world, "deliver", deliver)

    def send(**ports):
        kind = "bt_test_interfaces/action/Deliver"
        return leaf("SendGoal", action_name="deliver", type=kind, result="{r}", **ports)

    node = world.bt(
        trees(
            Main=send(),
            Ports=fails(send(error="{why}"), "failed", "r.delivered == 2"),
            Unchecked=send(check_success="false"),
        )
    )
    cases = [("Main", False, False), ("Main", True, True), ("Ports", False, True)]
    for index, (tree, success, expected) in enumerate([*cases, ("Unchecked", False, True)]):
        running = node.execute_async({"tree": tree})
        server.goal(index).succeed(success=success, error_msg="no room", delivered=2)
        reply = result(running).result
        assert reply.successful == expected, reply.reason
        assert expected or "failed: `/deliver` replied: no room" in reply.reason

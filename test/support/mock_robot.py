"""rclpy servers and publishers that play the mocks of scenarios; see docs/scenarios.md."""

import contextlib
import functools
import re
import threading
import time

from rcl_interfaces.msg import SetParametersResult
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.task import Future

POLL = 0.005


def seconds(text):
    number, unit = re.fullmatch(r"(\d+)(ms|s)", text).groups()
    return int(number) / (1000 if unit == "ms" else 1)


def name_of(item):
    """The name that a mock or an expected call goes by."""
    if isinstance(item, str):
        return item
    (name,) = (item[key] for key in ("name", "service", "action", "topic") if key in item)
    return name


def contains(actual, expected):
    """Whether `actual` has the fields of `expected`."""
    if isinstance(expected, dict):
        return all(key in actual and contains(actual[key], it) for key, it in expected.items())
    return actual == expected


def fields(message):
    return {name: getattr(message, name) for name in message.get_fields_and_field_types()}


def replies_of(mock):
    shared = {key: value for key, value in mock.items() if key != "replies"}
    items = [{"outcome": it} if isinstance(it, str) else it for it in mock.get("replies", [{}])]
    return [{**shared, **item} for item in items]


def has_failed(reply):
    return "error" in reply or reply.get("outcome") == "FAILURE"


class Play:
    """The mocks of one scenario, and what they have seen. Its time begins with the first call."""

    def __init__(self, mocks):
        self.replies = [reply for mock in mocks for reply in replies_of(mock)]
        self.calls, self.cancels, self.overlaps = [], [], []
        self.goals = []  # The names of the actions that have a running goal.
        self.has_slow_call = False  # Whether a call that takes time has begun.
        self.began, self.now, self.is_over = None, 0, False
        self.steps = []  # The times of the commands and messages that are still to come.
        self._used, self._waiting = {}, []

    def answer(self, name, inputs):
        """Note a call, and choose its reply."""
        self.began = self.began or time.monotonic()
        self.calls.append((name, inputs))
        own = [reply for reply in self.replies if name_of(reply) == name]
        when = next(
            (it["when"] for it in own if "when" in it and contains(inputs, it["when"])), None
        )
        replies = [reply for reply in own if reply.get("when") == when]
        if due := [it for it in replies if "at" in it and seconds(it["at"]) <= self.now]:
            return due[-1]
        in_turn, key = [it for it in replies if "at" not in it], (name, str(when))
        self._used[key] = self._used.get(key, -1) + 1
        return in_turn[min(self._used[key], len(in_turn) - 1)]

    async def work(self, reply, is_stopped=lambda: False, may_end=lambda: True):
        """Take the reply's time. On a slow machine, also wait for the steps that come before."""
        end = time.monotonic() + seconds(reply.get("delay", "0s"))
        is_endless = reply.get("outcome") == "RUNNING" or reply.get("error") == "timeout"

        def is_done():
            is_late = "delay" in reply and any(self.began + at < end for at in self.steps)
            return not is_endless and time.monotonic() >= end and not is_late and may_end()

        self.has_slow_call |= is_endless or "delay" in reply
        while not (self.is_over or is_stopped() or is_done()):
            self._waiting.append(Future())
            await self._waiting[-1]

    def wake(self):
        """Let each call that is at work look again."""
        while self._waiting:
            self._waiting.pop().set_result(None)


@contextlib.contextmanager
def holding(items, item):
    items.append(item)
    try:
        yield
    finally:
        items.remove(item)


class MockRobot:
    """Serves fixed names, with the mocks of whichever `play` is current.

    It needs a single-threaded `World`. Requests that have piled up are then taken in a fixed order:
    goals first, and then calls, in the order in which their services were added.
    """

    def __init__(self, world):
        self.world, self.play = world, Play([])
        self._publishers, self._messages, self._lock = {}, {}, threading.Lock()
        self._last_given, self._plays = {}, [self.play]
        world.on_close(lambda: setattr(self.play, "is_over", True))
        world.node.create_timer(0.02, self._repeat_messages)
        world.node.create_timer(POLL, lambda: [play.wake() for play in self._plays])

    def begin(self, mocks):
        """Play these mocks from now on."""
        self.play = Play(mocks)
        self._plays.append(self.play)
        return self.play

    def serve(self, service_type, name):
        async def handle(request):
            play = self.play
            await play.work(reply := play.answer(name, {"request": fields(request)}))
            failure = {"success": False} if has_failed(reply) else {}
            return {**failure, **reply.get("outputs", {}).get("response", {})}

        self.world.serve(service_type, name, handle)

    def serve_parameters(self, to_get, to_set):
        def get(request):
            reply = self.play.answer("GetParameter", {"parameter_name": request.names[0]})
            value = None if has_failed(reply) else reply["outputs"]["value"]
            return {"values": [Parameter("any", value=value).get_parameter_value()]}

        def set_one(request):
            name, value = request.parameters[0].name, request.parameters[0].value
            inputs = {"parameter_name": name, "value": parameter_value_to_python(value)}
            reply = self.play.answer("SetParameter", inputs)
            return {"results": [SetParametersResult(successful=not has_failed(reply))]}

        self.world.serve(GetParameters, f"{to_get}/get_parameters", get)
        self.world.serve(GetParameters, f"{to_set}/get_parameters")
        self.world.serve(SetParameters, f"{to_set}/set_parameters", set_one)

    def serve_action(self, action_type, name):
        accepted, cancelled = [], set()

        def accept(goal):
            play = self.play
            reply = play.answer(name, {"goal": fields(goal)})
            play.overlaps.extend((name, other) for other in play.goals if other != name)
            if reply.get("error") == "rejected":
                return GoalResponse.REJECT
            accepted.append((goal, play, reply))
            return GoalResponse.ACCEPT

        def find(handle):
            return next(found[1:] for found in accepted if found[0] is handle.request)

        def cancel(handle):
            play, reply = find(handle)
            if (goal_id := bytes(handle.goal_id.uuid)) not in cancelled:
                cancelled.add(goal_id)
                play.cancels.append(name)
            return CancelResponse.REJECT if reply.get("refuse_cancel") else CancelResponse.ACCEPT

        async def run(handle):
            def has_cancel():
                return bytes(handle.goal_id.uuid) in cancelled

            return await execute(action_type, name, handle, *find(handle), has_cancel)

        ActionServer(
            self.world.node,
            action_type,
            name,
            run,
            goal_callback=accept,
            cancel_callback=cancel,
            callback_group=ReentrantCallbackGroup(),
        )

    def listen(self, message_type, name):
        def note(message):
            self.play.calls.append((name, {"message": fields(message)}))

        self.world.node.create_subscription(message_type, name, note, 10)

    def advertise(self, message_type, name):
        self._publishers[name] = self.world.node.create_publisher(message_type, name, 10)

    def has_subscriber(self, name):
        return self._publishers[name].get_subscription_count() > 0

    def publish(self, reply):
        """Make this the current reply of its topic."""
        name = name_of(reply)
        with self._lock:
            self._messages.pop(name, None)
            if has_failed(reply):
                self.world.node.destroy_publisher(self._publishers.pop(name))
            elif not reply.get("silent"):
                publisher = self._publishers[name]
                if "outputs" in reply:
                    self._last_given[name] = publisher.msg_type(**reply["outputs"]["message"])
                message = self._last_given[name]
                self._messages[name] = functools.partial(publisher.publish, message)
                self._messages[name]()

    def _repeat_messages(self):
        with self._lock:
            for publish in self._messages.values():
                publish()


async def execute(action_type, name, handle, play, reply, has_cancel):
    outputs = reply.get("outputs", {})

    def is_cancelled():
        if "feedback" in outputs:
            handle.publish_feedback(action_type.Feedback(**outputs["feedback"]))
        return handle.is_cancel_requested

    with holding(play.goals, name):
        # A goal that is to refuse a cancel lasts until it has got one.
        await play.work(reply, is_cancelled, lambda: has_cancel() or not reply.get("refuse_cancel"))
        if stops := handle.is_cancel_requested:
            await play.work({"delay": reply.get("stop_delay", "0s")})
    if stops:
        handle.canceled()
        return action_type.Result()
    (handle.abort if has_failed(reply) else handle.succeed)()
    return action_type.Result(**outputs.get("result", {}))

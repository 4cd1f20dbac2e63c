"""Sending goals to an action endpoint."""

import threading

from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from test_msgs.action import Fibonacci

from .waiting import result, wait_until


def locked(method):
    def call(self, *arguments, **options):
        with self.turn:
            return method(self, *arguments, **options)

    return call


class Client(ActionClient):
    """Adds a lock: rclpy registers a request after sending it, and drops an earlier reply."""

    turn = threading.RLock()
    take_data = locked(ActionClient.take_data)
    send_goal_async = locked(ActionClient.send_goal_async)
    _cancel_goal_async = locked(ActionClient._cancel_goal_async)
    _get_result_async = locked(ActionClient._get_result_async)


class Goals:
    """An action client."""

    def __init__(self, world, name, kind=Fibonacci):
        self.kind, self.client, self.feedback = kind, Client(world.node, kind, name), []
        wait_until(self.client.server_is_ready, f"the action {name}")

    def send(self, **fields):
        def note(message):
            self.feedback.append(message.feedback)

        return result(self.client.send_goal_async(self.kind.Goal(**fields), note))


def ending(handle):
    reply = result(handle.get_result_async())
    names = {GoalStatus.STATUS_SUCCEEDED: "succeeded", GoalStatus.STATUS_ABORTED: "aborted"}
    return {**names, GoalStatus.STATUS_CANCELED: "canceled"}[reply.status], reply.result

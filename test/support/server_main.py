"""A robot in a process of its own, with rclpy's default executor and QoS. It prints what it does.

The action `drive` takes `order` milliseconds, or with a negative one runs until it is cancelled.
The service `work` echoes `int32_value`, and never answers a negative one.
The service `renew` replaces the action server, and forgets its goals.
"""

import contextlib
import math
import signal
import time

import rclpy
from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future
from std_srvs.srv import Empty
from test_msgs.action import Fibonacci
from test_msgs.srv import BasicTypes


def say(event):
    print(f"[{event}]", flush=True)


class Servers:
    def __init__(self, node):
        self.active = []
        self.timer = node.create_timer(0.001, self.end_goals)
        self.timer.cancel()
        self.node = node
        self.action = self.serve()
        node.create_service(Empty, "renew", self.renew)
        service = node.create_service(BasicTypes, "work", self.work)
        send = service.send_response
        service.send_response = lambda reply, to: reply.int32_value < 0 or send(reply, to)

    def serve(self):
        options = {"cancel_callback": self.cancel, "result_timeout": 10}
        return ActionServer(self.node, Fibonacci, "drive", self.drive, **options)

    def renew(self, _, reply):
        self.active.clear()
        self.action.destroy()
        self.action = self.serve()
        return reply

    def work(self, request, reply):
        say("called")
        reply.int32_value = request.int32_value
        return reply

    async def drive(self, handle):
        say("began")
        order, due = handle.request.order, Future(executor=rclpy.get_global_executor())
        self.active.append((handle, math.inf if order < 0 else time.monotonic() + order / 1e3, due))
        self.timer.reset()
        await due
        canceled = handle.is_cancel_requested
        say("canceled" if canceled else "succeeded")
        (handle.canceled if canceled else handle.succeed)()
        return Fibonacci.Result(sequence=[order])

    def cancel(self, _):
        self.timer.reset()
        return CancelResponse.ACCEPT

    def end_goals(self):
        for goal in list(self.active):
            handle, end, due = goal
            if handle.is_cancel_requested or time.monotonic() >= end:
                self.active.remove(goal)
                due.set_result(None)
        if all(end == math.inf for _, end, _ in self.active):
            self.timer.cancel()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rclpy.init()
    node = rclpy.create_node("robot")
    servers = Servers(node)
    say("serving")
    with contextlib.suppress(KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
        rclpy.spin(node)
    servers.action.destroy()
    node.destroy_node()
    rclpy.try_shutdown()

"""A stand-in action server whose goals end only when the test says so."""

import threading
import time

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from test_msgs.action import Fibonacci

from .waiting import WATCHDOG, wait_until


class Goal:
    def __init__(self, handle, action_type, executor):
        self.handle, self.request, self._type = handle, handle.request, action_type
        self.outcome = None  # "succeeded", "aborted" or "canceled"
        self.done = Future(executor=executor)

    @property
    def cancel_requested(self):
        return self.handle.is_cancel_requested or self.outcome == "canceled"

    def feedback(self, **fields):
        self.handle.publish_feedback(self._type.Feedback(**fields))

    def end(self, outcome, **fields):
        self.outcome = outcome
        self.done.set_result(self._type.Result(**fields))

    def succeed(self, **fields):
        self.end("succeeded", **fields)

    def abort(self, **fields):
        self.end("aborted", **fields)


class ActionStandIn:
    """Accepts every goal and cancel. A cancelled goal ends as soon as `may_stop` is set.

    `requests` lists the goal requests, `goals` the accepted goals, and `cancels` the goals for
    which a cancel was requested, at `cancel_times`. `accepts` and `cancellable` decide the replies.
    Clear `may_accept` to delay the replies to goals, `may_answer_cancel` to delay the replies to
    cancels, and `may_stop` to keep cancelled goals running.
    With `preempts`, a new goal aborts the earlier ones, as on Nav2's servers. `overlaps` records
    for each request whether an earlier goal was still running with no cancel requested.
    """

    def __init__(self, world, name, action_type=Fibonacci):
        self.goals, self.requests, self._type = [], [], action_type
        self.may_accept, self.may_stop = threading.Event(), threading.Event()
        self.may_accept.set()
        self.may_stop.set()
        self.preempts, self.overlaps = False, []
        self.accepts, self.cancellable, self.cancels = True, True, []
        self.cancel_times = []
        self.may_answer_cancel = threading.Event()
        self.may_answer_cancel.set()
        self._executor = world.executor
        world.on_close(self.may_answer_cancel.set)
        world.on_close(self.may_accept.set)
        self.server = ActionServer(
            world.node,
            action_type,
            name,
            self._execute,
            goal_callback=self._accept,
            cancel_callback=self._cancel,
            callback_group=ReentrantCallbackGroup(),
        )
        world.node.create_timer(0.02, self._stop_cancelled)

    def goal(self, index=0):
        """Wait for the goal with this index."""
        wait_until(lambda: len(self.goals) > index, f"goal number {index}")
        return self.goals[index]

    @property
    def outcomes(self):
        return [goal.outcome for goal in self.goals]

    def _accept(self, request):
        self.overlaps.append(any(not (it.outcome or it.cancel_requested) for it in self.goals))
        self.requests.append(request)
        self.may_accept.wait(WATCHDOG)
        return GoalResponse.ACCEPT if self.accepts else GoalResponse.REJECT

    def _cancel(self, handle):
        self.cancel_times.append(time.monotonic())
        self.cancels.append(handle.request)
        self.may_answer_cancel.wait(WATCHDOG)
        return CancelResponse.ACCEPT if self.cancellable else CancelResponse.REJECT

    async def _execute(self, handle):
        goal = Goal(handle, self._type, self._executor)
        for earlier in self.goals if self.preempts else []:
            if earlier.outcome is None:
                earlier.abort()
        self.goals.append(goal)
        outcome = await goal.done
        ends = {"succeeded": handle.succeed, "aborted": handle.abort, "canceled": handle.canceled}
        ends[goal.outcome]()
        return outcome

    def _stop_cancelled(self):
        for goal in list(self.goals):
            if goal.outcome is None and goal.cancel_requested and self.may_stop.is_set():
                goal.end("canceled")

"""Stand-ins for Nav2's servers, which record each call and give the replies of a case."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from nav2_msgs import action, srv
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_srvs.srv import Empty

from .messages import build, describe
from .trees import REPORT_SERVER, STEP_SERVER

ACTIONS = {
    "assisted_teleop": action.AssistedTeleop,
    "backup": action.BackUp,
    "compute_and_track_route": action.ComputeAndTrackRoute,
    "compute_path_through_poses": action.ComputePathThroughPoses,
    "compute_path_to_pose": action.ComputePathToPose,
    "compute_route": action.ComputeRoute,
    "dock_robot": action.DockRobot,
    "drive_on_heading": action.DriveOnHeading,
    "follow_path": action.FollowPath,
    "other_spin": action.Spin,
    "smooth_path": action.SmoothPath,
    "spin": action.Spin,
    "through_poses": action.NavigateThroughPoses,
    "to_pose": action.NavigateToPose,
    "undock_robot": action.UndockRobot,
    "wait": action.Wait,
}
SERVICES = {
    "clear_around_pose": srv.ClearCostmapAroundPose,
    "clear_around_robot": srv.ClearCostmapAroundRobot,
    "clear_entirely": srv.ClearEntireCostmap,
    "clear_except_region": srv.ClearCostmapExceptRegion,
    "is_path_valid": srv.IsPathValid,
    "relocalize": Empty,
}
# The tree talks to `Navigator` through these. Their goals are not recorded.
HELPER_ACTIONS = dict.fromkeys([STEP_SERVER, REPORT_SERVER], action.NavigateToPose)


@dataclass
class Reply:
    """`end` is `succeed`, `abort`, `reject` or `hold`. `result` is also a service's response."""

    end: str = "succeed"
    result: dict[str, Any] = field(default_factory=dict)


@dataclass
class HeldGoal:
    handle: Any
    ending: Any


class Servers:
    """As on Nav2's servers, a new goal aborts the one before it."""

    def __init__(self, world: Any) -> None:
        self.calls: list[str] = []
        self.held: dict[str, HeldGoal] = {}
        self._replies: dict[str, list[Reply]] = {}
        self._accepted: dict[str, list[Reply]] = {}
        self._executor = world.executor
        for name, kind in (ACTIONS | HELPER_ACTIONS).items():
            ActionServer(
                world.node,
                kind,
                name,
                partial(self._execute, name, kind),
                goal_callback=partial(self._accept, name),
                cancel_callback=partial(self._cancel, name),
                callback_group=ReentrantCallbackGroup(),
            )
        for name, kind in SERVICES.items():
            world.node.create_service(kind, name, partial(self._respond, name))

    def reset(self, replies: dict[str, list[dict[str, Any]]]) -> None:
        for name in list(self.held):
            self.end(name, "abort")
        self.calls = []
        self._replies = {name: [Reply(**it) for it in given] for name, given in replies.items()}
        self._replies |= {name: [Reply("hold")] for name in HELPER_ACTIONS}

    def end(self, name: str, how: str) -> None:
        """End the goal that this server holds, if any."""
        if goal := self.held.pop(name, None):
            goal.ending.set_result(how)
            self._executor.wake()

    def _take_reply(self, name: str, request: Any) -> Reply:
        if name not in HELPER_ACTIONS:
            self.calls.append(f"{name} {describe(request)}".strip())
        replies = self._replies.get(name, [Reply()])
        return replies.pop(0) if len(replies) > 1 else replies[0]

    def _respond(self, name: str, request: Any, response: Any) -> Any:
        return build(type(response), self._take_reply(name, request).result)

    def _accept(self, name: str, request: Any) -> Any:
        reply = self._take_reply(name, request)
        if reply.end == "reject":
            return GoalResponse.REJECT
        self._accepted.setdefault(name, []).append(reply)
        return GoalResponse.ACCEPT

    def _cancel(self, name: str, _handle: Any) -> Any:
        self.calls.append(f"cancel {name}")
        self.end(name, "canceled")
        return CancelResponse.ACCEPT

    async def _execute(self, name: str, kind: Any, handle: Any) -> Any:
        self.end(name, "abort")
        reply = self._accepted[name].pop(0)
        how = reply.end
        if how == "hold":
            goal = self.held[name] = HeldGoal(handle, Future(executor=self._executor))
            how = await goal.ending
        getattr(handle, how)()
        return build(kind.Result, reply.result)

"""Short forms of poses and paths for the cases, and of any message for the comparison."""

import math
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from rosidl_runtime_py import set_message_fields  # type: ignore[import-not-found, unused-ignore]

# A stamp after this second was read from a clock, so it differs from run to run.
CLOCK_STAMPS = 10**9


def pose(text: str) -> Any:
    """`x,y,yaw,z@frame`. Missing numbers are 0, and the default frame is `map`."""
    numbers, at, frame = text.partition("@")
    x, y, yaw, z, *_ = [*map(float, numbers.split(",")), 0.0, 0.0, 0.0]
    stamped = PoseStamped()
    stamped.header.frame_id = frame if at else "map"
    stamped.pose.position.x, stamped.pose.position.y, stamped.pose.position.z = x, y, z
    stamped.pose.orientation.z, stamped.pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
    return stamped


def poses(text: str) -> list[Any]:
    """Poses between spaces."""
    return [pose(it) for it in text.split()]


def path(text: str) -> Any:
    made = Path(poses=poses(text))
    made.header.frame_id = "map"
    return made


def build(kind: Any, fields: dict[str, Any]) -> Any:
    """A message. Its field `path` is given in the short form."""
    message = kind()
    set_message_fields(message, {name: it for name, it in fields.items() if name != "path"})
    if "path" in fields:
        message.path = path(fields["path"])
    return message


def fields_of(message: Any) -> dict[str, Any]:
    return {name: getattr(message, name) for name in message.get_fields_and_field_types()}


def literal(value: Any) -> str:
    """Every field in order, between `;`, as Nav2's ports take it. Floats have six decimals."""
    if isinstance(value, Time):
        return "now" if value.sec > CLOCK_STAMPS else str(value.sec * 10**9 + value.nanosec)
    if isinstance(value, float):
        return f"{round(value, 6) + 0.0:.12g}"
    if isinstance(value, list):
        return ";".join(map(literal, value))
    if hasattr(value, "get_fields_and_field_types"):
        return literal([it for it in fields_of(value).values() if it != []])
    return str(value)


def describe(request: Any) -> str:
    """The fields of a goal or a request that do not have their default value."""
    defaults = fields_of(type(request)())
    given = {name: it for name, it in fields_of(request).items() if it != defaults[name]}
    return " ".join(f"{name}={literal(it)}" for name, it in given.items())

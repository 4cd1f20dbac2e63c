"""The parts of tools/soak. They run on the harness in test/support."""

from pathlib import Path
from typing import Any

from support.world import target_folder


def release_node() -> Path:
    """The node's release binary."""
    return Path(target_folder(), "release", "bt_executor")


def require(holds: object, otherwise: str) -> None:
    """End the part as failed, unless `holds` is true."""
    if not holds:
        raise SystemExit(f"Failed: {otherwise}")


def run(node: Any, tree: str) -> None:
    """Run a tree, which must succeed and leave no goal unconfirmed."""
    reply = node.execute(tree)
    require(reply.successful and "unconfirmed" not in reply.reason, reply.reason)

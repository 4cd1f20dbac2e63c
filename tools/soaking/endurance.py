"""Long runs, over which the node's memory, threads and descriptors must level off."""

import time
from collections.abc import Callable
from typing import Any

from support import trees
from support.lifecycle import Managed
from support.server import Server, call_service, send_goal
from support.xml import WAIT, on_topic, sequence

from . import release_node, require, run

ROUNDS, WARM_UP = 20, 4
MAX_GROWTH = 0.05


def endure(node: Any, one_round: Callable[[int], None]) -> None:
    """Print what the node holds after the warm-up, and the most after any later round."""
    samples, began = [], time.monotonic()
    for number in range(ROUNDS):
        one_round(number)
        samples.append(node.process.usage)
    print(f"took {time.monotonic() - began:.0f} s")
    growths, warm = [], samples[WARM_UP - 1]
    # The kernel drops unused code from resident memory, which would hide a heap that grows.
    for what, whole in {
        "heap": "memory",
        "threads": "threads",
        "descriptors": "descriptors",
    }.items():
        most = max(sample[what] for sample in samples[WARM_UP - 1 :])
        growths.append((most - warm[what]) / warm[whole])
        share = f"{growths[-1]:+.1%} of {warm[whole]}"
        print(f"{what}: {warm[what]} after the warm-up, at most {most} ({share})")
    require(max(growths) < MAX_GROWTH, f"it did not level off: {samples}")


def lanes(count: int, turns: int, steps: str) -> str:
    """`count` branches in parallel, each of which takes `steps` that many `turns`."""
    lane = f'<Repeat num_cycles="{turns}"><Sequence>{steps}</Sequence></Repeat>'
    return f"<Parallel>{lane * count}</Parallel>"


def failing(leaf: str) -> str:
    return f"<Inverter>{leaf}</Inverter>"


def start(world: Any, body: str) -> Any:
    """A node with `body` as the tree `Round`."""
    return world.bt(trees(Round=body), program=release_node(), tick_period_ms=1)


def calls(world: Any) -> None:
    """100,000 calls, of which every tenth is never answered and times out."""
    server = Server(world)
    echo = call_service(7, response="{reply}") + '<ScriptCondition code="reply.int32_value == 7"/>'
    node = start(world, lanes(5, 100, echo * 9 + failing(call_service(-1, timeout_ms=10))))
    endure(node, lambda _: run(node, "Round"))
    print(f"{server.count('called')} calls arrived")
    require(server.count("called") == 100_000, "calls were lost or repeated")


def goals(world: Any) -> None:
    """10,000 goals. Half would run for ever, and are halted when a goal sent after them ends."""
    server = Server(world)
    pair = f'<Parallel success_count="1">{send_goal()}{send_goal(2)}</Parallel>'
    node = start(world, lanes(1, 250, pair))

    def one_round(_: int) -> None:
        run(node, "Round")
        require(server.active == 0, f"{server.active} goals were left running")

    endure(node, one_round)
    counts = {event: server.count(event) for event in ("began", "succeeded", "canceled")}
    print(f"goals: {counts}, and none left running")
    require(list(counts.values()) == [10_000, 5000, 5000], "goals were lost")


def reloads(world: Any) -> None:
    """2,000 times: change the file, reload it, and run a tree that only this version has."""
    server = Server(world)
    node = start(world, "<AlwaysSuccess/>")

    def one_round(number: int) -> None:
        for cycle in range(100 * number, 100 * (number + 1)):
            body = f"<Sequence>{call_service(cycle)}{send_goal(0)}</Sequence>"
            (world.folder / "bt_executor.xml").write_text(trees(**{f"Cycle{cycle}": body}))
            require(node.trigger("reload").success, "a reload failed")
            run(node, f"Cycle{cycle}")

    endure(node, one_round)
    counts = [server.count(event) for event in ("called", "began", "succeeded")]
    print(f"{counts[0]} calls and {counts[1]} goals arrived, and {server.active} are left running")
    require(counts == [2000] * 3, "calls or goals were lost or repeated")


def lifecycle(world: Any) -> None:
    """1,000 times: configure, activate, run a tree, deactivate and clean up.

    Each cycle creates and releases two clients, a publisher, a subscription and two endpoints,
    and halts a background tree.
    """
    server = Server(world)
    xml = trees(
        Round=sequence(call_service(7), send_goal(0)),
        Served=on_topic("Publish", "said", message="{data: 1}"),
        Monitor=f"<Parallel>{on_topic('WaitForMessage', 'heard')}{WAIT}</Parallel>",
    )
    node = world.bt(
        xml,
        program=release_node(),
        lifecycle=True,
        background_trees=["Monitor"],
        endpoints=["ask", "go"],
        ask={"type": "std_srvs/srv/Trigger", "tree": "Served"},
        go={"type": "test_msgs/action/Fibonacci", "tree": "Served"},
    )
    managed = Managed(world, node.name)

    def one_round(_: int) -> None:
        for _ in range(50):
            managed.take("configure", "activate")
            run(node, "Round")
            managed.take("deactivate", "cleanup")

    endure(node, one_round)
    counts = [server.count(event) for event in ("called", "began", "succeeded")]
    print(f"{counts[0]} calls and {counts[1]} goals arrived, and {server.active} are left running")
    require(counts == [1000] * 3, "calls or goals were lost or repeated")

"""Memcheck on the code that calls librcl: its own tests, and the node at work."""

import json
import re
import shutil
import subprocess
from typing import Any

from support import trees
from support.node import BtNode
from support.server import Server, call_service, send_goal

from . import release_node, require, run
from .endurance import failing, lanes

MEMCHECK = [
    "valgrind",
    "--error-exitcode=9",
    "--leak-check=full",
    "--show-leak-kinds=definite,indirect",
    "--errors-for-leak-kinds=definite,indirect",
    # Otherwise glibc drops its own lists of loaded libraries at exit, which then look lost.
    "--run-libc-freeres=no",
    "--num-callers=30",
    "--fair-sched=yes",
]


def unit_tests() -> str:
    """Build the library's tests, and return their binary."""
    command = ["cargo", "test", "--locked", "--lib", "--no-run", "--message-format=json"]
    built = map(json.loads, subprocess.check_output(command).splitlines())
    return str(next(one["executable"] for one in built if one.get("executable")))


def judge(what: str, process: Any) -> None:
    code = process.wait(600)
    pattern = r"(?:test result|definitely lost|indirectly lost|ERROR SUMMARY): .*"
    print(what, *re.findall(pattern, process.output), sep="\n  ")
    require(code == 0, f"{what} exited with {code}")


def check(world: Any) -> None:
    require(shutil.which("valgrind"), "valgrind is not installed")
    tests = world.spawn(*MEMCHECK, unit_tests(), "ros::rcl", "--test-threads=1")
    judge("the tests of ros/rcl", tests)
    require(re.search(r"test result: ok\. [1-9]\d* passed", tests.output), "no test of ros/rcl ran")

    server = Server(world)
    topic = 'topic_name="words" type="std_msgs/msg/String"'
    steps = f"""{call_service(1)}{failing(call_service(-1, timeout_ms=50))}
        <Parallel success_count="1">{send_goal()}{send_goal(20)}</Parallel>
        <Publish {topic} message="{{data: hello}}" qos="latched"/><WaitForMessage {topic}/>"""
    file = world.folder / "round.xml"
    file.write_text(trees(Round=lanes(1, 20, steps)))
    arguments = ["--ros-args", "-p", f"tree_paths:={file}", "-p", "server_timeout_ms:=40000"]
    node = BtNode(world, world.spawn(*MEMCHECK, release_node(), *arguments), "/bt_executor")
    for _ in range(2):
        require(node.trigger("reload").success, "a reload failed")
        run(node, "Round")
    require(server.count("canceled") and not server.active, "the halted goals were not cancelled")
    node.process.popen.terminate()
    judge("the node", node.process)

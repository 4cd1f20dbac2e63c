"""What `tools/package` makes, unpacked outside the checkout."""

import os
import re
import shutil
import subprocess

import pytest
from support import ROOT
from support.middleware import DISTRO
from support.node import BtNode

pytestmark = [
    pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="dpkg-deb is not on PATH"),
    pytest.mark.timeout(1800),
]


def run(*command):
    return subprocess.check_output(command, text=True)


def check_installation(world, name, prefix, *wrapper):
    """Run the default tree by the launch file or, with no `ros2` command, as that would."""
    parameters = prefix / "share/bt_executor/config/bt_executor.yaml"
    command = [prefix / "lib/bt_executor/bt_executor", "--ros-args", "--params-file", parameters]
    command += ["-r", f"__ns:=/{name}"]
    if shutil.which("ros2"):
        command = ["ros2", "launch", "bt_executor", "bt_executor.launch.xml", f"namespace:={name}"]
    process = world.spawn(*wrapper, *command, cwd=prefix)
    process.wait_for_output("Ready, with")
    assert BtNode(world, process, f"/{name}/bt_executor").trigger("run").message == "Hello: SUCCESS"
    assert (prefix / "share/bt_executor/launch/bt_executor.launch.xml").is_file()
    assert all(os.access(prefix / "lib/bt_executor" / it, os.X_OK) for it in ("bt", "bt_navigator"))


def test_the_node_runs_from_the_deb_and_from_the_tarball(world):
    deb, tarball = run(ROOT / "tools/package", world.folder, "--debug").splitlines()[-2:]

    place = world.folder / "with space"
    place.mkdir()
    run("tar", "-xf", tarball, "-C", place)
    [prefix] = place.iterdir()
    sourced = ["bash", "-c", 'source "$0" && exec "$@"', prefix / "setup.bash"]
    check_installation(world, "tarball", prefix, *sourced)
    other = world.spawn("env", "ROS_DISTRO=foxy", *sourced, "true")
    assert other.wait() == 1 and f"built for ROS 2 {DISTRO}" in other.output

    run("dpkg-deb", "--extract", deb, world.folder / "root")
    prefix = world.folder / "root/opt/ros" / DISTRO
    # A file beside these would replace one of ROS's own.
    assert sorted(path.name for path in prefix.iterdir()) == ["lib", "share"]
    world.overlay(prefix)
    check_installation(world, "deb", prefix)

    depends = run("dpkg-deb", "--field", deb, "Depends").strip().split(", ")
    linked = run("readelf", "-d", prefix / "lib/bt_executor/bt_executor")
    # The development prefix has Fast DDS in place of rmw_implementation.
    linked = linked.replace("rmw_fastrtps_cpp", "rmw_implementation")
    packages = set(re.findall(r"\[lib(\w+?)(?:__\w+)?\.so\]", linked))
    assert "rcl" in packages
    assert {f"ros-{DISTRO}-{name.replace('_', '-')}" for name in packages} <= set(depends)

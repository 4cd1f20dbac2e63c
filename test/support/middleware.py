"""What differs between the middlewares. The tests use the one that RMW_IMPLEMENTATION names."""

import os
import socket
from pathlib import Path

import pytest
from ament_index_python import get_package_prefix
from rclpy.utilities import get_rmw_implementation_identifier

DISTRO = os.environ["ROS_DISTRO"]
MIDDLEWARE = get_rmw_implementation_identifier()
IS_FAST_DDS, IS_ZENOH = "fastrtps" in MIDDLEWARE, "zenoh" in MIDDLEWARE

LIBRARY = "FASTRTPS" if DISTRO in ("humble", "jazzy") else "FASTDDS"
PROFILES = f"{LIBRARY}_DEFAULT_PROFILES_FILE"
LEASE_PROFILES = {
    1: "one_second_lease.xml",
    2: "../../config/short_lease.xml",
    3600: "long_lease.xml",
}
ZENOH_OVERRIDE = "ZENOH_CONFIG_OVERRIDE"

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if DISTRO == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"


def only_on_fast_dds(reason):
    return pytest.mark.skipif(not IS_FAST_DDS, reason=reason)


def count_clients(node, service):
    """Humble has no such query. On DDS, each client writes to the topic of the requests."""
    if DISTRO == "humble":
        return len(node.get_publishers_info_by_topic(f"rq{service}Request", no_mangle=True))
    return node.count_clients(service)


def only_on_dds(reason):
    return pytest.mark.skipif(IS_ZENOH, reason=reason)


def lease_setting(world, seconds):
    """`NAME=value`, which gives a process a lease of 1, 2 or 3600 seconds."""
    if IS_ZENOH:
        # It sends four keep-alives in a lease.
        lease = f"transport/link/tx/lease={seconds * 1000};transport/link/tx/keep_alive=4"
        return f"{ZENOH_OVERRIDE}={world.env[ZENOH_OVERRIDE]};{lease}"
    if IS_FAST_DDS:
        return f"{PROFILES}={Path(__file__).parent / LEASE_PROFILES[seconds]}"
    return f"CYCLONEDDS_URI=<Discovery><LeaseDuration>{seconds}s</LeaseDuration></Discovery>"


def zenoh_router():
    """The command of a router on a free loopback port, and the environment of its sessions."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoints = f'endpoints=["tcp/127.0.0.1:{probe.getsockname()[1]}"]'
    program = Path(get_package_prefix("rmw_zenoh_cpp"), "lib/rmw_zenoh_cpp/rmw_zenohd")
    command = ["env", f"{ZENOH_OVERRIDE}=listen/{endpoints}", program]
    return command, {ZENOH_OVERRIDE: f"connect/{endpoints}", "ZENOH_ROUTER_CHECK_ATTEMPTS": "0"}

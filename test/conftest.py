"""Fixtures of the end-to-end tests, which drive the built node from rclpy."""

import gc

import pytest

pytest.register_assert_rewrite("support")

from support import interfaces as test_interfaces  # noqa: E402
from support.world import LONG_TIMEOUTS, World, claim_domain  # noqa: E402


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    """Refuse a skip at import, which pytest counts as one however many tests the module has."""
    report = yield
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"{report.nodeid} skips at import. Use support.optional.requires instead."
    return report


def pytest_collection_finish(session):
    # It takes minutes, which must not count against the watchdog of one test.
    if any("interfaces" in item.fixturenames for item in session.items):
        test_interfaces.build()
    # Keeps the imported modules out of the garbage collection that each `World` begins with.
    gc.freeze()


@pytest.fixture
def world(tmp_path):
    """This test's own ROS domain and ROS_HOME. Processes started there end with the test."""
    with claim_domain() as domain, World(domain, tmp_path, LONG_TIMEOUTS) as world:
        yield world


@pytest.fixture
def interfaces(world):
    """Makes the packages in test/interfaces importable, and installed for the world's nodes."""
    world.overlay(test_interfaces.install())

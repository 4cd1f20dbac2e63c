"""Fixtures of the end-to-end tests, which drive the built node from rclpy."""

import pytest

pytest.register_assert_rewrite("support")

from support import interfaces as test_interfaces  # noqa: E402
from support.world import World, claim_domain  # noqa: E402


@pytest.fixture
def world(tmp_path):
    """A ROS domain of this test's own. Whatever is started in it is ended with the test."""
    with claim_domain() as domain, World(domain, tmp_path) as world:
        yield world


@pytest.fixture
def interfaces(world):
    """Makes the packages in test/interfaces importable, and installed for the world's nodes."""
    world.overlay(test_interfaces.install())

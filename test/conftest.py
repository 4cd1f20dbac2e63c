"""Fixtures of the end-to-end tests, which drive the built node from rclpy."""

import pytest

pytest.register_assert_rewrite("support")

from support.world import World, claim_domain  # noqa: E402


@pytest.fixture
def world(tmp_path):
    """A ROS domain of this test's own. Whatever is started in it is ended with the test."""
    with claim_domain() as domain, World(domain, tmp_path) as world:
        yield world

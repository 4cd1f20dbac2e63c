"""Waiting for something to happen, under a watchdog."""

import time

WATCHDOG = 45.0


def wait_until(condition, what="the condition", timeout=WATCHDOG):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what} after {timeout} s"
        time.sleep(0.005)
    return value


def assert_stays(condition, what, seconds=1.0):
    """Check that `condition()` holds throughout `seconds`. A slow machine cannot make this fail."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"expected {what}"
        time.sleep(0.005)


def result(future, timeout=WATCHDOG):
    """The result of an rclpy future."""
    wait_until(future.done, "a reply", timeout)
    return future.result()

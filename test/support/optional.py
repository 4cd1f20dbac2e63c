"""Python packages that only some tests need.

    pytestmark = requires("mcap")
    if is_installed("mcap"):
        from mcap.reader import make_reader

Unlike `pytest.importorskip`, this lets pytest collect the module and count each skipped test.
"""

from importlib.util import find_spec

import pytest


def is_installed(package):
    return find_spec(package) is not None


def requires(package, advice=None):
    """A mark that skips tests if `package` is missing. `advice` says how to get it."""
    reason = f"{package} is not installed" + (f"; {advice}" if advice else "")
    return pytest.mark.skipif(not is_installed(package), reason=reason)

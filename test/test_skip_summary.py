"""The count of skipped tests that tools/test prints."""

import os
import subprocess
import sys

from skip_summary import summary
from support import ROOT

CARGO = """\
     Running unittests src/lib.rs (target/debug/deps/bt_executor-1)
test slow ... ignored, takes an hour
test with_ros ... ignored, needs ROS
     Running unittests src/lib.rs (target/debug/deps/bt_executor-2)
test slow ... ignored, takes an hour
test with_ros ... ok
     Running tests/bt/main.rs (target/debug/deps/bt-3)
test slow ... ignored
test result: ok. 0 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out
"""

MODULE = """\
import pytest
from support.optional import requires
pytestmark = requires("absent_package")
def test_one(): pass
@pytest.mark.parametrize("case", [1, 2])
def test_two(case): pass
"""


def run_pytest(folder, module):
    """Run `module` with this suite's conftest.py. Returns the exit code and the JUnit XML."""
    (folder / "test_module.py").write_text(module)
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "conftest"]
    command += ["--rootdir", folder, "--junitxml", folder / "report.xml", folder]
    env = {**os.environ, "PYTEST_ADDOPTS": ""}
    code = subprocess.run(command, cwd=ROOT / "test", env=env).returncode
    return code, (folder / "report.xml").read_text()


def test_each_skipped_test_is_counted_once_with_its_reason(tmp_path):
    code, report = run_pytest(tmp_path, MODULE)
    assert code == 0
    assert summary(CARGO, report).splitlines() == [
        "Skipped tests: 5 (2 in cargo, 3 in pytest)",
        "   1 in src/lib.rs: takes an hour",
        "   1 in tests/bt/main.rs: ignored, with no reason given",
        "   3 in test_module.py: absent_package is not installed",
    ]


def test_a_skip_that_would_hide_the_tests_of_a_module_is_an_error(tmp_path):
    code, report = run_pytest(tmp_path, "import pytest\npytest.importorskip('absent_package')\n")
    assert code != 0 and "support.optional.requires" in report

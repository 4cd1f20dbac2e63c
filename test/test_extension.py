"""examples/vacuum_bt: a second package that gets the node and `bt` with its own leaves."""

import json
import shutil
import subprocess
import threading

import pytest
from std_srvs.srv import SetBool
from support import ROOT, WATCHDOG, binary, wait_until
from support.world import target_folder

EXAMPLE = ROOT / "examples" / "vacuum_bt"

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module", autouse=True)
def built():
    """Built as colcon would, with a patch. Our lock file lets it reuse our build."""
    shutil.copy(ROOT / "Cargo.lock", EXAMPLE)
    patch = f"patch.crates-io.bt_executor.path={json.dumps(str(ROOT))}"
    options = ["--target-dir", target_folder(), "--config", patch]
    options += ["--config", "profile.dev.debug=false"]
    subprocess.run(["cargo", "fmt", "--check"], cwd=EXAMPLE, check=True)
    subprocess.run(["cargo", "clippy", *options, "--", "-Dwarnings"], cwd=EXAMPLE, check=True)
    subprocess.run(["cargo", "build", *options], cwd=EXAMPLE, check=True)


def test_its_node_runs_its_leaves_and_halts_them(world):
    may_reply = threading.Event()
    world.on_close(may_reply.set)
    requests = world.serve(SetBool, "pump", lambda _: {"success": may_reply.wait(WATCHDOG)})
    node = world.bt(program="vacuum_node", tree_paths=[str(EXAMPLE / "trees")])
    assert "Liftable" in node.execute("Pick", mass=5.0).reason

    node.start()
    wait_until(lambda: requests, "the request")
    assert node.trigger("halt").success
    wait_until(lambda: not requests[-1].data, "the pump to be turned off")

    may_reply.set()
    assert node.execute("Pick").successful


def test_its_tool_knows_its_leaves():
    def run(program, *arguments):
        command = [binary(program), *arguments, EXAMPLE / "trees" / "pick.xml"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert run("bt", "check").returncode == 1
    assert "0 errors, 0 warnings" in run("vacuum_tool", "check").stdout
    assert '<Condition ID="Liftable">' in run("vacuum_tool", "model").stdout
    assert run("vacuum_tool", "run", "--mock", "Grip=RS").returncode == 0
    # The real Grip is threaded, and fails with no node. `*` leaves the other two as they are.
    assert "there is no node" in run("vacuum_tool", "run").stdout
    assert run("vacuum_tool", "run", "--mock", "*=S").returncode == 0
    assert run("vacuum_tool", "run", "--mock", "*=S", "--set", "mass=5").returncode == 1

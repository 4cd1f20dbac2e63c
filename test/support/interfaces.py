"""The interface packages of the tests and examples, built once in cargo's target folder."""

import ctypes
import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import sys

from .world import ROOT, python_folders, target_folder

PACKAGES = [
    *sorted(file.parent for file in ROOT.glob("test/interfaces/*/package.xml")),
    ROOT / "examples" / "hospital_msgs",
]


def build():
    """The install prefix. It is built again when the sources or the ROS installation differ."""
    digest = hashlib.sha256(os.environ["AMENT_PREFIX_PATH"].encode())
    for file in sorted(file for package in PACKAGES for file in package.rglob("*.*")):
        digest.update(file.name.encode() + file.read_bytes())
    folder = target_folder() / f"test-interfaces-{digest.hexdigest()[:12]}"
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            command = ["colcon", "build", "--merge-install", "--base-paths", *PACKAGES]
            subprocess.run(
                [*command, "--cmake-args", "-DBUILD_TESTING=OFF"], cwd=folder, check=True
            )
            (folder / "complete").touch()
    return folder / "install"


@functools.cache
def install():
    """Make the packages importable here, and return their prefix."""
    prefix = build()
    # First, as in the nodes, so that both use these types even where the real ones are installed.
    sys.path[:0] = map(str, python_folders(prefix))
    # It is too late to change this process's library path, but a loaded library is found by name.
    waiting = sorted(prefix.glob("lib/*.so"))
    while waiting:
        failed = [library for library in waiting if not load(library)]
        assert failed != waiting, f"cannot load {failed}"
        waiting = failed
    return prefix


def load(library):
    try:
        return ctypes.CDLL(str(library))
    except OSError:
        return None

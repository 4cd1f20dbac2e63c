"""Runs each case with both navigators, in ROS domains of their own, and compares them."""

import argparse
import contextlib
import io
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from ament_index_python import get_package_share_path
from support.world import World, claim_domain

from .cases import Case, load_cases
from .navigator import Navigator


def nav2_tags() -> set[str]:
    model = get_package_share_path("nav2_behavior_tree") / "nav2_tree_nodes.xml"
    return {node.attrib["ID"] for node in ElementTree.parse(model).iterfind("*/*[@ID]")}


def start(stack: contextlib.ExitStack, package: str, logs: Path) -> Navigator:
    folder = logs / package
    folder.mkdir()
    world = World(stack.enter_context(claim_domain()), folder, single_threaded=True)

    @stack.callback
    def close_quietly() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            world.close()

    return Navigator(world, package)


def compare(cases: list[Case], logs: Path, is_verbose: bool) -> int:
    """Print a line for each case, and return how many failed."""
    failed = 0
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        navigators = [start(stack, it, logs) for it in ("nav2_bt_navigator", "bt_executor")]
        for case in cases:
            nav2, ours = pool.map(Navigator.run, navigators, [case, case])
            faults = case.faults(nav2, ours)
            failed += bool(faults)
            print(f"{'FAILED' if faults else 'differs' if case.ours else 'same':8}{case}")
            for line in [*faults, *([f"nav2: {nav2}", f"ours: {ours}"] if is_verbose else [])]:
                print(f"    {line}")
            sys.stdout.flush()
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/compare-nav2-tags", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for `TAG: CASE`")
    parser.add_argument("--verbose", action="store_true", help="print all that was observed")
    options = parser.parse_args()
    cases = load_cases()
    if missing := nav2_tags() - {case.tag for case in cases}:
        sys.exit(f"These tags have no case: {', '.join(sorted(missing))}.")
    chosen = [case for case in cases if re.search(options.pattern, str(case))]
    if not chosen:
        parser.error("no case matches the pattern")
    logs = Path(tempfile.mkdtemp(prefix="compare-nav2-tags-"))
    print(f"If a case fails, the trees and logs stay in {logs}.", flush=True)
    failed = compare(chosen, logs, options.verbose)
    tags = len({case.tag for case in chosen})
    print(f"{len(chosen) - failed} of {len(chosen)} cases passed, for {tags} tags")
    if failed:
        sys.exit(1)
    shutil.rmtree(logs)


if __name__ == "__main__":
    main()

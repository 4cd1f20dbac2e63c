"""Prints how many tests were skipped, and why. This is the last step of tools/test.

Usage: skip_summary.py CARGO_TEST_OUTPUT PYTEST_JUNIT_XML
"""

import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def cargo_skips(output):
    """The source and the reason of each test that no `cargo test` in `output` ran."""
    source, ignored, ran = None, {}, set()
    for line in re.sub(r"\x1b\[[\d;]*m", "", output).splitlines():
        if header := re.match(r" +(?:Running (?:unittests )?(\S+)|(Doc-tests))", line):
            source = header[1] or header[2]
        elif test := re.fullmatch(r"test (.+?) \.\.\. ignored(?:, (.*))?", line):
            ignored[source, test[1]] = test[2] or "ignored, with no reason given"
        elif test := re.match(r"test (.+?) \.\.\. ", line):
            ran.add((source, test[1]))
    return [(test[0], reason) for test, reason in ignored.items() if test not in ran]


def pytest_skips(junit_xml):
    """The source and the reason of each skipped test."""
    return [
        (case.get("classname").replace(".", "/") + ".py", skipped.get("message"))
        for case in ElementTree.fromstring(junit_xml).iter("testcase")
        for skipped in case.iter("skipped")
    ]


def summary(cargo_output, junit_xml):
    in_cargo, in_pytest = cargo_skips(cargo_output), pytest_skips(junit_xml)
    skips = in_cargo + in_pytest
    lines = [f"Skipped tests: {len(skips)} ({len(in_cargo)} in cargo, {len(in_pytest)} in pytest)"]
    lines += [f"{count:4} in {source}: {why}" for (source, why), count in Counter(skips).items()]
    return "\n".join(lines)


if __name__ == "__main__":
    print(summary(*(Path(path).read_text(errors="replace") for path in sys.argv[1:])))

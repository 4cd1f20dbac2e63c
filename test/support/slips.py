"""Makes one-word slips in the shipped trees and parameter files, and asks `bt check` about each.

    tools/with-ros python3 -m support.slips 1 2 3    # in test/: the rates for these seeds

A word is any run of letters, digits and `_` that starts with a letter or `_`, outside comments.
Each occurrence is as likely as any other. A slip drops, doubles, changes or swaps letters of it.
A slip in a tag is made in its end tag too, so that the XML stays well formed.

Some words are left out of the rate, because any other word would be as right there:

- free text: a port's description, a node's `name`, a Log's `message`, a string in a script;
- names in the robot's ROS graph: of a topic, service or action, also as a port's default.
"""

import json
import os
import random
import re
import shutil
import string
import subprocess
import sys
import tempfile
from collections import namedtuple
from pathlib import Path

from . import interfaces, nav2
from .world import ROOT, binary

# Each parameter file, and the trees that it loads.
PROJECTS = {
    "config/bt_executor.yaml": ["trees/examples/*.xml"],
    "config/warehouse.yaml": ["trees/warehouse/*.xml"],
    "config/hospital.yaml": ["trees/hospital/*.xml"],
    "config/nav2.yaml": ["trees/nav2/*.xml", "config/nav2_server.xml"],
}

WORD = re.compile(r"(?<![\w&])[A-Za-z_]\w*")
NO_WORDS = {".xml": r"<!--.*?-->|<\?.*?\?>|</\w+>", ".yaml": r"#[^\n]*"}
# The first group of each pattern is left out.
FREE_TEXT = [
    r"_port [^<>]*>([^<]*)",
    r'<(?!\w+_port )\w+ name="([^"]*)"',
    r'<Log [^<>]*?message="([^"{]*)"',
    r"'([^'\n]*)'",
]
ROS_NAMES = [
    r' (?:topic|service|action)_name="([^"{]*)"',
    r'name="(?:topic|server)_name" default="([^"]*)"',
]

Word = namedtuple("Word", "project file start text why_unknowable")
Slip = namedtuple("Slip", "word wrong is_caught")


def spans(patterns, text):
    return [found.span(1) for pattern in patterns for found in re.finditer(pattern, text)]


def words_of(project, file):
    text = (ROOT / file).read_text()
    text = re.sub(NO_WORDS[file.suffix], lambda found: " " * len(found[0]), text, flags=re.S)
    left_out = {"free text": spans(FREE_TEXT, text), "ROS name": spans(ROS_NAMES, text)}
    for found in WORD.finditer(text):
        reasons = (
            reason
            for reason, places in left_out.items()
            if any(start <= found.start() < end for start, end in places)
        )
        yield Word(project, file, found.start(), found[0], next(reasons, None))


def all_words():
    return [
        word
        for project, trees in PROJECTS.items()
        for pattern in [project, *trees]
        for file in sorted(ROOT.glob(pattern))
        for word in words_of(project, file.relative_to(ROOT))
    ]


def misspell(word, dice):
    while True:
        at = dice.randrange(len(word))
        before, letter, after = word[:at], word[at], word[at + 1 :]
        wrong = before + dice.choice(
            [
                after,
                letter * 2 + after,
                dice.choice(string.ascii_lowercase) + after,
                after[:1] + letter + after[1:],
            ]
        )
        if wrong != word and WORD.fullmatch(wrong):
            return wrong


def with_slip(text, word, wrong):
    before, after = text[: word.start], text[word.start + len(word.text) :]
    if before.endswith("<"):
        depth, tags = 0, rf'<(/?){word.text}\b(?:"[^"]*"|[^"<>])*?(/?)>'
        for tag in re.finditer(tags, text[word.start - 1 :]):
            depth += -1 if tag[1] else 0 if tag[2] else 1
            if depth == 0:
                if tag[1]:
                    at = tag.start() + 1 - len(word.text)
                    after = after[:at] + wrong + after[at + len(word.text) :]
                break
    return before + wrong + after


class Installation:
    """A copy of the package's files in an ament prefix, with stand-ins for Nav2's trees."""

    def __init__(self, prefix):
        self.prefix, self.share = prefix, prefix / "share" / "bt_executor"
        for folder in ["config", "trees"]:
            shutil.copytree(ROOT / folder, self.share / folder)
        nav2.install_trees(prefix)
        (prefix / "share/ament_index/resource_index/packages/bt_executor").touch()
        built = interfaces.build()
        self.env = dict(os.environ)
        for variable, folders in [
            ("AMENT_PREFIX_PATH", f"{prefix}:{built}"),
            ("LD_LIBRARY_PATH", str(built / "lib")),
        ]:
            self.env[variable] = ":".join(filter(None, [folders, self.env.get(variable)]))
        self.findings = {project: self.check(project)[1] for project in PROJECTS}

    def check(self, project):
        """The exit code, and the errors and warnings."""
        done = subprocess.run(
            [binary("bt"), "check", "--params", self.share / project, "--deny-warnings", "--json"],
            env=self.env,
            capture_output=True,
            check=False,
        )
        findings = [it for it in json.loads(done.stdout)["findings"] if it["severity"] != "note"]
        return done.returncode, {re.sub(r" \(\d+ uses\)", "", it["message"]) for it in findings}

    def catches(self, word, wrong):
        """Whether the check fails with a finding that the right project does not have."""
        file = self.share / word.file
        right = file.read_text()
        file.write_text(with_slip(right, word, wrong))
        code, findings = self.check(word.project)
        file.write_text(right)
        return code == 1 and bool(findings - self.findings[word.project])

    def try_slips(self, seed, count=100):
        """Slips in random words, until `count` of them are in words that a checker can know."""
        dice, words, slips = random.Random(seed), all_words(), []
        while len(knowable(slips)) < count:
            word = dice.choice(words)
            wrong = misspell(word.text, dice)
            slips.append(Slip(word, wrong, self.catches(word, wrong)))
        return slips


def knowable(slips):
    return [slip for slip in slips if not slip.word.why_unknowable]


def caught(slips):
    return sum(slip.is_caught for slip in slips)


def describe(slips):
    known = knowable(slips)
    lines = [
        f"caught {caught(known)} of {len(known)}; "
        f"with the words that are left out, {caught(slips)} of {len(slips)}"
    ]
    for word, wrong, _ in (slip for slip in known if not slip.is_caught):
        line = (ROOT / word.file).read_text().count("\n", 0, word.start) + 1
        lines.append(f"  missed {word.file}:{line}: {word.text} -> {wrong}")
    return "\n".join(lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        installation = Installation(Path(folder))
        for seed in sys.argv[1:]:
            print(f"seed {seed}:", describe(installation.try_slips(int(seed))), flush=True)

"""The cases in `cases/*.yaml`, and what makes one pass."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any

import yaml

# `outcome`, `error_code`, `recoveries`, `trace` and `calls`. See `Navigator.run`.
Observation = dict[str, Any]


@dataclass
class Case:
    """A tree, and what both navigators must do with it.

    `tree` is the children of a Sequence, with the helper tags of `trees.py`.
    `replies` has a list of `servers.Reply` for each server. The last one repeats.
    `expect` must hold for both navigators. The outcome is `succeeded` unless it is given.
    `nav2` and `ours` state a difference that is kept on purpose.
    All that these two leave out must be equal, including every field of every call.
    """

    tag: str
    name: str
    tree: str
    replies: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    expect: Observation = field(default_factory=dict)
    nav2: Observation = field(default_factory=dict)
    ours: Observation = field(default_factory=dict)

    def __post_init__(self) -> None:
        if f"<{self.tag}" not in self.tree:
            raise ValueError(f"`{self}` does not use its tag")
        if self.nav2.keys() != self.ours.keys() or (self.ours and self.nav2 == self.ours):
            raise ValueError(f"`{self}` must give different values for the same keys")

    def __str__(self) -> str:
        return f"{self.tag}: {self.name}"

    def faults(self, nav2: Observation, ours: Observation) -> list[str]:
        found = []
        for side, seen, stated in ("nav2", nav2, self.nav2), ("ours", ours, self.ours):
            for key, value in {"outcome": "succeeded", **self.expect, **stated}.items():
                if seen.get(key) != value:
                    found.append(f"{key} of {side} is {seen.get(key)!r}, and not {value!r}")
        for key in sorted(nav2.keys() - self.nav2.keys()):
            if nav2[key] != ours.get(key):
                found += [f"{key} of nav2: {nav2[key]}", f"{key} of ours: {ours.get(key)}"]
        return found


def load_cases() -> list[Case]:
    """An entry's `for` lists tags, each with values for the `$names` in that entry."""
    cases = []
    for file in sorted(Path(__file__).with_name("cases").glob("*.yaml")):
        for entry in yaml.safe_load(file.read_text()):
            variants = entry.pop("for", None) or {entry.pop("tag"): {}}
            for tag, values in variants.items():
                text = Template(json.dumps(entry)).safe_substitute(values or {}, tag=tag)
                cases.append(Case(tag=tag, **json.loads(text)))
    return cases

"""Recordings of any length, written with the `mcap` package."""

import json

from mcap.writer import CompressionType, Writer

from .world import ROOT

VERSION_1 = ROOT / "tests/recordings/version_1.mcap"


def row(kind, type_id, parent, source, attributes=()):
    place = {"tree": "Count", "scope": 0, "file": 0, "line": 1, "source": source}
    names = {"type": type_id, "name": type_id, "kind": kind}
    return {**names, **place, "parent": parent, "attributes": attributes}


def write_counter(path, first, last, *, second=0, result=None):
    """Write the ticks `first` to `last` of a run that sets `n` and `pose` every 10 ms.

    The run started at `second`. Its leaf fails in tick 7, and its tag has only its first line.
    """
    nodes = [
        row("Decorator", "Loop", None, "<Loop>"),
        row("Action", "Step", 0, "<Action", [("by", "1")]),
    ]
    run = {"id": f"2026-01-01T00:00:{second:02}.000000Z", "tree": "Count", "started_ns": 0}
    state = {
        **{"seq": first, "time_ns": (first - 1) * 10**7, "phase": "running", "lost": 0},
        **{"outcome": None, "failure": None, "reasons": {}, "marks": ["running", "idle"]},
        "entries": {"0": {"n": first - 1}},
    }
    snapshot = {
        "version": 1,
        "run": {**run, "files": ["count.xml"], "nodes": nodes},
        "state": state,
    }
    with open(path, "wb") as file:
        writer = Writer(file, chunk_size=20_000, compression=CompressionType.LZ4)
        writer.start()
        snapshots, steps = (writer.register_channel(one, "json", 0) for one in ("snapshot", "step"))
        writer.add_message(snapshots, 0, json.dumps(snapshot).encode(), 0)
        for tick in range(first, last + 1):
            values = {"n": tick, "pose": {"x": tick / 7, "y": tick / 3}}
            changes = [{"write": {"scope": 0, "key": k, "value": v}} for k, v in values.items()]
            changes.append({"failure": {"node": 1, "cause": 1}} if tick == 7 else {"success": 1})
            changes.append({"idle": 1})
            if tick == last and result:
                changes.append({"end": {"result": result, "reason": "", "origin": None}})
            step = {"seq": tick + 1, "time_ns": tick * 10**7, "changes": changes}
            writer.add_message(steps, 0, json.dumps(step).encode(), 0)
        writer.finish()
    return path

"""`record_dir`, `bt log`, and the event stream on topics."""

import contextlib
import json
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import String
from std_srvs.srv import Trigger
from support import LATCHED, ROOT, binary, trees, wait_until
from support.node import BtNode
from support.optional import is_installed, requires
from support.xml import side_by_side

if is_installed("mcap"):
    from mcap.exceptions import EndOfFile
    from mcap.reader import NonSeekingReader, make_reader

pytestmark = requires("mcap", "tools/test installs it")

FETCH = (ROOT / "tests/recordings/fetch.xml").read_text()
COUNT = trees(Count='<KeepRunningUntilFailure><Script code="n += 1"/></KeepRunningUntilFailure>')


def bt_log(*arguments):
    return subprocess.run([binary("bt"), "log", *arguments], capture_output=True, text=True)


def writes(steps, key):
    changes = [change for step in steps for change in step["changes"]]
    return [one["write"]["value"] for one in changes if one.get("write", {}).get("key") == key]


def check_schema(schema, value):
    """Check that Foxglove can parse `schema`, and that `value`, unless it is absent, fits it."""
    types = {"object": dict, "array": list, "string": str, "integer": int, "number": (int, float)}
    assert isinstance(value, types[schema["type"]]) or value is ...
    if schema["type"] == "object":
        for name, field in schema["properties"].items():
            check_schema(field, ... if value is ... else value.get(name, ...))
    elif schema["type"] == "array":
        assert schema["items"]["type"] != "array"
        for item in [...] + ([] if value is ... else value):
            check_schema(schema["items"], item)


def test_each_run_is_a_file_that_the_mcap_package_and_bt_log_read(world):
    runs = world.folder / "runs"
    node = world.bt(FETCH, record_dir=str(runs), blackboard={"n": 0})
    assert not node.trigger("run").success and not node.trigger("run").success
    assert node.process.stop() == 0
    first, _ = sorted(runs.iterdir())

    with open(first, "rb") as file:
        reader = make_reader(file, validate_crcs=True)
        read = [(topic.topic, json.loads(one.data)) for _, topic, one in reader.iter_messages()]
        assert reader.get_summary().statistics.message_count == len(read)
        schemas = {one.name: json.loads(one.data) for one in reader.get_summary().schemas.values()}
    for topic, message in read:
        check_schema(schemas[f"bt_executor.{topic}"], message)
    (topic, snapshot), steps = read[0], [step for _, step in read[1:]]
    assert (topic, snapshot["version"], snapshot["run"]["tree"]) == ("snapshot", 1, "Fetch")
    assert writes(steps, "room") == ["store"]
    assert steps[-1]["changes"][-1]["end"]["result"] == "FAILURE"

    printed = bt_log(first)
    assert (printed.returncode, printed.stderr) == (0, "")
    assert "HALTED" in printed.stdout and "bt_executor.xml:17: timed out" in printed.stdout
    assert "Timeline" not in bt_log("--summary", first).stdout


def test_a_call_is_told_by_its_service_and_a_large_reply_is_summarised(world):
    world.serve(Trigger, "scan", lambda _: {"success": False, "message": "x" * 1_000_000})
    call = '<CallService service_name="scan" type="std_srvs/srv/Trigger" response="{reply}"/>'
    node = world.bt(trees(Scan=call), record_dir=str(world.folder / "runs"))
    assert not node.trigger("run").success and node.process.stop() == 0
    printed = bt_log(*(world.folder / "runs").iterdir()).stdout
    assert "FAILURE  CallService scan: " in printed and len(printed) < 20_000


def steps_on_disk(runs):
    """The steps that can be read so far from the unfinished recording in `runs`."""
    steps = []
    for path in runs.glob("*.mcap"):
        with open(path, "rb") as file, contextlib.suppress(EndOfFile, struct.error):
            for *_, message in NonSeekingReader(file).iter_messages("step", log_time_order=False):
                steps.append(json.loads(message.data))
    return steps


def test_a_recording_is_flushed_without_waiting_for_more_steps(world):
    runs = world.folder / "runs"
    count = '<Repeat num_cycles="150"><Script code="n += 1"/></Repeat>'
    xml = trees(Main=f'<Sequence>{count}<Sleep msec="600000"/></Sequence>')
    node = world.bt(xml, record_dir=str(runs), blackboard={"n": 0}, autostart=True)
    # No buffer fills up and the run does not end, so only a periodic flush writes the last step.
    wait_until(lambda: 150 in writes(steps_on_disk(runs), "n"), "the last write to reach the disk")
    node.process.stop(signal.SIGKILL)
    assert writes(steps_on_disk(runs), "n") == list(range(1, 151))


def test_a_recording_is_readable_after_a_kill_in_mid_run(world):
    runs = world.folder / "runs"
    node = world.bt(COUNT, record_dir=str(runs), blackboard={"n": 0}, autostart=True)
    wait_until(lambda: len(steps_on_disk(runs)) >= 150, "150 steps to reach the disk")
    node.process.stop(signal.SIGKILL)
    [path] = runs.iterdir()

    steps = steps_on_disk(runs)
    assert len(steps) >= 150 and writes(steps, "n") == list(range(1, len(steps) + 1))
    printed = bt_log(path)
    assert printed.returncode == 0 and "cut off" in printed.stderr
    assert f"{{n}} = {len(steps)}\n" in printed.stdout


def test_a_full_disk_is_reported_once_and_the_tree_runs_on(world):
    runs, xml = world.folder / "runs", world.folder / "count.xml"
    runs.mkdir()
    xml.write_text(COUNT)
    script = 'mount -t tmpfs -o size=16k none "$0" && exec "$@"'
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, runs]
    if subprocess.run([*small_disk, "true"]).returncode != 0:
        pytest.skip("a small disk needs a mount namespace, which this user cannot make")
    values = [f"record_dir:={runs}", f"tree_paths:={xml}", "blackboard.n:=0", "tick_period_ms:=2"]
    arguments = [word for value in values for word in ("-p", value)]
    process = world.spawn(*small_disk, binary("bt_executor"), "--ros-args", *arguments)
    node = BtNode(world, process, "/bt_executor")

    node.start()
    process.wait_for_output("No space left on device")
    node.wait_for_ticks(int(node.status["ticks"]) + 1000)
    assert node.trigger("halt").success
    node.start()
    assert process.stop() == 0
    assert process.output.count("Cannot record") == 1


def test_bt_log_names_a_file_that_it_cannot_read(tmp_path):
    for name, complaint in [("gone.mcap", "No such file"), ("tree.mcap", "not an MCAP file")]:
        (tmp_path / "tree.mcap").write_text(COUNT)
        printed = bt_log(tmp_path / name)
        assert printed.returncode == 1 and name in printed.stderr and complaint in printed.stderr


def test_bt_log_survives_huge_lengths_under_a_memory_cap(tmp_path):
    whole = (ROOT / "tests/recordings/version_1.mcap").read_bytes()
    for at in range(len(whole) - 4):
        (tmp_path / f"{at}.mcap").write_bytes(whole[:at] + b"\xff\xff\xff\x1f" + whole[at + 4 :])
    capped = ["sh", "-c", 'ulimit -v 300000 && exec "$@"', "sh", binary("bt"), "log", tmp_path]
    printed = subprocess.run(capped, capture_output=True, text=True)
    assert printed.returncode == 1 and "it is damaged" in printed.stderr
    assert "memory" not in printed.stderr and "timed out after 30 ms" in printed.stdout


def test_a_quiet_run_sends_heartbeats(world):
    beats = world.listen(String, "/bt_executor/heartbeat")
    snapshots = world.listen(String, "/bt_executor/snapshot", LATCHED)
    world.bt(trees(Main='<Sleep msec="600000"/>'), autostart=True)
    wait_until(lambda: len(beats) > 1 and snapshots, "two heartbeats")
    first, second = (json.loads(beat.data) for beat in beats[:2])
    assert first["run"] == json.loads(snapshots[0].data)["run"]["id"]
    assert first["time_ns"] < second["time_ns"]


def test_a_late_subscriber_gets_the_state_of_a_paused_run_and_then_every_step(world):
    node = world.bt(COUNT, blackboard={"n": 0}, autostart=True)
    node.wait_for_ticks(50)
    assert node.trigger("pause").success
    ticks = int(node.wait_for_status(state="paused")["ticks"])

    events = world.listen(String, "/bt_executor/events")
    snapshots = world.listen(String, "/bt_executor/snapshot", LATCHED)
    state = json.loads(wait_until(lambda: snapshots, "a snapshot")[-1].data)["state"]
    assert (state["phase"], state["marks"][0]) == ("paused", "running")
    assert state["entries"]["0"]["n"] == ticks

    assert node.trigger("resume").success
    wait_until(lambda: len(events) > 10, "events")
    counts = writes([step for one in list(events) for step in json.loads(one.data)["steps"]], "n")
    assert counts[0] > ticks and counts == list(range(counts[0], counts[0] + len(counts)))


def test_runs_side_by_side_each_reach_a_late_subscriber_and_a_file_of_their_own(world):
    runs, count = world.folder / "runs", 100
    counter = '<KeepRunningUntilFailure><Script code="n += 1"/></KeepRunningUntilFailure>'
    xml = side_by_side(trees(Count=counter, Battery='<Sleep msec="600000"/>'))
    node = world.bt(xml, record_dir=str(runs), background_trees=["Battery"], tick_period_ms=100)
    beats = world.listen(String, "/bt_executor/heartbeat")
    starts = [number * 10**6 for number in range(count)]
    for start in starts:
        node.execute_async({"tree": "Count", "blackboard.n": start})
    wait_until(lambda: beats and len(json.loads(beats[-1].data).get("others", [])) == count, "runs")

    def runs_in(messages):
        return [json.loads(one.data)["run"] for one in list(messages)]

    events = world.listen(String, "/bt_executor/events")
    snapshots = world.listen(String, "/bt_executor/snapshot", LATCHED)
    wait_until(lambda: len({run["id"] for run in runs_in(snapshots)}) == count + 1, "snapshots")
    wait_until(lambda: len(set(runs_in(events))) >= count, "the steps of every run")
    assert {run["tree"] for run in runs_in(snapshots) if run.get("background")} == {"Battery"}
    assert node.trigger("halt").success
    wait_until(lambda: bt_log("--summary", runs).stdout.count("HALTED after") == count, "the ends")

    assert len(list(runs.glob("*_Battery.background_0001.bt.mcap"))) == 1
    for path in runs.glob("*_Count_0001.bt.mcap"):
        with open(path, "rb") as file:
            read = NonSeekingReader(file).iter_messages(log_time_order=False)
            first, *steps = [json.loads(message.data) for *_, message in read]
        start, counts = first["state"]["entries"]["0"]["n"], writes(steps, "n")
        assert counts == list(range(start + 1, start + 1 + len(counts))) and counts
        starts.remove(start)
    assert starts == []


def test_a_run_that_nobody_watched_still_shows_how_it_ended(world):
    node = world.bt(FETCH, blackboard={"n": 0})
    assert not node.trigger("run").success
    snapshots = world.listen(String, "/bt_executor/snapshot", LATCHED)
    wait_until(lambda: snapshots and "FAILURE" in snapshots[-1].data, "the last snapshot")
    state = json.loads(snapshots[-1].data)["state"]
    assert "timed out" in state["outcome"]["origin"][1] and state["entries"]["0"]["room"] == "store"


def test_the_stream_of_an_idle_node_sleeps(world):
    node = world.bt(FETCH, record_dir=str(world.folder / "runs"), blackboard={"n": 0})
    world.listen(String, "/bt_executor/events")
    node.trigger("run")
    seconds = world.listen(DiagnosticArray, "/diagnostics")
    tasks = Path(f"/proc/{node.process.pid}/task").iterdir()
    [thread] = [task for task in tasks if (task / "comm").read_text() == "bt-stream\n"]

    def switches_after(count):
        wait_until(lambda: len(seconds) >= count, "a second to pass")
        return [line for line in (thread / "status").read_text().splitlines() if "ctxt" in line]

    assert switches_after(2) == switches_after(3)

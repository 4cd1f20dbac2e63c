"""A wrong set-up stops the start, with its cause and exit code 1. A right one starts."""

import codecs

import pytest
import yaml
from support import binary, trees
from support.node import BtNode
from support.xml import DRIVE, WAIT, check

TREES = trees(Main=check("place == 'Küche'"), Drive=DRIVE, Typo="<Slep/>")
OWN_LEAVES = {"program": "examples/own_leaves"}


def assert_refused(process, cause):
    assert process.wait() == 1, process.output
    errors = process.output[process.output.rindex("error: ") :]
    assert cause in errors and "Ready, with" not in process.output


def file(world, name="robot.yaml", **sections):
    """The arguments for a parameter file. `TREES` in it stands for a file of trees."""
    (world.folder / "trees.xml").write_text(TREES)
    text = yaml.safe_dump(
        {key: {"ros__parameters": values} for key, values in sections.items()},
        allow_unicode=True,
        sort_keys=False,
    )
    (world.folder / name).write_text(text.replace("TREES", str(world.folder / "trees.xml")))
    return ["--params-file", world.folder / name]


MINE = {"tree_paths": ["TREES"], "tree": "Main", "blackboard": {"place": "Küche"}}


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"bt_executor": MINE}, "for `bt_executor`, but this node is `/r1/bt_executor`"),
        ({"/r1/bt_exector": MINE}, "for `/r1/bt_exector`"),
        ({"/**": {"use_sim_time": False}, "/r2/brain": MINE}, "for `/r2/brain`"),
        ({"/**": MINE, "bt_executor": {"cancel_timeout_ms": 9000}}, "for `bt_executor`"),
        ({"amcl": {"alpha1": 0.2}}, "has no section for this node"),
        ({"/**": {"tree_path": "TREES"}}, "did you mean `tree_paths`"),
        ({"/**": {"mission_file": "TREES"}}, "give the tree files as `tree_paths`"),
        ({"/**": {**MINE, "auto_start": True}, "amcl": {"a": 1}}, "did you mean `autostart`"),
        ({"/r1/bt_executor": {**MINE, "speed": 1}}, "write `blackboard.speed`"),
    ],
)
def test_a_file_that_misses_the_node_or_a_parameter(world, sections, cause):
    assert_refused(world.launch(name="r1/bt_executor", args=file(world, **sections)), cause)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tick_period_ms": "5"}, "`tick_period_ms` must be a number"),
        ({"cancel_timeout_ms": -5}, "bt_executor.yaml`: `cancel_timeout_ms` must be a number"),
        ({"use_sim_time": 1}, "`use_sim_time` must be true or false"),
        ({"busy_policy": "wait"}, "one of reject, preempt, queue"),
        ({"groot2_port": 1667.5}, "must be an integer"),
        ({"groot2_port": 1667, "groot2_address": "robot"}, "must be an IP address"),
        ({"record_dir": "/dev/null/runs"}, "`record_dir`: cannot write"),
        ({"tree": 7}, "`tree` must be a string"),
        ({"tree": {"id": "Main"}}, "`tree` must be a string, not a map"),
        ({"tree": "Mian"}, "did you mean `Main`"),
        ({"tree": "Typo"}, "bt_executor.xml:4"),
        ({"autostart": True}, "cannot autostart"),
        ({"cancel_timeout": 9}, "did you mean `cancel_timeout_ms`"),
        ({"args": ["-p", "tree_path:=a.xml"]}, "did you mean `tree_paths`"),
        ({"blackbord": {"speed": 1}}, "did you mean `blackboard.speed`"),
        ({"blackboard": 1}, "give each entry a key"),
        ({"blackboard": {"stops": [{"x": 1}]}}, "`blackboard.stops` in"),
        ({"args": ["-p", "blackboard.stops:=[[1, 2]]"]}, "list of maps or lists"),
        ({"blackboard": {"notes": {}, "speed": 1}}, "`blackboard.notes` in"),
        ({"args": ["-p", "blackboard.rooms:=[007, 010]"]}, "010, which ROS reads as octal"),
        ({"tree_paths": [["a.xml"]]}, "list of maps or lists"),
        ({"tree_paths": []}, "no tree that can run"),
        ({"tree_paths": ["package://bt_executor/trees/examples", "gone.xml"]}, "`gone.xml`"),
        ({"dock": {"type": "std_srvs/srv/Trigger", "tree": "Main"}}, "not listed in `endpoints`"),
        ({"args": ["--params-file", "gone.yaml"]}, "cannot read the parameter file `gone.yaml`"),
        ({"args": ["--param-file", "a.yaml"]}, "does not read the argument `--param-file`"),
        ({"args": ["tree:=Main"]}, "does not read the argument `tree:=Main`"),
        ({"args": ["--", "--params-file", "a.yaml"]}, "does not read the argument"),
        ({"args": ["-p", "bt_exector:tree:=Main"]}, "settings for `bt_exector`"),
        ({**OWN_LEAVES, "limit": "high"}, "check `limit`"),
        ({**OWN_LEAVES, "domed": True}, "did you mean `doomed`"),
        ({**OWN_LEAVES, "label": []}, "check `label`"),
        ({**OWN_LEAVES, "panic_at_start": True}, "panicked: no gripper"),
    ],
)
def test_a_wrong_value_name_or_argument(world, options, cause):
    assert_refused(world.launch(TREES, **options), cause)


def test_a_list_of_maps_beside_a_repeated_key(world):
    path = world.folder / "twice.yaml"
    path.write_text("/**: {ros__parameters: {tree: A, tree: Main, blackboard: {s: [{a: 1}]}}}")
    assert_refused(world.launch(TREES, args=["--params-file", path]), "`blackboard.s` in")


def test_the_common_names_of_other_nodes_are_no_typos(world):
    node = world.bt(args=file(world, **{"/**": {**MINE, "server_timeout": 20, "free": 1}}))
    assert node.trigger("run").success


def test_an_empty_map_does_not_take_the_keys_after_it(world):
    sections = {
        "amcl": {"ünused": {}, "alpha1": 0.2},
        "planner": {},
        "/**": {"other": {}, "blackboard": {}, "tick_period_ms": 20},
        "bt_executor": MINE,
    }
    node = world.bt(args=file(world, **sections))
    assert node.get("tick_period_ms") == 20 and node.trigger("run").success


def test_paths_with_no_tree_that_can_run(world):
    assert_refused(world.launch(trees(Typo="<Slep/>")), "bt_executor.xml:2")
    (world.folder / "empty").mkdir()
    assert_refused(world.launch(tree_paths=str(world.folder / "empty")), "no tree that can run")
    assert_refused(world.spawn(binary("bt_executor"), "mission.xml"), "`mission.xml`")


@pytest.mark.parametrize("setting", [{"tree": "Typo"}, {"tree": "Drive", "name": "~/halt"}])
def test_a_failed_start_ends_in_order_while_clients_are_being_opened(world, setting):
    dock = {"type": "std_srvs/srv/Trigger", **setting}
    for _ in range(6):
        assert_refused(world.launch(TREES, endpoints=["dock"], dock=dock), "the endpoint")


def test_a_file_that_is_shared_with_other_nodes(world):
    everyone = {"robot_radius": 0.3, "server_timeout": 20, "endpoint": "x", "odd": [], "0 x": 1}
    sections = {
        "/**": {**everyone, "tick_period_ms": 20, "endpoints": []},
        "amcl": {"alpha1": 0.2},
        "lifecycle_manager": {"autostart": True},
        "/r2/brain": {"tree_paths": "TREES", "tree": "Drive"},
        "/*/brain": {"limit": 2.0, "doomed": True, "start_type_description_service": True},
        "/r1/brain": {**MINE, "busy_policy": "reject"},
    }
    others = file(world, "others.yaml", planner={"tolerance": 0.5})
    args = [*file(world, **sections), *others, "-p", "busy_policy:=preempt"]
    node = world.bt(name="r1/brain", args=args, **OWN_LEAVES)
    assert node.trigger("run").message == "Main: SUCCESS"
    values = {"tick_period_ms": 20, "doomed": True, "busy_policy": "preempt"}
    assert {name: node.get(name) for name in values} == values
    output = node.process.output
    assert "limit 2," in output and "`limit`" not in output and "`robot_radius` in" in output
    assert node.get("robot_radius") is None


def test_an_endpoint_can_be_turned_off_and_a_package_can_have_arguments(world):
    dock = {"type": "std_srvs/srv/Trigger", "tree": "Main"}
    node = world.bt(trees(Main=WAIT), endpoints=[""], dock=dock, args=["--", "--map", "a.yaml"])
    assert "its endpoint is not listed" in node.process.output
    assert "does not read `--map a.yaml`" in node.process.output


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_a_file_as_windows_saves_it(world, mark, encoding):
    _, path = args = file(world, bt_executor=MINE)
    path.write_bytes(mark + path.read_text().replace("\n", "\r\n").encode(encoding))
    node = BtNode(world, world.launch(args=args), "/bt_executor")
    assert node.trigger("run").success and node.get("blackboard.place") == "Küche"


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 7), ("utf-16-le", 1)])
def test_a_file_whose_encoding_would_be_a_guess(world, encoding, line):
    _, path = args = file(world, bt_executor=MINE)
    path.write_bytes(path.read_text().encode(encoding))
    assert_refused(world.launch(args=args), f"line {line} is not UTF-8")

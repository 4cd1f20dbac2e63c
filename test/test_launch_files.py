"""What can be checked of the launch files without ROS's `launch`. test_ros2_cli.py runs them."""

import ast
import os
import re
from xml.etree import ElementTree

import pytest
import yaml
from support import ROOT
from support.world import cargo_metadata

INSTALLED = cargo_metadata()["packages"][0]["metadata"]["ros"]
PROGRAMS = {file.stem for file in ROOT.glob("src/bin/*.rs")} | {
    os.path.basename(path) for path in INSTALLED["install_to_lib"]
}
# The attributes that each tag may have, of those that launch_xml and launch_ros know.
TAGS = {
    "launch": "",
    "arg": "name default description value",
    "let": "name value",
    "log": "if message",
    "include": "file",
    "executable": "name cmd cwd output on_exit",
    "node": "pkg exec name namespace output unless ros_args",
    "param": "name value type",
}
SUBSTITUTIONS = {"var", "if", "and", "or", "not", "equals", "find-pkg-share", "exec-in-pkg"}
SHARE = "$(find-pkg-share bt_executor)/"

each_xml_file = pytest.mark.parametrize(
    "root",
    [pytest.param(ElementTree.parse(it).getroot(), id=it.name) for it in ROOT.glob("launch/*.xml")],
)


def values(root):
    return [it for tag in root.iter() for key, it in tag.items() if key != "description"]


def is_installed(path):
    return (ROOT / path).exists() and path.split("/")[0] in INSTALLED["install_to_share"]


@each_xml_file
def test_it_has_only_known_tags_attributes_and_substitutions(root):
    for tag in root.iter():
        assert set(tag.keys()) <= set(TAGS[tag.tag].split()), tag.tag
    for value in values(root):
        assert set(re.findall(r"\$\(([\w-]+)", value)) <= SUBSTITUTIONS, value
        assert value.count("$(") == value.count("(") == value.count(")"), value
        assert value.count("'") % 2 == 0, value


@each_xml_file
def test_each_variable_is_declared_before_it_is_read(root):
    declared = set()
    for tag in root:
        read = {name for value in values(tag) for name in re.findall(r"\$\(var ([\w-]+)\)", value)}
        assert read <= declared, tag.attrib
        if tag.tag in ("arg", "let"):
            declared.add(tag.get("name"))


@each_xml_file
def test_its_files_and_programs_are_installed(root):
    for value in values(root):
        assert all(map(is_installed, re.findall(re.escape(SHARE) + r"([\w./]+)", value))), value
        assert set(re.findall(r"exec-in-pkg (\w+) bt_executor", value)) <= PROGRAMS, value
    for node in root.iter("node"):
        assert node.get("pkg") == "bt_executor" and node.get("exec") in PROGRAMS
    for script in root.iter("executable"):
        assert is_installed(
            script.get("cwd").removeprefix(SHARE) + "/" + script.get("cmd").split()[1]
        )


@each_xml_file
def test_an_included_file_of_ours_has_the_arguments_that_it_is_given(root):
    for include in (it for it in root.iter("include") if it.get("file").startswith(SHARE)):
        included = ElementTree.parse(ROOT / include.get("file").removeprefix(SHARE))
        known = {arg.get("name") for arg in included.iterfind("arg")}
        assert {arg.get("name") for arg in include} <= known


def test_each_parameter_is_the_nodes_and_is_set_from_the_argument_of_its_name(world):
    root = ElementTree.parse(ROOT / "launch/bt_executor.launch.xml")
    names = [re.search(r"unset (\w+)\)$", param.get("name"))[1] for param in root.iter("param")]
    assert [param.get("value") for param in root.iter("param")] == [f"$(var {it})" for it in names]
    shipped = yaml.safe_load((ROOT / "config/bt_executor.yaml").read_text())
    world.install_share()
    node = world.bt(**shipped["/**"]["ros__parameters"], unset="")
    assert len(names) == 6 and None not in [node.get(name) for name in names]


def test_the_files_that_a_python_launch_file_names_are_installed():
    found = []
    for file in ROOT.glob("launch/*.py"):
        code = ast.unparse(ast.parse(file.read_text()))
        assert "def generate_launch_description():" in code
        found += ["/".join(parts) for parts in re.findall(r"share / '(\w+)' / '([\w.]+)'", code)]
        assert set(re.findall(r"executable='(\w+)'", code)) <= PROGRAMS
    assert found and all(map(is_installed, found))


def test_the_installed_scripts_can_be_run():
    assert all(os.access(ROOT / path, os.X_OK) for path in INSTALLED["install_to_lib"])

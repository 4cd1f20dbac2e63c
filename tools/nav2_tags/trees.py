"""Turns a case's tree into a file that both navigators can load.

`pose(...)`, `poses(...)` and `path(...)` become literals. See `messages.py`.
The names of entries begin with `my_`. They are made unique, because Nav2 keeps its blackboard.
"""

import copy
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from . import messages

STEP_SERVER, REPORT_SERVER = "step", "report"
# `Navigator` does these, while the tree waits.
STEPS = ("Robot", "Publish", "Feedback", "Finish", "CancelGoals", "Settle")
# `{first}` is the first child, `{rest}` the others, and any other name an attribute.
HELPERS = {
    # Appends to the trace.
    "Mark": """<Script code="my_trace += '{text}'"/>""",
    # Appends S or F to the trace, for the status of its child.
    "Check": """<Fallback><Sequence>{first}<Mark text="S"/></Sequence>
                <Mark text="F"/></Fallback>""",
    # While the other children run, appends S whenever the first one turns true. Never resets it.
    "Watch": """<During><WhileDoElse>{first}<Sequence><Mark text="S"/><Forever/></Sequence>
                <Forever/></WhileDoElse>{rest}</During>""",
    # Runs the first child beside the others, and halts it when they are done.
    "During": """<Parallel success_count="1" failure_count="1">{first}
                 <Sequence>{rest}</Sequence></Parallel>""",
    # Ticks the first child again at each tick of the others.
    "Pipeline": "<PipelineSequence>{first}<Sequence>{rest}</Sequence></PipelineSequence>",
    "Forever": '<Sleep msec="600000"/>',
    "SetPose": '<GetPoseFromPath path="path({to})" pose="{entry}"/>',
    "SetPath": '<ConcatenatePaths input_path1="path({to})" output_path="{entry}"/>',
    "Detour": """<Sequence><SetPath to="{from}" entry="{{my_path}}"/><Sleep msec="200"/>
                 <SetPath to="{to}" entry="{{my_path}}"/><Sleep msec="200"/></Sequence>""",
    "ShowPose": '<ComputePathToPose goal="{pose}"/>',
    "ShowText": '<ComputePathToPose goal="pose(0)" planner_id="{text}"/>',
    "Report": f"""<NavigateToPose server_name="{REPORT_SERVER}" goal="pose(0)"
                  behavior_tree="{{{{my_trace}}}}"/>""",
}
FILE = """<root BTCPP_format="4" main_tree_to_execute="Case"><BehaviorTree ID="Case"><Sequence>
<Script code="my_trace := '>'"/><Robot/>
<Fallback><Sequence>{}</Sequence><ForceFailure><Report/></ForceFailure></Fallback><Report/>
</Sequence></BehaviorTree></root>"""


def to_text(element: Element) -> str:
    return ElementTree.tostring(element, encoding="unicode")


def check_each(child: Element, port: str, values: str) -> Element:
    """A Check of the child for each of the values in that port."""
    checks = Element("Sequence")
    for value in values.split():
        variant = copy.deepcopy(child)
        variant.set(port, value)
        SubElement(checks, "Check").append(variant)
    return checks


def expand(element: Element, steps: list[Element]) -> Element:
    if element.tag in STEPS:
        steps.append(element)
        number = f"step {len(steps) - 1}"
        return Element(
            "NavigateToPose", server_name=STEP_SERVER, goal="pose(0)", behavior_tree=number
        )
    if element.tag == "CheckEach":
        return expand(check_each(element[0], **element.attrib), steps)
    if element.tag in HELPERS:
        children = [to_text(child) for child in element]
        parts = {"first": "".join(children[:1]), "rest": "".join(children[1:]), **element.attrib}
        return expand(ElementTree.fromstring(HELPERS[element.tag].format(**parts)), steps)
    element[:] = [expand(child, steps) for child in element]
    return element


def render(tree: str, prefix: str) -> tuple[str, list[Element]]:
    """The file's text, and the steps that it asks for by their index."""
    steps: list[Element] = []
    text = to_text(expand(ElementTree.fromstring(FILE.format(tree)), steps))
    text = re.sub(
        r"\b(pose|poses|path)\((.*?)\)",
        lambda it: messages.literal(getattr(messages, it[1])(it[2])),
        text,
    )
    return re.sub(r"\bmy_", f"{prefix}_", text), steps

"""Short ways to write the XML of a test's trees."""

DRIVE = '<SendGoal action_name="drive" type="test_msgs/action/Fibonacci"/>'
WAIT = '<Sleep msec="600000"/>'


def leaf(tag, **ports):
    return f"<{tag} " + " ".join(f'{name}="{value}"' for name, value in ports.items()) + "/>"


def on_topic(tag, topic, kind="std_msgs/Int32", **ports):
    return leaf(tag, topic_name=topic, type=kind, **ports)


def check(code):
    return f'<ScriptCondition code="{code}"/>'


def sequence(*children):
    return f"<Sequence>{''.join(children)}</Sequence>"


def side_by_side(xml):
    """The trees of `xml`, holding no resources."""
    return xml.replace("<BehaviorTree ", '<BehaviorTree _resources="" ')

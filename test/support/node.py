"""A running `bt_executor` node, as its clients see it."""

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import GetParameters, SetParameters, SetParametersAtomically
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger

from .waiting import result, wait_until

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def messages(values):
    return [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]


def key_values(status):
    return {pair.key: pair.value for pair in status.values}


class BtNode:
    def __init__(self, world, process, name):
        self.world, self.process, self.name = world, process, name
        self._statuses = world.listen(DiagnosticStatus, f"{name}/status", LATCHED)

    def trigger_async(self, service):
        """Call `~/run`, `~/start`, `~/halt` or another Trigger service, and return the future."""
        return self.world.client(Trigger, f"{self.name}/{service}").call_async(Trigger.Request())

    def trigger(self, service):
        """The reply, with `success` and `message`."""
        return result(self.trigger_async(service))

    def start(self):
        reply = self.trigger("start")
        assert reply.success, reply.message

    def execute_async(self, values):
        client = self.world.client(SetParametersAtomically, f"{self.name}/execute")
        return client.call_async(SetParametersAtomically.Request(parameters=messages(values)))

    def execute(self, tree, **entries):
        """Run a tree to its end. The reply has `successful` and `reason`."""
        values = {f"blackboard.{key}": value for key, value in entries.items()}
        return result(self.execute_async({"tree": tree, **values})).result

    def set(self, name, value):
        """Set a parameter. The reply has `successful` and `reason`."""
        request = SetParameters.Request(parameters=messages({name: value}))
        return self.world.call(SetParameters, f"{self.name}/set_parameters", request).results[0]

    def get(self, name):
        request = GetParameters.Request(names=[name])
        reply = self.world.call(GetParameters, f"{self.name}/get_parameters", request)
        return parameter_value_to_python(reply.values[0])

    @property
    def statuses(self):
        """Every `~/status` received so far, as a dict."""
        return [key_values(status) for status in list(self._statuses)]

    @property
    def status(self):
        return key_values(wait_until(lambda: self._statuses, "the first status")[-1])

    def wait_for_status(self, **wanted):
        """Wait until the newest status has these values, and return it."""
        wait_until(lambda: wanted.items() <= self.status.items(), f"the status {wanted}")
        return self.status

    def wait_for_ticks(self, count):
        """Wait until the status shows at least `count` ticks. It is refreshed once a second."""
        wait_until(lambda: int(self.status["ticks"]) >= count, f"{count} ticks")

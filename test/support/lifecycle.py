"""A managed node, as a lifecycle manager sees it."""

from lifecycle_msgs.msg import Transition, TransitionEvent
from lifecycle_msgs.srv import ChangeState, GetState

from .waiting import result, wait_until


class Managed:
    def __init__(self, world, name):
        self.world, self.name = world, name
        self._events = []

    def change_async(self, label="", id=0):
        client = self.world.client(ChangeState, f"{self.name}/change_state")
        return client.call_async(ChangeState.Request(transition=Transition(id=id, label=label)))

    def change(self, label="", id=0):
        """Whether the transition succeeded."""
        return result(self.change_async(label, id)).success

    def take(self, *labels):
        """Take these transitions, which must succeed."""
        for label in labels:
            assert self.change(label), f"the transition {label} failed"

    @property
    def state(self):
        return self.world.call(GetState, f"{self.name}/get_state").current_state.label

    def listen(self):
        """Subscribe to the events, and wait until the node publishes to this subscription."""
        self._events = self.world.listen(TransitionEvent, f"{self.name}/transition_event")

        # The topic is not latched, so only an event that arrives proves that.
        def is_heard():
            self.take("configure", "cleanup")
            return self._events

        wait_until(is_heard, "an event")
        self.take("configure", "activate", "deactivate", "cleanup")
        last = ["inactive", "cleaningup", "unconfigured"]
        wait_until(lambda: "deactivating" in self.states and self.states[-3:] == last, "the events")
        self._events.clear()

    @property
    def states(self):
        """The goal state of each event since `listen`."""
        return [event.goal_state.label for event in list(self._events)]

    def events(self, count):
        """Wait for this many events."""
        wait_until(lambda: len(self._events) >= count, f"{count} events")
        return list(self._events)

"""The demo's operator, who runs one patrol to its end and halts a second one in mid-drive."""

import sys
import time
from collections.abc import Callable

import rclpy
from std_msgs.msg import String
from std_srvs.srv import Trigger

PATIENCE = 60.0


class Operator:
    def __init__(self) -> None:
        self.node = rclpy.create_node("operator", namespace="demo")
        self.heard: list[str] = []
        self.node.create_subscription(String, "activity", lambda m: self.heard.append(m.data), 100)
        self.clients = {
            name: self.node.create_client(Trigger, f"bt_executor/{name}")
            for name in ("run", "start", "halt")
        }

    def wait(self, what: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                sys.exit(f"The demo failed: it gave up waiting for {what}.")
            rclpy.spin_once(self.node, timeout_sec=0.05)

    def hear(self, words: str) -> None:
        self.wait(f"the robot to say '{words}'", lambda: any(words in said for said in self.heard))

    def call(self, name: str) -> None:
        client = self.clients[name]
        print(f"$ ros2 service call /demo/bt_executor/{name} std_srvs/srv/Trigger", flush=True)
        future = client.call_async(Trigger.Request())
        self.wait(f"the reply of ~/{name}", future.done)
        reply = future.result()
        print(f"    reply: success={reply.success}, '{reply.message}'", flush=True)
        if not reply.success:
            sys.exit("The demo failed.")

    def perform(self) -> None:
        self.wait("the node", lambda: all(one.service_is_ready() for one in self.clients.values()))
        self.wait("the robot", lambda: self.node.count_publishers("activity") > 0)
        tell("1. The tree Patrol calls the robot's services and drives it to two spots and back.")
        self.call("run")
        self.hear("beacon off")
        self.heard.clear()

        tell("2. The same patrol again. This time we halt it while the robot is driving.")
        self.call("start")
        self.hear("at 1 m")
        self.call("halt")
        self.hear("cancelled")
        self.hear("beacon off")
        tell("The halt cancelled the drive, and replied once the robot had stopped and the tree's")
        print("cleanup had turned the beacon off. The mission is trees/examples/patrol.xml.")


def tell(words: str) -> None:
    print(f"\n{words}", flush=True)


if __name__ == "__main__":
    rclpy.init()
    Operator().perform()
    rclpy.shutdown()

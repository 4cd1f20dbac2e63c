"""The corridor robot, with a lift for its camera, a battery and an emergency stop."""

import time
from typing import Any

from robot import Robot, run
from sensor_msgs.msg import BatteryState
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from test_msgs.action import Fibonacci

CHARGE_PER_METRE = 0.03
CHARGE_PER_BEAT = 0.05
SECONDS_PER_BEAT = 0.1
SECONDS_PER_CENTIMETRE = 0.005


class WarehouseRobot(Robot):
    def __init__(self) -> None:
        super().__init__("warehouse")
        self.height = 0
        # Too little for a whole round, so that the first mission has to dock.
        self.charge = 0.5
        self.charging = False
        self.metre_at_last_beat = self.metre
        self.lens_is_clean = False
        # `order` is the height in centimetres.
        self.lift_server = self.serve_motion("lift", self.lift)
        self.node.create_service(Trigger, "start_charging", self.start_charging)
        self.battery = self.node.create_publisher(BatteryState, "battery", 10)
        self.estop = self.node.create_publisher(Bool, "estop", 10)
        self.node.create_timer(SECONDS_PER_BEAT, self.beat)

    def beat(self) -> None:
        metre = self.metre
        self.charging &= metre == 0
        self.charge -= CHARGE_PER_METRE * abs(metre - self.metre_at_last_beat)
        self.charge = max(0.0, min(1.0, self.charge + CHARGE_PER_BEAT * self.charging))
        self.metre_at_last_beat = metre
        self.battery.publish(BatteryState(percentage=self.charge))
        self.estop.publish(Bool(data=False))

    def start_charging(self, *_: Any) -> Any:
        self.charging = self.metre == 0
        words = "charging" if self.charging else "there is no charger here"
        self.say(words)
        return Trigger.Response(success=self.charging, message=words)

    def take_photo(self, *_: Any) -> Any:
        if self.lens_is_clean:
            return super().take_photo()
        self.lens_is_clean = True
        self.say("the photo is blurred")
        return Trigger.Response(success=False, message="The photo is blurred.")

    def lift(self, goal: Any) -> Any:
        target = goal.request.order
        if target != self.height:
            self.say(f"moving the lift to {target} cm")
        while self.height != target:
            time.sleep(SECONDS_PER_CENTIMETRE)
            if self.is_cancelled(goal, f"the lift was stopped at {self.height} cm"):
                return Fibonacci.Result()
            self.height += 1 if target > self.height else -1
        self.say(f"  the lift is at {self.height} cm")
        goal.succeed()
        return Fibonacci.Result()


if __name__ == "__main__":
    run(WarehouseRobot)

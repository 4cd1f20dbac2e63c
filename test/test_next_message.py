"""NextMessage, against rclpy publishers."""

import signal

from std_msgs.msg import Int32
from std_srvs.srv import Trigger
from support import result, trees, wait_until
from support.middleware import only_on_fast_dds
from support.xml import check, leaf, on_topic, sequence

ORDER = leaf("CallService", service_name="order", type="std_srvs/Trigger")


def publisher_with_subscriber(world):
    orders = world.node.create_publisher(Int32, "orders", 10)
    wait_until(lambda: orders.get_subscription_count() == 1, "the subscription")
    return orders


def test_a_burst_during_the_call_before_the_leaf_is_taken_in_order(world):
    take = on_topic("NextMessage", "orders", message="{m}")
    node = world.bt(
        trees(Main=sequence(ORDER, *(take + check(f"m.data == first + {n}") for n in range(5))))
    )
    orders, numbers = publisher_with_subscriber(world), iter(range(10))

    def send_five(_):
        for _ in range(5):
            orders.publish(Int32(data=next(numbers)))
        return {"success": True}

    world.serve(Trigger, "order", send_five)
    for first in (0, 5):
        reply = node.execute("Main", first=first)
        assert reply.successful, reply.reason


def test_the_messages_that_a_run_leaves_are_counted_in_the_log(world):
    # The second message overflows a queue of one, which shows that both have arrived.
    never = on_topic("NextMessage", "orders", depth=1, _skipIf="true")
    node = world.bt(trees(Main=sequence(never, leaf("Sleep", msec=3_600_000))))
    orders = publisher_with_subscriber(world)
    node.trigger_async("run")
    node.wait_for_ticks(1)
    for number in range(2):
        orders.publish(Int32(data=number))
    node.process.wait_for_output("NextMessage is losing messages")
    assert node.trigger("halt").success
    node.process.wait_for_output("`/orders` that the run has not taken (1)")


@only_on_fast_dds("it needs a middleware that numbers messages and drops them for a frozen reader")
def test_what_the_middleware_drops_while_the_node_is_frozen_is_reported(world):
    take = on_topic("NextMessage", "orders", depth=100_000)
    rest = f'<Repeat num_cycles="-1">{take}</Repeat>'
    node = world.bt(trees(Main=sequence(take, leaf("Log", message="got the first"), rest)))
    orders = publisher_with_subscriber(world)
    running = node.trigger_async("run")
    node.wait_for_ticks(1)
    orders.publish(Int32())
    node.process.wait_for_output("got the first")
    node.process.send(signal.SIGSTOP)
    for number in range(20_000):
        orders.publish(Int32(data=number))
    node.process.send(signal.SIGCONT)
    assert "overflow: on `/orders`, the middleware lost" in result(running).message
    node.process.wait_for_output("NextMessage is losing messages")

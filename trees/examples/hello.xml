<?xml version="1.0"?>
<!-- A first tree, which needs no robot: ros2 service call /bt_executor/run std_srvs/srv/Trigger -->
<root BTCPP_format="4" main_tree_to_execute="Hello">
  <BehaviorTree ID="Hello">
    <Sequence>
      <Log message="Hello from a behavior tree."/>
      <Sleep msec="200"/>
      <Log message="Goodbye."/>
    </Sequence>
  </BehaviorTree>
</root>

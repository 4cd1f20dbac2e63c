<?xml version="1.0"?>
<!-- The warehouse robot's own tags. The mock robot uses an action type that every ROS 2 installation has. -->
<root BTCPP_format="4">
  <!-- The robot never drives with its lift up, wherever an interruption left it. -->
  <BehaviorTree ID="Travel">
    <Sequence>
      <MoveLift height="0"/>
      <RetryUntilSuccessful num_attempts="3">
        <SendGoal action_name="drive" type="test_msgs/action/Fibonacci" goal="{order: {metre}}"/>
      </RetryUntilSuccessful>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="MoveLift">
    <SendGoal action_name="lift" type="test_msgs/action/Fibonacci" goal="{order: {height}}" timeout_ms="30000"/>
  </BehaviorTree>

  <!-- `latch_if` catches a button press that ends before the next tick. A silent topic also stops the robot. -->
  <BehaviorTree ID="MayMove">
    <Sequence>
      <ReadTopic topic_name="estop" type="std_msgs/msg/Bool" message="{estop}" latch_if="estop.data" max_age_ms="2000"/>
      <ScriptCondition name="the emergency stop is released" code="!estop.data"/>
    </Sequence>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="Travel">
      <input_port name="metre">Where to stop, in metres along the aisle</input_port>
    </SubTree>
    <SubTree ID="MoveLift">
      <input_port name="height">In centimetres</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

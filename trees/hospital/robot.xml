<?xml version="1.0"?>
<!-- The hospital robot's own tags. -->
<root BTCPP_format="4">
  <BehaviorTree ID="GoTo">
    <Sequence>
      <Script code="target := pose(place.x, place.y, place.yaw, 'map')"/>
      <Drive pose="{target}"/>
    </Sequence>
  </BehaviorTree>

  <!-- A cleanup can fail, so each drive first makes sure that the lift is down. -->
  <BehaviorTree ID="Drive">
    <Sequence>
      <LowerLift/>
      <RetryUntilSuccessful num_attempts="3">
        <SendGoal action_name="navigate_to_pose" type="hospital_msgs/action/NavigateToPose" goal="{pose: {pose}}"/>
      </RetryUntilSuccessful>
    </Sequence>
  </BehaviorTree>

  <!-- Runs its child with the lift up. If that fails or is halted, the cleanup lowers the lift. -->
  <BehaviorTree ID="WithLiftAt" _cleanup="LowerLift">
    <Sequence>
      <SendGoal action_name="lift" type="hospital_msgs/action/MoveLift" goal="{height: {height}}" timeout_ms="30000"/>
      <Child/>
      <LowerLift/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="LowerLift">
    <SendGoal action_name="lift" type="hospital_msgs/action/MoveLift" goal="{height: 0}" timeout_ms="30000"/>
  </BehaviorTree>

  <!-- A tag reader on the tray publishes the label of what lies there. -->
  <BehaviorTree ID="WaitForTray">
    <WaitForMessage topic_name="tray" type="std_msgs/msg/String" until="data == item" timeout_ms="300000"/>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="GoTo">
      <input_port name="place">A place of the site file, with x, y and yaw</input_port>
    </SubTree>
    <SubTree ID="Drive">
      <input_port name="pose" type="geometry_msgs/msg/PoseStamped"/>
    </SubTree>
    <Decorator ID="WithLiftAt">
      <input_port name="height">In metres</input_port>
    </Decorator>
    <SubTree ID="WaitForTray">
      <input_port name="item">The label to wait for, or `nothing`</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

<?xml version="1.0"?>
<!-- The mission of tools/demo. Its robot is demo/robot.py, which drives along a corridor. -->
<root BTCPP_format="4">
  <!-- If a run ends in anything but SUCCESS, the cleanup tree still turns the beacon off. -->
  <BehaviorTree ID="Patrol" _cleanup="BeaconOff">
    <Sequence>
      <CallService service_name="beacon" type="std_srvs/srv/SetBool" request="{data: true}"/>
      <Inspect at="4"/>
      <Inspect at="7"/>
      <DriveTo metre="0"/>
      <BeaconOff/>
    </Sequence>
  </BehaviorTree>

  <!-- A tree's ID can be used as a tag. The tag's attributes set the tree's blackboard entries. -->
  <BehaviorTree ID="Inspect">
    <Sequence>
      <DriveTo metre="{at}"/>
      <RetryUntilSuccessful num_attempts="3">
        <CallService service_name="take_photo" type="std_srvs/srv/Trigger" response="{photo}"/>
      </RetryUntilSuccessful>
      <Log message="{photo.message}"/>
    </Sequence>
  </BehaviorTree>

  <!-- The mock robot uses an action type that every ROS 2 installation has. Name your robot's own type here. -->
  <BehaviorTree ID="DriveTo">
    <SendGoal action_name="drive" type="test_msgs/action/Fibonacci" goal="{order: {metre}}" feedback="{progress}"/>
  </BehaviorTree>

  <BehaviorTree ID="BeaconOff">
    <CallService service_name="beacon" type="std_srvs/srv/SetBool" request="{data: false}"/>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="Inspect">
      <input_port name="at">Where to take the photo, in metres along the corridor</input_port>
    </SubTree>
    <SubTree ID="DriveTo">
      <input_port name="metre">Where to stop, in metres along the corridor</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

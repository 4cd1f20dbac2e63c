<?xml version="1.0"?>
<!-- Nav2's tags for the behavior server. See docs/nav2-tags.md. -->
<root BTCPP_format="4" _library="true">
  <BehaviorTree ID="Spin">
    <Nav2Once is_new="{_was_idle}">
      <Sequence>
        <Nav2CountRecovery _skipIf="!is_recovery"/>
        <Nav2Motion _autoremap="true" amount="{spin_dist}" progress="{last_feedback.angular_distance_traveled}">
          <Nav2Goal _autoremap="true">
            <SendGoal action_name="{server_name}" type="nav2_msgs/action/Spin" result="{result}" error="{error}"
                      goal="{target_yaw: {rest}, time_allowance: {time_allowance},
                             disable_collision_checks?: {disable_collision_checks}}"
                      feedback="{last_feedback}" on_pause="{policy}"/>
          </Nav2Goal>
        </Nav2Motion>
      </Sequence>
    </Nav2Once>
  </BehaviorTree>

  <BehaviorTree ID="BackUp">
    <Nav2Once is_new="{_was_idle}">
      <Sequence>
        <Nav2CountRecovery/>
        <Nav2Motion _autoremap="true" amount="{backup_dist}" progress="{last_feedback.distance_traveled}">
          <Nav2Goal _autoremap="true">
            <SendGoal action_name="{server_name}" type="nav2_msgs/action/BackUp" result="{result}" error="{error}"
                      goal="{target: {x: {rest}}, speed: {backup_speed}, time_allowance: {time_allowance},
                             disable_collision_checks?: {disable_collision_checks}}"
                      feedback="{last_feedback}" on_pause="{policy}"/>
          </Nav2Goal>
        </Nav2Motion>
      </Sequence>
    </Nav2Once>
  </BehaviorTree>

  <BehaviorTree ID="DriveOnHeading">
    <Nav2Once is_new="{_was_idle}">
      <Nav2Motion _autoremap="true" amount="{dist_to_travel}" progress="{last_feedback.distance_traveled}">
        <Nav2Goal _autoremap="true">
          <SendGoal action_name="{server_name}" type="nav2_msgs/action/DriveOnHeading" result="{result}" error="{error}"
                    goal="{target: {x: {rest}}, speed: {speed}, time_allowance: {time_allowance},
                           disable_collision_checks?: {disable_collision_checks}}"
                    feedback="{last_feedback}" on_pause="{policy}"/>
        </Nav2Goal>
      </Nav2Motion>
    </Nav2Once>
  </BehaviorTree>

  <BehaviorTree ID="Wait">
    <Nav2Once is_new="{_was_idle}">
      <Sequence>
        <Nav2CountRecovery/>
        <Script code="seconds := abs(wait_duration)"/>
        <Nav2Goal _autoremap="true">
          <SendGoal action_name="{server_name}" type="nav2_msgs/action/Wait" result="{result}" error="{error}"
                    goal="{time: {seconds}}"/>
        </Nav2Goal>
      </Sequence>
    </Nav2Once>
  </BehaviorTree>

  <BehaviorTree ID="AssistedTeleop">
    <Nav2Once is_new="{_was_idle}">
      <Sequence>
        <Nav2CountRecovery _skipIf="!is_recovery"/>
        <Fallback>
          <Nav2Goal _autoremap="true">
            <SendGoal action_name="{server_name}" type="nav2_msgs/action/AssistedTeleop" result="{result}" error="{error}"
                      goal="{time_allowance: {time_allowance}}"/>
          </Nav2Goal>
          <AlwaysSuccess _skipIf="is_recovery || error != 'aborted'"/>
        </Fallback>
      </Sequence>
    </Nav2Once>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="Spin">
      <input_port name="spin_dist" default="1.57">In radians</input_port>
      <input_port name="is_recovery" default="true">Whether it counts as a recovery</input_port>
      <input_port name="time_allowance" default="10.0">In seconds</input_port>
      <input_port name="disable_collision_checks" default=""/>
      <input_port name="on_pause" default="continue">continue makes the rest of the motion after a pause; or resend, fail or finish</input_port>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="spin"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="BackUp">
      <input_port name="backup_dist" default="0.15">In metres</input_port>
      <input_port name="backup_speed" default="0.025">In metres a second</input_port>
      <input_port name="time_allowance" default="10.0">In seconds</input_port>
      <input_port name="disable_collision_checks" default=""/>
      <input_port name="on_pause" default="continue">continue makes the rest of the motion after a pause; or resend, fail or finish</input_port>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="backup"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="DriveOnHeading">
      <input_port name="dist_to_travel" default="0.15">In metres</input_port>
      <input_port name="speed" default="0.025">In metres a second</input_port>
      <input_port name="time_allowance" default="10.0">In seconds</input_port>
      <input_port name="disable_collision_checks" default=""/>
      <input_port name="on_pause" default="continue">continue makes the rest of the motion after a pause; or resend, fail or finish</input_port>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="drive_on_heading"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="Wait">
      <input_port name="wait_duration" default="1.0">In seconds</input_port>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="wait"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="AssistedTeleop">
      <input_port name="time_allowance" default="10.0">In seconds</input_port>
      <input_port name="is_recovery" default="false">Whether it counts as a recovery, and fails if it is aborted</input_port>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="assisted_teleop"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

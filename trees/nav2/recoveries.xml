<?xml version="1.0"?>
<!-- Nav2's tags for recovery behaviors. See docs/nav2.md. -->
<root BTCPP_format="4">
  <BehaviorTree ID="Spin">
    <Sequence>
      <Nav2CountRecovery _skipIf="!is_recovery"/>
      <SendGoal action_name="{server_name}" type="nav2_msgs/action/Spin" on_pause="{on_pause}"
                goal="{target_yaw: {spin_dist}, time_allowance: {time_allowance}}"
                result="{result}" _post="error_code_id := result.error_code" _onHalted="error_code_id := 0"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="BackUp">
    <Sequence>
      <Nav2CountRecovery/>
      <SendGoal action_name="{server_name}" type="nav2_msgs/action/BackUp" on_pause="{on_pause}"
                goal="{target: {x: {backup_dist}}, speed: {backup_speed}, time_allowance: {time_allowance}}"
                result="{result}" _post="error_code_id := result.error_code" _onHalted="error_code_id := 0"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Wait">
    <Sequence>
      <Nav2CountRecovery/>
      <Script code="seconds := abs(wait_duration)"/>
      <SendGoal action_name="{server_name}" type="nav2_msgs/action/Wait" goal="{time: {seconds}}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="ClearEntireCostmap">
    <Sequence>
      <Nav2CountRecovery/>
      <CallService service_name="{service_name}" type="nav2_msgs/srv/ClearEntireCostmap"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Nav2CountRecovery">
    <Script code="@number_recoveries := isset(@number_recoveries) ? @number_recoveries + 1 : 1"/>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="Spin">
      <input_port name="spin_dist" default="1.57">In radians</input_port>
      <input_port name="time_allowance" default="10.0">In seconds</input_port>
      <input_port name="is_recovery" default="true">Whether it counts as a recovery</input_port>
      <output_port name="error_code_id"/>
      <input_port name="on_pause" default="resend">resend repeats the whole motion after a pause; or fail, or finish</input_port>
      <input_port name="server_name" default="spin"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="BackUp">
      <input_port name="backup_dist" default="0.15">In metres</input_port>
      <input_port name="backup_speed" default="0.025">In metres a second</input_port>
      <input_port name="time_allowance" default="10.0">In seconds</input_port>
      <output_port name="error_code_id"/>
      <input_port name="on_pause" default="resend">resend repeats the whole motion after a pause; or fail, or finish</input_port>
      <input_port name="server_name" default="backup"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="Wait">
      <input_port name="wait_duration" default="1.0">In seconds</input_port>
      <input_port name="server_name" default="wait"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ClearEntireCostmap">
      <input_port name="service_name"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

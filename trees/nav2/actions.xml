<?xml version="1.0"?>
<!-- What the tags that send a goal have in common, and the tags that cancel goals. See docs/nav2-tags.md. -->
<root BTCPP_format="4" _library="true">
  <!-- Its child is a SendGoal. It sets the error ports, and keeps each server's last error in the main tree.
       A goal that a Cancel tag of this run has cancelled counts as a success. That test runs after every goal, and
       the ports are written again, because what dates from before an update of the request makes the tree run again. -->
  <BehaviorTree ID="Nav2Goal">
    <Sequence>
      <Script code="began := now(); error_code_id := 0; error_msg := ''"/>
      <Script code="@nav2_errors := !isset(@nav2_errors) ? {}
                                    : contains(@nav2_errors, server_name) ? remove_at(@nav2_errors, server_name) : @nav2_errors"/>
      <TryCatch _onSuccess="error_code_id := 0; error_msg := ''" _onHalted="error_code_id := 0; error_msg := ''">
        <Fallback>
          <ForceFailure><Child/></ForceFailure>
          <AlwaysSuccess _skipIf="error != '' &amp;&amp; (error != 'canceled' || !isset(@nav2_canceled)
                                  || !contains(@nav2_canceled, server_name) || @nav2_canceled[server_name] &lt; began)"/>
        </Fallback>
        <Sequence>
          <Script code="error_code_id := isset(result.error_code) ? result.error_code : 0"/>
          <Nav2ErrorName code="{error_code_id}" text="{code_text}"/>
          <Script code="told := isset(result.error_msg) ? result.error_msg : '';
                        error_msg := told == '' ? error .. code_text : told;
                        @nav2_errors[server_name] := error .. code_text .. (told == '' ? '' : ': ' .. told)"/>
        </Sequence>
      </TryCatch>
    </Sequence>
  </BehaviorTree>

  <!-- Its child is the body of a tag. Until the tag is reset, it repeats its status and sends no new goal, as in a PipelineSequence. -->
  <BehaviorTree ID="Nav2Once">
    <Sequence>
      <!-- Each entry has one writer. With two, its value would rest on the request, and an update would make the tree run again. -->
      <Script code="turn := isset(turn) ? turn + is_new : 0"/>
      <Child _successIf="isset(succeeded_in) &amp;&amp; succeeded_in == turn" _failureIf="isset(failed_in) &amp;&amp; failed_in == turn"
             _onSuccess="succeeded_in := turn" _onFailure="failed_in := turn"/>
    </Sequence>
  </BehaviorTree>

  <!-- Before Kilted, most servers give a code and no message. -->
  <BehaviorTree ID="Nav2ErrorName">
    <Script code="names := {'101': 'INVALID_CONTROLLER', '102': 'TF_ERROR', '103': 'INVALID_PATH', '104': 'PATIENCE_EXCEEDED',
                            '105': 'FAILED_TO_MAKE_PROGRESS', '106': 'NO_VALID_CONTROL', '107': 'CONTROLLER_TIMED_OUT',
                            '201': 'INVALID_PLANNER', '202': 'TF_ERROR', '203': 'START_OUTSIDE_MAP', '204': 'GOAL_OUTSIDE_MAP',
                            '205': 'START_OCCUPIED', '206': 'GOAL_OCCUPIED', '207': 'TIMEOUT', '208': 'NO_VALID_PATH',
                            '301': 'INVALID_PLANNER', '302': 'TF_ERROR', '303': 'START_OUTSIDE_MAP', '304': 'GOAL_OUTSIDE_MAP',
                            '305': 'START_OCCUPIED', '306': 'GOAL_OCCUPIED', '307': 'TIMEOUT', '308': 'NO_VALID_PATH',
                            '309': 'NO_VIAPOINTS_GIVEN', '401': 'TF_ERROR', '402': 'NO_VALID_GRAPH',
                            '403': 'INDETERMINANT_NODES_ON_GRAPH', '404': 'TIMEOUT', '405': 'NO_VALID_ROUTE',
                            '406': 'OPERATION_FAILED', '407': 'INVALID_EDGE_SCORER_USE', '501': 'INVALID_SMOOTHER', '502': 'TIMEOUT',
                            '503': 'SMOOTHED_PATH_IN_COLLISION', '504': 'FAILED_TO_SMOOTH_PATH', '505': 'INVALID_PATH',
                            '701': 'TIMEOUT', '702': 'TF_ERROR', '703': 'COLLISION_AHEAD',
                            '711': 'TIMEOUT', '712': 'TF_ERROR', '713': 'INVALID_INPUT', '714': 'COLLISION_AHEAD',
                            '721': 'TIMEOUT', '722': 'TF_ERROR', '723': 'COLLISION_AHEAD', '724': 'INVALID_INPUT',
                            '731': 'TIMEOUT', '732': 'TF_ERROR'};
                  text := code == 0 ? '' : f' with code {code}' .. (contains(names, str(code)) ? f' ({names[code]})' : '')"/>
  </BehaviorTree>

  <!-- Its child moves the robot by `rest`. After a pause, that is what the last feedback left. Nav2 refuses a distance of 0. -->
  <BehaviorTree ID="Nav2Motion">
    <RecoveryNode number_of_retries="-1">
      <Sequence>
        <Script code="done := on_pause != 'continue' || !isset(error) || error != 'paused' ? 0 : done + (isset(progress) ? abs(progress) : 0);
                      rest := done == 0 ? amount : sign(amount) * max(0.001, abs(amount) - done);
                      policy := on_pause == 'continue' ? 'fail' : on_pause"/>
        <Child/>
      </Sequence>
      <AlwaysSuccess _skipIf="on_pause != 'continue' || error != 'paused'"/>
    </RecoveryNode>
  </BehaviorTree>

  <BehaviorTree ID="Nav2CountRecovery">
    <Script code="@number_recoveries := isset(@number_recoveries) ? @number_recoveries + 1 : 1"/>
  </BehaviorTree>

  <!-- Cancels every client's goals, except those of the last 10 ms. -->
  <BehaviorTree ID="Nav2Cancel">
    <Sequence>
      <Script code="@nav2_canceled := {}" _skipIf="isset(@nav2_canceled)"/>
      <Script code="@nav2_canceled[server_name] := now(); before := max(0, now() - 0.01); service := server_name .. '/_action/cancel_goal'"/>
      <CallService service_name="{service}" type="action_msgs/srv/CancelGoal" request="{goal_info: {stamp: {before}}}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="CancelAssistedTeleop">
    <Nav2Cancel server_name="{server_name}"/>
  </BehaviorTree>

  <BehaviorTree ID="CancelBackUp">
    <Nav2Cancel server_name="{server_name}"/>
  </BehaviorTree>

  <BehaviorTree ID="CancelComputeAndTrackRoute">
    <Nav2Cancel server_name="{server_name}"/>
  </BehaviorTree>

  <BehaviorTree ID="CancelControl">
    <Nav2Cancel server_name="{server_name}"/>
  </BehaviorTree>

  <BehaviorTree ID="CancelDriveOnHeading">
    <Nav2Cancel server_name="{server_name}"/>
  </BehaviorTree>

  <BehaviorTree ID="CancelFollowObject">
    <Nav2Cancel server_name="{server_name}"/>
  </BehaviorTree>

  <BehaviorTree ID="CancelSpin">
    <Nav2Cancel server_name="{server_name}"/>
  </BehaviorTree>

  <BehaviorTree ID="CancelWait">
    <Nav2Cancel server_name="{server_name}"/>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="Nav2Goal">
      <input_port name="server_name"/>
      <input_port name="result"/>
      <input_port name="error"/>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
    </SubTree>
    <SubTree ID="Nav2Once">
      <input_port name="is_new">The tag's _was_idle</input_port>
    </SubTree>
    <SubTree ID="Nav2ErrorName">
      <input_port name="code"/>
      <output_port name="text"/>
    </SubTree>
    <SubTree ID="Nav2Motion">
      <input_port name="amount"/>
      <input_port name="on_pause"/>
      <input_port name="error"/>
      <input_port name="progress">How far the last goal got</input_port>
      <output_port name="rest"/>
      <output_port name="policy"/>
    </SubTree>
    <SubTree ID="Nav2Cancel">
      <input_port name="server_name"/>
    </SubTree>
    <SubTree ID="CancelAssistedTeleop">
      <input_port name="server_name" default="assisted_teleop"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="CancelBackUp">
      <input_port name="server_name" default="backup"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="CancelComputeAndTrackRoute">
      <input_port name="server_name" default="compute_and_track_route"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="CancelControl">
      <input_port name="server_name" default="follow_path"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="CancelDriveOnHeading">
      <input_port name="server_name" default="drive_on_heading"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="CancelFollowObject">
      <input_port name="server_name" default="follow_object"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="CancelSpin">
      <input_port name="server_name" default="spin"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="CancelWait">
      <input_port name="server_name" default="wait"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

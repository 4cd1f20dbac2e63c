<?xml version="1.0"?>
<!-- Nav2's tags for planning and driving. See docs/nav2.md. -->
<root BTCPP_format="4">
  <BehaviorTree ID="NavigateToPose">
    <SendGoal action_name="{server_name}" type="nav2_msgs/action/NavigateToPose"
              goal="{pose: {goal}, behavior_tree: {behavior_tree}}"
              result="{result}" _post="error_code_id := result.error_code" _onHalted="error_code_id := 0"/>
  </BehaviorTree>

  <!-- Planning does not move the robot, so it does not wait for a halted goal to end. A failed plan has an empty path. -->
  <BehaviorTree ID="ComputePathToPose">
    <Sequence>
      <Script code="from_start := isset(start) &amp;&amp; use_start"/>
      <SendGoal action_name="{server_name}" type="nav2_msgs/action/ComputePathToPose" wait_for_cancel="false"
                goal="{goal: {goal}, start: {start}, use_start: {from_start}, planner_id: {planner_id}}"
                result="{result}" error="{@compute_path_error}"
                _post="path := result.path; error_code_id := result.error_code" _onHalted="error_code_id := 0"/>
    </Sequence>
  </BehaviorTree>

  <!-- A new path is sent without stopping the robot. After a failed replan, the robot follows the last good path. -->
  <BehaviorTree ID="FollowPath">
    <Sequence>
      <Script code="followed := path"/>
      <ReactiveSequence>
        <SkipUnlessUpdated entry="path">
          <Script code="followed := path" _skipIf="len(path.poses) == 0"/>
        </SkipUnlessUpdated>
        <SendGoal action_name="{server_name}" type="nav2_msgs/action/FollowPath" resend_on_change="true"
                  goal="{path: {followed}, controller_id: {controller_id},
                         goal_checker_id: {goal_checker_id}, progress_checker_id: {progress_checker_id}}"
                  feedback="{@follow_path_feedback}" result="{result}" error="{@follow_path_error}"
                  _post="error_code_id := result.error_code" _onHalted="error_code_id := 0"/>
      </ReactiveSequence>
    </Sequence>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="NavigateToPose">
      <input_port name="goal">Where to go, as a PoseStamped</input_port>
      <input_port name="behavior_tree" default="">The server's tree file</input_port>
      <output_port name="error_code_id"/>
      <input_port name="server_name" default="navigate_to_pose"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ComputePathToPose">
      <input_port name="goal">Where the path ends, as a PoseStamped</input_port>
      <input_port name="start" default="">Where it begins; by default, at the robot</input_port>
      <input_port name="use_start" default="true">With false, start is ignored</input_port>
      <input_port name="planner_id" default=""/>
      <output_port name="path"/>
      <output_port name="error_code_id"/>
      <input_port name="server_name" default="compute_path_to_pose"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="FollowPath">
      <input_port name="path"/>
      <input_port name="controller_id" default=""/>
      <input_port name="goal_checker_id" default=""/>
      <input_port name="progress_checker_id" default=""/>
      <output_port name="error_code_id"/>
      <input_port name="server_name" default="follow_path"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

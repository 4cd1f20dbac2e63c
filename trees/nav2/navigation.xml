<?xml version="1.0"?>
<!-- Nav2's tags for planning and driving. See docs/nav2-tags.md. -->
<root BTCPP_format="4" _library="true">
  <BehaviorTree ID="NavigateToPose">
    <Nav2Once is_new="{_was_idle}">
      <Nav2Goal _autoremap="true">
        <SendGoal action_name="{server_name}" type="nav2_msgs/action/NavigateToPose" result="{result}" error="{error}"
                  goal="{pose: {goal}, behavior_tree: {behavior_tree}}"/>
      </Nav2Goal>
    </Nav2Once>
  </BehaviorTree>

  <BehaviorTree ID="NavigateThroughPoses">
    <Nav2Once is_new="{_was_idle}">
      <Nav2Goal _autoremap="true">
        <SendGoal action_name="{server_name}" type="nav2_msgs/action/NavigateThroughPoses" result="{result}" error="{error}"
                  goal="{poses: {goals}, behavior_tree: {behavior_tree}}"/>
      </Nav2Goal>
    </Nav2Once>
  </BehaviorTree>

  <!-- Its child is the SendGoal of a planner. A failed or halted plan leaves an empty path, so that the path to an old goal
       is not taken as valid. One script serves all outcomes: one that first ran after an update would make the tree run again. -->
  <BehaviorTree ID="Nav2Plan">
    <Nav2Goal _autoremap="true">
      <TryCatch catch_on_halt="true">
        <SetMessage type="nav_msgs/msg/Path" message="{poses: []}" output="{no_path}"/>
        <ForceFailure><Child/></ForceFailure>
        <Script code="path := error == '' &amp;&amp; isset(result.path) ? result.path : no_path; @compute_path_error := error"/>
      </TryCatch>
    </Nav2Goal>
  </BehaviorTree>

  <!-- Planning does not move the robot, so it does not wait for a halted goal to end. -->
  <BehaviorTree ID="ComputePathToPose">
    <Nav2Once is_new="{_was_idle}">
      <Sequence>
        <Script code="from_start := isset(start) &amp;&amp; use_start; from := from_start ? start : {}; planner := isset(planner_id) ? planner_id : ''"/>
        <Nav2Plan _autoremap="true">
          <SendGoal action_name="{server_name}" type="nav2_msgs/action/ComputePathToPose" result="{result}" error="{error}"
                    goal="{goal: {goal}, start: {from}, use_start: {from_start}, planner_id: {planner}, viapoints?: {viapoints}}"
                    wait_for_cancel="false"/>
        </Nav2Plan>
      </Sequence>
    </Nav2Once>
  </BehaviorTree>

  <BehaviorTree ID="ComputePathThroughPoses">
    <Nav2Once is_new="{_was_idle}">
      <Sequence>
        <Script code="from_start := isset(start); from := from_start ? start : {}; planner := isset(planner_id) ? planner_id : '';
                      last_reached_index := -1"/>
        <Nav2Plan _autoremap="true">
          <SendGoal action_name="{server_name}" type="nav2_msgs/action/ComputePathThroughPoses" result="{result}" error="{error}"
                    goal="{goals: {goals}, start: {from}, use_start: {from_start}, planner_id: {planner}}"
                    wait_for_cancel="false"/>
        </Nav2Plan>
        <Script code="last_reached_index := isset(result.last_reached_index) ? result.last_reached_index : -1"/>
      </Sequence>
    </Nav2Once>
  </BehaviorTree>

  <BehaviorTree ID="SmoothPath">
    <Nav2Once is_new="{_was_idle}">
      <Sequence>
        <Nav2Path given="{unsmoothed_path}" path="{rough}"/>
        <Script code="smoother := isset(smoother_id) ? smoother_id : ''"/>
        <Nav2Goal _autoremap="true">
          <SendGoal action_name="{server_name}" type="nav2_msgs/action/SmoothPath" result="{result}" error="{error}"
                    goal="{path: {rough}, smoother_id: {smoother},
                           max_smoothing_duration: {max_smoothing_duration}, check_for_collisions: {check_for_collisions}}"
                    wait_for_cancel="false"/>
        </Nav2Goal>
        <Script code="smoothed_path := result.path; was_completed := result.was_completed;
                      smoothing_duration := result.smoothing_duration.sec + result.smoothing_duration.nanosec / 1e9"/>
      </Sequence>
    </Nav2Once>
  </BehaviorTree>

  <!-- A new path is sent without stopping the robot. After a failed replan, the robot follows the last good path. -->
  <BehaviorTree ID="FollowPath">
    <Nav2Once is_new="{_was_idle}">
      <Sequence _post="tracking_feedback := on_track" _onHalted="tracking_feedback := on_track">
        <Script code="on_track := {position_tracking_error: 0, heading_tracking_error: 0}"/>
        <Nav2Path given="{path}" path="{followed}"/>
        <UnsetBlackboard key="@follow_path_feedback"/>
        <ReactiveSequence>
          <SkipUnlessUpdated entry="path">
            <Sequence>
              <Nav2Path given="{path}" path="{newest}"/>
              <Script code="followed := newest" _skipIf="len(newest.poses) == 0 &amp;&amp; (!isset(newest.header) || newest.header.frame_id == '')"/>
            </Sequence>
          </SkipUnlessUpdated>
          <Script code="controller := isset(controller_id) ? controller_id : ''; goal_checker := isset(goal_checker_id) ? goal_checker_id : '';
                        progress_checker := isset(progress_checker_id) ? progress_checker_id : ''"/>
          <Script code="tracking_feedback := isset(@follow_path_feedback.tracking_feedback) ? @follow_path_feedback.tracking_feedback : on_track"/>
          <Nav2Goal _autoremap="true">
            <SendGoal action_name="{server_name}" type="nav2_msgs/action/FollowPath" result="{result}" error="{error}"
                      goal="{path: {followed}, controller_id: {controller}, goal_checker_id: {goal_checker},
                             progress_checker_id: {progress_checker}, path_handler_id?: {path_handler_id}}"
                      resend_on_change="true" feedback="{@follow_path_feedback}" _post="@follow_path_error := error"/>
          </Nav2Goal>
        </ReactiveSequence>
      </Sequence>
    </Nav2Once>
  </BehaviorTree>

  <BehaviorTree ID="FollowObject">
    <Nav2Once is_new="{_was_idle}">
      <Nav2Goal _autoremap="true">
        <SendGoal action_name="{server_name}" type="nav2_msgs/action/FollowObject" result="{result}" error="{error}"
                  goal="{pose_topic: {pose_topic}, tracked_frame: {tracked_frame}, max_duration: {max_duration}}"
                  _post="total_elapsed_time := result.total_elapsed_time"/>
      </Nav2Goal>
    </Nav2Once>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="Nav2Plan">
      <input_port name="server_name"/>
      <input_port name="result"/>
      <input_port name="error"/>
      <output_port name="path" type="nav_msgs/msg/Path"/>
    </SubTree>
    <SubTree ID="NavigateToPose">
      <input_port name="goal" type="geometry_msgs/msg/PoseStamped">Where to go</input_port>
      <input_port name="behavior_tree" default="">The server's tree file</input_port>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="navigate_to_pose"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="NavigateThroughPoses">
      <input_port name="goals"/>
      <input_port name="behavior_tree" default="">The server's tree file</input_port>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="navigate_through_poses"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ComputePathToPose">
      <input_port name="goal" type="geometry_msgs/msg/PoseStamped">Where the path ends</input_port>
      <input_port name="start" type="geometry_msgs/msg/PoseStamped" default="">Where it begins; by default, at the robot</input_port>
      <input_port name="use_start" default="true">With false, start is ignored</input_port>
      <input_port name="planner_id" default=""/>
      <input_port name="viapoints" default=""/>
      <output_port name="path" type="nav_msgs/msg/Path"/>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="compute_path_to_pose"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ComputePathThroughPoses">
      <input_port name="goals"/>
      <input_port name="start" type="geometry_msgs/msg/PoseStamped" default="">Where it begins; by default, at the robot</input_port>
      <input_port name="planner_id" default=""/>
      <output_port name="path" type="nav_msgs/msg/Path"/>
      <output_port name="last_reached_index"/>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="compute_path_through_poses"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="SmoothPath">
      <input_port name="unsmoothed_path" type="nav_msgs/msg/Path"/>
      <input_port name="max_smoothing_duration" default="3.0">In seconds</input_port>
      <input_port name="check_for_collisions" default="false"/>
      <input_port name="smoother_id" default=""/>
      <output_port name="smoothed_path" type="nav_msgs/msg/Path"/>
      <output_port name="smoothing_duration"/>
      <output_port name="was_completed"/>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="smooth_path"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="FollowPath">
      <input_port name="path" type="nav_msgs/msg/Path"/>
      <input_port name="controller_id" default=""/>
      <input_port name="goal_checker_id" default=""/>
      <input_port name="progress_checker_id" default=""/>
      <input_port name="path_handler_id" default=""/>
      <output_port name="tracking_feedback"/>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="follow_path"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="FollowObject">
      <input_port name="pose_topic" default="dynamic_pose"/>
      <input_port name="tracked_frame" default=""/>
      <input_port name="max_duration" default="0.0">In seconds; 0 is no limit</input_port>
      <output_port name="total_elapsed_time"/>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="follow_object"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

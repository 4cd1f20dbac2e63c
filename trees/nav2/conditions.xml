<?xml version="1.0"?>
<!-- Nav2's conditions. See docs/nav2-tags.md. -->
<root BTCPP_format="4" _library="true">
  <!-- Both entries are checked on each tick, so that a change of both is reported only once. -->
  <BehaviorTree ID="Nav2GoalChanged">
    <Sequence>
      <Script code="changed := false"/>
      <ForceSuccess><HasChanged value="{goal}" _onSuccess="changed = true"/></ForceSuccess>
      <ForceSuccess><HasChanged value="{goals}" _onSuccess="changed = true"/></ForceSuccess>
      <ScriptCondition code="changed"/>
    </Sequence>
  </BehaviorTree>

  <!-- A reactive parent resets it at each tick, which must not hide a new goal. A change from before a break in
       the ticks does not count, or it would end a later recovery before that has begun. -->
  <BehaviorTree ID="GoalUpdated">
    <Sequence _post="ticked_at := now()">
      <Nav2GoalChanged/>
      <ScriptCondition code="!_was_idle || now() - ticked_at &lt; 0.5"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="GlobalUpdatedGoal">
    <Fallback _post="was_ticked := true">
      <Nav2GoalChanged/>
      <ScriptCondition code="!isset(was_ticked)"/>
    </Fallback>
  </BehaviorTree>

  <BehaviorTree ID="InitialPoseReceived">
    <ScriptCondition code="isset(initial_pose_received) &amp;&amp; initial_pose_received"/>
  </BehaviorTree>

  <BehaviorTree ID="AreErrorCodesPresent">
    <ScriptCondition code="isset(error_code) &amp;&amp; any(error_codes_to_check, code => code == error_code)"/>
  </BehaviorTree>

  <!-- FollowPath's UNKNOWN, PATIENCE_EXCEEDED, FAILED_TO_MAKE_PROGRESS and NO_VALID_CONTROL. -->
  <BehaviorTree ID="WouldAControllerRecoveryHelp">
    <AreErrorCodesPresent error_code="{error_code}" error_codes_to_check="100;104;105;106"/>
  </BehaviorTree>

  <!-- UNKNOWN, TIMEOUT and NO_VALID_PATH, of ComputePathToPose and of ComputePathThroughPoses. -->
  <BehaviorTree ID="WouldAPlannerRecoveryHelp">
    <AreErrorCodesPresent error_code="{error_code}" error_codes_to_check="200;207;208;300;307;308"/>
  </BehaviorTree>

  <!-- SmoothPath's UNKNOWN, TIMEOUT, SMOOTHED_PATH_IN_COLLISION and FAILED_TO_SMOOTH_PATH. -->
  <BehaviorTree ID="WouldASmootherRecoveryHelp">
    <AreErrorCodesPresent error_code="{error_code}" error_codes_to_check="500;502;503;504"/>
  </BehaviorTree>

  <!-- The route server's UNKNOWN, TIMEOUT and NO_VALID_ROUTE. -->
  <BehaviorTree ID="WouldARouteRecoveryHelp">
    <AreErrorCodesPresent error_code="{error_code}" error_codes_to_check="400;404;405"/>
  </BehaviorTree>

  <BehaviorTree ID="TimeExpired">
    <Sequence>
      <Script code="since := now()" _skipIf="!_was_idle"/>
      <ScriptCondition code="!_was_idle &amp;&amp; now() - since >= seconds" _onSuccess="since := now()"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="PathExpiringTimer">
    <Sequence>
      <ForceSuccess><HasChanged value="{path}" _onSuccess="since := now()"/></ForceSuccess>
      <ScriptCondition code="isset(since) &amp;&amp; now() - since >= seconds"
                       _onSuccess="since := now()" _post="since := isset(since) ? since : now()"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="DistanceTraveled">
    <ReactiveSequence>
      <UnsetBlackboard key="start" _skipIf="!_was_idle"/>
      <GetCurrentPose global_frame="{global_frame}" robot_base_frame="{robot_base_frame}" current_pose="{here}"/>
      <ScriptCondition code="isset(start) &amp;&amp; hypot(here.pose.position.x - start.x, here.pose.position.y - start.y) >= distance"
                       _onSuccess="start := here.pose.position" _post="start := isset(start) ? start : here.pose.position"/>
    </ReactiveSequence>
  </BehaviorTree>

  <BehaviorTree ID="GoalReached">
    <Sequence>
      <SetMessage type="geometry_msgs/msg/PoseStamped" message="{goal}" output="{target}"/>
      <Nav2RobotPose frame="{target.header.frame_id}" robot_base_frame="{robot_base_frame}" pose="{here}"/>
      <ScriptCondition code="hypot(target.pose.position.x - here.pose.position.x, target.pose.position.y - here.pose.position.y)
                             &lt;= (isset(@goal_reached_tol) ? @goal_reached_tol : 0.25)"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="ArePosesNear">
    <Sequence _failureIf="!isset(ref_pose) || !isset(target_pose)">
      <SetMessage type="geometry_msgs/msg/PoseStamped" message="{ref_pose}" output="{first}"/>
      <SetMessage type="geometry_msgs/msg/PoseStamped" message="{target_pose}" output="{second}"/>
      <Script code="frame := isset(global_frame) ? global_frame : isset(@global_frame) ? @global_frame : 'map'"/>
      <Sequence _skipIf="first.header.frame_id == second.header.frame_id">
        <TransformPose pose="{first}" target_frame="{frame}" output="{first}" timeout_ms="100" max_age_ms="0" require_publisher="false"/>
        <TransformPose pose="{second}" target_frame="{frame}" output="{second}" timeout_ms="100" max_age_ms="0" require_publisher="false"/>
      </Sequence>
      <ScriptCondition code="hypot(first.pose.position.x - second.pose.position.x, first.pose.position.y - second.pose.position.y) &lt;= tolerance"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="IsGoalNearby">
    <Sequence _failureIf="!isset(path) || len(path.poses) == 0">
      <Nav2RobotPose frame="{path.header.frame_id}" robot_base_frame="{robot_base_frame}" pose="{here}"/>
      <Nav2NearestPose path="{path}" pose="{here}" search_distance="{max_robot_pose_search_dist}" index="{nearest}" along="{along}"/>
      <ScriptCondition code="along[-1] - along[nearest] &lt; proximity_threshold"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="IsWithinPathTrackingBounds">
    <ScriptCondition code="-abs(max_error_right) &lt;= tracking_feedback.position_tracking_error &lt;= abs(max_error_left)
                           &amp;&amp; abs(tracking_feedback.heading_tracking_error) &lt;= abs(max_error_heading)"
                     _successIf="!isset(tracking_feedback)"/>
  </BehaviorTree>

  <BehaviorTree ID="TransformAvailable">
    <LookupTransform target_frame="{child}" source_frame="{parent}" max_age_ms="0" require_publisher="false"
                     _successIf="isset(was_found)" _onSuccess="was_found := true"/>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="Nav2GoalChanged">
      <input_port name="goal" default="{goal}"/>
      <input_port name="goals" default="{goals}"/>
    </SubTree>
    <SubTree ID="GoalUpdated">
      <input_port name="goal" default="{goal}"/>
      <input_port name="goals" default="{goals}"/>
    </SubTree>
    <SubTree ID="GlobalUpdatedGoal">
      <input_port name="goal" default="{goal}"/>
      <input_port name="goals" default="{goals}"/>
    </SubTree>
    <SubTree ID="InitialPoseReceived">
      <input_port name="initial_pose_received" default="{initial_pose_received}"/>
    </SubTree>
    <SubTree ID="AreErrorCodesPresent">
      <input_port name="error_code" default=""/>
      <input_port name="error_codes_to_check">Such as 100;104</input_port>
    </SubTree>
    <SubTree ID="WouldAControllerRecoveryHelp">
      <input_port name="error_code" default=""/>
      <input_port name="error_codes_to_check" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="WouldAPlannerRecoveryHelp">
      <input_port name="error_code" default=""/>
      <input_port name="error_codes_to_check" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="WouldASmootherRecoveryHelp">
      <input_port name="error_code" default=""/>
      <input_port name="error_codes_to_check" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="WouldARouteRecoveryHelp">
      <input_port name="error_code" default=""/>
      <input_port name="error_codes_to_check" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="TimeExpired">
      <input_port name="seconds" default="1.0"/>
    </SubTree>
    <SubTree ID="PathExpiringTimer">
      <input_port name="seconds" default="1.0"/>
      <input_port name="path" type="nav_msgs/msg/Path" default=""/>
    </SubTree>
    <SubTree ID="DistanceTraveled">
      <input_port name="distance" default="1.0">In metres</input_port>
      <input_port name="global_frame" default="">By default, the entry of this name in the main tree, or map</input_port>
      <input_port name="robot_base_frame" default="">By default, the entry of this name in the main tree, or base_link</input_port>
    </SubTree>
    <SubTree ID="GoalReached">
      <input_port name="goal" type="geometry_msgs/msg/PoseStamped"/>
      <input_port name="robot_base_frame" default="">By default, the entry of this name in the main tree, or base_link</input_port>
      <input_port name="global_frame" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ArePosesNear">
      <input_port name="ref_pose" type="geometry_msgs/msg/PoseStamped"/>
      <input_port name="target_pose" type="geometry_msgs/msg/PoseStamped"/>
      <input_port name="tolerance" default="0.5">In metres</input_port>
      <input_port name="global_frame" default="">By default, the entry of this name in the main tree, or map</input_port>
    </SubTree>
    <SubTree ID="IsGoalNearby">
      <input_port name="path" type="nav_msgs/msg/Path"/>
      <input_port name="proximity_threshold" default="1.0">In metres along the path</input_port>
      <input_port name="max_robot_pose_search_dist" default="-1.0">In metres; if negative, the whole path</input_port>
      <input_port name="robot_base_frame" default="">By default, the entry of this name in the main tree, or base_link</input_port>
      <input_port name="global_frame" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="IsWithinPathTrackingBounds">
      <input_port name="tracking_feedback" default=""/>
      <input_port name="max_error_left" default="0.5"/>
      <input_port name="max_error_right" default="0.5"/>
      <input_port name="max_error_heading" default="3.14"/>
    </SubTree>
    <SubTree ID="TransformAvailable">
      <input_port name="child"/>
      <input_port name="parent"/>
    </SubTree>
  </TreeNodesModel>
</root>

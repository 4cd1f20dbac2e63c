<?xml version="1.0"?>
<!-- What bt_navigator does around a tree of Nav2. See nav2.yaml. -->
<root BTCPP_format="4" _library="true">
  <!-- For each goal, the tree that it names takes the place of this one. -->
  <BehaviorTree ID="NavigationTree">
    <AlwaysFailure name="neither the goal nor the parameters name a tree"/>
  </BehaviorTree>

  <BehaviorTree ID="PreparePose">
    <TryCatch>
      <Nav2RobotIsLocalized/>
      <Nav2InGlobalFrame pose="{request.pose}" output="{goal}" _onSuccess="request.pose := goal"/>
      <Script code="response.error_code := isset(response.TF_ERROR) ? response.TF_ERROR : 0"/>
    </TryCatch>
  </BehaviorTree>

  <!-- The poses are a list in Jazzy, and a nav_msgs/Goals from Kilted on. -->
  <BehaviorTree ID="PreparePoses">
    <TryCatch>
      <Nav2RobotIsLocalized/>
      <Script code="given := isset(request.poses.goals) ? request.poses.goals : request.poses; moved := []"/>
      <ForEach items="{given}" item="{next}" _skipIf="all(given, it => it.header.frame_id == global_frame)"
               _onSuccess="request.poses := isset(request.poses.goals) ? {header: request.poses.header, goals: moved} : moved">
        <Nav2InGlobalFrame pose="{next}" output="{goal}" _onSuccess="moved := append(moved, goal)"/>
      </ForEach>
      <Script code="$nav2_requests := isset($nav2_requests) ? $nav2_requests + 1 : 1"/>
      <Script code="response.error_code := isset(response.TF_ERROR) ? response.TF_ERROR : 0"/>
    </TryCatch>
  </BehaviorTree>

  <BehaviorTree ID="Nav2RobotIsLocalized">
    <Sequence>
      <Script code="wait := round(@transform_tolerance * 1000)"/>
      <GetRobotPose global_frame="{@global_frame}" robot_base_frame="{@robot_base_frame}"
                    timeout_ms="{wait}" max_age_ms="0" require_publisher="false"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Nav2InGlobalFrame">
    <Sequence>
      <Script code="wait := round(@transform_tolerance * 1000)"/>
      <TransformPose pose="{pose}" target_frame="{@global_frame}" output="{output}"
                     timeout_ms="{wait}" max_age_ms="0" require_publisher="false"/>
    </Sequence>
  </BehaviorTree>

  <!-- Both are reactive, because a new goal replaces `request` during the run. -->
  <BehaviorTree ID="DriveToPose">
    <ReactiveSequence>
      <SkipUnlessUpdated entry="request">
        <Script code="goal := request.pose"/>
      </SkipUnlessUpdated>
      <Nav2Navigate><NavigationTree _autoremap="true"/></Nav2Navigate>
    </ReactiveSequence>
  </BehaviorTree>

  <!-- If the tree runs again for an update, `$nav2_progress` keeps the robot from going back to the poses that it has passed. -->
  <BehaviorTree ID="DriveThroughPoses">
    <ReactiveSequence _post="$nav2_progress := {number: updates > 0 ? number : -1, poses: poses, goals: goals, statuses: waypoint_statuses}">
      <SkipUnlessUpdated entry="request">
        <Script code="updates := isset(updates) ? updates + 1 : 0; number := isset($nav2_requests) ? $nav2_requests : 0;
                      poses := isset(request.poses.goals) ? request.poses.goals : request.poses;
                      rest := !isset($nav2_progress) || $nav2_progress.number != number || $nav2_progress.poses != poses ? []
                              : isset($nav2_progress.goals.goals) ? $nav2_progress.goals.goals : $nav2_progress.goals;
                      goes_on := updates == 0 &amp;&amp; len(rest) > 0 &amp;&amp; rest == slice(poses, -len(rest));
                      goals := goes_on ? $nav2_progress.goals : request.poses;
                      waypoint_statuses := goes_on ? $nav2_progress.statuses
                                           : map(range(len(poses)), i => {waypoint_status: 0, waypoint_index: i, waypoint_pose: poses[i]})"/>
      </SkipUnlessUpdated>
      <SkipUnlessUpdated entry="goals">
        <Script code="feedback.number_of_poses_remaining := min(len(isset(goals.goals) ? goals.goals : goals), 32767);
                      isset(feedback.waypoint_statuses) ? (feedback.waypoint_statuses := waypoint_statuses) : 0"/>
      </SkipUnlessUpdated>
      <Nav2Navigate _onSuccess="rest_status := 1" _onFailure="rest_status := 3"
                    _post="final := map(waypoint_statuses, it => it.waypoint_status != 0 ? it
                                        : {waypoint_status: rest_status, waypoint_index: it.waypoint_index, waypoint_pose: it.waypoint_pose});
                           isset(response.waypoint_statuses) ? (response.waypoint_statuses := final) : 0">
        <NavigationTree _autoremap="true"/>
      </Nav2Navigate>
    </ReactiveSequence>
  </BehaviorTree>

  <!-- Its child is Nav2's tree. This adds the feedback, and the result of a failure.
       In Nav2, a tree with no selector may still read the selector's entry, and gets the server's only plugin. -->
  <BehaviorTree ID="Nav2Navigate">
    <Sequence>
      <Script code="@follow_path_error_code := 0; @compute_path_error_code := 0;
                    @selected_planner := ''; @selected_controller := ''; @selected_smoother := '';
                    @selected_goal_checker := ''; @selected_progress_checker := ''"/>
      <ReactiveSequence>
        <SkipUnlessUpdated entry="@request">
          <Script code="started := now(); due := 0; @number_recoveries := 0; @nav2_errors := {}; @backup_code_id := 0;
                        @assisted_teleop_error_code := 0; @backup_error_code := 0; @dock_robot_error_code := 0;
                        @drive_on_heading_error_code := 0; @follow_object_error_code := 0; @nav_thru_poses_error_code := 0;
                        @nav_to_pose_error_code := 0; @route_error_code := 0; @smoother_error_code := 0;
                        @spin_error_code := 0; @undock_robot_error_code := 0; @wait_error_code := 0"/>
        </SkipUnlessUpdated>
        <Script code="@feedback.number_of_recoveries := min(@number_recoveries, 32767)"/>
        <Sequence _skipIf="now() &lt; due &lt;= now() + 0.1">
          <Script code="due := now() + 0.1; @feedback.navigation_time := max(0, now() - started)"/>
          <!-- A lookup that waited would halt the drive. -->
          <Parallel success_count="1" failure_count="2">
            <Nav2Progress/>
            <AlwaysSuccess/>
          </Parallel>
        </Sequence>
        <TryCatch catch_on_halt="true">
          <TryCatch>
            <Child/>
            <Nav2ErrorMessage/>
          </TryCatch>
          <Nav2ErrorCode/>
        </TryCatch>
      </ReactiveSequence>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Nav2Progress">
    <Sequence>
      <GetCurrentPose current_pose="{here}"/>
      <Nav2Speed speed="{speed}"/>
      <Script code="@feedback.current_pose := here;
                    points := isset(@path.poses) ? map(@path.poses, it => [it.pose.position.x, it.pose.position.y]) : [];
                    robot := [here.pose.position.x, here.pose.position.y];
                    left := len(points) == 0 ? 0
                            : path_length(slice(points, min_by(range(len(points)), i => distance(points[i], robot))));
                    @feedback.distance_remaining := left;
                    @feedback.estimated_time_remaining := speed > 0.01 &amp;&amp; left > 0.1 ? left / speed : 0;
                    isset(@feedback.position_tracking_error) &amp;&amp; isset(@tracking_feedback.position_tracking_error)
                      ? (@feedback.position_tracking_error := @tracking_feedback.position_tracking_error) : 0;
                    isset(@feedback.heading_tracking_error) &amp;&amp; isset(@tracking_feedback.heading_tracking_error)
                      ? (@feedback.heading_tracking_error := @tracking_feedback.heading_tracking_error) : 0"/>
    </Sequence>
  </BehaviorTree>

  <!-- The last leaf to fail is usually a Would...Help condition, which hides the cause. -->
  <BehaviorTree ID="Nav2ErrorMessage">
    <Sequence>
      <Script code="why := join(map(keys(@nav2_errors), server => server .. ': ' .. @nav2_errors[server]), '; ')"/>
      <Log level="warn" message="{why}" _skipIf="why == ''" _onSuccess="@response.error_msg := why"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Nav2ErrorCode">
    <Sequence>
      <Nav2OwnErrorCodes codes="{own}"/>
      <Script code="codes := {follow_path_error_code: @follow_path_error_code, compute_path_error_code: @compute_path_error_code,
                              backup_code_id: @backup_code_id, assisted_teleop_error_code: @assisted_teleop_error_code,
                              backup_error_code: @backup_error_code, dock_robot_error_code: @dock_robot_error_code,
                              drive_on_heading_error_code: @drive_on_heading_error_code, follow_object_error_code: @follow_object_error_code,
                              nav_thru_poses_error_code: @nav_thru_poses_error_code, nav_to_pose_error_code: @nav_to_pose_error_code,
                              route_error_code: @route_error_code, smoother_error_code: @smoother_error_code,
                              spin_error_code: @spin_error_code, undock_robot_error_code: @undock_robot_error_code,
                              wait_error_code: @wait_error_code};
                    counted := isset(@error_code_names) ? @error_code_names : ['follow_path_error_code', 'compute_path_error_code'];
                    found := filter(concat(own, map(counted, name => contains(codes, name) ? codes[name] : 0)), code => code != 0);
                    @response.error_code := len(found) == 0 ? 0 : min_by(found, code => code)"/>
    </Sequence>
  </BehaviorTree>

  <!-- The program bt_navigator puts a tree in its place that lists the entries of the user's own in `error_code_names`. -->
  <BehaviorTree ID="Nav2OwnErrorCodes">
    <Script code="codes := []"/>
  </BehaviorTree>

  <!-- One branch follows the goal that is active, while the other is free to send the next. If neither becomes free, a pose
       is dropped: it would otherwise wait where no cancel reaches it, and move the robot much later. -->
  <BehaviorTree ID="FollowGoalPose">
    <Sequence>
      <Script code="busy := 0; busy_since := now()"/>
      <Parallel>
        <Nav2ForwardGoalPoses busy="{busy}" busy_since="{busy_since}"/>
        <Nav2ForwardGoalPoses busy="{busy}" busy_since="{busy_since}"/>
        <KeepRunningUntilFailure>
          <ReactiveSequence>
            <Precondition if="busy == 2 &amp;&amp; abs(now() - busy_since) > 0.5" else="RUNNING"><AlwaysSuccess/></Precondition>
            <Sequence>
              <ForceSuccess><NextMessage topic_name="goal_pose" type="geometry_msgs/msg/PoseStamped"/></ForceSuccess>
              <Log level="warn" message="A pose on goal_pose is dropped, since the last two goals have not ended."/>
            </Sequence>
          </ReactiveSequence>
        </KeepRunningUntilFailure>
      </Parallel>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Nav2ForwardGoalPoses">
    <KeepRunningUntilFailure>
      <ForceSuccess>
        <Sequence>
          <NextMessage topic_name="goal_pose" type="geometry_msgs/msg/PoseStamped" message="{wanted}"
                       _onSuccess="busy += 1; busy_since := now()"/>
          <SendGoal action_name="navigate_to_pose" type="nav2_msgs/action/NavigateToPose" goal="{pose: {wanted}}"
                    wait_for_cancel="false" gap_ms="0" _post="busy -= 1"/>
        </Sequence>
      </ForceSuccess>
    </KeepRunningUntilFailure>
  </BehaviorTree>
</root>

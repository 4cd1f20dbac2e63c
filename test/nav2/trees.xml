<?xml version="1.0"?>
<!-- The trees of the scenarios here. Where a single call of a tag is enough, the scenario runs the tag itself. -->
<root BTCPP_format="4">
  <BehaviorTree ID="MainTree">
    <RecoveryNode number_of_retries="2">
      <PipelineSequence>
        <RateController hz="0.1">
          <ForceSuccess>
            <ComputePathToPose goal="{goal}" path="{path}" error_code_id="{compute_path_error_code}"/>
          </ForceSuccess>
        </RateController>
        <FollowPath path="{path}" error_code_id="{follow_path_error_code}"/>
      </PipelineSequence>
      <Sequence>
        <WouldAControllerRecoveryHelp error_code="{follow_path_error_code}"/>
        <Spin/>
      </Sequence>
    </RecoveryNode>
  </BehaviorTree>

  <BehaviorTree ID="Recover">
    <Sequence>
      <ClearEntireCostmap service_name="clear"/>
      <BackUp/>
      <Wait wait_duration="-2"/>
      <Spin spin_dist="3" is_recovery="false" server_name="turn" error_code_id="{code}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Plan">
    <Sequence>
      <ComputePathToPose goal="{goal}" start="{goal}" planner_id="Grid"/>
      <ComputePathToPose goal="{goal}" start="{goal}" use_start="false"/>
      <ComputePathToPose goal="{goal}" start="{sometimes}"/>
      <Script code="sometimes := goal"/>
      <NavigateToPose goal="{goal}" error_code_id="{code}"/>
    </Sequence>
  </BehaviorTree>

  <!-- As an editor saves it, with every port. The second Spin is halted. -->
  <BehaviorTree ID="Blanks">
    <Sequence>
      <ComputePathToPose goal="{goal}" start="" use_start="" planner_id="" path="" server_name="" server_timeout=""/>
      <RetryUntilSuccessful num_attempts="2">
        <Timeout msec="1000">
          <Spin spin_dist="" time_allowance="" is_recovery="" error_code_id="{code}" server_name=""/>
        </Timeout>
      </RetryUntilSuccessful>
    </Sequence>
  </BehaviorTree>

  <!-- Neither parent resets its first child. -->
  <BehaviorTree ID="TickAgain">
    <Sequence>
      <PipelineSequence><Spin/><Sleep msec="3000"/></PipelineSequence>
      <WhileDoElse><BackUp/><AlwaysFailure/><Sleep msec="3000"/></WhileDoElse>
    </Sequence>
  </BehaviorTree>

  <!-- The turn is skipped for the first second of each round. -->
  <BehaviorTree ID="TurnLater">
    <Repeat num_cycles="2">
      <Sequence>
        <Script code="since := now()"/>
        <PipelineSequence><Spin _skipIf="now() - since &lt; 1"/><Sleep msec="3000"/></PipelineSequence>
      </Sequence>
    </Repeat>
  </BehaviorTree>

  <BehaviorTree ID="TurnOnce">
    <Spin on_pause="fail"/>
  </BehaviorTree>

  <BehaviorTree ID="Select">
    <Sequence>
      <ControllerSelector default_controller="Usual" selected_controller="{controller}"/>
      <PlannerSelector selected_planner="{planner}"/>
      <SmootherSelector default_smoother="Usual" selected_smoother="{smoother}"/>
      <GoalCheckerSelector default_goal_checker="Usual" selected_goal_checker="{goal_checker}"/>
      <ProgressCheckerSelector default_progress_checker="Usual" selected_progress_checker="{progress_checker}"/>
      <PathHandlerSelector default_path_handler="Usual" selected_path_handler="{path_handler}"/>
    </Sequence>
  </BehaviorTree>

  <!-- Lists the codes up to 599 for which each condition holds. The first round has no code. -->
  <BehaviorTree ID="Codes">
    <Sequence>
      <Script code="controller := ''; planner := ''; smoother := ''; route := ''"/>
      <Repeat num_cycles="600">
        <ForceSuccess _post="code := isset(code) ? code + 1 : 0">
          <Fallback>
            <WouldAControllerRecoveryHelp error_code="{code}" _onSuccess="controller += ' ' .. str(code)"/>
            <WouldAPlannerRecoveryHelp error_code="{code}" _onSuccess="planner += ' ' .. str(code)"/>
            <WouldASmootherRecoveryHelp error_code="{code}" _onSuccess="smoother += ' ' .. str(code)"/>
            <WouldARouteRecoveryHelp error_code="{code}" _onSuccess="route += ' ' .. str(code)"/>
          </Fallback>
        </ForceSuccess>
      </Repeat>
    </Sequence>
  </BehaviorTree>

  <!-- `goal` changes in round 2, `goals` in round 4, and both in round 6. -->
  <BehaviorTree ID="Updates">
    <Sequence>
      <Script code="turn := 0; seen := ''; seen_globally := ''; goal := 0"/>
      <Repeat num_cycles="8">
        <Sequence>
          <Script code="turn += 1"/>
          <Script code="goal := turn" _skipIf="turn != 2 &amp;&amp; turn != 6"/>
          <Script code="goals := turn" _skipIf="turn != 4 &amp;&amp; turn != 6"/>
          <ForceSuccess><GoalUpdated _onSuccess="seen += ' ' .. str(turn)"/></ForceSuccess>
          <ForceSuccess><GlobalUpdatedGoal _onSuccess="seen_globally += ' ' .. str(turn)"/></ForceSuccess>
        </Sequence>
      </Repeat>
    </Sequence>
  </BehaviorTree>

  <!-- Two recoveries of 2 s each, with a drive of 2 s in between. The goal changes once. -->
  <BehaviorTree ID="TwoRecoveries">
    <ReactiveSequence>
      <Script code="goal := now() >= changes_at"/>
      <Repeat num_cycles="2">
        <Sequence>
          <ReactiveFallback><GoalUpdated/><Sleep msec="2000"/></ReactiveFallback>
          <NoteTime/>
          <Sleep msec="2000"/>
        </Sequence>
      </Repeat>
    </ReactiveSequence>
  </BehaviorTree>

  <!-- A path along the x axis of the map. -->
  <BehaviorTree ID="Line">
    <Script code="path := {header: pose(0, 0, 0, 'map').header, poses: map(xs, x => pose(x, 0, 0, 'map'))}"/>
  </BehaviorTree>

  <BehaviorTree ID="NoteTime">
    <Script code="@times := append(isset(@times) ? @times : [], round(now() * 10) / 10)"/>
  </BehaviorTree>

  <!-- Notes the time at each tick, and never ends. -->
  <BehaviorTree ID="NoteTimes">
    <KeepRunningUntilFailure><NoteTime/></KeepRunningUntilFailure>
  </BehaviorTree>

  <!-- WhileDoElse does not reset its condition, and PipelineSequence does not reset its children. -->
  <BehaviorTree ID="Expire">
    <WhileDoElse><TimeExpired seconds="4"/><NoteTimes/><Sleep msec="60000"/></WhileDoElse>
  </BehaviorTree>

  <BehaviorTree ID="ExpireWithResets">
    <RetryUntilSuccessful num_attempts="-1"><TimeExpired/></RetryUntilSuccessful>
  </BehaviorTree>

  <BehaviorTree ID="ExpirePath">
    <WhileDoElse>
      <Sequence>
        <Script code="path := now() &lt; 5 ? 1 : 2"/>
        <PathExpiringTimer seconds="3" path="{path}"/>
      </Sequence>
      <NoteTimes/>
      <Sleep msec="60000"/>
    </WhileDoElse>
  </BehaviorTree>

  <BehaviorTree ID="Travel">
    <WhileDoElse><DistanceTraveled distance="1"/><NoteTimes/><Sleep msec="60000"/></WhileDoElse>
  </BehaviorTree>

  <BehaviorTree ID="Brake">
    <WhileDoElse><IsStuck/><NoteTimes/><Sleep msec="60000"/></WhileDoElse>
  </BehaviorTree>

  <BehaviorTree ID="ReplanByDistance">
    <PipelineSequence><DistanceController><NoteTime/></DistanceController><Sleep msec="60000"/></PipelineSequence>
  </BehaviorTree>

  <BehaviorTree ID="ReplanForNewGoal">
    <ReactiveSequence>
      <Script code="goal := floor(now() / 4)"/>
      <PipelineSequence><GoalUpdatedController><NoteTime/></GoalUpdatedController><Sleep msec="60000"/></PipelineSequence>
    </ReactiveSequence>
  </BehaviorTree>

  <BehaviorTree ID="ReplanBySpeed">
    <PipelineSequence><SpeedController min_rate="0.2" max_rate="0.5"><NoteTime/></SpeedController><Sleep msec="60000"/></PipelineSequence>
  </BehaviorTree>

  <!-- The path is `before` for a second, and then `after`. -->
  <BehaviorTree ID="Approach">
    <Sequence>
      <Script code="waits := 0"/>
      <Repeat num_cycles="30">
        <Sequence>
          <Script code="xs := now() &lt; 1 ? before : after"/>
          <Line xs="{xs}" path="{path}"/>
          <PathLongerOnApproach path="{path}"><Sleep msec="500" _onSuccess="waits += 1"/></PathLongerOnApproach>
        </Sequence>
      </Repeat>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Track">
    <Sequence>
      <Script code="given := pose(1, 0, 0, 'map'); given.header.stamp.sec := 10"/>
      <GoalUpdater input_goal="{given}" output_goal="{goal}"><Script code="x := goal.pose.position.x"/></GoalUpdater>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="TrackGoals">
    <Sequence>
      <Script code="given := {header: {stamp: {sec: 10, nanosec: 0}}, goals: [pose(1, 0, 0, 'map')]}"/>
      <GoalUpdater input_goals="{given}" output_goals="{goals}"><Script code="count := len(goals.goals)"/></GoalUpdater>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Truncate">
    <Sequence>
      <Line xs="{xs}" path="{path}"/>
      <TruncatePath input_path="{path}" distance="{by}" output_path="{cut}"/>
      <Script code="kept := map(cut.poses, p => p.pose.position.x); heading := len(kept) > 0 ? abs(yaw(cut.poses[-1])) : -1"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="TruncateAtRobot">
    <Sequence>
      <Line xs="{xs}" path="{path}"/>
      <TruncatePathLocal input_path="{path}" distance_forward="{ahead}" distance_backward="1" max_robot_pose_search_dist="{search}"
                         output_path="{cut}"/>
      <Script code="kept := map(cut.poses, p => p.pose.position.x)"/>
    </Sequence>
  </BehaviorTree>

  <!-- The path goes out and comes back, and the pose faces back. -->
  <BehaviorTree ID="TruncateAtPose">
    <Sequence>
      <Script code="path := {header: {frame_id: 'map'}, poses: map([[1, 0, 0], [2, 0, 0], [1, 0.2, 3], [0, 0.2, 3]],
                                                                         p => pose(p[0], p[1], p[2], 'map'))};
                    here := pose(1, 0, 3, 'map')"/>
      <TruncatePathLocal input_path="{path}" pose="{here}" angular_distance_weight="1" distance_backward="0" output_path="{cut}"/>
      <Script code="kept := map(cut.poses, p => p.pose.position.x)"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Join">
    <Sequence>
      <Line xs="{first}" path="{a}"/>
      <Line xs="{second}" path="{b}"/>
      <ConcatenatePaths input_path1="{a}" input_path2="{b}" output_path="{path}"/>
      <GetPoseFromPath path="{path}" index="{index}" pose="{picked}"/>
      <Script code="kept := map(path.poses, p => p.pose.position.x)"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Pass">
    <Sequence>
      <Line xs="{xs}" path="{path}"/>
      <RemovePassedGoals input_goals="{path.poses}" output_goals="{goals}" radius="0.7"/>
      <Script code="kept := map(goals, p => p.pose.position.x)"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Nearby">
    <Sequence>
      <Line xs="{xs}" path="{path}"/>
      <IsGoalNearby path="{path}" proximity_threshold="1.5" max_robot_pose_search_dist="{search}"/>
    </Sequence>
  </BehaviorTree>

  <!-- A Cancel tag stops the goal of a branch beside it. -->
  <BehaviorTree ID="CancelOwnGoal">
    <Parallel>
      <Spin/>
      <Delay delay_msec="1000"><CancelSpin/></Delay>
    </Parallel>
  </BehaviorTree>

  <BehaviorTree ID="CancelAll">
    <Delay delay_msec="2010">
      <Sequence>
        <CancelAssistedTeleop/>
        <CancelBackUp/>
        <CancelComputeAndTrackRoute/>
        <CancelControl/>
        <CancelDriveOnHeading/>
        <CancelFollowObject/>
        <CancelWait server_name="rest"/>
      </Sequence>
    </Delay>
  </BehaviorTree>

  <BehaviorTree ID="Clear">
    <Sequence>
      <ClearCostmapAroundRobot service_name="around_robot" reset_distance="2"/>
      <ClearCostmapExceptRegion service_name="except_region"/>
      <ClearCostmapAroundPose service_name="around_pose" pose="{goal}" reset_distance="3"/>
      <ReinitializeGlobalLocalization service_name="relocalize"/>
      <ToggleCollisionMonitor service_name="toggle" enable="false"/>
    </Sequence>
  </BehaviorTree>

  <!-- The path changes after 1 s, is empty after 2 s, and the controller changes after 3 s. -->
  <BehaviorTree ID="Follow">
    <ReactiveSequence>
      <Script code="xs := now() &lt; 1 ? [1] : now() &lt; 2 ? [2] : []; controller := now() &lt; 3 ? 'Fast' : 'Slow'"/>
      <Line xs="{xs}" path="{path}"/>
      <Script code="path.header.frame_id := empty_frame" _skipIf="len(xs) > 0"/>
      <FollowPath path="{path}" controller_id="{controller}"/>
    </ReactiveSequence>
  </BehaviorTree>

  <BehaviorTree ID="UnsetIds">
    <Sequence>
      <ComputePathToPose goal="{goal}" planner_id="{id}"/>
      <ComputePathThroughPoses goals="0;map;1;0;0;0;0;0;1" planner_id="{id}"/>
      <RemovePassedGoals input_goals="{goals}" output_goals="{left}"/>
      <SmoothPath unsmoothed_path="{path}" smoother_id="{id}"/>
      <FollowPath path="{path}" controller_id="{id}" goal_checker_id="{id}" progress_checker_id="{id}"/>
    </Sequence>
  </BehaviorTree>

  <!-- Every pose and path is a literal in Nav2's form. -->
  <BehaviorTree ID="Literals">
    <Sequence>
      <GoalReached goal="0;map;3;0;0;0;0;0;1"/>
      <ArePosesNear ref_pose="0;map;3;0;0;0;0;0;1" target_pose="0;base_link;0;0;0;0;0;0;1"/>
      <ConcatenatePaths input_path2="0;map;0;map;1;0;0;0;0;0;1" output_path="{joined}"/>
      <GetPoseFromPath path="0;map;0;map;2;0;0;0;0;0;1" pose="{picked}"/>
      <TruncatePath input_path="0;map;0;map;3;0;0;0;0;0;1" output_path="{cut}"/>
      <TruncatePathLocal input_path="0;map;0;map;4;0;0;0;0;0;1" pose="0;map;0;0;0;0;0;0;1" output_path="{local}"/>
      <RemovePassedGoals input_goals="0;map;3;0;0;0;0;0;1;0;map;5;0;0;0;0;0;1" output_goals="{goals}"/>
      <Script code="xs := map([joined.poses[0], picked, cut.poses[0], local.poses[0], goals[0]], p => p.pose.position.x)"/>
    </Sequence>
  </BehaviorTree>

  <!-- The fourth pose is 5 m above the others. -->
  <BehaviorTree ID="TruncateHill">
    <Sequence>
      <Line xs="0;1;2;3;4" path="{path}"/>
      <Script code="path.poses[3].pose.position.z := 5; first := path.poses[0]"/>
      <TruncatePath input_path="{path}" distance="2" output_path="{cut}"/>
      <TruncatePathLocal input_path="{path}" pose="{first}" distance_forward="3" output_path="{local}"/>
      <Script code="counts := [len(cut.poses), len(local.poses)]"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="ReplanAtMinRate">
    <PipelineSequence><SpeedController min_rate="0.5" max_rate="0.25"><NoteTime/></SpeedController><Sleep msec="60000"/></PipelineSequence>
  </BehaviorTree>

  <BehaviorTree ID="PlanTooLong">
    <Repeat num_cycles="2">
      <Timeout msec="1000"><ComputePathToPose goal="{goal}" path="{path}"/></Timeout>
    </Repeat>
  </BehaviorTree>

  <BehaviorTree ID="FollowRoute">
    <ReactiveSequence>
      <Script code="last_seen := next" _skipIf="!isset(next) || next == 0"/>
      <ComputeAndTrackRoute start_id="1" goal_id="9" next_node_id="{next}" execution_duration="{took}"/>
    </ReactiveSequence>
  </BehaviorTree>
</root>

# The tags that send a goal. ../cases.py has the format, and ../trees.py the helper tags.
- name: default ports, an abort, a success and a halt
  for: &senders
    Spin: {server: spin, ports: ''}
    BackUp: {server: backup, ports: ''}
    DriveOnHeading: {server: drive_on_heading, ports: ''}
    AssistedTeleop: {server: assisted_teleop, ports: is_recovery='true'}
    ComputePathToPose: {server: compute_path_to_pose, ports: "goal='{goal}'"}
    ComputePathThroughPoses: {server: compute_path_through_poses, ports: goals='poses(1 2)'}
    ComputeRoute: {server: compute_route, ports: start_id='1' goal_id='2'}
    ComputeAndTrackRoute: {server: compute_and_track_route, ports: start_id='1' goal_id='2'}
    SmoothPath: {server: smooth_path, ports: unsmoothed_path='path(1 2)'}
    FollowPath: {server: follow_path, ports: path='path(1 2)'}
    NavigateToPose: {server: to_pose, ports: "server_name='to_pose' goal='{goal}'"}
    NavigateThroughPoses: {server: through_poses, ports: server_name='through_poses' goals='poses(1 2)'}
    DockRobot: {server: dock_robot, ports: dock_id='home'}
    UndockRobot: {server: undock_robot, ports: ''}
  tree: |
    <Repeat num_cycles="4"><Sequence>
      <Check><During><$tag $ports error_code_id="{my_code}"/><Sleep msec="1500"/></During></Check>
      <Check><AreErrorCodesPresent error_code="{my_code}" error_codes_to_check="77"/></Check>
    </Sequence></Repeat>
  replies: {$server: [{end: abort, result: {error_code: 77}}, {}, {end: abort, result: {error_code: 77}}, {end: hold}]}
  expect: {trace: FSSFFSSF}

- name: a parent that does not reset it gets the same status again, with no new goal
  for:
    <<: *senders
    Wait: {server: wait, ports: ''}
  tree: |
    <Pipeline><$tag $ports/><Sleep msec="300"/></Pipeline>
    <Watch><$tag $ports/><Settle/></Watch>
  replies: {$server: [{}, {end: abort}, {}]}
  expect: {trace: ''}

- tag: Spin
  name: every port
  tree: <Spin spin_dist="-3.14" time_allowance="2.5" is_recovery="false" server_name="other_spin" server_timeout="9000"/>
  expect: {recoveries: 0}

- tag: Spin
  name: a rejected goal fails, and leaves no code of an earlier goal
  tree: |
    <Repeat num_cycles="2"><Check><Spin error_code_id="{my_code}"/></Check></Repeat>
    <Check><AreErrorCodesPresent error_code="{my_code}" error_codes_to_check="703"/></Check>
  replies: {spin: [{end: abort, result: {error_code: 703}}, {end: reject}]}
  nav2: {trace: FFS}
  ours: {trace: FFF}

- tag: Spin
  name: a goal that another client cancels is no success
  tree: <During><Sequence><Check><Spin/></Check><Forever/></Sequence><Settle/><CancelGoals server="spin"/></During>
  replies: {spin: [{end: hold}]}
  nav2: {trace: S}
  ours: {trace: F}

- tag: BackUp
  name: every port
  tree: <BackUp backup_dist="-2" backup_speed="0.26" time_allowance="0.75"/><BackUp backup_dist="0"/>
  expect: {recoveries: 2}

- tag: DriveOnHeading
  name: every port
  tree: <DriveOnHeading dist_to_travel="-2" speed="-0.26" time_allowance="0"/>
  expect: {recoveries: 0}

- tag: Wait
  name: the default, a negative duration, 0 and an abort
  tree: <Wait/><Wait wait_duration="-2.5"/><Wait wait_duration="0"/><Check><Wait wait_duration="7"/></Check>
  replies: {wait: [{}, {}, {}, {end: abort}]}
  expect: {trace: F, recoveries: 4}

- tag: AssistedTeleop
  name: an abort succeeds unless it is a recovery, and a rejection fails
  tree: <Check><AssistedTeleop time_allowance="4.5"/></Check><Check><AssistedTeleop/></Check>
  replies: {assisted_teleop: [{end: abort}, {end: reject}]}
  expect: {trace: SF, recoveries: 0}

- tag: ComputePathToPose
  name: each use of start
  tree: |
    <ComputePathToPose goal="pose(1,2,3)" start="pose(4@odom)" planner_id="Grid"/>
    <ComputePathToPose goal="{goal}" start="pose(4)" use_start="true"/>
    <ComputePathToPose goal="{goal}" start="pose(4)" use_start="false"/>
    <ComputePathToPose goal="{goal}" use_start="true"/>
    <ComputePathToPose goal="{goal}" start="{my_unset}"/>

- tag: ComputePathThroughPoses
  name: every port
  tree: <ComputePathThroughPoses goals="poses(1,2,3 4@odom)" start="pose(4)" planner_id="Grid"/>

- name: the path of a success, of an abort and of a halt
  for:
    ComputePathToPose: {server: compute_path_to_pose, ports: "goal='{goal}'"}
    ComputeRoute: {server: compute_route, ports: start_id='1' goal_id='2'}
    ComputePathThroughPoses: {server: compute_path_through_poses, ports: goals='poses(1 2)'}
  tree: |
    <Repeat num_cycles="4"><Sequence>
      <Check><During><$tag $ports path="{my_path}"/><Sleep msec="1500"/></During></Check>
      <Settle/><FollowPath path="{my_path}"/>
    </Sequence></Repeat>
  replies: {$server: [{result: {path: 1 2}}, {end: abort, result: {path: 3 4}}, {result: {path: 5 6}}, {end: hold}]}
  expect: {trace: SFSS}

- tag: ComputePathToPose
  name: the code of a failure is the navigator's
  tree: <ComputePathToPose goal="{goal}" error_code_id="{compute_path_error_code}"/>
  replies: {compute_path_to_pose: [{end: abort, result: {error_code: 208}}]}
  expect: {outcome: aborted, error_code: 208, trace: ''}

- name: an ID from an entry that is not set is empty
  for:
    ComputePathToPose: {ports: "goal='{goal}' planner_id='{my_id}'"}
    ComputePathThroughPoses: {ports: "goals='poses(1)' planner_id='{my_id}'"}
    SmoothPath: {ports: "unsmoothed_path='path(1 2)' smoother_id='{my_id}'"}
    FollowPath: {ports: "path='path(1 2)' controller_id='{my_id}' goal_checker_id='{my_id}' progress_checker_id='{my_id}'"}
  tree: |
    <$tag $ports/>

- tag: ComputePathToPose
  name: no goal is sent for a pose that is not set
  tree: <ComputePathToPose goal="{my_unset}"/>
  nav2: {outcome: succeeded, trace: '', calls: [compute_path_to_pose]}
  ours: {outcome: aborted, trace: null, calls: []}

- name: only the IDs or only the poses are sent
  for: {ComputeRoute: {}, ComputeAndTrackRoute: {}}
  tree: |
    <$tag start_id="1" goal_id="2" start="pose(3)" goal="pose(4)" use_start="true"/>
    <$tag start_id="1" goal_id="2" start="pose(3)" goal="pose(4)" use_poses="true"/>
    <$tag start_id="1" goal_id="2" start="pose(3)" goal="pose(4)" use_poses="true" use_start="true"/>
    <$tag start="{my_unset}" goal="{goal}" use_poses="true"/>

- tag: ComputeAndTrackRoute
  name: a new goal is sent when a port in use changes
  tree: |
    <SetPose to="1" entry="{my_start}"/>
    <During>
      <ComputeAndTrackRoute start="{my_start}" goal="{goal}" use_poses="true"/>
      <Settle/><SetPose to="2" entry="{my_start}"/><Settle/><SetPose to="3" entry="{goal}"/><Settle/>
    </During>
  replies: {compute_and_track_route: [{end: hold}]}

- tag: ComputeAndTrackRoute
  name: the outputs follow the feedback until the end
  tree: |
    <During>
      <Sequence>
        <ComputeAndTrackRoute start_id="1" goal_id="9" path="{my_path}" last_node_id="{my_last}" next_node_id="{my_next}"
                              current_edge_id="{my_edge}" rerouted="{my_rerouted}"/>
        <Forever/>
      </Sequence>
      <Settle/>
      <Feedback server="compute_and_track_route" message="{path: 1 2, last_node_id: 3, next_node_id: 4, current_edge_id: 5, rerouted: true}"/>
      <Check><ScriptCondition code="my_last == 3 &amp;&amp; my_next == 4 &amp;&amp; my_edge == 5 &amp;&amp; my_rerouted"/></Check>
      <FollowPath path="{my_path}"/>
      <Finish server="compute_and_track_route"/>
      <Check><ScriptCondition code="my_last == 0 &amp;&amp; my_next == 0 &amp;&amp; my_edge == 0 &amp;&amp; !my_rerouted"/></Check>
      <FollowPath path="{my_path}"/>
    </During>
  replies: {compute_and_track_route: [{end: hold}]}
  expect: {trace: SS}

- tag: SmoothPath
  name: every port, and an abort keeps the last path
  tree: |
    <Repeat num_cycles="2"><Sequence>
      <Check><SmoothPath unsmoothed_path="path(1 2 3)" smoother_id="Simple" max_smoothing_duration="0.25" check_for_collisions="true"
                         smoothed_path="{my_path}" smoothing_duration="{my_took}" was_completed="{my_done}"/></Check>
      <Check><ScriptCondition code="my_took == 1.5 &amp;&amp; my_done"/></Check>
      <FollowPath path="{my_path}"/>
    </Sequence></Repeat>
  replies:
    smooth_path: [{result: {path: 1 3, was_completed: true, smoothing_duration: {sec: 1, nanosec: 500000000}}}, {end: abort}]
  expect: {trace: SSFS}

- tag: FollowPath
  name: each change is sent with no cancel
  tree: |
    <SetPath to="1 2" entry="{my_path}"/>
    <Script code="my_controller := 'Fast'; my_goal_checker := 'Rough'; my_progress := 'Strict'"/>
    <During>
      <FollowPath path="{my_path}" controller_id="{my_controller}" goal_checker_id="{my_goal_checker}" progress_checker_id="{my_progress}"/>
      <Settle/><SetPath to="1 2" entry="{my_path}"/>
      <Settle/><SetPath to="1 3" entry="{my_path}"/>
      <Settle/><Script code="my_controller := 'Slow'"/>
      <Settle/><Script code="my_goal_checker := 'Precise'"/>
      <Settle/><Script code="my_progress := 'Patient'"/><Settle/>
    </During>
  replies: {follow_path: [{end: hold}]}

- tag: FollowPath
  name: the empty path of a failed plan is not sent, but one with a frame is
  tree: |
    <SetPath to="1 2" entry="{my_path}"/>
    <During>
      <FollowPath path="{my_path}"/>
      <Settle/><Check><ComputePathToPose goal="{goal}" path="{my_path}"/></Check>
      <Settle/><Check><ComputePathToPose goal="{goal}" path="{my_path}"/></Check><Settle/>
    </During>
  replies: {follow_path: [{end: hold}], compute_path_to_pose: [{end: abort}, {result: {path: ''}}]}
  expect: {trace: FS}

- name: a path that is not set is empty
  for:
    FollowPath: {port: path}
    SmoothPath: {port: unsmoothed_path}
    TruncatePath: {port: input_path}
  tree: |
    <Check><$tag $port="{my_unset}"/></Check>

- tag: NavigateToPose
  name: every port
  tree: <NavigateToPose server_name="to_pose" goal="7000000001;odom;1;2;3;0;0;0.6;0.8" behavior_tree="other.xml"/>

- tag: NavigateThroughPoses
  name: every port
  tree: <NavigateThroughPoses server_name="through_poses" goals="poses(1,2,3 4@odom)" behavior_tree="other.xml"/>

- tag: DockRobot
  name: only the ID or only the pose is sent
  tree: |
    <DockRobot dock_id="home" dock_pose="pose(1)" dock_type="nova" navigate_to_staging_pose="false"/>
    <DockRobot use_dock_id="false" dock_id="home" dock_pose="pose(1)" dock_type="nova" max_staging_time="20"/>

- tag: DockRobot
  name: max_staging_time also counts with an ID
  tree: <DockRobot dock_id="home" max_staging_time="20"/>
  nav2: {calls: [dock_robot dock_id=home]}
  ours: {calls: [dock_robot dock_id=home max_staging_time=20]}

- tag: DockRobot
  name: the outputs of a success and of an abort
  tree: |
    <Repeat num_cycles="2"><Sequence>
      <Check><DockRobot dock_id="home" success="{my_success}" num_retries="{my_retries}"/></Check>
      <Check><ScriptCondition code="my_success"/></Check><Check><ScriptCondition code="my_retries == 2"/></Check>
    </Sequence></Repeat>
  replies: {dock_robot: [{result: {num_retries: 1}}, {end: abort, result: {success: false, num_retries: 2}}]}
  expect: {trace: SSFFFS}

- tag: UndockRobot
  name: every port
  tree: |
    <Repeat num_cycles="2"><Sequence>
      <Check><UndockRobot dock_type="nova" max_undocking_time="4.5" success="{my_success}"/></Check>
      <Check><ScriptCondition code="my_success"/></Check>
    </Sequence></Repeat>
  replies: {undock_robot: [{}, {end: abort, result: {success: false}}]}
  expect: {trace: SSFF}

- name: a result with success false is a failure
  for: {DockRobot: {server: dock_robot}, UndockRobot: {server: undock_robot}}
  tree: <Check><$tag/></Check>
  replies: {$server: [{result: {success: false}}]}
  nav2: {trace: S}
  ours: {trace: F}

- name: with no goal, and with a goal that then succeeds
  for:
    CancelSpin: {server: spin, sender: Spin}
    CancelBackUp: {server: backup, sender: BackUp}
    CancelDriveOnHeading: {server: drive_on_heading, sender: DriveOnHeading}
    CancelWait: {server: wait, sender: Wait}
    CancelAssistedTeleop: {server: assisted_teleop, sender: AssistedTeleop}
    CancelControl: {server: follow_path, sender: FollowPath path='path(1 2)'}
    CancelComputeAndTrackRoute: {server: compute_and_track_route, sender: ComputeAndTrackRoute start_id='1' goal_id='2'}
  tree: |
    <Check><$tag/></Check>
    <During><Sequence><Check><$sender/></Check><Forever/></Sequence><Settle/><$tag/><Settle/></During>
  replies: {$server: [{end: hold}]}
  expect: {trace: SS}

- tag: CancelSpin
  name: another server
  tree: |
    <During><Sequence><Check><Spin server_name="other_spin"/></Check><Forever/></Sequence>
      <Settle/><CancelSpin/><Settle/><Mark text="1"/><CancelSpin server_name="other_spin"/><Settle/>
    </During>
  replies: {other_spin: [{end: hold}]}
  expect: {trace: 1S}

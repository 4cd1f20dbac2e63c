# The conditions that read no topic of their own.
- tag: GoalReached
  name: at the tolerance, beyond it, in other frames, and in an unknown one
  tree: |
    <Check><GoalReached goal="pose(0.25,0,2,5)"/></Check>
    <Check><GoalReached goal="pose(0.2,0.2)"/></Check>
    <Check><GoalReached goal="pose(-10@odom)"/></Check>
    <Check><GoalReached goal="pose(1)" robot_base_frame="arm"/></Check>
    <Check><GoalReached goal="pose(0@nowhere)"/></Check>
    <Robot at="5,1"/><Check><GoalReached goal="{goal}"/></Check>
  expect: {trace: SFSSFS}

- tag: GoalReached
  name: a pose in JSON
  tree: |
    <Robot at="2"/>
    <GoalReached goal='json:{"__type": "geometry_msgs::msg::PoseStamped",
                             "header": {"stamp": {"sec": 0, "nanosec": 0}, "frame_id": "map"},
                             "pose": {"position": {"x": 2.0, "y": 0.0, "z": 0.0}, "orientation": {"x": 0.0, "y": 0.0, "z": 0.0, "w": 1.0}}}'/>

- tag: ArePosesNear
  name: at the tolerance, beyond it, and in other frames
  tree: |
    <Check><ArePosesNear ref_pose="pose(1)" target_pose="pose(1.5,0,2,5)"/></Check>
    <Check><ArePosesNear ref_pose="pose(1)" target_pose="pose(1.4,0.4)"/></Check>
    <Check><ArePosesNear ref_pose="pose(1)" target_pose="pose(3)" tolerance="2"/></Check>
    <Check><ArePosesNear ref_pose="pose(11)" target_pose="pose(1@odom)"/></Check>
    <Check><ArePosesNear ref_pose="pose(1)" target_pose="pose(1@odom)" global_frame="odom"/></Check>
    <Check><ArePosesNear ref_pose="pose(1@nowhere)" target_pose="pose(1@nowhere)"/></Check>
    <Check><ArePosesNear ref_pose="pose(1)" target_pose="pose(1@nowhere)"/></Check>
  expect: {trace: SFSSFSF}

- tag: TransformAvailable
  name: both directions, and an unknown frame
  tree: |
    <Check><TransformAvailable child="arm" parent="odom"/></Check>
    <Check><TransformAvailable child="map" parent="base_link"/></Check>
    <Check><TransformAvailable child="nowhere" parent="map"/></Check>
  expect: {trace: SSF}

- tag: InitialPoseReceived
  name: the port, and the entry of that name
  tree: |
    <Check><InitialPoseReceived initial_pose_received="true"/></Check>
    <Check><InitialPoseReceived initial_pose_received="false"/></Check>
    <Check><InitialPoseReceived/></Check>
    <Script code="initial_pose_received := true"/><Check><InitialPoseReceived/></Check>
  expect: {trace: SFFS}

- tag: AreErrorCodesPresent
  name: one code and several
  tree: |
    <Check><AreErrorCodesPresent error_code="7" error_codes_to_check="5;7"/></Check>
    <Check><AreErrorCodesPresent error_code="6" error_codes_to_check="5;7"/></Check>
    <Check><AreErrorCodesPresent error_code="0" error_codes_to_check="0"/></Check>
  expect: {trace: SFS}

- tag: WouldAControllerRecoveryHelp
  name: each code of its servers
  tree: |
    <CheckEach port="error_code" values="0 100 101 102 103 104 105 106 107 108 200"><WouldAControllerRecoveryHelp/></CheckEach>
  expect: {trace: FSFFFSSSFFF}

- tag: WouldAPlannerRecoveryHelp
  name: each code of its servers
  tree: |
    <CheckEach port="error_code" values="0 100 200 201 202 203 204 205 206 207 208 209 300 301 302 303 304 305 306 307 308 309"><WouldAPlannerRecoveryHelp/></CheckEach>
  expect: {trace: FFSFFFFFFSSFSFFFFFFSSF}

- tag: WouldASmootherRecoveryHelp
  name: each code of its servers
  tree: |
    <CheckEach port="error_code" values="0 100 500 501 502 503 504 505 506"><WouldASmootherRecoveryHelp/></CheckEach>
  expect: {trace: FFSFSSSFF}

- name: each change of goal or goals is reported once
  for: {GoalUpdated: {start: ''}, GlobalUpdatedGoal: {start: S}}
  tree: |
    <RemovePassedGoals input_goals="poses(1 2)" output_goals="{goals}"/>
    <Watch><$tag/>
      <Settle/><Mark text="1"/><SetPose to="3" entry="{goal}"/>
      <Settle/><Mark text="2"/><SetPose to="3" entry="{goal}"/>
      <Settle/><Mark text="3"/><RemovePassedGoals input_goals="poses(1 3)" output_goals="{goals}"/><Settle/>
    </Watch>
  expect: {trace: '${start}1S23S'}

- tag: GoalUpdated
  name: a reactive parent hides no new goal
  tree: |
    <During>
      <Sequence><ReactiveFallback><GoalUpdated/><Forever/></ReactiveFallback><Mark text="S"/><Forever/></Sequence>
      <Settle/><Mark text="1"/><SetPose to="3" entry="{goal}"/><Settle/>
    </During>
  nav2: {trace: '1'}
  ours: {trace: 1S}

- tag: GlobalUpdatedGoal
  name: a reset hides no new goal in its port
  tree: |
    <SetPose to="1" entry="{my_goal}"/>
    <Repeat num_cycles="2"><Sequence>
      <Repeat num_cycles="2"><Check><GlobalUpdatedGoal goal="{my_goal}"/></Check></Repeat>
      <SetPose to="2" entry="{my_goal}"/>
    </Sequence></Repeat>
  expect: {trace: SFSF}

- name: the default of a second
  for: {TimeExpired: {}, PathExpiringTimer: {}}
  tree: <Watch><$tag/><Sleep msec="500"/><Mark text="1"/><Sleep msec="1000"/></Watch>
  expect: {trace: 1S}

- tag: TimeExpired
  name: it expires again and again
  tree: <Watch><TimeExpired seconds="2"/><Sleep msec="1000"/><Mark text="1"/><Sleep msec="2000"/><Mark text="2"/><Sleep msec="2000"/></Watch>
  expect: {trace: 1S2S}

- name: a reset starts it over
  for: {TimeExpired: {ports: seconds='0.1'}, DistanceTraveled: {ports: distance='0'}}
  tree: |
    <Repeat num_cycles="2"><Sequence><Check><$tag $ports/></Check><Settle/></Sequence></Repeat>
  expect: {trace: FF}

- tag: PathExpiringTimer
  name: a new path starts it over, and a reset does not
  tree: |
    <SetPath to="1 2" entry="{my_path}"/>
    <Repeat num_cycles="2"><Sequence>
      <Repeat num_cycles="2"><Sequence><Check><PathExpiringTimer seconds="0.2" path="{my_path}"/></Check><Settle/></Sequence></Repeat>
      <SetPath to="1 3" entry="{my_path}"/>
    </Sequence></Repeat>
  expect: {trace: FSFS}

- tag: DistanceTraveled
  name: the default, from the last success, in the plane
  tree: |
    <Watch><DistanceTraveled/>
      <Robot at="0.9"/><Mark text="1"/><Robot at="1"/><Mark text="2"/><Robot at="1.5,0,0,3"/><Mark text="3"/><Robot at="1,1.1"/>
    </Watch>
  expect: {trace: 1S23S}

- tag: DistanceTraveled
  name: every port
  tree: |
    <Watch><DistanceTraveled distance="1.5" global_frame="odom" robot_base_frame="arm"/>
      <Robot at="0,0,1.5"/><Mark text="1"/><Robot at="0,0,3"/>
    </Watch>
  expect: {trace: 1S}

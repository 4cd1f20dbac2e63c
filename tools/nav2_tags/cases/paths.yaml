# The tags that work on paths and poses. FollowPath and ShowPose record their outputs.
- tag: GetCurrentPose
  name: the default frames, others, and an unknown one
  tree: |
    <Robot at="1,2,0.5"/>
    <GetCurrentPose current_pose="{my_pose}"/><ShowPose pose="{my_pose}"/>
    <GetCurrentPose global_frame="odom" robot_base_frame="arm" current_pose="{my_pose}"/><ShowPose pose="{my_pose}"/>
    <Check><GetCurrentPose robot_base_frame="nowhere" current_pose="{my_pose}"/></Check>
  expect: {trace: F}

- tag: GetPoseFromPath
  name: indices at both ends, a pose with no frame, and no poses
  tree: |
    <GetPoseFromPath path="path(1,2,3 2 3)" pose="{my_pose}"/><ShowPose pose="{my_pose}"/>
    <GetPoseFromPath path="path(1 2 3@odom)" index="-1" pose="{my_pose}"/><ShowPose pose="{my_pose}"/>
    <GetPoseFromPath path="path(1 2@ 3)" index="1" pose="{my_pose}"/><ShowPose pose="{my_pose}"/>
    <Check><GetPoseFromPath path="path(1 2 3)" index="-3" pose="{my_pose}"/></Check>
    <Check><GetPoseFromPath path="path(1 2 3)" index="-4" pose="{my_pose}"/></Check>
    <Check><GetPoseFromPath path="path(1 2 3)" index="3" pose="{my_pose}"/></Check>
    <Check><GetPoseFromPath path="path()" pose="{my_pose}"/></Check>
    <Check><GetPoseFromPath path="{my_unset}" pose="{my_pose}"/></Check>
  expect: {trace: SFFFF}

- tag: ConcatenatePaths
  name: two paths, one, and none
  tree: |
    <ConcatenatePaths input_path1="path(1 2)" input_path2="0;odom;poses(3@odom)" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <ConcatenatePaths input_path1="{my_unset}" input_path2="path(3)" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <ConcatenatePaths input_path1="0;;poses(1)" input_path2="path(3)" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <Check><ConcatenatePaths input_path1="path()" input_path2="path()" output_path="{my_path}"/></Check>
  expect: {trace: F}

- tag: ConcatenatePaths
  name: an empty first path does not give its frame
  tree: |
    <ConcatenatePaths input_path1="0;odom" input_path2="path(3)" output_path="{my_path}"/><FollowPath path="{my_path}"/>
  nav2: {calls: [follow_path path=0;odom;0;map;3;0;0;0;0;0;1]}
  ours: {calls: [follow_path path=0;map;0;map;3;0;0;0;0;0;1]}

- tag: TruncatePath
  name: the default, a distance at a pose, 0, too much, one pose and none
  tree: |
    <TruncatePath input_path="path(0 1,1 1.5,1.2 2,2)" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <TruncatePath input_path="path(5 4 3 2 1)" distance="2" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <TruncatePath input_path="path(1 2 3,0,1)" distance="0" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <TruncatePath input_path="path(1 2 3 4,1)" distance="9" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <TruncatePath input_path="path(1,0,1)" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <TruncatePath input_path="path()" output_path="{my_path}"/><FollowPath path="{my_path}"/>

- name: heights do not count
  for:
    TruncatePath: {ports: distance='2'}
    TruncatePathLocal: {ports: distance_forward='3'}
  tree: |
    <$tag input_path="path(0 1,0,0,5 2 3,0,0,5 4)" $ports output_path="{my_path}"/><FollowPath path="{my_path}"/>

- tag: TruncatePathLocal
  name: the defaults, distances at a pose, another frame, no poses, and an unknown frame
  tree: |
    <Robot at="6.2"/><SetPath to="0 1 2 3 4 5 6 7 8 10 14 15" entry="{my_long}"/>
    <TruncatePathLocal input_path="{my_long}" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <TruncatePathLocal input_path="{my_long}" distance_forward="2" distance_backward="0" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <TruncatePathLocal input_path="{my_long}" distance_forward="0" distance_backward="1.5" robot_frame="arm" transform_tolerance="1"
                       output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <TruncatePathLocal input_path="path()" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <Check><TruncatePathLocal input_path="{my_long}" robot_frame="nowhere" output_path="{my_path}"/></Check>
    <Check><TruncatePathLocal input_path="{my_unset}" output_path="{my_path}"/></Check>
  expect: {trace: FF}

- tag: TruncatePathLocal
  name: the heading chooses between two near poses
  tree: |
    <SetPath to="1 2 1,0.2,3 0,0.2,3" entry="{my_loop}"/>
    <TruncatePathLocal input_path="{my_loop}" pose="pose(1,0,-3)" distance_backward="0" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    <TruncatePathLocal input_path="{my_loop}" pose="pose(1,0,-3)" distance_backward="0" angular_distance_weight="0.2"
                       output_path="{my_path}"/><FollowPath path="{my_path}"/>

- tag: TruncatePathLocal
  name: a limited search goes on from its last result
  tree: |
    <Repeat num_cycles="3"><Sequence>
      <TruncatePathLocal input_path="path(0 1 2 3 4 5 6)" pose="pose(5)" max_robot_pose_search_dist="2"
                         distance_forward="1" distance_backward="0" output_path="{my_path}"/><FollowPath path="{my_path}"/>
    </Sequence></Repeat>

- tag: TruncatePathLocal
  name: infinite distances
  tree: |
    <TruncatePathLocal input_path="path(0 10 20 30)" pose="pose(20)" max_robot_pose_search_dist="inf"
                       distance_forward="inf" distance_backward="0" output_path="{my_path}"/><FollowPath path="{my_path}"/>

- tag: TruncatePathLocal
  name: a negative distance means no limit, as after Jazzy
  tree: |
    <TruncatePathLocal input_path="path(0 1)" distance_forward="-1" output_path="{my_path}"/>
    <Check><GetPoseFromPath path="{my_path}" index="1" pose="{my_pose}"/></Check>
  nav2: {trace: F}
  ours: {trace: S}

- tag: RemovePassedGoals
  name: goals that are not set are empty
  tree: <RemovePassedGoals input_goals="{my_unset}" output_goals="{my_goals}"/><ComputePathThroughPoses goals="{my_goals}"/>
  expect: {calls: [compute_path_through_poses]}

- tag: RemovePassedGoals
  name: the default radius, the last goal, another frame, and an unknown one
  tree: |
    <RemovePassedGoals input_goals="poses(0,0,0,3 0.5 0.51 0)" output_goals="{my_goals}"/><ComputePathThroughPoses goals="{my_goals}"/>
    <RemovePassedGoals input_goals="{my_goals}" radius="2" output_goals="{my_goals}"/><ComputePathThroughPoses goals="{my_goals}"/>
    <RemovePassedGoals input_goals="poses(-9@odom -10@odom 4@odom)" robot_base_frame="arm" output_goals="{my_goals}"/>
    <ComputePathThroughPoses goals="{my_goals}"/>
    <Check><RemovePassedGoals input_goals="poses(1@nowhere 2)" output_goals="{my_goals}"/></Check>
  expect: {trace: F}

# Serves what Nav2's bt_navigator serves. See docs/nav2.md.
/**:
  ros__parameters:
    tree_paths:
      - package://bt_executor/trees/nav2
      - package://bt_executor/config/nav2_server.xml
    background_trees: [FollowGoalPose]
    behavior_tree_log: true
    # The robot follows its last path for this long if the planner stops answering.
    server_timeout_ms: 2000

    # These are bt_navigator's parameters of the same names.
    blackboard:
      global_frame: map
      robot_base_frame: base_link
      transform_tolerance: 0.1
      default_nav_to_pose_bt_xml: package://nav2_bt_navigator/behavior_trees/navigate_to_pose_w_replanning_and_recovery.xml
      default_nav_through_poses_bt_xml: package://nav2_bt_navigator/behavior_trees/navigate_through_poses_w_replanning_and_recovery.xml
      error_code_names: [follow_path_error_code, compute_path_error_code]
      # A tree or a file in place of Nav2OwnErrorCodes.
      own_error_codes: ""

    endpoints: [navigate_to_pose, navigate_through_poses]
    navigate_to_pose:
      type: nav2_msgs/action/NavigateToPose
      prepare: PreparePose
      tree: DriveToPose
      subtrees:
        NavigationTree: "request.behavior_tree != '' ? request.behavior_tree : default_nav_to_pose_bt_xml"
        Nav2OwnErrorCodes: own_error_codes
      # A new goal replaces the old one while the robot keeps driving.
      busy_policy: update
    navigate_through_poses:
      type: nav2_msgs/action/NavigateThroughPoses
      prepare: PreparePoses
      tree: DriveThroughPoses
      subtrees:
        NavigationTree: "request.behavior_tree != '' ? request.behavior_tree : default_nav_through_poses_bt_xml"
        Nav2OwnErrorCodes: own_error_codes
      busy_policy: update

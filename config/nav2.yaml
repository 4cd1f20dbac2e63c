# Serves Nav2's default tree as navigate_to_pose, in place of bt_navigator. See docs/nav2.md.
/**:
  ros__parameters:
    tree_paths:
      - package://bt_executor/trees/nav2
      - package://bt_executor/config/nav2_navigator.xml
      # Or a tree of your own, with the ID MainTree.
      - package://nav2_bt_navigator/behavior_trees/navigate_to_pose_w_replanning_and_recovery.xml

    endpoints: [navigate_to_pose]
    navigate_to_pose:
      type: nav2_msgs/action/NavigateToPose
      tree: ServeNavigateToPose
      # A new goal replaces the old one while the robot keeps driving.
      busy_policy: update

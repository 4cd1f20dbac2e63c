trees: [trees.xml, ../../trees/nav2]
tick_period: 100ms
frames:
  - frame: base_link
    parent: map
    poses: [{x: 2}, {at: 2s, x: 2.6}, {at: 4s, x: 3.2}, {at: 6s, x: 3.8}, {at: 8s, x: 4.4}]
  - {frame: odom, parent: map, x: 2}

scenarios:
  - name: a recovery would help with just these codes
    tree: Codes
    expect:
      outcome: SUCCESS
      entries:
        controller: " 100 104 105 106"
        planner: " 200 207 208 300 307 308"
        smoother: " 500 502 503 504"
        route: " 400 404 405"

  - name: a code is present
    tree: AreErrorCodesPresent
    blackboard: {error_code: 7, error_codes_to_check: "5;7"}
    expect: {outcome: SUCCESS}

  - name: each change of the goals is reported once, and GlobalUpdatedGoal also reports the start
    tree: Updates
    expect: {outcome: SUCCESS, entries: {seen: " 2 4 6", seen_globally: " 1 2 4 6"}}

  - name: an initial pose
    tree: InitialPoseReceived
    blackboard: {initial_pose_received: true}
    expect: {outcome: SUCCESS}

  - name: no initial pose
    tree: InitialPoseReceived
    expect: {outcome: FAILURE}

  - name: a new goal ends the recovery that is running
    tree: TwoRecoveries
    blackboard: {changes_at: 5}
    expect: {outcome: SUCCESS, entries: {times: [2, 5]}}

  - name: a new goal between two recoveries does not end the second
    tree: TwoRecoveries
    blackboard: {changes_at: 3}
    expect: {outcome: SUCCESS, entries: {times: [2, 6]}}

  - name: the time expires again and again
    tree: Expire
    time_limit: 9s
    expect: {outcome: RUNNING, entries: {times: [4, 8]}}

  - name: each reset starts the time over
    tree: ExpireWithResets
    time_limit: 9s
    expect: {outcome: RUNNING}

  - name: a new path starts its time over, and a reset does not
    tree: ExpirePath
    time_limit: 9s
    expect: {outcome: RUNNING, entries: {times: [3, 8]}}

  - name: the distance counts from the last success
    tree: Travel
    time_limit: 9s
    expect: {outcome: RUNNING, entries: {times: [4, 8]}}

  - name: a goal in another frame is reached
    tree: GoalReached
    blackboard: {goal: &near {header: {frame_id: odom}, pose: {position: {x: 0.2, y: 0, z: 5}}}}
    expect: {outcome: SUCCESS}

  - name: but not with a smaller tolerance
    tree: GoalReached
    blackboard: {goal: *near, goal_reached_tol: 0.1}
    expect: {outcome: FAILURE}

  - name: poses in two frames are near
    tree: ArePosesNear
    blackboard: {ref_pose: *near, target_pose: &target {header: {frame_id: map}, pose: {position: {x: 2, y: 0.4, z: 0}}}}
    expect: {outcome: SUCCESS}

  - name: but not with a smaller tolerance for them
    tree: ArePosesNear
    blackboard: {ref_pose: *near, target_pose: *target, tolerance: 0.4}
    expect: {outcome: FAILURE}

  - name: a transform is available
    tree: TransformAvailable
    blackboard: {child: base_link, parent: odom}
    expect: {outcome: SUCCESS}

  - name: a transform is not available
    tree: TransformAvailable
    blackboard: {child: camera, parent: map}
    expect: {outcome: FAILURE}

  - name: the end of the path is nearby
    tree: Nearby
    blackboard: {xs: [0, 1, 2, 3], search: -1}
    expect: {outcome: SUCCESS}

  - name: but not from the part of the path that is searched
    tree: Nearby
    blackboard: {xs: [0, 1, 2, 3], search: 1}
    expect: {outcome: FAILURE}

  - name: an empty path has no end
    tree: Nearby
    blackboard: {xs: [], search: -1}
    expect: {outcome: FAILURE}

  - name: the robot is within the bounds on its left
    tree: IsWithinPathTrackingBounds
    blackboard: {max_error_right: 0.1, tracking_feedback: {position_tracking_error: 0.3, heading_tracking_error: -1}}
    expect: {outcome: SUCCESS}

  - name: the robot is too far to the right
    tree: IsWithinPathTrackingBounds
    blackboard: {max_error_right: 0.1, tracking_feedback: {position_tracking_error: -0.3, heading_tracking_error: 0}}
    expect: {outcome: FAILURE}

  - name: the robot is turned too far
    tree: IsWithinPathTrackingBounds
    blackboard: {max_error_heading: 0.5, tracking_feedback: {position_tracking_error: 0, heading_tracking_error: -1}}
    expect: {outcome: FAILURE}

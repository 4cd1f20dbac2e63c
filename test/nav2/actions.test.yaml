trees: [trees.xml, ../../trees/nav2]
blackboard: {goal: &goal {pose: {position: {x: 3}}}}

scenarios:
  - name: recoveries have Nav2's defaults, and are counted
    tree: Recover
    mocks:
      - service: clear
      - {action: backup, outputs: {result: {error_code: 0}}}
      - action: wait
      - {action: turn, error: aborted, outputs: {result: {error_code: 703}}}
    expect:
      outcome: FAILURE
      calls:
        - clear
        - {action: backup, with: {goal: {target: {x: 0.15}, speed: 0.025, time_allowance: 10}}}
        - {action: wait, with: {goal: {time: 2}}}
        - {action: turn, with: {goal: {target_yaw: 3, time_allowance: 10}}}
      entries: {number_recoveries: 3, code: 703}

  - name: a start is used unless it is turned off
    tree: Plan
    mocks:
      - {action: compute_path_to_pose, outputs: {result: {error_code: 0, path: {poses: [*goal]}}}}
      - {action: navigate_to_pose, error: aborted, outputs: {result: {error_code: 208}}}
    expect:
      outcome: FAILURE
      calls:
        - {action: compute_path_to_pose, with: {goal: {use_start: true, planner_id: Grid}}}
        - {action: compute_path_to_pose, with: {goal: {use_start: false}}}
        - {action: compute_path_to_pose, with: {goal: {use_start: false}}}
        - {action: navigate_to_pose, with: {goal: {pose: {pose: {position: {x: 3}}}}}}
      entries: {code: 208}

  - name: blank ports are left out, and a halt takes back an earlier error code
    tree: Blanks
    mocks:
      - action: compute_path_to_pose
      - {action: spin, replies: [{error: aborted, outputs: {result: {error_code: 703}}}, {delay: 1min}]}
    expect:
      outcome: FAILURE
      calls:
        - {action: compute_path_to_pose, with: {goal: {use_start: false}}}
        - {action: spin, with: {goal: {target_yaw: 1.57, time_allowance: 10}}}
        - spin
      entries: {number_recoveries: 2, code: 0}

  - name: a tag that is not reset keeps its status, and sends no second goal
    tree: TickAgain
    mocks: [{action: spin, delay: 1s}, {action: backup, delay: 1s, error: aborted}]
    expect: {outcome: SUCCESS, calls: [spin, backup], entries: {number_recoveries: 2}}

  - name: a tag that was skipped sends its goal
    tree: TurnLater
    mocks: {action: spin}
    expect: {outcome: SUCCESS, calls: [spin, spin]}

  - name: a turn can fail after a pause, so that it is not repeated
    tree: TurnOnce
    mocks: {action: spin, delay: 5s}
    pause_at: 1s
    resume_at: 2s
    expect: {outcome: FAILURE, calls: [spin]}

  - name: after each pause, a turn goes on with the rest
    tree: Spin
    blackboard: {spin_dist: -3}
    mocks: {action: spin, delay: 5s, outputs: {feedback: {angular_distance_traveled: -1}}}
    pause_at: [1s, 3s]
    resume_at: [2s, 4s]
    expect:
      outcome: SUCCESS
      calls:
        - {action: spin, with: {goal: {target_yaw: -3}}}
        - {action: spin, with: {goal: {target_yaw: -2}}}
        - {action: spin, with: {goal: {target_yaw: -1}}}
      entries: {number_recoveries: 1, error_code_id: 0, nav2_errors: {}}

  - name: after a pause, BackUp goes on with the rest
    tree: BackUp
    blackboard: {backup_dist: 0.75}
    mocks: {action: backup, delay: 5s, outputs: {feedback: {distance_traveled: 0.5}}}
    pause_at: 1s
    resume_at: 2s
    expect:
      outcome: SUCCESS
      calls: [{action: backup, with: {goal: {target: {x: 0.75}}}}, {action: backup, with: {goal: {target: {x: 0.25}}}}]

  - name: a drive that was complete at the pause is not reversed
    tree: DriveOnHeading
    blackboard: {dist_to_travel: 0.5, speed: 0.25}
    mocks: {action: drive_on_heading, delay: 5s, outputs: {feedback: {distance_traveled: 0.6}}}
    pause_at: 1s
    resume_at: 2s
    expect:
      outcome: SUCCESS
      calls:
        - {action: drive_on_heading, with: {goal: {target: {x: 0.5}, speed: 0.25, time_allowance: 10}}}
        - {action: drive_on_heading, with: {goal: {target: {x: 0.001}}}}

  - name: a failure names the leaf's reason, and the code
    tree: Spin
    mocks: {action: spin, error: aborted, outputs: {result: {error_code: 703}}}
    expect:
      outcome: FAILURE
      reason: "`/spin` aborted the goal"
      entries: {error_code_id: 703, error_msg: aborted with code 703 (COLLISION_AHEAD)}

  - name: a server's own message is passed on
    tree: Wait
    mocks: {action: wait, error: aborted, outputs: {result: {error_code: 741, error_msg: too late}}}
    expect:
      outcome: FAILURE
      entries: {error_code_id: 741, error_msg: too late, nav2_errors.wait: "aborted with code 741: too late"}

  - name: a teleop that is aborted succeeds
    tree: AssistedTeleop
    mocks: {action: assisted_teleop, error: aborted, outputs: {result: {error_code: 731}}}
    expect:
      outcome: SUCCESS
      calls: [{action: assisted_teleop, with: {goal: {time_allowance: 10}}}]
      entries: {error_code_id: 731, number_recoveries: null}

  - name: unless it is a recovery
    tree: AssistedTeleop
    blackboard: {is_recovery: true}
    mocks: {action: assisted_teleop, error: aborted}
    expect: {outcome: FAILURE, entries: {number_recoveries: 1}}

  - name: a goal that a Cancel tag has cancelled succeeds
    tree: CancelOwnGoal
    mocks: [{action: spin, delay: 2s, error: canceled}, {service: spin/_action/cancel_goal}]
    expect: {outcome: SUCCESS, calls: [spin, spin/_action/cancel_goal]}

  - name: a goal that another client has cancelled fails
    tree: Spin
    mocks: {action: spin, delay: 2s, error: canceled}
    expect: {outcome: FAILURE, calls: [spin], entries: {error_code_id: 0, error_msg: canceled}}

  - name: each Cancel tag cancels the goals from before the last 10 ms
    tree: CancelAll
    mocks: {name: CallService}
    expect:
      outcome: SUCCESS
      calls:
        - {service: assisted_teleop/_action/cancel_goal, with: {request: {goal_info: {stamp: 2}}}}
        - service: backup/_action/cancel_goal
        - service: compute_and_track_route/_action/cancel_goal
        - service: follow_path/_action/cancel_goal
        - service: drive_on_heading/_action/cancel_goal
        - service: follow_object/_action/cancel_goal
        - service: rest/_action/cancel_goal

  - name: FollowPath sends each change, but not the empty path of a failed plan
    tree: Follow
    blackboard: {empty_frame: ""}
    mocks: {action: follow_path, delay: 5s}
    expect:
      outcome: SUCCESS
      calls:
        - {action: follow_path, with: {goal: {path: {poses: [{pose: {position: {x: 1}}}]}, controller_id: Fast}}}
        - {action: follow_path, with: {goal: {path: {poses: [{pose: {position: {x: 2}}}]}, controller_id: Fast}}}
        - {action: follow_path, with: {goal: {path: {poses: [{pose: {position: {x: 2}}}]}, controller_id: Slow}}}

  - name: an empty path with a frame is sent
    tree: Follow
    blackboard: {empty_frame: map}
    mocks: {action: follow_path, delay: 5s}
    expect:
      outcome: SUCCESS
      calls:
        - {action: follow_path, times: 2}
        - {action: follow_path, with: {goal: {path: {poses: []}, controller_id: Fast}}}
        - {action: follow_path, with: {goal: {path: {poses: []}, controller_id: Slow}}}

  - name: an ID, a path or a list of goals that is not set is empty
    tree: UnsetIds
    mocks:
      - action: compute_path_to_pose
      - action: compute_path_through_poses
      - {action: smooth_path, outputs: {result: {path: {poses: []}, was_completed: true, smoothing_duration: {sec: 0, nanosec: 0}}}}
      - action: follow_path
    expect:
      outcome: SUCCESS
      calls:
        - {action: compute_path_to_pose, with: {goal: {planner_id: ""}}}
        - {action: compute_path_through_poses, with: {goal: {planner_id: ""}}}
        - {action: smooth_path, with: {goal: {path: {poses: []}, smoother_id: ""}}}
        - {action: follow_path, with: {goal: {path: {poses: []}, controller_id: "", goal_checker_id: "", progress_checker_id: ""}}}
      entries: {left: []}

  - name: a route between two poses has no IDs
    tree: ComputeRoute
    blackboard: {use_poses: true, start_id: 1, goal_id: 2}
    mocks: {action: compute_route, error: aborted}
    expect: {outcome: FAILURE, calls: [{action: compute_route, with: {goal: {start_id: 0, goal_id: 0}}}]}

  - name: a dock with a pose has no ID
    tree: DockRobot
    blackboard: {use_dock_id: false, dock_id: home, dock_pose: *goal, dock_type: nova}
    mocks: {action: dock_robot, outputs: {result: {num_retries: 0}}}
    expect: {outcome: SUCCESS, calls: [{action: dock_robot, with: {goal: {dock_id: "", dock_pose: *goal, dock_type: nova}}}]}

  - name: a plan that is halted leaves no old path
    tree: PlanTooLong
    mocks: {action: compute_path_to_pose, replies: [{outputs: {result: {path: {poses: [*goal]}}}}, {delay: 1min}]}
    expect: {outcome: FAILURE, calls: [{action: compute_path_to_pose, times: 2}], entries: {path.poses: []}}

  - name: a plan through poses
    tree: ComputePathThroughPoses
    blackboard: {goals: [*goal, *goal], start: *goal, planner_id: Grid}
    mocks: {action: compute_path_through_poses, outputs: {result: {path: {poses: [*goal]}}}}
    expect:
      outcome: SUCCESS
      calls: [{action: compute_path_through_poses, with: {goal: {goals: [*goal, *goal], use_start: true, planner_id: Grid}}}]
      entries: {path.poses: [*goal], error_code_id: 0}

  - name: a plan through poses that fails has an empty path
    tree: ComputePathThroughPoses
    blackboard: {goals: [*goal], path: {poses: [*goal]}}
    mocks: {action: compute_path_through_poses, error: aborted, outputs: {result: {error_code: 308}}}
    expect: {outcome: FAILURE, entries: {path.poses: [], error_code_id: 308}}

  - name: a drive through poses
    tree: NavigateThroughPoses
    blackboard: {goals: [*goal], behavior_tree: mine.xml}
    mocks: {action: navigate_through_poses}
    expect:
      outcome: SUCCESS
      calls: [{action: navigate_through_poses, with: {goal: {poses: [*goal], behavior_tree: mine.xml}}}]

  - name: a path is smoothed
    tree: SmoothPath
    blackboard: {unsmoothed_path: {poses: [*goal, *goal]}}
    mocks:
      action: smooth_path
      outputs: {result: {path: {poses: [*goal]}, was_completed: true, smoothing_duration: {sec: 1, nanosec: 500000000}}}
    expect:
      outcome: SUCCESS
      calls: [{action: smooth_path, with: {goal: {max_smoothing_duration: 3, check_for_collisions: false}}}]
      entries: {smoothed_path.poses: [*goal], was_completed: true, smoothing_duration: 1.5}

  - name: a route between two poses
    tree: ComputeRoute
    blackboard: {use_poses: true}
    mocks: {action: compute_route, outputs: {result: {path: {poses: [*goal]}, route: {route_cost: 4}, planning_time: {sec: 1}}}}
    expect:
      outcome: SUCCESS
      calls: [{action: compute_route, with: {goal: {goal: *goal, use_poses: true, use_start: false}}}]
      entries: {path.poses: [*goal], route.route_cost: 4, planning_time.sec: 1}

  - name: a route that fails is empty
    tree: ComputeRoute
    blackboard: {start_id: 1, goal_id: 2}
    mocks: {action: compute_route, error: aborted, outputs: {result: {error_code: 405}}}
    expect:
      outcome: FAILURE
      calls: [{action: compute_route, with: {goal: {start_id: 1, goal_id: 2, use_poses: false}}}]
      entries: {path.poses: [], route.nodes: [], error_code_id: 405}

  - name: a tracked route shows its feedback until it ends
    tree: FollowRoute
    mocks:
      action: compute_and_track_route
      delay: 5s
      outputs: {feedback: {last_node_id: 3, next_node_id: 4}, result: {execution_duration: {sec: 5}}}
    expect:
      outcome: SUCCESS
      calls: [{action: compute_and_track_route, with: {goal: {start_id: 1, goal_id: 9}}}]
      entries: {last_seen: 4, next: 0, took.sec: 5}

  - name: docking
    tree: DockRobot
    blackboard: {dock_id: home}
    mocks: {action: dock_robot, outputs: {result: {num_retries: 2}}}
    expect:
      outcome: SUCCESS
      calls: [{action: dock_robot, with: {goal: {use_dock_id: true, dock_id: home, max_staging_time: 1000, navigate_to_staging_pose: true}}}]
      entries: {success: true, num_retries: 2}

  - name: undocking that fails
    tree: UndockRobot
    mocks: {action: undock_robot, error: aborted, outputs: {result: {error_code: 905}}}
    expect:
      outcome: FAILURE
      calls: [{action: undock_robot, with: {goal: {max_undocking_time: 30}}}]
      entries: {success: false, error_code_id: 905}

  - name: an object is followed
    tree: FollowObject
    blackboard: {max_duration: 7}
    mocks: {action: follow_object, outputs: {result: {total_elapsed_time: {sec: 7}}}}
    expect:
      outcome: SUCCESS
      calls: [{action: follow_object, with: {goal: {pose_topic: dynamic_pose, max_duration: 7}}}]
      entries: {total_elapsed_time.sec: 7}

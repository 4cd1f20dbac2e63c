# The tags and ports that need the types of Kilted or Lyrical. These fail where Jazzy's nav2_msgs is installed.
trees: ../../../trees/nav2
frames: [{frame: base_link, parent: map, x: 1}]
blackboard:
  input_goals:
    header: {frame_id: map}
    goals:
      - &first {header: {frame_id: map}, pose: {position: {x: 1, y: 0, z: 0}}}
      - &second {header: {frame_id: map}, pose: {position: {x: 4, y: 0, z: 0}}}
      - *first
  input_waypoint_statuses:
    - {waypoint_status: 0, waypoint_index: 0, waypoint_pose: *first}
    - {waypoint_status: 0, waypoint_index: 1, waypoint_pose: *second}
    - {waypoint_status: 0, waypoint_index: 2, waypoint_pose: *first}

scenarios:
  - name: a passed goal is completed, and a later one at the same place is not
    tree: RemovePassedGoals
    expect:
      outcome: SUCCESS
      entries:
        output_goals.goals: [*second, *first]
        output_waypoint_statuses: [{waypoint_status: 1}, {waypoint_status: 0}, {waypoint_status: 0}]

  - name: a blocked goal is skipped, and one in unknown space is not
    tree: RemoveInCollisionGoals
    mocks: {service: /global_costmap/get_cost_global_costmap, outputs: {response: {costs: [255, 254, 253]}}}
    expect:
      outcome: SUCCESS
      entries:
        output_goals.goals: [*first, *first]
        output_waypoint_statuses: [{waypoint_status: 0}, {waypoint_status: 2}, {waypoint_status: 0}]

  - name: a pose in unknown space is free
    tree: CheckPoseOccupancy
    blackboard: {pose: *first}
    mocks: &unknown {service: /global_costmap/get_cost_global_costmap, outputs: {response: {costs: [255]}}}
    expect: {outcome: FAILURE}

  - name: unless that counts as an obstacle
    tree: CheckPoseOccupancy
    blackboard: {pose: *first, consider_unknown_as_obstacle: true}
    mocks: *unknown
    expect: {outcome: SUCCESS}

  - name: a goal is appended
    tree: AppendGoalPoseToGoals
    blackboard: {goal_pose: *second}
    expect: {outcome: SUCCESS, entries: {output_goals.goals: [*first, *second, *first, *second]}}

  - name: the next goals
    tree: GetNextFewGoals
    blackboard: {num_goals: 2}
    expect: {outcome: SUCCESS, entries: {output_goals: {header: {frame_id: map}, goals: [*first, *second]}}}

  - name: the nodes of a route become goals
    tree: ExtractRouteNodesAsGoals
    blackboard: {route: {header: {frame_id: map}, nodes: [{position: {x: 1, y: 0}}, {position: {x: 4, y: 0}}]}}
    expect: {outcome: SUCCESS, entries: {goals.goals: [*first, *second]}}

  - name: a route with no nodes
    tree: ExtractRouteNodesAsGoals
    blackboard: {route: {header: {frame_id: map}, nodes: []}}
    expect: {outcome: FAILURE}

  - name: a turn without collision checks
    tree: Spin
    blackboard: {disable_collision_checks: true}
    mocks: {action: spin}
    expect: {outcome: SUCCESS, calls: [{action: spin, with: {goal: {disable_collision_checks: true}}}]}

  - name: some layers are cleared
    tree: ClearEntireCostmap
    blackboard: {service_name: clear, plugins: "obstacles;voxels"}
    mocks: {service: clear}
    expect: {outcome: SUCCESS, calls: [{service: clear, with: {request: {plugins: [obstacles, voxels]}}}]}

  - name: a plan with viapoints
    tree: ComputePathToPose
    blackboard: {goal: *second, viapoints: [*first]}
    mocks: {action: compute_path_to_pose}
    expect: {outcome: SUCCESS, calls: [{action: compute_path_to_pose, with: {goal: {viapoints: [*first]}}}]}

  - name: a plan that reaches only some of the goals
    tree: ComputePathThroughPoses
    blackboard: {goals: {goals: [*first, *second]}}
    mocks: {action: compute_path_through_poses, outputs: {result: {last_reached_index: 0}}}
    expect: {outcome: SUCCESS, entries: {last_reached_index: 0}}

  - name: the controller's path handler and its tracking feedback
    tree: FollowPath
    blackboard: {path: {poses: [*first]}, path_handler_id: Usual}
    time_limit: 1s
    mocks: {action: follow_path, delay: 5s, outputs: {feedback: {tracking_feedback: {position_tracking_error: 0.5}}}}
    expect:
      outcome: RUNNING
      calls: [{action: follow_path, with: {goal: {path_handler_id: Usual}}}]
      entries: {tracking_feedback.position_tracking_error: 0.5}

  - name: a path is validated against one layer
    tree: ValidatePath
    blackboard: {path: {poses: [*first]}, layer_name: obstacles, max_cost: 200}
    mocks: {service: is_path_valid, outputs: {response: {is_valid: true}}}
    expect:
      outcome: SUCCESS
      calls: [{service: is_path_valid, with: {request: {layer_name: obstacles, max_cost: 200}}}]
      entries: {collision_poses: []}

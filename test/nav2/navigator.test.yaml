trees: [trees.xml, ../../trees/nav2, ../../config/nav2_navigator.xml]
tree: ServeNavigateToPose
tick_period: 100ms
blackboard:
  request: {pose: {pose: {position: {x: 3}}}, behavior_tree: ""}
  response: {error_code: 0, error_msg: ""}
  feedback: {number_of_recoveries: 0}
mocks:
  - {action: compute_path_to_pose, outputs: {result: {error_code: 0, path: {poses: [1, 2]}}}}
  - {action: spin, outputs: {result: {error_code: 0}}}

scenarios:
  - name: replans while it drives
    mocks:
      - {action: follow_path, delay: 25s, outputs: {feedback: {distance_to_goal: 2.5}, result: {error_code: 0}}}
    expect:
      outcome: SUCCESS
      calls:
        - {action: compute_path_to_pose, with: {goal: {goal: {pose: {position: {x: 3}}}, use_start: false}}}
        - {action: follow_path, with: {goal: {path: {poses: [1, 2]}}}}
        - {action: compute_path_to_pose, times: 2}
      halts: []
      entries: {response.error_code: 0, feedback.distance_remaining: 2.5}

  - name: recovers, then reports the controller's code before the planner's
    mocks:
      - {action: compute_path_to_pose, error: aborted, outputs: {result: {error_code: 208, path: {poses: []}}}}
      - {action: follow_path, error: aborted, outputs: {result: {error_code: 105}}}
    expect:
      outcome: FAILURE
      calls: [follow_path, {action: spin, with: {goal: {target_yaw: 1.57}}}, follow_path, spin, follow_path]
      entries: {response.error_code: 105, feedback.number_of_recoveries: 2}

  - name: reports the planner's code when the controller has none
    mocks:
      - {action: compute_path_to_pose, error: aborted, outputs: {result: {error_code: 206, path: {poses: []}}}}
      - {action: follow_path, error: rejected, outputs: {result: {error_code: 0}}}
    expect:
      outcome: FAILURE
      not_called: [spin]
      entries: {response: {error_code: 206, error_msg: "Planner: aborted. Controller: rejected."}}

  - name: refuses to run another tree
    blackboard:
      request: {pose: {}, behavior_tree: other.xml}
    expect:
      outcome: FAILURE
      calls: []
      entries:
        response.error_msg: This server runs only the tree in its tree_paths. Leave behavior_tree empty.

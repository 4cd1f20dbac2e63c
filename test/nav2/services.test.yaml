trees: [trees.xml, ../../trees/nav2]
blackboard: {goal: &goal {pose: {position: {x: 3}}}}

scenarios:
  - name: each clearing is a recovery, and the other calls are not
    tree: Clear
    mocks: {name: CallService}
    expect:
      outcome: SUCCESS
      calls:
        - {service: around_robot, with: {request: {reset_distance: 2}}}
        - {service: except_region, with: {request: {reset_distance: 1}}}
        - {service: around_pose, with: {request: {pose: *goal, reset_distance: 3}}}
        - service: relocalize
        - {service: toggle, with: {request: {enable: false}}}
      entries: {number_recoveries: 3}

  - name: a valid path
    tree: IsPathValid
    blackboard: {path: {poses: [*goal]}}
    mocks: {service: is_path_valid, outputs: {response: {is_valid: true}}}
    expect: {outcome: SUCCESS, calls: [{service: is_path_valid, with: {request: {path: {poses: [*goal]}}}}]}

  - name: an invalid path
    tree: IsPathValid
    blackboard: {path: {poses: [*goal]}}
    mocks: {service: is_path_valid, outputs: {response: {is_valid: false}}}
    expect: {outcome: FAILURE, calls: [is_path_valid]}

  - name: the poses at which a path collides
    tree: ValidatePath
    blackboard: {path: {poses: [{}, *goal]}}
    mocks: {service: is_path_valid, outputs: {response: {is_valid: false, invalid_pose_indices: [1, 2]}}}
    expect: {outcome: FAILURE, entries: {collision_poses: [*goal]}}

trees: [trees.xml, ../../trees/nav2]
frames: [{frame: base_link, parent: map, x: 3.1, z: 2}, {frame: arm, parent: base_link, x: 1}]

scenarios:
  - name: the robot's pose
    tree: GetCurrentPose
    expect: {outcome: SUCCESS, entries: {current_pose: {header: {frame_id: map}, pose: {position: {x: 3.1}}}}}

  - name: the pose of another frame
    tree: GetCurrentPose
    blackboard: {global_frame: base_link, robot_base_frame: arm}
    expect: {outcome: SUCCESS, entries: {current_pose: {header: {frame_id: base_link}, pose: {position: {x: 1}}}}}

  - name: a truncated path faces its old end
    tree: Truncate
    blackboard: {xs: [5, 4, 3, 2, 1], by: 1.5}
    expect: {outcome: SUCCESS, entries: {kept: [5, 4, 3], heading: 3.14159265}}

  - name: two poses are always left
    tree: Truncate
    blackboard: {xs: [1, 2, 3], by: 9}
    expect: {outcome: SUCCESS, entries: {kept: [1, 2], heading: 0}}

  - name: an empty path stays empty
    tree: Truncate
    blackboard: {xs: [], by: 1}
    expect: {outcome: SUCCESS, entries: {kept: []}}

  - name: the part of a path around the robot
    tree: TruncateAtRobot
    blackboard: {xs: [0, 1, 2, 3, 4, 5, 6], ahead: 2.5, search: -1}
    expect: {outcome: SUCCESS, entries: {kept: [2, 3, 4, 5]}}

  - name: the rest of a path, where only its start is searched
    tree: TruncateAtRobot
    blackboard: {xs: [0, 1, 2, 3, 4], ahead: -1, search: 2}
    expect: {outcome: SUCCESS, entries: {kept: [1, 2, 3, 4]}}

  - name: the heading chooses between two near poses
    tree: TruncateAtPose
    expect: {outcome: SUCCESS, entries: {kept: [1, 0]}}

  - name: heights do not count
    tree: TruncateHill
    expect: {outcome: SUCCESS, entries: {counts: [3, 4]}}

  - name: two paths are joined, and a pose is counted from the end
    tree: Join
    blackboard: {first: [1, 2], second: [3], index: -2}
    expect: {outcome: SUCCESS, entries: {kept: [1, 2, 3], picked: {header: {frame_id: map}, pose: {position: {x: 2}}}}}

  - name: a pose past the end
    tree: Join
    blackboard: {first: [], second: [3], index: 1}
    expect: {outcome: FAILURE, entries: {path.poses: [{pose: {position: {x: 3}}}], picked: null}}

  - name: two empty paths
    tree: Join
    blackboard: {first: [], second: [], index: 0}
    expect: {outcome: FAILURE, entries: {path: null}}

  - name: only the leading goals near the robot are removed, whatever their height
    tree: Pass
    blackboard: {xs: [3, 3.5, 5, 3]}
    expect: {outcome: SUCCESS, entries: {kept: [5, 3]}}

  - name: the last goal is never removed
    tree: Pass
    blackboard: {xs: [3, 3.2]}
    expect: {outcome: SUCCESS, entries: {kept: [3.2]}}

  - name: no goals
    tree: Pass
    blackboard: {xs: []}
    expect: {outcome: SUCCESS, entries: {kept: []}}

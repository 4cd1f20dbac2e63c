trees: [trees.xml, ../../trees/nav2]
tick_period: 100ms

scenarios:
  - name: a replan at the start and after each metre
    tree: ReplanByDistance
    frames:
      - {frame: base_link, parent: map, poses: [{x: 0}, {at: 2s, x: 0.6}, {at: 4s, x: 1.2}, {at: 6s, x: 1.8}, {at: 8s, x: 2.4}]}
    time_limit: 9s
    expect: {outcome: RUNNING, entries: {times: [0, 4, 8]}}

  - name: a lift is no distance
    tree: ReplanByDistance
    frames: &lift [{frame: base_link, parent: map, poses: [{x: 0}, {at: 2s, z: 3}]}]
    time_limit: 5s
    expect: {outcome: RUNNING, entries: {times: [0]}}

  - name: nor for DistanceTraveled
    tree: Travel
    frames: *lift
    time_limit: 5s
    expect: {outcome: RUNNING, entries: {times: null}}

  - name: a min_rate above max_rate wins, after the first period
    tree: ReplanAtMinRate
    mocks: {topic: odom, outputs: {message: {twist: {twist: {linear: {x: 0.2, y: 0}}}}}}
    time_limit: 9s
    expect: {outcome: RUNNING, entries: {times: [0, 4, 6, 8]}}

  - name: no replan by distance without a pose
    tree: ReplanByDistance
    frames: [{frame: camera, parent: map}]
    expect: {outcome: FAILURE, entries: {times: null}}

  - name: a replan at the start and for each new goal
    tree: ReplanForNewGoal
    time_limit: 9s
    expect: {outcome: RUNNING, entries: {times: [0, 4, 8]}}

  - name: a fast robot replans at the highest rate
    tree: ReplanBySpeed
    mocks: {topic: odom, outputs: {message: {twist: {twist: {linear: {x: 0.9, y: 0}}}}}}
    time_limit: 9s
    expect: {outcome: RUNNING, entries: {times: [0, 2, 4, 6, 8]}}

  - name: a standing robot replans at the lowest rate, after the first period
    tree: ReplanBySpeed
    mocks: {topic: odom, outputs: {message: {twist: {twist: {linear: {x: 0, y: 0}}}}}}
    time_limit: 9s
    expect: {outcome: RUNNING, entries: {times: [0, 2, 7]}}

  - name: a detour close to the goal runs the child once
    tree: Approach
    blackboard: {before: [0, 2], after: [0, -2, 2]}
    expect: {outcome: SUCCESS, entries: {waits: 1}}

  - name: a small detour does not
    tree: Approach
    blackboard: {before: [0, 2], after: [0, -0.5, 2]}
    expect: {outcome: SUCCESS, entries: {waits: 0}}

  - name: nor does a detour far from the goal
    tree: Approach
    blackboard: {before: [0, 4], after: [0, -9, 4]}
    expect: {outcome: SUCCESS, entries: {waits: 0}}

  - name: nor does a path to another goal
    tree: Approach
    blackboard: {before: [0, 2], after: [0, -2, 3]}
    expect: {outcome: SUCCESS, entries: {waits: 0}}

  - name: a newer goal from the topic replaces the given one
    tree: Track
    mocks: {topic: goal_update, outputs: {message: {header: {stamp: {sec: 10, nanosec: 1}}, pose: {position: {x: 7}}}}}
    expect: {outcome: SUCCESS, entries: {x: 7}}

  - name: an older one does not
    tree: Track
    mocks: {topic: goal_update, outputs: {message: {header: {stamp: {sec: 9, nanosec: 5}}, pose: {position: {x: 7}}}}}
    expect: {outcome: SUCCESS, entries: {x: 1}}

  - name: newer goals replace the given ones
    tree: TrackGoals
    mocks: {topic: goals_update, outputs: {message: {header: {stamp: {sec: 11, nanosec: 0}}, goals: [{}, {}]}}}
    expect: {outcome: SUCCESS, entries: {count: 2}}

  - name: an empty list does not
    tree: TrackGoals
    mocks: {topic: goals_update, outputs: {message: {header: {stamp: {sec: 11, nanosec: 0}}, goals: []}}}
    expect: {outcome: SUCCESS, entries: {count: 1}}

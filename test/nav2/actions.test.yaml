trees: [trees.xml, ../../trees/nav2]
blackboard: {goal: {pose: {position: {x: 3}}}}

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
      - {action: compute_path_to_pose, outputs: {result: {error_code: 0, path: {poses: [1]}}}}
      - {action: navigate_to_pose, error: aborted, outputs: {result: {error_code: 208}}}
    expect:
      outcome: FAILURE
      calls:
        - {action: compute_path_to_pose, with: {goal: {use_start: true, planner_id: Grid}}}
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

  - name: a turn can fail after a pause, so that it is not repeated
    tree: TurnOnce
    mocks: {action: spin, delay: 5s}
    pause_at: 1s
    resume_at: 2s
    expect: {outcome: FAILURE, calls: [spin]}

  - name: a selector takes its topic's word over its default
    tree: Select
    mocks:
      - {topic: controller_selector, outputs: {message: {data: Careful}}}
      - {topic: planner_selector, outputs: {message: {data: Grid}}}
    expect: {outcome: SUCCESS, entries: {controller: Careful, planner: Grid}}

  - name: with no word, a selector takes its default or fails
    tree: Select
    mocks:
      - {topic: controller_selector, outputs: {message: {data: ""}}}
      - {topic: planner_selector, error: unavailable}
    expect: {outcome: FAILURE, entries: {controller: Usual, planner: null}}

  - name: a recovery would help with just these codes
    tree: Codes
    expect:
      outcome: SUCCESS
      entries:
        controller: " 100 104 105 106"
        planner: " 200 207 208 300 307 308"
        smoother: " 500 502 503 504"

  - name: each change of the goals is reported once
    tree: Updates
    expect: {outcome: SUCCESS, entries: {seen: " 2 4 6"}}

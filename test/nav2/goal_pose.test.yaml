trees: [../../trees/nav2, ../../config/nav2_server.xml]
tree: FollowGoalPose
tick_period: 100ms

scenarios:
  - name: a pose does not wait behind two goals that have not ended
    halt_at: 20s
    mocks:
      - {action: navigate_to_pose, delay: 10s}
      - topic: goal_pose
        replies:
          - {silent: true}
          - {at: 1s, outputs: {message: {pose: {position: {x: 1}}}}}
          - {at: 2s, outputs: {message: {pose: {position: {x: 2}}}}}
          - {at: 3s, outputs: {message: {pose: {position: {x: 3}}}}}
          - {at: 15s, outputs: {message: {pose: {position: {x: 4}}}}}
    expect:
      outcome: HALTED
      calls:
        - {action: navigate_to_pose, with: {goal: {pose: {pose: {position: {x: 1}}}}}}
        - {action: navigate_to_pose, with: {goal: {pose: {pose: {position: {x: 2}}}}}}
        - {action: navigate_to_pose, with: {goal: {pose: {pose: {position: {x: 4}}}}}}

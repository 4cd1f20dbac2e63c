trees: [trees.xml, ../../trees/nav2]
tick_period: 100ms

scenarios:
  - name: a selector takes its topic's word over its default
    tree: Select
    mocks:
      - {topic: controller_selector, outputs: {message: {data: Careful}}}
      - {topic: planner_selector, outputs: {message: {data: Grid}}}
      - {topic: smoother_selector, outputs: {message: {data: Simple}}}
      - {topic: goal_checker_selector, outputs: {message: {data: Precise}}}
      - {topic: progress_checker_selector, outputs: {message: {data: Patient}}}
      - {topic: path_handler_selector, error: unavailable}
    expect:
      outcome: SUCCESS
      entries: {controller: Careful, planner: Grid, smoother: Simple, goal_checker: Precise, progress_checker: Patient, path_handler: Usual}

  - name: with no word, a selector takes its default or fails
    tree: Select
    mocks:
      - {topic: controller_selector, outputs: {message: {data: ""}}}
      - {topic: planner_selector, error: unavailable}
    expect: {outcome: FAILURE, entries: {controller: Usual, planner: null}}

  - name: the battery is low by its percentage
    tree: IsBatteryLow
    blackboard: {min_battery: 0.25}
    mocks: &battery {topic: /battery_status, outputs: {message: {percentage: 0.25, voltage: 24, power_supply_status: 2}}}
    expect: {outcome: SUCCESS}

  - name: but not by its voltage
    tree: IsBatteryLow
    blackboard: {min_battery: 22, is_voltage: true}
    mocks: *battery
    expect: {outcome: FAILURE}

  - name: by default, only an empty battery is low
    tree: IsBatteryLow
    mocks: *battery
    expect: {outcome: FAILURE}

  - name: the battery is not charging
    tree: IsBatteryCharging
    mocks: *battery
    expect: {outcome: FAILURE}

  - name: the battery is charging
    tree: IsBatteryCharging
    mocks: {topic: /battery_status, outputs: {message: {power_supply_status: 1}}}
    expect: {outcome: SUCCESS}

  - name: the robot is stuck from a hard stop until the next message
    tree: Brake
    mocks:
      topic: odom
      replies:
        - {outputs: {message: {header: {stamp: {sec: 1, nanosec: 0}}, twist: {twist: {linear: {x: 2}}}}}}
        - {at: 1s, outputs: {message: {header: {stamp: {sec: 2, nanosec: 0}}, twist: {twist: {linear: {x: 1.5}}}}}}
        - {at: 2s, outputs: {message: {header: {stamp: {sec: 2, nanosec: 100000000}}, twist: {twist: {linear: {x: 0}}}}}}
        - {at: 2200ms, outputs: {message: {header: {stamp: {sec: 3, nanosec: 0}}, twist: {twist: {linear: {x: 0}}}}}}
    time_limit: 9s
    expect: {outcome: RUNNING, entries: {times: [2, 2.1]}}

  - name: the robot has stood for a second
    tree: IsStopped
    mocks: {topic: odom, outputs: {message: &standing {twist: {twist: {linear: {x: 0.005, y: 0}, angular: {z: 0}}}}}}
    expect: {outcome: SUCCESS}

  - name: the robot turns before the second is over
    tree: CheckStopStatus
    mocks:
      topic: odom
      replies:
        - {outputs: {message: *standing}}
        - {at: 900ms, outputs: {message: {twist: {twist: {linear: {x: 0, y: 0}, angular: {z: -0.1}}}}}}
    expect: {outcome: FAILURE}

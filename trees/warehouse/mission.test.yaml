# bt test trees/warehouse
trees: mission.xml
blackboard:
  shelves: [3, 6]
  dock: 0
  photo_height: 120
  low_battery: 0.3
  # On a node, the endpoint creates these three entries.
  request: {order: 0}
  feedback: {sequence: []}
  response: {sequence: []}
mocks:
  - {action: drive, delay: 1min}
  - {action: lift, delay: 2s}
  - {service: take_photo, outputs: {response: {success: true, message: A photo}}}
  - {topic: estop, outputs: {message: {data: false}}}
  - {topic: battery, outputs: {message: {percentage: 0.8}}}

scenarios:
  - name: photographs each shelf, and drives only with the lift down
    expect:
      outcome: SUCCESS
      calls:
        - &down {action: lift, with: {goal: {order: 0}}}
        - &first {action: drive, with: {goal: {order: 3}}}
        - &up {action: lift, with: {goal: {order: 120}}}
        - take_photo
        - *down
        - &second {action: drive, with: {goal: {order: 6}}}
        - *up
        - take_photo
        - *down
        - &home {action: drive, with: {goal: {order: 0}}}
      entries: {response.sequence: [2, 2]}

  - name: docks on a low battery, and resumes at the same shelf
    mocks:
      - service: start_charging
      - {name: charged, delay: 30min}
      - topic: battery
        replies:
          - outputs: {message: {percentage: 0.8}}
          - {at: 90s, outputs: {message: {percentage: 0.2}}}
          - {at: 5min, outputs: {message: {percentage: 0.5}}}
    expect:
      outcome: SUCCESS
      calls: [*first, take_photo, *second, *home, start_charging, charged, *second, take_photo, *home]
      halts: [drive]

  - name: a goal can start at a later shelf
    blackboard: {request: {order: 1}}
    expect: {outcome: SUCCESS, calls: [*second, *home]}

  - name: refuses a shelf that is not there
    blackboard: {request: {order: 2}}
    expect: {outcome: FAILURE, reason: the goal names a shelf, not_called: [drive]}

  - name: tries a blocked aisle again
    mocks:
      - {action: drive, replies: [FAILURE, FAILURE, SUCCESS]}
    expect: {outcome: SUCCESS, calls: [*first, *first, *first, *second, *home]}

  - name: gives up on a dead camera, and lowers the lift
    mocks:
      - {service: take_photo, error: unavailable}
    expect:
      outcome: FAILURE
      calls: [*down, *up, {service: take_photo, times: 3}, *down]
      entries: {response.sequence: [0, 2]}

  - name: a cancel stops the lift, then lowers it
    halt_at: 63s
    expect: {outcome: HALTED, halts: [lift], calls: [*down, *up, *down], cleanup: SUCCESS}

  - name: after an emergency stop nothing moves, even once it is released
    mocks:
      - topic: estop
        replies:
          - outputs: {message: {data: false}}
          - {at: 63s, outputs: {message: {data: true}}}
          - {at: 63010ms, outputs: {message: {data: false}}}
    expect: {outcome: FAILURE, reason: emergency stop, halts: [lift], calls: [*down, *up]}

  - name: does not move while the emergency stop is silent
    mocks:
      - {topic: estop, error: timeout}
    expect: {outcome: FAILURE, not_called: [lift, drive]}

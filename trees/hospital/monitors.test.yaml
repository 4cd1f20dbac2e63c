# bt test --params config/hospital.yaml
requests: []
run_until: 1min
mocks:
  - {topic: ~/runs, outputs: {message: {status: []}}}
  - topic: battery
    replies:
      - outputs: {message: {percentage: 0.5}}
      - {at: 10s, outputs: {message: {percentage: 0.125}}}
      - {at: 30s, outputs: {message: {percentage: 1}}}

scenarios:
  - name: a low battery asks for one charge
    mocks:
      - {action: charge, delay: 25s}
    expect: {calls: [charge], entries: {$battery: 1}}

  - name: does not ask again after an operator has halted the charge
    mocks:
      - {action: charge, delay: 1s, error: aborted}
    expect: {calls: [charge, rescued]}

  - name: a silent battery is unknown, and its monitor is started again
    mocks:
      - topic: battery
        replies:
          - outputs: {message: {percentage: 0.5}}
          - {at: 10s, silent: true}
    expect:
      background_trees: {WatchBattery: {reason: timeout}}
      entries: {$battery: null}

  - name: the lights are green when the robot is idle
    run_until: 100ms
    expect:
      calls: [{topic: lights, with: {message: {r: 0, g: 1, b: 0}}}]

  - name: the lights are red when the battery is low
    run_until: 100ms
    background_trees: [ShowLights]
    blackboard: {$battery: 0.1}
    expect:
      calls: [{topic: lights, with: {message: {r: 1, g: 0, b: 0}}}]

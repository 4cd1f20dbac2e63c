# bt test trees/examples
trees: patrol.xml
tree: Patrol
mocks:
  - service: beacon
  - action: drive
    delay: 20min
  - service: take_photo
    outputs: {response: {success: true, message: A photo}}

scenarios:
  - name: visits both places and comes home
    expect:
      outcome: SUCCESS
      calls:
        - {service: beacon, with: {request: {data: true}}}
        - {action: drive, with: {goal: {order: 4}}}
        - take_photo
        - {action: drive, with: {goal: {order: 7}}}
        - take_photo
        - {action: drive, with: {goal: {order: 0}}}
        - {service: beacon, with: {request: {data: false}}}
      halts: []

  - name: gives up on a dead camera, with the beacon off
    mocks:
      - {service: take_photo, error: unavailable, delay: 10s}
    expect:
      outcome: FAILURE
      reason: unavailable
      calls: [beacon, drive, {service: take_photo, times: 3}, {service: beacon, with: {request: {data: false}}}]

  - name: a halt cancels the drive
    halt_at: 30min
    expect:
      outcome: HALTED
      halts: [drive]
      cleanup: SUCCESS

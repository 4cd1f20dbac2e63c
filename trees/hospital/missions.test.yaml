# bt test --params config/hospital.yaml
background_trees: []
frames:
  - {frame: base_link, parent: map, x: 2, yaw: 1.5707963267948966}
  - {frame: camera, parent: base_link, x: 0.2}
mocks:
  - {action: navigate_to_pose, delay: 1min}
  - {action: lift, delay: 2s}
  - {name: loading, delay: 10s}
  - {topic: tray, delay: 30s, outputs: {message: {data: nothing}}}
  - service: detect
    outputs:
      response:
        detections:
          - {label: linen, score: 0.6, pose: {header: {frame_id: camera}, pose: {position: {x: 3, y: 0}}}}
          - {label: linen, score: 0.8, pose: {header: {frame_id: camera}, pose: {position: {x: 1.4, y: 0.5}}}}
          - {label: blood, score: 0.9, pose: {header: {frame_id: camera}, pose: {position: {x: 1.4, y: -0.5}}}}
          - {label: gauze, score: 0.2, pose: {header: {frame_id: camera}, pose: {position: {x: 1.4, y: 0}}}}

scenarios:
  - name: fetches the best match, and hands it over with the lift up
    requests:
      - &linen {name: linen, endpoint: deliver, request: {item: linen, room: ward_a, urgent: false}}
    expect:
      requests:
        linen: {outcome: SUCCESS, response: {message: delivered linen for ward_a}}
      calls:
        - &down {action: lift, with: {goal: {height: 0}}}
        - &store {action: navigate_to_pose, with: {goal: {pose: {pose: {position: {x: 2, y: 0}}}}}}
        - *down
        - &shelf {action: navigate_to_pose, with: {goal: {pose: {header: {frame_id: map}, pose: {position: {x: 1.5, y: 1}}}}}}
        - &to_shelf {action: lift, with: {goal: {height: 0.4}}}
        - loading
        - *down
        - *down
        - &ward_a {action: navigate_to_pose, with: {goal: {pose: {pose: {position: {x: 6, y: 2}}}}}}
        - &to_counter {action: lift, with: {goal: {height: 0.9}}}
        - tray
        - *down
      entries: {$delivered: 1, $job: no job}

  - name: orders queue, and an urgent one goes first
    requests:
      - *linen
      - &more {name: more, at: 10s, endpoint: deliver, request: {item: linen, room: ward_b, urgent: false}}
      - &blood {name: blood, at: 20s, endpoint: deliver, request: {item: blood, room: theatre, urgent: true}}
    expect: {ended: [linen, blood, more], entries: {$delivered: 3}}

  - name: a cancel of a queued order leaves the others alone
    requests: [*linen, {<<: *more, halt_at: 1min}, *blood]
    expect: {requests: {more: HALTED}, started: [linen, blood], halts: []}

  - name: a cancel during the hand-over lowers the lift, and the next order goes on
    requests: [{<<: *linen, halt_at: 220s}, *more]
    expect:
      requests: {linen: {outcome: HALTED, cleanup: SUCCESS}}
      halts: [tray]
      calls: &lift_of_linen
        - {<<: *down, by: linen, times: 2}
        - {<<: *to_shelf, by: linen}
        - {<<: *down, by: linen, times: 2}
        - {<<: *to_counter, by: linen}
        - {<<: *down, by: linen}
      entries: {$delivered: 1}

  - name: lowers the lift if nobody takes the item
    mocks:
      - {topic: tray, outputs: {message: {data: linen}}}
    requests: [*linen]
    expect:
      requests: {linen: {outcome: FAILURE, reason: timeout}}
      calls: *lift_of_linen
      entries: {$delivered: 0, $job: no job}

  - name: a pause stops the drive, and a report says so
    mocks:
      - topic: ~/runs
        outputs: {message: {status: [{name: Deliver, message: paused}, {name: Deliver, message: queued_paused}]}}
    blackboard: {$battery: 0.64}
    pause_at: 30s
    resume_at: 10min
    requests: [*linen, *more, {at: 5min, endpoint: report}]
    expect:
      requests:
        report: {outcome: SUCCESS, response: {message: "paused: linen for ward_a; 1 waiting; 0 delivered; battery 64%"}}
      ended: [report, linen, more]
      cancels: [navigate_to_pose]

  - name: does not move for a room that is not there
    requests: [{endpoint: deliver, request: {item: linen, room: roof, urgent: false}}]
    expect: {requests: {deliver: {outcome: FAILURE, reason: the room is in the site file}}, calls: []}

  - name: ignores a doubtful detection
    requests: [{endpoint: deliver, request: {item: gauze, room: ward_a, urgent: false}}]
    expect:
      requests: {deliver: {outcome: FAILURE, reason: the item is in the store}}
      calls: [*store, {service: detect, times: 3}]

  - name: charges at the nearest charger, before an urgent order
    frames:
      - {frame: base_link, parent: map, x: 9}
    mocks:
      - {name: charged, delay: 40min, outputs: {message: {percentage: 0.95}}}
    requests: [*linen, *blood, {at: 1min, endpoint: charge}]
    expect:
      requests: {charge: {outcome: SUCCESS, response: {message: charged at east}}}
      started: [linen, charge, blood]
      calls: [{action: navigate_to_pose, by: charge, with: {goal: {pose: {pose: {position: {x: 14}}}}}}]

  - name: goes on after a crash in mid hand-over, with the order that was waiting
    requests:
      - *linen
      - {name: blood, endpoint: deliver, at: 1s, request: {item: blood, room: ward_a, urgent: true}}
    crash_at: 3min 40s
    resume_at: 5min
    expect:
      ended: [linen, blood]
      cancels: []
      entries: {$delivered: 2, $job: no job}

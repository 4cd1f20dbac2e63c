# test_scenario_parity.py runs these in `bt test`, and on a node against rclpy servers that play the mocks.
# So `calls` and `cancels` list all that the servers get, and whatever has a time happens during a call.
# On the node, a timeout that a scenario does not name never expires.
# They need a `bt` that knows the types.
trees: trees.xml
blackboard: {service: grip, action: drive, timeout: 0, check: true, on_pause: resend, wait: true, max_age: 600000}
scenarios:
  # Services
  - name: a response has the defaults of its type
    tree: Call
    mocks: [&note {service: note}, &grip {service: grip}]
    expect:
      outcome: SUCCESS
      calls: [{service: grip, with: {request: {data: true}}}, {service: note, with: {request: {string_value: /true/}}}]
  - name: a response whose success is false fails the call
    tree: Call
    mocks: [*note, &empty {service: grip, outputs: {response: {success: false, message: Empty}}}]
    expect: {outcome: SUCCESS, calls: [grip, {service: note, with: {request: {string_value: failed/false/Empty}}}]}
  - name: check_success can be turned off
    tree: Call
    blackboard: {check: false}
    mocks: [*note, *empty]
    expect: {outcome: SUCCESS, calls: [grip, {service: note, with: {request: {string_value: /false/Empty}}}]}
  - name: a tree cannot run a tree on its own node
    tree: RunSelf
    mocks: [{service: ~/run}]
    expect: {outcome: FAILURE, reason: served by this node, calls: []}
  - name: a call times out
    tree: Call
    blackboard: {timeout: 500}
    mocks: [*note, {service: grip, outcome: RUNNING}]
    expect: {outcome: SUCCESS, calls: [grip, {service: note, with: {request: {string_value: timeout/false/}}}]}
  - name: a service is missing
    tree: Call
    blackboard: {service: missing_service, timeout: 200}
    mocks: [*note, {service: missing_service, error: unavailable, delay: 200ms}]
    expect: {outcome: SUCCESS, calls: [{service: note, with: {request: {string_value: unavailable/false/}}}]}
  - name: a call succeeds at the third attempt
    tree: RetryCall
    mocks: [&lift {action: lift}, {service: grip, replies: [FAILURE, FAILURE, SUCCESS]}]
    expect: {outcome: SUCCESS, calls: [{service: grip, times: 3}]}
  - name: a failure runs the cleanup
    tree: RetryCall
    mocks: [*lift, {service: grip, outcome: FAILURE}]
    expect: {outcome: FAILURE, reason: failed, cleanup: SUCCESS, calls: [{service: grip, times: 3}, lift]}
  - name: a cleanup waits for a halted call only as long as for a goal
    tree: RetryCall
    halt_at: 50ms
    cancel_timeout: 100ms
    mocks: [*lift, {service: grip, outcome: RUNNING}]
    expect: {outcome: HALTED, cleanup: SUCCESS, calls: [grip, lift]}
  - name: a cached guard halts its goal
    tree: CachedGuard
    mocks: [&endless {action: drive, outcome: RUNNING}, {service: is_clear, replies: [SUCCESS, {at: 300ms, outcome: FAILURE}]}]
    expect: {outcome: FAILURE, reason: failed, calls: [drive], cancels: [drive]}

  # Goals
  - name: a goal succeeds with a result
    tree: Goal
    mocks: [*note, {action: drive, delay: 50ms, outputs: {result: {sequence: [1, 2]}}}]
    expect:
      outcome: SUCCESS
      calls: [{action: drive, with: {goal: {order: 5}}}, {service: note, with: {request: {string_value: /2}}}]
      cancels: []
  - name: an aborted goal has its result
    tree: Goal
    mocks: [*note, {action: drive, error: aborted, outputs: {result: {sequence: [1]}}}]
    expect: {outcome: SUCCESS, calls: [drive, {service: note, with: {request: {string_value: aborted/1}}}], cancels: []}
  - name: a rejected goal has no result
    tree: Goal
    mocks: [*note, {action: drive, error: rejected, outputs: {result: {sequence: [1]}}}]
    expect: {outcome: SUCCESS, calls: [drive, {service: note, with: {request: {string_value: rejected/0}}}], cancels: []}
  - name: a goal that times out is cancelled
    tree: Goal
    blackboard: {timeout: 500}
    mocks: [*note, *endless]
    expect: {outcome: SUCCESS, calls: [drive, {service: note, with: {request: {string_value: timeout/0}}}], cancels: [drive]}
  - name: a mock's timeout cancels the goal
    tree: Goal
    blackboard: {timeout: 500}
    mocks: [*note, {action: drive, delay: 400ms, error: timeout}]
    expect: {outcome: SUCCESS, calls: [drive, {service: note, with: {request: {string_value: timeout/0}}}], cancels: [drive]}
  - name: an action server is missing
    tree: Goal
    blackboard: {action: missing_action, timeout: 200}
    mocks: [*note, {action: missing_action, error: unavailable, delay: 200ms}]
    expect: {outcome: SUCCESS, calls: [{service: note, with: {request: {string_value: unavailable/0}}}]}
  - name: feedback ends a goal
    tree: Feedback
    mocks: [{action: drive, outcome: RUNNING, outputs: {feedback: {sequence: [7]}}}]
    expect: {outcome: SUCCESS, calls: [drive], cancels: [drive]}
  - name: a changed goal replaces the old one
    tree: Replan
    mocks:
      - &pace {service: pace, delay: 100ms}
      - {action: drive, replies: [RUNNING, {delay: 200ms}]}
    expect:
      outcome: SUCCESS
      calls: [&to1 {action: drive, with: {goal: {order: 1}}}, pace, &to2 {action: drive, with: {goal: {order: 2}}}]
      cancels: [drive]
  - name: a value that does not fit is not sent
    tree: BadValue
    mocks: [*lift, &drive {action: drive}]
    expect: {outcome: FAILURE, reason: invalid, cleanup: SUCCESS, calls: [lift], not_called: [drive]}
  - name: a missing input is an error
    tree: MissingInput
    mocks: [*lift, *drive]
    expect: {outcome: ERROR, reason: nowhere, cleanup: SUCCESS, calls: [lift], not_called: [drive]}

  # Replies by request
  - name: one place is blocked once
    tree: Tour
    mocks:
      - *lift
      - action: drive
        replies: [{when: {goal: {order: 2}}, error: aborted}, {when: {goal: {order: 2}}}, SUCCESS]
    expect: {outcome: SUCCESS, calls: [*to1, *to2, *to2, &to3 {action: drive, with: {goal: {order: 3}}}]}
  - name: one place is always refused
    tree: Tour
    mocks: [*lift, {action: drive, when: {goal: {order: 3}}, error: rejected}, *drive]
    expect: {outcome: FAILURE, reason: rejected, cleanup: SUCCESS, calls: [*to1, *to2, *to3, *to3, lift]}

  # Halts and cleanups
  - name: a halt cancels the goal, and then cleans up
    tree: Tour
    halt_at: 50ms
    mocks: [*lift, *endless]
    expect: {outcome: HALTED, cleanup: SUCCESS, calls: [*to1, lift], cancels: [drive]}
  - name: a cleanup waits for a goal that is slow to stop
    tree: Tour
    halt_at: 50ms
    cancel_timeout: 100ms
    mocks: [*lift, {action: drive, outcome: RUNNING, stop_delay: 400ms}]
    expect: {outcome: HALTED, cleanup: SUCCESS, calls: [*to1, lift], cancels: [drive]}
  - name: a cleanup sends no goal beside one that refuses to stop
    tree: Tour
    halt_at: 50ms
    cancel_timeout: 100ms
    server_timeout: 1s
    mocks: [*lift, &stubborn {action: drive, outcome: RUNNING, refuse_cancel: true}]
    expect: {outcome: HALTED, unconfirmed: [drive], cleanup: FAILURE, calls: [*to1], not_called: [lift], cancels: [drive]}
  - name: a halt leaves a goal that refuses to stop
    tree: Goal
    halt_at: 50ms
    cancel_timeout: 100ms
    mocks: [*note, *stubborn]
    expect: {outcome: HALTED, unconfirmed: [drive], calls: [drive], cancels: [drive]}
  - name: a cleanup can fail
    tree: Tour
    mocks: [{action: drive, error: aborted}, {action: lift, error: aborted}]
    expect: {outcome: FAILURE, cleanup: FAILURE, calls: [*to1, *to1, lift]}
  - name: a cleanup that takes too long is cancelled
    tree: Tour
    cleanup_timeout: 500ms
    mocks: [{action: drive, error: aborted}, {action: lift, outcome: RUNNING}]
    expect: {outcome: FAILURE, cleanup: HALTED, calls: [*to1, *to1, lift], cancels: [lift]}
  - name: a catch on halt sends its call
    tree: Catch
    halt_at: 50ms
    mocks: [*grip, *endless]
    expect: {outcome: HALTED, calls: [drive, {service: grip, with: {request: {data: false}}}], cancels: [drive]}
  - name: the next goal waits for a halted one
    tree: Interrupt
    mocks: [*note, *pace, *lift, {action: drive, outcome: RUNNING, stop_delay: 200ms}]
    expect:
      outcome: SUCCESS
      calls: [drive, pace, lift, &no_error {service: note, with: {request: {string_value: ""}}}]
      cancels: [drive]
  - name: a goal that refuses to stop makes the next one busy, and the success a failure
    tree: Interrupt
    cancel_timeout: 100ms
    server_timeout: 1s
    mocks: [*note, *pace, *lift, *stubborn]
    expect:
      outcome: FAILURE
      reason: a goal that it halted has not ended
      unconfirmed: [drive]
      calls: [drive, pace, {service: note, with: {request: {string_value: busy}}}]
      not_called: [lift]
      cancels: [drive]
  - name: wait_for_cancel can be turned off
    tree: Interrupt
    blackboard: {wait: false}
    mocks: [*note, *pace, *lift, {action: drive, delay: 1200ms, refuse_cancel: true}]
    expect: {outcome: SUCCESS, calls: [drive, pace, lift, *no_error], cancels: [drive]}

  # Pauses
  - name: a resume sends the goal again
    tree: Goal
    pause_at: 50ms
    resume_at: 100ms
    mocks: [*note, {action: drive, replies: [RUNNING, SUCCESS]}]
    expect: {outcome: SUCCESS, calls: [drive, drive, &done {service: note, with: {request: {string_value: /0}}}], cancels: [drive]}
  - name: a pause fails a goal that says so
    tree: Goal
    blackboard: {on_pause: fail}
    pause_at: 50ms
    resume_at: 100ms
    mocks: [*note, *endless]
    expect: {outcome: SUCCESS, calls: [drive, {service: note, with: {request: {string_value: paused/0}}}], cancels: [drive]}
  - name: a pause lets a goal finish that says so
    tree: Goal
    blackboard: {on_pause: finish}
    pause_at: 50ms
    resume_at: 600ms
    mocks: [*note, {action: drive, delay: 500ms}]
    expect: {outcome: SUCCESS, calls: [drive, *done], cancels: []}
  - name: a goal that succeeds during a pause is not sent again
    tree: Goal
    pause_at: 50ms
    resume_at: 900ms
    mocks: [*note, {action: drive, delay: 800ms, refuse_cancel: true}]
    expect: {outcome: SUCCESS, calls: [drive, *done], cancels: [drive]}
  - name: a pause freezes a timeout
    tree: Goal
    blackboard: {timeout: 6000}
    pause_at: 50ms
    resume_at: 6200ms
    mocks: [*note, {action: drive, replies: [RUNNING, SUCCESS]}]
    expect: {outcome: SUCCESS, calls: [drive, drive, *done], cancels: [drive]}
  - name: a paused run can be halted
    tree: Tour
    pause_at: 50ms
    halt_at: 100ms
    mocks: [*lift, *endless]
    expect: {outcome: HALTED, cleanup: SUCCESS, calls: [*to1, lift], cancels: [drive]}

  # Topics
  - name: a guard lets a goal finish
    tree: TopicGuard
    blackboard: {topic: calm}
    mocks: [*note, {action: drive, delay: 100ms}, {topic: calm, outputs: &go {message: {data: false}}}]
    expect: {outcome: SUCCESS, calls: [drive], not_called: [note], cancels: []}
  - name: a message halts a goal
    tree: TopicGuard
    blackboard: {topic: alarm}
    mocks: [*note, *endless, {topic: alarm, replies: [{outputs: *go}, {at: 100ms, outputs: &stop {message: {data: true}}}]}]
    expect: {outcome: SUCCESS, calls: [drive, *no_error], cancels: [drive]}
  - name: a silent topic halts a goal
    tree: TopicGuard
    blackboard: {topic: stalled, max_age: 1000}
    mocks: [*note, *endless, {topic: stalled, replies: [{outputs: *go}, {at: 100ms, silent: true}]}]
    expect: {outcome: SUCCESS, calls: [drive, {service: note, with: {request: {string_value: timeout}}}], cancels: [drive]}
  - name: a publisher that goes halts a goal
    tree: TopicGuard
    blackboard: {topic: leaving}
    mocks: [*note, *endless, {topic: leaving, replies: [{outputs: *go}, {at: 100ms, error: unavailable}]}]
    expect: {outcome: SUCCESS, calls: [drive, {service: note, with: {request: {string_value: unavailable}}}], cancels: [drive]}
  - name: latch_if holds a press that is over
    tree: Latch
    mocks:
      - *note
      - {action: drive, delay: 400ms}
      - {topic: button, replies: [{outputs: *go}, {at: 51ms, outputs: *stop}, {at: 52ms, outputs: *go}]}
      - {topic: released, replies: [{silent: true}, {at: 200ms, outputs: *stop}]}
    expect:
      outcome: SUCCESS
      calls: [drive, {service: note, with: {request: {string_value: "true"}}}, {service: note, with: {request: {string_value: "false"}}}]
  - name: until waits for the right message
    tree: Wait
    blackboard: {topic: opening_door}
    mocks:
      - *note
      - *pace
      - *endless
      - {topic: opening_door, replies: [{outputs: &closed {message: {data: closed}}}, {at: 400ms, outputs: {message: {data: open}}}]}
    expect: {outcome: SUCCESS, calls: [drive, pace, {service: note, with: {request: {string_value: /open}}}], cancels: [drive]}
  - name: until does not take the wrong message
    tree: Wait
    blackboard: {topic: closed_door, timeout: 300}
    mocks: [*note, *pace, *endless, {topic: closed_door, outputs: *closed}]
    expect: {outcome: SUCCESS, calls: [drive, pace, &timed_out {service: note, with: {request: {string_value: timeout/}}}], cancels: [drive]}
  - name: a wait on a silent topic times out
    tree: Wait
    blackboard: {topic: silent_door, timeout: 300}
    mocks: [*note, *pace, *endless, {topic: silent_door, silent: true}]
    expect: {outcome: SUCCESS, calls: [drive, pace, *timed_out], cancels: [drive]}
  - name: a door that speaks again is still closed
    tree: Wait
    blackboard: {topic: returning_door, timeout: 800}
    mocks:
      - *note
      - *pace
      - *endless
      - {topic: returning_door, replies: [{outputs: *closed}, {at: 300ms, silent: true}, {at: 400ms, silent: false}]}
    expect: {outcome: SUCCESS, calls: [drive, pace, *timed_out], cancels: [drive]}
  - name: a wait as a guard halts what it guards
    tree: WaitGuard
    mocks: [*note, {topic: guarded_door, outputs: *closed}]
    expect: {outcome: SUCCESS, calls: [{service: note, with: {request: {string_value: halted}}}]}
  - name: messages are published in order
    tree: Lights
    expect:
      outcome: SUCCESS
      calls: [{topic: lights, with: {message: {data: green}}}, {topic: lights, with: {message: {data: red}}}]

  # Parameters
  - name: a parameter is read and set
    tree: HalveSpeed
    mocks: [*note, &speed {name: GetParameter, outputs: {value: 1.5}}, {name: SetParameter}]
    expect:
      outcome: SUCCESS
      calls: [{name: GetParameter, with: {parameter_name: speed}}, {name: SetParameter, with: {value: 0.75}}, *no_error]
  - name: a parameter is not set
    tree: HalveSpeed
    mocks: [*note, {name: GetParameter, outcome: FAILURE}, {name: SetParameter}]
    expect: {outcome: SUCCESS, calls: [GetParameter, {service: note, with: {request: {string_value: failed}}}]}
  - name: a value is refused
    tree: HalveSpeed
    mocks: [*note, *speed, {name: SetParameter, when: {parameter_name: speed}, error: rejected}]
    expect: {outcome: SUCCESS, calls: [GetParameter, SetParameter, {service: note, with: {request: {string_value: rejected}}}]}

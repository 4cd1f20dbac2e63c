# Copy this file, and pass it as params_file:=... Apart from `tree`, these values are the defaults.
# The key /** fits the node under any name and namespace.
/**:
  ros__parameters:
    # Files, folders or package://name/path. Read at the start, and again by ~/reload.
    tree_paths: ["package://bt_executor/trees/examples"]
    # The tree that ~/start and ~/run run. Leave it out if the files have just one main tree.
    tree: Hello
    # Start that tree at launch.
    autostart: false
    # What a start does while a tree is running: reject or preempt.
    busy_policy: reject

    # The time between ticks, from 0.1 to 60000. A change applies at once, also in mid-run.
    tick_period_ms: 10
    # Also tick as soon as a service call or a goal ends.
    tick_on_event: true

    # The longest wait for a server to appear, a service to reply or a goal to be accepted.
    server_timeout_ms: 10000
    # The longest wait for a cancelled goal to end. Set it above your robot's stopping time.
    cancel_timeout_ms: 2000
    # The longest run of a cleanup tree.
    cleanup_timeout_ms: 5000
    # The longest wait for the thread of a halted leaf.
    halt_timeout_ms: 250

    # Record each run to this folder, for `bt log` and `bt view`. See docs/debugging.md.
    record_dir: ""
    # The most that recordings may take there. The oldest are deleted.
    record_max_mb: 1000
    # Serve Groot2's monitor on this port, usually 1667, and address. 0 turns it off.
    groot2_port: 0
    groot2_address: "127.0.0.1"

    # Initial entries of each run, which a tree reads as {speed} and {home.x}.
    # blackboard:
    #   speed: 0.5
    #   home: {x: 1.0, y: 2.0}

    # Trees served as a service or an action of any type. See docs/endpoints.md.
    # endpoints: [greet]
    # greet: {name: greet, type: std_srvs/srv/Trigger, tree: Hello}

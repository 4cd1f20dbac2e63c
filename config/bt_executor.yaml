# Copy this file, and pass it as params_file:=... Apart from `tree`, these values are the defaults.
# The key /** matches the node under any name and namespace.
/**:
  ros__parameters:
    # Files, folders or package://name/path. Read at the start, and again by ~/reload.
    tree_paths: ["package://bt_executor/trees/examples"]
    # The tree that ~/start and ~/run run. Leave it out if the files have just one main tree.
    tree: Hello
    # Start that tree at launch.
    autostart: false
    # Be a managed node, which loads on configure and runs only while active. See docs/lifecycle.md.
    lifecycle: false
    # A second process cancels the node's goals if the node dies or hangs. See docs/crashes.md.
    watchdog: true
    # The $ entries that survive a restart.
    # persistent_entries: [$delivered]
    # Whether the durable runs that a restart brings back go on with no ~/resume.
    resume_after_restart: false
    # The folder for what survives a restart. Empty means one under ROS_HOME, by domain and node name.
    state_dir: ""
    # How to handle a start request while another run holds its resources: reject, queue or preempt.
    busy_policy: reject
    # How many requests may wait in the queue.
    max_queued: 10000
    # Trees that start with the node, and are restarted when they end. See docs/runs.md.
    # background_trees: [BatteryMonitor]

    # The time between ticks, from 0.1 to 60000. A change applies at once, even during a run.
    tick_period_ms: 10
    # Also tick as soon as a service call or a goal ends.
    tick_on_event: true

    # How long to wait for a server to appear, a service to reply or a goal to be accepted.
    server_timeout_ms: 10000
    # How long to wait for a cancelled goal to end. Set it above your robot's stopping time.
    cancel_timeout_ms: 2000
    # How long a cleanup tree may run.
    cleanup_timeout_ms: 5000
    # How long to wait for the thread of a halted leaf.
    halt_timeout_ms: 250

    # Record each run to this folder, for `bt log` and `bt view`. See docs/debugging.md.
    record_dir: ""
    # The size limit of that folder. The oldest recordings are deleted.
    record_max_mb: 1000
    # Serve Groot2's monitor on this port, usually 1667, and address. 0 turns it off.
    groot2_port: 0
    groot2_address: "127.0.0.1"
    # Publish the transitions of runs as Nav2's bt_navigator does. It needs nav2_msgs.
    behavior_tree_log: false

    # Initial blackboard entries of each run, which a tree reads as {speed} and {home.x}.
    # blackboard:
    #   speed: 0.5
    #   home: {x: 1.0, y: 2.0}
    # YAML files of more entries, in any shape. Read at the start, and again by ~/reload.
    # blackboard_files: ["package://my_robot/config/site.yaml"]

    # Trees served as a service or an action of any type. See docs/endpoints.md.
    # endpoints: [greet]
    # greet: {name: greet, type: std_srvs/srv/Trigger, tree: Hello}

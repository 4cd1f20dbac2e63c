# The delivery robot of docs/hospital.md. No name starts with /, so each robot uses this file in its own namespace.
/**:
  ros__parameters:
    tree_paths: ["package://bt_executor/trees/hospital"]
    blackboard_files: ["package://bt_executor/trees/hospital/site.yaml"]
    background_trees: [WatchBattery, ShowLights]
    # Long enough for the lift to come down.
    cleanup_timeout_ms: 30000

    blackboard:
      # Battery levels, from 0 to 1.
      low_battery: 0.25
      charged_battery: 0.9
      # A detection with a lower score is ignored.
      min_score: 0.5
      # How far before an item the robot stops, in metres.
      reach: 0.6
      colours:
        idle: {r: 0.0, g: 1.0, b: 0.0, a: 1.0}
        working: {r: 0.0, g: 0.0, b: 1.0, a: 1.0}
        paused: {r: 1.0, g: 1.0, b: 0.0, a: 1.0}
        battery: {r: 1.0, g: 0.0, b: 0.0, a: 1.0}
      # All runs share these.
      $job: no job
      $delivered: 0
    persistent_entries: [$job, $delivered]

    endpoints: [deliver, charge, report]
    deliver:
      type: hospital_msgs/action/Deliver
      tree: Deliver
      busy_policy: queue
      priority: "request.urgent ? 1 : 0"
    charge: {type: hospital_msgs/action/Charge, tree: Charge, busy_policy: queue, priority: 2}
    report: {type: std_srvs/srv/Trigger, tree: Report}

# The stocktake of docs/warehouse.md. No name starts with /, so it works in any namespace.
/**:
  ros__parameters:
    tree_paths: ["package://bt_executor/trees/warehouse"]

    blackboard:
      # In metres along the aisle.
      shelves: [3, 6, 9]
      dock: 0
      # In centimetres.
      photo_height: 120
      # The battery level, from 0 to 1, at which the robot docks.
      low_battery: 0.3

    # The goal's `order` is how many shelves to skip. Feedback and result are [done, total].
    endpoints: [stocktake]
    stocktake: {type: test_msgs/action/Fibonacci, tree: Stocktake}

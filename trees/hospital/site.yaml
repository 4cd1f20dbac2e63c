# The places of one hospital floor, in metres and radians in the map. `height` is that of the shelf or counter.
store: {x: 2.0, y: 0.0, yaw: 1.5708, height: 0.4}

rooms:
  ward_a: {x: 6.0, y: 2.0, yaw: 1.5708, height: 0.9}
  ward_b: {x: 10.0, y: 2.0, yaw: 1.5708, height: 0.9}
  theatre: {x: 12.0, y: -2.0, yaw: -1.5708, height: 1.1}

chargers:
  - {name: west, x: 0.0, y: -1.0, yaw: 3.1416}
  - {name: east, x: 14.0, y: 0.0, yaw: 0.0}

# A literal is parsed by its ROS type, so this needs the types to be installed.
trees: [../nav2/trees.xml, ../../trees/nav2]
frames: [{frame: base_link, parent: map, x: 3.1, z: 2}, {frame: arm, parent: base_link, x: 1}]

scenarios:
  - name: poses and paths can be literals
    tree: Literals
    expect: {outcome: SUCCESS, entries: {xs: [1, 2, 3, 4, 5]}}

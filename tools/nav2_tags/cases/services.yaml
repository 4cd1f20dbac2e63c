# The tags that call a service.
- tag: ClearEntireCostmap
  name: it is a recovery
  tree: <ClearEntireCostmap service_name="clear_entirely"/>
  expect: {recoveries: 1, calls: [clear_entirely]}

- name: the default distance and another
  for:
    ClearCostmapAroundRobot: {ports: service_name='clear_around_robot'}
    ClearCostmapExceptRegion: {ports: service_name='clear_except_region'}
    ClearCostmapAroundPose: {ports: "service_name='clear_around_pose' pose='{goal}'"}
  tree: |
    <$tag $ports/><$tag $ports reset_distance="2.5"/>
  expect: {recoveries: 2}

- tag: ReinitializeGlobalLocalization
  name: it is no recovery
  tree: <ReinitializeGlobalLocalization service_name="relocalize"/>
  expect: {recoveries: 0, calls: [relocalize]}

- tag: IsPathValid
  name: a valid path and an invalid one
  tree: <Check><IsPathValid path="path(1 2)"/></Check><Check><IsPathValid path="path(1 3)" server_timeout="9000"/></Check>
  replies: {is_path_valid: [{result: {is_valid: true}}, {result: {is_valid: false}}]}
  expect: {trace: SF}

- tag: IsPathValid
  name: a path that is not set is invalid, with no request
  tree: <Check><IsPathValid path="{my_unset}"/></Check>
  expect: {trace: F}
  nav2: {calls: [is_path_valid]}
  ours: {calls: []}

<?xml version="1.0"?>
<!-- Nav2's tags that call a service. See docs/nav2-tags.md. -->
<root BTCPP_format="4" _library="true">
  <!-- `filter` makes a list of a literal such as `a;b`. -->
  <BehaviorTree ID="ClearEntireCostmap">
    <Sequence>
      <Nav2CountRecovery/>
      <Script code="plugins := filter(plugins, name => true)" _skipIf="!isset(plugins)"/>
      <CallService service_name="{service_name}" type="nav2_msgs/srv/ClearEntireCostmap"
                   request="{plugins?: {plugins}}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="ClearCostmapAroundRobot">
    <Sequence>
      <Nav2CountRecovery/>
      <Script code="plugins := filter(plugins, name => true)" _skipIf="!isset(plugins)"/>
      <CallService service_name="{service_name}" type="nav2_msgs/srv/ClearCostmapAroundRobot"
                   request="{reset_distance: {reset_distance}, plugins?: {plugins}}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="ClearCostmapExceptRegion">
    <Sequence>
      <Nav2CountRecovery/>
      <Script code="plugins := filter(plugins, name => true)" _skipIf="!isset(plugins)"/>
      <CallService service_name="{service_name}" type="nav2_msgs/srv/ClearCostmapExceptRegion"
                   request="{reset_distance: {reset_distance}, plugins?: {plugins}}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="ClearCostmapAroundPose">
    <Sequence>
      <Nav2CountRecovery/>
      <Script code="plugins := filter(plugins, name => true)" _skipIf="!isset(plugins)"/>
      <CallService service_name="{service_name}" type="nav2_msgs/srv/ClearCostmapAroundPose"
                   request="{pose: {pose}, reset_distance: {reset_distance}, plugins?: {plugins}}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="ReinitializeGlobalLocalization">
    <CallService service_name="{service_name}" type="std_srvs/srv/Empty"/>
  </BehaviorTree>

  <BehaviorTree ID="ToggleCollisionMonitor">
    <CallService service_name="{service_name}" type="nav2_msgs/srv/Toggle"
                 request="{enable: {enable}}"/>
  </BehaviorTree>

  <!-- With the cache, it can guard a node that is running. -->
  <BehaviorTree ID="IsPathValid">
    <Sequence _failureIf="!isset(path)">
      <CallService service_name="{service_name}" type="nav2_msgs/srv/IsPathValid"
                   request="{path: {path}, max_cost?: {max_cost}, consider_unknown_as_obstacle?: {consider_unknown_as_obstacle}}"
                   response="{reply}" cache_ms="100"/>
      <ScriptCondition code="reply.is_valid"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="ValidatePath">
    <Sequence _failureIf="!isset(path)">
      <Script code="checked := path"/>
      <CallService service_name="{service_name}" type="nav2_msgs/srv/IsPathValid"
                   request="{path: {checked}, max_cost?: {max_cost}, consider_unknown_as_obstacle?: {consider_unknown_as_obstacle},
                             layer_name?: {layer_name}, footprint?: {footprint},
                             stop_at_first_collision?: {stop_at_first_collision}, max_lookahead_distance?: {max_lookahead_distance}}"
                   response="{reply}"/>
      <Script code="collision_poses := reply.is_valid ? [] : map(filter(reply.invalid_pose_indices, i => 0 &lt;= i &lt; len(checked.poses)),
                                                                 i => checked.poses[i])"/>
      <ScriptCondition code="reply.is_valid"/>
    </Sequence>
  </BehaviorTree>

  <!-- A cost of 255 means unknown. -->
  <BehaviorTree ID="CheckPoseOccupancy">
    <Sequence>
      <CallService service_name="{service_name}" type="nav2_msgs/srv/GetCosts"
                   request="{poses: [{pose}], use_footprint: {use_footprint}}"
                   response="{reply}"/>
      <ScriptCondition code="(reply.costs[0] != 255 || consider_unknown_as_obstacle) &amp;&amp; reply.costs[0] >= cost_threshold"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="RemoveInCollisionGoals">
    <Sequence>
      <Script code="given := input_goals; output_goals := given"/>
      <ScriptCondition code="len(given.goals) > 0"/>
      <CallService service_name="{service_name}" type="nav2_msgs/srv/GetCosts"
                   request="{poses: {given.goals}, use_footprint: {use_footprint}}"
                   response="{reply}"/>
      <Script code="blocked := filter(range(len(reply.costs)),
                                      i => (reply.costs[i] != 255 || consider_unknown_as_obstacle) &amp;&amp; reply.costs[i] >= cost_threshold);
                    removed := map(blocked, i => given.goals[i]);
                    given.goals := map(filter(range(len(reply.costs)), i => !contains(blocked, i)), i => given.goals[i]);
                    output_goals := given"/>
      <Nav2MarkWaypoints goals="{removed}" status="2" statuses="{input_waypoint_statuses}" marked="{output_waypoint_statuses}"/>
    </Sequence>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="ClearEntireCostmap">
      <input_port name="plugins" default="">The layers to clear</input_port>
      <input_port name="service_name"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ClearCostmapAroundRobot">
      <input_port name="reset_distance" default="1.0">In metres</input_port>
      <input_port name="plugins" default="">The layers to clear</input_port>
      <input_port name="service_name"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ClearCostmapExceptRegion">
      <input_port name="reset_distance" default="1.0">In metres</input_port>
      <input_port name="plugins" default="">The layers to clear</input_port>
      <input_port name="service_name"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ClearCostmapAroundPose">
      <input_port name="pose" type="geometry_msgs/msg/PoseStamped"/>
      <input_port name="reset_distance" default="1.0">In metres</input_port>
      <input_port name="plugins" default="">The layers to clear</input_port>
      <input_port name="service_name"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ReinitializeGlobalLocalization">
      <input_port name="service_name"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ToggleCollisionMonitor">
      <input_port name="enable" default="true"/>
      <input_port name="service_name"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="IsPathValid">
      <input_port name="path" type="nav_msgs/msg/Path"/>
      <input_port name="max_cost" default=""/>
      <input_port name="consider_unknown_as_obstacle" default=""/>
      <input_port name="service_name" default="is_path_valid"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ValidatePath">
      <input_port name="path" type="nav_msgs/msg/Path"/>
      <input_port name="max_cost" default=""/>
      <input_port name="consider_unknown_as_obstacle" default=""/>
      <input_port name="layer_name" default=""/>
      <input_port name="footprint" default=""/>
      <input_port name="stop_at_first_collision" default=""/>
      <input_port name="max_lookahead_distance" default=""/>
      <output_port name="collision_poses"/>
      <input_port name="service_name" default="is_path_valid"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="CheckPoseOccupancy">
      <input_port name="pose" type="geometry_msgs/msg/PoseStamped"/>
      <input_port name="cost_threshold" default="254.0"/>
      <input_port name="use_footprint" default="true"/>
      <input_port name="consider_unknown_as_obstacle" default="false"/>
      <input_port name="service_name" default="/global_costmap/get_cost_global_costmap"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="RemoveInCollisionGoals">
      <input_port name="input_goals" type="nav_msgs/msg/Goals"/>
      <output_port name="output_goals" type="nav_msgs/msg/Goals"/>
      <input_port name="input_waypoint_statuses" default=""/>
      <output_port name="output_waypoint_statuses"/>
      <input_port name="cost_threshold" default="254.0"/>
      <input_port name="use_footprint" default="true"/>
      <input_port name="consider_unknown_as_obstacle" default="false"/>
      <input_port name="service_name" default="/global_costmap/get_cost_global_costmap"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

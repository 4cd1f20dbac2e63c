<?xml version="1.0"?>
<!-- Nav2's tags for the route server and for docking. See docs/nav2-tags.md. -->
<root BTCPP_format="4" _library="true">
  <!-- The goal of the route server: only the IDs, or only the poses. -->
  <BehaviorTree ID="Nav2RouteGoal">
    <Script code="wanted := use_poses ? {use_poses: true, use_start: use_start, start: use_start ? start : {}, goal: goal, start_id: 0, goal_id: 0}
                            : {use_poses: false, start_id: isset(start_id) ? start_id : 0, goal_id: isset(goal_id) ? goal_id : 0}"/>
  </BehaviorTree>

  <BehaviorTree ID="ComputeRoute">
    <Nav2Once is_new="{_was_idle}">
      <Sequence>
        <Nav2RouteGoal _autoremap="true"/>
        <SetMessage type="nav_msgs/msg/Path" message="{poses: []}" output="{no_path}"/>
        <SetMessage type="nav2_msgs/msg/Route" message="{nodes: [], edges: []}" output="{no_route}"/>
        <Script code="planning_time := {sec: 0, nanosec: 0}"/>
        <Nav2Goal _autoremap="true">
          <SendGoal action_name="{server_name}" type="nav2_msgs/action/ComputeRoute" result="{result}" error="{error}"
                    goal="{wanted}" wait_for_cancel="false"
                    _onSuccess="path := result.path; route := result.route; planning_time := result.planning_time"
                    _onFailure="path := no_path; route := no_route" _onHalted="path := no_path; route := no_route"/>
        </Nav2Goal>
      </Sequence>
    </Nav2Once>
  </BehaviorTree>

  <!-- The outputs follow the feedback, and are empty again when the goal has ended. -->
  <BehaviorTree ID="ComputeAndTrackRoute">
    <Nav2Once is_new="{_was_idle}">
      <Sequence>
        <SetMessage type="nav_msgs/msg/Path" message="{poses: []}" output="{no_path}"/>
        <SetMessage type="nav2_msgs/msg/Route" message="{nodes: [], edges: []}" output="{no_route}"/>
        <UnsetBlackboard key="progress"/>
        <Script code="execution_duration := {sec: 0, nanosec: 0}"/>
        <ReactiveSequence _post="last_node_id := 0; next_node_id := 0; current_edge_id := 0; rerouted := false; route := no_route; path := no_path"
                          _onHalted="last_node_id := 0; next_node_id := 0; current_edge_id := 0; rerouted := false; route := no_route; path := no_path">
          <Nav2RouteGoal _autoremap="true"/>
          <SkipUnlessUpdated entry="progress">
            <Script code="last_node_id := progress.last_node_id; next_node_id := progress.next_node_id;
                          current_edge_id := progress.current_edge_id; rerouted := progress.rerouted;
                          route := progress.route; path := progress.path"/>
          </SkipUnlessUpdated>
          <Nav2Goal _autoremap="true">
            <SendGoal action_name="{server_name}" type="nav2_msgs/action/ComputeAndTrackRoute" result="{result}" error="{error}"
                      goal="{wanted}" resend_on_change="true" feedback="{progress}"
                      _onSuccess="execution_duration := result.execution_duration"/>
          </Nav2Goal>
        </ReactiveSequence>
      </Sequence>
    </Nav2Once>
  </BehaviorTree>

  <BehaviorTree ID="DockRobot">
    <Nav2Once is_new="{_was_idle}">
      <Sequence>
        <Script code="id := use_dock_id &amp;&amp; isset(dock_id) ? dock_id : ''; place := use_dock_id ? {} : dock_pose;
                      kind := !use_dock_id &amp;&amp; isset(dock_type) ? dock_type : ''"/>
        <Nav2Goal _autoremap="true">
          <SendGoal action_name="{server_name}" type="nav2_msgs/action/DockRobot" result="{result}" error="{error}"
                    goal="{use_dock_id: {use_dock_id}, dock_id: {id}, dock_pose: {place}, dock_type: {kind},
                           max_staging_time: {max_staging_time}, navigate_to_staging_pose: {navigate_to_staging_pose}}"
                    _post="success := error == ''; num_retries := result.num_retries"/>
        </Nav2Goal>
      </Sequence>
    </Nav2Once>
  </BehaviorTree>

  <BehaviorTree ID="UndockRobot">
    <Nav2Once is_new="{_was_idle}">
      <Nav2Goal _autoremap="true">
        <SendGoal action_name="{server_name}" type="nav2_msgs/action/UndockRobot" result="{result}" error="{error}"
                  goal="{dock_type: {dock_type}, max_undocking_time: {max_undocking_time}}"
                  _post="success := error == ''"/>
      </Nav2Goal>
    </Nav2Once>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="ComputeRoute">
      <input_port name="start_id" default=""/>
      <input_port name="goal_id" default=""/>
      <input_port name="start" type="geometry_msgs/msg/PoseStamped" default=""/>
      <input_port name="goal" type="geometry_msgs/msg/PoseStamped" default=""/>
      <input_port name="use_start" default="false"/>
      <input_port name="use_poses" default="false">With true, start and goal are used instead of the IDs</input_port>
      <output_port name="route" type="nav2_msgs/msg/Route"/>
      <output_port name="path" type="nav_msgs/msg/Path"/>
      <output_port name="planning_time"/>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="compute_route"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="ComputeAndTrackRoute">
      <input_port name="start_id" default=""/>
      <input_port name="goal_id" default=""/>
      <input_port name="start" type="geometry_msgs/msg/PoseStamped" default=""/>
      <input_port name="goal" type="geometry_msgs/msg/PoseStamped" default=""/>
      <input_port name="use_start" default="false"/>
      <input_port name="use_poses" default="false">With true, start and goal are used instead of the IDs</input_port>
      <output_port name="execution_duration"/>
      <output_port name="last_node_id"/>
      <output_port name="next_node_id"/>
      <output_port name="current_edge_id"/>
      <output_port name="route" type="nav2_msgs/msg/Route"/>
      <output_port name="path" type="nav_msgs/msg/Path"/>
      <output_port name="rerouted"/>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="compute_and_track_route"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="DockRobot">
      <input_port name="use_dock_id" default="true"/>
      <input_port name="dock_id" default=""/>
      <input_port name="dock_pose" type="geometry_msgs/msg/PoseStamped" default=""/>
      <input_port name="dock_type" default=""/>
      <input_port name="max_staging_time" default="1000.0">In seconds</input_port>
      <input_port name="navigate_to_staging_pose" default="true"/>
      <output_port name="success"/>
      <output_port name="num_retries"/>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="dock_robot"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
    <SubTree ID="UndockRobot">
      <input_port name="dock_type" default=""/>
      <input_port name="max_undocking_time" default="30.0">In seconds</input_port>
      <output_port name="success"/>
      <output_port name="error_code_id"/>
      <output_port name="error_msg"/>
      <input_port name="server_name" default="undock_robot"/>
      <input_port name="server_timeout" default="">Not used</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

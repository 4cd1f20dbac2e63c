<?xml version="1.0"?>
<!-- Nav2's tags that work on paths and lists of goals. See docs/nav2-tags.md. -->
<root BTCPP_format="4" _library="true">
  <BehaviorTree ID="GetCurrentPose">
    <Sequence>
      <Script code="target := isset(global_frame) ? global_frame : isset(@global_frame) ? @global_frame : 'map'"/>
      <Nav2RobotPose frame="{target}" robot_base_frame="{robot_base_frame}" pose="{current_pose}"/>
    </Sequence>
  </BehaviorTree>

  <!-- As in tf2, the latest transform counts, whatever its age. -->
  <BehaviorTree ID="Nav2RobotPose">
    <Sequence>
      <Script code="base := isset(robot_base_frame) ? robot_base_frame : isset(@robot_base_frame) ? @robot_base_frame : 'base_link'"/>
      <GetRobotPose global_frame="{frame}" robot_base_frame="{base}" pose="{pose}" max_age_ms="0" require_publisher="false"/>
    </Sequence>
  </BehaviorTree>

  <!-- A port's value as a message, since a script cannot read the fields of a literal. An entry that is not set is an empty path. -->
  <BehaviorTree ID="Nav2Path">
    <Sequence>
      <Script code="path := isset(given) ? given : {poses: []}"/>
      <SetMessage type="nav_msgs/msg/Path" message="{path}" output="{path}" _skipIf="isset(given.poses)"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="GetPoseFromPath">
    <Sequence>
      <Nav2Path given="{path}" path="{whole}"/>
      <ScriptCondition code="-len(whole.poses) &lt;= index &lt; len(whole.poses)"/>
      <Script code="found := whole.poses[index];
                    found.header.frame_id := found.header.frame_id == '' ? whole.header.frame_id : found.header.frame_id;
                    pose := found"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="ConcatenatePaths">
    <Sequence>
      <Nav2Path given="{input_path1}" path="{first}"/>
      <Nav2Path given="{input_path2}" path="{second}"/>
      <ScriptCondition code="len(first.poses) + len(second.poses) > 0"/>
      <Script code="joined := len(first.poses) > 0 &amp;&amp; first.header.frame_id != '' ? first : second;
                    joined.poses := concat(first.poses, second.poses); output_path := joined"/>
    </Sequence>
  </BehaviorTree>

  <!-- The new last pose faces the old one. -->
  <BehaviorTree ID="TruncatePath">
    <Sequence>
      <Nav2Path given="{input_path}" path="{cut}"/>
      <Script code="end := cut.poses[-1].pose.position;
                    last := find(reverse(range(len(cut.poses))),
                                 i => i &lt;= 1 || hypot(cut.poses[i].pose.position.x - end.x, cut.poses[i].pose.position.y - end.y) >= distance);
                    at := cut.poses[last].pose.position;
                    cut.poses := slice(cut.poses, 0, last + 1);
                    cut.poses[-1].pose.orientation := pose(0, 0, atan2(end.y - at.y, end.x - at.x)).orientation"
              _skipIf="len(cut.poses) == 0"/>
      <Script code="output_path := cut"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Nav2NearestPose">
    <Sequence>
      <Script code="known := path; along := path_distances(map(path.poses, p => [p.pose.position.x, p.pose.position.y])); from := 0"
              _skipIf="isset(known) &amp;&amp; known == path"/>
      <Script code="from := search_distance &lt; 0 ? 0 : from;
                    near := filter(range(from, len(along)), i => search_distance &lt; 0 || along[i] - along[from] &lt;= search_distance);
                    from := min_by(near, i => hypot(path.poses[i].pose.position.x - pose.pose.position.x,
                                                    path.poses[i].pose.position.y - pose.pose.position.y,
                                                    angular_weight == 0 ? 0 : angular_weight * wrap_angle(yaw(path.poses[i]) - yaw(pose))));
                    index := from"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="TruncatePathLocal">
    <Sequence>
      <Script code="robot_base_frame := robot_frame" _skipIf="!isset(robot_frame)"/>
      <Nav2Path given="{input_path}" path="{cut}"/>
      <SetMessage type="geometry_msgs/msg/PoseStamped" message="{pose}" output="{here}" _skipIf="!isset(pose)"/>
      <Nav2RobotPose frame="{cut.header.frame_id}" robot_base_frame="{robot_base_frame}" pose="{here}"
                     _skipIf="isset(pose)"/>
      <Sequence _skipIf="len(cut.poses) == 0">
        <Nav2NearestPose path="{cut}" pose="{here}" search_distance="{max_robot_pose_search_dist}"
                         angular_weight="{angular_distance_weight}" index="{nearest}" along="{along}"/>
        <Script code="kept := filter(range(len(along)), i => i == nearest || along[nearest] - along[i] &lt;= distance_backward
                                                             &amp;&amp; (distance_forward &lt; 0 || along[i] - along[nearest] &lt;= distance_forward));
                      cut.poses := slice(cut.poses, kept[0], kept[-1] + 1)"/>
      </Sequence>
      <Script code="output_path := cut"/>
    </Sequence>
  </BehaviorTree>

  <!-- Goals are a list in Jazzy, and a nav_msgs/Goals from Kilted on. The last goal is never removed. -->
  <BehaviorTree ID="RemovePassedGoals">
    <Sequence>
      <Script code="given := isset(input_goals) ? input_goals : []; poses := isset(given.goals) ? given.goals : given; removed := []"/>
      <SetMessage type="nav_msgs/msg/Path" message="{poses: {poses}}" output="{listed}"
                  _skipIf="isset(poses[0].pose)" _onSuccess="poses := listed.poses"/>
      <Sequence _skipIf="len(poses) == 0">
        <Nav2RobotPose frame="{poses[0].header.frame_id}" robot_base_frame="{robot_base_frame}" pose="{here}"/>
        <Script code="next := find(range(len(poses)), i => i == len(poses) - 1 || radius &lt; hypot(poses[i].pose.position.x - here.pose.position.x,
                                                                                                     poses[i].pose.position.y - here.pose.position.y));
                      removed := slice(poses, 0, next); poses := slice(poses, next)"/>
      </Sequence>
      <Script code="output_goals := isset(given.goals) ? {header: given.header, goals: poses} : poses"/>
      <Nav2MarkWaypoints goals="{removed}" status="1" statuses="{input_waypoint_statuses}" marked="{output_waypoint_statuses}"/>
    </Sequence>
  </BehaviorTree>

  <!-- For each of the goals, gives the first pending waypoint with its pose this status: 1 is COMPLETED, and 2 SKIPPED. -->
  <BehaviorTree ID="Nav2MarkWaypoints">
    <Script code="pending := filter(range(len(statuses)), i => statuses[i].waypoint_status == 0);
                  chosen := filter(pending, i => len(filter(goals, goal => goal == statuses[i].waypoint_pose))
                                                 > len(filter(pending, j => j &lt; i &amp;&amp; statuses[j].waypoint_pose == statuses[i].waypoint_pose)));
                  marked := map(range(len(statuses)), i => !contains(chosen, i) ? statuses[i]
                                : {waypoint_status: status, waypoint_index: statuses[i].waypoint_index,
                                   waypoint_pose: statuses[i].waypoint_pose, error_code: 0, error_msg: ''})"
            _skipIf="!isset(statuses)"/>
  </BehaviorTree>

  <BehaviorTree ID="AppendGoalPoseToGoals">
    <Script code="output_goals := isset(input_goals) ? {header: input_goals.header, goals: append(input_goals.goals, goal_pose)}
                                                     : {header: goal_pose.header, goals: [goal_pose]}"/>
  </BehaviorTree>

  <BehaviorTree ID="GetNextFewGoals">
    <ScriptCondition code="isset(input_goals) &amp;&amp; len(input_goals.goals) > 0"
                     _onSuccess="output_goals := {header: input_goals.header, goals: slice(input_goals.goals, 0, num_goals)}"/>
  </BehaviorTree>

  <BehaviorTree ID="ExtractRouteNodesAsGoals">
    <Sequence>
      <ScriptCondition code="isset(route) &amp;&amp; len(route.nodes) > 0"/>
      <Script code="goals := {header: route.header,
                              goals: map(route.nodes, node => {header: route.header, pose: pose(node.position.x, node.position.y, 0)})}"/>
    </Sequence>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="GetCurrentPose">
      <input_port name="global_frame" default="">By default, the entry of this name in the main tree, or map</input_port>
      <input_port name="robot_base_frame" default="">By default, the entry of this name in the main tree, or base_link</input_port>
      <output_port name="current_pose" type="geometry_msgs/msg/PoseStamped"/>
    </SubTree>
    <SubTree ID="Nav2RobotPose">
      <input_port name="frame"/>
      <input_port name="robot_base_frame"/>
      <output_port name="pose" type="geometry_msgs/msg/PoseStamped"/>
    </SubTree>
    <SubTree ID="Nav2Path">
      <input_port name="given"/>
      <output_port name="path" type="nav_msgs/msg/Path"/>
    </SubTree>
    <SubTree ID="GetPoseFromPath">
      <input_port name="path" type="nav_msgs/msg/Path"/>
      <input_port name="index" default="0">A negative one counts from the end</input_port>
      <output_port name="pose" type="geometry_msgs/msg/PoseStamped"/>
    </SubTree>
    <SubTree ID="ConcatenatePaths">
      <input_port name="input_path1" type="nav_msgs/msg/Path" default=""/>
      <input_port name="input_path2" type="nav_msgs/msg/Path" default=""/>
      <output_port name="output_path" type="nav_msgs/msg/Path"/>
    </SubTree>
    <SubTree ID="TruncatePath">
      <input_port name="input_path" type="nav_msgs/msg/Path"/>
      <input_port name="distance" default="1.0">How far from its end the path is cut, in metres</input_port>
      <output_port name="output_path" type="nav_msgs/msg/Path"/>
    </SubTree>
    <SubTree ID="Nav2NearestPose">
      <input_port name="path" type="nav_msgs/msg/Path"/>
      <input_port name="pose" type="geometry_msgs/msg/PoseStamped"/>
      <input_port name="search_distance">How far to look past the last result; if negative, the whole path</input_port>
      <input_port name="angular_weight" default="0"/>
      <output_port name="index"/>
      <output_port name="along">The distance along the path to each pose</output_port>
    </SubTree>
    <SubTree ID="TruncatePathLocal">
      <input_port name="input_path" type="nav_msgs/msg/Path"/>
      <input_port name="distance_forward" default="8.0">In metres; if negative, to the end</input_port>
      <input_port name="distance_backward" default="4.0">In metres</input_port>
      <input_port name="pose" type="geometry_msgs/msg/PoseStamped" default="">By default, that of the robot</input_port>
      <input_port name="angular_distance_weight" default="0.0"/>
      <input_port name="max_robot_pose_search_dist" default="-1">In metres; if negative, the whole path</input_port>
      <input_port name="robot_base_frame" default="">By default, the entry of this name in the main tree, or base_link</input_port>
      <input_port name="robot_frame" default="">The name of robot_base_frame before Lyrical</input_port>
      <input_port name="transform_tolerance" default="">Not used</input_port>
      <output_port name="output_path" type="nav_msgs/msg/Path"/>
    </SubTree>
    <SubTree ID="RemovePassedGoals">
      <input_port name="input_goals"/>
      <input_port name="radius" default="0.5">In metres</input_port>
      <input_port name="robot_base_frame" default="">By default, the entry of this name in the main tree, or base_link</input_port>
      <input_port name="global_frame" default="">Not used</input_port>
      <output_port name="output_goals"/>
      <input_port name="input_waypoint_statuses" default=""/>
      <output_port name="output_waypoint_statuses"/>
    </SubTree>
    <SubTree ID="Nav2MarkWaypoints">
      <input_port name="goals"/>
      <input_port name="status"/>
      <input_port name="statuses"/>
      <output_port name="marked"/>
    </SubTree>
    <SubTree ID="AppendGoalPoseToGoals">
      <input_port name="goal_pose" type="geometry_msgs/msg/PoseStamped"/>
      <input_port name="input_goals" type="nav_msgs/msg/Goals"/>
      <output_port name="output_goals" type="nav_msgs/msg/Goals"/>
    </SubTree>
    <SubTree ID="GetNextFewGoals">
      <input_port name="input_goals" type="nav_msgs/msg/Goals"/>
      <input_port name="num_goals"/>
      <output_port name="output_goals" type="nav_msgs/msg/Goals"/>
    </SubTree>
    <SubTree ID="ExtractRouteNodesAsGoals">
      <input_port name="route" type="nav2_msgs/msg/Route"/>
      <output_port name="goals" type="nav_msgs/msg/Goals"/>
    </SubTree>
  </TreeNodesModel>
</root>

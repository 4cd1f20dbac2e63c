<?xml version="1.0"?>
<!-- Nav2's tags that read a topic. See docs/nav2-tags.md. -->
<root BTCPP_format="4" _library="true">
  <BehaviorTree ID="ControllerSelector">
    <Nav2Select topic_name="{topic_name}" otherwise="{default_controller}" selected="{selected_controller}"/>
  </BehaviorTree>

  <BehaviorTree ID="PlannerSelector">
    <Nav2Select topic_name="{topic_name}" otherwise="{default_planner}" selected="{selected_planner}"/>
  </BehaviorTree>

  <BehaviorTree ID="SmootherSelector">
    <Nav2Select topic_name="{topic_name}" otherwise="{default_smoother}" selected="{selected_smoother}"/>
  </BehaviorTree>

  <BehaviorTree ID="GoalCheckerSelector">
    <Nav2Select topic_name="{topic_name}" otherwise="{default_goal_checker}" selected="{selected_goal_checker}"/>
  </BehaviorTree>

  <BehaviorTree ID="ProgressCheckerSelector">
    <Nav2Select topic_name="{topic_name}" otherwise="{default_progress_checker}" selected="{selected_progress_checker}"/>
  </BehaviorTree>

  <BehaviorTree ID="PathHandlerSelector">
    <Nav2Select topic_name="{topic_name}" otherwise="{default_path_handler}" selected="{selected_path_handler}"/>
  </BehaviorTree>

  <!-- Most robots never publish a choice, so no run waits for one. A choice outlives its publisher. -->
  <BehaviorTree ID="Nav2Select">
    <Fallback>
      <Sequence>
        <ReadTopic topic_name="{topic_name}" type="std_msgs/msg/String" message="{choice}"
                   max_age_ms="0" wait_for_publisher="false" require_publisher="false"/>
        <ScriptCondition code="choice.data != ''" _onSuccess="selected := choice.data"/>
      </Sequence>
      <ScriptCondition code="isset(otherwise) &amp;&amp; otherwise != ''" _onSuccess="selected := otherwise"/>
    </Fallback>
  </BehaviorTree>

  <BehaviorTree ID="IsBatteryLow">
    <Sequence>
      <ReadTopic topic_name="{battery_topic}" type="sensor_msgs/msg/BatteryState" message="{battery}"
                 max_age_ms="0" require_publisher="false"/>
      <ScriptCondition code="(is_voltage ? battery.voltage : battery.percentage) &lt;= min_battery"/>
    </Sequence>
  </BehaviorTree>

  <!-- 1 is POWER_SUPPLY_STATUS_CHARGING. -->
  <BehaviorTree ID="IsBatteryCharging">
    <Sequence>
      <ReadTopic topic_name="{battery_topic}" type="sensor_msgs/msg/BatteryState" message="{battery}"
                 max_age_ms="0" require_publisher="false"/>
      <ScriptCondition code="battery.power_supply_status == 1"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Nav2Speed">
    <Fallback>
      <Sequence>
        <ReadTopic topic_name="odom" type="nav_msgs/msg/Odometry" message="{odometry}"
                   max_age_ms="0" wait_for_publisher="false" require_publisher="false"/>
        <Script code="speed := hypot(odometry.twist.twist.linear.x, odometry.twist.twist.linear.y)"/>
      </Sequence>
      <Script code="speed := 0"/>
    </Fallback>
  </BehaviorTree>

  <!-- Stuck means braking harder than 10 m/s². -->
  <BehaviorTree ID="IsStuck">
    <Sequence>
      <ReadTopic topic_name="odom" type="nav_msgs/msg/Odometry" message="{odometry}"
                 max_age_ms="0" wait_for_publisher="false" require_publisher="false"/>
      <Script code="time := odometry.header.stamp.sec + odometry.header.stamp.nanosec / 1e9; speed := odometry.twist.twist.linear.x"/>
      <Script code="is_stuck := isset(before) &amp;&amp; (speed - before.speed) / (time - before.time) &lt; -10; before := {time: time, speed: speed}"
              _skipIf="isset(before) &amp;&amp; time == before.time"/>
      <ScriptCondition code="is_stuck"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="CheckStopStatus">
    <ReactiveSequence>
      <ReadTopic topic_name="odom" type="nav_msgs/msg/Odometry" message="{odometry}"
                 max_age_ms="1000"/>
      <ScriptCondition code="max(abs(odometry.twist.twist.linear.x), abs(odometry.twist.twist.linear.y),
                                 abs(odometry.twist.twist.angular.z)) &lt; velocity_threshold"/>
      <Sleep msec="{duration_stopped}"/>
    </ReactiveSequence>
  </BehaviorTree>

  <BehaviorTree ID="IsStopped">
    <CheckStopStatus velocity_threshold="{velocity_threshold}" duration_stopped="{duration_stopped}"/>
  </BehaviorTree>

  <BehaviorTree ID="GoalUpdater">
    <ReactiveSequence>
      <Sequence _skipIf="!isset(input_goal)">
        <ForceSuccess>
          <ReadTopic topic_name="goal_update" type="geometry_msgs/msg/PoseStamped" message="{new_goal}"
                     max_age_ms="0" wait_for_publisher="false" require_publisher="false"/>
        </ForceSuccess>
        <SetMessage type="geometry_msgs/msg/PoseStamped" message="{input_goal}" output="{given_goal}"/>
        <Nav2Newer given="{given_goal}" update="{new_goal}" newer="{output_goal}"/>
      </Sequence>
      <Sequence _skipIf="!isset(input_goals)">
        <ForceSuccess>
          <ReadTopic topic_name="goals_update" type="nav_msgs/msg/Goals" message="{new_goals}"
                     max_age_ms="0" wait_for_publisher="false" require_publisher="false"/>
        </ForceSuccess>
        <Nav2Newer given="{input_goals}" update="{new_goals}" newer="{output_goals}"/>
        <Script code="output_goals := input_goals" _skipIf="!isset(new_goals) || len(new_goals.goals) > 0"/>
      </Sequence>
      <Child/>
    </ReactiveSequence>
  </BehaviorTree>

  <BehaviorTree ID="Nav2Newer">
    <Script code="newer := isset(update)
                           &amp;&amp; update.header.stamp.sec - given.header.stamp.sec + (update.header.stamp.nanosec - given.header.stamp.nanosec) / 1e9 > 0
                           ? update : given"/>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="ControllerSelector">
      <input_port name="default_controller" default="">Used until the topic names another</input_port>
      <input_port name="topic_name" default="controller_selector"/>
      <output_port name="selected_controller"/>
    </SubTree>
    <SubTree ID="PlannerSelector">
      <input_port name="default_planner" default="">Used until the topic names another</input_port>
      <input_port name="topic_name" default="planner_selector"/>
      <output_port name="selected_planner"/>
    </SubTree>
    <SubTree ID="SmootherSelector">
      <input_port name="default_smoother" default="">Used until the topic names another</input_port>
      <input_port name="topic_name" default="smoother_selector"/>
      <output_port name="selected_smoother"/>
    </SubTree>
    <SubTree ID="GoalCheckerSelector">
      <input_port name="default_goal_checker" default="">Used until the topic names another</input_port>
      <input_port name="topic_name" default="goal_checker_selector"/>
      <output_port name="selected_goal_checker"/>
    </SubTree>
    <SubTree ID="ProgressCheckerSelector">
      <input_port name="default_progress_checker" default="">Used until the topic names another</input_port>
      <input_port name="topic_name" default="progress_checker_selector"/>
      <output_port name="selected_progress_checker"/>
    </SubTree>
    <SubTree ID="PathHandlerSelector">
      <input_port name="default_path_handler" default="">Used until the topic names another</input_port>
      <input_port name="topic_name" default="path_handler_selector"/>
      <output_port name="selected_path_handler"/>
    </SubTree>
    <SubTree ID="IsBatteryLow">
      <input_port name="min_battery" default="0.0"/>
      <input_port name="is_voltage" default="false">With false, min_battery is from 0 to 1</input_port>
      <input_port name="battery_topic" default="/battery_status"/>
    </SubTree>
    <SubTree ID="IsBatteryCharging">
      <input_port name="battery_topic" default="/battery_status"/>
    </SubTree>
    <SubTree ID="Nav2Speed">
      <output_port name="speed"/>
    </SubTree>
    <SubTree ID="CheckStopStatus">
      <input_port name="velocity_threshold" default="0.01"/>
      <input_port name="duration_stopped" default="1000">In milliseconds</input_port>
    </SubTree>
    <SubTree ID="IsStopped">
      <input_port name="velocity_threshold" default="0.01"/>
      <input_port name="duration_stopped" default="1000">In milliseconds</input_port>
    </SubTree>
    <SubTree ID="GoalUpdater">
      <input_port name="input_goal" type="geometry_msgs/msg/PoseStamped" default=""/>
      <input_port name="input_goals" default=""/>
      <output_port name="output_goal" type="geometry_msgs/msg/PoseStamped"/>
      <output_port name="output_goals"/>
    </SubTree>
    <SubTree ID="Nav2Newer">
      <input_port name="given"/>
      <input_port name="update"/>
      <output_port name="newer"/>
    </SubTree>
  </TreeNodesModel>
</root>

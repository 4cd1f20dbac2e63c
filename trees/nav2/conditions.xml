<?xml version="1.0"?>
<!-- Nav2's tags that finish in one tick. See docs/nav2.md. -->
<root BTCPP_format="4">
  <!-- Both entries are checked on each tick, so that a change of both is reported only once. -->
  <BehaviorTree ID="GoalUpdated">
    <Sequence>
      <Script code="changed := false"/>
      <ForceSuccess><HasChanged value="{goal}" _onSuccess="changed = true"/></ForceSuccess>
      <ForceSuccess><HasChanged value="{goals}" _onSuccess="changed = true"/></ForceSuccess>
      <ScriptCondition code="changed"/>
    </Sequence>
  </BehaviorTree>

  <!-- FollowPath's UNKNOWN, PATIENCE_EXCEEDED, FAILED_TO_MAKE_PROGRESS and NO_VALID_CONTROL. -->
  <BehaviorTree ID="WouldAControllerRecoveryHelp">
    <ScriptCondition code="isset(error_code) &amp;&amp; (error_code == 100 || 104 &lt;= error_code &lt;= 106)"/>
  </BehaviorTree>

  <!-- UNKNOWN, TIMEOUT and NO_VALID_PATH, of ComputePathToPose and of ComputePathThroughPoses. -->
  <BehaviorTree ID="WouldAPlannerRecoveryHelp">
    <ScriptCondition code="isset(error_code) &amp;&amp; (error_code == 200 || error_code == 207 || error_code == 208 || error_code == 300 || error_code == 307 || error_code == 308)"/>
  </BehaviorTree>

  <!-- SmoothPath's UNKNOWN, TIMEOUT, SMOOTHED_PATH_IN_COLLISION and FAILED_TO_SMOOTH_PATH. -->
  <BehaviorTree ID="WouldASmootherRecoveryHelp">
    <ScriptCondition code="isset(error_code) &amp;&amp; (error_code == 500 || 502 &lt;= error_code &lt;= 504)"/>
  </BehaviorTree>

  <BehaviorTree ID="ControllerSelector">
    <Nav2Select topic_name="{topic_name}" otherwise="{default_controller}" selected="{selected_controller}"/>
  </BehaviorTree>

  <BehaviorTree ID="PlannerSelector">
    <Nav2Select topic_name="{topic_name}" otherwise="{default_planner}" selected="{selected_planner}"/>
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

  <TreeNodesModel>
    <SubTree ID="GoalUpdated">
      <input_port name="goal" default="{goal}"/>
      <input_port name="goals" default="{goals}"/>
    </SubTree>
    <SubTree ID="WouldAControllerRecoveryHelp">
      <input_port name="error_code" default=""/>
    </SubTree>
    <SubTree ID="WouldAPlannerRecoveryHelp">
      <input_port name="error_code" default=""/>
    </SubTree>
    <SubTree ID="WouldASmootherRecoveryHelp">
      <input_port name="error_code" default=""/>
    </SubTree>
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
  </TreeNodesModel>
</root>

<?xml version="1.0"?>
<!-- Nav2's decorators that decide when their child runs. See docs/nav2-tags.md. -->
<root BTCPP_format="4" _library="true">
  <BehaviorTree ID="DistanceController">
    <ReactiveSequence>
      <Script code="is_due := true" _skipIf="!_was_idle"/>
      <GetCurrentPose global_frame="{global_frame}" robot_base_frame="{robot_base_frame}" current_pose="{here}"/>
      <Precondition if="is_due || hypot(here.pose.position.x - start.x, here.pose.position.y - start.y) >= distance" else="RUNNING">
        <Child _onSuccess="start := here.pose.position; is_due := false"/>
      </Precondition>
    </ReactiveSequence>
  </BehaviorTree>

  <BehaviorTree ID="GoalUpdatedController">
    <ReactiveSequence>
      <Script code="is_due := true" _skipIf="!_was_idle"/>
      <ForceSuccess><Nav2GoalChanged _onSuccess="is_due := true"/></ForceSuccess>
      <Precondition if="is_due" else="RUNNING">
        <Sequence>
          <Script code="is_due := false"/>
          <Child/>
        </Sequence>
      </Precondition>
    </ReactiveSequence>
  </BehaviorTree>

  <BehaviorTree ID="SpeedController">
    <ReactiveSequence _failureIf="min_rate &lt;= 0 || max_rate &lt;= 0">
      <ForceSuccess>
        <Fallback _onSuccess="is_due := true; since := now(); period := 1 / max_rate">
          <Nav2GoalChanged/>
          <ScriptCondition code="_was_idle"/>
        </Fallback>
      </ForceSuccess>
      <Sequence _skipIf="now() - since &lt; period">
        <Nav2Speed speed="{speed}"/>
        <Script code="share := max_speed == min_speed ? speed > min_speed : (speed - min_speed) / (max_speed - min_speed);
                      rate := min_rate + (max_rate - min_rate) * share;
                      is_due := true; since := now(); period := 1 / max(min(rate, max_rate), min_rate)"/>
      </Sequence>
      <Precondition if="is_due" else="RUNNING">
        <Child _post="is_due := false"/>
      </Precondition>
    </ReactiveSequence>
  </BehaviorTree>

  <!-- Runs its child when the path to the same goal has become much longer, close to that goal. -->
  <BehaviorTree ID="PathLongerOnApproach">
    <WhileDoElse>
      <Sequence>
        <Nav2Path given="{path}" path="{new}"/>
        <ScriptCondition code="isset(old) &amp;&amp; 0 &lt; len(old.poses) != len(new.poses) > 0 &amp;&amp; old.poses[-1].pose == new.poses[-1].pose"/>
        <ScriptCondition code="lengths := map([old, new], it => path_length(map(it.poses, p => [p.pose.position.x, p.pose.position.y])));
                               lengths[0] &lt; prox_len &amp;&amp; lengths[1] > length_factor * lengths[0]"/>
      </Sequence>
      <Child _post="old := new"/>
      <Script code="old := new"/>
    </WhileDoElse>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="DistanceController">
      <input_port name="distance" default="1.0">In metres</input_port>
      <input_port name="global_frame" default="">By default, the entry of this name in the main tree, or map</input_port>
      <input_port name="robot_base_frame" default="">By default, the entry of this name in the main tree, or base_link</input_port>
    </SubTree>
    <SubTree ID="GoalUpdatedController">
      <input_port name="goal" default="{goal}"/>
      <input_port name="goals" default="{goals}"/>
    </SubTree>
    <SubTree ID="SpeedController">
      <input_port name="min_rate" default="0.1">In Hz</input_port>
      <input_port name="max_rate" default="1.0">In Hz</input_port>
      <input_port name="min_speed" default="0.0"/>
      <input_port name="max_speed" default="0.5"/>
      <input_port name="goal" default="{goal}"/>
      <input_port name="goals" default="{goals}"/>
    </SubTree>
    <SubTree ID="PathLongerOnApproach">
      <input_port name="path" type="nav_msgs/msg/Path"/>
      <input_port name="prox_len" default="3.0">In metres</input_port>
      <input_port name="length_factor" default="2.0"/>
    </SubTree>
  </TreeNodesModel>
</root>

<?xml version="1.0"?>
<!-- What a hospital robot is asked to do. Both missions hold the base, so they run one at a time. See docs/hospital.md. -->
<root BTCPP_format="4">
  <include path="robot.xml"/>

  <BehaviorTree ID="Deliver" _resources="base;lift" _durable="true" _cleanup="NoteFailure">
    <Sequence>
      <Script code="$job := f'{request.item} for {request.room}'"/>
      <ScriptCondition name="the room is in the site file" code="contains(rooms, request.room)"/>
      <Script code="room := rooms[request.room]"/>

      <Script code="feedback.step := 'fetching'"/>
      <GoTo place="{store}"/>
      <FindItem item="{request.item}" approach="{approach}"/>
      <Drive pose="{approach}"/>
      <WithLiftAt height="{store.height}">
        <WaitForTray name="loading" item="{request.item}"/>
      </WithLiftAt>

      <Script code="feedback.step := 'carrying'"/>
      <GoTo place="{room}"/>

      <Script code="feedback.step := 'handing over'"/>
      <WithLiftAt height="{room.height}">
        <WaitForTray name="handing over" item="nothing"/>
      </WithLiftAt>
      <Script code="$delivered += 1; response.message := 'delivered ' .. $job; $job := 'no job'"/>
    </Sequence>
  </BehaviorTree>

  <!-- The x axis of a detection points into the shelf, so the robot stops `reach` before it. -->
  <BehaviorTree ID="FindItem">
    <RetryUntilSuccessful num_attempts="3">
      <Sequence>
        <CallService service_name="detect" type="hospital_msgs/srv/Detect" response="{seen}"/>
        <Script code="matches := filter(seen.detections, d => d.label == item &amp;&amp; d.score >= @min_score)"/>
        <ScriptCondition name="the item is in the store" code="len(matches) > 0"/>
        <Script code="best := max_by(matches, d => d.score); before := translate(best.pose, -@reach, 0)"/>
        <TransformPose pose="{before}" target_frame="map" output="{approach}" timeout_ms="8000"/>
      </Sequence>
    </RetryUntilSuccessful>
  </BehaviorTree>

  <BehaviorTree ID="Charge" _resources="base;lift" _durable="true" _cleanup="NoteFailure">
    <Sequence>
      <GetRobotPose pose="{here}" timeout_ms="8000"/>
      <Script code="charger := min_by(chargers, c => distance(here, [c.x, c.y])); $job := 'charging at ' .. charger.name"/>
      <GoTo place="{charger}"/>
      <WaitForMessage name="charged" topic_name="battery" type="sensor_msgs/msg/BatteryState"
                      until="percentage >= charged_battery" timeout_ms="5400000"/>
      <Script code="response.message := 'charged at ' .. charger.name; $job := 'no job'"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="NoteFailure">
    <Sequence>
      <Log level="warn" message="Not finished: {$job} ({_result})"/>
      <Script code="$job := 'no job'"/>
    </Sequence>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="FindItem">
      <input_port name="item">The label to look for</input_port>
      <output_port name="approach">Where to stop in front of it, in the map</output_port>
    </SubTree>
  </TreeNodesModel>
</root>

<?xml version="1.0"?>
<!-- A stocktake: photograph each shelf, charge when needed, and come home. See docs/warehouse.md. -->
<root BTCPP_format="4" main_tree_to_execute="Stocktake">
  <include path="robot.xml"/>

  <BehaviorTree ID="Stocktake" _cleanup="Stow">
    <!-- A ReactiveSequence checks its first child on every tick, and halts the running child if that check fails. -->
    <ReactiveSequence>
      <MayMove _onFailure="stopped := true"/>
      <Sequence>
        <ScriptCondition name="the goal names a shelf" code="0 &lt;= request.order &lt; len(shelves)"/>
        <Script code="next := request.order"/>
        <Report done="{next}"/>
        <ReactiveSequence>
          <StayCharged/>
          <!-- `next` advances only on SUCCESS, so after charging the robot goes back to the same shelf. -->
          <ForEach items="{shelves}" item="{shelf}" index="{next}">
            <Sequence>
              <Survey metre="{shelf}" _onSuccess="done := next + 1"/>
              <Report done="{done}"/>
            </Sequence>
          </ForEach>
        </ReactiveSequence>
        <!-- This is outside the battery check, because charging here would restart the finished loop. -->
        <Travel metre="{dock}"/>
      </Sequence>
    </ReactiveSequence>
  </BehaviorTree>

  <BehaviorTree ID="Survey">
    <Sequence>
      <Travel metre="{metre}"/>
      <MoveLift height="{@photo_height}"/>
      <RetryUntilSuccessful num_attempts="3">
        <CallService service_name="take_photo" type="std_srvs/srv/Trigger" response="{photo}"/>
      </RetryUntilSuccessful>
      <Log message="{photo.message}"/>
    </Sequence>
  </BehaviorTree>

  <!-- A plain Fallback stays with its running child, so charging continues above `low_battery`. -->
  <BehaviorTree ID="StayCharged">
    <Sequence>
      <ReadTopic topic_name="battery" type="sensor_msgs/msg/BatteryState" message="{battery}" max_age_ms="5000"/>
      <Fallback>
        <ScriptCondition code="battery.percentage > @low_battery"/>
        <Sequence>
          <Log message="Docking, with the battery at" value="{battery.percentage}"/>
          <Travel metre="{@dock}"/>
          <CallService service_name="start_charging" type="std_srvs/srv/Trigger"/>
          <WaitForMessage name="charged" topic_name="battery" type="sensor_msgs/msg/BatteryState"
                          until="percentage >= 0.9" timeout_ms="3600000"/>
        </Sequence>
      </Fallback>
    </Sequence>
  </BehaviorTree>

  <!-- The endpoint sends `feedback` when it changes, and `response` at the end. -->
  <BehaviorTree ID="Report">
    <Sequence>
      <Script code="total := len(@shelves)"/>
      <SetMessage type="std_msgs/msg/Int32MultiArray" message="{data: [{done}, {total}]}" output="{progress}"/>
      <Script code="@feedback.sequence := progress.data; @response.sequence := progress.data"/>
    </Sequence>
  </BehaviorTree>

  <!-- Runs after a failure, a cancel or a shutdown. After an emergency stop, nothing may move. -->
  <BehaviorTree ID="Stow">
    <ReactiveSequence _successIf="isset(stopped)">
      <MayMove/>
      <MoveLift height="0"/>
    </ReactiveSequence>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="Stocktake">
      <input_port name="request">The goal, whose order is how many shelves to leave out</input_port>
      <input_port name="shelves">Where the shelves are, in metres along the aisle</input_port>
      <input_port name="dock">Where the charger is</input_port>
      <input_port name="photo_height">In centimetres</input_port>
      <input_port name="low_battery">The share of a full charge at which the robot docks</input_port>
    </SubTree>
    <SubTree ID="Survey">
      <input_port name="metre">Where the shelf is</input_port>
    </SubTree>
    <SubTree ID="Report">
      <input_port name="done">How many shelves are done</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

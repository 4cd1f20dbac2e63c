<?xml version="1.0"?>
<!-- The trees that hold no resource, and so run beside the missions. See docs/hospital.md. -->
<root BTCPP_format="4">
  <!-- If the battery's topic goes silent, this fails, and the node starts it again. -->
  <BehaviorTree ID="WatchBattery" _cleanup="ForgetBattery">
    <ReactiveSequence>
      <ReadTopic topic_name="battery" type="sensor_msgs/msg/BatteryState" message="{battery}" max_age_ms="15000"/>
      <Script code="$battery := battery.percentage"/>
      <KeepRunningUntilFailure>
        <Fallback>
          <ScriptCondition code="$battery >= low_battery"/>
          <!-- This is the node's own endpoint, so the goal waits in the queue for the mission that is under way. -->
          <SendGoal action_name="charge" type="hospital_msgs/action/Charge"/>
          <!-- An operator may have halted it, so do not ask again. -->
          <Sequence>
            <Log level="error" message="The battery is low, and the robot did not charge. Send it a `charge` goal."/>
            <WaitForMessage name="rescued" topic_name="battery" type="sensor_msgs/msg/BatteryState"
                            until="percentage >= low_battery + 0.1"/>
          </Sequence>
        </Fallback>
      </KeepRunningUntilFailure>
    </ReactiveSequence>
  </BehaviorTree>

  <BehaviorTree ID="ForgetBattery">
    <UnsetBlackboard key="$battery"/>
  </BehaviorTree>

  <BehaviorTree ID="ShowLights">
    <KeepRunningUntilFailure>
      <Sequence>
        <ReadState state="{state}"/>
        <Script code="colour := colours[isset($battery) &amp;&amp; $battery >= low_battery ? state : 'battery']"/>
        <Publish topic_name="lights" type="std_msgs/msg/ColorRGBA" message="{colour}"/>
        <Sleep msec="250"/>
      </Sequence>
    </KeepRunningUntilFailure>
  </BehaviorTree>

  <BehaviorTree ID="Report" _resources="">
    <Sequence>
      <ReadState state="{state}" waiting="{waiting}"/>
      <Script code="level := isset($battery) ? f'{$battery:.0%}' : 'unknown';
                    response.message := f'{state}: {$job}; {waiting} waiting; {$delivered} delivered; battery {level}'"/>
    </Sequence>
  </BehaviorTree>

  <!-- In the node's list of runs, `name` is the tree and `message` is the run's state. -->
  <BehaviorTree ID="ReadState">
    <Sequence>
      <ReadTopic topic_name="~/runs" type="diagnostic_msgs/msg/DiagnosticArray" qos="latched" max_age_ms="0" message="{runs}"/>
      <Script code="missions := filter(runs.status, run => contains(['Deliver', 'Charge'], run.name));
                    waiting := len(filter(missions, run => starts_with(run.message, 'queued')));
                    state := any(missions, run => run.message == 'paused') ? 'paused' : len(missions) > 0 ? 'working' : 'idle'"/>
    </Sequence>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="ReadState">
      <output_port name="state">idle, working or paused</output_port>
      <output_port name="waiting">How many missions are in the queue</output_port>
    </SubTree>
  </TreeNodesModel>
</root>

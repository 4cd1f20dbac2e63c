<?xml version="1.0"?>
<!-- The trees of parity.test.yaml. `Note` tells a server what the tree has seen. No two scenarios read the same topic. -->
<root BTCPP_format="4">
  <BehaviorTree ID="Note">
    <CallService service_name="note" type="test_msgs/srv/BasicTypes" request="{string_value: {text}}" timeout_ms="600000"/>
  </BehaviorTree>
  <BehaviorTree ID="Drive">
    <SendGoal action_name="drive" type="test_msgs/action/Fibonacci" goal="{order: {to}}"/>
  </BehaviorTree>
  <BehaviorTree ID="Stow">
    <SendGoal action_name="lift" type="test_msgs/action/Fibonacci"/>
  </BehaviorTree>

  <BehaviorTree ID="Call">
    <Sequence>
      <ForceSuccess>
        <CallService service_name="{service}" type="std_srvs/srv/SetBool" request="{data: true}" response="{reply}"
                     error="{why}" timeout_ms="{timeout}" check_success="{check}"/>
      </ForceSuccess>
      <Script code="text := why .. '/' .. str(reply.success) .. '/' .. reply.message"/>
      <Note text="{text}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="RetryCall" _cleanup="Stow">
    <RetryUntilSuccessful num_attempts="3">
      <CallService service_name="grip" type="std_srvs/srv/SetBool"/>
    </RetryUntilSuccessful>
  </BehaviorTree>

  <BehaviorTree ID="Goal">
    <Sequence>
      <ForceSuccess>
        <SendGoal action_name="{action}" type="test_msgs/action/Fibonacci" goal="{order: 5}" result="{result}"
                  error="{why}" timeout_ms="{timeout}" on_pause="{on_pause}"/>
      </ForceSuccess>
      <Script code="text := why .. '/' .. str(len(result.sequence))"/>
      <Note text="{text}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Tour" _cleanup="Stow">
    <ForEach items="1;2;3" item="{place}">
      <RetryUntilSuccessful num_attempts="2">
        <Drive to="{place}"/>
      </RetryUntilSuccessful>
    </ForEach>
  </BehaviorTree>

  <BehaviorTree ID="Feedback">
    <ReactiveFallback>
      <ScriptCondition code="isset(progress) &amp;&amp; progress.sequence[0] == 7"/>
      <SendGoal action_name="drive" type="test_msgs/action/Fibonacci" feedback="{progress}"/>
    </ReactiveFallback>
  </BehaviorTree>

  <!-- The end of `pace` halts the drive. -->
  <BehaviorTree ID="Interrupt">
    <Sequence>
      <Parallel success_count="1">
        <Drive to="1"/>
        <Sequence>
          <Sleep msec="50"/>
          <CallService service_name="pace" type="std_srvs/srv/Trigger" timeout_ms="600000"/>
        </Sequence>
      </Parallel>
      <Script code="why := ''"/>
      <ForceSuccess>
        <SendGoal action_name="lift" type="test_msgs/action/Fibonacci" error="{why}" wait_for_cancel="{wait}"/>
      </ForceSuccess>
      <Note text="{why}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Replan">
    <Sequence>
      <Script code="to := 1"/>
      <Parallel>
        <SendGoal action_name="drive" type="test_msgs/action/Fibonacci" goal="{order: {to}}" resend_on_change="true"/>
        <Sequence>
          <Sleep msec="50"/>
          <CallService service_name="pace" type="std_srvs/srv/Trigger" _onSuccess="to = 2"/>
        </Sequence>
      </Parallel>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Catch">
    <TryCatch catch_on_halt="true">
      <Drive to="1"/>
      <CallService service_name="grip" type="std_srvs/srv/SetBool" request="{data: false}"/>
    </TryCatch>
  </BehaviorTree>

  <BehaviorTree ID="CachedGuard">
    <ReactiveSequence>
      <CallService service_name="is_clear" type="std_srvs/srv/Trigger" cache_ms="50" timeout_ms="600000"/>
      <Drive to="1"/>
    </ReactiveSequence>
  </BehaviorTree>

  <BehaviorTree ID="TopicGuard">
    <Fallback>
      <ReactiveSequence>
        <ReadTopic topic_name="{topic}" type="std_msgs/msg/Bool" message="{stop}" max_age_ms="{max_age}" error="{why}"/>
        <ScriptCondition code="!stop.data"/>
        <Drive to="1"/>
      </ReactiveSequence>
      <Note text="{why}"/>
    </Fallback>
  </BehaviorTree>

  <BehaviorTree ID="Latch">
    <Sequence>
      <Parallel>
        <Drive to="1"/>
        <Sequence>
          <WaitForMessage topic_name="released" type="std_msgs/msg/Bool"/>
          <Sleep msec="100"/>
        </Sequence>
      </Parallel>
      <Repeat num_cycles="2">
        <Sequence>
          <ReadTopic topic_name="button" type="std_msgs/msg/Bool" message="{button}" latch_if="data" max_age_ms="0"/>
          <Note text="{button.data}"/>
        </Sequence>
      </Repeat>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Wait">
    <Sequence>
      <Script code="door := ''; why := ''"/>
      <Parallel success_count="1">
        <Drive to="1"/>
        <Sequence>
          <Sleep msec="50"/>
          <CallService service_name="pace" type="std_srvs/srv/Trigger"/>
          <ForceSuccess>
            <WaitForMessage topic_name="{topic}" type="std_msgs/msg/String" message="{state}" until="data == 'open'"
                            timeout_ms="{timeout}" error="{why}" _onSuccess="door = state.data"/>
          </ForceSuccess>
        </Sequence>
      </Parallel>
      <Script code="text := why .. '/' .. door"/>
      <Note text="{text}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="WaitGuard">
    <Sequence>
      <Script code="text := 'not halted'"/>
      <ReactiveFallback>
        <ScriptCondition code="text == 'halted'"/>
        <ReactiveSequence>
          <WaitForMessage topic_name="guarded_door" type="std_msgs/msg/String"/>
          <Sleep msec="10000" _onHalted="text = 'halted'"/>
        </ReactiveSequence>
      </ReactiveFallback>
      <Note text="{text}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="RunSelf">
    <CallService service_name="~/run" type="std_srvs/srv/Trigger"/>
  </BehaviorTree>

  <BehaviorTree ID="Lights">
    <Sequence>
      <SetMessage type="std_msgs/msg/String" message="{data: green}" output="{colour}"/>
      <Publish topic_name="lights" type="std_msgs/msg/String" message="{colour}"/>
      <Publish topic_name="lights" type="std_msgs/msg/String" message="{data: red}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="HalveSpeed">
    <Sequence>
      <Script code="why := ''"/>
      <ForceSuccess>
        <Sequence>
          <GetParameter node_name="source" parameter_name="speed" value="{speed}" error="{why}"/>
          <Script code="speed /= 2"/>
          <SetParameter node_name="target" parameter_name="speed" value="{speed}" error="{why}"/>
        </Sequence>
      </ForceSuccess>
      <Note text="{why}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="BadValue" _cleanup="Stow">
    <Sequence>
      <Script code="to := 'far'"/>
      <SendGoal action_name="drive" type="test_msgs/action/Fibonacci" goal="{order: {to}}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="MissingInput" _cleanup="Stow">
    <SendGoal action_name="drive" type="test_msgs/action/Fibonacci" goal="{order: {nowhere}}"/>
  </BehaviorTree>
</root>

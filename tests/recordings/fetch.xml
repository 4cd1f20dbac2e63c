<root BTCPP_format="4" main_tree_to_execute="Fetch">
  <BehaviorTree ID="Fetch">
    <Sequence>
      <Script code="room := 'store'"/>
      <ReactiveSequence>
        <ScriptCondition name="battery_ok" code="n == 0"/>
        <Sleep name="drive" msec="100"/>
      </ReactiveSequence>
      <SubTree ID="Enter" door="{room}"/>
    </Sequence>
  </BehaviorTree>
  <BehaviorTree ID="Enter">
    <Fallback>
      <ScriptCondition name="is_open" code="door == 'hall'"/>
      <Sequence>
        <Script code="force := 2.5"/>
        <Timeout msec="30">
          <Sleep name="push" msec="500"/>
        </Timeout>
      </Sequence>
    </Fallback>
  </BehaviorTree>
</root>

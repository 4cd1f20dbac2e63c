<!-- Each node type that has state is in the middle of its work from 0.3 s to 0.9 s. version_1.redb.lz4 was saved then. -->
<root BTCPP_format="4" main_tree_to_execute="Main">
  <BehaviorTree ID="Main" _durable="true">
    <Sequence>
      <Script code="sum := 0; count := 0; unknown := false; key := 'made'; index := 0; seen := 1; e := '';
                    place := pose(1, 2, 0); many := range(200)"/>
      <SetBlackboard output_key="{key}" value="7"/>
      <ParallelAll max_failures="20">
        <Sequence><Add n="1"/><Wait/><Add n="2"/></Sequence>
        <Fallback><Inverter><Add n="3"/></Inverter><Wait/></Fallback>
        <SequenceWithMemory><Add n="5"/><Wait/></SequenceWithMemory>
        <IfThenElse><Add n="7"/><Wait/></IfThenElse>
        <Parallel success_count="2"><Add n="11"/><Wait/></Parallel>
        <TryCatch><Inverter><Add n="13"/></Inverter><Wait/></TryCatch>
        <RecoveryNode><Inverter><Add n="17"/></Inverter><Wait/></RecoveryNode>
        <RoundRobin><Inverter><Add n="19"/></Inverter><Wait/></RoundRobin>
        <PersistentSequence current_child_idx="{index}"><Add n="23"/><Wait/></PersistentSequence>
        <PipelineSequence><RateController hz="0.01"><Add n="29"/></RateController><Wait/></PipelineSequence>
        <Switch2 variable="{key}" case_1="made" case_2="other"><Wait/><Add n="31"/><Add n="37"/></Switch2>
        <Repeat num_cycles="3"><Sequence><Add n="41"/><Sleep msec="250"/></Sequence></Repeat>
        <ForEach items="[43, 47, 53]" item="{item}"><Sequence><Add n="{item}"/><Sleep msec="250"/></Sequence></ForEach>
        <LoopInt queue="59;61;67" value="{value}"><Sequence><Add n="{value}"/><Sleep msec="250"/></Sequence></LoopInt>
        <ReactiveSequence><RunOnce><Add n="71"/></RunOnce><Wait/></ReactiveSequence>
        <Precondition if="!isset(begun)"><Sequence><Script code="begun := true"/><Wait/></Sequence></Precondition>
        <Timeout msec="950"><Sequence><Sleep msec="1500"/><Add n="73"/></Sequence></Timeout>
        <Delay delay_msec="900"><Add n="79"/></Delay>
        <SkipUnlessUpdated entry="seen"><Wait/></SkipUnlessUpdated>
        <ReactiveSequence>
          <ForceSuccess><WasEntryUpdated entry="seen" _onSuccess="sum += 83"/></ForceSuccess>
          <Wait/>
        </ReactiveSequence>
        <Repeat num_cycles="2">
          <Sequence><ForceSuccess><HasChanged value="{level}" _onSuccess="sum += 89"/></ForceSuccess><Wait/><Script code="level := 1"/></Sequence>
        </Repeat>
        <SubTree ID="Failing" _cleanup="Wait"/>
        <Timeout msec="1200">
          <SendGoal action_name="endless" type="t/action/A" goal="{order: {order}, n: 0}" error="{e}"/>
        </Timeout>
      </ParallelAll>
      <Script code="code := 'sum += made + place.position.y + len(many); count += 1; $count += 1'"/>
      <Script code="{code}"/>
    </Sequence>
  </BehaviorTree>
  <BehaviorTree ID="Add"><Script code="@sum += n"/></BehaviorTree>
  <BehaviorTree ID="Wait"><Sequence><Sleep msec="1000"/><Add n="1000"/></Sequence></BehaviorTree>
  <BehaviorTree ID="Failing"><Inverter><Add n="97"/></Inverter></BehaviorTree>
</root>

<root BTCPP_format="4">
  <BehaviorTree ID="Pick">
    <Sequence>
      <Liftable mass="{mass}"/>
      <Grip/>
      <Settle ticks="5"/>
    </Sequence>
  </BehaviorTree>
  <TreeNodesModel>
    <SubTree ID="Pick">
      <input_port name="mass" default="1">The mass of the part, in kilograms</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

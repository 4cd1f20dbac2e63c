<!-- A stand-in for Nav2's default tree, with the same structure. -->
<root BTCPP_format="4"><BehaviorTree ID="MainTree">
  <RecoveryNode number_of_retries="6">
    <PipelineSequence>
      <ControllerSelector selected_controller="{selected_controller}" default_controller="FollowPath"/>
      <PlannerSelector selected_planner="{selected_planner}" default_planner="GridBased"/>
      <RateController hz="1.0">
        <RecoveryNode number_of_retries="1">
          <ComputePathToPose goal="{goal}" path="{path}" planner_id="{selected_planner}" error_code_id="{compute_path_error_code}"/>
          <Sequence>
            <WouldAPlannerRecoveryHelp error_code="{compute_path_error_code}"/>
            <ClearEntireCostmap service_name="global_costmap/clear_entirely_global_costmap"/>
          </Sequence>
        </RecoveryNode>
      </RateController>
      <RecoveryNode number_of_retries="1">
        <FollowPath path="{path}" controller_id="{selected_controller}" error_code_id="{follow_path_error_code}"/>
        <Sequence>
          <WouldAControllerRecoveryHelp error_code="{follow_path_error_code}"/>
          <ClearEntireCostmap service_name="local_costmap/clear_entirely_local_costmap"/>
        </Sequence>
      </RecoveryNode>
    </PipelineSequence>
    <Sequence>
      <Fallback>
        <WouldAControllerRecoveryHelp error_code="{follow_path_error_code}"/>
        <WouldAPlannerRecoveryHelp error_code="{compute_path_error_code}"/>
      </Fallback>
      <ReactiveFallback>
        <GoalUpdated/>
        <RoundRobin>
          <Sequence>
            <ClearEntireCostmap service_name="local_costmap/clear_entirely_local_costmap"/>
            <ClearEntireCostmap service_name="global_costmap/clear_entirely_global_costmap"/>
          </Sequence>
          <Spin spin_dist="1.57" error_code_id="{spin_error_code}"/>
          <Wait wait_duration="5.0"/>
          <BackUp backup_dist="0.30" backup_speed="0.15" error_code_id="{backup_code_id}"/>
        </RoundRobin>
      </ReactiveFallback>
    </Sequence>
  </RecoveryNode>
</BehaviorTree></root>

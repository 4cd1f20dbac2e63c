<?xml version="1.0"?>
<!-- Trees that use every tag of trees/nav2. -->
<root BTCPP_format="4">
  <BehaviorTree ID="MainTree">
    <RecoveryNode number_of_retries="2">
      <PipelineSequence>
        <RateController hz="0.1">
          <ForceSuccess>
            <ComputePathToPose goal="{goal}" path="{path}" error_code_id="{compute_path_error_code}"/>
          </ForceSuccess>
        </RateController>
        <FollowPath path="{path}" error_code_id="{follow_path_error_code}"/>
      </PipelineSequence>
      <Sequence>
        <WouldAControllerRecoveryHelp error_code="{follow_path_error_code}"/>
        <Spin/>
      </Sequence>
    </RecoveryNode>
  </BehaviorTree>

  <BehaviorTree ID="Recover">
    <Sequence>
      <ClearEntireCostmap service_name="clear"/>
      <BackUp/>
      <Wait wait_duration="-2"/>
      <Spin spin_dist="3" is_recovery="false" server_name="turn" error_code_id="{code}"/>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="Plan">
    <Sequence>
      <ComputePathToPose goal="{goal}" start="{goal}" planner_id="Grid"/>
      <ComputePathToPose goal="{goal}" start="{goal}" use_start="false"/>
      <NavigateToPose goal="{goal}" error_code_id="{code}"/>
    </Sequence>
  </BehaviorTree>

  <!-- As an editor saves it, with every port. The second Spin is halted. -->
  <BehaviorTree ID="Blanks">
    <Sequence>
      <ComputePathToPose goal="{goal}" start="" use_start="" planner_id="" path="" server_name="" server_timeout=""/>
      <RetryUntilSuccessful num_attempts="2">
        <Timeout msec="1000">
          <Spin spin_dist="" time_allowance="" is_recovery="" error_code_id="{code}" server_name=""/>
        </Timeout>
      </RetryUntilSuccessful>
    </Sequence>
  </BehaviorTree>

  <BehaviorTree ID="TurnOnce">
    <Spin on_pause="fail"/>
  </BehaviorTree>

  <BehaviorTree ID="Select">
    <Sequence>
      <ControllerSelector default_controller="Usual" selected_controller="{controller}"/>
      <PlannerSelector selected_planner="{planner}"/>
    </Sequence>
  </BehaviorTree>

  <!-- Lists the codes up to 599 for which each condition holds. The first round has no code. -->
  <BehaviorTree ID="Codes">
    <Sequence>
      <Script code="controller := ''; planner := ''; smoother := ''"/>
      <Repeat num_cycles="600">
        <ForceSuccess _post="code := isset(code) ? code + 1 : 0">
          <Fallback>
            <WouldAControllerRecoveryHelp error_code="{code}" _onSuccess="controller += ' ' .. str(code)"/>
            <WouldAPlannerRecoveryHelp error_code="{code}" _onSuccess="planner += ' ' .. str(code)"/>
            <WouldASmootherRecoveryHelp error_code="{code}" _onSuccess="smoother += ' ' .. str(code)"/>
          </Fallback>
        </ForceSuccess>
      </Repeat>
    </Sequence>
  </BehaviorTree>

  <!-- `goal` changes in round 2, `goals` in round 4, and both in round 6. -->
  <BehaviorTree ID="Updates">
    <Sequence>
      <Script code="turn := 0; seen := ''; goal := 0"/>
      <Repeat num_cycles="8">
        <Sequence>
          <Script code="turn += 1"/>
          <Script code="goal := turn" _skipIf="turn != 2 &amp;&amp; turn != 6"/>
          <Script code="goals := turn" _skipIf="turn != 4 &amp;&amp; turn != 6"/>
          <ForceSuccess><GoalUpdated _onSuccess="seen += ' ' .. str(turn)"/></ForceSuccess>
        </Sequence>
      </Repeat>
    </Sequence>
  </BehaviorTree>
</root>

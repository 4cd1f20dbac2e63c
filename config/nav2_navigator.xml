<?xml version="1.0"?>
<!-- Adapts a Nav2 tree, whose ID is MainTree, to nav2_msgs/action/NavigateToPose, with no TF. See docs/nav2.md. -->
<root BTCPP_format="4">
  <BehaviorTree ID="ServeNavigateToPose">
    <Sequence>
      <Script code="started := now(); number_recoveries := 0;
                    follow_path_error_code := 0; follow_path_error := '';
                    compute_path_error_code := 0; compute_path_error := ''"/>
      <!-- Reactive, because a new goal replaces `request` during the run. -->
      <ReactiveSequence>
        <ScriptCondition code="request.behavior_tree == ''"
                         _onFailure="response.error_msg := 'This server runs only the tree in its tree_paths. Leave behavior_tree empty.'"/>
        <Script code="feedback.navigation_time := max(0, floor((now() - started) * 10) / 10);
                      feedback.number_of_recoveries := min(number_recoveries, 32767)"/>
        <Script code="feedback.distance_remaining := follow_path_feedback.distance_to_goal"
                _skipIf="!isset(follow_path_feedback)"/>
        <!-- The lowest non-zero code is reported. Controller codes are lower than planner codes. -->
        <Fallback _post="response.error_code := follow_path_error_code != 0 ? follow_path_error_code : compute_path_error_code">
          <SubTree ID="MainTree" _autoremap="true" goal="{request.pose}"/>
          <!-- The last leaf to fail is usually a Would...Help condition, which hides the cause. -->
          <Sequence _skipIf="compute_path_error == '' &amp;&amp; follow_path_error == ''">
            <Script code="why := 'Planner: ' .. (compute_path_error == '' ? 'no error' : compute_path_error)
                              .. '. Controller: ' .. (follow_path_error == '' ? 'no error' : follow_path_error) .. '.';
                          response.error_msg := why"/>
            <Log level="warn" message="{why}"/>
            <AlwaysFailure name="the planner or the controller failed"/>
          </Sequence>
        </Fallback>
      </ReactiveSequence>
    </Sequence>
  </BehaviorTree>

  <TreeNodesModel>
    <SubTree ID="ServeNavigateToPose">
      <input_port name="request">The goal, which the endpoint sets</input_port>
    </SubTree>
  </TreeNodesModel>
</root>

# The tags that read a topic.
- name: no default, the default, a choice, an empty choice and another topic
  for:
    PlannerSelector: {kind: planner}
    ControllerSelector: {kind: controller}
    SmootherSelector: {kind: smoother}
    GoalCheckerSelector: {kind: goal_checker}
    ProgressCheckerSelector: {kind: progress_checker}
  tree: |
    <Check><$tag selected_$kind="{my_id}"/></Check>
    <Pipeline>
      <Sequence>
        <$tag default_$kind="Usual" selected_$kind="{my_id}"/>
        <$tag default_$kind="Other" selected_$kind="{my_other}" topic_name="other_$kind"/>
      </Sequence>
      <ShowText text="{my_id}"/>
      <Publish topic="${kind}_selector" type="String" message="data: Chosen"/><ShowText text="{my_id}"/>
      <Publish topic="other_$kind" type="String" message="data: Second"/><ShowText text="{my_other}"/>
      <Publish topic="${kind}_selector" type="String" message="data: ''"/><ShowText text="{my_id}"/>
    </Pipeline>
  expect: {trace: F}

- tag: IsBatteryLow
  name: the percentage, at its limit
  tree: |
    <Watch><IsBatteryLow min_battery="0.5"/>
      <Settle/><Publish topic="/battery_status" type="BatteryState" message="percentage: 0.51"/><Mark text="1"/>
      <Publish topic="/battery_status" type="BatteryState" message="{percentage: 0.5, voltage: 24}"/><Mark text="2"/>
      <Publish topic="/battery_status" type="BatteryState" message="percentage: 1"/><Mark text="3"/>
      <Publish topic="/battery_status" type="BatteryState" message="percentage: 0"/>
    </Watch>
  expect: {trace: 1S23S}

- tag: IsBatteryLow
  name: the voltage, on another topic
  tree: |
    <Watch><IsBatteryLow min_battery="5" is_voltage="true" battery_topic="voltage"/>
      <Settle/><Publish topic="voltage" type="BatteryState" message="voltage: 10"/><Mark text="1"/>
      <Publish topic="voltage" type="BatteryState" message="{voltage: 4.9, percentage: 80}"/>
    </Watch>
  expect: {trace: 1S}

- tag: IsBatteryLow
  name: the default limit is 0
  tree: |
    <Watch><IsBatteryLow battery_topic="empty_battery"/>
      <Settle/><Publish topic="empty_battery" type="BatteryState" message="percentage: 0.01"/><Mark text="1"/>
      <Publish topic="empty_battery" type="BatteryState" message="percentage: 0"/>
    </Watch>
  expect: {trace: 1S}

- name: with no publisher
  for: {IsBatteryLow: {ports: min_battery='0.5'}, IsBatteryCharging: {ports: ''}}
  tree: |
    <Check><$tag $ports battery_topic="silent"/></Check>
  expect: {trace: F}

- tag: IsBatteryCharging
  name: only CHARGING counts
  tree: |
    <Watch><IsBatteryCharging/>
      <Publish topic="/battery_status" type="BatteryState" message="power_supply_status: 2"/>
      <Publish topic="/battery_status" type="BatteryState" message="power_supply_status: 4"/><Mark text="1"/>
      <Publish topic="/battery_status" type="BatteryState" message="power_supply_status: 1"/>
    </Watch>
  expect: {trace: 1S}

- tag: IsStuck
  name: only hard braking counts
  tree: |
    <Watch><IsStuck/><Robot speed="0.2"/><Robot speed="0"/><Robot speed="50"/><Mark text="1"/><Robot speed="0"/></Watch>
  expect: {trace: 1S}

- tag: GoalUpdater
  name: no update, an older one, one of the same time, and a newer one
  tree: |
    <GoalUpdater input_goal="10000000000;map;1;0;0;0;0;0;1" output_goal="{my_goal}"><Sequence>
      <ShowPose pose="{my_goal}"/>
      <Publish topic="goal_update" type="PoseStamped" message="header: {stamp: {sec: 9}}"/><ShowPose pose="{my_goal}"/>
      <Publish topic="goal_update" type="PoseStamped" message="header: {stamp: {sec: 10}}"/><ShowPose pose="{my_goal}"/>
      <Publish topic="goal_update" type="PoseStamped" message="{header: {stamp: {sec: 10, nanosec: 1}, frame_id: odom}, pose: {position: {x: 7}}}"/>
      <ShowPose pose="{my_goal}"/>
    </Sequence></GoalUpdater>
    <Check><GoalUpdater input_goal="{goal}" output_goal="{my_goal}"><AlwaysFailure/></GoalUpdater></Check>
  expect: {trace: F}

# The control nodes and decorators.
- tag: PipelineSequence
  name: earlier children run again, and a failure halts the later ones
  tree: |
    <Script code="my_is_ok := true"/>
    <During>
      <Sequence><Check><PipelineSequence><ScriptCondition code="my_is_ok"/><Spin/></PipelineSequence></Check><Forever/></Sequence>
      <Settle/><Mark text="1"/><Script code="my_is_ok := false"/><Settle/>
    </During>
  replies: {spin: [{end: hold}]}
  expect: {trace: 1F}

- tag: PipelineSequence
  name: an earlier child that runs again does not stop a later one, and is halted at the end
  tree: <PipelineSequence><Sequence><Spin/></Sequence><Sequence><Settle/><Mark text="1"/></Sequence></PipelineSequence>
  replies: {spin: [{}, {end: hold}]}
  expect: {trace: '1', recoveries: 2}

- tag: PipelineSequence
  name: skipped children
  tree: |
    <Check><PipelineSequence><AlwaysFailure _skipIf="true"/><Mark text="a"/></PipelineSequence></Check>
    <Fallback><PipelineSequence><AlwaysSuccess _skipIf="true"/></PipelineSequence><Mark text="b"/></Fallback>
  expect: {trace: aSb}

- tag: RecoveryNode
  name: the number of retries, and a recovery that fails
  tree: |
    <CheckEach port="number_of_retries" values="0 3">
      <RecoveryNode><ForceFailure><Mark text="a"/></ForceFailure><Mark text="r"/></RecoveryNode>
    </CheckEach>
    <Check><RecoveryNode><ForceFailure><Mark text="a"/></ForceFailure><Mark text="r"/></RecoveryNode></Check>
    <Check><RecoveryNode><ForceFailure><Mark text="a"/></ForceFailure><AlwaysFailure/></RecoveryNode></Check>
    <Check><RecoveryNode><AlwaysFailure/><AlwaysSuccess _skipIf="true"/></RecoveryNode></Check>
    <Fallback><RecoveryNode><AlwaysSuccess _skipIf="true"/><Mark text="r"/></RecoveryNode><Mark text="b"/></Fallback>
  expect: {trace: aFarararaFaraFaFFb}

- tag: RecoveryNode
  name: the retries start over after a success
  tree: <Repeat num_cycles="2"><Check><RecoveryNode><BackUp/><Spin/></RecoveryNode></Check></Repeat>
  replies: {backup: [{end: abort}, {}, {end: abort}, {}]}
  expect: {trace: SS, recoveries: 6}

- tag: RoundRobin
  name: it goes on after the last success, and wraps around
  tree: |
    <Repeat num_cycles="3">
      <Check><RoundRobin><Mark text="a"/><ForceFailure><Mark text="b"/></ForceFailure><Mark text="c"/></RoundRobin></Check>
    </Repeat>
  expect: {trace: aSbcSaS}

- tag: RoundRobin
  name: it starts over after all have failed, and after a halt
  tree: |
    <Repeat num_cycles="5">
      <Check><During><RoundRobin><Spin/><AlwaysSuccess _skipIf="true"/><BackUp/></RoundRobin><Sleep msec="1500"/></During></Check>
    </Repeat>
  replies: {spin: [{}, {end: abort}, {}], backup: [{end: abort}, {end: hold}]}
  expect: {trace: SFSSS}

- tag: RateController
  name: a goal below it is sent again
  tree: <Pipeline><RateController hz="0.5"><Spin/></RateController><Sleep msec="3000"/></Pipeline>
  expect: {recoveries: 2}

- tag: RateController
  name: the child runs at once, and then after each period
  tree: |
    <Pipeline><RateController hz="0.5"><Mark text="a"/></RateController>
      <Sleep msec="1000"/><Mark text="1"/><Sleep msec="2000"/><Mark text="2"/>
    </Pipeline>
  expect: {trace: a1a2}

- name: a reset starts it over, and the child's status is passed on
  for:
    RateController: {}
    DistanceController: {}
    SpeedController: {}
    GoalUpdatedController: {}
    SingleTrigger: {}
  tree: <Repeat num_cycles="3"><Check><$tag><Spin/></$tag></Check></Repeat>
  replies: {spin: [{}, {end: abort}, {}]}
  expect: {trace: SFS, recoveries: 3}

- tag: SingleTrigger
  name: it fails at its second tick
  tree: <Check><Pipeline><SingleTrigger><Mark text="a"/></SingleTrigger><Sleep msec="5000"/></Pipeline></Check>
  expect: {trace: aF}

- tag: DistanceController
  name: the default, from the last success, in the plane
  tree: |
    <Pipeline><DistanceController><Mark text="a"/></DistanceController>
      <Robot at="0.9"/><Mark text="1"/><Robot at="1"/><Mark text="2"/><Robot at="1.5,0,0,3"/><Mark text="3"/><Robot at="1,1.1"/>
    </Pipeline>
  expect: {trace: a1a23a}

- tag: DistanceController
  name: every port, a child that goes on when the robot comes back, and an unknown frame
  tree: |
    <Pipeline><DistanceController distance="1.5" global_frame="odom" robot_base_frame="arm"><Spin/></DistanceController>
      <Robot at="0,0,1.5"/><Robot at="0,0,3"/><Robot/><BackUp/>
    </Pipeline>
    <Check><DistanceController robot_base_frame="nowhere"><Mark text="a"/></DistanceController></Check>
  replies: {spin: [{}, {end: hold}]}
  expect: {trace: F, recoveries: 3}

- name: a new goal runs the child at once
  for: {GoalUpdatedController: {ports: ''}, SpeedController: {ports: min_rate='0.01' max_rate='0.02'}}
  tree: |
    <RemovePassedGoals input_goals="poses(1 2)" output_goals="{goals}"/>
    <Pipeline><$tag $ports><Mark text="a"/></$tag>
      <Settle/><Mark text="1"/><SetPose to="3" entry="{goal}"/>
      <Settle/><Mark text="2"/><SetPose to="3" entry="{goal}"/>
      <Settle/><Mark text="3"/><RemovePassedGoals input_goals="poses(1 3)" output_goals="{goals}"/><Settle/>
    </Pipeline>
  expect: {trace: a1a23a}

- tag: GoalUpdatedController
  name: a goal that changes while the child runs is not missed
  tree: |
    <Pipeline>
      <GoalUpdatedController><Sequence><Mark text="a"/><SetPose to="3" entry="{goal}"/><Sleep msec="200"/></Sequence></GoalUpdatedController>
      <Settle/>
    </Pipeline>
  nav2: {trace: a}
  ours: {trace: aa}

- tag: SpeedController
  name: a standing robot has the lowest rate, after the first period
  tree: |
    <Pipeline><SpeedController><Mark text="a"/></SpeedController><Sleep msec="500"/><Mark text="1"/><Sleep msec="3000"/></Pipeline>
  expect: {trace: a1a}

- tag: SpeedController
  name: the rate follows the speed
  tree: |
    <Robot speed="-1.5"/>
    <Pipeline><SpeedController min_rate="0.25" max_rate="1.25" min_speed="1" max_speed="3"><Mark text="a"/></SpeedController>
      <Sleep msec="2200"/><Mark text="1"/><Sleep msec="1500"/>
    </Pipeline>
  expect: {trace: aa1a}

- tag: SpeedController
  name: a min_rate above max_rate wins
  tree: |
    <Pipeline><SpeedController min_rate="0.5" max_rate="0.4"><Mark text="a"/></SpeedController><Sleep msec="3500"/></Pipeline>
  expect: {trace: aa}

- tag: PathLongerOnApproach
  name: only a much longer path to the same goal, close to it, runs the child
  tree: |
    <SetPath to="0 2" entry="{my_path}"/>
    <Pipeline><PathLongerOnApproach path="{my_path}"><Mark text="a"/></PathLongerOnApproach>
      <Detour from="0 2" to="0 -1 2"/><Mark text="1"/>
      <Detour from="0 2" to="0 -1.1 2"/><Mark text="2"/>
      <Detour from="-1 2" to="0 -9 2"/><Mark text="3"/>
      <Detour from="0 2" to="0 -9 2,0,1"/><Mark text="4"/>
      <Detour from="0 2" to="-9 2"/><Mark text="5"/>
      <Detour from="0 2" to="0 1,0,0,9 2"/>
    </Pipeline>
  expect: {trace: 1a2345}

- tag: PathLongerOnApproach
  name: every port, and a child that fails
  tree: |
    <SetPath to="0 4" entry="{my_path}"/>
    <Check><Pipeline><PathLongerOnApproach path="{my_path}" prox_len="5" length_factor="1.2"><AlwaysFailure/></PathLongerOnApproach>
      <Detour from="0 4" to="0 -0.5 4"/>
    </Pipeline></Check>
  expect: {trace: F}

- tag: PathLongerOnApproach
  name: the child is halted when the path is short again
  tree: |
    <SetPath to="0 2" entry="{my_path}"/>
    <Pipeline><PathLongerOnApproach path="{my_path}"><Wait/></PathLongerOnApproach>
      <Detour from="0 2" to="0 -5 2"/><Settle/><SetPath to="0 2" entry="{my_path}"/><Settle/><Spin/>
    </Pipeline>
  replies: {wait: [{end: hold}]}
  nav2: {calls: [wait time=1;0, spin target_yaw=1.57 time_allowance=10;0, cancel wait]}
  ours: {calls: [wait time=1;0, cancel wait, spin target_yaw=1.57 time_allowance=10;0]}

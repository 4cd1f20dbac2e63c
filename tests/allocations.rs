//! A tick allocates nothing of its own.

use std::sync::Arc;

use bt_executor::value::{Array, Field, Length, Record, RecordType, Type};
use bt_executor::{Builder, Job, Library, Outcome, Registry, Status, ThreadedAction, Value};

const TREE: &str = r#"<root BTCPP_format="4" main_tree_to_execute="Main">
  <BehaviorTree ID="Main">
    <Parallel>
      <Waits/>
      <KeepRunningUntilFailure>
        <ReactiveSequence _while="n >= 0">
          <Script code="n += 1; half := pose.x > 0 ? n / 2 : 0; same := word"/>
          <ScriptCondition code="all(sizes, s => s > 0) &amp;&amp; contains(sizes, max_by(sizes, s => s))"/>
          <Fallback><ScriptCondition code="word == 'other'"/><Add in="{n}" out="{m}"/></Fallback>
          <Switch2 variable="{word}" case_1="a" case_2="b"><AlwaysFailure/><Sub x="{m}"/><AlwaysFailure/></Switch2>
          <Timeout msec="1000"><Inverter><Sleep msec="0" _failureIf="true" _post="k := n"/></Inverter></Timeout>
          <ForceSuccess><TryCatch><AlwaysFailure/><SetBlackboard output_key="copy" value="{pose}"/></TryCatch></ForceSuccess>
          <ForEach items="[1, 2, 3]" item="{each}" index="{at}"><AlwaysSuccess _skipIf="each != 3"/></ForEach>
          <ForceSuccess><RoundRobin><AlwaysFailure/><AlwaysSuccess _skipIf="rooms[door] == 1"/></RoundRobin></ForceSuccess>
          <Parallel success_count="1"><Sleep msec="5000" _onHalted="k := 0"/><AlwaysSuccess/></Parallel>
        </ReactiveSequence>
      </KeepRunningUntilFailure>
    </Parallel>
  </BehaviorTree>
  <BehaviorTree ID="Sub"><ScriptCondition code="x > 0 &amp;&amp; isset(x)"/></BehaviorTree>
</root>"#;

struct Waits;

impl ThreadedAction for Waits {
    fn run(&self, job: &mut Job) -> Outcome {
        Ok(job.wait_until(None, || None)?)
    }
}

#[test]
fn a_warm_tick_allocates_nothing() {
    let mut registry = Registry::new();
    registry.threaded("Waits", |_| Ok(Waits));
    registry.action("Add", |ports| {
        let (input, output) = (ports.input::<f64>("in"), ports.output::<f64>("out"));
        move |board| board.set(&output, board.get(&input)? + 1.0).map(|()| Status::Success)
    });
    let library = Library::from_text("busy.xml", TREE);
    let mut tree = Builder::new(&registry, &library).build(&library.main_tree().unwrap()).unwrap();
    let board = tree.blackboard_mut();
    board.set("n", 0).and(board.set("word", "b")).and(board.set("pose.x", 1.5)).unwrap();
    board.set("sizes", Array::U8(vec![1, 2])).unwrap();
    board.set("rooms.101", 1).and(board.set("door", 101)).unwrap();

    let mut tick = || assert_eq!(tree.tick().unwrap(), Status::Running);
    assert!(allocation_counter::measure(&mut tick).count_total > 0, "starting a thread allocates");
    assert_eq!(allocation_counter::measure(|| (0..100).for_each(|_| tick())).count_total, 0);
    assert_eq!(tree.blackboard().get("n"), Some(101.into()));
}

#[test]
fn large_values_pass_through_ports_scripts_and_messages_without_a_copy() {
    let library = Library::from_text(
        "large.xml",
        r#"<root BTCPP_format="4" main_tree_to_execute="Main">
          <BehaviorTree ID="Main">
            <Sequence><Pass big="{result.path}" out="{path}"/><Pass big="{image}" out="{picture}"/></Sequence>
          </BehaviorTree>
          <BehaviorTree ID="Pass">
            <Sequence>
              <SetBlackboard output_key="kept" value="{big}"/>
              <ForEach items="[{inner: {kept}}]" item="{wrapped}"><Script code="out := wrapped.inner"/></ForEach>
            </Sequence>
          </BehaviorTree>
        </root>"#,
    );
    let path = Value::from((0..5000).map(|x| Record::map([("x", x.into())]).into()).collect::<Vec<_>>());
    let image = Value::from(Array::U8(vec![7; 1 << 20]));
    let mut tree = Builder::new(&Registry::new(), &library).build(&library.main_tree().unwrap()).unwrap();
    let board = tree.blackboard_mut();
    board.set("result.path", path.clone()).and(board.set("image", image.clone())).unwrap();

    let allocated = allocation_counter::measure(|| assert_eq!(tree.tick().unwrap(), Status::Success));
    assert!(allocated.bytes_total < 2000, "{allocated:?}");
    assert!(tree.blackboard().get("path") == Some(path) && tree.blackboard().get("picture") == Some(image));
}

/// A message with a list of messages, as a `Path` has.
fn empty_path() -> Value {
    let message =
        |name: &str, fields| Arc::new(RecordType { name: name.into(), fields, ..RecordType::default() });
    let field = |name: &str, ty, default| Field { name: name.into(), ty, default };
    let pose = Type::Record(message("Pose", vec![field("x", Type::Any, 0.into())]));
    let poses = field("poses", Type::List(pose.into(), Length::Any), Vec::new().into());
    message("Path", vec![field("stamp", Type::Any, 0.into()), poses]).defaults().into()
}

#[test]
fn appending_in_a_loop_is_linear_even_while_recording() {
    for (code, list) in [
        ("xs := append(xs, n)", "xs"),
        ("xs = concat(xs, [n])", "xs"),
        ("packed := append(packed, n)", "packed"),
        ("path.poses := append(path.poses, {x: n}); path.stamp := n", "path.poses"),
        ("rooms[room] := append(rooms[room], n)", "rooms.lab"),
    ] {
        for (is_recorded, loops_in_one_tick) in [(false, false), (false, true), (true, false), (true, true)] {
            let bytes = |count: usize| {
                let (cycles, ticks) = if loops_in_one_tick { (count, 1) } else { (1, count) };
                let xml = format!(
                    r#"<root BTCPP_format="4"><BehaviorTree ID="Main">
                         <Repeat num_cycles="{cycles}"><Script code="n += 1; {code}"/></Repeat>
                       </BehaviorTree></root>"#
                );
                let library = Library::from_text("append.xml", &xml);
                let mut tree =
                    Builder::new(&Registry::new(), &library).build(&library.main_tree().unwrap()).unwrap();
                let board = tree.blackboard_mut();
                board.set("n", 0).and(board.set("room", "lab")).and(board.set("path", empty_path())).unwrap();
                board.set("xs", Vec::new()).and(board.set("rooms.lab", Vec::new())).unwrap();
                board.set("packed", Array::F64(Vec::new())).unwrap();
                tree.record(is_recorded);
                let run = || (0..ticks).for_each(|_| while tree.tick().unwrap() == Status::Running {});
                let allocated = allocation_counter::measure(run);
                assert_eq!(tree.blackboard().get(list).unwrap().list_len(), Some(count));
                allocated.bytes_total
            };
            let (few, many) = (bytes(1024), bytes(4096));
            assert!(many < 6 * few, "{code}, recorded: {is_recorded}: {few} and {many} bytes");
        }
    }
}

#[test]
fn keys_that_are_set_and_unset_under_run_time_names_are_freed() {
    for prefix in ["job_", "@a_name_that_is_too_long_to_be_stored_inline_", "map.job_", "unprovided.a.job_"] {
        let xml = format!(
            r#"<root BTCPP_format="4"><BehaviorTree ID="Main"><Sequence>
                 <Script code="n += 1; key := '{prefix}' .. str(n); code := key + ' := 1'; other := key + '_never_set'"/>
                 <SetBlackboard output_key="{{key}}" value="1"/><UnsetBlackboard key="{{key}}"/>
                 <Script code="{{code}}"/><UnsetBlackboard key="{{key}}"/><UnsetBlackboard key="{{other}}"/>
               </Sequence></BehaviorTree></root>"#
        );
        let library = Library::from_text("keys.xml", &xml);
        let mut tree = Builder::new(&Registry::new(), &library).build(&library.main_tree().unwrap()).unwrap();
        tree.blackboard_mut().set("n", 0).and(tree.blackboard_mut().set("map.kept", 1)).unwrap();
        let mut ticks = |count| (0..count).for_each(|_| assert_eq!(tree.tick().unwrap(), Status::Success));
        ticks(100);
        let kept = allocation_counter::measure(|| ticks(5000)).bytes_current;
        assert!(kept < 5000, "{prefix}: {kept} bytes");
    }
}

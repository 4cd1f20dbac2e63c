//! From the tick thread to a sink.

use std::sync::Arc;

use crate::engine::runner::{Observer, RunResult};
use crate::model::value::Value;
use crate::model::value::{Array, Record};
use crate::monitor::{NodeMark, StreamRecord};
use serde_json::json;

use super::fixture::{COUNTER, Fixture, NullSink, WITH_CLEANUP, file, log_output, spy, wait_until};

#[test]
fn a_stalled_sink_loses_counted_events_and_then_receives_the_full_state() {
    let (sink, seen) = spy(NullSink);
    let stall = seen.gate.lock();
    let mut fixture = Fixture::start(&file(COUNTER), sink);
    fixture.ticks(5000);
    drop(stall);
    // No tick is needed, so this also holds for a run that was paused meanwhile.
    let now = wait_until(|| {
        fixture.producer.woken(&mut fixture.tree);
        seen.now.lock().clone().filter(|now| now.state.lost > 0)
    });
    assert_eq!((&now.state.entries[&0]["n"], now.state.marks[0]), (&json!(5000), NodeMark::Running));

    let records = seen.records.lock().clone();
    let count = |record: &StreamRecord| {
        if let StreamRecord::Step(step) = record { step.changes.len() as u64 } else { 0 }
    };
    // The root starts, and then each tick has a write, a success and a reset.
    assert_eq!(records.iter().map(count).sum::<u64>() + now.state.lost, 1 + 3 * 5000);
    assert!(log_output(records).contains(&format!("lost     {} events", now.state.lost)));
}

#[test]
fn a_stalled_sink_keeps_only_a_few_images_alive() {
    let (sink, seen) = spy(NullSink);
    let stall = seen.gate.lock();
    let mut fixture = Fixture::start(&file(COUNTER), sink);
    let mut images = Vec::new();
    for _ in 0..100 {
        let pixels = Arc::new(Array::U8(vec![0; 16 << 20]));
        images.push(Arc::downgrade(&pixels));
        fixture.tree.blackboard_mut().set("image", Record::map([("data", Value::Array(pixels))])).unwrap();
        fixture.tick();
    }
    assert!(images.iter().filter(|image| image.strong_count() > 0).count() <= 10);
    drop(stall);
    fixture.end(RunResult::Halted);
    let image = &seen.wait_for_end().state.entries[&0]["image"];
    assert_eq!(*image, json!({"data": [0, 0, 0, "… 16777216 items in all"]}));
}

#[test]
fn one_image_that_is_written_on_every_tick_loses_nothing() {
    let (sink, seen) = spy(NullSink);
    let stall = seen.gate.lock();
    let mut fixture = Fixture::start(&file(COUNTER), sink);
    let image = Value::from(Array::U8(vec![0; 16 << 20]));
    for _ in 0..100 {
        fixture.tree.blackboard_mut().set("image", image.clone()).unwrap();
        fixture.tick();
    }
    drop(stall);
    fixture.end(RunResult::Halted);
    assert_eq!(seen.wait_for_end().state.lost, 0);
}

#[test]
fn any_value_has_a_short_summary() {
    let (sink, seen) = spy(NullSink);
    let mut fixture = Fixture::start(&file(COUNTER), sink);
    let wide = (0..60).fold(Value::from(1), |inner, _| vec![inner; 16].into());
    let values = [("wide", wide), ("text", "é".repeat(1 << 20).into()), ("nan", f64::NAN.into())];
    for (key, value) in values.into_iter().chain([("rust", Value::Opaque(Arc::new(7)))]) {
        fixture.tree.blackboard_mut().set(key, value).unwrap();
    }
    fixture.end(RunResult::Halted);
    let entries = &seen.wait_for_end().state.entries[&0];
    assert!(entries["wide"].to_string().len() < 5000);
    assert_eq!(entries["text"], "é".repeat(256) + "…");
    assert_eq!([&entries["nan"], &entries["rust"]], ["NaN", "a Rust value"]);
}

#[test]
fn a_warm_tick_that_is_recorded_allocates_nothing() {
    let (sink, seen) = spy(NullSink);
    let stall = seen.gate.lock();
    let body = r#"<KeepRunningUntilFailure><Fallback>
        <ScriptCondition code="n == -1"/><Timeout msec="0"><AlwaysFailure/></Timeout><Script code="n += 1; word := 'a'"/>
      </Fallback></KeepRunningUntilFailure>"#;
    let mut fixture = Fixture::start(&file(body), sink);
    fixture.ticks(200);
    drop(stall);
    let now = seen.wait_for(|now| now.state.entries[&0]["n"] == 200);
    assert!(!now.state.reasons.is_empty(), "the tree is meant to give a reason on each tick");
    assert_eq!(allocation_counter::measure(|| fixture.ticks(100)).count_total, 0);
    seen.wait_for(|now| now.state.entries[&0]["n"] == 300);
}

#[test]
fn the_causes_leave_out_failures_of_earlier_rounds() {
    let body = r#"<Repeat num_cycles="2"><Sequence>
        <Script code="n += 1"/>
        <IfThenElse>
          <Inverter><ScriptCondition name="handled" code="n == 0"/></Inverter>
          <Switch2 variable="{n}" case_1="1" case_2="2">
            <ForceSuccess><AlwaysFailure name="earlier"/></ForceSuccess>
            <Fallback><AlwaysFailure name="first"/><AlwaysFailure name="last"/></Fallback>
            <AlwaysSuccess/>
          </Switch2>
        </IfThenElse>
      </Sequence></Repeat>"#;
    let retried = r#"<RetryUntilSuccessful num_attempts="2"><Sequence>
        <Script code="n += 1"/><ScriptCondition name="earlier" code="n == 2" _skipIf="n == 2"/><AlwaysFailure name="last"/>
      </Sequence></RetryUntilSuccessful>"#;
    let names = |body: &str| {
        let (sink, seen) = spy(NullSink);
        let mut fixture = Fixture::start(&file(body), sink);
        fixture.fail();
        let now = seen.wait_for_end();
        now.causes().iter().map(|link| now.run.node(link.node).name.as_str()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names(body), "Repeat Sequence IfThenElse Switch2 Fallback first last");
    assert_eq!(names(retried), "RetryUntilSuccessful Sequence last");
}

#[test]
fn a_key_that_takes_over_a_freed_slot_is_shown_by_its_own_name() {
    let body = r#"<KeepRunningUntilFailure><Sequence>
        <Script code="n += 1; new := 'k' .. str(n); old := 'k' .. str(n - 1)"/>
        <SetBlackboard output_key="{new}" value="{n}"/><UnsetBlackboard key="{old}"/>
    </Sequence></KeepRunningUntilFailure>"#;
    let (sink, seen) = spy(NullSink);
    let mut fixture = Fixture::start(&file(body), sink);
    fixture.ticks(20);
    fixture.end(RunResult::Halted);
    let entries = json!({"0": {"n": 20, "new": "k20", "old": "k19", "k20": 20}});
    assert_eq!(json!(seen.wait_for_end().state.entries), entries);
}

#[test]
fn the_cleanup_of_a_subtree_is_named_in_the_log_and_is_in_a_full_state() {
    let (sink, seen) = spy(NullSink);
    let mut fixture = Fixture::start(WITH_CLEANUP, sink);
    fixture.ticks(3);
    assert_eq!(fixture.tree.statuses()[3], crate::Status::Running);
    fixture.ticks(20);
    fixture.end(RunResult::Halted);
    seen.wait_for_end();
    let output = log_output(seen.records.lock().clone());
    for line in ["SUCCESS      Sequence (cleanup Lower)\n", "{height} in Lift = 0\n"] {
        assert!(output.contains(line), "{output}");
    }
    assert!(!output.contains("AlwaysFailure (cleanup"), "{output}");
}

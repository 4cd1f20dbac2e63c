//! Nav2's pure-logic nodes.

use crate::rig::{Rig, ms, node};

#[test]
fn a_pipeline_ticks_earlier_children_again() {
    let ticks = ["a:R RUNNING", "a:S b:R RUNNING", "a:R b:R RUNNING", "a:R b:S a:halt SUCCESS"];
    Rig::new().expect(&node("PipelineSequence", "", &["RSRR", "RRS"]), &ticks);
    Rig::new()
        .expect(&node("PipelineSequence", "", &["SF", "R"]), &["a:S b:R RUNNING", "a:F b:halt FAILURE"]);
}

#[test]
fn recovery_retries_after_each_successful_recovery() {
    let rig = Rig::new();
    let recovery = |sequences| node("RecoveryNode", r#"number_of_retries="2""#, sequences);
    rig.expect(&recovery(&["F", "S"]), &["a:F b:S a:F b:S a:F FAILURE"; 2]);
    rig.expect(&recovery(&["FS", "RS"]), &["a:F b:R RUNNING", "b:S a:S SUCCESS"]);
    rig.expect(&recovery(&["F", "F"]), &["a:F b:F FAILURE"]);
}

#[test]
fn an_endless_recovery_of_instant_children_ends_its_tick() {
    let rig = Rig::new();
    assert!(
        rig.tick(&mut rig.tree(&node("RecoveryNode", r#"number_of_retries="-1""#, &["F", "S"])))
            .ends_with("RUNNING")
    );
}

#[test]
fn round_robin_continues_after_the_last_success() {
    let rig = Rig::new();
    rig.expect(&node("RoundRobin", "", &["S", "F", "S"]), &["a:S SUCCESS", "b:F c:S SUCCESS", "a:S SUCCESS"]);
    rig.expect(&node("RoundRobin", "", &["SF", "F"]), &["a:S SUCCESS", "b:F a:F FAILURE", "a:S SUCCESS"]);
    rig.expect(&node("RoundRobin", r#"wrap_around="false""#, &["S", "S"]), &["a:S SUCCESS", "b:S FAILURE"]);
}

#[test]
fn a_nonblocking_sequence_ticks_every_child() {
    let ticks = ["a:R b:S RUNNING", "a:S b:S SUCCESS", "a:R b:F a:halt FAILURE"];
    Rig::new().expect(&node("NonblockingSequence", "", &["RS", "SSF"]), &ticks);
}

#[test]
fn a_persistent_sequence_keeps_its_index_through_a_halt() {
    let rig = Rig::new();
    let mut tree = rig.tree(&node("PersistentSequence", r#"current_child_idx="{at}""#, &["S", "RS"]));
    assert!(tree.tick().unwrap_err().reason.contains("`at` is not set"));
    tree.blackboard_mut().set("at", 0).unwrap();
    assert_eq!(rig.tick(&mut tree), "a:S b:R RUNNING");
    tree.halt().unwrap();
    assert_eq!(rig.tick(&mut tree), "b:halt b:S SUCCESS");
    assert_eq!(tree.blackboard().get("at"), Some(0.into()));
}

#[test]
fn a_single_trigger_runs_once_until_it_is_reset() {
    let pipeline = |first| format!(r#"<PipelineSequence>{first}<Play name="z" seq="R"/></PipelineSequence>"#);
    let ticks = ["a:S z:R RUNNING", "z:halt FAILURE", "a:S z:R RUNNING"];
    Rig::new().expect(&pipeline(node("SingleTrigger", "", &["S"])), &ticks);
}

#[test]
fn a_rate_controller_waits_a_period_after_each_success() {
    let rig = Rig::new();
    let rate = node("RateController", r#"hz="2""#, &["RS"]);
    let mut tree =
        rig.tree(&format!(r#"<PipelineSequence>{rate}<Play name="z" seq="R"/></PipelineSequence>"#));
    let ticks = [0, 100, 499, 1, 1].map(|after| {
        rig.clock.advance(ms(after));
        rig.tick(&mut tree)
    });
    assert_eq!(
        ticks,
        ["a:R RUNNING", "a:S z:R RUNNING", "z:R RUNNING", "a:R z:R RUNNING", "a:S z:R RUNNING"]
    );
}

#[test]
fn nested_recoveries_of_instant_children_end_their_tick() {
    let (open, close) = (r#"<RecoveryNode number_of_retries="100">"#, "<AlwaysSuccess/></RecoveryNode>");
    let mut tree = Rig::new().tree(&format!("{}<AlwaysFailure/>{}", open.repeat(2), close.repeat(2)));
    let ticks = (1..100).find(|_| tree.tick().unwrap().is_finished());
    assert_eq!(ticks, Some(11), "the inner node has 101 times 100 retries to make, and 1,000 a period");
}

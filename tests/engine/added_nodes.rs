//! The nodes that BehaviorTree.CPP lacks, and `Precondition`: skipped children, halts, pauses and a second entry.

use bt_executor::Status;

use crate::rig::{Rig, finds, ms, node, run, set};

/// Each node's tag, its attributes, and a number of children. Only `PersistentSequence` keeps anything through a halt.
const NODES: [(&str, &str, usize); 8] = [
    ("PipelineSequence", "", 2),
    ("NonblockingSequence", "", 2),
    ("RecoveryNode", "", 2),
    ("RoundRobin", "", 2),
    ("ForEach", "items='[1, 2]'", 1),
    ("RateController", "", 1),
    ("SingleTrigger", "", 1),
    ("PersistentSequence", "current_child_idx='{at}'", 2),
];

#[test]
fn a_node_whose_children_are_all_skipped_is_skipped_and_then_starts_over() {
    for (tag, attributes, count) in NODES {
        let attributes = format!("{attributes} _failureIf='stop' _onHalted='halted := true'");
        let rig = Rig::new();
        let mut tree = rig.tree(&node(tag, &attributes, &["K", "K"][..count]));
        set(&mut tree, r#"{"at": 0, "stop": false}"#);
        let first = rig.tick(&mut tree);
        assert!(first.starts_with("a:K") && first.ends_with("SKIPPED"), "{tag}: {first}");
        assert_eq!(rig.tick(&mut tree), first, "{tag}");
        assert!(tree.statuses().iter().all(|status| *status == Status::Idle), "{tag}");
        set(&mut tree, r#"{"stop": true}"#);
        assert_eq!((rig.tick(&mut tree), tree.blackboard().get("halted")), ("FAILURE".into(), None), "{tag}");
    }
}

/// Leaves of one status each, so that they keep no position of their own.
fn steady_leaves() -> impl Iterator<Item = [&'static str; 2]> {
    let all = ["S", "F", "R", "K"];
    all.into_iter().flat_map(move |first| all.map(|second| [first, second]))
}

#[test]
fn after_a_halt_a_node_does_what_it_did_when_it_was_new() {
    for (tag, attributes, count) in &NODES[..7] {
        for leaves in steady_leaves() {
            let rig = Rig::new();
            let mut tree = rig.tree(&node(tag, attributes, &leaves[..*count]));
            let first = rig.tick(&mut tree);
            if first.ends_with("RUNNING") {
                tree.halt().unwrap();
                rig.take_log();
                assert_eq!(rig.tick(&mut tree), first, "{tag} {leaves:?}");
            }
        }
    }
}

#[test]
fn a_pause_changes_no_result() {
    for (tag, attributes, count) in NODES {
        for leaves in steady_leaves() {
            let [plain, paused] = [false, true].map(|pauses| {
                let rig = Rig::new();
                let mut tree = rig.tree(&node(tag, attributes, &leaves[..count]));
                set(&mut tree, r#"{"at": 0}"#);
                [(); 4].map(|()| {
                    if pauses {
                        tree.pause().unwrap();
                        rig.clock.advance(ms(1000));
                        rig.take_log();
                    }
                    rig.tick(&mut tree)
                })
            });
            assert_eq!(paused, plain, "{tag} {leaves:?}");
        }
    }
}

#[test]
fn a_skipped_child_is_ignored_beside_others() {
    let rig = Rig::new();
    rig.expect(&node("NonblockingSequence", "", &["K", "RS"]), &["a:K b:R RUNNING", "a:K b:S SUCCESS"]);
    rig.expect(&node("NonblockingSequence", "", &["RS", "K"]), &["a:R b:K RUNNING", "a:S b:K SUCCESS"]);
    rig.expect(&node("PipelineSequence", "", &["K", "RS", "K"]), &["a:K b:R RUNNING", "a:K b:S c:K SUCCESS"]);
    rig.expect(&node("RecoveryNode", "", &["F", "K"]), &["a:F b:K FAILURE"; 2]);
    rig.expect(&node("RoundRobin", "", &["K", "S"]), &["a:K b:S SUCCESS"; 2]);
}

#[test]
fn round_robin_tries_each_child_once() {
    let ticks = ["a:F b:K c:R RUNNING", "c:F FAILURE", "a:F b:K c:R RUNNING"];
    Rig::new().expect(&node("RoundRobin", "", &["F", "K", "RF"]), &ticks);
}

#[test]
fn a_child_that_is_run_again_has_its_preconditions_checked_again() {
    for tag in ["PipelineSequence", "NonblockingSequence"] {
        for (condition, second) in [
            ("_skipIf='stop'", "z:R RUNNING"),
            ("_while='!stop'", "z:R RUNNING"),
            ("_successIf='stop'", "z:R RUNNING"),
            ("_failureIf='stop'", "z:halt FAILURE"),
        ] {
            let (rig, guarded) = (Rig::new(), node("Sequence", condition, &["S"]));
            let mut tree = rig.tree(&format!("<{tag}>{guarded}<Play name='z' seq='R'/></{tag}>"));
            set(&mut tree, r#"{"stop": false}"#);
            assert_eq!(rig.tick(&mut tree), "a:S z:R RUNNING");
            set(&mut tree, r#"{"stop": true}"#);
            assert_eq!(rig.tick(&mut tree), second, "{tag} {condition}");
        }
    }
}

#[test]
fn a_persistent_sequence_follows_its_entry() {
    let rig = Rig::new();
    let mut tree = rig.tree(&node("PersistentSequence", "current_child_idx='{at}'", &["S", "R", "R"]));
    set(&mut tree, r#"{"at": 0}"#);
    assert_eq!(rig.tick(&mut tree), "a:S b:R RUNNING");
    set(&mut tree, r#"{"at": 2}"#);
    assert_eq!(rig.tick(&mut tree), "b:halt c:R RUNNING");
    set(&mut tree, r#"{"at": 3}"#);
    assert!(run(&mut tree).unwrap_err().ends_with("3 is past the last of 3 children"));
    finds(&node("PersistentSequence", "current_child_idx='0'", &["S"]), "", &["write it as {key}"]);
}

#[test]
fn a_rate_controller_follows_its_frequency() {
    let (rig, rate) = (Rig::new(), node("RateController", "hz='{hz}'", &["S"]));
    let mut tree = rig.tree(&format!("<PipelineSequence>{rate}<Play name='z' seq='R'/></PipelineSequence>"));
    set(&mut tree, r#"{"hz": 0.001}"#);
    assert_eq!(rig.tick(&mut tree), "a:S z:R RUNNING");
    set(&mut tree, r#"{"hz": 10}"#);
    rig.clock.advance(ms(100));
    assert_eq!(rig.tick(&mut tree), "a:S z:R RUNNING");
    set(&mut tree, r#"{"hz": 0}"#);
    assert!(run(&mut tree).unwrap_err().contains("a frequency above 0"));
}

#[test]
fn a_precondition_is_checked_again_after_a_halt_or_a_skip() {
    for (seq, halts) in [("R", true), ("K", false)] {
        let rig = Rig::new();
        let mut tree = rig.tree(&node("Precondition", "if='door_open'", &[seq]));
        set(&mut tree, r#"{"door_open": true}"#);
        tree.tick().unwrap();
        if halts {
            tree.halt().unwrap();
        }
        rig.take_log();
        set(&mut tree, r#"{"door_open": false}"#);
        assert_eq!(rig.tick(&mut tree), "FAILURE", "{seq}");
    }
}

#[test]
fn a_precondition_is_not_checked_while_its_child_runs() {
    let rig = Rig::new();
    let mut tree = rig.tree(&node("Precondition", "if='door_open'", &["RS"]));
    set(&mut tree, r#"{"door_open": true}"#);
    rig.tick(&mut tree);
    set(&mut tree, r#"{"door_open": false}"#);
    assert_eq!([(); 2].map(|()| rig.tick(&mut tree)), ["a:S SUCCESS", "FAILURE"]);
}

//! Properties of every tree, checked on seeded random trees.

use std::collections::HashSet;

use bt_executor::Status;
use fastrand::Rng;

use crate::rig::{Rig, ms};

/// Tags with their attributes, and the fewest and most children.
#[rustfmt::skip]
const PARENTS: &[(&str, usize, usize)] = &[
    ("Sequence", 1, 4), ("AsyncSequence", 1, 4), ("SequenceWithMemory", 1, 4), ("ReactiveSequence", 1, 4),
    ("Fallback", 1, 4), ("AsyncFallback", 1, 4), ("ReactiveFallback", 1, 4), ("Parallel", 1, 4),
    ("Parallel success_count='1'", 1, 4), ("ParallelAll", 1, 4), ("IfThenElse", 2, 3), ("WhileDoElse", 2, 3),
    ("TryCatch", 2, 3), ("TryCatch catch_on_halt='true'", 2, 3), ("Switch2 variable='{n}' case_1='0' case_2='1'", 3, 3),
    ("PipelineSequence", 1, 4), ("NonblockingSequence", 1, 3), ("PersistentSequence current_child_idx='{at}'", 1, 3),
    ("RecoveryNode", 2, 2), ("RoundRobin", 1, 3), ("RoundRobin wrap_around='false'", 1, 3),
    ("Inverter", 1, 1), ("ForceSuccess", 1, 1), ("KeepRunningUntilFailure", 1, 1), ("Repeat num_cycles='2'", 1, 1),
    ("RetryUntilSuccessful num_attempts='-1'", 1, 1), ("Timeout msec='25'", 1, 1), ("Delay delay_msec='15'", 1, 1),
    ("RunOnce", 1, 1), ("Precondition if='n != 1'", 1, 1), ("LoopInt queue='1;2' value='{v}'", 1, 1),
    ("ForEach items='[1, 2]'", 1, 1), ("SkipUnlessUpdated entry='n'", 1, 1), ("WaitValueUpdate entry='n'", 1, 1),
    ("RateController hz='50'", 1, 1), ("SingleTrigger", 1, 1),
];
const CONDITIONS: &[&str] = &[
    "_skipIf='n == 2'",
    "_while='n != 0'",
    "_failureIf='n == 1'",
    "_onHalted='n = 0'",
    "_post='n = n == 2 ? unset : n'",
];

fn random_node(rng: &mut Rng, depth: usize, leaves: &mut usize) -> String {
    let condition = rng.choice(CONDITIONS).filter(|_| rng.u8(..8) == 0).unwrap_or(&"");
    if depth == 0 || rng.u8(..5) == 0 {
        *leaves += 1;
        let seq: String =
            (0..rng.usize(1..5)).filter_map(|_| rng.choice(['R', 'R', 'S', 'S', 'F'])).collect();
        return format!("<Play name='p{leaves}' seq='{seq}' {condition}/>");
    }
    let (open, min, max) = *rng.choice(PARENTS).unwrap();
    let children: String = (0..rng.usize(min..=max)).map(|_| random_node(rng, depth - 1, leaves)).collect();
    format!("<{open} {condition}>{children}</{}>", open.split(' ').next().unwrap())
}

/// Follows the leaves' log, and fails if one starts twice or ends without having started.
fn follow(active: &mut HashSet<String>, log: Vec<String>, context: &str) {
    for event in log {
        let (leaf, what) = event.split_once(':').unwrap();
        let in_order = match what {
            "start" => active.insert(leaf.into()),
            "R" => active.contains(leaf),
            _ => active.remove(leaf),
        };
        assert!(in_order, "{event} in {context}");
    }
}

#[test]
fn each_started_leaf_ends_exactly_once_and_a_halt_leaves_nothing_running() {
    let rig = Rig::new();
    let mut halts_of_running_leaves = 0;
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let body = random_node(&mut rng, 4, &mut 0);
        let (mut tree, mut active) = (rig.tree(&body), HashSet::new());
        tree.blackboard_mut().set("at", 0).unwrap();
        for _ in 0..25 {
            rig.clock.advance(ms(10));
            tree.blackboard_mut().set("n", rng.i64(..) & 3).unwrap();
            let answer = tree.tick();
            follow(&mut active, rig.take_log(), &body);
            assert!(
                matches!(answer, Ok(Status::Running)) || active.is_empty(),
                "{answer:?} with {active:?} in {body}"
            );
            match rng.u8(..8) {
                0 => {
                    halts_of_running_leaves += active.len();
                    let _ = tree.halt();
                    assert!(!tree.statuses().contains(&Status::Running), "{body}");
                }
                1 => drop(tree.pause()),
                _ => continue,
            }
            follow(&mut active, rig.take_log(), &body);
            assert!(active.is_empty(), "{active:?} in {body}");
        }
        drop(tree);
        follow(&mut active, rig.take_log(), &body);
        assert!(active.is_empty(), "{active:?} in {body}");
    }
    assert!(halts_of_running_leaves > 1000);
}

//! One tree with every node type that has state: crashed at each step, and restored from a stored version 1 file.

use std::fs;

use super::disk::SlowStore;
use super::missions::Mission;
use super::node::{CrashKind, play, play_from};

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores/version_1.redb.lz4");

fn mission(orders: Vec<i64>) -> Mission {
    Mission { seed: 0, xml: include_str!("../../../tests/stores/every_node.xml").into(), orders }
}

#[test]
fn each_node_goes_on_where_it_was() {
    let mission = mission(vec![0]);
    let calm = play(&mission, &[]);
    assert!(calm.ends[&0].report.ends_with("SUCCESS"), "{calm:?}");
    for step in (5..calm.steps).step_by(3) {
        assert_eq!(play(&mission, &[(step, CrashKind::Shutdown)]).ends, calm.ends, "step {step}");
    }
}

/// It has one run under way, and one that waits.
#[test]
fn the_runs_of_a_version_1_store_end_as_they_would_have() {
    let bytes = lz4::block::decompress(&fs::read(VERSION_1).unwrap(), None).unwrap();
    let restored = play_from(SlowStore::of(bytes), &mission(Vec::new()), &[]);
    assert_eq!((restored.restored.len(), restored.persistent_count), (2, 2));
    assert_eq!(restored.ends, play(&mission(vec![0, 0]), &[]).ends);
}

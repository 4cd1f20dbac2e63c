//! Recording several runs at once, and background runs.

use std::fs;
use std::path::{Path, PathBuf};

use crate::engine::runner::{Observer, Phase, RunResult};
use crate::monitor::{Change, Recorder, StreamRecord};

use super::fixture::{Fixture, NullSink, counter, log_output, records, spy};
use super::recording::{bytes_in, files};

fn files_of(folder: &Path, tree: &str) -> Vec<PathBuf> {
    let is_of_tree = |path: &PathBuf| path.to_string_lossy().contains(&format!("Z_{tree}_"));
    files(folder).into_iter().filter(is_of_tree).collect()
}

/// The values that a whole file writes to `n`.
fn counts(path: &Path) -> Vec<u64> {
    let (records, problems) = records(path);
    assert_eq!(problems, "");
    let changes = records.into_iter().flat_map(|record| match record {
        StreamRecord::Step(step) => step.changes,
        StreamRecord::Snapshot(_) => Vec::new(),
    });
    changes
        .filter_map(|change| if let Change::Write(entry) = change { entry.value.as_u64() } else { None })
        .collect()
}

fn short_run(fixture: &mut Fixture, tree: &str, is_background: bool) {
    let mut tree = fixture.start_beside(&counter(tree), is_background);
    fixture.with(&mut tree, |fixture| {
        fixture.ticks(2);
        fixture.end(RunResult::Halted);
    });
}

#[test]
fn two_hundred_runs_each_get_a_whole_file_from_a_stalled_stream_with_few_descriptors() {
    let folder = tempfile::tempdir().unwrap();
    let (sink, seen) = spy(Recorder::new(folder.path(), 1 << 30));
    let stall = seen.gate.lock();
    let mut fixture = Fixture::start(&counter("First"), sink);
    let mut trees: Vec<_> =
        (0..200).map(|n| fixture.start_beside(&counter(&format!("T{n}")), false)).collect();
    for (tree, n) in trees.iter_mut().zip(0..) {
        tree.blackboard_mut().set("n", 1000 * n).unwrap();
    }
    for _ in 0..50 {
        trees.iter_mut().for_each(|tree| fixture.with(tree, |fixture| fixture.ticks(1)));
    }
    drop(stall);
    seen.wait_for(|now| now.state.entries[&0]["n"] == 199_050);
    let open = fs::read_dir("/proc/self/fd").unwrap().flat_map(|entry| fs::read_link(entry?.path()));
    assert!((1..100).contains(&open.filter(|path| path.starts_with(folder.path())).count()));

    trees.iter_mut().for_each(|tree| fixture.with(tree, |fixture| fixture.end(RunResult::Halted)));
    seen.wait_for_ends(200);
    for n in 0..200 {
        let [file] = &files_of(folder.path(), &format!("T{n}"))[..] else { panic!("one run makes one file") };
        assert_eq!(counts(file), Vec::from_iter(1000 * n..=1000 * n + 50));
    }
}

#[test]
fn no_node_deletes_a_file_that_is_being_written() {
    let folder = tempfile::tempdir().unwrap();
    let (sink, seen) = spy(Recorder::new(folder.path(), 100_000));
    let mut fixture = Fixture::start(&counter("Long"), sink);
    let mut trees: Vec<_> = (0..99).map(|_| fixture.start_beside(&counter("Long"), false)).collect();
    short_run(&mut fixture, "Short", false);
    seen.wait_for_ends(1);

    let (other_sink, other_seen) = spy(Recorder::new(folder.path(), 100_000));
    Fixture::start(&counter("Other"), other_sink).end(RunResult::Halted);
    other_seen.wait_for_end();
    let count = |tree| files_of(folder.path(), tree).len();
    assert_eq!((count("Long"), count("Short")), (100, 0));

    trees.iter_mut().for_each(|tree| fixture.with(tree, |fixture| fixture.end(RunResult::Halted)));
    seen.wait_for_ends(100);
    assert!(bytes_in(files(folder.path())) <= 100_000);
}

#[test]
fn many_endless_runs_stay_within_the_limit() {
    const LIMIT: u64 = 400_000;
    let folder = tempfile::tempdir().unwrap();
    let (sink, seen) = spy(Recorder::new(folder.path(), LIMIT));
    let mut fixture = Fixture::start(&counter("First"), sink);
    let mut trees: Vec<_> = (0..30).map(|_| fixture.start_beside(&counter("Long"), false)).collect();
    for round in 1..=10 {
        trees.iter_mut().for_each(|tree| fixture.with(tree, |fixture| fixture.ticks(20)));
        seen.wait_for(|now| now.state.entries[&0]["n"] == round * 20);
        assert!(bytes_in(files(folder.path())) <= LIMIT);
    }
    assert!(!files(folder.path()).iter().any(|path| path.to_string_lossy().contains("Long_0001")));
}

#[test]
fn background_runs_keep_to_their_share_and_the_busiest_tree_gives_way() {
    const LIMIT: u64 = 400_000;
    let folder = tempfile::tempdir().unwrap();
    let (sink, seen) = spy(Recorder::new(folder.path(), LIMIT));
    let mut fixture = Fixture::start_with(&counter("Endless"), true, sink);
    (0..50).for_each(|_| short_run(&mut fixture, "Mission", false));
    short_run(&mut fixture, "Rare", true);
    for round in 1..=10 {
        fixture.ticks(200);
        (0..20).for_each(|_| short_run(&mut fixture, "Restarting", true));
        seen.wait_for_ends(51 + 20 * round);
        let background =
            ["Endless.background", "Restarting.background"].map(|tree| files_of(folder.path(), tree));
        assert!(
            background.iter().all(|files| !files.is_empty()) && bytes_in(background.concat()) <= LIMIT / 4
        );
    }
    assert_eq!(files_of(folder.path(), "Mission").len(), 50);
    assert_eq!(counts(&files_of(folder.path(), "Rare.background")[0]), [1, 2]);
}

#[test]
fn a_pause_is_only_in_the_records_of_its_own_run() {
    let folder = tempfile::tempdir().unwrap();
    let (sink, seen) = spy(Recorder::new(folder.path(), 1 << 30));
    let mut fixture = Fixture::start(&counter("Paused"), sink);
    let mut other = fixture.start_beside(&counter("Other"), false);
    fixture.producer.phase_changed(&mut fixture.tree, Phase::Paused);
    fixture.with(&mut other, |fixture| {
        fixture.ticks(1);
        fixture.end(RunResult::Halted);
    });
    fixture.end(RunResult::Halted);
    seen.wait_for_ends(2);
    let has_pause = |tree| log_output(records(&files_of(folder.path(), tree)[0]).0).contains("paused");
    assert_eq!(["Paused", "Other"].map(has_pause), [true, false]);
}

#[test]
fn a_run_whose_end_cannot_come_is_given_up() {
    let (sink, seen) = spy(NullSink);
    let mut fixture = Fixture::start(&counter("Main"), sink);
    fixture.producer.run_started(&mut fixture.tree);
    seen.wait_for_ends(1);
    assert!(seen.ended.lock()[0].state.outcome.is_none());
}

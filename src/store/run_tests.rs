//! The file of durable runs: what comes back, its size, and damaged and newer files.

use std::fs;
use std::sync::{Arc, mpsc};

use redb::{Database, TableDefinition};
use tempfile::TempDir;

use super::run_file::RUNS;
use super::*;
use crate::engine::runner::{Checkpoint, CommitOutcome, RunId, RunStore, StoreChange};
use crate::model::value::Value;

fn open(folder: &TempDir) -> RunFile {
    RunFile::new(Some(StateDir::open(folder.path()).unwrap().into()))
}

fn write(file: &RunFile, runs: impl IntoIterator<Item = (u64, Option<Checkpoint>)>) -> CommitOutcome {
    let (runs, (sender, outcome)) =
        (runs.into_iter().map(|(id, it)| (RunId::from_number(id), it)), mpsc::channel());
    let change = StoreChange { runs: runs.collect(), entries: vec![("$kept".into(), Some(1.5.into()))] };
    file.write(change, Box::new(move |outcome| sender.send(outcome).unwrap()));
    outcome.recv().unwrap()
}

fn read(file: &RunFile) -> Vec<(u64, Checkpoint)> {
    file.read(&|_| None).unwrap().runs.into_iter().map(|(id, it)| (id.number(), it)).collect()
}

fn large(seed: i64) -> Value {
    (0..10_000).map(|item| Value::Int(seed + item)).collect::<Vec<_>>().into()
}

/// A folder with the files of `folder` as a kill would leave them.
fn copy(folder: &TempDir) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for file in fs::read_dir(folder.path()).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

#[test]
fn a_large_value_is_kept_once_and_only_while_a_run_has_it() {
    let (mut folder, shared) = (tempfile::tempdir().unwrap(), large(0));
    let mut file = open(&folder);
    assert!(read(&file).is_empty() && fs::read_dir(folder.path()).unwrap().next().is_none());
    write(&file, (1..=100).map(|id| (id, Some(vec![shared.clone(), id.into()])))).unwrap();
    for round in 1..=60 {
        if round % 20 == 0 {
            folder = copy(&folder);
            file = open(&folder);
        }
        let own = large(round);
        write(&file, [(1, Some(vec![own.clone(), own])), (round as u64 + 1, None)]).unwrap();
    }
    assert!(fs::metadata(folder.path().join(RUNS)).unwrap().len() < 3 << 20);
    let runs = read(&file);
    assert_eq!(runs[..2], [(1, vec![large(60), large(60)]), (62, vec![shared, 62.into()])]);
    assert_eq!((runs.len(), &file.read(&|_| None).unwrap().entries["$kept"]), (40, &1.5.into()));
}

#[test]
fn a_run_with_a_rust_value_is_left_out_and_the_others_are_saved() {
    let folder = tempfile::tempdir().unwrap();
    let (file, opaque) = (open(&folder), Value::from(vec![Value::Opaque(Arc::new(()))]));
    let unfit = write(&file, [(1, Some(vec![large(0), opaque])), (2, Some(vec![true.into()]))]).unwrap();
    assert!(matches!(&unfit[..], [(id, error)] if id.number() == 1 && error.contains("Rust value")));
    assert_eq!(read(&file), [(2, vec![true.into()])]);
}

#[test]
fn a_damaged_file_is_read_whole_or_set_aside_unchanged() {
    let folder = tempfile::tempdir().unwrap();
    let file = open(&folder);
    (1..=3).for_each(|step| {
        _ = write(&file, [(1, Some(vec![large(0), format!("step {step}").into()]))]).unwrap()
    });
    let (whole, bytes, mut rng) =
        (read(&file), fs::read(folder.path().join(RUNS)).unwrap(), fastrand::Rng::with_seed(1));
    let used: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at] != 0).collect();
    let last_step = bytes.windows(6).position(|it| it == b"step 3").unwrap();
    let flips = (0..40).map(|_| used[rng.usize(..used.len())]).chain([0, 9, 70, 200, last_step]);
    let flipped = flips.map(|at| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat());
    let mut set_aside = 0;
    for damaged in flipped.chain([0, 100, bytes.len() / 2].map(|length| bytes[..length].to_vec())) {
        let folder = copy(&folder);
        fs::write(folder.path().join(RUNS), &damaged).unwrap();
        let (file, aside) = (open(&folder), folder.path().join(format!("{RUNS}.unread-1")));
        if read(&file) != whole {
            assert!(read(&file).is_empty() && fs::read(aside).unwrap() == damaged);
            write(&file, [(7, Some(Vec::new()))]).unwrap();
            assert_eq!(read(&file), [(7, Vec::new())]);
            set_aside += 1;
        }
    }
    assert!(set_aside >= 10, "{set_aside}");
}

#[test]
fn a_newer_file_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(RUNS);
    let write = Database::create(&path).unwrap().begin_write().unwrap();
    write.open_table(TableDefinition::<&str, u64>::new("meta")).unwrap().insert("version", 2).unwrap();
    write.commit().unwrap();
    let (bytes, error) = (fs::read(&path).unwrap(), open(&folder).read(&|_| None).err().unwrap());
    assert!(format!("{error:#}").contains("format version 2"), "{error:#}");
    assert!(fs::read(&path).unwrap() == bytes);
}

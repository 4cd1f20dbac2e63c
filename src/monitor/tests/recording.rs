//! Writing and reading files.

use std::fs;
use std::path::{Path, PathBuf};

use crate::engine::runner::{Observer, RunResult};
use crate::monitor::{Recorder, StreamRecord};

use super::fixture::{COUNTER, Fixture, file, log_output, records, spy, wait_until};

const LIMIT: u64 = 1 << 30;

pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// The size of the files that have not been deleted meanwhile.
pub fn bytes_in(files: impl IntoIterator<Item = PathBuf>) -> u64 {
    files.into_iter().flat_map(fs::metadata).map(|file| file.len()).sum()
}

/// A recording of fetch.xml by the first release. It is never regenerated: users have such files.
pub fn version_1() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings/version_1.mcap")
}

#[test]
fn a_recording_in_version_1_of_the_format_is_read() {
    let (records, problems) = records(&version_1());
    assert_eq!(
        (log_output(records).as_str(), problems.as_str()),
        (include_str!("../../../tests/recordings/version_1.txt"), "")
    );
}

#[test]
fn a_run_is_read_back_from_its_file_as_it_was_streamed() {
    let folder = tempfile::tempdir().unwrap();
    let (sink, seen) = spy(Recorder::new(folder.path(), LIMIT));
    Fixture::start(include_str!("../../../tests/recordings/fetch.xml"), sink).fail();
    seen.wait_for_end();
    let [recorded] = &files(folder.path())[..] else { panic!("one run makes one file") };
    let (records, problems) = records(recorded);
    let output = log_output(records);
    assert_eq!((&output, problems.as_str()), (&log_output(seen.records.lock().clone()), ""));
    assert!(
        output.contains("0.100  set      {force} in Enter = 2.5")
            && output.contains("Timeout at fetch.xml:17: ")
    );
}

#[test]
fn a_file_that_is_still_open_can_be_read() {
    let folder = tempfile::tempdir().unwrap();
    let mut fixture = Fixture::start(&file(COUNTER), Recorder::new(folder.path(), LIMIT));
    fixture.ticks(3);
    let (records, problems) =
        wait_until(|| Some(records(folder.path())).filter(|(records, _)| records.len() == 4));
    assert!(problems.contains("is cut off: its run is still going"), "{problems}");
    let ending = "running at its last recorded change, after 0.020 s, and may have lasted longer";
    assert!(log_output(records).contains(ending));
    fixture.close();
}

#[test]
fn an_endless_run_stays_within_the_limit_and_only_recordings_are_deleted() {
    const SMALL: u64 = 64_000;
    let folder = tempfile::tempdir().unwrap();
    let kept = ["notes.txt", "bag_0001.bt.mcap", "2020-01-01T00-00-00.000000Z_Main_0001 keep.bt.mcap"];
    let old = folder.path().join("2020-01-01T00-00-00.000000Z_Main_0001.bt.mcap");
    let kept = kept.map(|name| folder.path().join(name));
    kept.iter().chain([&old]).for_each(|path| fs::write(path, "old").unwrap());

    let (sink, seen) = spy(Recorder::new(folder.path(), SMALL));
    let mut fixture = Fixture::start(&file(COUNTER), sink);
    let parts = || files(folder.path()).into_iter().filter(|path| !kept.contains(path));
    for round in 1..=10 {
        fixture.ticks(200);
        seen.wait_for(|now| now.state.entries[&0]["n"] == round * 200);
        assert!(bytes_in(parts()) <= SMALL);
    }
    fixture.end(RunResult::Halted);
    seen.wait_for_end();
    assert!(kept.iter().all(|path| path.exists()) && !old.exists());

    let parts: Vec<_> = parts().map(|path| records(&path).0).collect();
    assert!(parts.len() > 2 && parts.iter().all(|part| matches!(part[0], StreamRecord::Snapshot(_))));
    let output = log_output(parts.concat());
    assert!(
        output.contains("{n} = 2000") && !output.contains("{n} = 1\n") && !output.contains(" gap "),
        "{output}"
    );
}

#[test]
fn recording_resumes_when_the_folder_can_be_written_again() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("runs");
    fs::write(&folder, "in the way").unwrap();
    let (sink, seen) = spy(Recorder::new(&folder, LIMIT));
    let mut fixture = Fixture::start(&file(COUNTER), sink);
    fixture.ticks(3);
    fixture.end(RunResult::Halted);
    let first = seen.wait_for_end();

    fs::remove_file(&folder).unwrap();
    fixture.producer.run_started(&mut fixture.tree);
    fixture.end(RunResult::Halted);
    seen.wait_for(|now| now.run.id != first.run.id && now.state.outcome.is_some());
    assert!(log_output(records(&files(&folder)[0]).0).contains("given    {n} = 3"));
}

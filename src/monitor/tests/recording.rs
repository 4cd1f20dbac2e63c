//! Writing and reading files.

use std::fs;
use std::path::{Path, PathBuf};

use crate::engine::runner::{Observer, RunResult};
use crate::monitor::{Completeness, Recorder, StreamRecord};

use super::rig::{COUNTER, Rig, file, frames, spy, story, wait_until};

const LIMIT: u64 = 1 << 30;

fn files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// A recording of fetch.xml by the first release. It is never made again: users have such files.
fn version_1() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings/version_1.mcap")
}

#[test]
fn a_recording_in_version_1_of_the_format_is_read() {
    let (frames, extent) = frames(&version_1()).unwrap();
    assert_eq!(
        (story(frames).as_str(), extent),
        (include_str!("../../../tests/recordings/version_1.txt"), Completeness::Whole)
    );
}

#[test]
fn a_run_is_read_back_from_its_file_as_it_was_streamed() {
    let folder = tempfile::tempdir().unwrap();
    let (sink, seen) = spy(Recorder::new(folder.path(), LIMIT));
    Rig::start(include_str!("../../../tests/recordings/fetch.xml"), sink).fail();
    seen.wait_for_end();
    let [recorded] = &files(folder.path())[..] else { panic!("one run makes one file") };
    let (frames, extent) = frames(recorded).unwrap();
    let told = story(frames);
    assert_eq!((&told, extent), (&story(seen.frames.lock().clone()), Completeness::Whole));
    assert!(
        told.contains("0.100  set      {force} in Enter = 2.5") && told.contains("Timeout at fetch.xml:17: ")
    );
}

#[test]
fn a_file_that_is_still_open_can_be_read() {
    let folder = tempfile::tempdir().unwrap();
    let mut rig = Rig::start(&file(COUNTER), Recorder::new(folder.path(), LIMIT));
    rig.ticks(3);
    let (frames, extent) =
        wait_until(|| frames(files(folder.path()).first()?).ok().filter(|(frames, _)| frames.len() == 4));
    assert_eq!(extent, Completeness::CutOff);
    assert!(story(frames).contains("Still running after 0.020 s"));
    rig.close();
}

#[test]
fn a_cut_or_damaged_file_gives_an_error_or_only_true_frames() {
    let (whole, scratch) = (fs::read(version_1()).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let read = |bytes: &[u8]| fs::write(&scratch, bytes).map(|()| frames(scratch.path())).unwrap();
    let truth = format!("{:?}", read(&whole).unwrap().0);
    for at in (0..whole.len()).step_by(7) {
        match read(&whole[..at]) {
            Ok((_, extent)) => assert_eq!(extent, Completeness::CutOff),
            Err(error) => assert!(format!("{error:#}").contains("cut off"), "{error:#}"),
        }
        let mut damaged = whole.clone();
        damaged[at] ^= 0x41;
        match read(&damaged).map_err(|error| format!("{error:#}")) {
            Ok((frames, _)) => {
                let is_true = frames.iter().all(|frame| truth.contains(&format!("{frame:?}")));
                assert!(is_true, "damage at {at} went unnoticed");
            }
            Err(words) => assert!(words.len() < 300 && !words.contains(char::is_control), "{words}"),
        }
    }
    assert!(format!("{:#}", read(b"<root>not a recording</root>").unwrap_err()).contains("not an MCAP file"));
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
    let mut rig = Rig::start(&file(COUNTER), sink);
    let parts = || files(folder.path()).into_iter().filter(|path| !kept.contains(path));
    for round in 1..=10 {
        rig.ticks(200);
        seen.wait_for(|now| now.state.entries[&0]["n"] == round * 200);
        assert!(parts().map(|path| fs::metadata(path).unwrap().len()).sum::<u64>() <= SMALL);
    }
    rig.end(RunResult::Halted);
    seen.wait_for_end();
    assert!(kept.iter().all(|path| path.exists()) && !old.exists());

    let parts: Vec<_> = parts().map(|path| frames(&path).unwrap().0).collect();
    assert!(parts.len() > 2 && parts.iter().all(|part| matches!(part[0], StreamRecord::Snapshot(_))));
    let story = story(parts.concat());
    assert!(
        story.contains("{n} = 2000") && !story.contains("{n} = 1\n") && !story.contains("gap"),
        "{story}"
    );
}

#[test]
fn recording_resumes_when_the_folder_can_be_written_again() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("runs");
    fs::write(&folder, "in the way").unwrap();
    let (sink, seen) = spy(Recorder::new(&folder, LIMIT));
    let mut rig = Rig::start(&file(COUNTER), sink);
    rig.ticks(3);
    rig.end(RunResult::Halted);
    let first = seen.wait_for_end();

    fs::remove_file(&folder).unwrap();
    rig.producer.run_started(&mut rig.tree);
    rig.end(RunResult::Halted);
    seen.wait_for(|now| now.run.id != first.run.id && now.state.outcome.is_some());
    assert!(story(frames(&files(&folder)[0]).unwrap().0).contains("given    {n} = 3"));
}

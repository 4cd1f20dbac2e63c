//! Reading files that are cut off, damaged, copied or out of order.

use std::fs;
use std::path::Path;

use super::fixture::{counter_recording, log_output, records};
use super::recording::version_1;
use crate::monitor::{Playback, StreamRecord};

fn read(bytes: &[u8]) -> (Vec<StreamRecord>, String) {
    let scratch = tempfile::NamedTempFile::new().unwrap();
    fs::write(&scratch, bytes).unwrap();
    records(scratch.path())
}

fn texts(records: &[StreamRecord]) -> Vec<String> {
    let is_read =
        |record: &&StreamRecord| !matches!(record, StreamRecord::Snapshot(gap) if gap.state.is_partial);
    records.iter().filter(is_read).map(|record| format!("{record:?}")).collect()
}

#[test]
fn a_file_that_is_cut_anywhere_gives_its_first_records_and_says_so() {
    let whole = fs::read(version_1()).unwrap();
    let truth = texts(&read(&whole).0);
    for length in 0..whole.len() {
        let (records, problems) = read(&whole[..length]);
        assert!(truth.starts_with(&texts(&records)) && problems.contains("cut off"), "{length}: {problems}");
    }
    assert!(read(b"<root>not a recording</root>").1.contains("not an MCAP file"));
}

#[test]
fn damage_anywhere_gives_only_true_records_in_little_memory_and_no_silent_loss() {
    let whole = fs::read(version_1()).unwrap();
    let truth = texts(&read(&whole).0);
    let patches: [fn(u8) -> Vec<u8>; 4] =
        [|byte| vec![byte ^ 1], |byte| vec![byte ^ 0x10], |_| vec![0xff; 4], |_| vec![0; 8]];
    let cases = (0..whole.len() - 8).flat_map(|at| patches.map(|patch| (at, patch(whole[at]))));
    for (at, patch) in cases.step_by(7) {
        let mut damaged = whole.clone();
        damaged[at..at + patch.len()].copy_from_slice(&patch);
        let mut found = Default::default();
        let memory = allocation_counter::measure(|| found = read(&damaged)).bytes_max;
        let (records, problems) = (texts(&found.0), found.1);
        assert!(memory < 1 << 20, "{memory} bytes for {patch:?} at {at}");
        assert!(records.iter().all(|record| truth.contains(record)), "a false record for {patch:?} at {at}");
        assert!(records == truth || !problems.is_empty(), "a silent loss for {patch:?} at {at}");
        assert!(problems.len() < 400 && !problems.trim_end().contains(char::is_control), "{problems}");
    }
}

#[test]
fn reading_continues_after_a_damaged_chunk_and_the_old_state_is_not_trusted() {
    let folder = counter_recording(1 << 30, 300);
    let mut bytes = fs::read(fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path()).unwrap();
    // The first chunk has the snapshot, and the second the first step.
    let chunks: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(b"\x03\0\0\0lz4")).collect();
    bytes[chunks[1] + 40] ^= 0xff;
    let (records, problems) = read(&bytes);
    assert!(problems.contains("it is damaged"), "{problems}");
    assert!(
        matches!(&records[1], StreamRecord::Snapshot(gap) if gap.state.is_partial && gap.state.entries.is_empty())
    );
    let output = log_output(records);
    for line in
        ["gap      a part of the run is missing", "{n} = 300", "HALTED after 3.000 s", "counts are too low"]
    {
        assert!(output.contains(line), "{output}");
    }
}

#[test]
fn parts_are_put_in_order_whatever_their_names_and_copies_count_once() {
    let folder = counter_recording(400_000, 600);
    let truth = log_output(records(folder.path()).0);
    let mut parts: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    parts.sort();
    assert!(parts.len() > 2 && !truth.contains("missing") && truth.matches("set      {n}").count() == 600);

    let copy = |(part, number): (&Path, usize)| {
        let path = folder.path().join(format!("copy_{number}"));
        fs::copy(part, &path).map(|_| path).unwrap()
    };
    let mut paths: Vec<_> = parts.iter().rev().map(|part| part.as_path()).zip(0..).map(copy).collect();
    paths.push(parts[1].clone());
    assert_eq!(log_output(Playback::open(&paths)), truth);

    parts.remove(1);
    assert!(log_output(Playback::open(&parts)).contains("gap      a part of the run is missing"));
}

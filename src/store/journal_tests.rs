//! The journal across restarts: torn, damaged and newer files, a disk that fails, and its size.

use std::fs;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::task::Poll;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::journal::{MAX_ENDS, MAX_GROWTH};
use super::journal_dir::JOURNAL;
use super::journal_format::read;
use super::*;
use crate::comms::transport::{Gid, GoalId, GoalStatus, LazyValue, ServerProcess};
use crate::comms::{GoalEnd, GoalJournal, JournalEntry, OpenGoal};
use crate::model::value::Value;

const VERSION_1: &[u8] = include_bytes!("../../tests/journals/version_1.journal");
const BOOT: &str = "b007";

fn id(number: usize) -> GoalId {
    GoalId((number as u128).to_be_bytes())
}

fn goal(number: usize) -> OpenGoal {
    let process = ServerProcess { boot: [7; 16], namespace: 4_026_531_836, pid: 4321, start_time: 99 };
    OpenGoal {
        id: id(number),
        action: "/robot/drive".into(),
        type_name: "nav2_msgs/action/Spin".into(),
        resources: Some("arm;base".into()),
        blocks_others: true,
        is_durable: true,
        is_accepted: true,
        servers: vec![(Gid([1; 16]), Some(process)), (Gid([2; 16]), None)],
    }
}

fn finished(result: impl Into<Value>) -> Option<GoalEnd> {
    let result = result.into();
    Some(GoalEnd::Finished(GoalStatus::Succeeded, Arc::new(LazyLock::new(Box::new(|| result) as LazyValue))))
}

fn describe(journal: &Journal, number: usize) -> String {
    match journal.find(id(number)) {
        None => "nothing".into(),
        Some(JournalEntry::Open(_)) => "open".into(),
        Some(JournalEntry::Closed(GoalEnd::Unsent)) => "unsent".into(),
        Some(JournalEntry::Closed(GoalEnd::Rejected)) => "rejected".into(),
        Some(JournalEntry::Closed(GoalEnd::Unknown)) => "unknown".into(),
        Some(JournalEntry::Closed(GoalEnd::Finished(status, result))) => {
            format!(
                "{status:?} {}",
                result.as_record().and_then(|it| it.get("distance")).unwrap_or(&**result)
            )
        }
    }
}

fn folder_with(bytes: &[u8]) -> (TempDir, StateDir) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(JOURNAL), bytes).unwrap();
    let dir = StateDir::open(folder.path()).unwrap();
    (folder, dir)
}

fn file_names(dir: &StateDir) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(dir.path())
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn a_journal_of_version_1_is_read_and_survives_being_written_again() {
    let (_folder, dir) = folder_with(VERSION_1);
    for _ in 0..2 {
        let journal = open_journal(&dir, BOOT);
        assert_eq!(journal.open_goals(), [goal(1)]);
        let ends = [2, 3, 4, 5, 6].map(|number| describe(&journal, number));
        assert_eq!(ends, ["nothing", "Succeeded NaN", "rejected", "unknown", "unsent"]);
    }
}

#[test]
fn after_a_reboot_nothing_proves_that_a_goal_was_never_sent() {
    let journal = open_journal(&folder_with(VERSION_1).1, "another");
    assert_eq!([1, 4, 6].map(|number| describe(&journal, number)), ["open", "rejected", "nothing"]);
}

#[test]
fn a_write_that_was_cut_short_loses_only_its_own_record() {
    let header = VERSION_1.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    let counts: Vec<_> =
        (header..=VERSION_1.len()).map(|end| read(&VERSION_1[..end], BOOT).unwrap().len()).collect();
    assert!(counts.windows(2).all(|pair| pair[1] - pair[0] <= 1));
    assert_eq!((counts[0], &counts[counts.len() - 2..]), (0, &[10, 11][..]));
    assert_eq!(read(&[VERSION_1, &[0; 4096]].concat(), BOOT).unwrap().len(), 11);
}

#[test]
fn no_flipped_bit_in_a_record_goes_unnoticed() {
    let header = VERSION_1.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    for at in header..VERSION_1.len() {
        let mut bytes = VERSION_1.to_vec();
        bytes[at] ^= 1 << (at % 8);
        assert!(read(&bytes, BOOT).is_err(), "byte {at}");
    }
}

#[test]
fn a_damaged_or_newer_journal_is_set_aside_whole() {
    let (mut damaged, mut newer) = (VERSION_1.to_vec(), VERSION_1.to_vec());
    *damaged.last_mut().unwrap() ^= 1;
    newer[VERSION_1.iter().position(|byte| *byte == b'1').unwrap()] = b'2';
    let (_folder, dir) = folder_with(b"");
    let cases =
        [(damaged, "damaged at byte"), (newer, "format version 2"), (b"hello".into(), "not a goal journal")];
    for (number, (bytes, error)) in (1..).zip(cases) {
        assert!(format!("{:#}", read(&bytes, BOOT).err().unwrap()).contains(error), "{error}");
        fs::write(dir.path().join(JOURNAL), &bytes).unwrap();
        let journal = open_journal(&dir, BOOT);
        assert!(journal.is_saved() && (1..7).all(|number| journal.find(id(number)).is_none()));
        assert_eq!(fs::read(dir.path().join(format!("{JOURNAL}.unread-{number}"))).unwrap(), bytes);
    }
}

#[test]
fn the_ends_that_a_watchdog_leaves_close_open_goals_only() {
    let (_folder, dir) = folder_with(VERSION_1);
    leave_end(dir.path(), id(1), finished("there")).unwrap();
    leave_end(dir.path(), id(3), Some(GoalEnd::Unknown)).unwrap();
    for _ in 0..2 {
        let journal = open_journal(&dir, BOOT);
        assert_eq!([1, 3].map(|number| describe(&journal, number)), ["Succeeded there", "Succeeded NaN"]);
        assert_eq!(file_names(&dir), [JOURNAL]);
    }
}

#[test]
fn the_file_and_the_kept_ends_are_bounded_and_an_open_goal_is_never_dropped() {
    let (_folder, dir) = folder_with(VERSION_1);
    let (journal, count) = (open_journal(&dir, BOOT), 8 * MAX_ENDS);
    for number in 10..count {
        journal.open(&goal(number));
        journal.save();
        journal.close(id(number), finished("done"));
        assert!(fs::metadata(dir.path().join(JOURNAL)).unwrap().len() < 3 * MAX_GROWTH as u64 / 2);
    }
    journal.save();
    let journal = open_journal(&dir, BOOT);
    let ends = [1, count - MAX_ENDS - 1, count - MAX_ENDS].map(|number| describe(&journal, number));
    assert_eq!(ends, ["open", "nothing", "Succeeded done"]);

    for (number, megabytes) in (count..).zip([3, 3, 3, 3, 3, 3, 5]) {
        journal.close(id(number), finished("x".repeat(megabytes << 20)));
        journal.save();
    }
    assert!(journal.find(id(count)).is_none() && journal.find(id(count + 1)).is_some());
    assert!(open_journal(&dir, BOOT).find(id(count + 6)).is_none());
}

/// While it is full, it takes half of an append.
#[derive(Clone, Default)]
struct SmallDisk(Arc<(Mutex<Vec<u8>>, AtomicBool)>);

impl JournalFile for SmallDisk {
    fn replace(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.0.1.load(SeqCst) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        *self.0.0.lock() = bytes.into();
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let is_full = self.0.1.load(SeqCst);
        self.0.0.lock().extend(&bytes[..if is_full { bytes.len() / 2 } else { bytes.len() }]);
        if is_full { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

#[test]
fn a_full_disk_is_reported_and_leaves_a_journal_that_can_be_read() {
    let disk = SmallDisk::default();
    let journal = Journal::new(Some(Box::new(disk.clone())), BOOT, Vec::new());
    let send = |number, is_full| {
        disk.0.1.store(is_full, SeqCst);
        journal.open(&goal(number));
        assert!(journal.poll_saved(id(number)).is_pending());
        journal.save();
        (
            journal.poll_saved(id(number)).map(|saved| saved.is_ok()),
            read(&disk.0.0.lock(), BOOT).unwrap().len(),
        )
    };
    let outcomes = [send(1, false), send(2, true), send(3, true), send(4, false)];
    assert_eq!(
        outcomes,
        [(true, 1), (false, 1), (false, 1), (true, 4)].map(|(is_ok, count)| (Poll::Ready(is_ok), count))
    );
}

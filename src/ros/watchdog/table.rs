//! What a node and its watchdog share: a file in memory with the heartbeat, the verdict and the open goals.
//!
//! The node writes a goal, then reads the verdict, and only then sends the goal. The watchdog writes its verdict,
//! and then reads the goals. So it knows every goal that goes out, and no goal wakes it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::comms::transport::GoalId;
use crate::comms::{GoalEnd, GoalJournal, JournalEntry, OpenGoal};
use crate::store::Journal;
use crate::store::journal_format::{read_record, write_record};

/// Each goal has a page, since a kill cannot cut short a write within one. The first page has the rest.
const PAGE: u64 = 4096;
const HEARTBEAT_AT: u64 = 0;
const VERDICT_AT: u64 = 8;
/// With more servers than this, a goal might not fit its page.
const MAX_SERVERS: usize = 16;

/// The file of one watchdog.
pub(super) struct WatchFile(pub File);

impl WatchFile {
    pub fn heartbeat(&self) -> u64 {
        self.word(HEARTBEAT_AT)
    }

    pub fn beat(&self) {
        let _ = self.0.write_all_at(&(self.heartbeat() + 1).to_le_bytes(), HEARTBEAT_AT);
    }

    /// Whether the watchdog has taken the goals over.
    pub fn has_verdict(&self) -> bool {
        self.word(VERDICT_AT) != 0
    }

    pub fn give_verdict(&self) {
        let _ = self.0.write_all_at(&[1], VERDICT_AT);
    }

    pub fn goals(&self) -> Vec<OpenGoal> {
        let pages = self.0.metadata().map_or(0, |file| file.len().div_ceil(PAGE));
        let read = |page: u64| {
            let mut bytes = [0; PAGE as usize];
            // A node that is still running may be writing to it.
            (0..3).find_map(|_| {
                self.0.read_at(&mut bytes, page * PAGE).ok().and_then(|_| read_record(&bytes).ok())
            })?
        };
        let open =
            |((_, entry), _)| if let Some(JournalEntry::Open(goal)) = entry { Some(goal) } else { None };
        (1..pages).filter_map(read).filter_map(open).collect()
    }

    fn word(&self, at: u64) -> u64 {
        let mut bytes = [0; 8];
        let _ = self.0.read_at(&mut bytes, at);
        u64::from_le_bytes(bytes)
    }
}

/// The node's open goals, as it keeps them for the present watchdog and the next.
#[derive(Default)]
pub struct SharedGoals(Mutex<GoalPages>);

#[derive(Default)]
struct GoalPages {
    file: Option<Arc<WatchFile>>,
    /// The page and the record of each goal.
    goals: BTreeMap<GoalId, (u64, Vec<u8>)>,
    free: Vec<u64>,
}

impl SharedGoals {
    /// Starts a new file with the goals and no verdict, for a new watchdog.
    pub(super) fn renew(&self) -> io::Result<Arc<WatchFile>> {
        let file = File::from(memfd_create("bt_watchdog", MemfdFlags::CLOEXEC)?);
        file.write_all_at(&[0; 16], 0)?;
        let mut pages = self.0.lock();
        pages.goals.values().try_for_each(|(page, record)| file.write_all_at(record, page * PAGE))?;
        Ok(pages.file.insert(Arc::new(WatchFile(file))).clone())
    }

    pub(super) fn has_verdict(&self) -> bool {
        let file = self.0.lock().file.clone();
        file.is_some_and(|file| file.has_verdict())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().goals.is_empty()
    }

    fn set(&self, id: GoalId, goal: Option<&OpenGoal>) {
        let mut record = Vec::with_capacity(512);
        let entry = goal.cloned().map(|mut goal| {
            goal.resources = None;
            goal.servers.truncate(MAX_SERVERS);
            JournalEntry::Open(goal)
        });
        write_record(&mut record, id, entry.as_ref());
        let pages = &mut *self.0.lock();
        let page = match (pages.goals.remove(&id), goal) {
            (Some((page, _)), _) => page,
            (None, Some(_)) => pages.free.pop().unwrap_or(pages.goals.len() as u64 + 1),
            (None, None) => return,
        };
        if let Some(Err(error)) = pages.file.as_ref().map(|file| file.0.write_all_at(&record, page * PAGE)) {
            log::warn!("Cannot tell the watchdog about goal {id}: {error}");
        }
        match goal {
            Some(_) => drop(pages.goals.insert(id, (page, record))),
            None => pages.free.push(page),
        }
    }
}

/// A journal whose open goals the watchdog can read too.
pub struct WatchedJournal {
    journal: Arc<Journal>,
    shared: Arc<SharedGoals>,
}

impl WatchedJournal {
    pub fn new(journal: Arc<Journal>, shared: Arc<SharedGoals>) -> Self {
        journal.open_goals().iter().for_each(|goal| shared.set(goal.id, Some(goal)));
        Self { journal, shared }
    }
}

impl GoalJournal for WatchedJournal {
    fn open(&self, goal: &OpenGoal) {
        self.shared.set(goal.id, Some(goal));
        self.journal.open(goal);
    }

    fn close(&self, id: GoalId, end: Option<GoalEnd>) {
        self.shared.set(id, None);
        self.journal.close(id, end);
    }

    fn find(&self, id: GoalId) -> Option<JournalEntry> {
        self.journal.find(id)
    }

    fn poll_saved(&self, id: GoalId) -> Poll<Result<(), String>> {
        self.journal.poll_saved(id)
    }

    fn save(&self) {
        self.journal.save();
    }

    fn save_soon(&self, waker: Waker) {
        self.journal.save_soon(waker);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comms::transport::{Gid, ServerProcess};

    fn goal(number: u8) -> OpenGoal {
        let process =
            ServerProcess { boot: [255; 16], namespace: u64::MAX, pid: u32::MAX, start_time: u64::MAX };
        OpenGoal {
            id: GoalId([number; 16]),
            action: "a".repeat(255),
            type_name: "t".repeat(255),
            resources: None,
            blocks_others: true,
            is_durable: false,
            is_accepted: false,
            servers: vec![(Gid([number; 16]), Some(process)); MAX_SERVERS],
        }
    }

    #[test]
    fn each_watchdog_reads_the_open_goals_and_pages_are_reused() {
        let shared = SharedGoals::default();
        let set = |number, is_open: bool| shared.set(goal(number).id, is_open.then(|| goal(number)).as_ref());
        set(1, true);
        let first = shared.renew().unwrap();
        for (number, is_open) in
            [(2, true), (3, true), (2, true), (1, false), (9, false), (4, true), (3, false)]
        {
            set(number, is_open);
        }
        assert_eq!(first.goals(), [goal(4), goal(2)]);
        assert_eq!(first.0.metadata().unwrap().len().div_ceil(PAGE), 4);
        first.give_verdict();
        assert!(shared.has_verdict());
        assert_eq!(shared.renew().unwrap().goals(), [goal(4), goal(2)]);
        assert!(!shared.has_verdict());
    }
}

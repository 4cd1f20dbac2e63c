//! What outlives a node that is killed: the file of its journal, and its watchdog.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Millis;
use super::schedule::CrashSpec;
use crate::comms::{Comms, GoalJournal, JournalEntry, OpenGoal};
use crate::store::{Journal, JournalFile, journal_format};

const BOOT: &str = "boot";
/// How long a watchdog follows goals.
const FOLLOW_TIME: Millis = 75_000;

#[derive(Clone, Default)]
struct MemoryFile(Arc<Mutex<FileContent>>);

#[derive(Default)]
struct FileContent {
    bytes: Vec<u8>,
    /// How many were there when the last goal went out. A kill may have come before any of the rest.
    certain: usize,
}

impl JournalFile for MemoryFile {
    fn replace(&mut self, bytes: &[u8]) -> io::Result<()> {
        *self.0.lock() = FileContent { bytes: bytes.into(), certain: bytes.len() };
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().bytes.extend(bytes);
        Ok(())
    }
}

struct SimWatchdog {
    comms: Comms,
    goals: Vec<OpenGoal>,
    journal: Arc<Journal>,
    until: Millis,
}

#[derive(Default)]
pub struct Survivors {
    file: MemoryFile,
    /// That of the node, while one is up.
    journal: Option<Arc<Journal>>,
    goals_sent: usize,
    watchdogs: Vec<SimWatchdog>,
    /// What the watchdogs have left for the next node.
    ends: Vec<journal_format::JournalNote>,
}

impl Survivors {
    pub fn is_node_up(&self) -> bool {
        self.journal.is_some()
    }

    /// Gives a new node the journal, and the goals that are open in it.
    pub fn start_node(&mut self, comms: &Comms) {
        let earlier = journal_format::read(&self.file.0.lock().bytes, BOOT).unwrap();
        let journal = Arc::new(Journal::new(Some(Box::new(self.file.clone())), BOOT, earlier));
        journal.take_ends(std::mem::take(&mut self.ends));
        journal.save();
        comms.keep_journal(journal.clone(), &journal.open_goals());
        self.journal = Some(journal);
    }

    /// Takes from the file what a kill now may cost it. Returns the goals that a watchdog would find.
    pub fn kill_node(&mut self, crash: CrashSpec) -> Vec<OpenGoal> {
        let goals = self.journal.take().map(|journal| journal.open_goals()).unwrap_or_default();
        let FileContent { mut bytes, certain } = std::mem::take(&mut *self.file.0.lock());
        bytes.truncate(certain + (bytes.len() - certain) * usize::from(crash.written) / 100);
        let (bytes, goals) = if crash.forgets_goals { Default::default() } else { (bytes, goals) };
        // The dying node keeps the old file.
        self.file = MemoryFile(Arc::new(Mutex::new(FileContent { bytes, certain: 0 })));
        goals
    }

    pub fn start_watchdog(&mut self, comms: Comms, goals: Vec<OpenGoal>, now: Millis) {
        let notes = goals.iter().map(|goal| (goal.id, Some(JournalEntry::Open(goal.clone())))).collect();
        let journal = Arc::new(Journal::new(None, BOOT, notes));
        comms.keep_journal(journal.clone(), &goals);
        self.watchdogs.push(SimWatchdog { comms, goals, journal, until: now + FOLLOW_TIME });
    }

    /// When a watchdog next gives up.
    pub fn next_due(&self) -> Option<Millis> {
        self.watchdogs.iter().map(|watchdog| watchdog.until).min()
    }

    /// Does the work of the journal's thread, and lets the watchdogs exit that are done. Returns whether the
    /// journal was saved, which may let a goal go.
    pub fn step(&mut self, now: Millis, goals_sent: usize) -> bool {
        for watchdog in &mut self.watchdogs {
            let ended = watchdog.goals.extract_if(.., |goal| watchdog.journal.find(goal.id).is_none());
            self.ends.extend(ended.map(|goal| (goal.id, None)));
        }
        let exited = self.watchdogs.extract_if(.., |it| it.goals.is_empty() || it.until <= now);
        exited.for_each(|watchdog| watchdog.comms.close());
        if std::mem::replace(&mut self.goals_sent, goals_sent) < goals_sent {
            let mut file = self.file.0.lock();
            file.certain = file.bytes.len();
        }
        self.journal
            .as_ref()
            .filter(|journal| !journal.is_saved())
            .inspect(|journal| journal.save())
            .is_some()
    }
}

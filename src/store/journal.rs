//! The goal journal: its notes in memory, and saving them to a file of bounded size.
//!
//! Nothing is synced. The kernel keeps what a killed process has written, and a goal cannot wait for a disk.

use std::collections::BTreeMap;
use std::io;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::journal_format::{JournalNote, header, write_record};
use crate::comms::transport::GoalId;
use crate::comms::{GoalEnd, GoalJournal, JournalEntry, OpenGoal};

/// The most ends of durable goals that are kept, and their most bytes. The oldest go first.
pub(super) const MAX_ENDS: usize = 1024;
const MAX_END_BYTES: usize = 16 << 20;
/// The file is written anew when it has grown by this much, and to twice its size.
pub(super) const MAX_GROWTH: usize = 1 << 20;
/// How long a note that nothing waits for may stay unsaved, so that a quick series of goals saves it in passing.
const SAVE_DELAY: Duration = Duration::from_millis(5);

/// Where a journal is saved.
pub trait JournalFile: Send {
    /// Replaces the whole content, or leaves it as it was.
    fn replace(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Adds to the content. A failure may leave a part of `bytes`.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;
}

pub struct Journal {
    notes: Mutex<JournalNotes>,
    changed: Condvar,
    /// Held while the file is written, and taken before `notes`.
    writer: Mutex<JournalWriter>,
}

#[derive(Default)]
struct JournalNotes {
    /// Each with the number of the note that it is from.
    entries: BTreeMap<GoalId, (u64, JournalEntry)>,
    /// The closed entries by that number, each with its size in the file once it is known.
    ends: BTreeMap<u64, (GoalId, usize)>,
    end_bytes: usize,
    unsaved: Vec<GoalId>,
    /// The number of the last note, and of the last that a save has covered.
    count: u64,
    saved: u64,
    /// Why the last save failed.
    error: Option<String>,
    waiting: Vec<Waker>,
    /// Whether the thread of [`Journal::keep_saving`] has been asked for a save.
    is_due: bool,
    is_stopped: bool,
}

struct JournalWriter {
    file: Option<Box<dyn JournalFile>>,
    boot: String,
    /// The file's size, and the size at which it is written anew. Zero while its content is in doubt.
    size: usize,
    limit: usize,
}

impl Journal {
    /// Goes on from the `earlier` notes. With no `file`, it is only in memory. `boot` names the machine's present boot.
    pub fn new(file: Option<Box<dyn JournalFile>>, boot: &str, earlier: Vec<JournalNote>) -> Self {
        let mut notes = JournalNotes::default();
        earlier.into_iter().for_each(|(id, entry)| drop(notes.set(id, entry)));
        let writer = JournalWriter { file, boot: boot.into(), size: 0, limit: 0 };
        Self { notes: Mutex::new(notes), changed: Condvar::new(), writer: Mutex::new(writer) }
    }

    /// The goals that may be running.
    pub fn open_goals(&self) -> Vec<OpenGoal> {
        let open = |(_, entry): &(u64, JournalEntry)| match entry {
            JournalEntry::Open(goal) => Some(goal.clone()),
            JournalEntry::Closed(_) => None,
        };
        self.notes.lock().entries.values().filter_map(open).collect()
    }

    /// Takes the ends that a watchdog has seen. They count only for goals that are open here.
    pub fn take_ends(&self, ends: impl IntoIterator<Item = JournalNote>) {
        for (id, entry) in ends {
            if let (Some(JournalEntry::Open(_)), None | Some(JournalEntry::Closed(_))) =
                (self.find(id), &entry)
            {
                self.note(id, entry);
            }
        }
    }

    /// Whether the file has every note.
    pub fn is_saved(&self) -> bool {
        let notes = self.notes.lock();
        notes.error.is_none() && notes.saved == notes.count
    }

    /// Saves the notes that no sender of a goal saves, until [`Journal::stop`]. Give it a thread.
    pub fn keep_saving(&self) {
        loop {
            let mut notes = self.notes.lock();
            self.changed.wait_while(&mut notes, |notes| !notes.is_due && !notes.is_stopped);
            self.changed.wait_while_for(&mut notes, |it| it.waiting.is_empty() && !it.is_stopped, SAVE_DELAY);
            notes.is_due = false;
            let is_stopped = notes.is_stopped;
            drop(notes);
            self.save();
            if is_stopped {
                return;
            }
        }
    }

    /// Ends [`Journal::keep_saving`], after a last save.
    pub fn stop(&self) {
        self.notes.lock().is_stopped = true;
        self.changed.notify_one();
    }

    fn note(&self, id: GoalId, entry: Option<JournalEntry>) {
        let is_about_to_go = match &entry {
            Some(JournalEntry::Open(goal)) => !goal.is_accepted,
            Some(JournalEntry::Closed(end)) => matches!(end, GoalEnd::Unsent),
            None => false,
        };
        let mut notes = self.notes.lock();
        let was_open = matches!(notes.set(id, entry), Some(JournalEntry::Open(_)));
        // The sender of a new goal saves its note, and does not pay for waking another thread.
        if (was_open || !is_about_to_go) && !std::mem::replace(&mut notes.is_due, true) {
            self.changed.notify_one();
        }
    }
}

impl JournalNotes {
    /// Returns the entry that it replaces.
    fn set(&mut self, id: GoalId, entry: Option<JournalEntry>) -> Option<JournalEntry> {
        self.count += 1;
        if self.unsaved.last() != Some(&id) {
            self.unsaved.push(id);
        }
        let earlier = self.remove(id);
        if let Some(entry) = entry {
            if let JournalEntry::Closed(_) = entry {
                self.ends.insert(self.count, (id, 0));
            }
            self.entries.insert(id, (self.count, entry));
        }
        self.drop_oldest_ends();
        earlier
    }

    fn remove(&mut self, id: GoalId) -> Option<JournalEntry> {
        let (number, entry) = self.entries.remove(&id)?;
        self.end_bytes -= self.ends.remove(&number).map_or(0, |(_, size)| size);
        Some(entry)
    }

    fn set_size(&mut self, number: u64, size: usize) {
        if let Some((_, known)) = self.ends.get_mut(&number) {
            self.end_bytes = self.end_bytes - std::mem::replace(known, size) + size;
        }
    }

    fn drop_oldest_ends(&mut self) {
        while self.ends.len() > MAX_ENDS || self.end_bytes > MAX_END_BYTES {
            let Some((_, &(oldest, _))) = self.ends.first_key_value() else { return };
            self.remove(oldest);
        }
    }
}

impl JournalWriter {
    fn write(&mut self, bytes: &[u8], is_whole: bool) -> io::Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        let limit = std::mem::take(&mut self.limit);
        if is_whole {
            file.replace(bytes)?;
            (self.size, self.limit) = (bytes.len(), bytes.len() + bytes.len().max(MAX_GROWTH));
        } else {
            file.append(bytes)?;
            (self.size, self.limit) = (self.size + bytes.len(), limit);
        }
        Ok(())
    }
}

impl GoalJournal for Journal {
    fn open(&self, goal: &OpenGoal) {
        self.note(goal.id, Some(JournalEntry::Open(goal.clone())));
    }

    fn close(&self, id: GoalId, end: Option<GoalEnd>) {
        self.note(id, end.map(JournalEntry::Closed));
    }

    fn find(&self, id: GoalId) -> Option<JournalEntry> {
        self.notes.lock().entries.get(&id).map(|(_, entry)| entry.clone())
    }

    fn poll_saved(&self, id: GoalId) -> Poll<Result<(), String>> {
        let notes = self.notes.lock();
        match notes.entries.get(&id) {
            Some((number, _)) if *number > notes.saved => Poll::Pending,
            _ => Poll::Ready(notes.error.clone().map_or(Ok(()), Err)),
        }
    }

    fn save(&self) {
        let mut writer = self.writer.lock();
        let is_whole = writer.file.is_some() && writer.size >= writer.limit;
        let mut notes = self.notes.lock();
        let (count, unsaved) = (notes.count, std::mem::take(&mut notes.unsaved));
        if unsaved.is_empty() && !is_whole {
            return;
        }
        let ids = if is_whole { notes.entries.keys().copied().collect() } else { unsaved };
        let mut batch: Vec<_> = ids.into_iter().map(|id| (id, notes.entries.get(&id).cloned())).collect();
        drop(notes);

        // A reader learns from the order which ends are the oldest.
        batch.sort_by_key(|(_, entry)| entry.as_ref().map(|(number, _)| *number));
        let (mut bytes, mut sizes) =
            (if is_whole { header(&writer.boot) } else { Vec::with_capacity(512) }, Vec::new());
        for (id, entry) in &batch {
            let start = bytes.len();
            write_record(&mut bytes, *id, entry.as_ref().map(|(_, entry)| entry));
            if let Some((number, JournalEntry::Closed(_))) = entry {
                sizes.push((*number, bytes.len() - start));
            }
        }
        let error = writer
            .write(&bytes, is_whole)
            .err()
            .map(|error| format!("cannot write the goal journal: {error}"));

        let mut notes = self.notes.lock();
        sizes.into_iter().for_each(|(number, size)| notes.set_size(number, size));
        notes.drop_oldest_ends();
        match (&notes.error, &error) {
            (None, Some(error)) => {
                log::warn!("The node {error}. After a crash, it may not know of all its goals.")
            }
            (Some(_), None) => log::info!("The goal journal is written again."),
            _ => {}
        }
        (notes.saved, notes.error) = (count, error);
        let waiting = std::mem::take(&mut notes.waiting);
        drop((notes, writer));
        waiting.into_iter().for_each(Waker::wake);
    }

    fn save_soon(&self, waker: Waker) {
        let mut notes = self.notes.lock();
        if notes.saved == notes.count {
            drop(notes);
            return waker.wake();
        }
        if !notes.waiting.iter().any(|other| other.will_wake(&waker)) {
            notes.waiting.push(waker);
        }
        notes.is_due = true;
        self.changed.notify_one();
    }
}

//! The journal's files in a [`StateDir`]: `goals.journal`, and an `ID.ended` for each goal that a watchdog has seen end.
//!
//! A watchdog may outlive its node's lock on the folder, so it never writes to the journal itself.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::journal_format::{JournalNote, header, read, write_record};
use super::{Journal, JournalFile, StateDir, unused_name};
use crate::comms::transport::GoalId;
use crate::comms::{GoalEnd, GoalJournal, JournalEntry};

pub(super) const JOURNAL: &str = "goals.journal";
const ENDED: &str = "ended";
/// No journal grows this large.
const MAX_SIZE: u64 = 128 << 20;

/// The journal that earlier processes have left in `dir`. One that cannot be read is set aside, with an error in
/// the log. `boot` names the machine's present boot.
pub fn open_journal(dir: &StateDir, boot: &str) -> Journal {
    let path = dir.path().join(JOURNAL);
    let (earlier, may_write) = match read_file(&path, boot) {
        Ok(notes) => (notes, true),
        Err(error) => (Vec::new(), set_aside(&path, &error)),
    };
    let file = may_write.then(|| Box::new(DiskJournal { path, file: None }) as Box<dyn JournalFile>);
    let journal = Journal::new(file, boot, earlier);
    let files = fs::read_dir(dir.path()).into_iter().flatten().flatten().map(|file| file.path());
    let ends: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == ENDED)).collect();
    // A goal whose end cannot be read stays open, and its server is asked.
    journal.take_ends(ends.iter().flat_map(|path| read_file(path, boot).unwrap_or_default()));
    journal.save();
    if may_write && journal.is_saved() {
        ends.iter().for_each(|path| drop(fs::remove_file(path)));
    }
    journal
}

/// Tells the next node that uses the folder `dir` that a goal has ended.
pub fn leave_end(dir: &Path, id: GoalId, end: Option<GoalEnd>) -> io::Result<()> {
    let mut bytes = header("");
    write_record(&mut bytes, id, end.map(JournalEntry::Closed).as_ref());
    DiskJournal { path: dir.join(format!("{id}.{ENDED}")), file: None }.replace(&bytes)
}

fn read_file(path: &Path, boot: &str) -> Result<Vec<JournalNote>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        metadata => {
            ensure!(metadata.map(|it| it.is_file() && it.len() <= MAX_SIZE)?, "it is not a goal journal")
        }
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_SIZE).read_to_end(&mut bytes)?;
    read(&bytes, boot)
}

/// Returns whether the journal's name is free.
fn set_aside(path: &Path, error: &anyhow::Error) -> bool {
    let aside = unused_name(path);
    let moved = fs::rename(path, &aside);
    let outcome = match &moved {
        Ok(()) => format!("It was moved to {}", aside.display()),
        Err(error) => format!("It cannot be moved aside ({error}), so this node keeps no journal"),
    };
    log::error!(
        "Cannot read {}: {error:#}. {outcome}. If the last node crashed, check that none of its goals is running.",
        path.display()
    );
    moved.is_ok()
}

struct DiskJournal {
    path: PathBuf,
    file: Option<File>,
}

impl JournalFile for DiskJournal {
    fn replace(&mut self, bytes: &[u8]) -> io::Result<()> {
        let new = self.path.with_added_extension("new");
        let write = || {
            let mut file = File::create(&new)?;
            file.write_all(bytes)?;
            fs::rename(&new, &self.path).map(|()| file)
        };
        let file = write().map_err(|error: io::Error| {
            let _ = fs::remove_file(&new);
            io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
        })?;
        self.file = Some(file);
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.as_mut().ok_or(ErrorKind::NotFound)?.write_all(bytes)
    }
}

//! The bytes of a goal journal: one line of text, and then records, of which the last about a goal counts.
//!
//! A record is its length, the complement of that, its CRC-32, each as four bytes in little-endian order, and
//! then MessagePack. Files depend on every name in [`JournalRecord`]: a change needs a new [`VERSION`].

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::comms::transport::{GoalId, GoalStatus, LazyValue};
use crate::comms::{GoalEnd, JournalEntry, OpenGoal};
use crate::model::value::stored::StoredValue;

const TITLE: &str = "bt_executor goal journal, version ";
const VERSION: u32 = 1;
/// A result that takes more than this is not kept.
const MAX_RECORD: usize = 4 << 20;

/// A goal, and what is noted about it. `None` means that it has ended, and that there is no more to know.
pub type JournalNote = (GoalId, Option<JournalEntry>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum JournalRecord<G> {
    Open(G),
    Closed(GoalId),
    Unsent(GoalId),
    Rejected(GoalId),
    Finished(GoalId, GoalStatus, StoredValue),
    Unknown(GoalId),
}

/// The first line. `boot` names the present boot of the machine.
pub fn header(boot: &str) -> Vec<u8> {
    format!("{TITLE}{VERSION}, boot {boot}\n").into()
}

/// Appends the record of a note. This converts a result.
pub fn write_record(bytes: &mut Vec<u8>, id: GoalId, entry: Option<&JournalEntry>) {
    let record = match entry {
        None => JournalRecord::Closed(id),
        Some(JournalEntry::Open(goal)) => JournalRecord::Open(goal),
        Some(JournalEntry::Closed(GoalEnd::Unsent)) => JournalRecord::Unsent(id),
        Some(JournalEntry::Closed(GoalEnd::Rejected)) => JournalRecord::Rejected(id),
        Some(JournalEntry::Closed(GoalEnd::Unknown)) => JournalRecord::Unknown(id),
        Some(JournalEntry::Closed(GoalEnd::Finished(status, result))) => StoredValue::try_from(&***result)
            .map_or(JournalRecord::Closed(id), |result| JournalRecord::Finished(id, *status, result)),
    };
    let start = bytes.len();
    bytes.extend([0; 12]);
    rmp_serde::encode::write_named(bytes, &record).expect("a record is plain data, and a Vec takes any");
    let payload = &bytes[start + 12..];
    if payload.len() > MAX_RECORD {
        bytes.truncate(start);
        return write_record(bytes, id, None);
    }
    let length = payload.len() as u32;
    let words = [length, !length, crc32fast::hash(payload)].map(u32::to_le_bytes);
    bytes[start..start + 12].copy_from_slice(words.as_flattened());
}

/// The notes of a journal, in order. The error says how it is damaged.
///
/// A write that was cut short is no damage, and is left out: a goal goes out only after its record is written.
pub fn read(bytes: &[u8], boot: &str) -> Result<Vec<JournalNote>> {
    if is_blank(bytes) {
        return Ok(Vec::new());
    }
    let line_end = bytes.iter().position(|byte| *byte == b'\n').unwrap_or_default();
    let line = str::from_utf8(&bytes[..line_end]).ok().and_then(|line| line.strip_prefix(TITLE));
    let (version, rest) = line.and_then(|line| line.split_once(',')).context("it is not a goal journal")?;
    let version: u32 = version.parse().ok().context("it is not a goal journal")?;
    ensure!(
        version == VERSION,
        "it has format version {version}, and this node reads only version {VERSION}"
    );
    let is_same_boot = !boot.is_empty() && rest.strip_prefix(" boot ") == Some(boot);
    let (mut notes, mut at) = (Vec::new(), line_end + 1);
    while let Some((note, length)) =
        read_record(&bytes[at..]).with_context(|| format!("it is damaged at byte {at}"))?
    {
        // A power cut may have taken the record that says that it was sent after all.
        let is_stale = !is_same_boot && matches!(note.1, Some(JournalEntry::Closed(GoalEnd::Unsent)));
        notes.push(if is_stale { (note.0, None) } else { note });
        at += length;
    }
    Ok(notes)
}

/// The record at the start of `bytes`, and its size. `None` if no whole one was written.
pub fn read_record(bytes: &[u8]) -> Result<Option<(JournalNote, usize)>> {
    let ([length, complement, checksum, ..], _) = bytes.as_chunks() else { return Ok(None) };
    let [length, complement, checksum] = [*length, *complement, *checksum].map(u32::from_le_bytes);
    if is_blank(bytes) {
        return Ok(None);
    }
    ensure!(length == !complement, "a record has no valid length");
    let Some(payload) = bytes[12..].get(..length as usize) else { return Ok(None) };
    ensure!(crc32fast::hash(payload) == checksum, "a record does not match its checksum");
    let closed = |id, end| (id, Some(JournalEntry::Closed(end)));
    let note = match rmp_serde::from_slice::<JournalRecord<OpenGoal>>(payload)? {
        JournalRecord::Open(goal) => (goal.id, Some(JournalEntry::Open(goal))),
        JournalRecord::Closed(id) => (id, None),
        JournalRecord::Unsent(id) => closed(id, GoalEnd::Unsent),
        JournalRecord::Rejected(id) => closed(id, GoalEnd::Rejected),
        JournalRecord::Unknown(id) => closed(id, GoalEnd::Unknown),
        JournalRecord::Finished(id, status, result) => {
            let result = result.into_value()?;
            closed(id, GoalEnd::Finished(status, Arc::new(LazyLock::new(Box::new(|| result) as LazyValue))))
        }
    };
    Ok(Some((note, 12 + payload.len())))
}

/// After a power cut, what had not reached the disk can read as zeros.
fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}

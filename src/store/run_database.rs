//! The checkpoints of durable runs and the persistent entries, as tables of a redb database.
//!
//! A large value has a row of its own, which checkpoints refer to. So a step writes only what it has changed, and
//! 10,000 queued orders keep one copy of their trees' files and of a site file.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashMap;
use redb::{Database, ReadableDatabase, ReadableTable, StorageBackend, Table, TableDefinition};

use crate::engine::runner::{Checkpoint, RunId, StoreChange};
use crate::model::value::stored::StoredValue;
use crate::model::value::{RecordType, Value};

/// Of these tables, their rows, and the layout of checkpoints.
pub const VERSION: u64 = 1;

const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const RUNS: TableDefinition<u64, &[u8]> = TableDefinition::new("runs");
const VALUES: TableDefinition<u64, &[u8]> = TableDefinition::new("values");
const ENTRIES: TableDefinition<&str, &[u8]> = TableDefinition::new("entries");

/// A value with more parts, or 16 times as many bytes, is large.
const SMALL: usize = 64;
const CACHE_BYTES: usize = 2 << 20;

/// A checkpoint's small values, and for each large one its place among them and its row.
type RunRow = (StoredValue, Vec<(usize, u64)>);

/// Finds an installed message type.
pub type InstalledTypes<'a> = &'a dyn Fn(&str) -> Option<Arc<RecordType>>;

pub struct RunDatabase {
    database: Database,
    /// How many changes it has had.
    commits: u64,
    /// The rows of `VALUES` that each run refers to.
    uses: HashMap<u64, Vec<u64>>,
    large: LargeValues,
}

#[derive(Default)]
struct LargeValues {
    /// By row: how often it is referred to, and the value, which keeps its address taken.
    rows: BTreeMap<u64, (usize, Option<Value>)>,
    by_address: HashMap<usize, u64>,
}

/// All that a database holds.
#[derive(Default)]
pub struct StoredState {
    pub runs: Vec<(RunId, Checkpoint)>,
    pub entries: BTreeMap<String, Value>,
}

/// The error for a database of a later release.
#[derive(Debug)]
pub struct NewerVersion(u64);

impl fmt::Display for NewerVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it has format version {}, and this node reads only up to version {VERSION}", self.0)
    }
}

impl std::error::Error for NewerVersion {}

impl RunDatabase {
    /// `backend` must be empty.
    pub fn create(backend: impl StorageBackend) -> Result<Self> {
        let database = Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(backend)?;
        let mut created =
            Self { database, commits: 0, uses: HashMap::default(), large: LargeValues::default() };
        created.write(&StoreChange::default()).map(|_| created)
    }

    /// Checks every page, and undoes a change that a crash has cut short.
    pub fn open(backend: impl StorageBackend) -> Result<Self> {
        let mut builder = Database::builder();
        let database = builder
            .set_cache_size(CACHE_BYTES)
            .set_check_integrity_on_open(true)
            .create_with_backend(backend)?;
        let (read, mut large, mut uses) =
            (database.begin_read()?, LargeValues::default(), HashMap::default());
        let meta = |key| {
            anyhow::Ok(read.open_table(META)?.get(key)?.with_context(|| format!("it has no {key}"))?.value())
        };
        let version = meta("version")?;
        anyhow::ensure!(version <= VERSION, NewerVersion(version));
        let commits = meta("commits")?;
        for row in read.open_table(RUNS)?.iter()? {
            let (run, bytes) = row?;
            let (_, references): (serde::de::IgnoredAny, Vec<(usize, u64)>) =
                rmp_serde::from_slice(bytes.value())?;
            references.iter().for_each(|(_, row)| large.rows.entry(*row).or_default().0 += 1);
            uses.insert(run.value(), references.into_iter().map(|(_, row)| row).collect());
        }
        Ok(Self { database, commits, uses, large })
    }

    pub fn commits(&self) -> u64 {
        self.commits
    }

    pub fn read(&self, installed: InstalledTypes) -> Result<StoredState> {
        let (read, mut state, mut large) =
            (self.database.begin_read()?, StoredState::default(), HashMap::default());
        let decode = |bytes: &[u8]| rmp_serde::from_slice::<StoredValue>(bytes)?.into_value_for(installed);
        for row in read.open_table(VALUES)?.iter()? {
            let (row, bytes) = row?;
            large.insert(row.value(), decode(bytes.value())?);
        }
        for row in read.open_table(RUNS)?.iter()? {
            let (run, bytes) = row?;
            let (small, references): RunRow = rmp_serde::from_slice(bytes.value())?;
            let mut values: Vec<_> =
                small.into_value_for(installed)?.items().context("a run is not a list")?.collect();
            for (place, row) in references {
                let (value, slot) =
                    large.get(&row).zip(values.get_mut(place)).context("a value is missing")?;
                slot.clone_from(value);
            }
            state.runs.push((RunId::from_number(run.value()), values));
        }
        for row in read.open_table(ENTRIES)?.iter()? {
            let (key, bytes) = row?;
            state.entries.insert(key.value().into(), decode(bytes.value())?);
        }
        Ok(state)
    }

    /// Commits a change with one sync, and returns the runs that cannot be saved. After an error, open it again.
    pub fn write(&mut self, change: &StoreChange) -> Result<Vec<(RunId, String)>> {
        let (write, mut unfit) = (self.database.begin_write()?, Vec::new());
        {
            let (mut runs, mut values, mut released) =
                (write.open_table(RUNS)?, write.open_table(VALUES)?, Vec::new());
            for (id, checkpoint) in &change.runs {
                let Some(checkpoint) = checkpoint else {
                    runs.remove(id.number())?;
                    released.extend(self.uses.remove(&id.number()).unwrap_or_default());
                    continue;
                };
                match self.large.split(checkpoint) {
                    Ok(split) => {
                        let row = self.large.insert(split, &mut values)?;
                        runs.insert(id.number(), &rmp_serde::to_vec(&row)?[..])?;
                        let used = row.1.into_iter().map(|(_, row)| row).collect();
                        released.extend(self.uses.insert(id.number(), used).unwrap_or_default());
                    }
                    Err(error) => unfit.push((*id, format!("{error:#}"))),
                }
            }
            released.into_iter().try_for_each(|row| self.large.release(row, &mut values))?;
            let mut entries = write.open_table(ENTRIES)?;
            for (key, value) in &change.entries {
                match value.as_ref().map(StoredValue::try_from) {
                    Some(Ok(value)) => drop(entries.insert(key.as_str(), &rmp_serde::to_vec(&value)?[..])?),
                    Some(Err(error)) => log::error!("`{key}` is persistent, but {error}."),
                    None => drop(entries.remove(key.as_str())?),
                }
            }
            let mut meta = write.open_table(META)?;
            meta.insert("version", VERSION)?;
            meta.insert("commits", self.commits + 1)?;
        }
        write.commit()?;
        self.commits += 1;
        Ok(unfit)
    }
}

/// A checkpoint's small values; and each large one, with its place and, unless it has a row, its stored form.
type SplitCheckpoint<'a> = (StoredValue, Vec<(usize, &'a Value, Option<StoredValue>)>);

impl LargeValues {
    fn split<'a>(&self, checkpoint: &'a [Value]) -> Result<SplitCheckpoint<'a>> {
        let (mut small, mut large) = (Vec::with_capacity(checkpoint.len()), Vec::new());
        for (place, value) in checkpoint.iter().enumerate() {
            let has_row = address(value).is_some_and(|address| self.by_address.contains_key(&address));
            let is_large = has_row || room_after(value, SMALL).is_none();
            if is_large {
                large.push((place, value, (!has_row).then(|| value.try_into()).transpose()?));
            }
            small.push(if is_large { Value::Int(0) } else { value.clone() });
        }
        Ok(((&Value::from(small)).try_into()?, large))
    }

    fn insert(&mut self, (small, large): SplitCheckpoint, table: &mut Table<u64, &[u8]>) -> Result<RunRow> {
        let mut references = Vec::new();
        for (place, value, stored) in large {
            let next = self.rows.last_key_value().map_or(0, |(row, _)| row + 1);
            let row = *self.by_address.entry(address(value).context("a number is large")?).or_insert(next);
            if row == next {
                table.insert(row, &rmp_serde::to_vec(&stored.context("a value has no row")?)?[..])?;
            }
            self.rows.entry(row).or_insert_with(|| (0, Some(value.clone()))).0 += 1;
            references.push((place, row));
        }
        Ok((small, references))
    }

    fn release(&mut self, row: u64, table: &mut Table<u64, &[u8]>) -> Result<()> {
        self.rows.entry(row).and_modify(|(uses, _)| *uses -= 1);
        if let Some((_, (_, value))) = self.rows.extract_if(row..=row, |_, (uses, _)| *uses == 0).next() {
            value.as_ref().and_then(address).and_then(|address| self.by_address.remove(&address));
            table.remove(row)?;
        }
        Ok(())
    }
}

/// What tells a value from all others for as long as it is held. A value that is shared is never changed in place.
fn address(value: &Value) -> Option<usize> {
    match value {
        Value::Text(text) => Some(Arc::as_ptr(text).addr()),
        Value::List(items) => Some(Arc::as_ptr(items).addr()),
        Value::Array(items) => Some(Arc::as_ptr(items).addr()),
        Value::Record(record) => Some(Arc::as_ptr(record).addr()),
        _ => None,
    }
}

/// What is left of `room` parts, if `value` fits.
fn room_after(value: &Value, room: usize) -> Option<usize> {
    let all =
        |parts: &[Value]| parts.iter().try_fold(room.checked_sub(1)?, |room, part| room_after(part, room));
    match value {
        Value::Text(text) => room.checked_sub(1 + text.len() / 16),
        Value::Array(items) => room.checked_sub(1 + items.len() / 4),
        Value::List(items) => all(items),
        Value::Record(record) => all(record.values()),
        _ => room.checked_sub(1),
    }
}

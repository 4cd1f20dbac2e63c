//! The `$` entries, which all runs of a node share.
//!
//! Each blackboard keeps its own copy of those that it names. It takes the changes of others before a tick,
//! and gives its own after it. Ticks never overlap, so each is one step for the others.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use compact_str::CompactString;
use parking_lot::Mutex;

use super::{Blackboard, Scope, Slot};
use crate::model::value::{Path, Value};

/// The `$` entries of a [`Runner`](crate::runner::Runner). Any thread may use them.
#[derive(Debug, Default)]
pub struct SharedEntries {
    /// Each with the `version` of its last write.
    values: Mutex<BTreeMap<CompactString, (u64, Value)>>,
    /// Counts the changes.
    version: AtomicU64,
    /// The keys that survive a restart, each with the version that was last saved. Lock it before `values`.
    persistent: Mutex<BTreeMap<CompactString, u64>>,
}

/// A persistent entry, and its value unless it is unset.
pub(crate) type EntryChange = (String, Option<Value>);

impl SharedEntries {
    /// Every entry that is set, by its key with the `$`.
    pub fn all(&self) -> Vec<(String, Value)> {
        self.values.lock().iter().map(|(key, (_, value))| (key.to_string(), value.clone())).collect()
    }

    /// Sets `$key`, or a field such as `$key.field`, as [`Blackboard::set`] does. Other keys are ignored.
    pub fn set(self: &Arc<Self>, path: &str, value: Value) -> Result<()> {
        let mut blackboard = Blackboard::default();
        blackboard.share(self.clone());
        blackboard.set(path, value)?;
        blackboard.give_shared();
        Ok(())
    }

    /// Sets, in order, those of `entries` whose `$key` has no value yet.
    pub(crate) fn initialise(self: &Arc<Self>, entries: &[(String, Value)]) -> Result<()> {
        let is_unset = |path: Path| path.is_shared() && !self.values.lock().contains_key(path.key);
        let unset: Vec<_> = entries.iter().filter(|(key, _)| Path::parse(key).is_ok_and(is_unset)).collect();
        unset.into_iter().try_for_each(|(key, value)| self.set(key, value.clone()))
    }

    /// Gives these keys the values that were saved, and makes them persistent. One with no value keeps its own.
    pub(crate) fn restore(&self, keys: &[String], saved: &BTreeMap<String, Value>) {
        let (mut persistent, mut values) = (self.persistent.lock(), self.values.lock());
        for key in keys {
            if let Some(value) = saved.get(key).cloned() {
                values.insert(key.into(), (self.version.fetch_add(1, Ordering::Release) + 1, value));
            }
            persistent.insert(key.into(), values.get(key.as_str()).map_or(0, |(version, _)| *version));
        }
    }

    /// Counts the changes of all entries.
    pub(crate) fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    /// The persistent entries that have changed since the last call.
    pub(crate) fn take_persistent_changes(&self) -> Vec<EntryChange> {
        let (mut persistent, values) = (self.persistent.lock(), self.values.lock());
        let change = |(key, saved): (&CompactString, &mut u64)| {
            let (version, value) =
                values.get(key).map_or((0, None), |(version, value)| (*version, Some(value)));
            (std::mem::replace(saved, version) != version).then(|| (key.to_string(), value.cloned()))
        };
        persistent.iter_mut().filter_map(change).collect()
    }

    /// Removes every entry. What was saved of the persistent ones stays.
    pub fn clear(&self) {
        self.persistent.lock().clear();
        let mut values = self.values.lock();
        values.clear();
        self.version.fetch_add(1, Ordering::Release);
    }
}

/// Those of the node's initial `entries` that each run is given. A `$` entry is set only once.
pub(crate) fn without_shared(mut entries: Vec<(String, Value)>) -> Vec<(String, Value)> {
    entries.retain(|(key, _)| !Path::names_shared(key));
    entries
}

/// The key of a `$` entry as a user lists it, with or without its `$`.
pub(crate) fn persistent_key(text: &str) -> Result<String> {
    let name = text.trim().strip_prefix(Path::SHARED).unwrap_or(text.trim());
    let is_plain = !name.is_empty()
        && !name.contains(|letter: char| letter.is_whitespace() || ".[{}@$,;".contains(letter));
    ensure!(is_plain, "`{text}` is not a whole `$` entry; give a list such as [$count, $dock]");
    Ok(format!("{}{name}", Path::SHARED))
}

/// A blackboard's copies.
#[derive(Debug, Default)]
pub(super) struct SharedCopies {
    /// With none, the entries are the blackboard's own.
    store: Option<Arc<SharedEntries>>,
    /// The store's version when all copies were last current. `None` after a copy was added.
    version: Option<u64>,
    copies: Vec<SharedCopy>,
}

#[derive(Debug)]
struct SharedCopy {
    slot: Slot,
    /// The versions of the stored value, which is 0 for none, and of the entry, when they were last the same.
    stored: u64,
    own: u64,
}

impl SharedCopies {
    pub fn add(&mut self, slot: Slot) {
        self.copies.push(SharedCopy { slot, stored: 0, own: 0 });
        self.version = None;
    }
}

impl Blackboard {
    /// Makes the `$` entries copies of those in `store`.
    pub(crate) fn share(&mut self, store: Arc<SharedEntries>) {
        (self.shared.store, self.shared.version) = (Some(store), None);
    }

    /// Whether `slot` is a `$` entry, or a part of one.
    pub(crate) fn is_shared(&self, slot: Slot) -> bool {
        self.scope(slot) == Scope::ROOT && self.name(slot).starts_with(Path::SHARED)
    }

    /// Whether `slot` is a `$` entry that was written here since it was last given.
    pub(super) fn has_yet_to_give(&self, slot: Slot) -> bool {
        self.shared.copies.iter().any(|copy| copy.slot == slot && copy.own != self.version(slot))
    }

    /// Whether it names a `$` entry that survives a restart.
    pub(crate) fn has_persistent_entry(&self) -> bool {
        let SharedCopies { store: Some(store), copies, .. } = &self.shared else { return false };
        copies.iter().any(|copy| store.persistent.lock().contains_key(self.name(copy.slot)))
    }

    /// Copies what others have written, except over what this blackboard has yet to give.
    #[inline]
    pub(crate) fn take_shared(&mut self) {
        if !self.shared.copies.is_empty() {
            self.take_copies();
        }
    }

    /// Copies what was written here.
    #[inline]
    pub(crate) fn give_shared(&mut self) {
        if !self.shared.copies.is_empty() {
            self.give_copies();
        }
    }

    fn take_copies(&mut self) {
        let SharedCopies { store: Some(store), version, .. } = &self.shared else { return };
        if *version == Some(store.version.load(Ordering::Acquire)) {
            return;
        }
        let (store, mut copies) = (store.clone(), std::mem::take(&mut self.shared.copies));
        let values = store.values.lock();
        for SharedCopy { slot, stored, own } in &mut copies {
            let found = values.get(self.name(*slot));
            let newest = found.map_or(0, |(version, _)| *version);
            if self.version(*slot) == *own && newest != *stored {
                self.entries[slot.index()].value = found.map(|(_, value)| value.clone());
                self.changed(*slot);
                (*stored, *own) = (newest, self.version(*slot));
            }
        }
        (self.shared.version, self.shared.copies) = (Some(store.version.load(Ordering::Acquire)), copies);
    }

    fn give_copies(&mut self) {
        let SharedCopies { store: Some(store), copies, .. } = &mut self.shared else { return };
        for SharedCopy { slot, stored, own } in copies {
            let entry = &self.entries[slot.index()];
            if std::mem::replace(own, entry.version) == entry.version {
                continue;
            }
            let (key, mut values) = (&self.keys[*slot].name, store.values.lock());
            let version = store.version.fetch_add(1, Ordering::Release) + 1;
            *stored = if entry.value.is_some() { version } else { 0 };
            match &entry.value {
                Some(value) => values.insert(key.clone(), (version, value.clone())),
                None => values.remove(key),
            };
        }
    }
}

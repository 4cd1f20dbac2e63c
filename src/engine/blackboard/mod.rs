//! The entries of a tree and all its subtrees, found by slot.
//!
//! `a.b` is the field `b` of the entry `a` if anything provides `a`, and otherwise an entry of its
//! own. Both have a [`Slot`], so nodes need not know which it is.

mod initial;
mod keys;
mod reclaim;
mod resolver;
mod saved;
mod script_entries;
mod shared;

use std::borrow::Cow;

use anyhow::{Context, Error, Result, anyhow};

pub(crate) use initial::read_entry_file;
pub use keys::Scope;
pub use resolver::{Resolver, Use};
pub use shared::SharedEntries;
pub(crate) use shared::{EntryChange, persistent_key, without_shared};

pub use crate::model::entries::{Access, Constants, Entries, Slot};
use crate::model::value::{Path, Record, Step, Value};
use keys::Keys;

#[derive(Debug, Default)]
struct Entry {
    /// Always `None` for a field, so that reading a plain entry takes one test.
    value: Option<Value>,
    /// Counts writes, including those to its parts.
    version: u64,
    /// Whether the tree has assigned to it as a whole.
    assigned: bool,
    /// Whether a script extends a list in it. The journal then must not hold that list, or each item would copy it.
    is_extended: bool,
    /// How many of the writes that `version` counts were to a smaller part.
    part_writes: u32,
    field: Option<Box<FieldOf>>,
}

impl Entry {
    #[inline]
    fn count_write(&mut self) {
        self.version += 1;
        self.assigned = true;
    }
}

#[derive(Debug)]
struct FieldOf {
    entry: Slot,
    steps: Vec<Step>,
}

/// The entries of a running tree. The tick thread owns it.
#[derive(Debug, Default)]
pub struct Blackboard {
    entries: Vec<Entry>,
    keys: Keys,
    /// Whether an entry became provided after its dotted keys were decided.
    undecided: bool,
    /// Slots that were made at a tick, and that a node has stopped using.
    released: Vec<Slot>,
    shared: shared::SharedCopies,
    /// The entries written since it was last drained, while anyone is recording.
    pub(crate) journal: Option<Vec<(Slot, Option<Value>)>>,
}

impl Blackboard {
    /// The value of a plain entry that is set. The fast path: otherwise call [`Blackboard::read`].
    #[inline]
    pub fn peek(&self, slot: Slot) -> Option<&Value> {
        self.entries[slot.index()].value.as_ref()
    }

    /// The value of an entry or field, or an error that names it.
    #[inline]
    pub fn read(&self, slot: Slot) -> Result<Cow<'_, Value>> {
        match self.peek(slot) {
            Some(value) => Ok(Cow::Borrowed(value)),
            None => self.read_field(slot),
        }
    }

    fn read_field(&self, slot: Slot) -> Result<Cow<'_, Value>> {
        let (entry, steps) = self.locate(slot);
        let whole = self.peek(entry).ok_or_else(|| self.unset(entry))?;
        whole.at(steps).with_context(|| format!("cannot read `{}`", self.name(slot)))
    }

    /// Whether [`Blackboard::read`] would succeed.
    pub fn is_set(&self, slot: Slot) -> bool {
        let (entry, steps) = self.locate(slot);
        self.peek(entry).is_some_and(|whole| whole.has(steps))
    }

    /// Like [`Blackboard::is_set`], but a path that the entry's value cannot have, such as a misspelt
    /// field of a message, is an error.
    pub(crate) fn check_set(&self, slot: Slot) -> Result<bool> {
        let (entry, steps) = self.locate(slot);
        match self.peek(entry) {
            Some(whole) if !steps.is_empty() => {
                whole.check_has(steps).with_context(|| format!("cannot read `{}`", self.name(slot)))
            }
            whole => Ok(whole.is_some()),
        }
    }

    /// Stores a value. Only a write to a field can fail, and then nothing changes.
    #[inline(always)]
    pub fn write(&mut self, slot: Slot, value: Value) -> Result<()> {
        if matches!(value, Value::Float(number) if self.replace_double(slot, number)) {
            return Ok(());
        }
        let entry = &mut self.entries[slot.index()];
        if entry.field.is_some() || self.journal.is_some() {
            return self.write_at(slot, &[], value);
        }
        entry.value = Some(value);
        entry.count_write();
        Ok(())
    }

    /// Replaces a double in place. Returns false, and does nothing, if the entry holds no double or
    /// writes are being recorded. This is the most common write, and moving a whole `Value` that was
    /// only just created stalls the processor.
    #[inline(always)]
    pub(crate) fn replace_double(&mut self, slot: Slot, new: f64) -> bool {
        let entry = &mut self.entries[slot.index()];
        let (Some(Value::Float(old)), None) = (&mut entry.value, &self.journal) else { return false };
        *old = new;
        entry.count_write();
        true
    }

    /// Stores a value in the part of `slot` that `more` leads to, for indices only known at run time.
    pub fn write_at(&mut self, slot: Slot, more: &[Step], value: Value) -> Result<()> {
        let (entry, steps) = self.locate(slot);
        let steps = [steps, more].concat();
        match &mut self.entries[entry.index()].value {
            whole if steps.is_empty() => *whole = Some(value),
            Some(whole) => (value.check_size(steps.len()))
                .and_then(|()| whole.set_at(&steps, value))
                .with_context(|| format!("cannot set `{}`", self.keys[slot].name))?,
            None => return Err(self.unset(entry)),
        }
        self.count_part_write(slot, entry);
        Ok(())
    }

    /// Counts a write to `slot`, which is `entry` or a part of it.
    #[inline]
    fn count_part_write(&mut self, slot: Slot, entry: Slot) {
        self.entries[slot.index()].assigned = true;
        for (depth, part) in self.keys.self_and_parents(slot).enumerate() {
            let counts = &mut self.entries[part.index()];
            counts.part_writes = counts.part_writes.wrapping_add(u32::from(depth > 0));
            if part == entry {
                break;
            }
            counts.version += 1;
        }
        self.changed(entry);
    }

    /// Removes an entry's value, a field of a map or an item of a list, if it is there. A field of a
    /// message cannot be removed, which is an error.
    pub fn remove_part(&mut self, slot: Slot) -> Result<()> {
        let (entry, steps) = self.locate(slot);
        let (Some((last, parent)), Some(whole)) = (steps.split_last(), self.peek(entry)) else {
            self.remove(slot);
            return Ok(());
        };
        let failed = || format!("cannot remove `{}`", self.name(slot));
        if whole.check_has(steps).with_context(failed)? {
            let (rest, mut whole) = (whole.at(parent)?.without(last).with_context(failed)?, whole.clone());
            whole.set_at(parent, rest).with_context(failed)?;
            self.entries[entry.index()].value = Some(whole);
            self.changed(entry);
        }
        Ok(())
    }

    /// Removes an entry's value. For a field or an item, call [`Blackboard::remove_part`].
    pub fn remove(&mut self, slot: Slot) {
        if self.entries[slot.index()].value.take().is_some() {
            self.changed(slot);
        }
    }

    /// A count that grows with each write to the entry, or to the entry that a field is in.
    pub fn version(&self, slot: Slot) -> u64 {
        self.entries[self.locate(slot).0.index()].version
    }

    /// A count that changes with each write to `slot`, to a part of it, or to anything that it is part of.
    pub(crate) fn write_count(&self, slot: Slot) -> u32 {
        let own = self.entries[slot.index()].version as u32;
        if self.entries[slot.index()].field.is_none() {
            return own;
        }
        let parents = self.keys.self_and_parents(slot).skip(1).map(|parent| &self.entries[parent.index()]);
        parents.fold(own, |count, parent| {
            count.wrapping_add((parent.version as u32).wrapping_sub(parent.part_writes))
        })
    }

    /// The key or path of a slot, as it is written in the scope that owns it.
    pub fn name(&self, slot: Slot) -> &str {
        &self.keys[slot].name
    }

    /// The scope that owns a slot.
    pub fn scope(&self, slot: Slot) -> Scope {
        self.keys[slot].scope
    }

    /// Every entry that is set, in every scope.
    pub fn entries(&self) -> impl Iterator<Item = (Slot, &Value)> {
        self.keys.slots().filter_map(|slot| Some((slot, self.peek(slot)?)))
    }

    /// The value of a root entry, or of a path into one.
    pub fn get(&self, path: &str) -> Option<Value> {
        let (slot, steps) = self.find(path)?;
        Some(self.read(slot).ok()?.at(&steps).ok()?.into_owned())
    }

    /// The slot of a root entry or field, if the tree names it or it was set.
    pub fn slot(&self, path: &str) -> Option<Slot> {
        self.find(path).and_then(|(slot, steps)| steps.is_empty().then_some(slot))
    }

    /// Whether the tree has assigned to this root entry or field, or to anything that it is part of.
    pub fn was_assigned(&self, path: &str) -> bool {
        self.find(path).is_some_and(|(slot, _)| self.is_assigned(slot))
    }

    /// [`Blackboard::was_assigned`], by slot.
    pub(crate) fn is_assigned(&self, slot: Slot) -> bool {
        self.keys.self_and_parents(slot).any(|slot| self.entries[slot.index()].assigned)
    }

    /// `slot`, then what it is a part of, and so on.
    pub(crate) fn self_and_parents(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        self.keys.self_and_parents(slot)
    }

    /// Whether `slot` is `whole`, or a part of it.
    pub(crate) fn is_within(&self, slot: Slot, whole: Slot) -> bool {
        self.keys.self_and_parents(slot).any(|slot| slot == whole)
    }

    /// Sets a root entry from outside the tree. `a.b` sets a field of `a`, making it a map if it is unset.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) -> Result<()> {
        let Path { key, steps, .. } = Path::parse(path)?;
        let slot = self.resolve(Scope::ROOT, &Path { root: true, key, steps: Vec::new() });
        self.take_shared();
        let empty = || Value::from(Record::map(Vec::<(String, Value)>::new()));
        let mut whole = self.peek(slot).cloned().unwrap_or_else(empty);
        let failed = || format!("cannot set `{path}`");
        for depth in 1..steps.len() {
            if !whole.has(&steps[..depth]) {
                whole.set_at(&steps[..depth], empty()).with_context(failed)?;
            }
        }
        whole.set_at(&steps, value.into()).with_context(failed)?;
        self.preset(slot, whole);
        self.decide_fields();
        Ok(())
    }

    /// Decides which dotted keys are fields. Call it after compiling against this blackboard.
    pub fn decide_fields(&mut self) {
        if std::mem::take(&mut self.undecided) {
            self.keys.slots().for_each(|slot| self.decide(slot));
        }
    }

    fn decide(&mut self, slot: Slot) {
        let Some((whole, step)) = &self.keys[slot].part_of else { return };
        if self.is_provided(*whole) && self.peek(slot).is_none() {
            let (entry, steps) = self.locate(*whole);
            let steps = steps.iter().chain([step]).cloned().collect();
            self.entries[slot.index()].field = Some(Box::new(FieldOf { entry, steps }));
        }
    }

    /// The entry that holds a slot's value, and the path from there.
    pub(crate) fn locate(&self, slot: Slot) -> (Slot, &[Step]) {
        self.entries[slot.index()].field.as_ref().map_or((slot, &[]), |field| (field.entry, &field.steps))
    }

    /// The paths to the parts of an entry that the tree names.
    pub(crate) fn named_parts(&self, entry: Slot) -> impl Iterator<Item = &[Step]> {
        let fields = self.entries.iter().filter_map(|other| other.field.as_ref());
        fields.filter(move |field| field.entry == entry).map(|field| &field.steps[..])
    }

    /// The last slot along a root path, and the steps that remain.
    fn find(&self, path: &str) -> Option<(Slot, Vec<Step>)> {
        let mut path = Path::parse(path).ok()?;
        let mut slot = self.keys.find_in_root(&path)?;
        while let Some(part) = path.steps.first().and_then(|step| self.keys.find_part(slot, step)) {
            slot = part;
            path.steps.remove(0);
        }
        Some((slot, path.steps))
    }

    fn changed(&mut self, slot: Slot) {
        let entry = &mut self.entries[slot.index()];
        entry.version += 1;
        if let Some(journal) = &mut self.journal {
            let copy = if entry.is_extended { Value::abridged } else { Value::clone };
            journal.push((slot, entry.value.as_ref().map(copy)));
        }
    }

    #[cold]
    fn unset(&self, slot: Slot) -> Error {
        anyhow!("the entry `{}` is not set", self.name(slot))
    }
}

/// Creating slots, which is done at load, and at a tick only for a key or code read from an entry.
impl Blackboard {
    pub(crate) fn resolve(&mut self, scope: Scope, path: &Path) -> Slot {
        let slot = self.keys.resolve(scope, path);
        self.add_entries();
        slot
    }

    pub(crate) fn add_scope(&mut self, inherits: Option<Scope>) -> Scope {
        self.keys.add_scope(inherits)
    }

    pub(crate) fn scope_count(&self) -> usize {
        self.keys.scope_count()
    }

    /// The scopes from the index `first` on that see the entries of `outer` through `_autoremap`.
    pub(crate) fn inheriting_scopes(&self, outer: Scope, first: usize) -> impl Iterator<Item = Scope> {
        self.keys.inheriting(outer, first)
    }

    pub(crate) fn alias(&mut self, scope: Scope, key: &str, slot: Slot) {
        self.keys.alias(scope, key, slot);
    }

    /// The keys of every scope, remapped or not.
    pub(crate) fn key_names(&self) -> impl Iterator<Item = &str> {
        self.keys.names()
    }

    /// The keys that a scope has so far, in order. `None` if it inherits its caller's.
    pub(crate) fn own_keys(&self, scope: Scope) -> Option<Vec<compact_str::CompactString>> {
        self.keys.own_keys(scope)
    }

    /// An entry of `scope` itself: a constant, or with no value an optional port that was left out.
    pub(crate) fn add_local(&mut self, scope: Scope, key: &str, value: Option<Value>) {
        let slot = self.keys.local(scope, key);
        self.add_entries();
        self.provide(slot);
        match value {
            Some(value) => self.preset(slot, value),
            None => self.keys[slot].omitted = true,
        }
    }

    /// Whether anything gives a value to this slot, or to what it is part of.
    pub(crate) fn is_provided(&self, slot: Slot) -> bool {
        self.keys.self_and_parents(slot).any(|slot| self.keys[slot].provided)
    }

    /// The slots that something gives a value to.
    pub(crate) fn provided_keys(&self) -> impl Iterator<Item = Slot> {
        self.keys.slots().filter(|slot| self.keys[*slot].provided)
    }

    /// Whether a port names this slot, which in BehaviorTree.CPP makes the entry exist before it is set.
    pub(crate) fn is_declared(&self, slot: Slot) -> bool {
        self.keys[slot].declared || self.keys[slot].omitted
    }

    /// Whether this is a subtree's optional port that the caller left out.
    pub(crate) fn is_omitted(&self, slot: Slot) -> bool {
        self.keys[slot].omitted
    }

    /// Whether any port, script or message has named this key of `scope` itself.
    pub(crate) fn is_named(&self, scope: Scope, key: &str) -> bool {
        self.keys.is_named(scope, key)
    }

    /// The keys for which [`Blackboard::is_named`] holds.
    pub(crate) fn named_keys(&self, scope: Scope) -> impl Iterator<Item = &compact_str::CompactString> {
        self.keys.named(scope)
    }

    /// Every slot, in order.
    pub(crate) fn slots(&self) -> impl ExactSizeIterator<Item = Slot> + use<> {
        self.keys.slots()
    }

    /// The keys of a scope itself, with its ports.
    pub(crate) fn scope_keys(&self, scope: Scope) -> impl ExactSizeIterator<Item = (&str, Slot)> {
        self.keys.of_scope(scope)
    }

    /// The slot of a path's key as `scope` sees it, if anything has named it.
    pub(crate) fn find_key(&self, scope: Scope, path: &Path) -> Option<Slot> {
        self.keys.find_key(scope, path)
    }

    /// Records that something gives this slot a value.
    pub(crate) fn provide(&mut self, slot: Slot) {
        let key = &mut self.keys[slot];
        self.undecided |= !std::mem::replace(&mut key.provided, true) && key.parts > 0;
    }

    fn preset(&mut self, slot: Slot, value: Value) {
        self.provide(slot);
        self.entries[slot.index()].value = Some(value);
        self.changed(slot);
    }

    fn add_entries(&mut self) {
        self.entries.resize_with(self.keys.slots().len(), Entry::default);
        while let Some(slot) = self.keys.added.pop_front() {
            if self.is_shared(slot) && self.keys[slot].part_of.is_none() {
                // Another run may set it at any time.
                (self.keys[slot].provided, self.keys[slot].holders) = (true, None);
                self.shared.add(slot);
            }
            self.decide(slot);
        }
    }
}

impl Entries for Blackboard {
    #[inline]
    fn peek(&self, slot: Slot) -> Option<&Value> {
        Self::peek(self, slot)
    }

    #[inline]
    fn optional(&self, slot: Slot) -> Result<Option<Cow<'_, Value>>> {
        if let Some(value) = self.peek(slot) {
            return Ok(Some(Cow::Borrowed(value)));
        }
        let (entry, _) = self.locate(slot);
        if self.keys[entry].omitted && self.peek(entry).is_none() {
            return Ok(None);
        }
        self.read_field(slot).map(Some)
    }
}

#[cfg(test)]
pub(crate) mod fixture;
#[cfg(test)]
mod tests;

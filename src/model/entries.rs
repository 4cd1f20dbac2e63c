//! What scripts and message templates need from a blackboard, which the engine implements.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::Result;

use super::value::{Path, Step, Value};

/// The index of a blackboard entry, or of a field of one. Keys are resolved to slots at load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(pub(crate) u32);

impl Slot {
    /// Counts from 0, in the order in which slots were created.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// How a port, script or message uses an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Needs its value.
    Read,
    /// Tests whether it is set or has changed. An unset entry is not an error.
    Probe,
    /// Sets its value.
    Write,
    /// Changes a value that it must already have.
    Update,
}

/// Looks up the named constants of scripts, such as enums.
pub type Constants = dyn Fn(&str) -> Option<Value> + Send + Sync;

/// Resolves the names in a script or message while it is compiled.
pub trait ResolveNames {
    /// The slot of an entry or a field. It need not have a value yet.
    fn slot(&mut self, path: &Path, access: Access) -> Slot;

    /// Like [`ResolveNames::slot`], but this use does not let `=` give the entry its first value.
    fn script_slot(&mut self, path: &Path, access: Access) -> Slot;

    /// The constants, whose names may contain dots. One takes precedence over an entry of its name.
    fn constants(&self) -> &Arc<Constants>;
}

/// Entries that can be read: the blackboard, or a threaded leaf's copy of its inputs.
pub trait Entries {
    /// The value of an entry or field; `None` if it is a subtree's optional port that was omitted.
    /// Any other unset entry is an error.
    fn optional(&self, slot: Slot) -> Result<Option<Cow<'_, Value>>>;

    /// The fast path: the value of a plain entry that is set. Otherwise call [`Entries::optional`].
    fn peek(&self, _slot: Slot) -> Option<&Value> {
        None
    }
}

/// Entries that a script can read and write.
pub trait ScriptEntries: Entries {
    /// The value of an entry or field, or an error that names it.
    fn read(&self, slot: Slot) -> Result<Cow<'_, Value>>;

    /// Whether [`ScriptEntries::read`] would succeed.
    fn is_set(&self, slot: Slot) -> bool;

    /// The key or path of a slot, for error messages.
    fn name(&self, slot: Slot) -> &str;

    /// Whether the slot is a field of another entry.
    fn is_field(&self, slot: Slot) -> bool;

    /// Whether a port names this slot, which in BehaviorTree.CPP creates the entry before it is set.
    fn is_declared(&self, slot: Slot) -> bool;

    /// Stores a value.
    fn write(&mut self, slot: Slot, value: Value) -> Result<()>;

    /// Stores a value in the part of `slot` that `more` leads to.
    fn write_at(&mut self, slot: Slot, more: &[Step], value: Value) -> Result<()>;

    /// Adds the items of the list `items` to the list in the part of `slot` that `more` leads to.
    fn extend_at(&mut self, slot: Slot, more: &[Step], items: &Value) -> Result<()>;

    /// The fast path of a write: overwrites a double with a double. Returns false if it cannot.
    fn replace_double(&mut self, slot: Slot, new: f64) -> bool;
}

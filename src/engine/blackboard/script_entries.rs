//! The blackboard as scripts see it.

use std::borrow::Cow;

use anyhow::{Context, Result};

use super::Blackboard;
use crate::model::entries::{ScriptEntries, Slot};
use crate::model::value::{Step, Value};

impl ScriptEntries for Blackboard {
    fn is_field(&self, slot: Slot) -> bool {
        !self.locate(slot).1.is_empty()
    }

    #[inline]
    fn read(&self, slot: Slot) -> Result<Cow<'_, Value>> {
        Self::read(self, slot)
    }

    #[inline]
    fn is_set(&self, slot: Slot) -> bool {
        Self::is_set(self, slot)
    }

    #[inline]
    fn name(&self, slot: Slot) -> &str {
        Self::name(self, slot)
    }

    #[inline]
    fn is_declared(&self, slot: Slot) -> bool {
        Self::is_declared(self, slot)
    }

    #[inline(always)]
    fn write(&mut self, slot: Slot, value: Value) -> Result<()> {
        Self::write(self, slot, value)
    }

    #[inline]
    fn write_at(&mut self, slot: Slot, more: &[Step], value: Value) -> Result<()> {
        Self::write_at(self, slot, more, value)
    }

    #[inline(always)]
    fn replace_double(&mut self, slot: Slot, new: f64) -> bool {
        Self::replace_double(self, slot, new)
    }

    fn extend_at(&mut self, slot: Slot, more: &[Step], items: &Value) -> Result<()> {
        let (entry, steps) = self.locate(slot);
        let steps = [steps, more].concat();
        let Some(whole) = &mut self.entries[entry.index()].value else { return Err(self.unset(entry)) };
        (items.check_size(steps.len()))
            .and_then(|()| whole.extend_at(&steps, items))
            .with_context(|| format!("cannot add to `{}`", self.name(slot)))?;
        self.entries[entry.index()].is_extended = true;
        self.count_part_write(slot, entry);
        Ok(())
    }
}

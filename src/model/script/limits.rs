//! The step limit, which bounds the time and memory of one run of a script.

use std::cell::Cell;

use anyhow::{Error, Result, anyhow, ensure};

use crate::model::value::Value;

/// The most steps in one run of a script.
const MAX_SCRIPT_STEPS: usize = 10_000_000;
/// The maximum size of a string that a script builds, in bytes.
pub(super) const MAX_STRING_BYTES: usize = 1024 * 1024;
/// How many bytes of a string, or numbers of a packed list, are read or copied in one step.
const PACKED_PER_STEP: usize = 8;

/// Counts the steps of one run. Only work that the length of the code does not bound is counted.
#[derive(Default)]
pub(super) struct StepCounter(Cell<usize>);

impl StepCounter {
    /// Counts steps, and fails beyond the limit.
    #[inline]
    pub fn add(&self, steps: usize) -> Result<()> {
        self.0.set(self.0.get().saturating_add(steps));
        if self.0.get() > MAX_SCRIPT_STEPS { Err(too_many_steps()) } else { Ok(()) }
    }

    /// Counts a pass over the items of a list, the bytes of a string, or those of a record's fields.
    pub fn add_pass(&self, value: &Value) -> Result<()> {
        self.add(match value {
            Value::Record(record) => record.values().iter().map(steps_of_pass).sum(),
            other => steps_of_pass(other),
        })
    }

    /// Counts a pass over every part of a value, at any depth.
    pub fn add_deep_pass(&self, value: &Value) -> Result<()> {
        self.add(steps_of_pass(value))?;
        let parts = match value {
            Value::List(items) => items,
            Value::Record(record) => record.values(),
            _ => return Ok(()),
        };
        parts.iter().try_for_each(|part| self.add_deep_pass(part))
    }
}

fn steps_of_pass(value: &Value) -> usize {
    1 + match value {
        Value::List(items) => items.len(),
        Value::Array(items) => items.len() / PACKED_PER_STEP,
        other => other.original_text().map_or(0, |text| text.len() / PACKED_PER_STEP),
    }
}

#[cold]
fn too_many_steps() -> Error {
    anyhow!(
        "a script may take at most {MAX_SCRIPT_STEPS} steps in one run; use shorter lists, \
         or spread the work over several ticks"
    )
}

/// Fails if a script may not build a string of this many bytes.
pub(super) fn check_string_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_STRING_BYTES, "a script may build a string of at most {MAX_STRING_BYTES} bytes");
    Ok(())
}

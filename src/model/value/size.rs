//! The size limit of values that a tree builds, so that one that is assigned into itself cannot grow for ever.

use anyhow::{Result, ensure};

use super::Value;

/// The most levels of lists and maps.
const MAX_DEPTH: usize = 128;
/// The most items and fields, counting a shared part each time that it appears.
pub(crate) const MAX_PARTS: usize = 1_000_000;
/// How many bytes of a string or a packed list count as one part.
const BYTES_PER_PART: usize = 64;

impl Value {
    /// Fails if this value is too deep or too large to be put `depth` levels into another.
    /// A message counts as one part, as it cannot contain itself.
    pub(crate) fn check_size(&self, depth: usize) -> Result<()> {
        match self {
            Self::Text(_) | Self::Array(_) => Ok(()),
            _ => PartCounter::default().add(self, depth).map(drop),
        }
    }
}

/// Counts the parts of a list or map while it is built.
#[derive(Default)]
pub(crate) struct PartCounter(usize);

impl PartCounter {
    /// Fails if a tree may not build a list of this many items that is not packed.
    pub fn check_items(count: usize) -> Result<()> {
        ensure!(count <= MAX_PARTS, "a list may have at most {MAX_PARTS} items");
        Ok(())
    }

    /// Counts one more item of a list or map that is `depth` levels deep. Returns how many parts that adds.
    pub fn add_item(&mut self, item: &Value, depth: usize) -> Result<usize> {
        self.0 += 1;
        Ok(1 + self.add(item, depth + 1)?)
    }

    /// Counts the parts of a value that is `depth` levels deep, and returns their number.
    pub fn add(&mut self, value: &Value, depth: usize) -> Result<usize> {
        let before = self.0;
        let parts = match value {
            Value::List(items) => Some(items.as_slice()),
            Value::Record(record) if record.is_map() => Some(record.values()),
            _ => None,
        };
        self.0 += match value {
            Value::Text(text) => text.len() / BYTES_PER_PART,
            Value::Array(items) => items.bytes().div_ceil(BYTES_PER_PART),
            _ => 0,
        };
        ensure!(
            (depth < MAX_DEPTH || parts.is_none()) && self.0 <= MAX_PARTS,
            "lists and maps may nest at most {MAX_DEPTH} deep and have at most {MAX_PARTS} items and fields; \
             is this one assigned into itself?"
        );
        for part in parts.unwrap_or_default() {
            self.add_item(part, depth)?;
        }
        Ok(self.0 - before)
    }
}

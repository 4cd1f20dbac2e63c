//! The size limit of values that a tree builds, so that one that is assigned into itself cannot grow for ever.

use anyhow::{Result, ensure};

use super::Value;

/// The most levels of lists and maps.
const MAX_DEPTH: usize = 128;
/// The most items and fields, counting a shared part each time that it appears.
const MAX_PARTS: usize = 1_000_000;

impl Value {
    /// Fails if this value is too deep or too large to be put `depth` levels into another.
    /// A message or a packed list counts as one part, as it cannot contain itself.
    pub(crate) fn check_size(&self, depth: usize) -> Result<()> {
        self.count_parts(depth, &mut 0)
    }

    fn count_parts(&self, depth: usize, count: &mut usize) -> Result<()> {
        let parts = match self {
            Self::List(items) => items,
            Self::Record(record) if record.record_type().name.is_empty() => record.values(),
            _ => return Ok(()),
        };
        *count += parts.len();
        ensure!(
            depth < MAX_DEPTH && *count <= MAX_PARTS,
            "lists and maps may nest at most {MAX_DEPTH} deep and have at most {MAX_PARTS} items and fields; \
             is this one assigned into itself?"
        );
        parts.iter().try_for_each(|part| part.count_parts(depth + 1, count))
    }
}

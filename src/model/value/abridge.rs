//! A short copy of a value, for showing it.

use std::io::Write;

use super::{Record, Value};

/// The most items of a list that are shown in full.
pub(crate) const SHOWN_ITEMS: usize = 16;
/// The most parts of a value that are shown.
pub(crate) const SHOWN_PARTS: usize = 128;

/// How many items are shown of a list of this length.
pub(crate) fn shown_items(length: usize) -> usize {
    if length > SHOWN_ITEMS { 3 } else { length }
}

/// What is shown in place of the other items.
pub(crate) fn more_items(length: usize) -> String {
    format!("… {length} items in all")
}

/// A buffer that takes no more than `limit` bytes.
struct BoundedBuffer {
    bytes: Vec<u8>,
    limit: usize,
}

impl Write for BoundedBuffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.bytes.write(&bytes[..bytes.len().min(self.limit - self.bytes.len())])
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Value {
    /// What `to_string` gives, with an ellipsis in place of all beyond `limit` bytes. That part takes no time.
    pub(crate) fn to_string_up_to(&self, limit: usize) -> String {
        let mut printed = BoundedBuffer { bytes: Vec::new(), limit };
        // Printing fails only when the buffer is full.
        let is_whole = match self {
            Self::List(_) | Self::Array(_) | Self::Record(_) => {
                serde_json::to_writer(&mut printed, self).is_ok()
            }
            _ => write!(printed, "{self}").is_ok(),
        };
        let text = printed.bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        [text, if is_whole { "" } else { "…" }].concat()
    }

    /// A copy in which long lists are cut, and which therefore does not hold them. It is only for showing:
    /// a message's field may not have its type.
    pub(crate) fn abridged(&self) -> Self {
        self.abridge(&mut { SHOWN_PARTS })
    }

    fn abridge(&self, parts: &mut usize) -> Self {
        *parts = parts.saturating_sub(1);
        match (self, self.list_len()) {
            (Self::Record(record), _) if *parts > 0 => {
                let values = record.values().iter().map(|value| value.abridge(parts)).collect();
                Record::new(record.record_type().clone(), values).into()
            }
            (_, Some(length)) if *parts > 0 || length > SHOWN_ITEMS => {
                let shown = self.items().into_iter().flatten().take(shown_items(length));
                let shown = shown.map(|item| if *parts > 0 { item.abridge(parts) } else { item });
                let rest = (length > SHOWN_ITEMS).then(|| more_items(length).into());
                shown.chain(rest).collect::<Vec<_>>().into()
            }
            _ => self.clone(),
        }
    }
}

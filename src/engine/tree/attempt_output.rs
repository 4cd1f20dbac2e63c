//! An output that must not keep the value of an earlier attempt.

use anyhow::Result;

use super::{Board, Output};
use crate::engine::blackboard::Slot;
use crate::model::saved_state::SavedState;
use crate::model::value::Value;

/// Remembers what a leaf wrote to a port, so that it can be taken back when a later attempt gives no value.
/// An entry that anything else has written since is left alone.
pub(crate) struct AttemptOutput {
    pub slot: Option<Slot>,
    /// Whether it is retracted as soon as the next attempt starts.
    pub is_retracted_at_start: bool,
    /// What a retraction leaves, if not the entry's own earlier value.
    blank: Option<Value>,
    /// The entry's value before the leaf wrote it, and its version after. With a `blank`, that value is not kept,
    /// which spares each checkpoint a message for every leaf that has ended.
    written: Option<(Option<Value>, u64)>,
}

impl AttemptOutput {
    pub fn new<T>(port: &Output<T>) -> Self {
        Self { slot: port.slot(), is_retracted_at_start: false, blank: None, written: None }
    }

    pub fn reset_to(self, blank: Value) -> Self {
        Self { blank: Some(blank), ..self }
    }

    pub fn retract_at_start(self) -> Self {
        Self { is_retracted_at_start: true, ..self }
    }

    pub fn keep_state(&mut self, state: &mut SavedState) {
        state.keep(&mut self.written);
    }

    /// Whether the entry still holds what the leaf wrote last.
    pub fn is_intact(&self, board: &Board) -> bool {
        self.slot
            .zip(self.written.as_ref())
            .is_some_and(|(slot, (_, version))| board.blackboard.version(slot) == *version)
    }

    pub fn write(&mut self, board: &mut Board, value: Value) -> Result<()> {
        let Some(slot) = self.slot else { return Ok(()) };
        let before = match (self.is_intact(board), self.written.take()) {
            _ if self.blank.is_some() => None,
            (true, Some((before, _))) => before,
            _ => board
                .blackboard
                .is_set(slot)
                .then(|| board.blackboard.read(slot))
                .transpose()?
                .map(|it| it.into_owned()),
        };
        board.blackboard.write(slot, value)?;
        self.written = Some((before, board.blackboard.version(slot)));
        Ok(())
    }

    pub fn retract(&mut self, board: &mut Board) {
        let is_intact = self.is_intact(board);
        let written = self.written.take().filter(|_| is_intact);
        match self.slot.zip(written.map(|(before, _)| self.blank.clone().or(before))) {
            // This cannot fail: the entry is unchanged since it took a value of the same kind.
            Some((slot, Some(before))) => drop(board.blackboard.write(slot, before)),
            // Nor can this: a field that was not there before is a map's.
            Some((slot, None)) => drop(board.blackboard.remove_part(slot)),
            None => {}
        }
    }
}

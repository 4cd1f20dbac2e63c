//! Nodes that notice when an entry is written, or its value changes.

use anyhow::{Context, Result};

use crate::engine::blackboard::Slot;
use crate::engine::tree::{Behavior, Board, Input, NodeState, Ports, Registry, Status};
use crate::model::saved_state::SavedState;
use crate::model::value::Value;
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    registry.node("WasEntryUpdated", NodeKind::Action, EntryWatch::new);
    for (id, otherwise) in [("SkipUnlessUpdated", Status::Skipped), ("WaitValueUpdate", Status::Running)] {
        registry.node(id, NodeKind::Decorator, move |ports| {
            Ok(WhenWritten { watch: EntryWatch::new(ports)?, otherwise, child_running: false })
        });
    }
    registry.node("HasChanged", NodeKind::Condition, |ports| {
        let value = ports.maybe_unset::<Value>("value");
        ports.describe("Compared with what it was on this node's last tick; the first tick fails");
        if value.literal().is_some() {
            ports.error("value", "a literal never changes; write the entry as {key}");
        }
        Ok(HasChanged { value, last: None })
    });
}

struct HasChanged {
    value: Input<Value>,
    last: Option<Option<Value>>,
}

impl Behavior for HasChanged {
    fn tick(&mut self, _: &mut NodeState, board: &mut Board) -> Result<Status> {
        let now = board.get_if_set(&self.value)?;
        let changed = self.last.as_ref().is_some_and(|last| *last != now);
        self.last = Some(now);
        Ok(changed.into())
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.last);
    }

    fn rereads_inputs(&self, _: &NodeState) -> bool {
        true
    }
}

struct EntryWatch {
    entry: Slot,
    seen: u32,
}

impl EntryWatch {
    fn new(ports: &mut Ports) -> Result<Self> {
        Ok(Self { entry: ports.entry("entry").context("no entry")?, seen: 0 })
    }

    /// Whether the entry is set, and was written since the last call.
    fn was_written(&mut self, board: &Board) -> bool {
        let version = board.blackboard.write_count(self.entry);
        std::mem::replace(&mut self.seen, version) != version && board.blackboard.is_set(self.entry)
    }
}

/// `WasEntryUpdated`.
impl Behavior for EntryWatch {
    fn tick(&mut self, _: &mut NodeState, board: &mut Board) -> Result<Status> {
        Ok(self.was_written(board).into())
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.seen);
    }

    fn rereads_inputs(&self, _: &NodeState) -> bool {
        true
    }
}

struct WhenWritten {
    watch: EntryWatch,
    otherwise: Status,
    child_running: bool,
}

impl Behavior for WhenWritten {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        if !self.child_running && !self.watch.was_written(board) {
            return Ok(self.otherwise);
        }
        let status = node.tick_child(board)?;
        self.child_running = status == Status::Running;
        Ok(status)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.child_running = false;
    }

    fn rereads_inputs(&self, _: &NodeState) -> bool {
        true
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.watch.seen);
        state.keep(&mut self.child_running);
    }
}

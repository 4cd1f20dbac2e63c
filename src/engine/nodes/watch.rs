//! Nodes that notice when an entry is written, or its value changes.

use anyhow::{Context, Result};

use crate::engine::blackboard::Slot;
use crate::engine::tree::{Behavior, Board, Immediate, NodeState, Ports, Registry, Status};
use crate::model::value::Value;
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    registry.node("WasEntryUpdated", NodeKind::Action, |ports| {
        let mut watch = EntryWatch::new(ports)?;
        Ok(Immediate(move |board: &mut Board| Ok(watch.was_written(board))))
    });
    for (id, otherwise) in [("SkipUnlessUpdated", Status::Skipped), ("WaitValueUpdate", Status::Running)] {
        registry.node(id, NodeKind::Decorator, move |ports| {
            Ok(WhenWritten { watch: EntryWatch::new(ports)?, otherwise, child_running: false })
        });
    }
    registry.condition("HasChanged", |ports| {
        let value = ports.maybe_unset::<Value>("value");
        ports.describe("Compared with what it was on this node's last tick; the first tick fails");
        if value.literal().is_some() {
            ports.error("value", "a literal never changes; write the entry as {key}");
        }
        let mut last = None;
        move |board| {
            let now = board.get_if_set(&value)?;
            let changed = last.as_ref().is_some_and(|last| *last != now);
            last = Some(now);
            Ok(changed)
        }
    });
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
}

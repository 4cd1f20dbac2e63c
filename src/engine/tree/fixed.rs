//! Ports that are read once, at load, although they refer to an entry.

use anyhow::{Result, ensure};
use compact_str::CompactString;

use super::{Behavior, Board, Input, NodeState, Ports, Status};
use crate::engine::blackboard::{Blackboard, Slot};
use crate::model::saved_state::SavedState;
use crate::model::value::{PortValue, Value};

/// A port, and what its entry held when the node was created.
pub(super) struct FixedPort {
    name: CompactString,
    slot: Slot,
    value: Option<Value>,
}

impl FixedPort {
    fn is_unchanged(&self, blackboard: &Blackboard) -> bool {
        let now = blackboard.is_set(self.slot).then(|| blackboard.read(self.slot).ok()).flatten();
        now.as_deref() == self.value.as_ref()
    }
}

impl Ports<'_> {
    /// Like [`Ports::known`], for a value that the node keeps. If the entry changes, a tick is an error.
    pub(crate) fn fix<T: PortValue>(&mut self, input: &Input<T>) -> Option<T> {
        if let Some(slot) = input.slot {
            let value = self.load.blackboard.read(slot).ok().map(|value| value.into_owned());
            self.fixed.push(FixedPort { name: input.name.clone(), slot, value });
        }
        self.known(input)
    }

    /// Makes `behavior` check the ports that were given to [`Ports::fix`].
    pub(super) fn guard_fixed(&mut self, behavior: Box<dyn Behavior>) -> Box<dyn Behavior> {
        match std::mem::take(&mut self.fixed) {
            ports if ports.is_empty() => behavior,
            ports => Box::new(WithFixedPorts { behavior, ports }),
        }
    }
}

struct WithFixedPorts {
    behavior: Box<dyn Behavior>,
    ports: Vec<FixedPort>,
}

impl Behavior for WithFixedPorts {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        for port in &self.ports {
            ensure!(
                port.is_unchanged(&board.blackboard),
                "port `{}`: this is needed at load, but its entry has changed since; give it as a literal",
                port.name
            );
        }
        self.behavior.tick(node, board)
    }

    fn halt(&mut self, node: &mut NodeState, board: &mut Board) {
        self.behavior.halt(node, board);
    }

    fn pause(&mut self, board: &mut Board) {
        self.behavior.pause(board);
    }

    fn prepare_resume(&mut self, board: &Board) -> bool {
        self.behavior.prepare_resume(board)
    }

    fn keep_state(&mut self, node: &NodeState, state: &mut SavedState) {
        self.behavior.keep_state(node, state);
    }

    fn rereads_inputs(&self, node: &NodeState) -> bool {
        self.behavior.rereads_inputs(node)
    }
}

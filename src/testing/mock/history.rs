//! The calls, halts and cancels that the mocks have seen.

use std::time::Duration;

use super::leaf::{LeafNames, LeafRecord};
use crate::model::value::Value;

/// The most calls, halts and cancels that are kept, of each. A leaf's first call is always kept.
pub(crate) const MAX_CALLS: usize = 100_000;
const MANY_HALTS: usize = 20;

/// One call of a mock, or its halt or cancel.
#[derive(Clone, Debug)]
pub(crate) struct MockCall {
    pub leaf: LeafNames,
    pub time: Duration,
    /// A map from port to value.
    pub inputs: Option<Value>,
    /// A request goes out after its tick, so this keeps the calls of one tick in the order of their leaves.
    order: u64,
}

impl MockCall {
    pub(super) fn new(leaf: LeafNames, time: Duration) -> Self {
        Self { leaf, time, inputs: None, order: 0 }
    }
}

#[derive(Default)]
pub(crate) struct CallHistory {
    /// The leaves whose calls are kept, by any of their names; `*` is all.
    watched: Vec<String>,
    count: u64,
    pub calls: Vec<MockCall>,
    pub halts: Vec<MockCall>,
    pub cancels: Vec<MockCall>,
}

impl CallHistory {
    pub(super) fn new(watched: Vec<String>) -> Self {
        Self { watched, ..Self::default() }
    }

    pub(super) fn watches(&self, names: &LeafNames) -> bool {
        self.watched.iter().any(|name| name == "*" || names.has(name))
    }

    /// Names the leaf that was halted last, if that has happened to it so often that it looks endless.
    pub fn describe_restarts(&self) -> Option<String> {
        let name = self.halts.last()?.leaf.first();
        let count = self.halts.iter().filter(|halt| halt.leaf.first() == name).count();
        (count >= MANY_HALTS).then(|| format!("`{name}` is started and halted again and again"))
    }

    /// From `time` on, the tree with the number `from` has worked for the request of the tree `to`.
    pub fn hand_over(&mut self, from: usize, to: usize, time: Duration) {
        for call in self.calls.iter_mut().chain(&mut self.halts).chain(&mut self.cancels) {
            if call.leaf.tree == from && call.time >= time {
                call.leaf.tree = to;
            }
        }
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.count += 1;
        self.count
    }

    pub(super) fn add_call(&mut self, leaf: &mut LeafRecord, time: Duration, inputs: Option<&Value>) {
        let order = leaf.start_number.take().unwrap_or_else(|| self.next_number());
        leaf.has_call = true;
        if leaf.is_watched && (!std::mem::replace(&mut leaf.was_called, true) || self.calls.len() < MAX_CALLS)
        {
            let earlier = self.calls.iter().rposition(|call| (call.time, call.order) <= (time, order));
            let call = MockCall { leaf: leaf.names.clone(), time, inputs: inputs.cloned(), order };
            self.calls.insert(earlier.map_or(0, |index| index + 1), call);
        }
    }

    /// Takes back the call of the start with this number, which is one of the last.
    pub(super) fn remove_call(&mut self, number: u64) {
        let later = self.calls.iter().rev().take_while(|call| call.order > number).count();
        let index = (self.calls.len() - later).checked_sub(1);
        if let Some(index) = index.filter(|index| self.calls[*index].order == number) {
            self.calls.remove(index);
        }
    }

    /// Notes a halt, unless the leaf's mock has received no call from it.
    pub(super) fn add_halt(&mut self, leaf: &mut LeafRecord, time: Duration) {
        if std::mem::take(&mut leaf.has_call) && self.halts.len() < MAX_CALLS {
            self.halts.push(MockCall::new(leaf.names.clone(), time));
        }
    }

    pub(super) fn add_cancel(&mut self, leaf: LeafNames, time: Duration) {
        if self.cancels.len() < MAX_CALLS {
            self.cancels.push(MockCall::new(leaf, time));
        }
    }
}

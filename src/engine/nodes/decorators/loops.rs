//! `LoopInt` and its relatives, which run their child once for each item of a typed list, one item per tick.

use std::marker::PhantomData;
use std::time::Duration;

use anyhow::Result;

use crate::engine::tree::{Behavior, Board, Input, NodeState, Output, Registry, Status, Stored, UpdateRole};
use crate::model::saved_state::SavedState;
use crate::model::value::{PortValue, StaticType, Value};
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    register_loop::<i64>(registry, "LoopInt");
    register_loop::<bool>(registry, "LoopBool");
    register_loop::<f64>(registry, "LoopDouble");
    register_loop::<String>(registry, "LoopString");
}

fn register_loop<T: PortValue>(registry: &mut Registry, id: &str) {
    registry.node(id, NodeKind::Decorator, |ports| {
        ports.update_role(UpdateRole::Loops);
        let queue = ports.input::<Items<T>>("queue");
        ports.warn_if_entry("queue");
        let if_empty = ports.input_or("if_empty", Status::Success);
        let value = ports.output("value");
        ports.stores("value", value.slot(), || Stored::Value(StaticType::Scalar));
        Ok(Loop { queue, if_empty, value, items: None, next: 0, child_running: false })
    });
}

/// A shared list whose items have been converted to `T`.
#[derive(Clone)]
struct Items<T>(Value, PhantomData<T>);

impl<T: PortValue> PortValue for Items<T> {
    const TYPE: &'static str = "";

    fn from_value(value: &Value) -> Result<Self> {
        Ok(Self(Vec::<T>::from_value(value)?.into_value(), PhantomData))
    }

    fn into_value(self) -> Value {
        self.0
    }
}

/// Works through a copy of the list, from its start after each reset.
struct Loop<T> {
    queue: Input<Items<T>>,
    if_empty: Input<Status>,
    value: Output<Value>,
    items: Option<Value>,
    next: usize,
    child_running: bool,
}

impl<T: PortValue> Behavior for Loop<T> {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        if node.status() == Status::Idle {
            self.items = Some(board.get(&self.queue)?.into_value());
            (self.next, self.child_running) = (0, false);
        }
        if !self.child_running {
            let Some(item) = self.items.as_ref().and_then(|items| items.item(self.next)) else {
                return board.get(&self.if_empty);
            };
            self.next += 1;
            // This step may produce no event, so tell `bt test` that the next tick differs.
            board.wake_at(Duration::ZERO);
            board.set(&self.value, item)?;
        }
        if node.status() == Status::Idle {
            node.start(board);
        }
        let status = node.tick_child(board)?;
        self.child_running = status == Status::Running;
        Ok(if status == Status::Failure { status } else { Status::Running })
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.items);
        state.keep(&mut self.next);
        state.keep(&mut self.child_running);
    }
}

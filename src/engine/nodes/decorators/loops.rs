//! Decorators that run their child once for each item of a list, one item per tick.

use std::marker::PhantomData;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::engine::tree::{Behavior, Board, Input, NodeState, Output, Registry, Status, UpdateRole};
use crate::model::message::Template;
use crate::model::value::{PortValue, Type, Value};
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    register_loop::<i64>(registry, "LoopInt");
    register_loop::<bool>(registry, "LoopBool");
    register_loop::<f64>(registry, "LoopDouble");
    register_loop::<String>(registry, "LoopString");
    registry.node("ForEach", NodeKind::Decorator, |ports| {
        ports.update_role(UpdateRole::Loops);
        let items = ports.required_message("items", &Type::Any);
        ports.describe("A list: a reference, or YAML such as [a, b]");
        let item = ports.output("item");
        let (index, index_out) = ports.in_out("index", Some(0));
        ports.describe("Index of the current item. It advances on SUCCESS, and is 0 again after the last");
        let next = index.literal().copied().unwrap_or(0);
        Ok(ForEach { items: items.context("no items")?, item, index, index_out, next, count: 0, split: None })
    });
}

fn register_loop<T: PortValue>(registry: &mut Registry, id: &str) {
    registry.node(id, NodeKind::Decorator, |ports| {
        ports.update_role(UpdateRole::Loops);
        let queue = ports.input::<Items<T>>("queue");
        let if_empty = ports.input_or("if_empty", Status::Success);
        Ok(Loop { queue, if_empty, value: ports.output("value"), items: None, next: 0, child_running: false })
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
}

/// Keeps its index through a failure and a halt, so that a patrol continues where it was interrupted.
struct ForEach {
    items: Template,
    item: Output<Value>,
    index: Input<usize>,
    index_out: Output<usize>,
    /// The current index. An entry given as the `index` port overrides it.
    next: usize,
    count: usize,
    /// The last string, such as `a;b`, that was read from `items`, and its list. Splitting it for each
    /// item is quadratic.
    split: Option<(Value, Value)>,
}

impl ForEach {
    fn move_to(&mut self, index: usize, board: &mut Board) -> Result<()> {
        self.next = index;
        board.set(&self.index_out, index)
    }

    /// Writes the current item, and returns whether there is one.
    fn take_item(&mut self, board: &mut Board) -> Result<bool> {
        let mut items = board.fill(&self.items).context("port `items`")?;
        if items.list_len().is_none() {
            let (text, list) = match self.split.take().filter(|(text, _)| *text == items) {
                Some(split) => split,
                None => (items.clone(), Vec::<Value>::from_value(&items).context("port `items`")?.into()),
            };
            items = self.split.insert((text, list)).1.clone();
        }
        self.count = items.list_len().unwrap_or(0);
        if self.index.slot().is_some() {
            match board.get_if_set(&self.index)? {
                Some(index) => self.next = index,
                None => self.move_to(0, board)?,
            }
        }
        items.item(self.next).map_or(Ok(false), |item| board.set(&self.item, item).map(|()| true))
    }
}

impl Behavior for ForEach {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        node.start(board);
        if node.children()[0].status() == Status::Running || self.take_item(board)? {
            match node.tick_child(board)? {
                Status::Success if self.next + 1 < self.count => {
                    return self.move_to(self.next + 1, board).map(|()| Status::Running);
                }
                Status::Success => {}
                Status::Skipped => {
                    node.reset_children(board);
                    return Ok(Status::Skipped);
                }
                status => return Ok(status),
            }
        }
        self.move_to(0, board).map(|()| Status::Success)
    }

    fn rereads_inputs(&self, node: &NodeState) -> bool {
        node.status() == Status::Idle && self.next == 0
    }
}

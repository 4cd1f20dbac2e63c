//! `ForEach`, which runs its child once for each item of any list.

use std::borrow::Cow;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::engine::nodes::budget::StepBudget;
use crate::engine::tree::{Behavior, Board, Input, NodeState, Output, Registry, Status, Stored, UpdateRole};
use crate::model::message::Template;
use crate::model::saved_state::SavedState;
use crate::model::value::{PortValue, Type, Value};
use crate::model::xml::NodeKind;

/// A skipped item takes no tick of its own, up to this many in one period.
const SKIPS_PER_PERIOD: usize = 1000;

pub(super) fn register(registry: &mut Registry) {
    registry.node("ForEach", NodeKind::Decorator, |ports| {
        ports.update_role(UpdateRole::Loops);
        let template = ports.required_message("items", &Type::Any);
        ports.describe("A list: a reference, or YAML such as [a, b]");
        if ports.text("items").is_some_and(|text| text.trim().is_empty()) {
            ports.error("items", "give a list, such as [a, b] or {key}");
        }
        if let Some(key) = ports.bare_key("items") {
            ports.warn_of_missing_braces("items", key);
        }
        let item = ports.output("item");
        if let Some(items) = &template {
            ports.stores("items", item.slot(), || Stored::ItemOf(items.clone()));
        }
        let (index, index_out) = ports.in_out("index", Some(0));
        ports.describe(
            "The first item. In an entry, it follows the loop, which resumes there after a failure or a halt",
        );
        let resumes = index.slot().is_some() && !ports.is_omitted(&index);
        Ok(ForEach {
            items: ItemsPort { template: template.context("no items")?, split: None },
            item,
            index,
            index_out,
            resumes,
            position: None,
            count: 0,
            list: None,
            has_only_skipped: false,
            is_at_start: true,
            skips: StepBudget::default(),
        })
    });
}

struct ItemsPort {
    template: Template,
    /// The last string, such as `a;b`, that was read, and its list. Splitting it for each item is quadratic.
    split: Option<(Value, Value)>,
}

impl ItemsPort {
    #[inline]
    fn read<'a>(&'a mut self, board: &'a Board) -> Result<Cow<'a, Value>> {
        match self.template.peek(&board.blackboard).filter(|items| items.list_len().is_some()) {
            Some(items) => Ok(Cow::Borrowed(items)),
            None => {
                Self::fill(&self.template, &mut self.split, board).map(Cow::Owned).context("port `items`")
            }
        }
    }

    #[inline(never)]
    fn fill(template: &Template, last: &mut Option<(Value, Value)>, board: &Board) -> Result<Value> {
        let items = board.fill(template)?;
        if items.list_len().is_some() {
            return Ok(items);
        }
        let split = match last.take().filter(|(text, _)| *text == items) {
            Some(split) => split,
            None => {
                let trimmed = |part: Value| part.as_str().map(|text| text.trim().into()).unwrap_or(part);
                let parts = Vec::<Value>::from_value(&items)?.into_iter().map(trimmed);
                let parts = parts.map(Value::with_parsed_text);
                (items, parts.collect::<Vec<_>>().into())
            }
        };
        Ok(last.insert(split).1.clone())
    }
}

struct ForEach {
    items: ItemsPort,
    item: Output<Value>,
    index: Input<usize>,
    index_out: Output<usize>,
    /// Whether `index` is an entry, which keeps the position through a failure and a halt.
    resumes: bool,
    /// The index of the current item, while the loop runs.
    position: Option<usize>,
    /// The length of the list when the current item was taken.
    count: usize,
    /// That list, unless the loop resumes. If its entry loses items, the rest are taken from here.
    list: Option<Value>,
    has_only_skipped: bool,
    /// Whether the next entry starts the list over, as opposed to resuming it.
    is_at_start: bool,
    skips: StepBudget,
}

impl ForEach {
    /// The index of the item to take: the entry's, if there is one.
    #[inline]
    fn next_index(&mut self, board: &mut Board) -> Result<usize> {
        if !self.resumes {
            return Ok(self.position.or(self.index.literal().copied()).unwrap_or(0));
        }
        match board.get_if_set(&self.index)? {
            Some(index) => Ok(index),
            None => board.set(&self.index_out, 0).map(|()| 0),
        }
    }

    /// Writes the current item, and returns false if the list is empty.
    fn take_item(&mut self, board: &mut Board) -> Result<bool> {
        let index = self.next_index(board)?;
        let mut items = self.items.read(board)?.into_owned();
        let is_first = self.position.replace(index).is_none();
        if is_first {
            self.has_only_skipped = index == 0;
        }
        if !self.resumes {
            match (items.list_len().unwrap_or(0), &self.list) {
                (0, _) if !is_first => return Ok(false),
                (len, Some(list)) if !is_first && len < self.count => items = list.clone(),
                _ => self.list = Some(items.clone()),
            }
        }
        self.count = items.list_len().unwrap_or(0);
        let Some(item) = items.item(index) else {
            ensure!(
                index == 0,
                "the index {index} is past the end of `items`, which is {}",
                items.describe()
            );
            return Ok(false);
        };
        drop(items);
        board.set(&self.item, item).map(|()| true)
    }

    /// Moves on from the current item, and returns whether there is another.
    fn advance(&mut self, board: &mut Board) -> Result<bool> {
        // An index that was written while the child ran names the next item.
        let index = self.next_index(board)?;
        let next = index + usize::from(self.position == Some(index));
        // A list in an entry may have grown during its last item.
        let has_next = next != self.count
            || self.items.template.is_reference()
                && self.items.read(board).is_ok_and(|items| items.list_len() > Some(next));
        self.position = has_next.then_some(next);
        if self.resumes {
            board.set(&self.index_out, self.position.unwrap_or(0))?;
            self.is_at_start = !has_next;
        }
        Ok(has_next)
    }
}

impl Behavior for ForEach {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        node.start(board);
        loop {
            if node.children()[0].status() != Status::Running && !self.take_item(board)? {
                self.position = None;
                return Ok(Status::Success);
            }
            let status = node.tick_child(board)?;
            match status {
                Status::Running => return Ok(status),
                Status::Failure => {
                    self.position = None;
                    return Ok(status);
                }
                Status::Skipped => node.reset_children(board),
                _ => self.has_only_skipped = false,
            }
            if !self.advance(board)? {
                let result = if self.has_only_skipped { Status::Skipped } else { Status::Success };
                return Ok(node.finish(result, board));
            }
            if status == Status::Success || self.skips.is_spent(SKIPS_PER_PERIOD, board) {
                // This step may produce no event, so tell `bt test` that the next tick differs.
                board.wake_at(Duration::ZERO);
                return Ok(Status::Running);
            }
        }
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.position = None;
    }

    fn rereads_inputs(&self, node: &NodeState) -> bool {
        node.status() == Status::Idle && self.is_at_start
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.position);
        state.keep(&mut self.count);
        state.keep(&mut self.list);
        state.keep(&mut self.has_only_skipped);
        state.keep(&mut self.is_at_start);
    }
}

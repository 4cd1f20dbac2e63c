//! `Switch2` to `Switch6`: the child whose case equals a variable, or else the last.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::engine::tree::{Behavior, Board, Input, NodeState, Registry, Status};
use crate::model::value::{PortValue, Value};
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    for count in 2..=6 {
        registry.node(&format!("Switch{count}"), NodeKind::Control, move |ports| {
            ports.expect_children(count + 1..=count + 1);
            let variable = ports.optional("variable");
            let cases = (1..=count).map(|number| ports.optional(&format!("case_{number}"))).collect();
            Ok(Switch { variable, cases, running: None })
        });
    }
}

/// A value as a switch compares it: as a string, or as a number. A string may be parsed as a number, or
/// name a constant.
#[derive(Clone)]
struct Case {
    text: Option<Arc<str>>,
    number: Option<Value>,
}

impl PortValue for Case {
    const TYPE: &'static str = String::TYPE;

    fn from_value(value: &Value) -> Result<Self> {
        Ok(match value {
            Value::Text(text) => Self { text: Some(text.clone()), number: Value::parse_scalar(text) },
            _ if value.as_f64().is_some() => Self { text: None, number: Some(value.plain().clone()) },
            _ => bail!(
                "a switch compares strings and numbers, and this is {}; name one of its fields or items",
                value.describe()
            ),
        })
    }

    fn into_value(self) -> Value {
        self.text.map(Value::Text).or(self.number).unwrap_or(Value::Int(0))
    }
}

impl Case {
    fn number(&self, board: &Board) -> Option<Value> {
        self.number.clone().or_else(|| (board.constants)(self.text.as_ref()?))
    }

    fn matches(&self, other: &Self, board: &Board) -> bool {
        if self.text.is_some() && self.text == other.text {
            return true;
        }
        // Two different strings that are not numbers never match, so no constant is looked up for them.
        if self.number.is_none() && other.number.is_none() {
            return false;
        }
        match (self.number(board), other.number(board)) {
            // Large integers that differ can be the same double.
            (Some(a @ (Value::Int(_) | Value::UInt(_))), Some(b @ (Value::Int(_) | Value::UInt(_)))) => {
                a == b
            }
            (Some(a), Some(b)) => {
                a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= f64::from(f32::EPSILON))
            }
            _ => false,
        }
    }
}

struct Switch {
    variable: Input<Option<Case>>,
    cases: Vec<Input<Option<Case>>>,
    running: Option<usize>,
}

impl Switch {
    fn choose(&self, board: &Board) -> Result<usize> {
        if let Some(variable) = board.get_if_set(&self.variable)?.flatten() {
            for (index, case) in self.cases.iter().enumerate() {
                if board.get_if_set(case)?.flatten().is_some_and(|case| variable.matches(&case, board)) {
                    return Ok(index);
                }
            }
        }
        Ok(self.cases.len())
    }
}

impl Behavior for Switch {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let chosen = self.choose(board)?;
        if let Some(other) = self.running.filter(|running| *running != chosen) {
            node.children()[other].reset(board);
        }
        let status = node.children()[chosen].tick(board)?;
        self.running = (status == Status::Running).then_some(chosen);
        if status.is_finished() {
            node.reset_children(board);
        }
        Ok(status)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.running = None;
    }

    fn rereads_inputs(&self, _: &NodeState) -> bool {
        true
    }
}

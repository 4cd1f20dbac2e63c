//! `Switch2` to `Switch6`: the child whose case equals a variable, or else the last.

use std::sync::Arc;

use anyhow::{Error, Result, anyhow};

use crate::engine::tree::{Behavior, Board, Input, NodeState, Registry, Status};
use crate::model::saved_state::SavedState;
use crate::model::value::{PortValue, Value};
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    for count in 2..=6 {
        registry.node(&format!("Switch{count}"), NodeKind::Control, move |ports| {
            ports.expect_children(count + 1..=count + 1);
            let variable = ports.optional("variable");
            let names: Vec<_> = (1..=count).map(|number| format!("case_{number}")).collect();
            let cases: Vec<_> = names.iter().map(|name| ports.optional(name)).collect();
            let can_match = |text: &str| {
                cases.iter().any(|case| case.slot().is_some())
                    || names.iter().any(|name| ports.text(name) == Some(text))
            };
            match ports.bare_key("variable") {
                Some(key) if !can_match(key) => ports.warn_of_missing_braces("variable", key),
                _ => ports.warn_if_entry("variable"),
            }
            Ok(Switch { variable, cases, running: None })
        });
    }
}

/// A value as a switch compares it: as a string, or as a number. A string may be parsed as a number, or
/// name a constant.
#[derive(Clone)]
struct Case {
    text: Option<Arc<str>>,
    number: Option<f64>,
    /// What `number` lacks of a large integer, since two of those can be the same double.
    remainder: i16,
}

impl PortValue for Case {
    const TYPE: &'static str = String::TYPE;

    #[inline]
    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::Text(text) => Ok(Self::new(Some(text.clone()), Value::parse_scalar(text).as_ref())),
            _ => Some(Self::new(None, Some(value)))
                .filter(|case| case.number.is_some())
                .ok_or_else(|| not_comparable(value)),
        }
    }

    fn into_value(self) -> Value {
        self.text.map_or_else(|| self.number.unwrap_or_default().into(), Value::Text)
    }
}

#[cold]
fn not_comparable(value: &Value) -> Error {
    anyhow!(
        "a switch compares strings and numbers, and this is {}; name one of its fields or items",
        value.describe()
    )
}

impl Case {
    #[inline]
    fn new(text: Option<Arc<str>>, scalar: Option<&Value>) -> Self {
        let number = scalar.and_then(Value::as_f64);
        let large = number.filter(|number| number.abs() >= (1u64 << f64::MANTISSA_DIGITS) as f64);
        let remainder = large.and_then(|rounded| Some(scalar?.as_integer()? - rounded as i128));
        Self { text, number, remainder: remainder.unwrap_or(0) as i16 }
    }

    fn number(&self, board: &Board) -> Option<f64> {
        self.number.or_else(|| (board.constants)(self.text.as_ref()?)?.as_f64())
    }

    fn matches(&self, other: &Self, board: &Board) -> bool {
        if self.text.is_some() && self.text == other.text {
            return true;
        }
        // Two different strings that are not numbers never match, so no constant is looked up for them.
        let numbers = self.number.or(other.number).and_then(|_| self.number(board).zip(other.number(board)));
        numbers.is_some_and(|(a, b)| {
            (a - b).abs() <= f64::from(f32::EPSILON) && self.remainder == other.remainder
        })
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

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.running);
    }
}

//! Compiled expressions, and their evaluation.

use std::borrow::Cow;

use anyhow::{Context as _, Result, ensure};

use super::functions::Function;
use super::lexer::Assign;
use super::operators::{Arithmetic, Comparison, Enums, Unary, keep_type, truth};
use crate::blackboard::{Blackboard, Slot};
use crate::clock::Clock;
use crate::value::{PortValue, Step, Value};

/// What one run of a script works on.
pub(super) struct Context<'a> {
    pub board: &'a mut Blackboard,
    pub clock: &'a dyn Clock,
    pub enums: &'a Enums,
}

#[derive(Debug)]
pub(super) enum Expr {
    Constant(Value),
    Entry(Slot),
    Part(Place),
    IsSet(Place),
    Unary(Unary, Box<Expr>),
    /// Operators applied from left to right.
    Fold(Box<Expr>, Box<[(Arithmetic, Expr)]>),
    /// `a < b < c`, which stops at the first pair that fails.
    Compare(Box<Expr>, Box<[(Comparison, Expr)]>),
    /// Tests operands until one gives this answer: `true` for `||`, and `false` for `&&`.
    Until(bool, Box<[Expr]>),
    /// The condition, and the two values.
    Choice(Box<[Expr; 3]>),
    Call(&'static Function, Box<[Expr]>),
    Assign(Box<Assignment>),
    /// The last statement is apart, as it gives the value.
    Statements(Box<[Expr]>, Box<Expr>),
}

/// An entry or field, and a way into it that is only known at run time.
#[derive(Debug)]
pub(super) struct Place {
    pub slot: Slot,
    pub indices: Box<[Expr]>,
}

#[derive(Debug)]
pub(super) struct Assignment {
    pub place: Place,
    pub how: Assign,
    pub value: Expr,
}

impl Expr {
    pub fn test(&self, context: &mut Context) -> Result<bool> {
        truth(&self.eval(context)?)
    }

    pub fn eval(&self, context: &mut Context) -> Result<Value> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Entry(slot) => context.board.read(*slot).map(Cow::into_owned),
            Self::Part(place) => {
                let steps = place.steps(context)?;
                place.read(&steps, context.board)
            }
            Self::IsSet(place) => {
                let steps = place.steps(context)?;
                Ok((context.board.is_set(place.slot) && place.read(&steps, context.board).is_ok()).into())
            }
            Self::Unary(operator, operand) => operator.apply(&operand.eval(context)?),
            Self::Fold(first, rest) => {
                let mut left = first.eval(context)?;
                for (operator, right) in rest {
                    left = operator.apply(&left, &right.eval(context)?)?;
                }
                Ok(left)
            }
            Self::Compare(first, rest) => {
                let mut left = first.eval(context)?;
                for (operator, right) in rest {
                    let right = right.eval(context)?;
                    if !operator.holds(&left, &right, context.enums)? {
                        return Ok(false.into());
                    }
                    left = right;
                }
                Ok(true.into())
            }
            Self::Until(answer, operands) => {
                for operand in operands {
                    if operand.test(context)? == *answer {
                        return Ok((*answer).into());
                    }
                }
                Ok((!answer).into())
            }
            Self::Choice(parts) => parts[if parts[0].test(context)? { 1 } else { 2 }].eval(context),
            Self::Call(function, arguments) => function.call(arguments, context),
            Self::Assign(assignment) => assignment.run(context),
            Self::Statements(first, last) => {
                for statement in first {
                    statement.eval(context)?;
                }
                last.eval(context)
            }
        }
    }
}

impl Place {
    fn steps(&self, context: &mut Context) -> Result<Vec<Step>> {
        let step = |index: &Expr| match index.eval(context)? {
            Value::Text(name) => Ok(Step::Field((*name).into())),
            other => i64::from_value(&other).map(Step::Index).context("cannot use this as an index"),
        };
        self.indices.iter().map(step).collect()
    }

    fn read(&self, steps: &[Step], board: &Blackboard) -> Result<Value> {
        let whole = board.read(self.slot)?;
        let part = whole.at(steps).with_context(|| format!("cannot index `{}`", board.name(self.slot)))?;
        Ok(part.into_owned())
    }
}

impl Assignment {
    fn run(&self, context: &mut Context) -> Result<Value> {
        let slot = self.place.slot;
        let mut value = self.value.eval(context)?;
        let steps = self.place.steps(context)?;
        let board = &mut *context.board;
        match self.how {
            Assign::Create => {}
            Assign::Replace if steps.is_empty() && board.locate(slot).1.is_empty() => ensure!(
                board.peek(slot).is_some() || board.is_declared(slot),
                "the entry `{}` is not set; create it with `:=` instead of `=`",
                board.name(slot)
            ),
            Assign::Replace => drop(self.place.read(&steps, board)?),
            Assign::Combine(operator) => value = operator.apply(&self.place.read(&steps, board)?, &value)?,
        }
        if !steps.is_empty() {
            return board.write_at(slot, &steps, value.clone()).map(|()| value);
        }
        if let Some(old) = board.peek(slot) {
            value = keep_type(old, value, context.enums);
        }
        board.write(slot, value.clone()).map(|()| value)
    }
}

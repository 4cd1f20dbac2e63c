//! Compiled expressions, and their evaluation.

use std::borrow::Cow;

use anyhow::{Context as _, Error, Result, ensure};

use super::functions::Function;
use super::lexer::Assign;
use super::operators::{Arithmetic, Comparison, EnumConstants, Unary, is_true, keep_type};
use crate::model::clock::Clock;
use crate::model::entries::{ScriptEntries, Slot};
use crate::model::value::{Step, Value};

/// What one run of a script works on.
pub(super) struct EvalContext<'a, E> {
    pub board: &'a mut E,
    pub clock: &'a dyn Clock,
    pub enums: &'a EnumConstants,
}

#[derive(Debug)]
#[repr(u8)] // A separate tag is faster to match than one folded into `Value`'s.
pub(super) enum Expr {
    Constant(Value),
    Entry(Slot),
    Part(EntryPath),
    IsSet(EntryPath),
    Unary(Unary, Box<Expr>),
    Not(Box<Expr>),
    /// Operators applied from left to right.
    Fold(Box<Expr>, Box<[(Arithmetic, Expr)]>),
    /// `a < b < c`, which stops at the first pair that fails.
    Compare(Box<Expr>, Box<[(Comparison, Expr)]>),
    /// Tests operands until one has this result: `true` for `||`, and `false` for `&&`.
    Until(bool, Box<[Expr]>),
    /// The condition, and the two values.
    Choice(Box<[Expr; 3]>),
    Call(&'static Function, Box<[Expr]>),
    Assign(Box<Assignment>),
    /// The last statement is separate, because its value is the result.
    Statements(Box<[Expr]>, Box<Expr>),
}

/// An entry or field, and indices into it that are only known at run time.
#[derive(Debug)]
pub(super) struct EntryPath {
    pub slot: Slot,
    pub indices: Box<[Expr]>,
}

#[derive(Debug)]
pub(super) struct Assignment {
    pub place: EntryPath,
    pub how: Assign,
    pub value: Expr,
}

impl Expr {
    /// Evaluates only for the assignments.
    #[inline]
    pub fn run(&self, context: &mut EvalContext<impl ScriptEntries>) -> Result<()> {
        match self {
            Self::Assign(assignment) => assignment.run(context, |_| ()),
            Self::Statements(first, last) => {
                first.iter().chain([&**last]).try_for_each(|one| one.run(context))
            }
            _ => self.eval(context).map(drop),
        }
    }

    /// Evaluates to true or false. Comparisons and logic are done here, so that they create no `Value`.
    pub fn test(&self, context: &mut EvalContext<impl ScriptEntries>) -> Result<bool> {
        match self {
            Self::Compare(left, rest) => match &**rest {
                [(operator, right)] => {
                    let enums = context.enums;
                    match left.peek(context.board).zip(right.peek(context.board)) {
                        Some((left, right)) => operator.holds(left, right, enums),
                        None => left.compare(rest, context),
                    }
                }
                _ => left.compare(rest, context),
            },
            Self::Until(stop_at, operands) => {
                for operand in operands {
                    if operand.test(context)? == *stop_at {
                        return Ok(*stop_at);
                    }
                }
                Ok(!stop_at)
            }
            Self::Not(operand) => Ok(!operand.test(context)?),
            _ => match self.peek(context.board) {
                Some(value) => is_true(value),
                None => is_true(&self.eval(context)?),
            },
        }
    }

    pub fn eval(&self, context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Entry(slot) => context.board.read(*slot).map(Cow::into_owned),
            Self::Part(place) => place.read(context),
            Self::IsSet(place) => place.is_set(context).map(Value::Bool),
            Self::Unary(operator, operand) => operator.apply(&operand.eval(context)?),
            Self::Fold(first, rest) => first.fold(rest, context),
            Self::Compare(..) | Self::Until(..) | Self::Not(_) => self.test(context).map(Value::Bool),
            Self::Choice(parts) => parts[if parts[0].test(context)? { 1 } else { 2 }].eval(context),
            Self::Call(function, arguments) => function.call(arguments, context),
            Self::Assign(assignment) => assignment.run(context, Value::clone),
            Self::Statements(first, last) => {
                first.iter().try_for_each(|statement| statement.run(context))?;
                last.eval(context)
            }
        }
    }

    /// The value of a constant or a plain entry, which an operator can use without a copy.
    #[inline]
    fn peek<'a>(&'a self, board: &'a impl ScriptEntries) -> Option<&'a Value> {
        match self {
            Self::Constant(value) => Some(value),
            Self::Entry(slot) => board.peek(*slot),
            _ => None,
        }
    }

    #[inline(never)]
    fn compare(
        &self,
        rest: &[(Comparison, Self)],
        context: &mut EvalContext<impl ScriptEntries>,
    ) -> Result<bool> {
        let mut left = self.eval(context)?;
        for (operator, right) in rest {
            let right = right.eval(context)?;
            if !operator.holds(&left, &right, context.enums)? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    #[inline]
    fn fold(
        &self,
        rest: &[(Arithmetic, Self)],
        context: &mut EvalContext<impl ScriptEntries>,
    ) -> Result<Value> {
        if let [(operator, right)] = rest
            && let Some((left, right)) = self.peek(context.board).zip(right.peek(context.board))
        {
            return operator.apply(left, right);
        }
        let mut left = self.eval(context)?;
        for (operator, right) in rest {
            left = operator.apply(&left, &right.eval(context)?)?;
        }
        Ok(left)
    }
}

impl EntryPath {
    fn read(&self, context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        let mut value = context.board.read(self.slot)?.into_owned();
        for index in &self.indices {
            let part = value.step(&Step::computed(&index.eval(context)?, Some(&value))?);
            value = part.with_context(|| self.error_context(context.board))?.into_owned();
        }
        Ok(value)
    }

    fn is_set(&self, context: &mut EvalContext<impl ScriptEntries>) -> Result<bool> {
        if !context.board.is_set(self.slot) {
            return Ok(false);
        }
        let steps = self.steps(context)?;
        Ok(context.board.read(self.slot)?.has(&steps))
    }

    fn steps(&self, context: &mut EvalContext<impl ScriptEntries>) -> Result<Vec<Step>> {
        if self.indices.is_empty() {
            return Ok(Vec::new());
        }
        let mut whole = context.board.read(self.slot).ok().map(Cow::into_owned);
        let step = |index: &Expr| {
            let step = Step::computed(&index.eval(context)?, whole.as_ref())?;
            whole = whole.as_ref().and_then(|whole| whole.part(&step)).map(Cow::into_owned);
            Ok(step)
        };
        self.indices.iter().map(step).collect()
    }

    fn error_context(&self, board: &impl ScriptEntries) -> String {
        format!("cannot index `{}`", board.name(self.slot))
    }
}

impl Assignment {
    /// Assigns, and returns `result_of` applied to the new value.
    #[inline]
    fn run<T>(
        &self,
        context: &mut EvalContext<impl ScriptEntries>,
        result_of: impl Fn(&Value) -> T,
    ) -> Result<T> {
        let replaces_entry = self.place.indices.is_empty() && !matches!(self.how, Assign::Combine(_));
        match self.value.eval(context) {
            Ok(Value::Float(number))
                if replaces_entry && context.board.replace_double(self.place.slot, number) =>
            {
                Ok(result_of(&Value::Float(number)))
            }
            other => self.store(other?, context, result_of),
        }
    }

    #[inline(never)]
    fn store<T>(
        &self,
        value: Value,
        context: &mut EvalContext<impl ScriptEntries>,
        result_of: impl Fn(&Value) -> T,
    ) -> Result<T> {
        let slot = self.place.slot;
        let Some(old) = context.board.peek(slot).filter(|_| self.place.indices.is_empty()) else {
            return self.to_part_or_new_entry(value, context).map(|value| result_of(&value));
        };
        let value = match self.how {
            Assign::Combine(operator) => operator.apply(old, &value)?,
            Assign::Create | Assign::Replace => value,
        };
        let value = keep_type(old, value, context.enums);
        let result = result_of(&value);
        context.board.write(slot, value).map(|()| result)
    }

    #[inline(never)]
    fn to_part_or_new_entry(
        &self,
        mut value: Value,
        context: &mut EvalContext<impl ScriptEntries>,
    ) -> Result<Value> {
        let (slot, steps) = (self.place.slot, self.place.steps(context)?);
        let board = &mut *context.board;
        let old = || {
            Ok::<_, Error>(
                board.read(slot)?.at(&steps).with_context(|| self.place.error_context(board))?.into_owned(),
            )
        };
        match self.how {
            Assign::Create => {}
            Assign::Replace if steps.is_empty() && !board.is_field(slot) => ensure!(
                board.is_declared(slot),
                "the entry `{}` is not set; create it with `:=` instead of `=`",
                board.name(slot)
            ),
            Assign::Replace => drop(old()?),
            Assign::Combine(operator) => value = operator.apply(&old()?, &value)?,
        }
        board.write_at(slot, &steps, value.clone()).map(|()| value)
    }
}

//! Compiled expressions, and their evaluation.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context as _, Result};

use super::assignment::Assignment;
use super::format::{FormatPiece, fill};
use super::functions::Function;
use super::lambda::LambdaCall;
use super::limits::StepCounter;
use super::operators::{Arithmetic, Comparison, EnumConstants, Unary, is_compound, is_true};
use super::parameter::{LambdaParameter, LambdaScope};
use crate::model::clock::Clock;
use crate::model::entries::{ScriptEntries, Slot};
use crate::model::value::{PartCounter, Record, RecordType, Step, Value};

/// What one run of a script works on.
pub(super) struct EvalContext<'a, E> {
    pub board: &'a mut E,
    pub clock: &'a dyn Clock,
    pub enums: &'a EnumConstants,
    pub steps: &'a StepCounter,
    /// The parameters, inside a lambda.
    pub scope: Option<&'a LambdaScope<'a>>,
}

impl<E> EvalContext<'_, E> {
    /// The context for the body of a lambda.
    #[inline(always)]
    pub fn inside<'a>(&'a mut self, scope: &'a LambdaScope<'a>) -> EvalContext<'a, E> {
        let Self { clock, enums, steps, .. } = *self;
        EvalContext { board: self.board, clock, enums, steps, scope: Some(scope) }
    }

    #[inline(always)]
    fn holds(&self, operator: Comparison, left: &Value, right: &Value) -> Result<bool> {
        match operator.holds_for_doubles(left, right) {
            Some(holds) => Ok(holds),
            None => self.convert_and_compare(operator, left, right),
        }
    }

    #[inline(never)]
    fn convert_and_compare(&self, operator: Comparison, left: &Value, right: &Value) -> Result<bool> {
        if self.scope.is_some() && left.list_len() == right.list_len() {
            self.steps.add_deep_pass(right)?;
        }
        operator.convert_and_compare(left, right, self.enums)
    }

    /// Like `==`, but a list or a map is merely unequal to a number or a string.
    pub fn is_equal(&self, left: &Value, right: &Value) -> Result<bool> {
        if is_compound(right) {
            self.steps.add_deep_pass(right)?;
        }
        Ok(is_compound(left) == is_compound(right) && self.holds(Comparison::Equal, left, right)?)
    }

    #[inline(always)]
    pub fn apply(&self, operator: Arithmetic, left: &Value, right: &Value) -> Result<Value> {
        match operator.apply_to_doubles(left, right) {
            Some(number) => Ok(Value::Float(number)),
            None => self.convert_and_apply(operator, left, right),
        }
    }

    #[inline(never)]
    fn convert_and_apply(&self, operator: Arithmetic, left: &Value, right: &Value) -> Result<Value> {
        if self.scope.is_some() {
            self.steps.add_pass(left).and_then(|()| self.steps.add_pass(right))?;
        }
        operator.convert_and_apply(left, right).with_context(|| operator.error_context())
    }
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
    /// `[a, b]`
    List(Box<[Expr]>),
    /// `{x: a, y: b}`: the type that names the fields, and their values in order.
    Map(Arc<RecordType>, Box<[Expr]>),
    /// `f'...'`
    Format(Box<[FormatPiece]>),
    /// Fields and indices of something that is not an entry. A field is a constant string.
    Index(Box<Expr>, Box<[Expr]>),
    /// A call of a function that takes a list and a lambda.
    Lambda(Box<LambdaCall>),
    Parameter(Box<LambdaParameter>),
    /// `isset` of a parameter's part, with the indices that are only known at run time.
    ParameterHas(Box<LambdaParameter>, Box<[Expr]>),
}

/// An entry or field, and indices into it that are only known at run time.
#[derive(Debug)]
pub(super) struct EntryPath {
    pub slot: Slot,
    pub indices: Box<[Expr]>,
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
            Self::Compare(left, rest) => {
                if let [(operator, right)] = &**rest
                    && let Some(left) = left.peek(context)
                    && let Some(right) = right.peek(context)
                {
                    return context.holds(*operator, left, right);
                }
                left.compare(rest, context)
            }
            Self::Until(stop_at, operands) => {
                for operand in operands {
                    if operand.test(context)? == *stop_at {
                        return Ok(*stop_at);
                    }
                }
                Ok(!stop_at)
            }
            Self::Not(operand) => Ok(!operand.test(context)?),
            _ => match self.peek(context) {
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
            Self::List(items) => eval_items(items, context).map(Value::from),
            Self::Map(ty, values) => {
                eval_items(values, context).map(|all| Record::new(ty.clone(), all).into())
            }
            Self::Format(pieces) => fill(pieces, context),
            Self::Index(whole, indices) => whole.index(indices, context),
            Self::Lambda(call) => call.eval(context),
            Self::Parameter(parameter) => parameter.read(context.scope),
            Self::ParameterHas(parameter, indices) => {
                parameter_has(parameter, indices, context).map(Value::Bool)
            }
        }
    }

    /// The value of a constant, a plain entry or a parameter, which an operator can use without a copy.
    #[inline(always)]
    pub fn peek<'a>(&'a self, context: &'a EvalContext<impl ScriptEntries>) -> Option<&'a Value> {
        match self {
            Self::Constant(value) => Some(value),
            Self::Entry(slot) => context.board.peek(*slot),
            Self::Parameter(parameter) => parameter.peek(context.scope),
            _ => None,
        }
    }

    #[inline(never)]
    fn index(&self, indices: &[Self], context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        indices.iter().try_fold(self.eval(context)?, |whole, index| {
            Ok(whole.step(&Step::computed(&index.eval(context)?, Some(&whole))?)?.into_owned())
        })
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
            if !context.holds(*operator, &left, &right)? {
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
            && let Some((left, right)) = self.peek(context).zip(right.peek(context))
        {
            return context.apply(*operator, left, right);
        }
        let mut left = self.eval(context)?;
        for (operator, right) in rest {
            let right = right.eval(context)?;
            left = context.apply(*operator, &left, &right)?;
        }
        Ok(left)
    }
}

/// The items of a new list or map, which must be within the size limit.
#[inline(never)]
fn eval_items(items: &[Expr], context: &mut EvalContext<impl ScriptEntries>) -> Result<Vec<Value>> {
    let (mut values, mut size) = (Vec::with_capacity(items.len()), PartCounter::default());
    for item in items {
        let value = item.eval(context)?;
        context.steps.add(size.add_item(&value, 0)?)?;
        values.push(value);
    }
    Ok(values)
}

#[inline(never)]
fn parameter_has(
    parameter: &LambdaParameter,
    indices: &[Expr],
    context: &mut EvalContext<impl ScriptEntries>,
) -> Result<bool> {
    if !parameter.item(context.scope).is_some_and(|item| item.has(&parameter.steps)) {
        return Ok(false);
    }
    let whole = parameter.read(context.scope)?;
    Ok(whole.has(&computed_steps(Some(whole.clone()), indices, context)?))
}

/// The steps that `indices` mean in `whole`, which need not have them.
fn computed_steps(
    mut whole: Option<Value>,
    indices: &[Expr],
    context: &mut EvalContext<impl ScriptEntries>,
) -> Result<Vec<Step>> {
    let step = |index: &Expr| {
        let step = Step::computed(&index.eval(context)?, whole.as_ref())?;
        whole = whole.as_ref().and_then(|whole| whole.part(&step)).map(Cow::into_owned);
        Ok(step)
    };
    indices.iter().map(step).collect()
}

impl EntryPath {
    /// Whether `expr` certainly reads this very place.
    pub fn is_read_by(&self, expr: &Expr) -> bool {
        let is_same = |pair| match pair {
            (&Expr::Entry(a), &Expr::Entry(b)) => a == b,
            (Expr::Constant(a), Expr::Constant(b)) => a == b && a.to_string() == b.to_string(),
            (Expr::Part(a), b) => a.is_read_by(b),
            _ => false,
        };
        let (slot, indices) = match expr {
            Expr::Entry(slot) => (*slot, &[][..]),
            Expr::Part(other) => (other.slot, &*other.indices),
            _ => return false,
        };
        slot == self.slot
            && indices.len() == self.indices.len()
            && self.indices.iter().zip(indices).all(is_same)
    }

    pub fn read(&self, context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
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

    pub fn steps(&self, context: &mut EvalContext<impl ScriptEntries>) -> Result<Vec<Step>> {
        if self.indices.is_empty() {
            return Ok(Vec::new());
        }
        computed_steps(context.board.read(self.slot).ok().map(Cow::into_owned), &self.indices, context)
    }

    pub fn error_context(&self, board: &impl ScriptEntries) -> String {
        format!("cannot index `{}`", board.name(self.slot))
    }
}

//! The parameters of lambdas.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Result};

use super::expr::Expr;
use crate::model::value::{RecordType, Step, Value};

/// The item that a lambda is being called with, and those of the lambdas around it.
pub(super) struct LambdaScope<'a> {
    pub item: &'a Value,
    pub outer: Option<&'a LambdaScope<'a>>,
}

/// A lambda's parameter, with the fields and literal indices that follow it, such as `d.pose.position`.
#[derive(Debug)]
pub(super) struct LambdaParameter {
    /// As it is written, for error messages.
    pub text: Box<str>,
    /// Whose parameter it is: 0 for the innermost lambda, 1 for the one around that, and so on.
    pub level: usize,
    pub steps: Box<[Step]>,
    /// One for each step.
    positions: Box<[KnownPosition]>,
}

/// The first record type that a step met, and the field's position there. That saves a search by name.
type KnownPosition = OnceLock<(Arc<RecordType>, usize)>;

impl LambdaParameter {
    pub fn new(text: &str, level: usize, steps: Vec<Step>) -> Self {
        let positions = steps.iter().map(|_| OnceLock::new()).collect();
        Self { text: text.into(), level, steps: steps.into(), positions }
    }

    /// The parameter of the innermost lambda, if that is all of `expr`.
    pub fn innermost(expr: &Expr) -> Option<&Self> {
        match expr {
            Expr::Parameter(parameter) if parameter.level == 0 => Some(parameter),
            _ => None,
        }
    }

    /// [`LambdaParameter::peek_in`] for a loop. It is fastest for one field of items of the type of `first`.
    #[inline(always)]
    pub fn reader<'a>(&'a self, first: &'a Value) -> impl Fn(&'a Value) -> Option<&'a Value> {
        let known = match (first, &*self.steps) {
            (Value::Record(record), [Step::Field(name)]) => {
                record.record_type().position(name).map(|at| (Arc::as_ptr(record.record_type()), at))
            }
            _ => None,
        };
        let (ty, position) = known.unwrap_or((std::ptr::null(), 0));
        move |item| match item {
            Value::Record(record) if Arc::as_ptr(record.record_type()) == ty => record.values().get(position),
            _ => self.peek_in(item),
        }
    }

    /// The whole item that the parameter stands for.
    #[inline]
    pub fn item<'a>(&self, scope: Option<&'a LambdaScope>) -> Option<&'a Value> {
        (0..self.level).try_fold(scope?, |scope, _| scope.outer).map(|scope| scope.item)
    }

    /// The fast path: the value, unless it is missing or in a packed list.
    #[inline]
    pub fn peek<'a>(&self, scope: Option<&'a LambdaScope>) -> Option<&'a Value> {
        self.peek_in(self.item(scope)?)
    }

    /// [`LambdaParameter::peek`], given the whole item.
    #[inline(always)]
    pub fn peek_in<'a>(&self, mut value: &'a Value) -> Option<&'a Value> {
        if let [known] = &*self.positions {
            return self.peek_step(value, 0, known);
        }
        for (index, known) in self.positions.iter().enumerate() {
            value = self.peek_step(value, index, known)?;
        }
        Some(value)
    }

    #[inline(always)]
    fn peek_step<'a>(&self, whole: &'a Value, index: usize, known: &KnownPosition) -> Option<&'a Value> {
        match (whole, known.get()) {
            (Value::Record(record), Some((ty, position))) if Arc::ptr_eq(ty, record.record_type()) => {
                record.values().get(*position)
            }
            _ => self.search(whole, index),
        }
    }

    #[cold]
    fn search<'a>(&self, whole: &'a Value, index: usize) -> Option<&'a Value> {
        if let (Value::Record(record), Step::Field(name)) = (whole, &self.steps[index])
            && let Some(position) = record.record_type().position(name)
        {
            self.positions[index].get_or_init(|| (record.record_type().clone(), position));
            return record.values().get(position);
        }
        match whole.part(&self.steps[index])? {
            Cow::Borrowed(part) => Some(part),
            Cow::Owned(_) => None,
        }
    }

    pub fn read(&self, scope: Option<&LambdaScope>) -> Result<Value> {
        if let Some(value) = self.peek(scope) {
            return Ok(value.clone());
        }
        let part = self.item(scope).context("it is outside its lambda").and_then(|item| item.at(&self.steps));
        part.map(Cow::into_owned).with_context(|| format!("cannot read `{}`", self.text))
    }
}

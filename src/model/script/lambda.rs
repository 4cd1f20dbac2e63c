//! Lambdas, and the functions that call one for each item of a list.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Result, bail, ensure};

use super::expr::{EvalContext, Expr};
use super::lists::{as_list, pick};
use super::operators::compare_numbers;
use crate::model::entries::ScriptEntries;
use crate::model::value::{RecordType, SizeCounter, Step, Value};

/// A function that takes a list and a lambda.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Iteration {
    Filter,
    Map,
    Find,
    Any,
    All,
    SortBy,
    MinBy,
    MaxBy,
}

/// A call such as `filter(list, d => body)`. The body never assigns.
#[derive(Debug)]
pub(super) struct LambdaCall {
    /// The function's name.
    pub name: &'static str,
    pub iteration: Iteration,
    pub list: Expr,
    pub body: Expr,
    /// The third argument of `find`: its value if no item matches.
    pub fallback: Option<Expr>,
    /// The steps that each item counts for: the number of operands in the body.
    pub steps: usize,
}

/// The item that a lambda is being called with, and those of the lambdas around it.
pub(super) struct LambdaScope<'a> {
    item: &'a Value,
    outer: Option<&'a LambdaScope<'a>>,
}

/// A lambda's parameter, with the fields and literal indices that follow it, such as `d.pose.position`.
#[derive(Debug)]
pub(super) struct LambdaParameter {
    /// As it is written, for error messages.
    pub text: Box<str>,
    /// Whose parameter it is: 0 for the innermost lambda, 1 for the one around that, and so on.
    pub level: usize,
    pub steps: Box<[Step]>,
    /// For each step, the first record type that it met and the field's position there. That saves a search by name.
    positions: Box<[OnceLock<(Arc<RecordType>, usize)>]>,
}

impl LambdaParameter {
    pub fn new(text: &str, level: usize, steps: Vec<Step>) -> Self {
        let positions = steps.iter().map(|_| OnceLock::new()).collect();
        Self { text: text.into(), level, steps: steps.into(), positions }
    }

    /// The whole item that the parameter stands for.
    #[inline]
    pub fn item<'a>(&self, scope: Option<&'a LambdaScope>) -> Option<&'a Value> {
        (0..self.level).try_fold(scope?, |scope, _| scope.outer).map(|scope| scope.item)
    }

    /// The fast path: the value, unless it is missing or in a packed list.
    #[inline]
    pub fn peek<'a>(&self, scope: Option<&'a LambdaScope>) -> Option<&'a Value> {
        let mut value = self.item(scope)?;
        for (index, known) in self.positions.iter().enumerate() {
            value = match (value, known.get()) {
                (Value::Record(record), Some((ty, position))) if Arc::ptr_eq(ty, record.record_type()) => {
                    record.values().get(*position)?
                }
                _ => self.search(value, index)?,
            };
        }
        Some(value)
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

impl LambdaCall {
    #[inline(never)]
    pub fn eval(&self, context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        let list = self.list.eval(context)?;
        let found = as_list(&list, context.steps).and_then(|list| match self.iteration {
            Iteration::Filter => self.filter(&list, context).map(Some),
            Iteration::Map => self.map(&list, context).map(Some),
            Iteration::Find => Ok(self.position(&list, true, context)?.and_then(|index| list.item(index))),
            Iteration::Any => Ok(Some(self.position(&list, true, context)?.is_some().into())),
            Iteration::All => Ok(Some(self.position(&list, false, context)?.is_none().into())),
            Iteration::SortBy => self.sort(&list, context).map(Some),
            Iteration::MinBy => self.best(&list, Ordering::Less, context).map(Some),
            Iteration::MaxBy => self.best(&list, Ordering::Greater, context).map(Some),
        });
        match (found.with_context(|| format!("cannot call `{}`", self.name))?, &self.fallback) {
            (Some(value), _) => Ok(value),
            (None, Some(fallback)) => fallback.eval(context),
            (None, None) => {
                bail!("`find` found no item; test with `any` first, or give a default as a third argument")
            }
        }
    }

    /// Calls `visit` with each item's index, and a context in which the parameter is that item.
    /// Returns the index at which `visit` stopped.
    #[inline(always)]
    fn each<E: ScriptEntries>(
        &self,
        list: &Value,
        context: &mut EvalContext<E>,
        mut visit: impl FnMut(usize, &mut EvalContext<E>) -> Result<ControlFlow<()>>,
    ) -> Result<Option<usize>> {
        let EvalContext { clock, enums, steps, scope: outer, .. } = *context;
        let plain = if let Value::List(items) = list { items.as_slice() } else { &[] };
        for index in 0..list.list_len().unwrap_or(0) {
            steps.add(self.steps)?;
            let unpacked;
            let item = match plain.get(index) {
                Some(item) => item,
                None => {
                    unpacked = list.item(index);
                    unpacked.as_ref().context("the item is missing")?
                }
            };
            let scope = Some(&LambdaScope { item, outer });
            let mut inner = EvalContext { board: &mut *context.board, clock, enums, steps, scope };
            if visit(index, &mut inner).with_context(|| format!("item {index}"))?.is_break() {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    fn position(
        &self,
        list: &Value,
        wanted: bool,
        context: &mut EvalContext<impl ScriptEntries>,
    ) -> Result<Option<usize>> {
        self.each(list, context, |_, inner| {
            Ok(if self.body.test(inner)? == wanted { Break(()) } else { Continue(()) })
        })
    }

    fn filter(&self, list: &Value, context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        // Storing each index, and counting only those that match, leaves the processor no branch to guess.
        let (mut kept, mut count) = (Vec::new(), 0);
        self.each(list, context, |index, inner| {
            if count == kept.len() {
                kept.resize(2 * count + 16, 0);
            }
            kept[count] = index;
            count += usize::from(self.body.test_inline(inner)?);
            Ok(Continue(()))
        })?;
        pick(list, kept[..count].iter().copied())
    }

    fn map(&self, list: &Value, context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        let (mut results, mut size) = (Vec::new(), SizeCounter::default());
        self.each(list, context, |_, inner| {
            let result = self.body.eval(inner)?;
            inner.steps.add(size.add_item(&result, 0)?)?;
            results.push(result);
            Ok(Continue(()))
        })?;
        Ok(results.into())
    }

    fn sort(&self, list: &Value, context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        let mut keys = Vec::new();
        let rounds = list.list_len().unwrap_or(0).max(1).ilog2() as usize;
        self.each(list, context, |index, inner| {
            let key = self.body.eval(inner)?;
            (0..rounds.div_ceil(2)).try_for_each(|_| inner.steps.add_deep_pass(&key))?;
            check_key(&key, keys.first().map(|(first, _)| first))?;
            keys.push((key, index));
            Ok(Continue(()))
        })?;
        keys.sort_by(|(a, _), (b, _)| compare_keys(a, b));
        pick(list, keys.iter().map(|(_, index)| *index))
    }

    /// The first item whose key no other beats. A key beats another if they compare as `wanted`.
    fn best(
        &self,
        list: &Value,
        wanted: Ordering,
        context: &mut EvalContext<impl ScriptEntries>,
    ) -> Result<Value> {
        let mut best: Option<(Value, usize)> = None;
        self.each(list, context, |index, inner| {
            if let (Some(Value::Float(key)), Some((Value::Float(best), _))) = (self.body.peek(inner), &best)
                && if wanted.is_gt() { key <= best } else { key >= best }
            {
                return Ok(Continue(()));
            }
            self.keep_best(&mut best, index, wanted, inner).map(Continue)
        })?;
        best.and_then(|(_, index)| list.item(index)).context("the list is empty; test its `len` first")
    }

    #[inline(never)]
    fn keep_best(
        &self,
        best: &mut Option<(Value, usize)>,
        index: usize,
        wanted: Ordering,
        context: &mut EvalContext<impl ScriptEntries>,
    ) -> Result<()> {
        let key = self.body.eval(context)?;
        context.steps.add_deep_pass(&key)?;
        check_key(&key, best.as_ref().map(|(best, _)| best))?;
        if best.as_ref().is_none_or(|(best, _)| compare_keys(&key, best) == wanted) {
            *best = Some((key, index));
        }
        Ok(())
    }
}

/// Fails unless `key` can be put in order, and is of the same kind as `other`.
fn check_key(key: &Value, other: Option<&Value>) -> Result<()> {
    let other = other.unwrap_or(key);
    if let (Some(parts), Some(others)) = (key.items(), other.items())
        && key.list_len() == other.list_len()
    {
        return parts.zip(others).try_for_each(|(part, other)| check_key(&part, Some(&other)));
    }
    ensure!(!key.as_f64().is_some_and(f64::is_nan), "its key is NaN; `filter` such items out with `isnan`");
    let is_number = |value: &Value| value.as_f64().is_some();
    ensure!(
        is_number(key) || key.as_str().is_some() || key.list_len().is_some(),
        "a key must be a number, a string or a list of those, not {}",
        key.describe()
    );
    ensure!(
        (is_number(key) && is_number(other)) || key.as_str().and(other.as_str()).is_some(),
        "cannot compare the keys {} and {}",
        other.describe(),
        key.describe()
    );
    Ok(())
}

/// The order of two keys that have passed [`check_key`].
fn compare_keys(a: &Value, b: &Value) -> Ordering {
    if let (Some(a), Some(b)) = (a.items(), b.items()) {
        return a
            .zip(b)
            .map(|(a, b)| compare_keys(&a, &b))
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal);
    }
    compare_numbers(a, b).unwrap_or_else(|| a.as_str().cmp(&b.as_str()))
}

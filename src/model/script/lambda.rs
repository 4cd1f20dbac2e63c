//! Lambdas, and the functions that call one for each item of a list.

use std::cmp::Ordering;
use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::{Context as _, Result, bail, ensure};

use super::expr::{EvalContext, Expr};
use super::lists::{as_list, pick};
use super::operators::{compare_numbers, exact_double};
use super::parameter::{LambdaParameter, LambdaScope};
use super::threshold::Threshold;
use crate::model::entries::ScriptEntries;
use crate::model::value::{PartCounter, Value};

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

    /// Calls `visit` with each item and its index. Returns the index at which `visit` stopped.
    #[inline(always)]
    fn each<E: ScriptEntries>(
        &self,
        list: &Value,
        context: &mut EvalContext<E>,
        mut visit: impl FnMut(usize, &Value, &mut EvalContext<E>) -> Result<ControlFlow<()>>,
    ) -> Result<Option<usize>> {
        let plain = if let Value::List(items) = list { items.as_slice() } else { &[] };
        let (length, mut unpacked) = (list.list_len().unwrap_or(0), None);
        for index in 0..length {
            context.steps.add(self.steps)?;
            let item = match plain.get(index) {
                Some(item) => item,
                None => unpacked.insert(list.item(index).context("the item is missing")?),
            };
            match visit(index, item, context) {
                Ok(Continue(())) => {}
                Ok(Break(())) => return Ok(Some(index)),
                Err(error) => return Err(error.context(format!("item {index}"))),
            }
        }
        Ok(None)
    }

    #[inline(never)]
    fn test_item(&self, item: &Value, context: &mut EvalContext<impl ScriptEntries>) -> Result<bool> {
        self.body.test(&mut context.inside(&LambdaScope { item, outer: context.scope }))
    }

    #[inline(never)]
    fn eval_item(&self, item: &Value, context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        self.body.eval(&mut context.inside(&LambdaScope { item, outer: context.scope }))
    }

    fn position(
        &self,
        list: &Value,
        wanted: bool,
        context: &mut EvalContext<impl ScriptEntries>,
    ) -> Result<Option<usize>> {
        self.each(list, context, |_, item, context| {
            Ok(if self.test_item(item, context)? == wanted { Break(()) } else { Continue(()) })
        })
    }

    fn filter(&self, list: &Value, context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        if let Some(kept) = Threshold::of(&self.body, context).and_then(|threshold| threshold.filter(list)) {
            return context.steps.add(self.steps * list.list_len().unwrap_or(0)).map(|()| kept);
        }
        let mut kept = Vec::new();
        self.each(list, context, |index, item, context| {
            kept.extend(self.test_item(item, context)?.then_some(index));
            Ok(Continue(()))
        })?;
        pick(list, kept.iter().copied())
    }

    fn map(&self, list: &Value, context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        let (mut results, mut size) = (Vec::new(), PartCounter::default());
        self.each(list, context, |_, item, context| {
            let result = self.eval_item(item, context)?;
            context.steps.add(size.add_item(&result, 0)?)?;
            results.push(result);
            Ok(Continue(()))
        })?;
        Ok(results.into())
    }

    fn sort(&self, list: &Value, context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        let mut keys = Vec::new();
        let rounds = list.list_len().unwrap_or(0).max(1).ilog2() as usize;
        self.each(list, context, |index, item, context| {
            let key = self.eval_item(item, context)?;
            (0..rounds.div_ceil(2)).try_for_each(|_| context.steps.add_deep_pass(&key))?;
            check_key(&key, keys.first().map(|(first, _)| first))?;
            keys.push((key, index));
            Ok(Continue(()))
        })?;
        keys.sort_by(|(a, _), (b, _)| compare_keys(a, b));
        pick(list, keys.iter().map(|(_, index)| *index))
    }

    /// The first item whose key no other beats. A key beats another if they compare as `wanted`.
    #[inline(never)]
    fn best(
        &self,
        list: &Value,
        wanted: Ordering,
        context: &mut EvalContext<impl ScriptEntries>,
    ) -> Result<Value> {
        let (parameter, mut best) = (LambdaParameter::innermost(&self.body), None::<(Value, usize)>);
        self.each(list, context, |index, item, context| {
            // The fast path, for a body such as `d.score` and an item that is no better.
            if let Some(key) = parameter.and_then(|parameter| exact_double(parameter.peek_in(item)?))
                && let Some(best) = best.as_ref().and_then(|(best, _)| exact_double(best))
                && if wanted.is_gt() { key <= best } else { key >= best }
            {
                return Ok(Continue(()));
            }
            let key = self.eval_item(item, context)?;
            context.steps.add_deep_pass(&key)?;
            check_key(&key, best.as_ref().map(|(best, _)| best))?;
            if best.as_ref().is_none_or(|(best, _)| compare_keys(&key, best) == wanted) {
                best = Some((key, index));
            }
            Ok(Continue(()))
        })?;
        best.and_then(|(_, index)| list.item(index)).context("the list is empty; test its `len` first")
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

//! The functions on lists that take no lambda.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context as _, Result, bail, ensure};

use super::limits::StepCounter;
use super::operators::{double_if_exact, is_compound};
use super::strings::built;
use crate::model::value::{PartCounter, PortValue, Step, Value};

/// A list, packed or not. A literal such as `a;b;c` is split, as it is for a port that takes a list.
pub(super) fn as_list<'a>(value: &'a Value, steps: &StepCounter) -> Result<Cow<'a, Value>> {
    if value.list_len().is_some() {
        return Ok(Cow::Borrowed(value));
    }
    if value.as_str().is_some_and(|text| text.starts_with('[') && text.ends_with(']')) {
        bail!("expected a list, found {}; in a port, write a list like `json:[]`", value.describe());
    }
    steps.add_pass(value)?;
    let items = Vec::<Value>::from_value(value)?;
    steps.add(items.len())?;
    let typed = |item: Value| item.as_str().map(Value::from_literal).unwrap_or(item);
    Ok(Cow::Owned(items.into_iter().map(typed).collect::<Vec<_>>().into()))
}

/// The items of `list` at these indices, packed if it is. If that is all of them in order, the list is shared.
pub(super) fn pick(list: &Value, indices: impl Iterator<Item = usize> + Clone) -> Result<Value> {
    Ok(match list {
        _ if indices.clone().eq(0..length(list)) => list.clone(),
        Value::Array(items) => items.pick(indices).into(),
        Value::List(items) => indices.map(|index| items[index].clone()).collect::<Vec<_>>().into(),
        _ => bail!("expected a list, found {}", list.describe()),
    })
}

fn length(list: &Value) -> usize {
    list.list_len().unwrap_or(0)
}

fn counted(value: Value, steps: &StepCounter) -> Result<Value> {
    steps.add_pass(&value).map(|()| value)
}

pub(super) fn append(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    concat(&[arguments[0].clone(), vec![arguments[1].clone()].into()], steps)
}

pub(super) fn concat(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    let mut all = as_list(&arguments[0], steps)?.into_owned();
    let mut size = PartCounter::default();
    steps.add(size.add(&all, 0)?)?;
    for more in &arguments[1..] {
        let more = as_list(more, steps)?;
        steps.add(size.add(&more, 0)?)?;
        match length(&all) {
            0 => all = more.into_owned(),
            _ => all.extend_at(&[], &more)?,
        }
    }
    counted(all, steps)
}

/// As in Python, a negative bound counts from the end, and a bound beyond the list is its end.
/// Of a string, it takes characters.
pub(super) fn slice(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    if let Some(text) = arguments[0].original_text() {
        steps.add_pass(&arguments[0])?;
        let part = bounds(arguments, text.chars().count())?;
        return built(text.chars().skip(part.start).take(part.len()).collect(), steps);
    }
    let list = as_list(&arguments[0], steps)?;
    counted(pick(&list, bounds(arguments, length(&list))?)?, steps)
}

fn bounds(arguments: &[Value], len: usize) -> Result<Range<usize>> {
    let bound = |given: &Value| {
        let index = i64::from_value(given)?;
        anyhow::Ok((if index < 0 { index + len as i64 } else { index }).clamp(0, len as i64) as usize)
    };
    Ok(bound(&arguments[1])?..arguments.get(2).map_or(Ok(len), bound)?)
}

pub(super) fn remove_at(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    let whole = match &arguments[0] {
        map @ Value::Record(_) => Cow::Borrowed(map),
        list => as_list(list, steps)?,
    };
    steps.add_pass(&whole)?;
    let step = Step::computed(&arguments[1], Some(&whole))?;
    whole.step(&step)?;
    whole.without(&step)
}

/// Of a string it is not clear whether the characters or the items of `a;b` are meant.
pub(super) fn reverse(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    ensure!(
        arguments[0].as_str().is_none(),
        "expected a list, found {}; make one with `split(text, ';')`",
        arguments[0].describe()
    );
    let list = as_list(&arguments[0], steps)?;
    counted(pick(&list, (0..length(&list)).rev())?, steps)
}

/// Whether a list has an item for which `is_equal` holds, a map has a field, or a string has a part.
pub(super) fn contains(
    [whole, part]: [&Value; 2],
    steps: &StepCounter,
    is_equal: impl Fn(&Value) -> Result<bool>,
) -> Result<bool> {
    steps.add_pass(whole)?;
    if whole.as_record().is_some() {
        return Ok(whole.has(&[Step::computed(part, Some(whole))?]));
    }
    if let Some(text) = whole.original_text() {
        return Ok(text.contains(&String::from_value(part)?));
    }
    let list = as_list(whole, steps)?;
    let items = || list.items().into_iter().flatten();
    if let Some(first) =
        items().next().filter(|_| items().all(|item| is_compound(&item) != is_compound(part)))
    {
        bail!("cannot compare {} with items such as {}; name a field", part.describe(), first.describe());
    }
    for item in items() {
        if is_equal(&item)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn range(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    let number = |index: usize| i64::from_value(&arguments[index]).map(i128::from);
    let (start, end, stride) = match arguments.len() {
        1 => (0, number(0)?, 1),
        2 => (number(0)?, number(1)?, 1),
        _ => (number(0)?, number(1)?, number(2)?),
    };
    ensure!(stride != 0, "the step cannot be 0");
    let count = ((end - start + stride - stride.signum()) / stride).max(0);
    PartCounter::check_items(count as usize)?;
    steps.add(count as usize)?;
    Ok((0..count as i64)
        .map(|at| Value::Int((start + i128::from(at) * stride) as i64))
        .collect::<Vec<_>>()
        .into())
}

pub(super) fn keys(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    let map = &arguments[0];
    let record = map.as_record().with_context(|| format!("expected a map, found {}", map.describe()))?;
    let names = Value::from(record.fields().map(|(name, _)| name.into()).collect::<Vec<Value>>());
    steps.add_deep_pass(&names).map(|()| names)
}

pub(super) fn sum(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    total(&*as_list(&arguments[0], steps)?, steps)
}

pub(super) fn mean(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    let list = as_list(&arguments[0], steps)?;
    ensure!(length(&list) > 0, "the list is empty; test its `len` first");
    Ok((f64::from_value(&total(&list, steps)?)? / length(&list) as f64).into())
}

/// The sum, which is exact if all items are integers.
fn total(list: &Value, steps: &StepCounter) -> Result<Value> {
    steps.add_pass(list)?;
    let (mut rounded, mut exact) = (0.0, Some(0));
    for (index, item) in list.items().into_iter().flatten().enumerate() {
        rounded += f64::from_value(&item).with_context(|| format!("item {index}"))?;
        exact = exact.and_then(|sum| Some(sum + item.as_integer()?));
    }
    Ok(exact.map_or(Value::Float(rounded), double_if_exact))
}

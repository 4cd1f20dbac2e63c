//! The functions on strings.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::limits::{MAX_STRING_BYTES, StepCounter, check_string_size};
use super::lists::as_list;
use crate::model::value::{MAX_PARTS, PartCounter, PortValue, Value};

/// Adds a value to `text`, as `str` prints it. Fails if the string becomes too long.
pub(super) fn print(text: &mut String, value: &Value) -> Result<()> {
    if let Some(more) = value.original_text() {
        check_string_size(text.len() + more.len())?;
        text.push_str(more);
        return Ok(());
    }
    let printed = value.to_string_up_to(MAX_STRING_BYTES + 1);
    check_string_size(text.len() + printed.len())?;
    text.push_str(&printed);
    Ok(())
}

/// The value of a string that a script has built.
pub(super) fn built(text: String, steps: &StepCounter) -> Result<Value> {
    check_string_size(text.len())?;
    let value = text.into();
    steps.add_pass(&value).map(|()| value)
}

fn text(value: &Value) -> Result<Arc<str>> {
    PortValue::from_value(value)
}

pub(super) fn to_string(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    if arguments[0].as_str().is_some() {
        return Ok(arguments[0].clone());
    }
    let mut printed = String::new();
    print(&mut printed, &arguments[0])?;
    built(printed, steps)
}

/// With no separator, it splits at runs of whitespace.
pub(super) fn split(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    steps.add_pass(&arguments[0])?;
    let (whole, separator) = (text(&arguments[0])?, arguments.get(1).map(text).transpose()?);
    ensure!(separator.as_deref() != Some(""), "the separator is empty");
    let parts: Vec<Value> = match separator {
        Some(separator) => whole.split(&*separator).take(MAX_PARTS + 1).map(Value::from).collect(),
        None => whole.split_whitespace().take(MAX_PARTS + 1).map(Value::from).collect(),
    };
    PartCounter::check_items(parts.len())?;
    steps.add(2 * parts.len()).map(|()| parts.into())
}

pub(super) fn join(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    let (list, separator) = (as_list(&arguments[0], steps)?, text(&arguments[1])?);
    let mut joined = String::new();
    for (index, item) in list.items().into_iter().flatten().enumerate() {
        steps.add(1)?;
        joined.push_str(if index == 0 { "" } else { &separator });
        print(&mut joined, &item)?;
    }
    built(joined, steps)
}

pub(super) fn lower(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    built(text(&arguments[0])?.to_lowercase(), steps)
}

pub(super) fn upper(arguments: &[Value], steps: &StepCounter) -> Result<Value> {
    built(text(&arguments[0])?.to_uppercase(), steps)
}

pub(super) fn starts_with(arguments: &[Value]) -> Result<Value> {
    Ok(text(&arguments[0])?.starts_with(&*text(&arguments[1])?).into())
}

pub(super) fn ends_with(arguments: &[Value]) -> Result<Value> {
    Ok(text(&arguments[0])?.ends_with(&*text(&arguments[1])?).into())
}

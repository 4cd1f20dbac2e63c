//! Comparing a value with what a scenario says of it, for `with`, `when` and `entries`.

use crate::model::value::{Record, Role, Type, Value};

const MAX_SHOWN_BYTES: usize = 1000;

/// The first place where `actual` is not as `expected`. A map needs only the fields that are expected.
pub(crate) fn mismatch(path: &str, expected: Option<&Value>, actual: Option<&Value>) -> Option<String> {
    if let Some((expected, actual)) = expected.zip(actual) {
        let expanded = actual.as_record().and_then(|actual| expand_shorthand(expected, actual));
        let expected = expanded.as_ref().unwrap_or(expected);
        if let Some((expected, actual)) = expected.as_record().zip(actual.as_record()) {
            let (dot, ty) = (if path.is_empty() { "" } else { "." }, actual.record_type());
            return expected.fields().find_map(|(name, value)| match actual.get(name) {
                None if !ty.name.is_empty() => Some(format!("`{path}`: {}", ty.no_field(name))),
                field => {
                    let constant =
                        value.as_str().filter(|_| field.is_some_and(|field| field.as_f64().is_some()));
                    let value = constant.and_then(|name| ty.constant(name)).unwrap_or(value);
                    mismatch(&format!("{path}{dot}{name}"), Some(value), field)
                }
            });
        }
        if expected.list_len().is_some() && expected.list_len() == actual.list_len() {
            let item = |(index, value)| {
                mismatch(&format!("{path}[{index}]"), Some(&value), actual.item(index).as_ref())
            };
            return expected.items()?.enumerate().find_map(item);
        }
        if same_scalar(expected, actual) {
            return None;
        }
    }
    (expected.is_some() || actual.is_some())
        .then(|| format!("`{path}` should be {}, but is {}", show(expected), show(actual)))
}

/// Shows a longer string than an error message does, so that the reader can find the difference.
fn show(value: Option<&Value>) -> String {
    match value {
        None => "unset".into(),
        Some(Value::Text(text)) if text.len() <= MAX_SHOWN_BYTES => format!("the string {text:?}"),
        Some(value) => value.describe(),
    }
}

/// The fields that `expected` stands for, if it is written as a tree may write a part of a message:
/// seconds for a time, angles for a quaternion, and `now` or `auto` for any stamp.
fn expand_shorthand(expected: &Value, actual: &Record) -> Option<Value> {
    let ty = actual.record_type();
    let is_shorthand = match (ty.role, expected.as_record(), expected.as_str()) {
        (Role::Time, _, Some("now")) | (Role::Header, _, Some("auto")) => return Some(actual.clone().into()),
        (Role::Time | Role::Duration, None, _) => true,
        (_, Some(expected), _) => ty.is_angles(expected.fields().map(|(name, _)| name)),
        _ => false,
    };
    is_shorthand.then(|| Type::Record(ty.clone()).coerce(expected).ok())?
}

/// A string that is compared with a number is parsed as one, as in a port: trees often keep numbers in strings.
fn same_scalar(expected: &Value, actual: &Value) -> bool {
    let number = |value: &Value| match (value.as_str(), actual) {
        (Some("yes" | "on"), Value::Bool(_)) => true.into(),
        (Some("no" | "off"), Value::Bool(_)) => false.into(),
        (text, _) => text.and_then(Value::parse_scalar).unwrap_or(value.plain().clone()),
    };
    if expected.as_str().is_some() && actual.as_str().is_some() {
        return expected == actual;
    }
    let (expected, actual) = (number(expected), number(actual));
    // A `float32` field holds the nearest number that it can.
    if matches!((expected.as_f64(), &actual), (Some(a), Value::Float(b)) if b.is_finite() && f64::from(a as f32) == *b)
    {
        return expected.as_integer().is_none() || expected == actual;
    }
    match (expected, actual) {
        // Sums of doubles are rarely exact.
        (Value::Float(a), b) | (b, Value::Float(a)) if a.is_finite() => {
            b.as_f64().is_some_and(|b| (a - b).abs() <= 1e-12 * a.abs().max(1.0))
        }
        (a, b) => a == b,
    }
}

//! `now` as a time and `auto` as a header, in the message of a mock.

use std::time::Duration;

use crate::model::value::{Record, Role, Step, Type, Value};

/// `given`, which is meant as a `ty`, with the time `now` in place of those words. `None` if it has neither.
pub(super) fn stamped(given: &Value, ty: &Type, now: Duration) -> Option<Value> {
    stamp_field("", given, ty, now)
}

/// If the type is not known, the `name` of the field tells what it is.
fn stamp_field(name: &str, given: &Value, ty: &Type, now: Duration) -> Option<Value> {
    let is = |role: Role, usual_name: &str| match ty {
        Type::Record(record) => record.role == role,
        other => *other == Type::Any && name == usual_name,
    };
    let time = || {
        let parts = [("sec", now.as_secs() as i64), ("nanosec", now.subsec_nanos().into())];
        Value::from(Record::map(parts.map(|(name, part)| (name, Value::from(part)))))
    };
    match (given, given.as_str()) {
        (_, Some("now")) if is(Role::Time, "stamp") => Some(time()),
        (_, Some("auto")) if is(Role::Header, "header") => Some(Record::map([("stamp", time())]).into()),
        (Value::Record(map), _) if map.is_map() => {
            let field = |(name, value): (&str, &Value)| {
                stamp_field(name, value, &ty.step(&Step::Field(name.into())).ok()?, now)
            };
            let values = replaced(map.values(), map.fields().map(field).collect())?;
            Some(Record::map(map.fields().map(|(name, _)| name).zip(values)).into())
        }
        (Value::List(items), _) => {
            let ty = ty.step(&Step::Index(0)).ok()?;
            replaced(items, items.iter().map(|item| stamped(item, &ty, now)).collect()).map(Value::from)
        }
        _ => None,
    }
}

/// `old`, with each value that has a `new` one replaced. `None` if none has.
fn replaced(old: &[Value], new: Vec<Option<Value>>) -> Option<Vec<Value>> {
    let is_changed = new.iter().any(Option::is_some);
    is_changed
        .then(|| new.into_iter().zip(old).map(|(new, old)| new.unwrap_or_else(|| old.clone())).collect())
}

//! Message types and helpers for unit tests.

use std::fmt::Debug;
use std::sync::Arc;

use anyhow::Result;

use super::{Field, Length, Number, RecordType, Role, Type, Value};

const REAL: Type = Type::Number(Number::F64);
pub const TEXT: Type = Type::Text { max: None, wide: false };

pub fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

/// Asserts that `result` is an error which, printed with its causes, has `wanted` in it.
#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, wanted: &str) {
    let error = format!("{:#}", result.expect_err(wanted));
    assert!(error.contains(wanted), "`{wanted}` is not in: {error}");
}

/// Runs `test` on the smallest stack that the engine's limits are designed for.
pub fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

/// Up to 12 of the `¦`-separated `pieces`, picked at random.
pub fn random_input(rng: &mut fastrand::Rng, pieces: &str) -> String {
    let pieces: Vec<_> = pieces.split('¦').collect();
    (0..rng.usize(1..=12)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

pub fn list(item: Type, length: Length) -> Type {
    Type::List(Arc::new(item), length)
}

fn zero(ty: &Type) -> Value {
    let seed = match ty {
        Type::Record(record) => record.defaults().into(),
        Type::List(item, Length::Exactly(len)) => vec![zero(item); *len].into(),
        Type::List(..) => Vec::new().into(),
        Type::Text { .. } => "".into(),
        _ => Value::Int(0),
    };
    ty.coerce(&seed).unwrap()
}

fn record(name: &str, role: Role, fields: &[(&str, Type)]) -> RecordType {
    let field = |(name, ty): &(&str, Type)| Field { name: (*name).into(), ty: ty.clone(), default: zero(ty) };
    RecordType { name: name.into(), fields: fields.iter().map(field).collect(), constants: Vec::new(), role }
}

pub fn time(role: Role) -> Type {
    let fields = [("sec", Type::Number(Number::I32)), ("nanosec", Type::Number(Number::U32))];
    Type::Record(record(&format!("{role:?}"), role, &fields).into())
}

pub fn quaternion() -> Type {
    let mut ty = record("Quaternion", Role::Quaternion, &["x", "y", "z", "w"].map(|name| (name, REAL)));
    ty.fields[3].default = 1.0.into();
    Type::Record(ty.into())
}

/// A message with one field of each kind. Its `speed` is 0.5 by default.
pub fn order() -> Type {
    let header = record("Header", Role::Header, &[("stamp", time(Role::Time)), ("frame_id", TEXT)]);
    let point = Type::Record(record("Point", Role::Plain, &[("x", REAL), ("y", REAL)]).into());
    let fields = [
        ("speed", REAL),
        ("header", Type::Record(header.into())),
        ("name", TEXT),
        ("code", Type::Text { max: Some(3), wide: false }),
        ("urgent", Type::Bool),
        ("mode", Type::Number(Number::U8)),
        ("id", Type::Number(Number::I64)),
        ("timeout", time(Role::Duration)),
        ("heading", quaternion()),
        ("goal", point.clone()),
        ("route", list(point, Length::Any)),
        ("image", list(Type::Number(Number::U8), Length::Any)),
        ("pair", list(REAL, Length::Exactly(2))),
        ("tags", list(TEXT, Length::AtMost(2))),
    ];
    let mut ty = record("Order", Role::Plain, &fields);
    ty.fields[0].default = 0.5.into();
    ty.constants = vec![("FAST".into(), Value::Int(2))];
    Type::Record(ty.into())
}

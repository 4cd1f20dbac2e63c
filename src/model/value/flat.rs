//! A message as a flat string of its fields, such as `0;map;1;2;0;0;0;0;1`, as in BehaviorTree.CPP's ports.

use std::vec::IntoIter;

use anyhow::{Context, Result, ensure};

use super::coerce::from_nanos;
use super::{Length, PortValue, Record, Role, Type, Value};

impl Type {
    /// Whether `text` is meant as a flat message of this type, or as a list of them.
    pub(super) fn takes_flat(&self, text: &str) -> bool {
        match self {
            Self::Record(ty) => !matches!(ty.role, Role::Time | Role::Duration) && text.contains(';'),
            Self::List(item, _) => item.takes_flat(text),
            _ => false,
        }
    }

    /// Every field must be given, and nothing may be left over.
    pub(super) fn parse_flat(&self, text: &Value) -> Result<Value> {
        let mut parts = Vec::<Value>::from_value(text)?.into_iter();
        let count = parts.len();
        let value =
            take(self, &mut parts).with_context(|| format!("{count} values between `;` as a {self}"))?;
        ensure!(parts.len() == 0, "a {self} takes {} values between `;`, not {count}", count - parts.len());
        Ok(value)
    }
}

fn take(ty: &Type, parts: &mut IntoIter<Value>) -> Result<Value> {
    let mut next = || parts.next().context("it has no value");
    let value = match ty {
        Type::Record(record) if record.role == Role::Time => from_nanos(i64::from_value(&next()?)?).into(),
        Type::Record(record) if record.role != Role::Duration => {
            let fields = record.fields.iter().map(|field| {
                let value = take(&field.ty, parts).with_context(|| format!("field `{}`", field.name))?;
                Ok((field.name.as_str(), value))
            });
            Record::map(fields.collect::<Result<Vec<_>>>()?).into()
        }
        Type::List(item, length) => {
            let mut items = Vec::new();
            while parts.len() > 0 && *length != Length::Exactly(items.len()) {
                let before = parts.len();
                items.push(take(item, parts).with_context(|| format!("item {}", items.len()))?);
                ensure!(parts.len() < before, "a {item} has no fields to fill");
            }
            items.into()
        }
        _ => next()?,
    };
    ty.coerce(&value)
}

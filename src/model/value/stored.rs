//! Values as they are kept on disk, with their exact types. Files depend on every name in here.

use std::sync::Arc;

use anyhow::{Context, Error, Result, bail, ensure};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Array, Field, Length, Number, Record, RecordType, Role, Spelled, Type, Value};

/// A value, and the types of the messages in it. Give it to a format that has NaN, such as MessagePack.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredValue(Vec<StoredRecordType>, StoredPart);

/// A message names its type by index. Each type comes after those that it uses.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum StoredPart {
    #[serde(rename = "b")]
    Bool(bool),
    #[serde(rename = "i")]
    Int(i64),
    #[serde(rename = "u")]
    UInt(u64),
    #[serde(rename = "f")]
    Float(f64),
    #[serde(rename = "s")]
    Text(Arc<str>),
    #[serde(rename = "p")]
    Spelled(Arc<str>, Box<Self>),
    #[serde(rename = "l")]
    List(Vec<Self>),
    #[serde(rename = "a")]
    Array(Arc<Array>),
    #[serde(rename = "m")]
    Map(Vec<(String, Self)>),
    #[serde(rename = "r")]
    Message(usize, Vec<Self>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredRecordType {
    name: String,
    /// Each with its default.
    fields: Vec<(String, StoredType, StoredPart)>,
    constants: Vec<(String, StoredPart)>,
    role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum StoredType {
    Any,
    Bool,
    Number(Number),
    Text(Option<usize>, bool),
    List(Box<Self>, Length),
    Record(usize),
}

/// Fails for a [`Value::Opaque`].
impl TryFrom<&Value> for StoredValue {
    type Error = Error;

    fn try_from(value: &Value) -> Result<Self> {
        let mut writer = ValueWriter::default();
        let part = writer.part(value)?;
        Ok(Self(writer.types, part))
    }
}

impl StoredValue {
    pub fn into_value(self) -> Result<Value> {
        self.into_value_for(&|_| None)
    }

    /// `installed` finds a message type by name. A message whose fields differ from those becomes a map,
    /// so that it is converted by the names of its fields wherever it is used.
    pub fn into_value_for(self, installed: &dyn Fn(&str) -> Option<Arc<RecordType>>) -> Result<Value> {
        let mut reader = ValueReader(Vec::new());
        for stored in self.0 {
            let ty = Arc::new(reader.record_type(stored)?);
            reader.0.push(match installed(&ty.name) {
                Some(current) if has_same_fields(&current, &ty) => (current, true),
                current => (ty, current.is_none()),
            });
        }
        reader.value(self.1)
    }
}

fn has_same_fields(a: &RecordType, b: &RecordType) -> bool {
    let is_same = |(a, b): (&Field, &Field)| a.name == b.name && is_same_type(&a.ty, &b.ty);
    a.fields.len() == b.fields.len() && a.fields.iter().zip(&b.fields).all(is_same)
}

fn is_same_type(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Record(a), Type::Record(b)) => a == b && has_same_fields(a, b),
        (Type::List(a, length), Type::List(b, other)) => length == other && is_same_type(a, b),
        _ => a == b,
    }
}

#[derive(Default)]
struct ValueWriter {
    types: Vec<StoredRecordType>,
    by_address: HashMap<usize, usize>,
}

impl ValueWriter {
    fn part(&mut self, value: &Value) -> Result<StoredPart> {
        Ok(match value {
            Value::Bool(flag) => StoredPart::Bool(*flag),
            Value::Int(number) => StoredPart::Int(*number),
            Value::UInt(number) => StoredPart::UInt(*number),
            Value::Float(number) => StoredPart::Float(*number),
            Value::Text(text) => StoredPart::Text(text.clone()),
            Value::Spelled(it) => StoredPart::Spelled(it.text.clone(), self.part(&it.parsed)?.into()),
            Value::List(items) => StoredPart::List(self.parts(items)?),
            Value::Array(items) => StoredPart::Array(items.clone()),
            Value::Record(map) if map.is_map() => StoredPart::Map(self.named(map.fields())?),
            Value::Record(message) => {
                StoredPart::Message(self.record_type(message.record_type())?, self.parts(message.values())?)
            }
            Value::Opaque(_) => bail!("an entry holds a Rust value, which cannot be saved"),
        })
    }

    fn parts(&mut self, values: &[Value]) -> Result<Vec<StoredPart>> {
        values.iter().map(|value| self.part(value)).collect()
    }

    fn named<'a>(
        &mut self,
        values: impl Iterator<Item = (&'a str, &'a Value)>,
    ) -> Result<Vec<(String, StoredPart)>> {
        values.map(|(name, value)| Ok((name.into(), self.part(value)?))).collect()
    }

    fn record_type(&mut self, ty: &Arc<RecordType>) -> Result<usize> {
        let address = Arc::as_ptr(ty).addr();
        if let Some(index) = self.by_address.get(&address) {
            return Ok(*index);
        }
        let field = |it: &Field| Ok((it.name.clone(), self.field_type(&it.ty)?, self.part(&it.default)?));
        let fields = ty.fields.iter().map(field).collect::<Result<_>>()?;
        let constants = self.named(ty.constants.iter().map(|(name, value)| (name.as_str(), value)))?;
        self.by_address.insert(address, self.types.len());
        self.types.push(StoredRecordType { name: ty.name.clone(), fields, constants, role: ty.role });
        Ok(self.types.len() - 1)
    }

    fn field_type(&mut self, ty: &Type) -> Result<StoredType> {
        Ok(match ty {
            Type::Any => StoredType::Any,
            Type::Bool => StoredType::Bool,
            Type::Number(number) => StoredType::Number(*number),
            Type::Text { max, wide } => StoredType::Text(*max, *wide),
            Type::List(item, length) => StoredType::List(self.field_type(item)?.into(), *length),
            Type::Record(record) => StoredType::Record(self.record_type(record)?),
        })
    }
}

/// The types so far, each with whether its messages keep it.
struct ValueReader(Vec<(Arc<RecordType>, bool)>);

impl ValueReader {
    fn value(&self, part: StoredPart) -> Result<Value> {
        Ok(match part {
            StoredPart::Bool(flag) => Value::Bool(flag),
            StoredPart::Int(number) => Value::Int(number),
            StoredPart::UInt(number) => Value::UInt(number),
            StoredPart::Float(number) => Value::Float(number),
            StoredPart::Text(text) => Value::Text(text),
            StoredPart::Spelled(text, parsed) => {
                Value::Spelled(Arc::new(Spelled { text, parsed: self.value(*parsed)? }))
            }
            StoredPart::List(items) => self.values(items)?.into(),
            StoredPart::Array(items) => Value::Array(items),
            StoredPart::Map(fields) => Record::map(self.named(fields)?).into(),
            StoredPart::Message(index, values) => {
                let ((ty, is_current), values) = (self.known_type(index)?, self.values(values)?);
                ensure!(values.len() == ty.fields.len(), "a {ty} has {} fields", values.len());
                match is_current {
                    true => Record::new(ty.clone(), values).into(),
                    false => Record::map(ty.fields.iter().map(|field| &field.name).zip(values)).into(),
                }
            }
        })
    }

    fn values(&self, parts: Vec<StoredPart>) -> Result<Vec<Value>> {
        parts.into_iter().map(|part| self.value(part)).collect()
    }

    fn named(&self, parts: Vec<(String, StoredPart)>) -> Result<Vec<(String, Value)>> {
        parts.into_iter().map(|(name, part)| Ok((name, self.value(part)?))).collect()
    }

    fn known_type(&self, index: usize) -> Result<&(Arc<RecordType>, bool)> {
        self.0.get(index).context("a message has no type")
    }

    fn record_type(&self, stored: StoredRecordType) -> Result<RecordType> {
        let StoredRecordType { name, fields, constants, role } = stored;
        let field =
            |(name, ty, default)| Ok(Field { name, ty: self.field_type(ty)?, default: self.value(default)? });
        let fields = fields.into_iter().map(field).collect::<Result<_>>()?;
        Ok(RecordType { name, fields, constants: self.named(constants)?, role })
    }

    fn field_type(&self, ty: StoredType) -> Result<Type> {
        Ok(match ty {
            StoredType::Any => Type::Any,
            StoredType::Bool => Type::Bool,
            StoredType::Number(number) => Type::Number(number),
            StoredType::Text(max, wide) => Type::Text { max, wide },
            StoredType::List(item, length) => Type::List(self.field_type(*item)?.into(), length),
            StoredType::Record(index) => Type::Record(self.known_type(index)?.0.clone()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(fields: &[(&str, Type)]) -> Arc<RecordType> {
        let field =
            |(name, ty): &(&str, Type)| Field { name: (*name).into(), ty: ty.clone(), default: 0.0.into() };
        let (fields, constants) = (fields.iter().map(field).collect(), vec![("MAX".into(), 9.into())]);
        Arc::new(RecordType { name: "lab/msg/Reading".into(), fields, constants, role: Role::Plain })
    }

    #[test]
    fn every_kind_of_value_comes_back_with_its_type() {
        let bytes = Type::List(Type::Number(Number::U8).into(), Length::AtMost(4));
        let mut message = reading(&[("level", Type::Number(Number::F32)), ("data", bytes)]).defaults();
        message.set("data", &vec![Value::Int(200)].into()).unwrap();
        let map = Record::map([("a b", Value::from_literal("007")), ("m", message.into())]);
        let value = Value::from(vec![true.into(), u64::MAX.into(), f64::NAN.into(), "1".into(), map.into()]);
        let restored = StoredValue::try_from(&value).unwrap().into_value().unwrap();
        assert_eq!(format!("{restored:?}"), format!("{value:?}"));
    }

    #[test]
    fn a_message_whose_type_has_changed_is_converted_by_name() {
        let (old, new) = (["x", "y"], ["y", "z", "x"]);
        let [old, new] = [&old[..], &new]
            .map(|names| reading(&Vec::from_iter(names.iter().map(|it| (*it, Type::DOUBLE)))));
        let stored = StoredValue::try_from(&Record::new(old, vec![1.0.into(), 2.0.into()]).into()).unwrap();
        let restored = stored.into_value_for(&|_| Some(new.clone())).unwrap();
        assert_eq!(Type::Record(new).coerce(&restored).unwrap().to_string(), r#"{"y":2.0,"z":0.0,"x":1.0}"#);
    }
}

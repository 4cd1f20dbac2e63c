//! Values with named fields.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Field, RecordType, Type, Value};

/// A message or a map. Each field of a message always holds a value of the field's type.
#[derive(Clone, Debug)]
pub struct Record {
    ty: Arc<RecordType>,
    values: Vec<Value>,
}

impl Record {
    /// A record of `values`, which must already have the types of the fields of `ty`, in order.
    pub fn new(ty: Arc<RecordType>, values: Vec<Value>) -> Self {
        assert_eq!(ty.fields.len(), values.len(), "{ty} needs one value for each field");
        Self { ty, values }
    }

    /// A map with no type: its fields hold anything, and assigning to a new name adds one.
    pub fn map(fields: impl IntoIterator<Item = (impl Into<String>, Value)>) -> Self {
        let (fields, values) =
            fields.into_iter().map(|(name, value)| (any_field(name.into()), value)).unzip();
        Self { ty: Arc::new(RecordType { fields, ..RecordType::default() }), values }
    }

    /// The type.
    pub fn record_type(&self) -> &Arc<RecordType> {
        &self.ty
    }

    /// Whether it has no type, so that fields can be added and removed.
    pub(crate) fn is_map(&self) -> bool {
        self.ty.name.is_empty()
    }

    /// A map of all fields but one.
    pub(crate) fn without(&self, name: &str) -> Self {
        Self::map(
            self.fields().filter(|(other, _)| *other != name).map(|(name, value)| (name, value.clone())),
        )
    }

    /// The values, in the order of the type's fields.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// The value of the field at `index`. The caller keeps it of the field's type.
    pub(super) fn value_mut(&mut self, index: usize) -> &mut Value {
        &mut self.values[index]
    }

    /// The names and values, in order.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.ty.fields.iter().map(|field| field.name.as_str()).zip(&self.values)
    }

    /// A field, or a constant of the type.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.ty.position(name).map(|index| &self.values[index]).or_else(|| self.ty.constant(name))
    }

    /// Assigns a field, converting `value` to its type. On an error nothing changes.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        match self.ty.position(name) {
            Some(index) => {
                let converted = self.ty.fields[index].ty.coerce(value);
                self.values[index] = converted.with_context(|| format!("field `{name}`"))?;
            }
            None if self.is_map() => {
                Arc::make_mut(&mut self.ty).fields.push(any_field(name.into()));
                self.values.push(value.clone());
            }
            None => return Err(self.ty.no_field(name)),
        }
        Ok(())
    }
}

fn any_field(name: String) -> Field {
    Field { name, ty: Type::Any, default: Value::Bool(false) }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        if self.ty == other.ty {
            return self.values == other.values;
        }
        // Fields are usually in the same order, which saves a search for each.
        let same = |((name, value), (other_name, other_value)): ((&str, &Value), (&str, &Value))| {
            if name == other_name {
                value == other_value
            } else {
                other.ty.position(name).is_some_and(|index| other.values[index] == *value)
            }
        };
        self.values.len() == other.values.len() && self.fields().zip(other.fields()).all(same)
    }
}

//! Values as JSON.

use anyhow::{Context, Result, bail};
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use super::{Record, Value};

impl Value {
    /// Parses JSON. Objects become maps; `null` is an error.
    pub fn from_json(text: &str) -> Result<Self> {
        convert(serde_json::from_str(text).context("this is not valid JSON")?)
    }
}

fn convert(json: Json) -> Result<Value> {
    Ok(match json {
        Json::Null => bail!("`null` cannot be stored; leave the field out instead"),
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => {
            Value::parse_scalar(&number.to_string()).context("this number is out of range")?
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(convert).collect::<Result<Vec<_>>>()?.into(),
        Json::Object(fields) => {
            let fields = fields.into_iter().map(|(name, value)| Ok((name, convert(value)?)));
            Record::map(fields.collect::<Result<Vec<_>>>()?).into()
        }
    })
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.plain() {
            Self::Bool(flag) => flag.serialize(serializer),
            Self::Int(number) => number.serialize(serializer),
            Self::UInt(number) => number.serialize(serializer),
            Self::Float(number) if number.is_finite() => number.serialize(serializer),
            Self::Record(record) => serializer.collect_map(record.fields()),
            other => match other.items() {
                Some(items) => serializer.collect_seq(items),
                None => serializer.collect_str(other),
            },
        }
    }
}

//! Descriptions of message types, as plain data.

use std::fmt;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::{Record, Step, Value};
use crate::model::diagnostic::suggest;

/// What a field may hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Anything, unchanged.
    Any,
    /// A boolean.
    Bool,
    /// A number of one machine type.
    Number(Number),
    /// A string.
    Text {
        /// The maximum length.
        max: Option<usize>,
        /// Whether the length is in UTF-16 code units (a `wstring`) rather than in bytes.
        wide: bool,
    },
    /// A list. Lists of numbers are held as [`Value::Array`], others as [`Value::List`].
    List(Arc<Type>, Length),
    /// Named fields.
    Record(Arc<RecordType>),
}

/// A machine number type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is the Rust type of the same name")]
pub enum Number {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

/// How many items a list may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Length {
    /// Any number.
    Any,
    /// Up to this many.
    AtMost(usize),
    /// Exactly this many.
    Exactly(usize),
}

/// Marks the message types that have a shorthand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// No shorthand.
    #[default]
    Plain,
    /// `sec` and `nanosec`: a number fills it as seconds.
    Duration,
    /// Like a duration; in a message template, `now` fills it too.
    Time,
    /// `stamp` and `frame_id`: in a message template, `auto` fills the stamp.
    Header,
    /// `x`, `y`, `z` and `w`: `roll`, `pitch` and `yaw` in radians fill it.
    Quaternion,
}

/// The fields of a record.
#[derive(Clone, Debug, Default)]
pub struct RecordType {
    /// Identifies the type, such as `geometry_msgs/msg/Pose`. Empty for a map that has no type.
    pub name: String,
    /// The fields, in order.
    pub fields: Vec<Field>,
    /// Named constants, which read like fields: `battery.POWER_SUPPLY_STATUS_FULL`.
    pub constants: Vec<(String, Value)>,
    /// Its shorthand, if any.
    pub role: Role,
}

/// One field of a [`RecordType`].
#[derive(Clone, Debug)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// What it may hold.
    pub ty: Type,
    /// What it holds when omitted.
    pub default: Value,
}

impl Type {
    pub(crate) const DOUBLE: Self = Self::Number(Number::F64);
    pub(crate) const STRING: Self = Self::Text { max: None, wide: false };

    /// The type of the part that `step` leads to.
    pub fn step(&self, step: &Step) -> Result<Self> {
        match (self, step) {
            (Self::Any, _) => Ok(Self::Any),
            (Self::List(item, _), Step::Index(_)) => Ok(Self::clone(item)),
            (Self::Record(record), Step::Field(name)) => match record.position(name) {
                Some(index) => Ok(record.fields[index].ty.clone()),
                None if record.constant(name).is_some() => Ok(Self::Any),
                None => Err(record.no_field(name)),
            },
            _ => bail!("a {self} has no `{step}`"),
        }
    }
}

impl RecordType {
    /// The index of a field.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    /// The value of a constant.
    pub fn constant(&self, name: &str) -> Option<&Value> {
        self.constants.iter().find(|(constant, _)| constant == name).map(|(_, value)| value)
    }

    /// A record with every field at its default.
    pub fn defaults(self: &Arc<Self>) -> Record {
        Record::new(self.clone(), self.fields.iter().map(|field| field.default.clone()).collect())
    }

    /// The error for a field that does not exist, with a suggestion.
    pub fn no_field(&self, name: &str) -> Error {
        let fields = || self.fields.iter().map(|field| field.name.as_str());
        let constants = self.constants.iter().map(|(name, _)| name.as_str());
        let hint = suggest(name, fields().chain(constants)).unwrap_or_else(|| {
            match fields().take(30).collect::<Vec<_>>().join(", ") {
                all if all.is_empty() => "it has no fields".into(),
                all => format!("its fields are {all}"),
            }
        });
        anyhow!("{self} has no field `{name}`; {hint}")
    }
}

/// Named types are equal by name; a map's type is equal to nothing.
impl PartialEq for RecordType {
    fn eq(&self, other: &Self) -> bool {
        !self.name.is_empty() && (std::ptr::eq(self, other) || self.name == other.name)
    }
}

impl fmt::Display for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.name.is_empty() { "map" } else { &self.name })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("value"),
            Self::Bool => f.write_str("boolean"),
            Self::Number(_) => f.write_str("number"),
            Self::Text { .. } => f.write_str("string"),
            Self::List(item, _) => write!(f, "list of {item}"),
            Self::Record(record) => record.fmt(f),
        }
    }
}

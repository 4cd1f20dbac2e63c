//! The values that ports, scripts and messages exchange.

mod abridge;
mod array;
mod coerce;
mod convert;
mod extend;
mod flat;
mod json;
mod path;
mod record;
mod size;
mod static_type;
mod static_use;
pub(crate) mod stored;
mod types;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

pub(crate) use abridge::{SHOWN_ITEMS, SHOWN_PARTS, more_items, shown_items};
pub use array::Array;
pub use convert::PortValue;
pub(crate) use path::MAX_STEPS;
pub use path::{Path, Step};
pub use record::Record;
pub(crate) use size::{MAX_PARTS, PartCounter};
pub(crate) use static_type::{StaticType, TypeFinding};
pub use types::{Field, Length, Number, RecordType, Role, Type};

/// A value on the blackboard. Cloning one never copies a string, list or record.
#[derive(Clone, Debug)]
pub enum Value {
    /// `true` or `false`.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// An integer above `i64::MAX`. `Value::from(u64)` picks the right variant.
    UInt(u64),
    /// A floating-point number.
    Float(f64),
    /// A string. It is parsed only as a number or a boolean, and only where one is needed.
    Text(Arc<str>),
    /// A number or boolean that keeps the string that it was parsed from. See [`Value::from_literal`].
    Spelled(Arc<Spelled>),
    /// A list of any values.
    List(Arc<Vec<Value>>),
    /// A packed list of numbers.
    Array(Arc<Array>),
    /// Named fields: a message, or a map written in YAML or JSON.
    Record(Arc<Record>),
    /// A Rust value that only Rust leaves can read.
    Opaque(Arc<dyn Any + Send + Sync>),
}

/// A literal such as `007` or `1.50`: a number in a script, and unchanged where a string is needed.
#[derive(Debug)]
pub struct Spelled {
    text: Arc<str>,
    parsed: Value,
}

impl Value {
    /// Parses a literal of unknown type: a boolean or a number if the entire string is one, otherwise
    /// a string. The result always displays as `text`.
    pub fn from_literal(text: &str) -> Self {
        let has_digit = || text.bytes().any(|byte| byte.is_ascii_digit());
        match Self::parse_scalar(text) {
            Some(Self::Float(_)) if !has_digit() => text.into(),
            Some(parsed) => parsed.spelled(text),
            None => text.into(),
        }
    }

    /// This number or boolean, displayed as `text`.
    pub fn spelled(self, text: &str) -> Self {
        if self.to_string() == text {
            return self;
        }
        Self::Spelled(Arc::new(Spelled { text: text.into(), parsed: self }))
    }

    /// A string that spells a number or a boolean as both that and the string. Other values are unchanged.
    pub(crate) fn with_parsed_text(self) -> Self {
        let Self::Text(text) = &self else { return self };
        match Self::from_literal(text).plain() {
            Self::Text(_) => self,
            parsed => Self::Spelled(Arc::new(Spelled { text: text.clone(), parsed: parsed.clone() })),
        }
    }

    /// Parses the entire string as a boolean or a number, ignoring the whitespace around it.
    pub fn parse_scalar(text: &str) -> Option<Self> {
        match text.trim() {
            "true" | "True" | "TRUE" => Some(Self::Bool(true)),
            "false" | "False" | "FALSE" => Some(Self::Bool(false)),
            text => (text.parse().map(Self::Int).ok())
                .or_else(|| text.parse().map(Self::UInt).ok())
                .or_else(|| text.parse().map(Self::Float).ok()),
        }
    }

    /// This value without the string that it was parsed from: never [`Value::Spelled`].
    #[inline]
    pub fn plain(&self) -> &Self {
        match self {
            Self::Spelled(spelled) => &spelled.parsed,
            other => other,
        }
    }

    /// A number as a double, or a boolean as 0 or 1. A string is not parsed.
    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match *self.plain() {
            Self::Float(number) => Some(number),
            Self::Int(number) => Some(number as f64),
            Self::UInt(number) => Some(number as f64),
            Self::Bool(flag) => Some(f64::from(flag)),
            _ => None,
        }
    }

    /// The string, if this is [`Value::Text`].
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The string, or the string that a [`Value::Spelled`] was parsed from.
    pub(crate) fn original_text(&self) -> Option<&str> {
        match self {
            Self::Spelled(spelled) => Some(&spelled.text),
            other => other.as_str(),
        }
    }

    /// An integer of up to 64 bits and a sign, exactly, or a boolean as 0 or 1. A string is not parsed.
    #[inline]
    pub(crate) fn as_integer(&self) -> Option<i128> {
        match *self.plain() {
            Self::Int(number) => Some(number.into()),
            Self::UInt(number) => Some(number.into()),
            Self::Bool(flag) => Some(flag.into()),
            Self::Float(number) if (number as i64) as f64 == number && number < i64::MAX as f64 => {
                Some((number as i64).into())
            }
            Self::Float(number) if (i64::MAX as f64..u64::MAX as f64).contains(&number) => {
                Some((number as u64).into())
            }
            _ => None,
        }
    }

    /// The record, if this is one.
    pub fn as_record(&self) -> Option<&Record> {
        match self {
            Self::Record(record) => Some(record),
            _ => None,
        }
    }

    /// The number of items, if this is a list, packed or not.
    pub fn list_len(&self) -> Option<usize> {
        match self {
            Self::List(items) => Some(items.len()),
            Self::Array(items) => Some(items.len()),
            _ => None,
        }
    }

    /// One item, if this is a list that has it.
    pub fn item(&self, index: usize) -> Option<Self> {
        match self {
            Self::List(items) => items.get(index).cloned(),
            Self::Array(items) => items.get(index),
            _ => None,
        }
    }

    /// The items, if this is a list, packed or not.
    pub fn items(&self) -> Option<impl Iterator<Item = Self>> {
        Some((0..self.list_len()?).filter_map(|index| self.item(index)))
    }

    /// A short phrase for an error message, such as `the string "abc"` or `a list of 3`.
    pub fn describe(&self) -> String {
        match self {
            Self::Text(text) if text.len() > 60 => format!("a string of {} bytes", text.len()),
            Self::Text(text) => format!("the string {text:?}"),
            Self::List(_) | Self::Array(_) => format!("a list of {}", self.list_len().unwrap_or(0)),
            Self::Record(record) => format!("a {}", record.record_type()),
            _ => self.to_string(),
        }
    }
}

/// Compares content: `1` equals `1.0`, and NaN equals NaN, so that an unchanged value is equal to itself.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self.plain(), other.plain()) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::UInt(a), Self::UInt(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) => Arc::ptr_eq(a, b) || a == b,
            (Self::Array(a), Self::Array(b)) if Arc::ptr_eq(a, b) || a == b => true,
            (Self::Record(a), Self::Record(b)) => Arc::ptr_eq(a, b) || a == b,
            (Self::Opaque(a), Self::Opaque(b)) => Arc::ptr_eq(a, b),
            (a, b) => match (a.as_f64(), b.as_f64(), a.items(), b.items()) {
                (Some(a), Some(b), ..) => {
                    (a == b && self.as_integer() == other.as_integer()) || (a.is_nan() && b.is_nan())
                }
                (.., Some(a), Some(b)) => a.eq(b),
                _ => false,
            },
        }
    }
}

/// Scalars as a person would type them, strings without quotes, and lists and records as JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::UInt(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Spelled(spelled) => spelled.text.fmt(f),
            Self::Opaque(_) => f.write_str("a Rust value"),
            _ => f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?),
        }
    }
}

macro_rules! from {
    ($($source:ty => $make:expr),* $(,)?) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(source: $source) -> Self {
                $make(source)
            }
        }
    )*};
}

from! {
    bool => Value::Bool,
    i64 => Value::Int,
    f64 => Value::Float,
    u64 => |n| i64::try_from(n).map_or(Value::UInt(n), Value::Int),
    usize => |n| Value::from(n as u64),
    f32 => |n: f32| Value::Float(n.into()),
    i8 => |n: i8| Value::Int(n.into()),
    u8 => |n: u8| Value::Int(n.into()),
    i16 => |n: i16| Value::Int(n.into()),
    u16 => |n: u16| Value::Int(n.into()),
    i32 => |n: i32| Value::Int(n.into()),
    u32 => |n: u32| Value::Int(n.into()),
    &str => |text: &str| Value::Text(text.into()),
    String => |text: String| Value::Text(text.into()),
    Vec<Value> => |items| Value::List(Arc::new(items)),
    Array => |items| Value::Array(Arc::new(items)),
    Record => |record| Value::Record(Arc::new(record)),
}

#[cfg(test)]
pub(crate) mod samples;
#[cfg(test)]
mod tests;

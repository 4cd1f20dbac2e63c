//! Conversions between values and the Rust types of ports.

use std::any::{Any, type_name};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail};

use super::Value;

/// A Rust type that a port can have.
///
/// A string converts to numbers, booleans and `;`-separated lists, as it does in BehaviorTree.CPP,
/// but only if the entire string parses. To pass any other Rust value between leaves, use [`Arc`].
pub trait PortValue: Clone + Send + Sync + 'static {
    /// The type's name in an editor's node model. Empty for a port that takes anything.
    const TYPE: &'static str;

    /// Converts an entry, or a literal given as [`Value::Text`].
    fn from_value(value: &Value) -> Result<Self>;

    /// The value to store in an entry.
    fn into_value(self) -> Value;
}

#[cold]
fn expected(what: &str, value: &Value) -> Error {
    anyhow!("expected {what}, found {}", value.describe())
}

/// `value` itself, or for a string the number or boolean that it parses as.
fn scalar(value: &Value) -> Option<Value> {
    match value.plain() {
        Value::Text(text) => Value::parse_scalar(text),
        other => Some(other.clone()),
    }
}

fn to_integer(value: &Value) -> Result<i128> {
    match scalar(value) {
        Some(Value::Int(number)) => Ok(number.into()),
        Some(Value::UInt(number)) => Ok(number.into()),
        Some(Value::Bool(flag)) => Ok(flag.into()),
        Some(Value::Float(number)) if number.fract() == 0.0 => Ok(number as i128),
        _ => Err(expected("an integer", value)),
    }
}

fn to_double(value: &Value) -> Result<f64> {
    (value.as_f64().or_else(|| scalar(value)?.as_f64())).ok_or_else(|| expected("a number", value))
}

macro_rules! integers {
    ($($int:ty => $name:literal),*) => {$(
        impl PortValue for $int {
            const TYPE: &'static str = $name;

            #[inline]
            fn from_value(value: &Value) -> Result<Self> {
                let number = match *value {
                    Value::Int(number) => number.into(),
                    _ => to_integer(value)?,
                };
                Self::try_from(number).map_err(|_| out_of_range(value, Self::MIN as i128, Self::MAX as i128))
            }

            #[inline]
            fn into_value(self) -> Value {
                self.into()
            }
        }
    )*};
}

#[cold]
fn out_of_range(value: &Value, min: i128, max: i128) -> Error {
    anyhow!("{value} is out of range: it must be from {min} to {max}")
}

integers!(i8 => "int8_t", u8 => "uint8_t", i16 => "int16_t", u16 => "uint16_t", i32 => "int", u32 => "unsigned int",
    i64 => "int64_t", u64 => "uint64_t", usize => "size_t");

impl PortValue for f64 {
    const TYPE: &'static str = "double";

    #[inline]
    fn from_value(value: &Value) -> Result<Self> {
        match *value {
            Value::Float(number) => Ok(number),
            _ => to_double(value),
        }
    }

    #[inline]
    fn into_value(self) -> Value {
        self.into()
    }
}

impl PortValue for f32 {
    const TYPE: &'static str = "float";

    fn from_value(value: &Value) -> Result<Self> {
        let wide = f64::from_value(value)?;
        if wide.is_finite() && (wide as f32).is_infinite() {
            bail!("{wide:e} is out of range for a 32-bit float");
        }
        Ok(wide as f32)
    }

    fn into_value(self) -> Value {
        self.into()
    }
}

impl PortValue for bool {
    const TYPE: &'static str = "bool";

    #[inline]
    fn from_value(value: &Value) -> Result<Self> {
        match f64::from_value(value) {
            Ok(0.0) => Ok(false),
            Ok(1.0) => Ok(true),
            _ => Err(expected("true or false", value)),
        }
    }

    #[inline]
    fn into_value(self) -> Value {
        self.into()
    }
}

/// A string that is shared with the entry rather than copied.
impl PortValue for Arc<str> {
    const TYPE: &'static str = "std::string";

    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::Text(text) => Ok(text.clone()),
            _ if value.as_f64().is_some() => Ok(value.to_string().into()),
            _ => Err(expected("a string", value)),
        }
    }

    fn into_value(self) -> Value {
        Value::Text(self)
    }
}

impl PortValue for String {
    const TYPE: &'static str = "std::string";

    fn from_value(value: &Value) -> Result<Self> {
        Arc::<str>::from_value(value).map(|text| Self::from(&*text))
    }

    fn into_value(self) -> Value {
        self.into()
    }
}

/// A number of milliseconds, which may have a fraction.
impl PortValue for Duration {
    const TYPE: &'static str = "unsigned int";

    fn from_value(value: &Value) -> Result<Self> {
        // The bound keeps any sum of a duration and a time far from overflow.
        match f64::from_value(value) {
            Ok(millis @ 0.0..=1e12) => Ok(Self::from_nanos((millis * 1e6).round() as u64)),
            _ => Err(expected("a number of milliseconds from 0 to 1e12", value)),
        }
    }

    fn into_value(self) -> Value {
        (self.as_nanos() as f64 / 1e6).into()
    }
}

impl PortValue for Value {
    const TYPE: &'static str = "";

    #[inline]
    fn from_value(value: &Value) -> Result<Self> {
        Ok(value.clone())
    }

    #[inline]
    fn into_value(self) -> Value {
        self
    }
}

impl<T: PortValue> PortValue for Vec<T> {
    const TYPE: &'static str = "std::vector";

    fn from_value(value: &Value) -> Result<Self> {
        let convert = |(index, item)| T::from_value(&item).with_context(|| format!("item {index}"));
        match (value.items(), value.as_str()) {
            (Some(items), _) => items.enumerate().map(convert).collect(),
            (_, Some(text)) => {
                let items = text.trim_end().strip_suffix(';').unwrap_or(text).split(';');
                items.filter(|_| !text.is_empty()).map(Value::from).enumerate().map(convert).collect()
            }
            _ if value.as_f64().is_some() => Ok(vec![T::from_value(value)?]),
            _ => Err(expected("a list", value)),
        }
    }

    fn into_value(self) -> Value {
        self.into_iter().map(T::into_value).collect::<Vec<_>>().into()
    }
}

impl<T: Any + Send + Sync> PortValue for Arc<T> {
    const TYPE: &'static str = "";

    fn from_value(value: &Value) -> Result<Self> {
        let shared = match value {
            Value::Opaque(any) => any.clone().downcast().ok(),
            _ => None,
        };
        shared.ok_or_else(|| expected(type_name::<T>(), value))
    }

    fn into_value(self) -> Value {
        Value::Opaque(self)
    }
}

/// The type of a port that may be omitted.
impl<T: PortValue> PortValue for Option<T> {
    const TYPE: &'static str = T::TYPE;

    #[inline]
    fn from_value(value: &Value) -> Result<Self> {
        T::from_value(value).map(Some)
    }

    fn into_value(self) -> Value {
        self.map_or_else(|| "".into(), T::into_value)
    }
}

//! What the operators do to values.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::limits::check_string_size;
use crate::model::entries::Constants;
use crate::model::value::{PortValue, Value};

/// Doubles that differ by at most this much are equal.
const TOLERANCE: f64 = f32::EPSILON as f64;
/// Doubles hold every integer up to this one exactly: 2^53.
const EXACT: f64 = (1u64 << 53) as f64;

pub(super) const ADDED_LISTS: &str = "`+` does not join lists; write `concat(a, b)`";

/// The registered constants, so that a string such as `'RED'` can stand for one.
pub(super) struct EnumConstants(pub Arc<Constants>);

impl EnumConstants {
    /// Whether a comparison takes `value` as a number.
    pub fn is_scalar(&self, value: &Value) -> bool {
        self.scalar(value).is_some()
    }

    /// Like [`scalar`], but a string may also be the name of a constant. A name with dots is not looked up,
    /// since that may load a message type.
    fn scalar(&self, value: &Value) -> Option<Value> {
        let name = || value.as_str().filter(|name| !name.contains('.'));
        scalar(value).or_else(|| (self.0)(name()?).filter(|constant| constant.as_f64().is_some()))
    }
}

impl fmt::Debug for EnumConstants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("EnumConstants")
    }
}

/// The value as a number or boolean. A string is parsed as one.
pub(super) fn scalar(value: &Value) -> Option<Value> {
    match value.plain() {
        Value::Text(text) => Value::parse_scalar(text),
        other => other.as_f64().map(|_| other.clone()),
    }
}

/// A number or boolean that a double holds exactly, and that therefore needs no conversion.
#[inline(always)]
pub(super) fn exact_double(value: &Value) -> Option<f64> {
    match *value {
        Value::Float(number) => Some(number),
        Value::Int(number) if number.unsigned_abs() <= EXACT as u64 => Some(number as f64),
        Value::Bool(flag) => Some(flag.into()),
        _ => None,
    }
}

/// An integer result: a double, as in BehaviorTree.CPP, unless that would lose digits.
pub(super) fn double_if_exact(number: i128) -> Value {
    match number.unsigned_abs() <= EXACT as u128 {
        true => Value::Float(number as f64),
        false => integer(number).unwrap_or(Value::Float(number as f64)),
    }
}

pub(super) fn integer(number: i128) -> Option<Value> {
    i64::try_from(number).map(Value::Int).or_else(|_| u64::try_from(number).map(Value::UInt)).ok()
}

/// Whether a value is neither a number, a boolean nor a string.
pub(super) fn is_compound(value: &Value) -> bool {
    value.as_f64().is_none() && value.as_str().is_none()
}

/// Whether `a == b` holds in a script.
pub(crate) fn are_equal_numbers(a: f64, b: f64) -> bool {
    Comparison::Equal.numbers(a, b)
}

/// The exact order of two numbers, with no tolerance.
pub(super) fn compare_numbers(a: &Value, b: &Value) -> Option<Ordering> {
    Some(a.as_f64()?.partial_cmp(&b.as_f64()?)?.then_with(|| a.as_integer().cmp(&b.as_integer())))
}

/// Whether a value counts as true in a condition.
#[inline]
pub(super) fn is_true(value: &Value) -> Result<bool> {
    match (exact_double(value).or_else(|| scalar(value)?.as_f64()), value) {
        (Some(number), _) => Ok(number != 0.0),
        (None, Value::Text(text)) => Ok(!text.is_empty()),
        _ => bail!("{} is neither true nor false; test one of its fields, or its `len`", value.describe()),
    }
}

/// What an entry that holds `old` holds after `new` is assigned: a number keeps its type if the
/// conversion is lossless, and anything else is replaced.
#[inline]
pub(super) fn keep_type(old: &Value, new: Value, enums: &EnumConstants) -> Value {
    match (old, &new) {
        (Value::Int(_) | Value::UInt(_), Value::Float(_) | Value::Bool(_)) => {
            new.as_integer().and_then(integer).unwrap_or(new)
        }
        (Value::Float(_), Value::Int(_) | Value::Bool(_)) | (Value::Bool(_), Value::Int(_)) => {
            new.as_integer().map_or(new, double_if_exact)
        }
        (Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::Bool(_), Value::Text(_)) => {
            match (old, enums.scalar(&new)) {
                (Value::Bool(_), Some(flag @ Value::Bool(_))) => flag,
                (_, Some(number)) => number.as_integer().map_or(number, double_if_exact),
                (_, None) => new,
            }
        }
        _ => new,
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Unary {
    Negate,
    Complement,
}

impl Unary {
    pub fn apply(self, value: &Value) -> Result<Value> {
        let number = f64::from_value(value).context("`-` and `~` need a number")?;
        Ok(match (self, value.as_integer()) {
            (Self::Negate, Some(whole)) if number.abs() >= EXACT => double_if_exact(-whole),
            (Self::Negate, _) => Value::Float(-number),
            (_, Some(whole)) => double_if_exact(!whole),
            (_, None) => double_if_exact(!bits(&number.trunc().into()).context("cannot apply `~`")?),
        })
    }
}

fn bits(value: &Value) -> Result<i128> {
    let whole = scalar(value).and_then(|number| number.as_integer());
    whole.with_context(|| format!("expected an integer of up to 64 bits, found {}", value.describe()))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Join,
    BitAnd,
    BitOr,
    BitXor,
}

impl Arithmetic {
    /// The fast path. Otherwise call [`Arithmetic::convert_and_apply`].
    #[inline(always)]
    pub fn apply_to_doubles(self, left: &Value, right: &Value) -> Option<f64> {
        self.doubles(exact_double(left)?, exact_double(right)?).filter(|result| result.abs() < EXACT)
    }

    /// `None` for an operator that does not work on doubles.
    #[inline(always)]
    fn doubles(self, a: f64, b: f64) -> Option<f64> {
        match self {
            Self::Add => Some(a + b),
            Self::Subtract => Some(a - b),
            Self::Multiply => Some(a * b),
            Self::Divide => Some(a / b),
            Self::Remainder => Some(a % b),
            _ => None,
        }
    }

    /// `None` where the result is not an integer.
    fn integers(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Self::Add => Some(a + b),
            Self::Subtract => Some(a - b),
            Self::Multiply => a.checked_mul(b),
            Self::Remainder => a.checked_rem(b),
            Self::BitAnd => Some(a & b),
            Self::BitOr => Some(a | b),
            Self::BitXor => Some(a ^ b),
            Self::Divide | Self::Join => None,
        }
    }

    pub fn convert_and_apply(self, left: &Value, right: &Value) -> Result<Value> {
        if self == Self::Join || (self == Self::Add && as_strings(left, right).is_some()) {
            return join(left, right);
        }
        ensure!(self != Self::Add || left.list_len().is_none() || right.list_len().is_none(), ADDED_LISTS);
        let rounded = self.doubles(f64::from_value(left)?, f64::from_value(right)?);
        let exact = match (rounded, left, right) {
            (None, ..) => self.integers(bits(left)?, bits(right)?),
            (_, Value::Float(_), Value::Float(_)) => None,
            _ => left.as_integer().zip(right.as_integer()).and_then(|(a, b)| self.integers(a, b)),
        };
        exact.map(double_if_exact).or(rounded.map(Value::Float)).context("there is no result")
    }

    pub fn error_context(self) -> &'static str {
        match self {
            Self::Add => "cannot apply `+` (to join a string and a number, use `..`)",
            Self::Subtract => "cannot apply `-`",
            Self::Multiply => "cannot apply `*`",
            Self::Divide => "cannot apply `/`",
            Self::Remainder => "cannot apply `%`",
            Self::Join => "cannot apply `..`",
            Self::BitAnd => "cannot apply `&`",
            Self::BitOr => "cannot apply `|`",
            Self::BitXor => "cannot apply `^` (for a power, use `pow`)",
        }
    }
}

/// Both values as strings, if one is a string and the other a string or a [`Value::Spelled`].
fn as_strings<'a>(left: &'a Value, right: &'a Value) -> Option<(&'a str, &'a str)> {
    left.as_str().or(right.as_str())?;
    Some((left.original_text()?, right.original_text()?))
}

fn join(left: &Value, right: &Value) -> Result<Value> {
    let (left, right) = (printed(left)?, printed(right)?);
    check_string_size(left.len() + right.len())?;
    Ok([left, right].concat().into())
}

/// A value as `..` prints it, which is how C++'s `std::to_string` does.
fn printed(value: &Value) -> Result<Cow<'_, str>> {
    Ok(match (value, value.original_text(), value.as_f64()) {
        (_, Some(text), _) => text.into(),
        (Value::Int(_) | Value::UInt(_), ..) => value.to_string().into(),
        (.., Some(number)) if number.is_nan() => "nan".into(),
        (.., Some(number)) => format!("{number:.6}").into(),
        _ => bail!("expected a string or a number, found {}; print it with `str`", value.describe()),
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    Greater,
    AtMost,
    AtLeast,
}

impl Comparison {
    /// The fast path. Otherwise call [`Comparison::convert_and_compare`].
    #[inline(always)]
    pub fn holds_for_doubles(self, left: &Value, right: &Value) -> Option<bool> {
        Some(self.numbers(exact_double(left)?, exact_double(right)?))
    }

    pub fn convert_and_compare(self, left: &Value, right: &Value, enums: &EnumConstants) -> Result<bool> {
        if let Some((left, right)) = as_strings(left, right) {
            return Ok(self.accepts(left.cmp(right)));
        }
        if let (Some(left), Some(right)) = (enums.scalar(left), enums.scalar(right))
            && let (Some(a), Some(b)) = (left.as_f64(), right.as_f64())
        {
            return Ok(match (a.abs() >= EXACT, left.as_integer(), right.as_integer()) {
                (true, Some(left), Some(right)) => self.accepts(left.cmp(&right)),
                _ => self.numbers(a, b),
            });
        }
        ensure!(
            matches!(self, Self::Equal | Self::NotEqual) && is_compound(left) == is_compound(right),
            "cannot compare {} with {}",
            left.describe(),
            right.describe()
        );
        Ok((left == right) == (self == Self::Equal))
    }

    #[inline]
    pub fn numbers(self, a: f64, b: f64) -> bool {
        match self {
            Self::Equal | Self::NotEqual => (a == b || (a - b).abs() <= TOLERANCE) == (self == Self::Equal),
            Self::Less => a < b,
            Self::Greater => a > b,
            Self::AtMost => a <= b,
            Self::AtLeast => a >= b,
        }
    }

    fn accepts(self, order: Ordering) -> bool {
        self.numbers(f64::from(order as i8), 0.0)
    }
}

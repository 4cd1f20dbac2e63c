//! What the operators do to values.

use std::borrow::Cow;
use std::cmp::Ordering;

use anyhow::{Context, Result, bail, ensure};
use compact_str::CompactString;

use crate::model::value::{PortValue, Value};

/// The most bytes in a text that a script builds.
pub(super) const MAX_TEXT: usize = 1024 * 1024;
/// Real numbers this close are equal.
const TOLERANCE: f64 = f32::EPSILON as f64;
/// Doubles hold every whole number up to this one: 2^53.
const EXACT: f64 = (1u64 << 53) as f64;

/// The constants that a script names, so that a text such as `'RED'` can stand for one.
#[derive(Debug, Default)]
pub(super) struct Enums(Vec<(CompactString, Value)>);

impl Enums {
    pub fn add(&mut self, name: &str, value: &Value) {
        if value.as_f64().is_some() && self.0.iter().all(|(known, _)| known != name) {
            self.0.push((name.into(), value.clone()));
        }
    }

    /// The number or boolean that a value is, spells or names.
    fn scalar(&self, value: &Value) -> Option<Value> {
        let named = || self.0.iter().find(|(name, _)| Some(name.as_str()) == value.as_str());
        scalar(value).or_else(|| named().map(|(_, value)| value.clone()))
    }
}

/// The number or boolean that a value is or spells.
fn scalar(value: &Value) -> Option<Value> {
    match value.plain() {
        Value::Text(text) => Value::parse_scalar(text),
        other => other.as_f64().map(|_| other.clone()),
    }
}

/// A number or boolean that a double holds exactly, and that so needs no conversion.
#[inline(always)]
fn small(value: &Value) -> Option<f64> {
    match *value {
        Value::Float(number) => Some(number),
        Value::Int(number) if number.unsigned_abs() <= EXACT as u64 => Some(number as f64),
        Value::Bool(flag) => Some(flag.into()),
        _ => None,
    }
}

/// A whole result: a double, as in BehaviorTree.CPP, unless that would lose digits.
pub(super) fn real(number: i128) -> Value {
    match number.unsigned_abs() <= EXACT as u128 {
        true => Value::Float(number as f64),
        false => integer(number).unwrap_or(Value::Float(number as f64)),
    }
}

pub(super) fn integer(number: i128) -> Option<Value> {
    i64::try_from(number).map(Value::Int).or_else(|_| u64::try_from(number).map(Value::UInt)).ok()
}

/// Whether a value counts as true in a condition.
#[inline]
pub(super) fn truth(value: &Value) -> Result<bool> {
    match (small(value).or_else(|| scalar(value)?.as_f64()), value) {
        (Some(number), _) => Ok(number != 0.0),
        (None, Value::Text(text)) => Ok(!text.is_empty()),
        _ => bail!("{} is neither true nor false; test one of its fields, or its `len`", value.describe()),
    }
}

/// What an entry that holds `old` holds after `new` is assigned: a number keeps its type where
/// nothing is lost, and anything else is replaced.
#[inline]
pub(super) fn keep_type(old: &Value, new: Value, enums: &Enums) -> Value {
    match (old, &new) {
        (Value::Int(_) | Value::UInt(_), Value::Float(_) | Value::Bool(_)) => {
            new.whole().and_then(integer).unwrap_or(new)
        }
        (Value::Float(_), Value::Int(_) | Value::Bool(_)) | (Value::Bool(_), Value::Int(_)) => {
            new.whole().map_or(new, real)
        }
        (Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::Bool(_), Value::Text(_)) => {
            match (old, enums.scalar(&new)) {
                (Value::Bool(_), Some(flag @ Value::Bool(_))) => flag,
                (_, Some(number)) => number.whole().map_or(number, real),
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
        Ok(match (self, value.whole()) {
            (Self::Negate, Some(whole)) if number.abs() >= EXACT => real(-whole),
            (Self::Negate, _) => Value::Float(-number),
            (_, Some(whole)) => real(!whole),
            (_, None) => real(!bits(&number.trunc().into()).context("cannot apply `~`")?),
        })
    }
}

fn bits(value: &Value) -> Result<i128> {
    let whole = scalar(value).and_then(|number| number.whole());
    whole.with_context(|| format!("expected a whole number of up to 64 bits, found {}", value.describe()))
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
    #[inline(always)]
    pub fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        match small(left).zip(small(right)).and_then(|(a, b)| self.doubles(a, b)) {
            Some(result) if result.abs() < EXACT => Ok(Value::Float(result)),
            _ => self.convert_and_apply(left, right).with_context(|| self.failed()),
        }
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

    /// `None` where the result is not a whole number.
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

    #[inline(never)]
    fn convert_and_apply(self, left: &Value, right: &Value) -> Result<Value> {
        if self == Self::Join || (self == Self::Add && texts(left, right).is_some()) {
            return join(left, right);
        }
        let rounded = self.doubles(f64::from_value(left)?, f64::from_value(right)?);
        let exact = match (rounded, left, right) {
            (None, ..) => self.integers(bits(left)?, bits(right)?),
            (_, Value::Float(_), Value::Float(_)) => None,
            _ => left.whole().zip(right.whole()).and_then(|(a, b)| self.integers(a, b)),
        };
        exact.map(real).or(rounded.map(Value::Float)).context("there is no result")
    }

    fn failed(self) -> &'static str {
        match self {
            Self::Add => "cannot apply `+` (to join a text and a number, use `..`)",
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

/// Both values as text, if one is a text and the other a text or a literal with its own spelling.
fn texts<'a>(left: &'a Value, right: &'a Value) -> Option<(&'a str, &'a str)> {
    left.as_str().or(right.as_str())?;
    Some((left.spelling()?, right.spelling()?))
}

fn join(left: &Value, right: &Value) -> Result<Value> {
    let (left, right) = (printed(left)?, printed(right)?);
    ensure!(left.len() + right.len() <= MAX_TEXT, "a script may build a text of at most {MAX_TEXT} bytes");
    Ok([left, right].concat().into())
}

/// A value as `..` prints it, which is how C++'s `std::to_string` does.
fn printed(value: &Value) -> Result<Cow<'_, str>> {
    Ok(match (value, value.spelling(), value.as_f64()) {
        (_, Some(text), _) => text.into(),
        (Value::Int(_) | Value::UInt(_), ..) => value.to_string().into(),
        (.., Some(number)) if number.is_nan() => "nan".into(),
        (.., Some(number)) => format!("{number:.6}").into(),
        _ => bail!("expected a text or a number, found {}; print it with `str`", value.describe()),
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
    #[inline(always)]
    pub fn holds(self, left: &Value, right: &Value, enums: &Enums) -> Result<bool> {
        match small(left).zip(small(right)) {
            Some((a, b)) => Ok(self.numbers(a, b)),
            None => self.convert_and_compare(left, right, enums),
        }
    }

    #[inline(never)]
    fn convert_and_compare(self, left: &Value, right: &Value, enums: &Enums) -> Result<bool> {
        if let Some((left, right)) = texts(left, right) {
            return Ok(self.accepts(left.cmp(right)));
        }
        if let (Some(left), Some(right)) = (enums.scalar(left), enums.scalar(right))
            && let (Some(a), Some(b)) = (left.as_f64(), right.as_f64())
        {
            return Ok(match (a.abs() >= EXACT, left.whole(), right.whole()) {
                (true, Some(left), Some(right)) => self.accepts(left.cmp(&right)),
                _ => self.numbers(a, b),
            });
        }
        let compound = |value: &Value| value.as_f64().is_none() && value.as_str().is_none();
        ensure!(
            matches!(self, Self::Equal | Self::NotEqual) && compound(left) == compound(right),
            "cannot compare {} with {}",
            left.describe(),
            right.describe()
        );
        Ok((left == right) == (self == Self::Equal))
    }

    #[inline]
    fn numbers(self, a: f64, b: f64) -> bool {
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

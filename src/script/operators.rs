//! What the operators do to values.

use std::borrow::Cow;
use std::cmp::Ordering;

use anyhow::{Context, Result, bail, ensure};
use compact_str::CompactString;

use crate::value::{PortValue, Value};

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
    match (scalar(value).and_then(|scalar| scalar.as_f64()), value) {
        (Some(number), _) => Ok(number != 0.0),
        (None, Value::Text(text)) => Ok(!text.is_empty()),
        _ => bail!("{} is neither true nor false; test one of its fields, or its `len`", value.describe()),
    }
}

/// What an entry that holds `old` holds after `new` is assigned: a number keeps its type where
/// nothing is lost, and anything else is replaced.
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
    Not,
}

impl Unary {
    pub fn apply(self, value: &Value) -> Result<Value> {
        if let Self::Not = self {
            return Ok((!truth(value)?).into());
        }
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
    pub fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        let result = match self {
            Self::Join => join(left, right),
            Self::Add if texts(left, right).is_some() => join(left, right),
            Self::BitAnd => bits(left).and_then(|left| Ok(real(left & bits(right)?))),
            Self::BitOr => bits(left).and_then(|left| Ok(real(left | bits(right)?))),
            Self::BitXor => bits(left).and_then(|left| Ok(real(left ^ bits(right)?))),
            _ => self.calculate(left, right),
        };
        result.with_context(|| self.failed())
    }

    fn calculate(self, left: &Value, right: &Value) -> Result<Value> {
        let (a, b) = (f64::from_value(left)?, f64::from_value(right)?);
        if a.abs().max(b.abs()) >= EXACT
            && let Some(exact) = self.exactly(left, right)
        {
            return Ok(real(exact));
        }
        Ok(Value::Float(match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            _ => a % b,
        }))
    }

    fn exactly(self, left: &Value, right: &Value) -> Option<i128> {
        let (a, b) = (left.whole()?, right.whole()?);
        match self {
            Self::Add => Some(a + b),
            Self::Subtract => Some(a - b),
            Self::Multiply => a.checked_mul(b),
            Self::Remainder => a.checked_rem(b),
            _ => None,
        }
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
    pub fn holds(self, left: &Value, right: &Value, enums: &Enums) -> Result<bool> {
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

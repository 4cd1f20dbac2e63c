//! Lossless conversion of a value to a field's type.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::{Array, Length, PortValue, Record, RecordType, Role, Type, Value};

const NANOS: i64 = 1_000_000_000;
/// BehaviorTree.CPP's JSON names each message's type in this field, which is ignored.
pub(super) const JSON_TYPE: &str = "__type";
const ANGLES: [&str; 3] = ["roll", "pitch", "yaw"];

impl Type {
    /// Converts `value` to this type. Print the error with `{:#}` to see the field.
    ///
    /// A record that already has the type, and a packed list of the right numbers, are shared and
    /// not checked again. A map fills the fields that it names, and the others keep their defaults.
    pub fn coerce(&self, value: &Value) -> Result<Value> {
        match self {
            Self::Any => Ok(value.clone()),
            Self::Bool => bool::from_value(value).map(Value::Bool),
            Self::Number(number) => number.fit(value),
            Self::Text { max, wide } => text(value, *max, *wide),
            _ if value.as_str().is_some_and(|text| self.takes_flat(text)) => self.parse_flat(value),
            Self::List(item, length) => list(value, item, *length),
            Self::Record(ty) => record(value, ty),
        }
    }
}

impl RecordType {
    /// Whether this is a quaternion, and `names` include `roll`, `pitch` or `yaw`.
    pub(crate) fn is_angles<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> bool {
        self.role == Role::Quaternion && names.any(|name| ANGLES.contains(&name))
    }
}

impl Length {
    /// Fails unless a list may have `count` items.
    pub fn check(self, count: usize) -> Result<()> {
        match self {
            Self::AtMost(max) if count > max => bail!("{count} items do not fit a list of at most {max}"),
            Self::Exactly(len) if count != len => bail!("this list needs exactly {len} items, not {count}"),
            _ => Ok(()),
        }
    }
}

fn text(value: &Value, max: Option<usize>, wide: bool) -> Result<Value> {
    let text = Arc::<str>::from_value(value)?;
    ensure!(
        !text.contains('\0'),
        "a string in a message cannot contain a NUL character, which would truncate it"
    );
    if let Some(max) = max {
        let len = if wide { text.encode_utf16().count() } else { text.len() };
        ensure!(len <= max, "a string of length {len} does not fit a field of at most {max}");
    }
    Ok(Value::Text(text))
}

fn list(value: &Value, item: &Type, length: Length) -> Result<Value> {
    let (Some(count), Some(items)) = (value.list_len(), value.items()) else {
        bail!("expected a list, found {}", value.describe());
    };
    length.check(count)?;
    let has_type = |value: &Value, ty| value.as_record().is_some_and(|record| record.record_type() == ty);
    match (item, value) {
        (Type::Number(number), Value::Array(array)) if array.number() == *number => Ok(value.clone()),
        (Type::Number(number), _) => Ok(Array::pack(*number, items)?.into()),
        (Type::Record(ty), Value::List(all)) if all.iter().all(|one| has_type(one, ty)) => Ok(value.clone()),
        _ => {
            let fit = |(index, one)| item.coerce(&one).with_context(|| format!("item {index}"));
            Ok(items.enumerate().map(fit).collect::<Result<Vec<_>>>()?.into())
        }
    }
}

fn record(value: &Value, ty: &Arc<RecordType>) -> Result<Value> {
    let given = match (value.as_record(), ty.role) {
        (Some(given), _) if given.record_type() == ty => return Ok(value.clone()),
        (Some(given), _) if ty.is_angles(given.fields().map(|(name, _)| name)) => &rotation(given)?,
        (Some(given), _) => given,
        (None, Role::Duration | Role::Time) => &seconds(f64::from_value(value)?)?,
        (None, _) => bail!("expected a {ty}, found {}", value.describe()),
    };
    let mut filled = ty.defaults();
    for (name, value) in given.fields().filter(|(name, _)| *name != JSON_TYPE) {
        filled.set(name, value)?;
    }
    Ok(filled.into())
}

fn seconds(seconds: f64) -> Result<Record> {
    ensure!(seconds.abs() <= f64::from(i32::MAX), "{seconds} is out of range for a number of seconds");
    let nanos = seconds.trunc() as i64 * NANOS + (seconds.fract() * NANOS as f64).round() as i64;
    Ok(from_nanos(nanos))
}

pub(super) fn from_nanos(nanos: i64) -> Record {
    Record::map([("sec", nanos.div_euclid(NANOS).into()), ("nanosec", nanos.rem_euclid(NANOS).into())])
}

fn rotation(angles: &Record) -> Result<Record> {
    let mut halves = [(0.0, 1.0); 3];
    for (name, value) in angles.fields() {
        let Some(axis) = ANGLES.iter().position(|angle| *angle == name) else {
            bail!("a rotation has either roll, pitch and yaw, or x, y, z and w; remove `{name}`");
        };
        let angle = f64::from_value(value).with_context(|| format!("field `{name}`"))?;
        ensure!(angle.is_finite(), "field `{name}`: an angle must be finite, not {angle}");
        halves[axis] = (angle / 2.0).sin_cos();
    }
    let [(sr, cr), (sp, cp), (sy, cy)] = halves;
    Ok(Record::map([
        ("x", (sr * cp * cy - cr * sp * sy).into()),
        ("y", (cr * sp * cy + sr * cp * sy).into()),
        ("z", (cr * cp * sy - sr * sp * cy).into()),
        ("w", (cr * cp * cy + sr * sp * sy).into()),
    ]))
}

//! Paths into values, such as `path.poses[0].pose`: one parser for ports, scripts and messages.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use compact_str::{CompactString, ToCompactString};

use super::{PortValue, Record, Value};

/// The most fields and indices in one path.
pub(crate) const MAX_STEPS: usize = 64;

/// A key, and the fields and indices that lead to a part of its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path<'a> {
    /// Whether the key is in the root blackboard: `@key` or `$key`.
    pub root: bool,
    /// The key, up to the first dot or bracket.
    pub key: &'a str,
    /// What follows the key.
    pub steps: Vec<Step>,
}

/// One step into a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// `.name`
    Field(CompactString),
    /// `[index]`; a negative one counts from the end. In a map, it is the field with that name.
    Index(i64),
}

impl<'a> Path<'a> {
    /// What the key of an entry that all runs share begins with.
    pub(crate) const SHARED: char = '$';

    /// Whether it is `$key`, or leads into one.
    pub(crate) fn is_shared(&self) -> bool {
        Self::names_shared(self.key)
    }

    /// The same, for a path that has not been parsed.
    pub(crate) fn names_shared(text: &str) -> bool {
        text.starts_with(Self::SHARED)
    }

    /// Parses `key`, `@key`, `key.field` or `key[0]`, to any depth up to 64.
    pub fn parse(text: &'a str) -> Result<Self> {
        let name = |rest: &'a str| -> Result<(&'a str, &'a str)> {
            let end = rest.bytes().position(|byte| matches!(byte, b'.' | b'[')).unwrap_or(rest.len());
            ensure!(end > 0, "`{text}` is not a key: a name is missing");
            Ok(rest.split_at(end))
        };
        let (key, mut rest) = name(text.strip_prefix('@').unwrap_or(text))?;
        let mut steps = Vec::new();
        while !rest.is_empty() {
            ensure!(steps.len() < MAX_STEPS, "a path may have at most {MAX_STEPS} fields and indices");
            let step;
            (step, rest) = if let Some(after) = rest.strip_prefix('.') {
                name(after).map(|(field, rest)| (Step::Field(field.into()), rest))?
            } else {
                let index = rest.strip_prefix('[').and_then(|after| after.split_once(']'));
                index
                    .and_then(|(index, rest)| Some((Step::Index(index.trim().parse().ok()?), rest)))
                    .with_context(|| {
                        format!(
                            "`{text}` is not a key: write an index as a number in brackets, like `[0]`, \
                             or use a Script, where an index may be a variable"
                        )
                    })?
            };
            steps.push(step);
        }
        Ok(Self { root: text.starts_with(['@', Self::SHARED]), key, steps })
    }

    /// The text between the braces, if `text` is a reference such as `{key}` and not a message.
    pub fn in_braces(text: &str) -> Option<&str> {
        let inner = text.trim_ascii().strip_prefix('{')?.strip_suffix('}')?.trim_ascii();
        let punctuated = inner.split("::").any(|part| part.contains([':', '{', '}', ',']));
        (!inner.is_empty() && !punctuated).then_some(inner)
    }
}

impl Step {
    /// The step that a computed `index` means in `whole`: a list takes it as a number, and a map as a name.
    pub(crate) fn computed(index: &Value, whole: Option<&Value>) -> Result<Self> {
        let number = || i64::from_value(index).map(Self::Index).context("cannot use this as an index");
        match (index, whole) {
            (Value::Text(name), Some(Value::List(_) | Value::Array(_))) => Ok(Value::parse_scalar(name)
                .and_then(|_| number().ok())
                .unwrap_or_else(|| Self::Field((**name).into()))),
            (Value::Text(name), Some(Value::Record(map))) if map.get(name).is_none() => {
                let known = Value::parse_scalar(name).map(|number| number_key(name, &number, map));
                Ok(Self::Field(known.filter(|key| map.get(key).is_some()).unwrap_or_else(|| (**name).into())))
            }
            (Value::Text(name), _) => Ok(Self::Field((**name).into())),
            (_, Some(Value::Record(map))) if index.as_f64().is_some() => {
                Ok(Self::Field(number_key(&index.to_compact_string(), index.plain(), map)))
            }
            _ => number(),
        }
    }

    /// The name of the field that this leads to in a record.
    pub(super) fn field_name(&self) -> Cow<'_, CompactString> {
        match self {
            Self::Field(name) => Cow::Borrowed(name),
            Self::Index(index) => Cow::Owned(index.to_compact_string()),
        }
    }
}

/// The key that a number means in `map`: the number as it is `written`, without spaces. A whole float
/// means the integer, unless the map has it as it is written.
fn number_key(written: &str, number: &Value, map: &Record) -> CompactString {
    let written = written.trim();
    match number.as_integer() {
        Some(whole) if matches!(number, Value::Float(_)) && map.get(written).is_none() => {
            whole.to_compact_string()
        }
        _ => written.into(),
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(name) => write!(f, ".{name}"),
            Self::Index(index) => write!(f, "[{index}]"),
        }
    }
}

impl Value {
    /// The part of this value that `step` leads to.
    #[inline]
    pub fn step(&self, step: &Step) -> Result<Cow<'_, Self>> {
        self.part(step).ok_or_else(|| self.missing_part_error(step))
    }

    /// Like [`Value::step`], but returns `None` for a missing part.
    pub(crate) fn part(&self, step: &Step) -> Option<Cow<'_, Self>> {
        match (self, step) {
            (Self::Record(record), Step::Field(name)) => record.get(name).map(Cow::Borrowed),
            (Self::Record(record), _) => record.get(&step.field_name()).map(Cow::Borrowed),
            (Self::List(items), Step::Index(index)) => Some(Cow::Borrowed(&items[self.offset(*index)?])),
            (_, Step::Index(index)) => self.item(self.offset(*index)?).map(Cow::Owned),
            _ => None,
        }
    }

    /// Whether [`Value::at`] would succeed.
    pub(crate) fn has(&self, steps: &[Step]) -> bool {
        steps.split_first().is_none_or(|(step, rest)| self.part(step).is_some_and(|part| part.has(rest)))
    }

    /// Like [`Value::has`], but only a map or a list may lack a part. In a message or a scalar, that is an error.
    pub(crate) fn check_has(&self, steps: &[Step]) -> Result<bool> {
        let Some((step, rest)) = steps.split_first() else { return Ok(true) };
        match (self.part(step), self, step) {
            (Some(part), ..) => part.check_has(rest),
            (None, Self::List(_) | Self::Array(_), Step::Index(_)) => Ok(false),
            (None, Self::Record(record), _) if record.is_map() => Ok(false),
            _ => Err(self.missing_part_error(step)),
        }
    }

    /// This map without a field, or this list without an item.
    pub(crate) fn without(&self, step: &Step) -> Result<Self> {
        match (self, self.items(), step) {
            (Self::Record(record), ..) if record.is_map() => Ok(record.without(&step.field_name()).into()),
            (Self::Record(record), ..) => bail!("a {} always has all of its fields", record.record_type()),
            (_, Some(items), Step::Index(index)) => {
                let removed = self.offset(*index);
                if let Self::Array(array) = self {
                    return Ok(array.pick((0..array.len()).filter(|at| Some(*at) != removed)).into());
                }
                let kept = items.enumerate().filter(|(at, _)| Some(*at) != removed);
                Ok(kept.map(|(_, item)| item).collect::<Vec<_>>().into())
            }
            _ => Err(self.missing_part_error(step)),
        }
    }

    /// The part of this value that `steps` lead to.
    pub fn at(&self, steps: &[Step]) -> Result<Cow<'_, Self>> {
        steps.iter().try_fold(Cow::Borrowed(self), |value, step| match value {
            Cow::Borrowed(value) => value.step(step),
            Cow::Owned(number) => Err(number.missing_part_error(step)),
        })
    }

    /// Replaces the part that `steps` lead to, converting `value` to a message field's type.
    /// Other holders of this value do not see the change. On an error nothing changes.
    pub fn set_at(&mut self, steps: &[Step], value: Self) -> Result<()> {
        let Some((step, rest)) = steps.split_first() else {
            *self = value;
            return Ok(());
        };
        let part = if rest.is_empty() {
            value
        } else {
            let mut part = self.step(step)?.into_owned();
            part.set_at(rest, value)?;
            part
        };
        let at = match step {
            Step::Index(index) => self.offset(*index),
            Step::Field(_) => None,
        };
        match (self, step, at) {
            (Self::Record(record), ..) => Arc::make_mut(record).set(&step.field_name(), &part),
            (Self::Array(items), _, Some(at)) => Arc::make_mut(items).set(at, &part),
            (Self::List(items), _, Some(at)) => {
                Arc::make_mut(items)[at] = part;
                Ok(())
            }
            (other, ..) => Err(other.missing_part_error(step)),
        }
    }

    pub(super) fn offset(&self, index: i64) -> Option<usize> {
        let len = self.list_len()? as i64;
        (-len..len).contains(&index).then(|| index.rem_euclid(len) as usize)
    }

    #[cold]
    pub(super) fn missing_part_error(&self, step: &Step) -> Error {
        match (self, step) {
            (Self::Record(record), _) => record.record_type().no_field(&step.field_name()),
            _ => anyhow!("{} has no `{step}`", self.describe()),
        }
    }
}

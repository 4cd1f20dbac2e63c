//! Making a whole message of the fields that a mock gives.
//!
//! An installed type checks them and supplies the rest. Any other type is taken to have the fields
//! that the leaf's mocks give, and those that the tree reads.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::stamps::stamped;
use crate::engine::blackboard::{Blackboard, Slot};
use crate::model::diagnostic::did_you_mean;
use crate::model::value::{Path, Record, Step, Type, Value};

/// The endings of the field names that are taken for strings, where nothing else tells.
const STRING_FIELDS: [&str; 5] = ["message", "msg", "name", "reason", "frame_id"];

/// One part of an interface, as one leaf uses it.
pub(super) struct MessageShape {
    pub ty: Type,
    type_name: String,
    /// The entry that the leaf writes it to.
    pub entry: Option<Slot>,
    read_fields: Vec<Vec<Step>>,
    /// With no type: the message with every field at zero, and the fields in it that no mock gives.
    blank: Value,
    guessed: Vec<String>,
}

impl Default for MessageShape {
    fn default() -> Self {
        Self::new(Type::Any, "", None)
    }
}

impl MessageShape {
    pub fn new(ty: Type, type_name: &str, entry: Option<Slot>) -> Self {
        Self {
            ty,
            type_name: type_name.into(),
            entry,
            read_fields: Vec::new(),
            blank: empty_map(),
            guessed: Vec::new(),
        }
    }

    pub fn find_read_fields(&mut self, blackboard: &Blackboard) {
        if let (Type::Any, Some(entry)) = (&self.ty, self.entry) {
            self.read_fields = blackboard.named_parts(entry).map(<[Step]>::to_vec).collect();
            // The longest first, since only those show which fields have fields.
            self.read_fields.sort_by_key(|steps| std::cmp::Reverse(steps.len()));
        }
    }

    /// Works out the fields of an unknown type from `samples`, which are all that the leaf's mocks give.
    pub fn infer<'a>(&mut self, samples: impl Iterator<Item = &'a Value>) {
        if self.ty != Type::Any {
            return;
        }
        let given = samples.filter(|sample| sample.as_record().is_some());
        let given = given.fold(empty_map(), |blank, sample| overlay(&blank, &zeroed(sample)));
        (self.blank, self.guessed) = (given.clone(), Vec::new());
        for steps in self.read_fields.iter().filter(|steps| !is_misspelt(&given, steps)) {
            let blank = overlay(&placeholder(steps, ""), &self.blank);
            if blank != self.blank {
                self.blank = blank;
                self.guessed.push(steps.iter().map(Step::to_string).collect());
            }
        }
    }

    /// The message with the fields of `given`, and defaults for the others, when it is sent at `now`.
    pub fn complete(&self, given: Option<&Value>, now: Duration) -> Result<Value> {
        let stamped = given.and_then(|given| stamped(given, &self.ty, now));
        match (&self.ty, stamped.as_ref().or(given)) {
            (Type::Any, None) => Ok(self.blank.clone()),
            (Type::Any, Some(given)) => {
                ensure!(
                    given.as_record().is_some(),
                    "expected the fields of a message, such as `{{data: 1}}`, found {}",
                    given.describe()
                );
                Ok(overlay(&self.blank, given))
            }
            (ty, given) => ty.coerce(given.unwrap_or(&empty_map())),
        }
    }

    /// The defaults of an unknown type, which the real leaf cannot supply.
    pub fn inferred_defaults(&self) -> Option<&Value> {
        Some(&self.blank).filter(|blank| !is_empty_map(blank))
    }

    /// Names each field that the tree reads, and that neither a type, a mock nor `given` has.
    pub fn guesses(&self, port: &str, given: Option<&Value>) -> impl Iterator<Item = String> {
        let is_given = move |path: &str| {
            given.zip(Path::parse(path).ok()).is_some_and(|(given, path)| given.has(&path.steps))
        };
        let paths = self.guessed.iter().map(move |steps| format!("{port}{steps}"));
        paths.filter(move |path| !is_given(path)).map(|path| format!("`{path}` of {}", self.type_name))
    }

    /// Fails if a response of an unknown type has nearly the field `success`, which the leaf itself reads.
    pub fn check_success_field(&self, response: &Value) -> Result<()> {
        let Some(given) =
            response.as_record().filter(|it| self.ty == Type::Any && it.get("success").is_none())
        else {
            return Ok(());
        };
        match given.fields().find(|(name, _)| strsim::osa_distance(name, "success") == 1) {
            Some((name, _)) => bail!("`{name}` has no effect on the call; did you mean `success`?"),
            None => Ok(()),
        }
    }

    /// Fails if `value` has a field that the type does not.
    pub fn check_fields(&self, value: &Value) -> Result<()> {
        check_fields(&self.ty, value)
    }
}

fn check_fields(ty: &Type, value: &Value) -> Result<()> {
    match (ty, value.as_record(), value.items()) {
        (Type::Record(record), Some(given), _) if !record.is_angles(given.fields().map(|(name, _)| name)) => {
            given
                .fields()
                .try_for_each(|(name, value)| check_fields(&ty.step(&Step::Field(name.into()))?, value))
        }
        (Type::List(item, _), _, Some(mut items)) => items.try_for_each(|value| check_fields(item, &value)),
        (Type::Any | Type::Record(_), ..) | (_, None, _) => Ok(()),
        (ty, Some(_), _) => bail!("expected a {ty}, found a map"),
    }
}

fn empty_map() -> Value {
    Record::map(Vec::<(String, Value)>::new()).into()
}

pub(super) fn is_empty_map(value: &Value) -> bool {
    value.as_record().is_some_and(|record| record.values().is_empty())
}

/// `base` with the fields of `top`, at any depth.
fn overlay(base: &Value, top: &Value) -> Value {
    let Some((base, top)) = base.as_record().zip(top.as_record()) else { return top.clone() };
    let merged = |(name, value): (_, &Value)| {
        (name, base.get(name).map_or(value.clone(), |base| overlay(base, value)))
    };
    let others =
        base.fields().filter(|(name, _)| top.get(name).is_none()).map(|(name, value)| (name, value.clone()));
    Record::map(top.fields().map(merged).chain(others)).into()
}

fn zeroed(value: &Value) -> Value {
    match value.plain() {
        Value::Record(record) => {
            Record::map(record.fields().map(|(name, value)| (name, zeroed(value)))).into()
        }
        Value::Bool(_) => false.into(),
        Value::Float(_) => 0.0.into(),
        Value::Text(_) => "".into(),
        Value::List(_) | Value::Array(_) => Vec::new().into(),
        _ => 0.into(),
    }
}

/// A value for the field `name`, in which `steps` lead to a default. A list is empty.
fn placeholder(steps: &[Step], name: &str) -> Value {
    match steps {
        [Step::Field(field), rest @ ..] => Record::map([(field.as_str(), placeholder(rest, field))]).into(),
        [Step::Index(_), ..] => Vec::new().into(),
        [] if name == "success" => false.into(),
        [] if STRING_FIELDS.iter().any(|ending| name.ends_with(ending)) => "".into(),
        [] => 0.into(),
    }
}

/// Whether `steps` name a field that `given` lacks, but has in nearly that spelling. One of the two is
/// wrong, so the field is not made up.
fn is_misspelt(given: &Value, steps: &[Step]) -> bool {
    let (Some(record), [Step::Field(name), rest @ ..]) = (given.as_record(), steps) else { return false };
    match record.get(name) {
        Some(field) => is_misspelt(field, rest),
        None => did_you_mean(name, record.fields().map(|(name, _)| name)).is_some(),
    }
}

//! What the checker knows of the values that an entry or an expression can have.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;

use super::{RecordType, Type, Value};
use crate::model::diagnostic::Severity;

/// The most strings that a [`StaticType::Text`] lists.
const MAX_WORDS: usize = 16;
/// The most parts of a type. Only a type that contains itself, or a very large map, has more.
const MAX_PARTS: usize = 512;

/// A set of values. Where it is not sure, it is the larger one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum StaticType {
    /// No value: an item of the empty list, or the result of something that fails.
    #[default]
    Never,
    Bool,
    Number,
    /// A string, and if they are known, the strings that it can be.
    Text(Option<Arc<BTreeSet<Arc<str>>>>),
    /// A boolean, a number or a string.
    Scalar,
    List(Arc<StaticType>),
    /// A map, with each field that it may have.
    Map(Arc<BTreeMap<CompactString, StaticType>>),
    Message(Arc<RecordType>),
    Unknown,
}

/// A use of a value that fails, or as a warning, that is likely a mistake.
#[derive(Debug)]
pub(crate) struct TypeFinding {
    pub severity: Severity,
    pub message: String,
}

impl TypeFinding {
    pub fn error(message: impl fmt::Display) -> Self {
        Self { severity: Severity::Error, message: message.to_string() }
    }

    pub fn warning(message: impl fmt::Display) -> Self {
        Self { severity: Severity::Warning, message: message.to_string() }
    }

    /// Says which name or call the message is about.
    pub fn about(self, subject: &str) -> Self {
        Self { message: format!("`{subject}`: {}", self.message), ..self }
    }
}

impl StaticType {
    /// Any string.
    pub const TEXT: Self = Self::Text(None);

    pub fn list(item: Self) -> Self {
        Self::List(item.into()).bounded()
    }

    pub fn map(fields: impl IntoIterator<Item = (impl Into<CompactString>, Self)>) -> Self {
        let fields = fields.into_iter().take(MAX_PARTS).map(|(name, ty)| (name.into(), ty));
        Self::Map(Arc::new(fields.collect())).bounded()
    }

    pub fn of_value(value: &Value) -> Self {
        match value {
            Value::Bool(_) => Self::Bool,
            Value::Int(_) | Value::UInt(_) | Value::Float(_) => Self::Number,
            Value::Text(text) => Self::Text(Some(Arc::new([text.clone()].into()))),
            Value::Spelled(_) => Self::Scalar,
            Value::Array(_) => Self::list(Self::Number),
            Value::List(items) => Self::list(Self::union(items.iter().map(Self::of_value))),
            Value::Record(map) if map.is_map() => {
                Self::map(map.fields().map(|(name, value)| (name, Self::of_value(value))))
            }
            Value::Record(message) => Self::Message(message.record_type().clone()),
            Value::Opaque(_) => Self::Unknown,
        }
    }

    pub fn of_type(ty: &Type) -> Self {
        match ty {
            Type::Bool => Self::Bool,
            Type::Number(_) => Self::Number,
            Type::Text { .. } => Self::TEXT,
            Type::List(item, _) => Self::list(Self::of_type(item)),
            Type::Record(record) if !record.name.is_empty() => Self::Message(record.clone()),
            Type::Any | Type::Record(_) => Self::Unknown,
        }
    }

    /// The values of all of `types`.
    pub fn union(types: impl IntoIterator<Item = Self>) -> Self {
        types.into_iter().fold(Self::Never, |all, one| all.or(&one))
    }

    /// The values of both.
    pub fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Never, one) | (one, Self::Never) => one.clone(),
            _ if self == other => self.clone(),
            (Self::Text(Some(some)), Self::Text(Some(more))) => {
                Self::Text(Some(&**some | &**more).filter(|all| all.len() <= MAX_WORDS).map(Arc::new))
            }
            (Self::Text(_), Self::Text(_)) => Self::TEXT,
            (Self::Bool | Self::Number, Self::Bool | Self::Number) => Self::Number,
            (Self::List(some), Self::List(more)) => Self::list(some.or(more)),
            (Self::Map(some), Self::Map(more)) => {
                let mut all = BTreeMap::clone(some);
                for (name, ty) in more.iter() {
                    let field = all.entry(name.clone()).or_default();
                    *field = field.or(ty);
                }
                Self::Map(all.into()).bounded()
            }
            _ if self.is_scalar() && other.is_scalar() => Self::Scalar,
            _ => Self::Unknown,
        }
    }

    /// Whether it is certainly a boolean, a number or a string.
    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::Text(_) | Self::Scalar)
    }

    /// Whether it is certainly a list, a map or a message.
    pub fn is_compound(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_) | Self::Message(_))
    }

    /// The strings that it can be. Empty if they are not known.
    pub fn words(&self) -> impl Iterator<Item = &str> + Clone {
        let words = if let Self::Text(words) = self { words.as_deref() } else { None };
        words.into_iter().flatten().map(|word| &**word)
    }

    /// Whether it is one of some known strings, and `test` holds for each.
    pub fn is_word(&self, test: impl Fn(&str) -> bool) -> bool {
        matches!(self, Self::Text(Some(_))) && self.words().all(test)
    }

    fn bounded(self) -> Self {
        if self.has_at_most(&mut { MAX_PARTS }) { self } else { Self::Unknown }
    }

    fn has_at_most(&self, parts: &mut usize) -> bool {
        let Some(rest) = parts.checked_sub(1) else { return false };
        *parts = rest;
        match self {
            Self::List(item) => item.has_at_most(parts),
            Self::Map(fields) => fields.values().all(|field| field.has_at_most(parts)),
            _ => true,
        }
    }
}

/// With an article, as in `a list of std_msgs/msg/String`.
impl fmt::Display for StaticType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Never | Self::Unknown => f.write_str("a value"),
            Self::Bool => f.write_str("a boolean"),
            Self::Number => f.write_str("a number"),
            Self::Text(_) => f.write_str("a string"),
            Self::Scalar => f.write_str("a number or string"),
            Self::List(item) => match &**item {
                Self::Message(record) => write!(f, "a list of {record}"),
                _ => f.write_str("a list"),
            },
            Self::Map(_) => f.write_str("a map"),
            Self::Message(record) => write!(f, "a {record}"),
        }
    }
}

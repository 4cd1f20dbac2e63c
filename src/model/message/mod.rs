//! Messages written in YAML, with `{key}` references. `docs/messages.md` describes how to write them.

mod cache;
mod compile;
mod compose;
mod placeholders;
pub(crate) mod yaml;

use anyhow::{Context, Result, ensure};

use crate::model::clock::Clock;
use crate::model::entries::{Entries, ResolveNames, Slot};
use crate::model::value::{Record, StaticType, Type, Value};
pub(crate) use cache::TemplateCache;

/// A message that was checked at load, and whose references are filled in at each use.
#[derive(Clone, Debug)]
pub struct Template {
    ty: Type,
    root: TemplatePart,
}

/// A part of a message, which produces a value of the type that it was compiled for.
#[derive(Clone, Debug)]
enum TemplatePart {
    Constant(Value),
    Reference(Slot, Type),
    /// The clock's stamp, as this type of time.
    Now(Type),
    List(Type, Vec<TemplatePart>),
    /// A message with its constant fields set, and the other fields by index.
    Record(Record, Vec<(usize, TemplatePart)>),
    /// Fields that are converted to the type together: a map with no type, or the angles of a rotation.
    Map(Type, Vec<(String, TemplatePart)>),
    /// A message whose type lacks a field that is marked with `?`: the entry that must then be unset, and the error.
    Lacking(Box<TemplatePart>, Slot, String),
}

impl Template {
    /// Reads `text`, and checks its fields and literals against `ty`, which is [`Type::Any`] if unknown.
    /// An empty string means all defaults. Print an error with `{:#}` to see the field.
    pub fn compile(text: &str, ty: &Type, names: &mut impl ResolveNames) -> Result<Self> {
        TemplateCache::default().compile(text, ty, names, &mut |_, _| {})
    }

    /// The fast path: the message, if it is a constant, or an untyped reference to a plain entry that is set.
    #[inline]
    pub(crate) fn peek<'a>(&'a self, entries: &'a impl Entries) -> Option<&'a Value> {
        match &self.root {
            TemplatePart::Constant(value) => Some(value),
            TemplatePart::Reference(slot, Type::Any) => entries.peek(*slot),
            _ => None,
        }
    }

    /// Calls `see` with each entry that it refers to, and the type that the entry is converted to.
    pub(crate) fn references(&self, see: &mut dyn FnMut(Slot, &Type)) {
        self.root.references(see);
    }

    /// The type of the message, given those of the entries.
    pub(crate) fn static_type(&self, of_entry: &dyn Fn(Slot) -> StaticType) -> StaticType {
        self.root.static_type(of_entry)
    }

    /// Whether the whole message is one entry.
    pub(crate) fn is_reference(&self) -> bool {
        matches!(self.root, TemplatePart::Reference(..))
    }

    /// The message, of the type that it was compiled for. Large values are shared with their entries.
    /// Any thread may call this. Print an error with `{:#}` to see the field.
    pub fn fill(&self, entries: &dyn Entries, clock: &dyn Clock) -> Result<Value> {
        let Some(value) = self.root.fill(entries, clock)? else { return defaults(&self.ty) };
        if matches!(self.root, TemplatePart::List(..) | TemplatePart::Map(..)) {
            value.check_size(0)?;
        }
        Ok(value)
    }
}

/// Reads YAML that has no type and no references. An empty document is the empty string.
pub fn parse_yaml(text: &str) -> Result<Value> {
    Ok(yaml::read_value(text)?.unwrap_or_else(|| "".into()))
}

fn defaults(ty: &Type) -> Result<Value> {
    ty.coerce(&Record::map(Vec::<(String, Value)>::new()).into())
}

impl TemplatePart {
    fn references(&self, see: &mut dyn FnMut(Slot, &Type)) {
        match self {
            Self::Constant(_) | Self::Now(_) => {}
            Self::Reference(slot, ty) => see(*slot, ty),
            Self::List(_, parts) => parts.iter().for_each(|part| part.references(see)),
            Self::Record(_, parts) => parts.iter().for_each(|(_, part)| part.references(see)),
            Self::Map(_, parts) => parts.iter().for_each(|(_, part)| part.references(see)),
            Self::Lacking(message, slot, _) => {
                see(*slot, &Type::Any);
                message.references(see);
            }
        }
    }

    fn static_type(&self, of_entry: &dyn Fn(Slot) -> StaticType) -> StaticType {
        match self {
            Self::Constant(value) => StaticType::of_value(value),
            Self::Reference(slot, Type::Any) => of_entry(*slot),
            Self::List(Type::Any, parts) => {
                StaticType::list(StaticType::union(parts.iter().map(|part| part.static_type(of_entry))))
            }
            Self::Map(Type::Any, parts) => {
                StaticType::map(parts.iter().map(|(name, part)| (name.as_str(), part.static_type(of_entry))))
            }
            Self::Reference(_, ty) | Self::Now(ty) | Self::List(ty, _) | Self::Map(ty, _) => {
                StaticType::of_type(ty)
            }
            Self::Record(base, _) => StaticType::Message(base.record_type().clone()),
            Self::Lacking(message, ..) => message.static_type(of_entry),
        }
    }

    /// `None` for a reference to an optional port that was omitted.
    fn fill(&self, entries: &dyn Entries, clock: &dyn Clock) -> Result<Option<Value>> {
        let field =
            |name: &str, part: &Self| part.fill(entries, clock).with_context(|| format!("field `{name}`"));
        Ok(Some(match self {
            Self::Constant(value) => value.clone(),
            Self::Reference(slot, ty) => {
                return entries.optional(*slot)?.map(|value| ty.coerce(&value)).transpose();
            }
            Self::Lacking(message, slot, error) => {
                ensure!(entries.optional(*slot)?.is_none(), "{error}");
                return message.fill(entries, clock);
            }
            Self::Now(ty) => {
                let stamp = clock.stamp();
                let fields = [("sec", stamp.as_secs().into()), ("nanosec", stamp.subsec_nanos().into())];
                ty.coerce(&Record::map(fields).into())?
            }
            Self::List(ty, items) => {
                let item = |(index, part): (usize, &Self)| {
                    let needed = |value: Option<Value>| {
                        value.context("a list item has no default; give the port a value")
                    };
                    part.fill(entries, clock).and_then(needed).with_context(|| format!("item {index}"))
                };
                ty.coerce(&items.iter().enumerate().map(item).collect::<Result<Vec<_>>>()?.into())?
            }
            Self::Record(base, parts) => {
                let (ty, mut values) = (base.record_type(), base.values().to_vec());
                for (index, part) in parts {
                    if let Some(value) = field(&ty.fields[*index].name, part)? {
                        values[*index] = value;
                    }
                }
                Record::new(ty.clone(), values).into()
            }
            Self::Map(ty, parts) => {
                let mut fields = Vec::with_capacity(parts.len());
                for (name, part) in parts {
                    fields.extend(field(name, part)?.map(|value| (name, value)));
                }
                ty.coerce(&Record::map(fields).into())?
            }
        }))
    }
}

#[cfg(test)]
mod tests;

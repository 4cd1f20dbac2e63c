//! Compiles YAML nodes to the parts of a message template, and checks them against the message type.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::TemplatePart;
use super::yaml::{YamlKey, YamlKind, YamlNode};
use crate::model::diagnostic::suggest;
use crate::model::entries::{Access, ResolveNames};
use crate::model::value::{Number, Path, Record, RecordType, Role, Type, Value};

pub(super) struct TemplateCompiler<'a> {
    /// `None` if references are not allowed.
    pub names: Option<&'a mut dyn ResolveNames>,
    /// Is told each scalar without quotes that is no number or boolean, and the type of its place.
    pub on_word: &'a mut dyn FnMut(&str, &Type),
}

impl YamlNode {
    /// This node as a value with no type: maps, lists, and scalars that keep their original text.
    pub(crate) fn to_value(&self) -> Result<Value> {
        match (TemplateCompiler { names: None, on_word: &mut |_, _| {} }).part(self, &Type::Any, None)? {
            TemplatePart::Constant(value) => Ok(value),
            _ => bail!("references cannot be used here"),
        }
    }
}

impl TemplateCompiler<'_> {
    /// `owner` is the message that `node` is a field of, whose constants it may name.
    pub fn part(&mut self, node: &YamlNode, ty: &Type, owner: Option<&RecordType>) -> Result<TemplatePart> {
        if let (Some(text), Type::Record(record)) = (node.text(), ty)
            && let Some(part) = stamped(text, record)
        {
            return Ok(part);
        }
        match (&node.kind, ty) {
            (YamlKind::Empty, _) => bail!("the value is missing; write one, or `''` for an empty string"),
            (YamlKind::Reference(key), _) => {
                ensure!(&**key != "=", "`{{=}}` has no meaning inside a message; write the entry's name");
                let names = self.names.as_mut().context("references cannot be used here")?;
                Ok(TemplatePart::Reference(names.slot(&Path::parse(key)?, Access::Read), ty.clone()))
            }
            (YamlKind::Plain(text), _) => {
                let value = plain(text, ty, owner);
                if !value.as_ref().is_ok_and(|value| value.as_str().is_none()) {
                    (self.on_word)(text, ty);
                }
                value.map(TemplatePart::Constant)
            }
            (YamlKind::Quoted(text), _) => ty.coerce(&Value::Text(text.clone())).map(TemplatePart::Constant),
            (YamlKind::List(items), Type::Any) => self.list(items, ty, ty, owner),
            (YamlKind::List(items), Type::List(item, length)) => {
                length.check(items.len())?;
                self.list(items, ty, item, owner)
            }
            (YamlKind::Map(fields), Type::Any) => self.map(fields, ty, ty),
            (YamlKind::Map(fields), Type::Record(record)) => {
                if record.is_angles(fields.iter().map(|(key, _)| &*key.name)) {
                    self.map(fields, ty, &Type::Number(Number::F64))
                } else {
                    self.record(fields, record)
                }
            }
            (YamlKind::List(_), _) => bail!("expected a {ty}, found a list"),
            (YamlKind::Map(_), _) => bail!("expected a {ty}, found a map"),
        }
    }

    fn list(
        &mut self,
        items: &[YamlNode],
        ty: &Type,
        item: &Type,
        owner: Option<&RecordType>,
    ) -> Result<TemplatePart> {
        let part = |(index, node)| self.part(node, item, owner).with_context(|| format!("item {index}"));
        let parts = items.iter().enumerate().map(part).collect::<Result<Vec<_>>>()?;
        match parts.iter().map(constant).collect::<Option<Vec<_>>>() {
            Some(values) => ty.coerce(&values.into()).map(TemplatePart::Constant),
            None => Ok(TemplatePart::List(ty.clone(), parts)),
        }
    }

    fn field(
        &mut self,
        key: &YamlKey,
        node: &YamlNode,
        ty: &Type,
        owner: Option<&RecordType>,
    ) -> Result<TemplatePart> {
        self.part(node, ty, owner).with_context(|| format!("field `{}`", key.name))
    }

    fn map(&mut self, fields: &[(YamlKey, YamlNode)], ty: &Type, each: &Type) -> Result<TemplatePart> {
        let part = |(key, node): &(YamlKey, YamlNode)| {
            Ok((
                optional_name(key, node).unwrap_or(&key.name).to_string(),
                self.field(key, node, each, None)?,
            ))
        };
        let parts = fields.iter().map(part).collect::<Result<Vec<_>>>()?;
        // With zero for each reference, so that the names are checked now.
        let sample = parts.iter().map(|(name, part)| (name, constant(part).unwrap_or(Value::Int(0))));
        let value = ty.coerce(&Record::map(sample).into())?;
        let fixed = parts.iter().all(|(_, part)| matches!(part, TemplatePart::Constant(_)));
        Ok(if fixed { TemplatePart::Constant(value) } else { TemplatePart::Map(ty.clone(), parts) })
    }

    fn record(&mut self, fields: &[(YamlKey, YamlNode)], ty: &Arc<RecordType>) -> Result<TemplatePart> {
        let mut values = ty.defaults().values().to_vec();
        let (mut parts, mut lacking) = (Vec::new(), Vec::new());
        for (key, node) in fields {
            let optional = optional_name(key, node);
            let name = optional.unwrap_or(&key.name);
            let Some(index) = ty.position(name) else {
                match optional.map(|_| self.field(key, node, &Type::Any, None)).transpose()? {
                    Some(TemplatePart::Reference(slot, _)) => {
                        lacking.push((slot, ty.no_field(name).to_string()))
                    }
                    _ => return Err(ty.no_field(name)),
                }
                continue;
            };
            match self.field(key, node, &ty.fields[index].ty, Some(ty))? {
                TemplatePart::Constant(value) => values[index] = value,
                part => parts.push((index, part)),
            }
        }
        let base = Record::new(ty.clone(), values);
        let message = if parts.is_empty() {
            TemplatePart::Constant(base.into())
        } else {
            TemplatePart::Record(base, parts)
        };
        Ok(lacking
            .into_iter()
            .fold(message, |message, (slot, error)| TemplatePart::Lacking(message.into(), slot, error)))
    }
}

/// The name of a field that is written as `name?: {key}`, which its message need not have.
fn optional_name<'a>(key: &'a YamlKey, value: &YamlNode) -> Option<&'a str> {
    key.name.strip_suffix('?').filter(|_| matches!(value.kind, YamlKind::Reference(_)))
}

fn constant(part: &TemplatePart) -> Option<Value> {
    match part {
        TemplatePart::Constant(value) => Some(value.clone()),
        _ => None,
    }
}

/// The part for `now` as a time, or for `auto` as a header.
fn stamped(text: &str, ty: &Arc<RecordType>) -> Option<TemplatePart> {
    match (text, ty.role) {
        ("now", Role::Time) => Some(TemplatePart::Now(Type::Record(ty.clone()))),
        ("auto", Role::Header) => {
            let index = ty.position("stamp")?;
            Some(TemplatePart::Record(
                ty.defaults(),
                vec![(index, TemplatePart::Now(ty.fields[index].ty.clone()))],
            ))
        }
        _ => None,
    }
}

/// A scalar without quotes, as a value of `ty`.
fn plain(text: &str, ty: &Type, owner: Option<&RecordType>) -> Result<Value> {
    if let (Type::Number(_), Some(value)) = (ty, owner.and_then(|owner| owner.constant(text))) {
        return ty.coerce(value);
    }
    let value = match (ty, text) {
        (Type::Text { .. }, "null" | "Null" | "NULL" | "~") => {
            bail!("a string cannot be null; write `''` for an empty one, or `'{text}'` for these characters")
        }
        (Type::Text { .. }, _) => text.into(),
        (Type::Bool, "yes" | "Yes" | "YES" | "on" | "On" | "ON") => true.into(),
        (Type::Bool, "no" | "No" | "NO" | "off" | "Off" | "OFF") => false.into(),
        (Type::Record(_), _) if text.contains(':') => bail!(super::yaml::missing_space(text)),
        _ => special_number(text).map_or_else(|| Value::from_literal(text), |number| number.spelled(text)),
    };
    ty.coerce(&value).map_err(|error| {
        let constants = owner.iter().flat_map(|owner| &owner.constants).map(|(name, _)| name.as_str());
        match suggest(text, constants) {
            Some(hint) => anyhow::anyhow!("{error:#}; {hint}"),
            None => error,
        }
    })
}

/// The numbers that YAML has and Rust does not parse.
fn special_number(text: &str) -> Option<Value> {
    let radix = |prefix, radix| u64::from_str_radix(text.strip_prefix(prefix)?, radix).ok().map(Value::from);
    match text {
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Some(f64::INFINITY.into()),
        "-.inf" | "-.Inf" | "-.INF" => Some(f64::NEG_INFINITY.into()),
        ".nan" | ".NaN" | ".NAN" => Some(f64::NAN.into()),
        _ => radix("0x", 16).or_else(|| radix("0o", 8)).or_else(|| radix("0b", 2)),
    }
}

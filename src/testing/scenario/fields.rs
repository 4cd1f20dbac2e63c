//! Reading the maps, lists and scalars of a scenario, with errors that name the place.

use std::time::Duration;

use anyhow::Result;

use crate::model::diagnostic::did_you_mean;
use crate::model::message::yaml::{YamlKey, YamlKind, YamlNode};
use crate::model::value::Value;

/// The longest time that a scenario may name.
const MAX_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// A map whose keys are all known.
pub(super) struct Fields<'a>(&'a [(YamlKey, YamlNode)]);

impl<'a> Fields<'a> {
    /// Reads `node` as `what`, which has keys from the lists `known`.
    pub fn new(node: &'a YamlNode, what: &str, known: &[&[&str]]) -> Result<Self> {
        let (fields, known) = (pairs(node)?, known.concat());
        if let Some((key, _)) = fields.iter().find(|(key, _)| !known.contains(&&*key.name)) {
            let help = did_you_mean(&key.name, known.iter().copied());
            let help = help.unwrap_or_else(|| format!("the allowed keys are {}", known.join(", ")));
            return Err(key.at.error(format!("{what} has no `{}`; {help}", key.name)));
        }
        Ok(Self(fields))
    }

    pub fn node(&self, name: &str) -> Option<&'a YamlNode> {
        self.0.iter().find(|(key, _)| &*key.name == name).map(|(_, node)| node)
    }

    /// A field, as `read` reads it.
    pub fn get<T>(&self, name: &str, read: impl FnOnce(&'a YamlNode) -> Result<T>) -> Result<Option<T>> {
        self.node(name).map(read).transpose()
    }

    /// A field that is a list, or one item. With nothing after its name, it is an empty list.
    pub fn list<T>(&self, name: &str, read: impl FnMut(&'a YamlNode) -> Result<T>) -> Result<Option<Vec<T>>> {
        self.get(name, |node| match &node.kind {
            YamlKind::Empty => Ok(Vec::new()),
            YamlKind::List(items) => items.iter().map(read).collect(),
            _ => std::iter::once(node).map(read).collect(),
        })
    }

    /// A field that is a map with keys of the user's choice. Left out, it is empty.
    pub fn map<T>(&self, name: &str, read: impl Fn(&YamlNode) -> Result<T>) -> Result<Vec<(String, T)>> {
        let all = self.get(name, pairs)?.unwrap_or_default();
        all.iter().map(|(key, node)| Ok((key.name.to_string(), read(node)?))).collect()
    }
}

pub(super) fn pairs(node: &YamlNode) -> Result<&[(YamlKey, YamlNode)]> {
    match &node.kind {
        YamlKind::Map(fields) => Ok(fields),
        YamlKind::Empty => Ok(&[]),
        _ => Err(node.at.error("expected a map, written as `name: value`")),
    }
}

pub(super) fn text(node: &YamlNode) -> Result<String> {
    node.text().map(String::from).ok_or_else(|| node.at.error("expected a string"))
}

pub(super) fn value(node: &YamlNode) -> Result<Value> {
    node.to_value().map_err(|error| node.at.error(format!("{error:#}")))
}

pub(super) fn map(node: &YamlNode) -> Result<Value> {
    pairs(node).and_then(|_| value(node))
}

pub(super) fn flag(node: &YamlNode) -> Result<bool> {
    one_of(node, &[true, false], |flag| if flag { "true" } else { "false" })
}

/// A value, or `None` for YAML's null.
pub(super) fn value_or_null(node: &YamlNode) -> Result<Option<Value>> {
    (!node.is_null()).then(|| value(node)).transpose()
}

pub(super) fn time(node: &YamlNode) -> Result<Duration> {
    let text = text(node)?;
    match humantime::parse_duration(&text) {
        Ok(time) if time <= MAX_TIME => Ok(time),
        Ok(_) => Err(node.at.error(format!("`{text}` is more than 30 days, which is the limit"))),
        Err(_) => Err(node.at.error(format!("`{text}` is not a time; write it as 250ms, 1.5s or 1h 30min"))),
    }
}

/// The choice that `node` names, ignoring case.
pub(super) fn one_of<T: Clone>(node: &YamlNode, choices: &[T], name: fn(T) -> &'static str) -> Result<T> {
    let text = text(node)?;
    choices.iter().find(|choice| name(T::clone(choice)).eq_ignore_ascii_case(&text)).cloned().ok_or_else(
        || {
            let names: Vec<_> = choices.iter().cloned().map(name).collect();
            node.at.error(format!("`{text}` is not one of {}", names.join(", ")))
        },
    )
}

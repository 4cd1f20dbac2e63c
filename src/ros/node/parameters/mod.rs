//! The values of the node's parameters. To add a parameter, see `declarations.rs`.
//!
//! They are kept here and not in rclrs, whose parameters cannot be added under a prefix, as
//! `blackboard.<key>` needs, nor be matched by wildcards, nor publish events.

mod convert;
mod declarations;
mod services;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

pub(super) use convert::{from_message, size_of_parameters, to_message};
pub(super) use declarations::{has_wrong_shape, hint, meant_by};
pub(super) use services::{SERVICES, declared_in_rclrs, serve, set_atomically_reply};

use super::overrides::Overrides;
use crate::engine::blackboard::Blackboard;
use crate::model::value::Value;
use declarations::PARAMETERS;

/// The prefix of the parameters that are initial blackboard entries of each run.
pub(super) const BLACKBOARD_PREFIX: &str = "blackboard.";

type Values = BTreeMap<String, Value>;

/// Every value has been checked. The getters panic on a name that is not declared.
pub(super) struct Parameters(Mutex<Values>);

impl Parameters {
    /// The defaults, and over them the `overrides` that are the node's own. Fails on an invalid one.
    pub fn new(overrides: &Overrides) -> Result<Self> {
        let mut values: Values =
            PARAMETERS.iter().map(|spec| (spec.name.into(), spec.kind.default())).collect();
        for (name, value) in overrides.values().filter(|(name, _)| is_own(name)) {
            assign(&mut values, name, Some(value))
                .with_context(|| format!("in {}", overrides.source(name)))?;
        }
        let parameters = Self(Mutex::new(values));
        for endpoint in parameters.strings("endpoints") {
            let prefix = format!("{endpoint}.");
            let settings = overrides.values().filter(|(name, _)| name.starts_with(&prefix));
            parameters.0.lock().extend(settings.map(|(name, value)| (name.into(), value.clone())));
        }
        Ok(parameters)
    }

    /// The value of any parameter that is set.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.0.lock().get(name).cloned()
    }

    pub fn boolean(&self, name: &str) -> bool {
        self.0.lock()[name] == true.into()
    }

    pub fn number(&self, name: &str) -> f64 {
        self.0.lock()[name].as_f64().unwrap_or_default()
    }

    /// A number of milliseconds.
    pub fn duration(&self, name: &str) -> Duration {
        Duration::from_secs_f64(self.number(name) / 1e3)
    }

    pub fn string(&self, name: &str) -> String {
        self.0.lock()[name].to_string()
    }

    /// A list of strings or one string, without the empty ones: a parameter file cannot hold an empty list.
    pub fn strings(&self, name: &str) -> Vec<String> {
        let value = self.0.lock()[name].clone();
        let items = value.items().map_or_else(|| vec![value.clone()], Iterator::collect);
        items.iter().map(Value::to_string).filter(|text| !text.is_empty()).collect()
    }

    /// The parameters under a prefix, without it.
    pub fn under(&self, prefix: &str) -> Vec<(String, Value)> {
        under(&self.0.lock(), prefix)
    }

    /// The initial entries of each run, by key.
    pub fn entries(&self) -> Vec<(String, Value)> {
        self.under(BLACKBOARD_PREFIX)
    }

    /// Makes all of the changes or none. `None` removes an entry.
    fn set(&self, changes: &[(String, Option<Value>)]) -> Result<()> {
        let mut values = self.0.lock();
        let mut changed = values.clone();
        for (name, value) in changes {
            match values.get(name).filter(|_| is_read_only(name)) {
                Some(old) => {
                    ensure!(value.as_ref() == Some(old), "`{name}` is read-only; set it when the node starts")
                }
                None => assign(&mut changed, name, value.as_ref())?,
            }
        }
        *values = changed;
        Ok(())
    }
}

/// Whether the name is a declared parameter or a `blackboard.` entry.
pub(super) fn is_own(name: &str) -> bool {
    name.starts_with(BLACKBOARD_PREFIX) || declarations::lookup(name).is_some()
}

fn is_read_only(name: &str) -> bool {
    !name.starts_with(BLACKBOARD_PREFIX) && declarations::lookup(name).is_none_or(|spec| spec.read_only)
}

fn under(values: &Values, prefix: &str) -> Vec<(String, Value)> {
    values
        .iter()
        .filter_map(|(name, value)| Some((name.strip_prefix(prefix)?.into(), value.clone())))
        .collect()
}

/// Checks and makes one change. After an error, `values` must be thrown away.
fn assign(values: &mut Values, name: &str, value: Option<&Value>) -> Result<()> {
    if !name.starts_with(BLACKBOARD_PREFIX) {
        let kind = declarations::find(name)?.kind;
        kind.check(
            name,
            value.with_context(|| format!("`{name}` cannot be unset; give {}", kind.constraint()))?,
        )?;
    }
    match value {
        Some(value) => values.insert(name.into(), value.clone()),
        None => values.remove(name),
    };
    let mut trial = Blackboard::default();
    let set = |(key, value): (String, Value)| trial.set(&key, value);
    under(values, BLACKBOARD_PREFIX).into_iter().try_for_each(set).with_context(|| format!("`{name}`"))
}

//! The values of the node's parameters. To add a parameter, see `declarations.rs`.
//!
//! They are kept here and not in rclrs, whose parameters cannot be added under a prefix, as
//! `blackboard.<key>` needs, nor be matched by wildcards, nor publish events.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::declarations::{self, Mutability, PARAMETERS};
use super::overrides::Overrides;
use crate::comms::CommsTimeouts;
use crate::engine::blackboard::Blackboard;
use crate::engine::blackboard::persistent_key;
use crate::engine::check::REQUEST;
use crate::engine::runner::{BusyPolicy, Settings};
use crate::model::value::Value;

/// The prefix of the parameters that are initial blackboard entries of each run.
pub(crate) const BLACKBOARD_PREFIX: &str = "blackboard.";

/// The names of the standard parameter services. An endpoint cannot use them.
pub(crate) const SERVICES: [&str; 6] = [
    "~/get_parameters",
    "~/get_parameter_types",
    "~/describe_parameters",
    "~/list_parameters",
    "~/set_parameters",
    "~/set_parameters_atomically",
];

/// The values of `busy_policy` for the node and for `~/execute`, and for an endpoint.
pub(crate) const NODE_POLICIES: &[&str] = &["reject", "preempt", "queue"];
pub(crate) const ENDPOINT_POLICIES: &[&str] = &["reject", "preempt", "queue", "update"];

type Values = BTreeMap<String, Value>;

/// Every value has been checked. The getters panic on a name that is not declared.
pub(crate) struct Parameters {
    values: Mutex<Values>,
    is_unconfigured: AtomicBool,
}

impl Parameters {
    /// The defaults, and over them the `overrides` that are the node's own. Fails on an invalid one.
    pub fn new(overrides: &Overrides) -> Result<Self> {
        let mut values: Values =
            PARAMETERS.iter().map(|spec| (spec.name.into(), spec.kind.default())).collect();
        for (name, value) in overrides.values().filter(|(name, _)| is_own(name)) {
            assign(&mut values, name, Some(value), &[])
                .with_context(|| format!("in {}", overrides.source(name)))?;
        }
        let parameters = Self { values: Mutex::new(values), is_unconfigured: false.into() };
        for endpoint in parameters.strings("endpoints") {
            let prefix = format!("{endpoint}.");
            let settings = overrides.values().filter(|(name, _)| name.starts_with(&prefix));
            parameters.values.lock().extend(settings.map(|(name, value)| (name.into(), value.clone())));
        }
        Ok(parameters)
    }

    /// The value of any parameter that is set.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.values.lock().get(name).cloned()
    }

    /// The names of the parameters that are set.
    pub fn names(&self) -> Vec<String> {
        self.values.lock().keys().cloned().collect()
    }

    pub fn boolean(&self, name: &str) -> bool {
        self.values.lock()[name] == true.into()
    }

    pub fn number(&self, name: &str) -> f64 {
        self.values.lock()[name].as_f64().unwrap_or_default()
    }

    /// A number of milliseconds.
    pub fn duration(&self, name: &str) -> Duration {
        Duration::from_secs_f64(self.number(name) / 1e3)
    }

    pub fn string(&self, name: &str) -> String {
        self.values.lock()[name].to_string()
    }

    /// A list of strings or one string, without the empty ones: a parameter file cannot hold an empty list.
    pub fn strings(&self, name: &str) -> Vec<String> {
        strings(&self.values.lock()[name])
    }

    /// A list of paths. A relative one is relative to the working folder.
    pub fn paths(&self, name: &str) -> Vec<String> {
        self.strings(name).iter().map(|path| with_home(path)).collect()
    }

    /// The parameters under a prefix, without it.
    pub fn under(&self, prefix: &str) -> Vec<(String, Value)> {
        under(&self.values.lock(), prefix)
    }

    /// The `blackboard.` entries, by key. They are set after those of `blackboard_files`.
    pub fn entries(&self) -> Vec<(String, Value)> {
        self.under(BLACKBOARD_PREFIX)
    }

    pub fn runner_settings(&self) -> Settings {
        Settings {
            tick_period: self.duration("tick_period_ms"),
            tick_on_event: self.boolean("tick_on_event"),
            halt_timeout: self.duration("halt_timeout_ms"),
            cancel_timeout: self.duration("cancel_timeout_ms"),
            cleanup_timeout: self.duration("cleanup_timeout_ms"),
            max_queued: self.number("max_queued") as usize,
        }
    }

    /// The keys of `persistent_entries`, each with its `$`, which may be left out there.
    pub fn persistent_entries(&self) -> Result<Vec<String>> {
        let keys = self.strings("persistent_entries");
        keys.iter().map(|key| persistent_key(key).context("the parameter `persistent_entries`")).collect()
    }

    /// The node's own `busy_policy`.
    pub fn policy(&self) -> BusyPolicy {
        busy_policy(&self.string("busy_policy"), NODE_POLICIES).unwrap_or_default()
    }

    pub fn timeouts(&self) -> CommsTimeouts {
        CommsTimeouts {
            server: self.duration("server_timeout_ms"),
            cancel: self.duration("cancel_timeout_ms"),
        }
    }

    /// Where to serve Groot2, if at all.
    pub fn groot2_address(&self) -> Result<Option<SocketAddr>> {
        let (address, port) = (self.string("groot2_address"), self.number("groot2_port") as u16);
        if port == 0 {
            return Ok(None);
        }
        let ip: IpAddr = address.parse().ok().with_context(|| {
            format!("`groot2_address` must be an IP address such as 127.0.0.1, not {address:?}")
        })?;
        Ok(Some(SocketAddr::new(ip, port)))
    }

    /// Whether those that are read at load can be set. That is so only on a managed node with no trees.
    pub fn is_unconfigured(&self) -> bool {
        self.is_unconfigured.load(Ordering::SeqCst)
    }

    pub fn set_unconfigured(&self, is_unconfigured: bool) {
        self.is_unconfigured.store(is_unconfigured, Ordering::SeqCst);
    }

    /// Whether `name` is set, and can never change.
    pub fn is_read_only(&self, name: &str) -> bool {
        mutability(&self.values.lock(), name) == Some(Mutability::ReadOnly)
    }

    /// Makes all of the changes or none. `None` removes an entry. Entries must fit over `file_entries`.
    pub fn set(&self, changes: &[(String, Option<Value>)], file_entries: &[(String, Value)]) -> Result<()> {
        let mut values = self.values.lock();
        let mut changed = values.clone();
        for (name, value) in changes {
            let is_same = values.get(name) == value.as_ref();
            match mutability(&changed, name) {
                Some(Mutability::ReadOnly) => {
                    ensure!(is_same, "`{name}` is read-only; set it when the node starts")
                }
                Some(Mutability::AtLoad) if !self.is_unconfigured() => {
                    ensure!(is_same, "`{name}` is read by `configure`; set it while the node is unconfigured")
                }
                // An endpoint's settings are checked together, when they are read.
                Some(Mutability::AtLoad) if !is_own(name) => store(&mut changed, name, value.as_ref()),
                _ => assign(&mut changed, name, value.as_ref(), file_entries)?,
            }
        }
        *values = changed;
        Ok(())
    }
}

/// The policy with this name, which must be one of `allowed`.
pub(crate) fn busy_policy(name: &str, allowed: &[&str]) -> Result<BusyPolicy> {
    ensure!(allowed.contains(&name), "it must be one of {}, not {name:?}", allowed.join(", "));
    Ok(BusyPolicy::BY_NAME
        .into_iter()
        .find(|it| it.name() == name)
        .unwrap_or(BusyPolicy::Update(REQUEST.into())))
}

/// Whether the name is a declared parameter or a `blackboard.` entry.
pub(crate) fn is_own(name: &str) -> bool {
    name.starts_with(BLACKBOARD_PREFIX) || declarations::lookup(name).is_some()
}

/// `None` for a name that is unknown. Any other than the node's own is the setting of an endpoint.
fn mutability(values: &Values, name: &str) -> Option<Mutability> {
    let is_managed = values["lifecycle"] == true.into();
    let is_under = |endpoint: &String| name.strip_prefix(endpoint).is_some_and(|rest| rest.starts_with('.'));
    let mutability = match declarations::lookup(name) {
        Some(spec) => spec.mutability,
        None if name.starts_with(BLACKBOARD_PREFIX) => Mutability::Dynamic,
        None if values.contains_key(name) => Mutability::AtLoad,
        None if is_managed && strings(&values["endpoints"]).iter().any(is_under) => Mutability::AtLoad,
        None => return None,
    };
    Some(if mutability == Mutability::AtLoad && !is_managed { Mutability::ReadOnly } else { mutability })
}

fn strings(value: &Value) -> Vec<String> {
    let items = value.items().map_or_else(|| vec![value.clone()], Iterator::collect);
    items.iter().map(Value::to_string).filter(|text| !text.is_empty()).collect()
}

fn store(values: &mut Values, name: &str, value: Option<&Value>) {
    match value {
        Some(value) => values.insert(name.into(), value.clone()),
        None => values.remove(name),
    };
}

fn under(values: &Values, prefix: &str) -> Vec<(String, Value)> {
    values
        .iter()
        .filter_map(|(name, value)| Some((name.strip_prefix(prefix)?.into(), value.clone())))
        .collect()
}

/// Checks and makes one change. After an error, `values` must be thrown away.
fn assign(
    values: &mut Values,
    name: &str,
    value: Option<&Value>,
    file_entries: &[(String, Value)],
) -> Result<()> {
    if !name.starts_with(BLACKBOARD_PREFIX) {
        let kind = declarations::find(name)?.kind;
        kind.check(
            name,
            value.with_context(|| format!("`{name}` cannot be unset; give {}", kind.constraint()))?,
        )?;
    }
    store(values, name, value);
    let entries = [file_entries, &under(values, BLACKBOARD_PREFIX)].concat();
    Blackboard::with_entries(&entries).map(drop).with_context(|| format!("`{name}`"))
}

/// `path`, with the home folder in place of a leading `~/`. No shell does that in a file or after `:=`.
pub(crate) fn with_home(path: &str) -> String {
    let full = path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    full.map_or_else(|| path.into(), |full| full.display().to_string())
}

//! Declares each parameter of the node: its name, type, default and description.
//!
//! To add a parameter, add it to [`PARAMETERS`] and to `docs/node.md`. If it can change while the node
//! runs, apply it in `TreeServer::configure`.

use anyhow::{Context, Result, ensure};

use super::parameters::{BLACKBOARD_PREFIX, NODE_POLICIES};
use crate::model::diagnostic::closest;
use crate::model::value::Value;

/// A parameter's type and default.
#[derive(Clone, Copy)]
pub(crate) enum ParameterKind {
    Bool(bool),
    /// An integer or a double: the default, the minimum and the maximum.
    Number(i64, f64, f64),
    String(&'static str),
    /// One of these strings. The first is the default.
    Choice(&'static [&'static str]),
    /// An integer: the default, the minimum and the maximum.
    Integer(i64, i64, i64),
    /// A list of strings, or one string.
    StringList(&'static [&'static str]),
}

/// When a parameter can be set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mutability {
    Dynamic,
    AtLoad,
    ReadOnly,
}

pub(crate) struct ParameterSpec {
    pub name: &'static str,
    pub kind: ParameterKind,
    pub mutability: Mutability,
    pub description: &'static str,
}

/// A parameter whose change applies at once.
const fn dynamic(name: &'static str, kind: ParameterKind, description: &'static str) -> ParameterSpec {
    ParameterSpec { name, kind, mutability: Mutability::Dynamic, description }
}

/// A parameter that is read when the trees are loaded. Only a managed node that is unconfigured lets it change.
const fn at_load(name: &'static str, kind: ParameterKind, description: &'static str) -> ParameterSpec {
    ParameterSpec { name, kind, mutability: Mutability::AtLoad, description }
}

/// A parameter that is read when the node starts.
const fn read_only(name: &'static str, kind: ParameterKind, description: &'static str) -> ParameterSpec {
    ParameterSpec { name, kind, mutability: Mutability::ReadOnly, description }
}

/// Milliseconds, up to a day.
const fn timeout(default: i64) -> ParameterKind {
    ParameterKind::Number(default, 1.0, 86_400_000.0)
}

pub(crate) const PARAMETERS: &[ParameterSpec] = &[
    at_load(
        "tree_paths",
        ParameterKind::StringList(&["package://bt_executor/trees/examples"]),
        "Files, folders or package://name/path to load trees from",
    ),
    at_load(
        "blackboard_files",
        ParameterKind::StringList(&[]),
        "YAML files of initial blackboard entries; a later one wins",
    ),
    dynamic(
        "tree",
        ParameterKind::String(""),
        "The tree that ~/start and ~/run run; empty means the main tree",
    ),
    dynamic("tick_period_ms", ParameterKind::Number(10, 0.1, 60_000.0), "The time between ticks"),
    dynamic("tick_on_event", ParameterKind::Bool(true), "Also tick as soon as a threaded leaf ends"),
    at_load("autostart", ParameterKind::Bool(false), "Start `tree` at launch, or on `activate`"),
    dynamic(
        "busy_policy",
        ParameterKind::Choice(NODE_POLICIES),
        "What a request does while another run holds its resources",
    ),
    dynamic(
        "max_queued",
        ParameterKind::Integer(10_000, 0, 1_000_000),
        "The most requests that may wait for resources",
    ),
    at_load(
        "background_trees",
        ParameterKind::StringList(&[]),
        "The trees that start with the node, and are restarted when they end",
    ),
    dynamic("halt_timeout_ms", timeout(250), "The longest wait for a halted leaf's thread"),
    dynamic("cancel_timeout_ms", timeout(2000), "The longest wait for a cancelled goal to end"),
    dynamic("cleanup_timeout_ms", timeout(5000), "The longest run of a cleanup tree"),
    dynamic(
        "server_timeout_ms",
        timeout(10_000),
        "The longest wait for a server, a reply or a goal's acceptance",
    ),
    at_load(
        "endpoints",
        ParameterKind::StringList(&[]),
        "The trees that are served as a service or an action",
    ),
    read_only(
        "record_dir",
        ParameterKind::String(""),
        "The folder to record each run to; empty means no recording",
    ),
    read_only(
        "record_max_mb",
        ParameterKind::Number(1000, 1.0, 1e9),
        "The most megabytes of recordings; the oldest are deleted",
    ),
    read_only(
        "groot2_port",
        ParameterKind::Integer(0, 0, 65_535),
        "The port to serve Groot2 on, usually 1667; 0 means none",
    ),
    read_only("groot2_address", ParameterKind::String("127.0.0.1"), "The IP address to serve Groot2 on"),
    read_only(
        "behavior_tree_log",
        ParameterKind::Bool(false),
        "Publish the transitions of runs on behavior_tree_log, as Nav2's bt_navigator does",
    ),
    read_only(
        "state_dir",
        ParameterKind::String(""),
        "The folder for what survives a restart; empty means one under ROS_HOME",
    ),
    at_load("persistent_entries", ParameterKind::StringList(&[]), "The $ entries that survive a restart"),
    at_load(
        "resume_after_restart",
        ParameterKind::Bool(false),
        "Resume the durable runs that a restart brings back, with no ~/resume",
    ),
    read_only(
        "watchdog",
        ParameterKind::Bool(true),
        "Have a second process cancel the goals if the node dies",
    ),
    read_only("lifecycle", ParameterKind::Bool(false), "Be a managed node, which starts unconfigured"),
    read_only("use_sim_time", ParameterKind::Bool(false), "Use /clock for ticks and timers"),
];

impl ParameterKind {
    pub fn default(self) -> Value {
        match self {
            Self::Bool(flag) => flag.into(),
            Self::Number(number, ..) | Self::Integer(number, ..) => number.into(),
            Self::String(text) => text.into(),
            Self::Choice(choices) => choices[0].into(),
            Self::StringList(texts) => texts.iter().map(|text| Value::from(*text)).collect::<Vec<_>>().into(),
        }
    }

    /// Describes the allowed values.
    pub fn constraint(self) -> String {
        match self {
            Self::Bool(_) => "true or false".into(),
            Self::Number(_, min, max) => format!("a number from {min} to {max}"),
            Self::Integer(_, min, max) => format!("an integer from {min} to {max}"),
            Self::String(_) => "a string".into(),
            Self::Choice(choices) => format!("one of {}", choices.join(", ")),
            Self::StringList(_) => "a string or a list of strings".into(),
        }
    }

    pub fn check(self, name: &str, value: &Value) -> Result<()> {
        let fits = match (self, value) {
            (Self::Bool(_), Value::Bool(_)) | (Self::String(_) | Self::StringList(_), Value::Text(_)) => true,
            (Self::Number(_, min, max), Value::Int(_) | Value::Float(_)) => {
                value.as_f64().is_some_and(|number| (min..=max).contains(&number))
            }
            (Self::Integer(_, min, max), Value::Int(_) | Value::Float(_)) => {
                value.as_f64().is_some_and(|it| it.fract() == 0.0 && (min..=max).contains(&(it as i64)))
            }
            (Self::Choice(choices), Value::Text(choice)) => choices.contains(&&**choice),
            (Self::StringList(_), Value::List(items)) => items.iter().all(|item| item.as_str().is_some()),
            _ => false,
        };
        ensure!(fits, "`{name}` must be {}, not {}", self.constraint(), value.describe());
        Ok(())
    }
}

pub(crate) fn lookup(name: &str) -> Option<&'static ParameterSpec> {
    PARAMETERS.iter().find(|spec| spec.name == name)
}

pub(crate) fn find(name: &str) -> Result<&'static ParameterSpec> {
    lookup(name).with_context(|| format!("there is no parameter `{name}`; {}", hint(name)))
}

/// The parameter that an unknown name is most likely a typo of.
pub(crate) fn meant_by(name: &str) -> Option<String> {
    match name.split_once('.') {
        Some((group, key)) => closest(group, ["blackboard"]).map(|_| format!("{BLACKBOARD_PREFIX}{key}")),
        None => closest(name, PARAMETERS.iter().map(|spec| spec.name)).map(Into::into),
    }
}

/// Whether an unknown name comes from a map in place of a parameter's value, or the other way round.
pub(crate) fn has_wrong_shape(name: &str) -> bool {
    name == "blackboard" || name.split_once('.').is_some_and(|(group, _)| lookup(group).is_some())
}

/// What to write in place of an unknown name.
pub(crate) fn hint(name: &str) -> String {
    match (name.split_once('.').and_then(|(group, _)| lookup(group)), meant_by(name)) {
        (Some(spec), _) => format!("`{}` must be {}, not a map", spec.name, spec.kind.constraint()),
        (None, Some(meant)) => format!("did you mean `{meant}`?"),
        _ if name == "blackboard" => "give each entry a key, as in `blackboard.speed`".into(),
        _ => format!("for an entry of the blackboard, write `{BLACKBOARD_PREFIX}{name}`"),
    }
}

//! Each parameter of the node: its name, what it takes, its default and its meaning.

use anyhow::{Result, bail, ensure};

use crate::model::value::Value;

/// What a parameter takes, and its default.
#[derive(Clone, Copy)]
pub(super) enum ParameterKind {
    Flag(bool),
    /// An integer or a double within the bounds, which come after the default.
    Number(i64, f64, f64),
    Text(&'static str),
    /// One of these words, by default the first.
    Choice(&'static [&'static str]),
    /// A list of strings, or one string.
    Texts(&'static [&'static str]),
}

pub(super) struct ParameterSpec {
    pub name: &'static str,
    pub kind: ParameterKind,
    pub read_only: bool,
    pub meaning: &'static str,
}

/// A parameter whose change applies at once.
const fn live(name: &'static str, kind: ParameterKind, meaning: &'static str) -> ParameterSpec {
    ParameterSpec { name, kind, read_only: false, meaning }
}

/// A parameter that is read when the node starts.
const fn fixed(name: &'static str, kind: ParameterKind, meaning: &'static str) -> ParameterSpec {
    ParameterSpec { name, kind, read_only: true, meaning }
}

/// Milliseconds, up to a day.
const fn timeout(default: i64) -> ParameterKind {
    ParameterKind::Number(default, 1.0, 86_400_000.0)
}

pub(super) const TABLE: &[ParameterSpec] = &[
    fixed(
        "tree_paths",
        ParameterKind::Texts(&["package://bt_executor/trees/examples"]),
        "Files, folders or package://name/path to load trees from",
    ),
    live("tree", ParameterKind::Text(""), "The tree that ~/start and ~/run run; empty means the main tree"),
    live("tick_period_ms", ParameterKind::Number(10, 0.1, 60_000.0), "The time between ticks"),
    live("tick_on_event", ParameterKind::Flag(true), "Also tick as soon as a threaded leaf ends"),
    fixed("autostart", ParameterKind::Flag(false), "Start `tree` at launch"),
    live(
        "busy_policy",
        ParameterKind::Choice(&["reject", "preempt"]),
        "What a start does while a tree is running",
    ),
    live("halt_timeout_ms", timeout(250), "The longest wait for a halted leaf's thread"),
    live("cancel_timeout_ms", timeout(2000), "The longest wait for a cancelled goal to end"),
    live("cleanup_timeout_ms", timeout(5000), "The longest run of a cleanup tree"),
    live(
        "server_timeout_ms",
        timeout(10_000),
        "The longest wait for a server, a reply or a goal's acceptance",
    ),
    fixed("endpoints", ParameterKind::Texts(&[]), "The trees that are served as a service or an action"),
    fixed(
        "record_dir",
        ParameterKind::Text(""),
        "The folder to record each run to; empty means no recording",
    ),
    fixed(
        "record_max_mb",
        ParameterKind::Number(1000, 1.0, 1e9),
        "The most megabytes of recordings; the oldest are deleted",
    ),
    fixed(
        "groot2_port",
        ParameterKind::Number(0, 0.0, 65_535.0),
        "The port to serve Groot2 on, usually 1667; 0 means none",
    ),
    fixed("groot2_address", ParameterKind::Text("127.0.0.1"), "The IP address to serve Groot2 on"),
    fixed("use_sim_time", ParameterKind::Flag(false), "Tick and time by /clock"),
];

impl ParameterKind {
    pub fn default(self) -> Value {
        match self {
            Self::Flag(flag) => flag.into(),
            Self::Number(number, ..) => number.into(),
            Self::Text(text) => text.into(),
            Self::Choice(words) => words[0].into(),
            Self::Texts(texts) => texts.iter().map(|text| Value::from(*text)).collect::<Vec<_>>().into(),
        }
    }

    /// What it takes, in words.
    pub fn wanted(self) -> String {
        match self {
            Self::Flag(_) => "true or false".into(),
            Self::Number(_, min, max) => format!("a number from {min} to {max}"),
            Self::Text(_) => "a string".into(),
            Self::Choice(words) => format!("one of {}", words.join(", ")),
            Self::Texts(_) => "a string or a list of strings".into(),
        }
    }

    pub fn check(self, name: &str, value: &Value) -> Result<()> {
        let fits = match (self, value) {
            (Self::Flag(_), Value::Bool(_)) | (Self::Text(_) | Self::Texts(_), Value::Text(_)) => true,
            (Self::Number(_, min, max), Value::Int(_) | Value::Float(_)) => {
                value.as_f64().is_some_and(|number| (min..=max).contains(&number))
            }
            (Self::Choice(words), Value::Text(word)) => words.contains(&&**word),
            (Self::Texts(_), Value::List(items)) => items.iter().all(|item| item.as_str().is_some()),
            _ => false,
        };
        ensure!(fits, "`{name}` must be {}, not {}", self.wanted(), value.describe());
        Ok(())
    }
}

pub(super) fn find(name: &str) -> Result<&'static ParameterSpec> {
    match TABLE.iter().find(|spec| spec.name == name) {
        Some(spec) => Ok(spec),
        None => {
            let hint = crate::model::diagnostic::did_you_mean(name, TABLE.iter().map(|spec| spec.name));
            let hint =
                hint.unwrap_or_else(|| format!("for an entry of the blackboard, write `blackboard.{name}`"));
            bail!("there is no parameter `{name}`; {hint}")
        }
    }
}

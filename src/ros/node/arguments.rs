//! The process's command-line arguments, filtered for rclrs.
//!
//! rclrs panics on some parameter values that rcl accepts, such as an empty list, and matches few
//! of a file's wildcards. So it gets the arguments without their parameters, and then only the
//! values that rcl found for this node and that rclrs supports.

use anyhow::{Result, anyhow, bail};

use super::parameters::is_own;
use crate::model::value::Value;

const PARAMETER_FLAGS: [&str; 3] = ["-p", "--param", "--params-file"];
const USAGE: &str = "write `--ros-args -p NAME:=VALUE` or `--ros-args --params-file FILE`";

pub(super) fn of_process() -> Result<Vec<String>> {
    let text = |argument: std::ffi::OsString| argument.into_string();
    std::env::args_os()
        .map(text)
        .collect::<Result<_, _>>()
        .map_err(|bad| anyhow!("the argument {bad:?} is not UTF-8"))
}

/// Each argument, and whether it is in a stretch that `--ros-args` begins and `--` ends.
fn with_scope(arguments: &[String]) -> impl Iterator<Item = (&str, bool)> {
    arguments.iter().scan(false, |is_for_ros, argument| {
        let is_inside = *is_for_ros || argument == "--ros-args";
        *is_for_ros = is_inside && argument != "--";
        Some((argument.as_str(), is_inside))
    })
}

/// Where the flags are that give parameters. Each has its value after it.
fn parameter_flags(arguments: &[String]) -> impl Iterator<Item = usize> {
    let flags = with_scope(arguments).take(arguments.len().saturating_sub(1)).enumerate();
    flags.filter_map(|(at, (flag, is_for_ros))| (is_for_ros && PARAMETER_FLAGS.contains(&flag)).then_some(at))
}

/// Each `--params-file`, `-p` or `--param`, with its value.
pub(super) fn parameters(arguments: &[String]) -> impl Iterator<Item = (&str, &str)> {
    parameter_flags(arguments).map(|at| (arguments[at].as_str(), arguments[at + 1].as_str()))
}

/// The value of the last `--enclave`.
pub(super) fn enclave(arguments: &[String]) -> Option<String> {
    let pairs = with_scope(arguments).zip(arguments.iter().skip(1));
    let given = pairs.filter(|((flag, is_for_ros), _)| *is_for_ros && ["-e", "--enclave"].contains(flag));
    given.last().map(|(_, name)| name.clone())
}

pub(super) fn without_parameters(arguments: &[String]) -> Vec<String> {
    let dropped: Vec<_> = parameter_flags(arguments).flat_map(|at| [at, at + 1]).collect();
    let kept = arguments.iter().enumerate().filter(|(at, _)| !dropped.contains(at));
    kept.map(|(_, argument)| argument.clone()).collect()
}

/// Whether rclrs can be given this parameter, through `-p`.
fn fits_rclrs(name: &str, value: &Value) -> bool {
    let is_identifier = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphabetic())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !part.contains("__")
    };
    name.split('.').all(is_identifier) && value.list_len() != Some(0)
}

/// The `-p` arguments that set these parameters, as far as they [fit](fits_rclrs).
pub(super) fn from_parameters<'a>(parameters: impl Iterator<Item = (&'a str, &'a Value)>) -> Vec<String> {
    let supported = parameters.filter(|(name, value)| fits_rclrs(name, value));
    let rules = supported.map(|(name, value)| format!("{name}:={}", yaml(value)));
    ["--ros-args".into()].into_iter().chain(rules.flat_map(|rule| ["-p".into(), rule])).collect()
}

/// A parameter's value as YAML that rcl parses back to the same value.
fn yaml(value: &Value) -> String {
    let escaped = |c: char| match c {
        ' '..='~' if !matches!(c, '"' | '\\') => c.to_string(),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    match (value, value.items()) {
        (_, Some(items)) => format!("[{}]", items.map(|item| yaml(&item)).collect::<Vec<_>>().join(", ")),
        (Value::Text(text), _) => format!("\"{}\"", text.chars().map(escaped).collect::<String>()),
        (Value::Float(number), _) => format!("{number:?}").replace("inf", ".inf").replace("NaN", ".nan"),
        _ => value.to_string(),
    }
}

/// Fails on an argument that was meant to set up the node, but that ROS ignores: one of `unknown`, which
/// follow `--ros-args`, or one outside it. Any other may be for a package's own `main`, and gets a warning.
pub(super) fn refuse_ignored(arguments: &[String], unknown: &[&str], has_trees: bool) -> Result<()> {
    let outside: Vec<_> = with_scope(arguments)
        .skip(1)
        .filter_map(|(text, is_for_ros)| (!is_for_ros).then_some(text))
        .collect();
    let is_setting = |text: &&&str| {
        text.starts_with("--params-file")
            || text.split_once(":=").is_some_and(|(name, _)| is_own(name) || name == "params_file")
            || !has_trees && [".xml", ".btproj", ".yaml", ".yml"].iter().any(|end| text.ends_with(end))
    };
    if let Some(ignored) = unknown.first().or(outside.iter().find(is_setting)) {
        bail!("the node does not read the argument `{ignored}`; {USAGE}");
    }
    if !outside.is_empty() {
        log::warn!("The node does not read `{}`. To set a parameter, {USAGE}.", outside.join(" "));
    }
    Ok(())
}

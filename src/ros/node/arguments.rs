//! The process's command-line arguments, filtered for rclrs.
//!
//! rclrs panics on some parameter values that rcl accepts, such as an empty list, and matches few
//! of a file's wildcards. So it gets the arguments without their parameters, and then only the
//! values that rcl found for this node and that rclrs supports.

use anyhow::{Result, anyhow, bail};

use super::parameters::BLACKBOARD_PREFIX;
use crate::model::message::parse_yaml;
use crate::model::value::Value;

pub(super) fn of_process() -> Result<Vec<String>> {
    let text = |argument: std::ffi::OsString| argument.into_string();
    std::env::args_os()
        .map(text)
        .collect::<Result<_, _>>()
        .map_err(|bad| anyhow!("the argument {bad:?} is not UTF-8"))
}

pub(super) fn without_parameters(arguments: &[String]) -> Vec<String> {
    let (mut kept, mut rest) = (Vec::new(), arguments.iter());
    while let Some(argument) = rest.next() {
        match argument.as_str() {
            "-p" | "--param" | "--params-file" => drop(rest.next()),
            _ => kept.push(argument.clone()),
        }
    }
    kept
}

/// The `-p` arguments that set these parameters. A parameter that `-p` cannot express is left out.
pub(super) fn from_parameters<'a>(parameters: impl Iterator<Item = &'a (String, Value)>) -> Vec<String> {
    let is_identifier = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphabetic())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !part.contains("__")
    };
    let supported =
        parameters.filter(|(name, value)| name.split('.').all(is_identifier) && value.list_len() != Some(0));
    let rules = supported.map(|(name, value)| format!("{name}:={}", yaml(value)));
    ["--ros-args".into()].into_iter().chain(rules.flat_map(|rule| ["-p".into(), rule])).collect()
}

/// Fails if a parameter file or `-p` gives an entry a list of maps or lists, which rcl silently corrupts.
pub(super) fn refuse_nested_lists(arguments: &[String]) -> Result<()> {
    for pair in arguments.windows(2) {
        let (name, text) = match pair[0].as_str() {
            "--params-file" => ("", std::fs::read_to_string(&pair[1]).unwrap_or_default()),
            "-p" | "--param" => {
                pair[1].split_once(":=").map(|(name, text)| (name, text.into())).unwrap_or_default()
            }
            _ => continue,
        };
        // What cannot be read is left for rcl to report.
        if let Some(name) = parse_yaml(&text).ok().and_then(|value| nested_list(name, &value)) {
            bail!(
                "`{name}` in `{}` is a list of maps or lists, which a ROS parameter cannot hold; \
                 give a list for each field, or pass it to one run with `bt call --set`",
                pair[1]
            );
        }
    }
    Ok(())
}

/// The first `blackboard.` parameter at or below `name` that is a list of maps or lists.
fn nested_list(name: &str, value: &Value) -> Option<String> {
    if let Some(map) = value.as_record() {
        return map.fields().find_map(|(key, value)| nested_list(&format!("{name}.{key}"), value));
    }
    let is_nested = value.items()?.any(|item| item.as_record().is_some() || item.list_len().is_some());
    let name = name.split_once("ros__parameters.").or(name.split_once(':')).map_or(name, |(_, name)| name);
    (is_nested && name.starts_with(BLACKBOARD_PREFIX)).then(|| name.into())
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

/// `path`, with the home folder in place of a leading `~/`. No shell does that in a file or after `:=`.
pub(super) fn with_home(path: &str) -> String {
    let full = path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    full.map_or_else(|| path.into(), |full| full.display().to_string())
}

/// The arguments before `--ros-args`, which ROS silently ignores.
pub(super) fn ignored(arguments: &[String]) -> Vec<&str> {
    arguments.iter().skip(1).map(String::as_str).take_while(|argument| *argument != "--ros-args").collect()
}

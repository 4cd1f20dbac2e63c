//! The process's arguments, as rclrs may see them.
//!
//! rclrs panics on some parameter values that rcl accepts, such as an empty list, and matches few
//! of a file's wildcards. So it gets the arguments without their parameters, and then only the
//! values that rcl found for this node and that it can take.

use anyhow::{Result, anyhow};

use crate::value::Value;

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

/// Arguments that give these parameters, except those that cannot be written as one.
pub(super) fn giving<'a>(parameters: impl Iterator<Item = &'a (String, Value)>) -> Vec<String> {
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !word.contains("__")
    };
    let fit = parameters.filter(|(name, value)| name.split('.').all(is_word) && value.list_len() != Some(0));
    // JSON is YAML.
    let rules =
        fit.filter_map(|(name, value)| Some(format!("{name}:={}", serde_json::to_string(value).ok()?)));
    ["--ros-args".into()].into_iter().chain(rules.flat_map(|rule| ["-p".into(), rule])).collect()
}

//! Reads one parameter file, or one `-p`.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::model::files::read_bytes;
use crate::model::message::parse_yaml;
use crate::model::value::Value;
use crate::ros::node::parameters::is_own;
use crate::ros::rcl::{ParameterSection, parse_parameters};

const MAX_FILE_BYTES: usize = 64 << 20;

pub(super) struct ParameterSource {
    /// What to call it in a message.
    pub label: String,
    /// Whether it is a file that a person wrote. `ros2 launch` writes files too, for single parameters.
    pub is_users_file: bool,
    pub sections: Vec<ParameterSection>,
    /// The node's parameters that are lists of maps or lists, which rcl silently corrupts, each with its section.
    pub nested_lists: Vec<(String, String)>,
}

impl ParameterSource {
    /// Reads what follows `--params-file`, `-p` or `--param`.
    pub fn read(flag: &str, argument: &str) -> Result<Self> {
        if flag == "--params-file" {
            return Self::file(Path::new(argument))
                .with_context(|| format!("cannot read the parameter file `{argument}`"));
        }
        let label = format!("`{flag} {argument}`");
        let sections = parse_parameters(flag, argument).with_context(|| format!("cannot read {label}"))?;
        let (name, text) = argument.split_once(":=").unwrap_or_default();
        let (node, name) = name.split_once(':').unwrap_or(("/**", name));
        let path = format!("{node}.ros__parameters.{name}");
        let nested_lists = parse_yaml(text).map(|value| nested_lists(&path, &value)).unwrap_or_default();
        Ok(Self { label, is_users_file: false, sections, nested_lists })
    }

    fn file(path: &Path) -> Result<Self> {
        let bytes = read_bytes(path, MAX_FILE_BYTES)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if let Some(at) = text.find(|c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER) {
            bail!("line {} is not UTF-8 text; save the file as UTF-8", text[..at].matches('\n').count() + 1);
        }
        // rcl reads only files, and only UTF-8 correctly.
        let mut copy = File::from(memfd_create("parameters", MemfdFlags::CLOEXEC)?);
        copy.write_all(text.as_bytes())?;
        let copy_path = format!("/proc/self/fd/{}", copy.as_raw_fd());
        let sections = parse_parameters("--params-file", &copy_path)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            label: format!("`{}`", path.display()),
            is_users_file: !name.starts_with("launch_params_"),
            sections,
            nested_lists: parse_yaml(&text).map(|value| nested_lists("", &value)).unwrap_or_default(),
        })
    }
}

/// `path` is the keys that lead to `value`, joined by dots.
fn nested_lists(path: &str, value: &Value) -> Vec<(String, String)> {
    if let Some(map) = value.as_record() {
        return map.fields().flat_map(|(key, value)| nested_lists(&format!("{path}.{key}"), value)).collect();
    }
    let is_nested = value
        .items()
        .into_iter()
        .flatten()
        .any(|item| item.as_record().is_some() || item.list_len().is_some());
    let own = path.split_once(".ros__parameters.").filter(|(_, name)| is_nested && is_own(name));
    own.map(|(node, name)| (node.replace('.', "/"), name.into())).into_iter().collect()
}

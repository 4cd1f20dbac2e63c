//! Reads one parameter file, or one `-p`.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rustix::fs::{MemfdFlags, memfd_create};
use saphyr_parser::{Event, Parser};

use crate::model::files::read_bytes;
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
        let nested_lists = nested_lists(&format!("'{node}': {{ros__parameters: {{'{name}': {text}}}}}"));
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
            nested_lists: nested_lists(&text),
        })
    }
}

/// A list or map that the parser is in. A map has the key whose value is being read.
enum OpenYaml {
    List,
    Map(Option<String>),
}

/// This follows the parser's events, since rcl accepts what `parse_yaml` does not, such as a repeated key.
fn nested_lists(text: &str) -> Vec<(String, String)> {
    let (mut open, mut found) = (Vec::new(), Vec::new());
    for (event, _) in Parser::new_from_str(text).map_while(Result::ok) {
        match (event, open.last_mut()) {
            (Event::Scalar(text, ..), Some(OpenYaml::Map(key @ None))) => *key = Some(text.into()),
            (Event::Scalar(..), Some(OpenYaml::Map(key))) => *key = None,
            (event @ (Event::SequenceStart(..) | Event::MappingStart(..)), parent) => {
                if matches!(parent, Some(OpenYaml::List)) {
                    found.extend(own_parameter(&open));
                }
                let is_list = matches!(event, Event::SequenceStart(..));
                open.push(if is_list { OpenYaml::List } else { OpenYaml::Map(None) });
            }
            (Event::SequenceEnd | Event::MappingEnd, _) => {
                open.pop();
                if let Some(OpenYaml::Map(key)) = open.last_mut() {
                    *key = None;
                }
            }
            _ => {}
        }
    }
    found
}

/// The section and the name of the parameter that the parser is in, if it is one of the node's.
fn own_parameter(open: &[OpenYaml]) -> Option<(String, String)> {
    let keys = open.iter().map_while(|it| if let OpenYaml::Map(key) = it { key.as_deref() } else { None });
    let keys: Vec<_> = keys.collect();
    let at = keys.iter().position(|key| *key == "ros__parameters")?;
    Some((keys[..at].join("/"), keys[at + 1..].join("."))).filter(|(_, name)| is_own(name))
}

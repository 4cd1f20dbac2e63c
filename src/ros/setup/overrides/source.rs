//! Reads one parameter file, or one `-p`.

use std::path::Path;

use anyhow::{Context, Result};

use super::misread::{FILLER, MisreadValue, inspect};
#[cfg(not(feature = "ros"))]
use super::without_rcl::parse_parameter_file;
use crate::model::files::read_text;
use crate::model::value::Value;
#[cfg(feature = "ros")]
use crate::ros::rcl::{parse_parameter_file, parse_parameters};

const MAX_FILE_BYTES: usize = 64 << 20;

/// The parameters for the nodes that one key of a parameter file selects.
#[derive(Debug)]
pub struct ParameterSection {
    /// A node's name, which may have wildcards.
    pub key: String,
    pub values: Vec<(String, Value)>,
}

pub(crate) struct ParameterSource {
    /// What to call it in a message.
    pub label: String,
    /// Whether it is a file that a person wrote. `ros2 launch` writes files too, for single parameters.
    pub is_users_file: bool,
    pub sections: Vec<ParameterSection>,
    pub(super) misread: Vec<MisreadValue>,
}

impl ParameterSource {
    /// Reads what follows `--params-file`, `-p` or `--param`.
    #[cfg(feature = "ros")]
    pub fn read(flag: &str, argument: &str) -> Result<Self> {
        if flag == "--params-file" {
            return Self::file(Path::new(argument));
        }
        let label = format!("`{flag} {argument}`");
        let sections = parse_parameters(flag, argument).with_context(|| format!("cannot read {label}"))?;
        let (name, text) = argument.split_once(":=").unwrap_or_default();
        let (node, name) = name.split_once(':').unwrap_or(("/**", name));
        let (_, misread) = inspect(&format!("'{node}': {{ros__parameters: {{'{name}': {text}}}}}"));
        Ok(Self { label, is_users_file: false, sections, misread })
    }

    /// One parameter for any node, as `-p` gives it.
    pub fn single(label: &str, name: &str, value: Value) -> Self {
        let sections = vec![ParameterSection { key: "/**".into(), values: vec![(name.into(), value)] }];
        Self { label: label.into(), is_users_file: false, sections, misread: Vec::new() }
    }

    pub fn file(path: &Path) -> Result<Self> {
        Self::try_file(path).with_context(|| format!("cannot read the parameter file `{}`", path.display()))
    }

    fn try_file(path: &Path) -> Result<Self> {
        let (text, misread) = inspect(&read_text(path, MAX_FILE_BYTES)?);
        let mut sections = parse_parameter_file(&text)?;
        for section in &mut sections {
            section.values.retain(|(name, _)| !name.ends_with(FILLER));
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            label: format!("`{}`", path.display()),
            is_users_file: !name.starts_with("launch_params_"),
            sections,
            misread,
        })
    }
}

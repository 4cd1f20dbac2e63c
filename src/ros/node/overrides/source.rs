//! Reads one parameter file, or one `-p`.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rustix::fs::{MemfdFlags, memfd_create};

use super::misread::{FILLER, MisreadValue, inspect};
use crate::model::files::read_bytes;
use crate::ros::rcl::{ParameterSection, parse_parameters};

const MAX_FILE_BYTES: usize = 64 << 20;

pub(super) struct ParameterSource {
    /// What to call it in a message.
    pub label: String,
    /// Whether it is a file that a person wrote. `ros2 launch` writes files too, for single parameters.
    pub is_users_file: bool,
    pub sections: Vec<ParameterSection>,
    pub misread: Vec<MisreadValue>,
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
        let (_, misread) = inspect(&format!("'{node}': {{ros__parameters: {{'{name}': {text}}}}}"));
        Ok(Self { label, is_users_file: false, sections, misread })
    }

    fn file(path: &Path) -> Result<Self> {
        let bytes = read_bytes(path, MAX_FILE_BYTES)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if let Some(at) = text.find(|c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER) {
            bail!("line {} is not UTF-8 text; save the file as UTF-8", text[..at].matches('\n').count() + 1);
        }
        let (text, misread) = inspect(&text);
        // rcl reads only files, and only UTF-8 correctly.
        let mut copy = File::from(memfd_create("parameters", MemfdFlags::CLOEXEC)?);
        copy.write_all(text.as_bytes())?;
        let copy_path = format!("/proc/self/fd/{}", copy.as_raw_fd());
        let mut sections = parse_parameters("--params-file", &copy_path)?;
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

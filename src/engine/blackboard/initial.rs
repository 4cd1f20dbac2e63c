//! The entries that a run starts with, and the YAML files that hold them.

use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, ensure};

use super::Blackboard;
use crate::model::files::{read_text, resolve_path};
use crate::model::message::yaml::{self, YamlKind};
use crate::model::value::Value;
use crate::model::xml::Packages;

/// The most keys at the top of one file. Each is set for every run.
const MAX_KEYS: usize = 1000;

impl Blackboard {
    /// A blackboard on which these entries or fields were set, in order.
    pub(crate) fn with_entries(entries: &[(String, Value)]) -> Result<Self> {
        let mut blackboard = Self::default();
        for (key, value) in entries {
            let is_nameless = crate::model::value::Path::parse(key).is_ok_and(|path| path.key == "$");
            ensure!(!is_nameless, "`$` is not a key: write a name after it, as in `$count`");
            blackboard.set(key, value.clone())?;
        }
        Ok(blackboard)
    }
}

/// Reads a file of entries, which are to be set after `earlier`. Its path may be a `package://` one.
pub(crate) fn read_entry_file(
    path: &Path,
    packages: &Packages,
    earlier: &[(String, Value)],
) -> Result<Vec<(String, Value)>> {
    let read = || {
        let path = resolve_path(Path::new(""), path, None, packages).map_err(Error::msg)?;
        // Opening a pipe could block for ever.
        ensure!(path.metadata()?.is_file(), "it is not a file; name each YAML file");
        parse(&read_text(&path, yaml::MAX_LENGTH)?, earlier)
    };
    read().with_context(|| format!("cannot read the blackboard file `{}`", path.display()))
}

fn parse(text: &str, earlier: &[(String, Value)]) -> Result<Vec<(String, Value)>> {
    // A file is empty for a moment while it is being saved.
    ensure!(!text.trim().is_empty(), "it is empty; write `{{}}` for a file with no entries");
    let Some(root) = yaml::read_data(text)? else { return Ok(Vec::new()) };
    let map = root.as_record().context("it is not a map; give each entry a key, as in `rooms: [1, 2]`")?;
    ensure!(
        map.values().len() <= MAX_KEYS,
        "it has {} keys at its top, and the limit is {MAX_KEYS}; put them into a map or a list",
        map.values().len()
    );
    let mut trial = Blackboard::with_entries(earlier)?;
    for (key, value) in map.fields() {
        let set = match key == "ros__parameters" || is_parameter_section(value) {
            true => Err(anyhow!("this is a ROS parameter file; write the entries at the top of the file")),
            false => trial.set(key, value.clone()),
        };
        set.map_err(|error| at_key(text, key, error))?;
    }
    Ok(map.fields().map(|(key, value)| (key.into(), value.clone())).collect())
}

fn is_parameter_section(value: &Value) -> bool {
    let mut fields = value.as_record().into_iter().flat_map(|map| map.fields());
    fields.any(|(key, value)| key == "ros__parameters" || is_parameter_section(value))
}

/// `error`, with the position of a key at the top. Values have none, so this reads the text again.
fn at_key(text: &str, name: &str, error: Error) -> Error {
    let Ok(Some(YamlKind::Map(fields))) = yaml::read(text).map(|root| Some(root?.kind)) else { return error };
    match fields.iter().find(|(key, _)| &*key.name == name) {
        Some((key, _)) => key.at.error(format!("{error:#}")),
        None => error,
    }
}

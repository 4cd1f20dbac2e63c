//! The parameters that are given at launch: which apply to this node, and which are mistakes.

mod misread;
mod sections;
mod source;
mod unknown;
#[cfg(any(test, not(feature = "ros")))]
mod without_rcl;

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use crate::model::value::Value;
pub(crate) use sections::other_executors;
pub(crate) use source::{ParameterSection, ParameterSource};

/// The parameter that the launch file sets in place of an argument that was not given.
pub(crate) const UNSET: &str = "unset";

/// The values for this node, by name.
pub(crate) struct Overrides(BTreeMap<String, Override>);

struct Override {
    value: Value,
    /// The file or argument that it is from.
    source: String,
    audience: Audience,
}

/// Which nodes a parameter was written for.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    /// Its section names the node.
    ThisNode,
    /// It is under a wildcard, or in an argument, which a launch file may give to every node.
    AnyNode,
    /// It is under a wildcard, in a file that has sections for other nodes.
    ManyNodes,
}

impl Overrides {
    /// What `sources` give to the node with this full name. A later one wins.
    pub fn new(sources: &[ParameterSource], node: &str) -> Result<Self> {
        let mut found = BTreeMap::new();
        for source in sources {
            if let Some(value) = source.misread.iter().find(|value| sections::selects(&value.section, node)) {
                bail!("`{}` in {} {}", value.name, source.label, value.problem);
            }
            let is_shared = source.sections.iter().any(|section| !sections::selects(&section.key, node));
            for section in source.sections.iter().filter(|section| sections::selects(&section.key, node)) {
                let audience = match source.is_users_file && sections::ends_in_name(&section.key) {
                    true => Audience::ThisNode,
                    false if is_shared => Audience::ManyNodes,
                    false => Audience::AnyNode,
                };
                for (name, value) in section.values.iter().cloned() {
                    found.insert(name, Override { value, source: source.label.clone(), audience });
                }
            }
        }
        let overrides = Self(found);
        sections::refuse_missed(sources, node, overrides.has_trees())?;
        Ok(overrides)
    }

    /// Each name and value, sorted by name.
    pub fn values(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, given)| (name.as_str(), &given.value))
    }

    /// The file or argument that gave one of [`Overrides::values`].
    pub fn source(&self, name: &str) -> &str {
        &self.0[name].source
    }

    /// Whether `tree_paths` is given. Without it, the node loads its examples.
    pub fn has_trees(&self) -> bool {
        self.0.contains_key("tree_paths")
    }
}

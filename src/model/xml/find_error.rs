//! The error of looking up a tree by its ID.

use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;

use crate::model::diagnostic::{Diagnostic, suggest};

/// The most names that one message lists.
const LISTED: usize = 8;

/// Why a [`Library`](super::Library) cannot return a tree. Displays as a full sentence.
#[derive(Clone, Debug)]
pub enum FindError {
    /// No file has a tree with the ID.
    Unknown {
        /// The requested ID.
        id: CompactString,
        /// The IDs of all loaded trees. They are only searched when the error is shown.
        known: Arc<Vec<CompactString>>,
    },
    /// Several files have a tree with the ID, and none takes precedence.
    Ambiguous {
        /// The requested ID.
        id: CompactString,
        /// Their paths.
        files: Vec<String>,
    },
    /// The tree's XML has errors.
    Broken {
        /// The requested ID.
        id: CompactString,
        /// The errors, which are also in the library's diagnostics.
        errors: Arc<[Diagnostic]>,
    },
    /// There is no main tree, or more than one.
    NoMainTree {
        /// The IDs of the trees that could be the main tree.
        choices: Vec<String>,
    },
}

impl FindError {
    /// Whether no file has such a tree at all.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown { .. })
    }
}

impl fmt::Display for FindError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown { id, known } => {
                let help = suggest(id, known.iter().map(CompactString::as_str));
                let help = help.as_deref().unwrap_or("load or include the file that defines it");
                write!(f, "no tree has the ID `{id}`; {help}")
            }
            Self::Ambiguous { id, files } => {
                write!(f, "the tree ID `{id}` is ambiguous: it is in {}; rename one", list(files))
            }
            Self::Broken { id, errors } => {
                write!(f, "the tree `{id}` did not load")?;
                errors.iter().take(LISTED).try_for_each(|error| write!(f, ": {error}"))
            }
            Self::NoMainTree { choices } if choices.is_empty() => f.write_str("no tree is loaded"),
            Self::NoMainTree { choices } => {
                write!(f, "there is no single main tree among {}; name the one to run", list(choices))
            }
        }
    }
}

impl std::error::Error for FindError {}

/// "`a`, `b` and `c`".
fn list(names: &[String]) -> String {
    let mut parts: Vec<_> = names.iter().take(LISTED).map(|name| format!("`{name}`")).collect();
    parts.extend((names.len() > LISTED).then(|| format!("{} more", names.len() - LISTED)));
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}

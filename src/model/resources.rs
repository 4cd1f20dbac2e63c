//! What a run holds, so that no other run uses it at the same time.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use anyhow::{Result, ensure};
use compact_str::CompactString;

/// The `_resources` of a tree. Displays as it is written, and everything as `*`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resources {
    /// What a tree holds if it does not say.
    #[default]
    Everything,
    /// These names, which may be none.
    Only(Arc<BTreeSet<CompactString>>),
}

impl Resources {
    /// No resource, so that the run goes on beside any other.
    pub fn nothing() -> Self {
        Self::Only(Arc::default())
    }

    /// Parses a list such as `base;arm`.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let names = text.split(';').map(str::trim).filter(|name| !name.is_empty());
        for name in names.clone() {
            ensure!(
                name.chars().all(|letter| letter.is_alphanumeric() || "_-/.".contains(letter)),
                "{name:?} is not the name of a resource, which has only letters, digits and `_-/.`"
            );
        }
        Ok(Self::Only(Arc::new(names.map(CompactString::from).collect())))
    }

    /// The list that [`Resources::parse`] reads. `None` for everything.
    pub(crate) fn list(&self) -> Option<String> {
        (*self != Self::Everything).then(|| self.to_string())
    }

    /// Whether it holds no resource.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Only(names) if names.is_empty())
    }

    /// Whether the two have a resource in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Only(ours), Self::Only(theirs)) => !ours.is_disjoint(theirs),
            _ => !self.is_empty() && !other.is_empty(),
        }
    }

    /// Whether a request that needs one of `choices` is sure to wait for a run that holds these.
    pub(crate) fn overlaps_each(&self, choices: &[Self]) -> bool {
        choices.iter().all(|needed| self.overlaps(needed))
    }

    /// Adds those of `other`.
    pub(crate) fn extend(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Only(ours), Self::Only(theirs)) if theirs.is_subset(ours) => {}
            (Self::Only(ours), Self::Only(theirs)) => Arc::make_mut(ours).extend(theirs.iter().cloned()),
            _ => *self = Self::Everything,
        }
    }

    /// The names, of which everything has none.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let names = if let Self::Only(names) = self { Some(names.iter()) } else { None };
        names.into_iter().flatten().map(CompactString::as_str)
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("*"),
            Self::Only(_) => f.write_str(&self.names().collect::<Vec<_>>().join(";")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_overlaps_with_no_one_and_everything_with_all_the_rest() {
        let [nothing, base, both, arm] =
            [" ; ", "base", " arm ; base;", "arm"].map(|text| Resources::parse(text).unwrap());
        let overlaps = |one: &Resources| {
            [&Resources::Everything, &nothing, &base, &both, &arm].map(|other| one.overlaps(other))
        };
        assert_eq!(overlaps(&nothing), [false; 5]);
        assert_eq!(overlaps(&Resources::Everything), [true, false, true, true, true]);
        assert_eq!(overlaps(&base), [true, false, true, true, false]);
        assert_eq!(both.to_string(), "arm;base");
    }

    #[test]
    fn another_separator_is_an_error() {
        for text in ["base,arm", "base arm", "[base]", "{key}", "*"] {
            assert!(Resources::parse(text).is_err(), "{text}");
        }
    }
}

//! Which replies and names a run has used.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::leaf::same_name;
use super::{MockSet, ReplyId, mismatch};
use crate::model::value::Value;

#[derive(Default)]
pub(super) struct MockUsage {
    pub replies: BTreeSet<ReplyId>,
    /// Every service, action and topic that a leaf has named.
    pub peers: BTreeSet<Arc<str>>,
    /// For each mock with a `when`: how the first call that it did not match differs.
    first_misses: BTreeMap<usize, String>,
}

impl MockSet {
    pub fn was_used(&self, mock: usize, index: usize) -> bool {
        self.usage.replies.contains(&ReplyId { mock, index })
    }

    /// How the first call that this mock's `when` did not match differs from it.
    pub fn first_miss(&self, mock: usize) -> Option<&str> {
        self.usage.first_misses.get(&mock).map(String::as_str)
    }

    /// The services, actions and topics that the leaves have named so far.
    pub fn peer_names(&self) -> impl Iterator<Item = &str> {
        self.usage.peers.iter().map(|name| &**name)
    }

    /// Whether any leaf has gone by this name so far.
    pub fn has_had_name(&self, name: &str) -> bool {
        self.leaves.iter().any(|leaf| leaf.names.has(name)) || self.peer_names().any(|it| same_name(it, name))
    }

    pub(super) fn note_misses(&mut self, leaf: usize, inputs: Option<&Value>) {
        let miss = |(_, mock): (_, usize)| {
            let when = self.mocks[mock].when.as_ref().filter(|_| self.first_miss(mock).is_none())?;
            Some((mock, mismatch("", Some(when), inputs)?))
        };
        let misses: Vec<_> = self.fitting(&self.leaves[leaf]).filter_map(miss).collect();
        self.usage.first_misses.extend(misses);
    }
}

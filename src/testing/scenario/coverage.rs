//! The nodes that no scenario reached.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::engine::tree::{NodeId, Outline};
use crate::model::diagnostic::Span;

/// The nodes of every tree that was run, by file and place, so that all uses of a subtree count as one.
#[derive(Default)]
pub(crate) struct Coverage(BTreeMap<PathBuf, BTreeMap<Span, NodeCoverage>>);

#[derive(Default)]
struct NodeCoverage {
    reached: bool,
    /// Its description, once its parent was reached. What is below an unreached node is not listed.
    label: Option<String>,
}

impl Coverage {
    pub(super) fn add(&mut self, outline: &Outline, mut reached: Vec<bool>) {
        // Not every node has a status before its child has finished.
        for index in (0..reached.len()).rev() {
            let parent = outline.node(NodeId::from_index(index as u32)).parent();
            if let Some(parent) = parent {
                reached[parent.id.index()] |= reached[index];
            }
        }
        let mut files = foldhash::HashMap::default();
        for node in outline.nodes() {
            let name = &node.instance().tree.document.source.name;
            let file =
                files.entry(name).or_insert_with(|| Path::new(name).canonicalize().unwrap_or(name.into()));
            let coverage = self.0.entry(file.clone()).or_default().entry(node.place().span).or_default();
            coverage.reached |= reached[node.id.index()];
            if !coverage.reached && node.parent().is_none_or(|parent| reached[parent.id.index()]) {
                coverage.label.get_or_insert_with(|| node.to_string());
            }
        }
    }

    /// How many nodes were reached, and how many there are.
    pub fn counts(&self) -> (usize, usize) {
        (self.nodes().filter(|node| node.reached).count(), self.nodes().count())
    }

    /// The first node of each branch that was never reached.
    pub fn unreached(&self) -> impl Iterator<Item = &str> {
        self.nodes().filter(|node| !node.reached).filter_map(|node| node.label.as_deref())
    }

    fn nodes(&self) -> impl Iterator<Item = &NodeCoverage> {
        self.0.values().flat_map(BTreeMap::values)
    }
}

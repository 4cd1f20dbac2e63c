//! Putting the mocks into a registry, and getting them ready for the tree that was built with it.

use std::sync::Arc;

use super::frames::TF_GROUP;
use super::leaf::{LeafNames, LeafRecord, LeafRole};
use super::mock_leaf::MockLeaf;
use super::observed_leaf::ObservedLeaf;
use super::{MockSet, SharedMocks};
use crate::comms::Comms;
use crate::comms::leaves::{self, LEAVES, TF_LEAVES};
use crate::engine::tree::{Registry, Tree};
use crate::model::xml::Library;

/// `registry`, with its ROS leaves on `comms`, and with a mock leaf for each other leaf that has a mock.
/// Unless it `allows_threads`, a threaded leaf with no mock is an error when it is ticked.
pub(super) fn install(
    mock_set: &SharedMocks,
    comms: &Comms,
    (registry, library): (&Registry, &Library),
    allows_threads: bool,
) -> Registry {
    let (mut built_in, mut installed, mut ros_leaves) = (Registry::empty(), registry.clone(), Vec::new());
    leaves::register(&mut built_in, comms);
    // A package may have replaced a leaf with a type of its own.
    let is_built_in = |id: &str| {
        let [own, ours] = [registry, &built_in].map(|registry| {
            registry.model(id).map(|model| Vec::from_iter(model.ports.iter().map(|port| port.name.clone())))
        });
        own == ours
    };
    for leaf in TF_LEAVES.iter().filter(|leaf| is_built_in(leaf.id)) {
        let comms = comms.in_group(TF_GROUP);
        installed.boxed_node(leaf.id, leaf.kind, move |ports| leaf.build(ports, &comms));
        installed.allow_durable(leaf.id);
        mock_set.lock().tf.leaf_types.push(leaf.id);
    }
    for leaf in &LEAVES {
        let Some((role, model)) = LeafRole::of(leaf.id).zip(built_in.model(leaf.id)) else { continue };
        if is_built_in(leaf.id) {
            let (mock_set, comms) = (mock_set.clone(), comms.clone());
            ros_leaves.push(leaf.id);
            installed.boxed_node(leaf.id, leaf.kind, move |ports| {
                let inner = leaf.build(ports, &comms.in_group(mock_set.lock().next_leaf))?;
                Ok(Box::new(ObservedLeaf::new(inner, mock_set.clone(), ports, role, &model)))
            });
            installed.allow_durable(leaf.id);
        }
    }

    let (mock_set, real, library) = (Arc::clone(mock_set), registry.clone(), library.clone());
    installed.intercept(move |ports| {
        let id = ports.type_id();
        if ros_leaves.contains(&id) {
            return None;
        }
        let is_tree = !library.find(id, None).is_err_and(|error| error.is_unknown());
        let (is_threaded, mut mocks) = (real.is_threaded(id), mock_set.lock());
        let could_run = (is_tree || real.kind(id).is_some()) && !is_threaded;
        let record = LeafRecord::new(LeafNames::of(ports), LeafRole::Replaced { could_run });
        if mocks.fitting(&record).next().is_none() && (!is_threaded || allows_threads) {
            mocks.real.extend(record.names.all().map(String::from));
            return None;
        }
        drop(mocks);
        Some(Box::new(MockLeaf::new(mock_set.clone(), ports, record, &real)))
    });
    installed
}

impl MockSet {
    /// Starts the build of the tree with this number. If it was built before, its leaves get the same indices.
    pub(super) fn begin_tree(&mut self, number: usize) {
        if number == self.first_leaves.len() {
            self.first_leaves.push(self.leaves.len());
        }
        self.next_leaf = self.first_leaves[number];
    }

    /// Returns the index of a leaf of the tree that is being built.
    pub(super) fn add_leaf(&mut self, record: LeafRecord) -> usize {
        if self.next_leaf == self.leaves.len() {
            self.leaves.push(record);
        }
        self.next_leaf += 1;
        self.next_leaf - 1
    }

    /// Takes note of the fields that a new tree reads.
    pub(super) fn prepare(&mut self, number: usize, tree: &Tree) {
        for leaf in self.first_leaves[number]..self.leaves.len() {
            self.leaves[leaf].names.tree = number;
            for shape in &mut self.leaves[leaf].received {
                shape.find_read_fields(tree.blackboard());
            }
            self.update_for_name(leaf);
        }
    }

    /// Works out again what depends on the name of a leaf's service, action or topic.
    pub(super) fn update_for_name(&mut self, leaf: usize) {
        let record = &self.leaves[leaf];
        let fitting: Vec<_> = self.fitting(record).map(|(_, mock)| mock).collect();
        self.usage.peers.extend(record.names.ros.iter().map(|(_, name)| name.clone()));
        let is_watched = self.history.watches(&record.names);
        let topic_mock =
            matches!(record.role, LeafRole::Reader | LeafRole::Waiter).then(|| self.choose(leaf, None));
        let record = &mut self.leaves[leaf];
        (record.is_watched, record.was_called) = (is_watched, false);
        record.has_mock = !fitting.is_empty();
        record.needs_inputs = is_watched || fitting.iter().any(|mock| self.mocks[*mock].when.is_some());
        let name = record.full_name();
        record.topic.follow(name, topic_mock.flatten());
        for ((port, _), shape) in record.role.receives().iter().zip(&mut record.received) {
            let replies = fitting.iter().flat_map(|mock| self.mocks[*mock].replies());
            shape.infer(replies.filter_map(|reply| reply.output(port)));
        }
        if record.role == LeafRole::Taker {
            self.begin_stream(leaf);
        }
    }

    /// Whether a node of this type is real in the tree that was built: not every use of it is a mock leaf,
    /// or has its peers played by the mocks.
    pub fn runs_as_it_is(&self, type_id: &str) -> bool {
        let is_mocked = || self.leaves.iter().any(|leaf| &*leaf.names.type_id == type_id);
        !self.tf.leaf_types.contains(&type_id) && (self.real.contains(type_id) || !is_mocked())
    }
}

//! Which entries each node reads and writes, as its constructor declared them.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::FollowedInputs;
use super::steps::TrackedStep;
use crate::engine::blackboard::{Access, Blackboard, Slot, Use};
use crate::engine::tree::conditions::is_precondition;
use crate::engine::tree::{NodeId, NodeInfo, Outline, Ports};
use crate::model::xml::NodeKind;

/// What it means for an update that a node ran on the earlier request. A node that declares no role acts
/// or decides, and so has to run again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UpdateRole {
    /// It only writes entries or logs, so only the nodes that read those entries have to run again.
    Computes,
    /// Each round is work of its own, which a later round does not replace.
    Loops,
    /// Its first child decides the result, so the conditions below its other children do not.
    Recovers,
}

/// A part of a node that runs as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::engine::tree) enum NodePart {
    /// The node itself, with its ports.
    #[default]
    Behavior,
    /// One of its conditions, by its index.
    Script(u8),
}

/// Collected at load.
#[derive(Default)]
pub(in crate::engine::tree) struct NodeUses {
    /// What is being created: the node's index, and its part.
    pub current: (u32, NodePart),
    /// Every use of an entry, once the load is over.
    pub all: Vec<Use>,
    /// Whose each attribute's share of `all` is.
    attributes: Vec<((u32, NodePart), Range<usize>)>,
    roles: Vec<(u32, UpdateRole)>,
    followed: Vec<(u32, Range<usize>, FollowedInputs)>,
}

impl Ports<'_> {
    /// Declares the node's role in an update.
    pub(crate) fn update_role(&mut self, role: UpdateRole) {
        let uses = &mut self.load.node_uses;
        uses.roles.push((uses.current.0, role));
    }

    /// Declares ports whose changes the leaf may act on while it is RUNNING.
    pub(crate) fn follow<T>(&mut self, declare: impl FnOnce(&mut Self) -> T) -> (T, FollowedInputs) {
        let first = self.load.uses.len();
        let ports = declare(self);
        let inputs = FollowedInputs::new(self.load.uses[first..].iter().map(|used| used.slot).collect());
        let uses = &mut self.load.node_uses;
        uses.followed.push((uses.current.0, first..self.load.uses.len(), inputs.clone()));
        (ports, inputs)
    }
}

impl NodeUses {
    /// Takes every use, at the end of the load.
    pub fn finish(&mut self, all: Vec<Use>) {
        self.all = all;
        self.all.shrink_to_fit();
        self.attributes.shrink_to_fit();
        self.roles.shrink_to_fit();
    }

    /// Makes room for this many more nodes, with one attribute each.
    pub fn reserve(&mut self, nodes: usize) {
        self.attributes.reserve(nodes);
        self.roles.reserve(nodes);
    }

    /// Records that these uses are one attribute of the current node.
    pub fn add_attribute(&mut self, uses: Range<usize>) {
        if !uses.is_empty() {
            self.attributes.push((self.current, uses));
        }
    }

    /// The entries that hold the item of a loop, and are only read inside such a loop.
    /// Nothing can read a value that they had before.
    pub fn loop_items(&self, outline: &Outline, board: &Blackboard) -> HashSet<Slot> {
        let loops = self.roles.iter().filter(|(_, role)| *role == UpdateRole::Loops);
        let loops: HashSet<_> = loops.map(|(node, _)| (*node, NodePart::Behavior)).collect();
        let uses = self
            .attributes
            .iter()
            .flat_map(|(owner, uses)| self.all[uses.clone()].iter().map(move |used| (*owner, used)));
        let writes =
            uses.clone().filter(|(owner, used)| used.access == Access::Write && loops.contains(owner));
        let writes: HashSet<_> = writes.map(|((node, _), used)| (node as usize, used.slot)).collect();
        let mut items: HashSet<_> = writes.iter().map(|(_, slot)| *slot).collect();
        // Whatever reads the whole entry reads the field too.
        items.retain(|slot| board.self_and_parents(*slot).count() == 1);
        for ((node, _), used) in uses {
            let entry = board.self_and_parents(used.slot).last().unwrap_or(used.slot);
            let parent = outline.node(NodeId::from_index(node)).parent();
            let mut above = std::iter::successors(parent, NodeInfo::parent);
            let needs_value = used.access != Access::Write || used.slot != entry;
            if needs_value
                && items.contains(&entry)
                && !above.any(|node| writes.contains(&(node.id.index(), entry)))
            {
                items.remove(&entry);
            }
        }
        items
    }

    /// One step for each part of a node that uses an entry, and for each loop. They are in document order.
    pub(super) fn into_steps(self, outline: &Outline) -> Vec<TrackedStep> {
        let roles: HashMap<_, _> = self.roles.into_iter().collect();
        let followed: HashMap<_, _> =
            self.followed.into_iter().map(|(node, uses, inputs)| (node, (uses, inputs))).collect();
        let loops = roles.iter().filter(|(_, role)| **role == UpdateRole::Loops);
        let mut attributes = self.attributes;
        attributes.extend(loops.map(|(node, _)| ((*node, NodePart::Behavior), 0..0)));
        attributes.sort_by_key(|((node, _), _)| *node);
        let step = |attributes: &[((u32, NodePart), Range<usize>)]| {
            let (node, part) = attributes[0].0;
            let mut step = new_step(outline.node(NodeId::from_index(node)), part, &roles);
            let followed = followed.get(&node).filter(|_| part == NodePart::Behavior);
            step.followed = followed.map(|(_, inputs)| inputs.clone());
            for (_, uses) in attributes {
                if followed.is_none_or(|(followed, _)| !followed.contains(&uses.start)) {
                    add_uses(&mut step, &self.all[uses.clone()]);
                }
            }
            step
        };
        attributes.chunk_by(|a, b| a.0 == b.0).map(step).collect()
    }
}

fn new_step(node: NodeInfo, part: NodePart, roles: &HashMap<u32, UpdateRole>) -> TrackedStep {
    let has_role = |node: &NodeInfo, role| roles.get(&(node.id.index() as u32)) == Some(&role);
    let path = || std::iter::successors(Some(node), NodeInfo::parent);
    let is_recovery = path().zip(path().skip(1)).any(|(child, parent)| {
        has_role(&parent, UpdateRole::Recovers) && child.id.index() != parent.id.index() + 1
    });
    let mut step = TrackedStep::new(node.id, part);
    step.counts = match part {
        NodePart::Script(which) => is_precondition(which.into()) && !is_recovery,
        NodePart::Behavior if node.kind() == NodeKind::Action => !has_role(&node, UpdateRole::Computes),
        NodePart::Behavior => !is_recovery,
    };
    step.is_loop = part == NodePart::Behavior && has_role(&node, UpdateRole::Loops);
    step.outer_loop = path().skip(1).filter(|node| has_role(node, UpdateRole::Loops)).last().map(|it| it.id);
    step
}

/// Adds the uses of one attribute, which are in the order in which a script makes them.
fn add_uses(step: &mut TrackedStep, uses: &[Use]) {
    let first_write = step.writes.len();
    for &Use { slot, access, .. } in uses {
        match access {
            Access::Write | Access::Update => step.writes.push((slot, 0)),
            _ if step.writes[first_write..].iter().any(|(written, _)| *written == slot) => {}
            Access::Probe if step.part != NodePart::Behavior => step.tests.push(slot),
            Access::Read | Access::Probe => step.reads.push(slot),
        }
    }
}

//! The structure of a built tree, apart from its run state.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use crate::engine::blackboard::Scope;
use crate::model::diagnostic::Place;
use crate::model::resources::Resources;
use crate::model::saved_state::{SavedState, StateField};
use crate::model::xml::{Attribute, Document, ElementId, NodeKind, TreeRef};

/// A node of a built tree. Nodes are numbered in document order, with subtrees expanded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(NonZeroU32);

impl NodeId {
    /// The node with this [`NodeId::index`].
    pub fn from_index(index: u32) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index))
    }

    /// Counts from 0.
    #[inline]
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// The root.
impl Default for NodeId {
    fn default() -> Self {
        Self::from_index(0)
    }
}

impl StateField for NodeId {
    fn keep_in(&mut self, state: &mut SavedState) {
        *self = Self::from_index(state.exchange(self.index() as u32));
    }
}

/// One use of a tree: the main tree, its cleanup tree, or a subtree.
#[derive(Debug)]
pub struct Instance {
    /// The tree.
    pub tree: TreeRef,
    /// The scope of its blackboard keys.
    pub scope: Scope,
    /// Its first node.
    pub root: NodeId,
}

#[derive(Debug)]
pub(super) struct Row {
    pub instance: u32,
    pub element: ElementId,
    pub parent: Option<NodeId>,
    pub kind: NodeKind,
    pub is_call: bool,
}

/// Every node of a built tree, and where it was written. Any thread may hold one.
#[derive(Debug, Default)]
pub struct Outline {
    pub(super) instances: Vec<Instance>,
    pub(super) rows: Vec<Row>,
}

impl Outline {
    /// The main tree.
    pub fn tree(&self) -> &TreeRef {
        &self.instances[0].tree
    }

    /// The main tree, then each subtree and the cleanup tree, in the order of their nodes.
    pub fn instances(&self) -> &[Instance] {
        &self.instances
    }

    /// What a run holds: the `_resources` of the main tree, and any that its subtrees and cleanups name.
    pub(crate) fn resources(&self, is_background: bool) -> Resources {
        let is_named = is_background || self.tree().definition().resources.is_some();
        let mut resources = if is_named { Resources::nothing() } else { return Resources::Everything };
        for named in self.instances.iter().filter_map(|it| it.tree.definition().resources.as_ref()) {
            resources.extend(named);
        }
        resources
    }

    /// Every node. A parent comes before its children. The cleanup of a subtree is the second child of its call,
    /// and that of the main tree, a second root, comes last.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeInfo<'_>> {
        (0..self.rows.len() as u32).map(|index| self.node(NodeId::from_index(index)))
    }

    /// One node.
    pub fn node(&self, id: NodeId) -> NodeInfo<'_> {
        NodeInfo { outline: self, id }
    }
}

/// One node of an [`Outline`]. Displays as its type, its name, its location and the calls that lead to it.
#[derive(Clone, Copy)]
pub struct NodeInfo<'a> {
    outline: &'a Outline,
    /// Which node.
    pub id: NodeId,
}

impl<'a> NodeInfo<'a> {
    /// The node type, or for a subtree the tree's ID.
    pub fn type_id(&self) -> &'a str {
        &self.document().element(self.row().element).id
    }

    /// The `name` attribute, or else the type.
    pub fn name(&self) -> &'a str {
        let name = self.document().attribute(self.row().element, "name");
        name.map(|name| name.value.as_str()).filter(|name| !name.is_empty()).unwrap_or(self.type_id())
    }

    /// The kind.
    pub fn kind(&self) -> NodeKind {
        self.row().kind
    }

    /// Whether it only ticks what is written elsewhere: it calls a tree, or is a `<Child/>`.
    pub(crate) fn is_call(&self) -> bool {
        self.row().is_call
    }

    /// The attributes, as written.
    pub fn attributes(&self) -> &'a [Attribute] {
        self.document().attributes(self.row().element)
    }

    /// The parent, unless this is a root.
    pub fn parent(&self) -> Option<Self> {
        self.row().parent.map(|parent| self.outline.node(parent))
    }

    /// The use of a tree that this node is written in.
    pub fn instance(&self) -> &'a Instance {
        &self.outline.instances[self.row().instance as usize]
    }

    /// Where it is written.
    pub fn place(&self) -> Place {
        self.document().place(self.document().element(self.row().element).span)
    }

    fn row(&self) -> &'a Row {
        &self.outline.rows[self.id.index()]
    }

    fn document(&self) -> &'a Arc<Document> {
        &self.instance().tree.document
    }

    /// The node that calls the subtree that this one is written in.
    pub(super) fn caller(&self) -> Option<Self> {
        self.outline.node(self.instance().root).parent()
    }

    fn label(&self) -> String {
        match (self.type_id(), self.name()) {
            (id, name) if id == name => format!("{id} at {}", self.place()),
            (id, name) => format!("{id} {name:?} at {}", self.place()),
        }
    }
}

impl fmt::Display for NodeInfo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label())?;
        let callers = std::iter::successors(self.caller(), Self::caller);
        match list_callers(callers, |caller| format!("in {}", caller.label())) {
            Some(callers) => write!(f, " ({callers})"),
            None => Ok(()),
        }
    }
}

/// Joins a chain of calls, if there is any. Of a long one, only both ends are shown.
pub(super) fn list_callers<T>(
    calls: impl Iterator<Item = T> + Clone,
    describe: impl Fn(T) -> String,
) -> Option<String> {
    const AT_EACH_END: usize = 4;
    let count = calls.clone().count();
    let shown = calls.enumerate().filter_map(|(index, call)| match index {
        _ if index < AT_EACH_END || index + AT_EACH_END >= count => Some(describe(call)),
        AT_EACH_END => Some("...".into()),
        _ => None,
    });
    (count > 0).then(|| shown.collect::<Vec<_>>().join(", "))
}

//! The content of one XML file, always in version 4 of the format.

use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;

use crate::model::diagnostic::{Place, SourceFile, Span};
use crate::model::resources::Resources;

/// One parsed file.
#[derive(Debug)]
pub struct Document {
    /// The text that spans point into.
    pub source: Arc<SourceFile>,
    /// The root's `main_tree_to_execute`.
    pub main_tree: Option<Attribute>,
    /// The `<BehaviorTree>` elements.
    pub trees: Vec<TreeDefinition>,
    /// The entries of `<TreeNodesModel>`.
    pub models: Vec<NodeModel>,
    /// The root's `_library`: whether its trees are only an offer to the trees of other files.
    pub(crate) is_library: bool,
    /// Whether its `BTCPP_format` is 4.
    pub(crate) says_version4: bool,
    /// The nodes of every tree, each followed by its descendants.
    pub(super) elements: Vec<Element>,
    pub(super) attributes: Vec<Attribute>,
}

/// A `<BehaviorTree>` with exactly one child.
#[derive(Debug)]
pub struct TreeDefinition {
    /// Its `ID`.
    pub id: CompactString,
    /// Its `_cleanup`: the tree that runs when a run of this one does not succeed.
    pub cleanup: Option<Attribute>,
    /// Its `_resources`: what its runs hold.
    pub resources: Option<Resources>,
    /// Its `_durable`: whether its runs survive a restart of the node.
    pub is_durable: bool,
    /// Its child.
    pub root: ElementId,
    /// Its tag name.
    pub span: Span,
}

/// Identifies an [`Element`] within its document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ElementId(pub(super) u32);

/// One node of a tree, as written.
#[derive(Debug)]
pub struct Element {
    /// The node type or tree that it names: `X` in both `<X/>` and `<Action ID="X"/>`.
    pub id: CompactString,
    /// The kind, if it is written in the explicit form, such as `<Action ID="X"/>`.
    pub explicit: Option<NodeKind>,
    /// Where `id` is written.
    pub span: Span,
    pub(super) attributes: Range<u32>,
    /// The index after its last descendant.
    pub(super) end: u32,
}

/// An attribute, with its entities replaced.
#[derive(Clone, Debug)]
pub struct Attribute {
    /// Its name.
    pub name: CompactString,
    /// Its value.
    pub value: CompactString,
    /// From its name to its closing quote.
    pub span: Span,
}

/// The kinds of node, named as their explicit tags are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeKind {
    /// A leaf that may take several ticks.
    Action,
    /// A leaf that finishes within one tick.
    Condition,
    /// A node with one child or more.
    Control,
    /// A node with one child.
    Decorator,
    /// A call of another tree.
    SubTree,
}

/// The ports of a node type or a tree, as editors such as Groot2 read them.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeModel {
    /// The node type or tree.
    pub id: String,
    /// Its kind.
    pub kind: NodeKind,
    /// Its ports.
    pub ports: Vec<PortModel>,
}

impl NodeModel {
    pub(crate) fn port(&self, name: &str) -> Option<&PortModel> {
        self.ports.iter().find(|port| port.name == name)
    }

    /// "its ports are a, b".
    pub(crate) fn describe_ports(&self) -> String {
        let names: Vec<_> = self.ports.iter().map(|port| port.name.as_str()).collect();
        if names.is_empty() {
            "it has no ports".into()
        } else {
            format!("its ports are {}", names.join(", "))
        }
    }
}

/// One port of a [`NodeModel`].
#[derive(Clone, Debug, PartialEq)]
pub struct PortModel {
    /// Its name.
    pub name: String,
    /// Input, output or both.
    pub direction: Direction,
    /// Its type's name, or empty.
    pub type_name: String,
    /// The value of an omitted port. An empty default makes it optional.
    pub default: Option<String>,
    /// What it is for, or empty.
    pub description: String,
}

/// The direction of a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The node reads it.
    Input,
    /// The node writes it.
    Output,
    /// The node does both.
    InOut,
}

impl Document {
    pub(super) fn empty(source: Arc<SourceFile>) -> Self {
        let (trees, models, elements, attributes) = Default::default();
        Self {
            source,
            main_tree: None,
            trees,
            models,
            is_library: false,
            says_version4: false,
            elements,
            attributes,
        }
    }

    /// One node.
    pub fn element(&self, id: ElementId) -> &Element {
        &self.elements[id.0 as usize]
    }

    /// A node's attributes in order, `name` included, without the `ID` of the explicit form.
    pub fn attributes(&self, id: ElementId) -> &[Attribute] {
        let range = &self.element(id).attributes;
        &self.attributes[range.start as usize..range.end as usize]
    }

    /// One attribute of a node.
    pub fn attribute(&self, id: ElementId, name: &str) -> Option<&Attribute> {
        self.attributes(id).iter().find(|attribute| attribute.name == name)
    }

    /// A node's children, in order.
    pub fn children(&self, id: ElementId) -> impl Iterator<Item = ElementId> + Clone {
        let end = self.element(id).end;
        let within = move |index: u32| (index < end).then_some(ElementId(index));
        std::iter::successors(within(id.0 + 1), move |child| within(self.element(*child).end))
    }

    /// A node and all its descendants, in document order.
    pub fn descendants(
        &self,
        id: ElementId,
    ) -> impl ExactSizeIterator<Item = ElementId> + DoubleEndedIterator + use<> {
        (id.0..self.element(id).end).map(ElementId)
    }

    /// The place of a span of this document.
    pub fn place(&self, span: Span) -> Place {
        Place { source: self.source.clone(), span }
    }
}

/// One tree of one document. It keeps the document alive, so a reload never changes it.
#[derive(Clone, Debug)]
pub struct TreeRef {
    /// The file.
    pub document: Arc<Document>,
    /// The index in its `trees`.
    pub index: usize,
}

/// Tells a tree from all others, for as long as its library lives.
pub(crate) type TreeIdentity = (usize, usize);

impl TreeRef {
    pub(crate) fn identity(&self) -> TreeIdentity {
        (Arc::as_ptr(&self.document).addr(), self.index)
    }

    /// The tree.
    pub fn definition(&self) -> &TreeDefinition {
        &self.document.trees[self.index]
    }

    /// The tree's ID.
    pub fn id(&self) -> &str {
        &self.definition().id
    }
}

impl PartialEq for TreeRef {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.document, &other.document) && self.index == other.index
    }
}

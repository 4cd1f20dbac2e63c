//! `<Child/>`, which makes a tree a decorator: it stands for the node that is written inside the tree's call.

use std::sync::Arc;

use super::assemble::{Assembler, BuildPosition};
use super::attributes::is_port;
use super::{Builder, ElementSite};
use crate::engine::blackboard::Scope;
use crate::engine::tree::{Node, NodeId};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::xml::{Document, ElementId, NodeKind, NodeModel, TreeRef};

/// The tag.
pub(crate) const CHILD: &str = "Child";

/// The child of a call, and where it is written.
pub(super) struct GivenChild<'t> {
    at: BuildPosition<'t>,
    element: ElementId,
}

impl Builder<'_> {
    /// Whether `Child` is free, since the user has no node type or tree of that name.
    pub(crate) fn has_child_tag(&self) -> bool {
        self.registry.kind(CHILD).is_none() && !self.library.has_id(CHILD)
    }

    /// Whether an element is a `<Child/>`. One with ports or children is an unknown node of the user's own.
    pub(crate) fn is_child_tag(&self, document: &Document, id: ElementId) -> bool {
        let element = document.element(id);
        element.id == CHILD
            && element.explicit != Some(NodeKind::SubTree)
            && document.children(id).next().is_none()
            && !document.attributes(id).iter().any(is_port)
            && self.has_child_tag()
    }

    /// Whether a tree has a `<Child/>`.
    pub(crate) fn is_decorator(&self, tree: &TreeRef) -> bool {
        tree.document.descendants(tree.definition().root).any(|id| self.is_child_tag(&tree.document, id))
    }

    /// Whether an element calls a tree that has a `<Child/>`.
    pub(super) fn calls_decorator(&self, document: &Arc<Document>, id: ElementId) -> bool {
        matches!(self.callee(document, id), Some(Ok(tree)) if self.is_decorator(&tree))
    }

    /// The ports of a tree that is used in the file `from`. An editor saves those of a decorator as a `Decorator`.
    pub(crate) fn tree_model(&self, tree: &TreeRef, from: &Arc<Document>) -> Option<&NodeModel> {
        self.library.model(tree, from).or_else(|| {
            let model = self.library.node_model(tree.id(), &tree.document)?;
            (model.kind == NodeKind::Decorator && self.is_decorator(tree)).then_some(model)
        })
    }
}

/// Whether `finding` only says that `tree` is a decorator, and so cannot run by itself.
pub(crate) fn is_about_missing_caller(finding: &Diagnostic, tree: &TreeRef) -> bool {
    finding.message == cannot_run_alone(tree.id())
}

fn cannot_run_alone(id: &str) -> String {
    format!("`{id}` has a `<{CHILD}/>`, so it is a decorator and cannot run by itself")
}

impl Assembler<'_> {
    /// The root of `tree`, which the node `id` calls with the child `element`. No summary can stand for it.
    #[inline(never)]
    pub(super) fn expand_decorator(
        &mut self,
        (id, at): (NodeId, &BuildPosition),
        element: ElementId,
        tree: &TreeRef,
        scope: Scope,
    ) -> Option<Vec<Node>> {
        let child = GivenChild { at: BuildPosition { is_counted: true, ..*at }, element };
        let inside = self.instantiate(tree, scope, Some(id), at.depth + 1);
        Some(vec![self.node(BuildPosition { child: Some(&child), ..inside }, tree.definition().root)?])
    }

    /// Creates the nodes that the `<Child/>` with this `id` and `depth` stands for.
    #[inline(never)]
    pub(super) fn expand_child(&mut self, id: NodeId, depth: usize, child: &GivenChild) -> Option<Vec<Node>> {
        Some(vec![
            self.node(BuildPosition { parent: Some(id), depth: depth + 1, ..child.at }, child.element)?,
        ])
    }

    /// Checks the number of children of a call of `tree`. A missing one shows when a `<Child/>` needs it.
    pub(super) fn check_children(&mut self, site: ElementSite, tree: &TreeRef) {
        if site.children == 0 {
            return;
        }
        if self.builder.is_decorator(tree) {
            return self.load.ports(site).expect_children(1..=1);
        }
        let message = format!("`{}` must have no children, but has {}", site.type_id, site.children);
        let help = match self.builder.has_child_tag() {
            true => format!("to make it a decorator, put a <{CHILD}/> with no ports in its tree"),
            false => format!("no tree can be a decorator while a node type or a tree is named `{CHILD}`"),
        };
        self.load.report(Severity::Error, site.span, message, Some(help));
    }

    /// Reports a `<Child/>` that stands for nothing, at the call of its tree if there is one.
    pub(super) fn report_missing_child(&mut self, site: ElementSite) {
        // It may be a leaf of the user's own that is compiled elsewhere.
        let severity = if self.builder.allow_unknown { Severity::Warning } else { Severity::Error };
        let (id, instance) = (site.tree_id, self.load.instance);
        let (place, message) = match self.load.callers[instance as usize] {
            _ if self.alone => return,
            Some(call) => {
                (call, format!("`{id}` has a `<{CHILD}/>`, so it must have exactly one child, but has 0"))
            }
            None => ((instance, site.span), cannot_run_alone(id)),
        };
        self.load.report_in(place, severity, message, Some(format!("write <{id}>, a node, and </{id}>")));
    }
}

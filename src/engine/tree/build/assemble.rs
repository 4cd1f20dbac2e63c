//! Creating the nodes of a tree from its XML elements.

use anyhow::{Result, bail};

use super::size::{MAX_DEPTH, SizeCounter, too_deep};
use super::{Assembled, BuildState, Builder, ElementSite, attributes, entries, remap};
use crate::engine::blackboard::Scope;
use crate::engine::tree::conditions::Conditions;
use crate::engine::tree::outline::Row;
use crate::engine::tree::ports::reference;
use crate::engine::tree::registry::NodeType;
use crate::engine::tree::subtree::SubTree;
use crate::engine::tree::{Behavior, Board, Immediate, Instance, Node, NodeId, Outline, Status};
use crate::model::diagnostic::{Severity, Span, did_you_mean};
use crate::model::panic::catch_panic;
use crate::model::value::{Path, Type};
use crate::model::xml::{ElementId, FindError, NodeKind, TreeRef};

/// How many names are compared in all for a "did you mean", which takes a search of all known ones.
const MAX_COMPARISONS: usize = 500_000;

pub(super) struct Assembler<'a> {
    builder: &'a Builder<'a>,
    warnings: bool,
    load: BuildState,
    outline: Outline,
    size_counter: SizeCounter,
    /// Whether calls are checked but not followed.
    pub alone: bool,
    /// Whether an unknown subtree shares its caller's entries, and so may write any of them.
    has_unknown_writer: bool,
}

/// Where in the expanded tree an element is.
#[derive(Clone, Copy)]
struct BuildPosition<'t> {
    tree: &'t TreeRef,
    scope: Scope,
    instance: u32,
    parent: Option<NodeId>,
    depth: usize,
}

/// A node without its children.
struct BuiltNode {
    behavior: Box<dyn Behavior>,
    kind: NodeKind,
    conditions: Option<Box<Conditions>>,
    call: Option<(TreeRef, Scope)>,
}

impl<'a> Assembler<'a> {
    pub fn new(builder: &'a Builder<'a>, warnings: bool) -> Self {
        let mut load = BuildState::new(builder.registry.constants.clone());
        load.declared_types = builder.declared_types.clone();
        let (outline, size_counter) = Default::default();
        Self { builder, warnings, load, outline, size_counter, alone: false, has_unknown_writer: false }
    }

    pub fn assemble(mut self, tree: &TreeRef) -> Assembled {
        remap::inputs(&mut self.load, &self.builder.inputs);
        let roots = self.root(tree).map(|root| (root, self.cleanup(tree)));
        if roots.is_some() && !self.alone {
            entries::check(&mut self.load, &self.builder.inputs, self.warnings && !self.has_unknown_writer);
        }
        Assembled { roots, outline: self.outline, load: self.load }
    }

    fn root(&mut self, tree: &TreeRef) -> Option<Node> {
        let at = self.instantiate(tree, Scope::ROOT, None, 0);
        let span = tree.definition().span;
        self.size_counter.count_root(tree).map_err(|message| self.error(span, message)).ok()?;
        if let Some(model) = self.builder.library.model(tree, &tree.document) {
            remap::root(&mut self.load, model, span);
        }
        let root = self.node(at, tree.definition().root);
        self.size_counter.end_root(tree);
        root
    }

    fn cleanup(&mut self, tree: &TreeRef) -> Option<Node> {
        let named = tree.definition().cleanup.as_ref()?;
        self.load.instance = 0;
        match self.builder.library.find(named.value.trim(), Some(&tree.document)) {
            Ok(cleanup) => return self.root(&cleanup),
            Err(error) => {
                self.load.report(self.severity(&error), named.span, format!("`_cleanup`: {error}"), None)
            }
        }
        None
    }

    fn instantiate<'t>(
        &mut self,
        tree: &'t TreeRef,
        scope: Scope,
        parent: Option<NodeId>,
        depth: usize,
    ) -> BuildPosition<'t> {
        let instance = self.outline.instances.len() as u32;
        let root = NodeId::from_index(self.outline.rows.len() as u32);
        self.outline.instances.push(Instance { tree: tree.clone(), scope, root });
        self.load.sources.push(tree.document.source.clone());
        let caller =
            |call: NodeId| (self.outline.rows[call.index()].instance, self.outline.node(call).place().span);
        self.load.callers.push(parent.map(caller));
        self.load.instance = instance;
        BuildPosition { tree, scope, instance, parent, depth }
    }

    /// `None` if a limit was exceeded, which ends the build. This recurses, so it keeps little on the stack.
    fn node(&mut self, at: BuildPosition, element: ElementId) -> Option<Node> {
        let id = NodeId::from_index(self.outline.rows.len() as u32);
        self.load.node_uses.current.0 = id.index() as u32;
        let BuiltNode { behavior, kind, conditions, call } = self.make(at, element)?;
        self.outline.rows.push(Row { instance: at.instance, element, parent: at.parent, kind });
        let children = match &call {
            Some(_) if self.alone => Vec::new(),
            Some((tree, scope)) => {
                let inside = self.instantiate(tree, *scope, Some(id), at.depth + 1);
                let hidden_uses = self.load.hidden_uses;
                let root = self.node(inside, tree.definition().root)?;
                if self.warnings && self.load.hidden_uses == hidden_uses {
                    self.check_call(at, element, *scope);
                }
                vec![root]
            }
            None => {
                let elements = at.tree.document.children(element);
                let mut children = Vec::with_capacity(elements.clone().count());
                for child in elements {
                    children.push(
                        self.node(BuildPosition { parent: Some(id), depth: at.depth + 1, ..at }, child)?,
                    );
                }
                children
            }
        };
        Some(Node::new(id, behavior, conditions, children))
    }

    /// Checks a call whose subtree has been created in `inner`.
    #[inline(never)]
    fn check_call(&mut self, at: BuildPosition, id: ElementId, inner: Scope) {
        let document = &at.tree.document;
        self.load.instance = at.instance;
        remap::warn_of_unused_ports(&mut self.load, &document.element(id).id, document.attributes(id), inner);
    }

    #[inline(never)]
    fn make(&mut self, at: BuildPosition, id: ElementId) -> Option<BuiltNode> {
        let (registry, document) = (self.builder.registry, &at.tree.document);
        let element = document.element(id);
        self.load.instance = at.instance;
        if at.depth >= MAX_DEPTH {
            self.error(element.span, too_deep());
            return None;
        }
        let site = ElementSite {
            tree_id: at.tree.id(),
            type_id: &element.id,
            span: element.span,
            attributes: document.attributes(id),
            children: document.children(id).count(),
            scope: at.scope,
        };
        let conditions = attributes::conditions(&mut self.load.ports(site), self.warnings);
        let registered =
            registry.types.get(site.type_id).filter(|_| element.explicit != Some(NodeKind::SubTree));
        let is_user_type_with_same_name =
            || self.builder.allow_unknown && attributes::is_user_type_with_same_name(site, registry);
        let registered = registered.filter(|_| !is_user_type_with_same_name());
        let interceptor = registry.interceptor.as_ref().filter(|_| site.children == 0);
        let mut call = None;
        let (behavior, kind) = if let Some(replacement) =
            interceptor.and_then(|replace| replace(&mut self.load.ports(site)))
        {
            self.load.hidden_uses += 1;
            (replacement, registered.map_or(NodeKind::Action, |ty| ty.kind))
        } else if let Some(ty) = registered {
            (self.construct(ty, site), ty.kind)
        } else {
            match self.builder.library.find(site.type_id, Some(document)) {
                Ok(tree) => {
                    call = Some(self.call(at, site, tree, element.explicit != Some(NodeKind::SubTree))?);
                    (Box::new(SubTree) as Box<dyn Behavior>, NodeKind::SubTree)
                }
                Err(error) => (placeholder(), self.unknown(site, element.explicit, &error)),
            }
        };
        Some(BuiltNode { behavior, kind, conditions, call })
    }

    fn construct(&mut self, ty: &NodeType, site: ElementSite) -> Box<dyn Behavior> {
        let errors_before = self.load.errors;
        let mut ports = self.load.ports(site);
        let constructed = catch_panic(|| (ty.make)(&mut ports)).map(|made| ports.guard_fixed(made));
        let has_port_error = ports.load.errors > errors_before;
        attributes::reject_unknown(&mut ports, self.builder.registry);
        if ports.text("_autoremap").is_some_and(|text| !text.is_empty()) {
            ports.warn("_autoremap", "only a subtree has this setting, so it does nothing here");
        }
        ports.load.hidden_uses += usize::from(has_port_error);
        if !ports.children_checked {
            ports.expect_children(match ty.kind {
                NodeKind::Control => 1..=usize::MAX,
                NodeKind::Decorator => 1..=1,
                _ => 0..=0,
            });
        }
        constructed.unwrap_or_else(|error| {
            if !has_port_error {
                self.error(site.span, format!("`{}`: {error:#}", site.type_id));
            }
            placeholder()
        })
    }

    fn call(
        &mut self,
        at: BuildPosition,
        site: ElementSite,
        tree: TreeRef,
        as_tag: bool,
    ) -> Option<(TreeRef, Scope)> {
        if at.scope == Scope::ROOT && !self.alone {
            self.size_counter
                .count_call(self.builder, &tree)
                .map_err(|message| self.error(site.span, message))
                .ok()?;
        }
        let model = self.builder.library.model(&tree, &at.tree.document);
        let mut ports = self.load.ports(site);
        ports.expect_children(0..=0);
        let scope = remap::call(&mut ports, model, as_tag);
        Some((tree, scope))
    }

    /// Reports an element that names nothing usable, and guesses its kind.
    fn unknown(&mut self, site: ElementSite, explicit: Option<NodeKind>, error: &FindError) -> NodeKind {
        let (id, is_subtree) = (site.type_id, explicit == Some(NodeKind::SubTree));
        let (message, help) = match (error.is_unknown(), is_subtree) {
            (false, _) => (error.to_string(), None),
            (true, true) => (format!("there is no tree `{id}`"), self.hint(id)),
            (true, false) if self.builder.registry.kind(id).is_some() => (
                format!(
                    "this `{id}` is treated as an unknown type: its ports differ from the built-in one's"
                ),
                None,
            ),
            (true, false) => (format!("there is no node type or tree `{id}`"), self.hint(id)),
        };
        self.load.report(self.severity(error), site.span, message, help);
        self.load.hidden_uses += 1;
        self.has_unknown_writer |= site.attributes.iter().any(|given| given.name == "_autoremap");
        // Any of its ports may be an output.
        let keys = site.attributes.iter().filter(|given| attributes::is_port(given)).filter_map(reference);
        for path in keys.filter_map(|key| Path::parse(key).ok()) {
            let slot = self.load.blackboard.resolve(site.scope, &path);
            self.load.blackboard.provide(slot);
            self.load.typed_writes.push((slot, Type::Any));
        }
        explicit.unwrap_or(match site.children {
            0 => NodeKind::Action,
            1 => NodeKind::Decorator,
            _ => NodeKind::Control,
        })
    }

    fn hint(&self, id: &str) -> Option<String> {
        let mut hints = self.builder.hints.lock();
        let (types, trees) = (self.builder.registry.types.keys(), self.builder.library.ids());
        if hints.len() * (types.len() + trees.len()) < MAX_COMPARISONS && !hints.contains_key(id) {
            hints.insert(id.into(), did_you_mean(id, types.map(String::as_str).chain(trees)));
        }
        hints.get(id).cloned().flatten()
    }

    fn severity(&self, error: &FindError) -> Severity {
        if self.builder.allow_unknown && error.is_unknown() { Severity::Warning } else { Severity::Error }
    }

    fn error(&mut self, span: Span, message: String) {
        self.load.report(Severity::Error, span, message, None);
    }
}

/// Replaces a node that could not be created.
fn placeholder() -> Box<dyn Behavior> {
    Box::new(Immediate(|_: &mut Board| -> Result<Status> { bail!("this node type is not known") }))
}

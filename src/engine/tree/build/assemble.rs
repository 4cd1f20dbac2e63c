//! Creating the nodes of a tree from its XML elements.

use anyhow::{Result, bail};

use super::child::GivenChild;
use super::cleanup::NamedCleanup;
use super::size::{MAX_DEPTH, SizeCounter, too_deep};
use super::summary::finish_summaries;
use super::{
    Assembled, BuildState, Builder, ElementSite, SubtreeCache, attributes, entries, literals, remap, types,
    unknown,
};
use crate::engine::blackboard::Scope;
use crate::engine::tree::conditions::Conditions;
use crate::engine::tree::outline::Row;
use crate::engine::tree::registry::NodeType;
use crate::engine::tree::subtree::{SubTree, SubTreeWithCleanup, SubTreeWithIdleFlag};
use crate::engine::tree::{Behavior, Board, Immediate, Instance, Node, NodeId, NodeInfo, Outline, Status};
use crate::model::diagnostic::{Severity, Span};
use crate::model::panic::catch_panic;
use crate::model::xml::{ElementId, NodeKind, TreeRef};

pub(super) struct Assembler<'a> {
    pub builder: &'a Builder<'a>,
    pub cache: &'a mut SubtreeCache,
    pub warnings: bool,
    pub load: BuildState,
    pub outline: Outline,
    size_counter: SizeCounter,
    /// Whether calls are checked but not followed.
    pub alone: bool,
    /// Whether a subtree's summary may stand for its nodes. Such a tree cannot run.
    pub summarises: bool,
    /// How many summaries are being made around this build.
    pub nesting: usize,
    /// The depth of the deepest node so far.
    pub deepest: usize,
}

/// Where in the expanded tree an element is.
#[derive(Clone, Copy)]
pub(super) struct BuildPosition<'t> {
    pub tree: &'t TreeRef,
    pub scope: Scope,
    pub instance: u32,
    pub parent: Option<NodeId>,
    pub depth: usize,
    /// What a `<Child/>` stands for here.
    pub child: Option<&'t GivenChild<'t>>,
    /// Whether the calls here were counted with a call around them.
    pub is_counted: bool,
}

/// A node without its children.
struct BuiltNode {
    behavior: Box<dyn Behavior>,
    kind: NodeKind,
    conditions: Option<Box<Conditions>>,
    below: NodesBelow,
}

/// Where the children of a node come from.
enum NodesBelow {
    /// The element's own.
    Written,
    /// Nowhere, since it has been replaced.
    Nothing,
    Call(TreeRef, Scope),
    /// It is a `<Child/>`.
    Given,
}

impl<'a> Assembler<'a> {
    pub fn new(builder: &'a Builder<'a>, cache: &'a mut SubtreeCache, warnings: bool) -> Self {
        let mut load = BuildState::new(builder.registry.constants.clone());
        load.may_be_constant = builder.registry.may_be_constant.clone();
        load.declared_types = builder.declared_types.clone();
        load.type_rules = (warnings && builder.follows_types).then(Box::default);
        let (outline, size_counter) = Default::default();
        Self {
            builder,
            cache,
            warnings,
            load,
            outline,
            size_counter,
            alone: false,
            summarises: false,
            nesting: 0,
            deepest: 0,
        }
    }

    pub fn assemble(mut self, tree: &TreeRef) -> Assembled {
        let inputs = self.builder.inputs.iter().map(|(key, _)| key);
        let inputs = remap::inputs(&mut self.load, inputs.chain(&self.builder.possible_inputs));
        types::give_inputs(&mut self.load, self.builder);
        let roots = self.root(tree).map(|root| (root, self.main_cleanup(tree)));
        if roots.is_some() && !self.alone {
            finish_summaries(&mut self.load, false);
            if tree.definition().is_durable {
                self.check_durable(tree);
            }
            if self.warnings {
                literals::check_operands(&mut self.load, &inputs);
            }
            entries::check(&mut self.load, &self.builder.inputs, self.warnings);
            if self.warnings {
                types::check(&mut self.load);
                literals::check_keys(&mut self.load);
            }
        }
        if roots.is_none() {
            // The entries of the subtrees that were expanded have not been checked.
            self.cache.calls.clear();
        }
        Assembled { roots, outline: self.outline, load: self.load }
    }

    /// Reports the first use of each node type whose state cannot be saved.
    fn check_durable(&mut self, tree: &TreeRef) {
        let (types, mut seen) = (&self.builder.registry.types, foldhash::HashSet::default());
        let is_unfit =
            |node: &NodeInfo| !node.is_call() && types.get(node.type_id()).is_some_and(|ty| !ty.is_durable);
        let unfit = self.outline.nodes().filter(is_unfit).filter(|node| seen.insert(node.type_id()));
        let messages: Vec<_> = unfit
            .map(|node| format!("`{}` cannot be durable: {node} has no saved state", tree.id()))
            .collect();
        self.load.instance = 0;
        for message in messages {
            let help =
                "declare its state, and call `Registry::allow_durable` for its type; or remove `_durable`";
            self.load.report(Severity::Error, tree.definition().span, message, Some(help.into()));
        }
    }

    pub fn root(&mut self, tree: &TreeRef) -> Option<Node> {
        let at = self.instantiate(tree, Scope::ROOT, None, 0);
        let span = tree.definition().span;
        self.size_counter.count_root(tree).map_err(|message| self.error(span, message)).ok()?;
        self.reserve();
        if let Some(model) = self.builder.tree_model(tree, &tree.document) {
            remap::defaults(&mut self.load, self.builder.registry, Scope::ROOT, model, span);
        }
        let root = self.node(at, tree.definition().root);
        self.idle_flag(Scope::ROOT);
        root
    }

    /// Makes room in the lists for the nodes that have been counted. A list that grows leaves gaps in the heap.
    /// The next nodes would be scattered over those, and hundreds of small trees would tick half as fast.
    fn reserve(&mut self) {
        if !self.warnings {
            let count = self.size_counter.nodes().saturating_sub(self.outline.rows.len());
            self.outline.rows.reserve(count);
            self.load.reserve(count);
        }
    }

    pub fn instantiate<'t>(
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
        BuildPosition { tree, scope, instance, parent, depth, child: None, is_counted: scope != Scope::ROOT }
    }

    /// `None` if a limit was exceeded, which ends the build. This recurses, so it keeps little on the stack.
    pub fn node(&mut self, at: BuildPosition, element: ElementId) -> Option<Node> {
        let id = NodeId::from_index(self.outline.rows.len() as u32);
        self.load.node_uses.current.0 = id.index() as u32;
        let BuiltNode { mut behavior, kind, conditions, below } = self.make(at, element)?;
        let is_call = matches!(below, NodesBelow::Call(..) | NodesBelow::Given);
        self.outline.rows.push(Row { instance: at.instance, element, parent: at.parent, kind, is_call });
        let children = match &below {
            NodesBelow::Nothing => Vec::new(),
            NodesBelow::Given => self.expand_child(id, at.depth, at.child?)?,
            NodesBelow::Call(tree, scope) if !self.alone => {
                let hidden_uses = self.load.hidden_uses;
                let cleanup = NamedCleanup::of_call(&at.tree.document, element, tree);
                let callee = self.outline.instances.len() as u32;
                let root = match at.tree.document.children(element).next() {
                    Some(child) => self.expand_decorator((id, &at), child, tree, *scope),
                    None => self.expand((id, at.depth), tree, *scope, cleanup.is_none()),
                }?;
                if let Some(named) = cleanup
                    && let Some(site) = self.subtree_cleanup((id, &at), named, (*scope, callee))?
                {
                    behavior = Box::new(SubTreeWithCleanup::new(site));
                }
                if let Some(flag) = self.idle_flag(*scope) {
                    behavior = Box::new(SubTreeWithIdleFlag { flag, call: behavior });
                }
                if self.warnings && self.load.hidden_uses == hidden_uses {
                    self.check_call(at, element, tree, *scope);
                }
                root
            }
            NodesBelow::Written | NodesBelow::Call(..) => {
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
    fn check_call(&mut self, at: BuildPosition, id: ElementId, tree: &TreeRef, inner: Scope) {
        let document = &at.tree.document;
        self.load.instance = at.instance;
        let element = document.element(id);
        let enforced =
            self.builder.tree_model(tree, document).filter(|_| element.explicit != Some(NodeKind::SubTree));
        remap::warn_of_unused_ports(&mut self.load, (&element.id, document.attributes(id)), enforced, inner);
    }

    #[inline(never)]
    fn make(&mut self, at: BuildPosition, id: ElementId) -> Option<BuiltNode> {
        let (registry, document) = (self.builder.registry, &at.tree.document);
        let element = document.element(id);
        self.load.instance = at.instance;
        self.deepest = self.deepest.max(at.depth);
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
        let registered = self.builder.node_type(document, id);
        let may_replace = |_: &_| site.children == 0 || self.builder.calls_decorator(document, id);
        let interceptor = registry.interceptor.as_ref().filter(may_replace);
        let (mut below, is_child) = (NodesBelow::Written, self.builder.is_child_tag(document, id));
        let (behavior, kind) = if is_child && at.child.is_some() {
            below = NodesBelow::Given;
            (Box::new(SubTree) as Box<dyn Behavior>, NodeKind::Decorator)
        } else if let Some(replacement) = interceptor.and_then(|replace| replace(&mut self.load.ports(site)))
        {
            self.load.hidden_uses += 1;
            below = NodesBelow::Nothing;
            (replacement, registered.map_or(NodeKind::Action, |ty| ty.kind))
        } else if let Some(ty) = registered {
            (self.construct(ty, site), ty.kind)
        } else if is_child {
            self.report_missing_child(site);
            (placeholder(), NodeKind::Action)
        } else {
            match self.builder.library.find(site.type_id, Some(document)) {
                Ok(tree) => {
                    below = self.call(at, (id, site), tree)?;
                    (Box::new(SubTree) as Box<dyn Behavior>, NodeKind::SubTree)
                }
                Err(error) => {
                    self.load.hidden_uses += 1;
                    if unknown::shares_entries(site) {
                        self.open_scopes(at.scope, at.parent);
                    }
                    let written = (document, element.explicit);
                    (placeholder(), self.builder.report_unknown(&mut self.load, written, site, &error))
                }
            }
        };
        // A check ticks nothing, so the next node can have this one's memory.
        let (behavior, conditions) =
            if self.warnings { (placeholder(), None) } else { (behavior, conditions) };
        Some(BuiltNode { behavior, kind, conditions, below })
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
        if ports.text("_cleanup").is_some_and(|text| !text.is_empty()) {
            ports.warn("_cleanup", "only a tree or a subtree has a cleanup, so it does nothing here");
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
        (id, site): (ElementId, ElementSite),
        tree: TreeRef,
    ) -> Option<NodesBelow> {
        let document = &at.tree.document;
        if !at.is_counted && !self.alone {
            self.size_counter
                .count_call(self.builder, &mut self.cache.sizes, &tree, (document, id))
                .map_err(|message| self.error(site.span, message))
                .ok()?;
            self.reserve();
        }
        self.check_children(site, &tree);
        let model = self.builder.tree_model(&tree, document);
        let as_tag = document.element(id).explicit != Some(NodeKind::SubTree);
        let scope = remap::call(&mut self.load.ports(site), model, as_tag);
        Some(NodesBelow::Call(tree, scope))
    }

    /// Notes that any entry of `scope` may be written, and so may any that its callers give it.
    pub fn open_scopes(&mut self, scope: Scope, caller: Option<NodeId>) {
        let callers = std::iter::successors(caller.map(|id| self.outline.node(id)), |node| node.parent());
        self.load.open_scopes.extend(callers.map(|node| node.instance().scope).chain([scope]));
    }

    fn error(&mut self, span: Span, message: String) {
        self.load.report(Severity::Error, span, message, None);
    }
}

/// Replaces a node that could not be created.
fn placeholder() -> Box<dyn Behavior> {
    Box::new(Immediate(|_: &mut Board| -> Result<Status> { bail!("this node type is not known") }))
}

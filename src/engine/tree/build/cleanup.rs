//! Creating the nodes of `_cleanup` trees, which work on the blackboard of the tree that they clean up after.

use std::sync::Arc;

use super::assemble::{Assembler, BuildPosition};
use super::{Builder, remap};
use crate::engine::blackboard::Scope;
use crate::engine::tree::cleanups::{CAUSE_KEYS, CleanupSite, CleanupTree};
use crate::engine::tree::{Node, NodeId};
use crate::model::value::{Path, StaticType, Type};
use crate::model::xml::{Attribute, Document, ElementId, FindError, TreeRef};

/// A `_cleanup` attribute, and the file that it is in.
#[derive(Clone, Copy)]
pub(crate) struct NamedCleanup<'a> {
    attribute: &'a Attribute,
    document: &'a Arc<Document>,
    is_on_call: bool,
}

impl<'a> NamedCleanup<'a> {
    pub fn of_tree(tree: &'a TreeRef) -> Option<Self> {
        Some(Self {
            attribute: tree.definition().cleanup.as_ref()?,
            document: &tree.document,
            is_on_call: false,
        })
    }

    /// That of the element `call`, or else that of the tree which it calls.
    pub fn of_call(document: &'a Arc<Document>, call: ElementId, tree: &'a TreeRef) -> Option<Self> {
        let own = document.attribute(call, "_cleanup").filter(|own| !own.value.trim().is_empty());
        own.map(|attribute| Self { attribute, document, is_on_call: true }).or_else(|| Self::of_tree(tree))
    }

    pub fn find(self, builder: &Builder) -> Result<TreeRef, FindError> {
        builder.library.find(self.attribute.value.trim(), Some(self.document))
    }
}

impl Assembler<'_> {
    /// The cleanup of the main tree.
    pub(super) fn main_cleanup(&mut self, tree: &TreeRef) -> Option<CleanupTree> {
        let cleanup = self.find_cleanup(NamedCleanup::of_tree(tree)?, 0)?;
        self.load.cleanup_instances.insert(self.outline.instances.len() as u32);
        let first_scope = self.load.blackboard.scope_count();
        let root = self.root(&cleanup)?;
        Some(self.with_cause_slots(root, Scope::ROOT, first_scope))
    }

    /// Adds the cleanup of the node `call`, whose subtree has been created in `scope` as the instance `callee`.
    /// `None` if a limit was exceeded.
    #[inline(never)]
    pub(super) fn subtree_cleanup(
        &mut self,
        (call, at): (NodeId, &BuildPosition),
        named: NamedCleanup,
        (scope, callee): (Scope, u32),
    ) -> Option<Option<CleanupSite>> {
        let Some(cleanup) = self.find_cleanup(named, if named.is_on_call { at.instance } else { callee })
        else {
            return Some(None);
        };
        let inside = self.instantiate(&cleanup, scope, Some(call), at.depth + 1);
        self.load.cleanup_instances.insert(inside.instance);
        if let Some(model) = self.builder.tree_model(&cleanup, &cleanup.document) {
            remap::defaults(&mut self.load, self.builder.registry, scope, model, cleanup.definition().span);
        }
        let deeper = self.load.run.in_cleanup();
        let outer = std::mem::replace(&mut self.load.run, deeper);
        let first_scope = self.load.blackboard.scope_count();
        let root = self.node(inside, cleanup.definition().root);
        let depth = std::mem::replace(&mut self.load.run, outer).cleanup_depth();
        let (cleanup, index) =
            (self.with_cause_slots(root?, scope, first_scope), self.load.subtree_cleanups.len());
        self.load.subtree_cleanups.push(cleanup);
        Some(Some(CleanupSite { call, index, depth }))
    }

    /// Reports an unknown name in `instance`.
    pub(super) fn find_cleanup(&mut self, named: NamedCleanup, instance: u32) -> Option<TreeRef> {
        let report = |error: FindError| {
            let (place, message) = ((instance, named.attribute.span), format!("`_cleanup`: {error}"));
            self.load.report_in(place, self.builder.severity(&error), message, None);
        };
        let found = named.find(self.builder);
        found.map_err(report).ok()
    }

    /// An entry that the trees write themselves is left to them. The scopes of the cleanup's subtrees start at
    /// `first_scope`. The keys are private, so each subtree with `_autoremap` has entries of its own.
    fn with_cause_slots(&mut self, root: Node, scope: Scope, first_scope: usize) -> CleanupTree {
        let scopes: Vec<_> =
            self.load.blackboard.inheriting_scopes(scope, first_scope).chain([scope]).collect();
        let mut provide = |scope: Scope, key| {
            let board = &mut self.load.blackboard;
            let slot = board.find_key(scope, &Path { root: false, key, steps: Vec::new() })?;
            (!board.is_provided(slot)).then(|| board.provide(slot))?;
            if let Some(rules) = &mut self.load.type_rules {
                rules.give(slot, StaticType::of_type(&Type::Text { max: None, wide: false }));
            }
            Some(slot)
        };
        let cause_slots =
            CAUSE_KEYS.map(|key| scopes.iter().filter_map(|scope| provide(*scope, key)).collect());
        CleanupTree { root, cause_slots }
    }
}

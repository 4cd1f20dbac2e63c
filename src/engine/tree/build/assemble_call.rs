//! Expanding the call of a subtree, or in a check repeating its [summary](super::summary).

use std::sync::Arc;

use super::assemble::{Assembler, BuildPosition};
use super::outer_entries::{LoadValue, OuterKey};
use super::summary::{CallShape, SubtreeSummary, SummaryState};
use super::{MAX_DEPTH, entries};
use crate::engine::blackboard::{Scope, Slot};
use crate::engine::tree::subtree::WAS_IDLE;
use crate::engine::tree::{Node, NodeId, NodeInfo};
use crate::model::value::{Path, StaticType, Type};
use crate::model::xml::TreeRef;

/// How many summaries may be made one inside the other. Each takes much stack.
const MAX_NESTING: usize = 8;

/// A call that the cache may know.
struct CallKey {
    shape: CallShape,
    load_keys: Vec<OuterKey>,
    values: Vec<LoadValue>,
    /// The values, in a form that can be hashed.
    text: String,
}

impl Assembler<'_> {
    /// The children of the node `id`, which calls `tree`. `None` if a limit was exceeded.
    pub(super) fn expand(
        &mut self,
        (id, depth): (NodeId, usize),
        tree: &TreeRef,
        scope: Scope,
        may_summarise: bool,
    ) -> Option<Vec<Node>> {
        let call = may_summarise.then(|| self.call_key(tree, scope)).flatten();
        if let Some(summary) = call.as_ref().and_then(|call| self.summary(call, tree, depth))
            && depth + summary.levels < MAX_DEPTH
        {
            summary.repeat(&mut self.load, scope);
            self.name_ports(&summary, id, scope);
            self.deepest = self.deepest.max(depth + summary.levels);
            if summary.has_unknown_writer {
                self.open_scopes(scope, Some(id));
            }
            return Some(Vec::new());
        }
        let inside = self.instantiate(tree, scope, Some(id), depth + 1);
        let root = self.node(inside, tree.definition().root)?;
        // The findings under a mock caller are dropped.
        if let Some(call) = call.filter(|_| self.warnings) {
            self.note_expanded(&call);
        }
        Some(vec![root])
    }

    /// Provides `_was_idle`, if the tree that was created in `scope` reads it.
    #[inline(never)]
    pub(super) fn idle_flag(&mut self, scope: Scope) -> Option<Slot> {
        let board = &mut self.load.blackboard;
        let flag = board.find_key(scope, &Path { root: false, key: WAS_IDLE, steps: Vec::new() })?;
        (!board.is_provided(flag)).then(|| board.provide(flag))?;
        board.write(flag, true.into()).ok()?;
        if let Some(rules) = &mut self.load.type_rules {
            rules.give(flag, StaticType::of_type(&Type::Bool));
        }
        Some(flag)
    }

    /// Notes which ports the subtree uses, of the call `id` and of the calls around it.
    #[inline(never)]
    fn name_ports(&mut self, summary: &SubtreeSummary, id: NodeId, scope: Scope) {
        let board = &mut self.load.blackboard;
        if self.nesting > 0 {
            // A mock caller stands for calls with any ports.
            return summary.name_keys(summary.named.iter(), board, scope);
        }
        let calls = std::iter::successors(Some(self.outline.node(id)), NodeInfo::caller);
        summary.name_keys(calls.flat_map(|call| call.attributes()).map(|port| &port.name), board, scope);
    }

    #[inline(never)]
    fn call_key(&mut self, tree: &TreeRef, scope: Scope) -> Option<Box<CallKey>> {
        let size = self.cache.sizes.get(&tree.identity()).filter(|_| self.summarises)?;
        if size.nodes < self.cache.min_nodes || size.child_copies > 0 {
            return None;
        }
        let board = &mut self.load.blackboard;
        let shape = CallShape::of(tree, board, scope);
        let load_keys = self.cache.calls.entry(shape.clone()).or_default().load_keys.clone();
        let values: Vec<_> = load_keys.iter().map(|key| key.value(board, scope)).collect();
        Some(Box::new(CallKey { shape, load_keys, text: format!("{values:?}"), values }))
    }

    #[inline(never)]
    fn note_expanded(&mut self, call: &CallKey) {
        let known = self.cache.calls.entry(call.shape.clone()).or_default();
        if known.load_keys == call.load_keys {
            known.by_values.entry(call.text.clone()).or_insert(SummaryState::Expanded);
        }
    }

    /// `None` if the call must be expanded.
    #[inline(never)]
    fn summary(&mut self, call: &CallKey, tree: &TreeRef, depth: usize) -> Option<Arc<SubtreeSummary>> {
        let state = self.cache.calls[&call.shape].by_values.get(&call.text)?;
        let spare = self.cache.spare_nodes.checked_sub(self.cache.sizes.get(&tree.identity())?.nodes);
        if let Some(spare) = spare.filter(|_| self.load.type_rules.is_some()) {
            self.cache.spare_nodes = spare;
            return None;
        }
        match state {
            SummaryState::Summarised(summary) => return Some(summary.clone()),
            SummaryState::Opaque => return None,
            SummaryState::Expanded if self.nesting == MAX_NESTING => return None,
            SummaryState::Expanded => {}
        }
        let summary = self.summarise(call, tree, depth).map(Arc::new);
        let known = self.cache.calls.get_mut(&call.shape)?;
        for key in summary.iter().flat_map(|summary| &summary.load_keys) {
            if !known.load_keys.contains(key) {
                known.load_keys.push(key.clone());
            }
        }
        // The calls that were taken to be alike may differ in these values.
        if known.load_keys != call.load_keys {
            known.by_values.clear();
            return None;
        }
        known.by_values.insert(
            call.text.clone(),
            summary.clone().map_or(SummaryState::Opaque, SummaryState::Summarised),
        );
        summary
    }

    fn summarise(&mut self, call: &CallKey, tree: &TreeRef, depth: usize) -> Option<SubtreeSummary> {
        let mut mock = Box::new(Assembler::new(self.builder, self.cache, false));
        (mock.summarises, mock.nesting) = (true, self.nesting + 1);
        let [outer, inner] = call.shape.mock_caller(&mut mock.load.blackboard, &call.load_keys, &call.values);
        let inside: BuildPosition = mock.instantiate(tree, inner, None, depth + 1);
        mock.node(inside, tree.definition().root)?;
        mock.idle_flag(inner);
        let levels = mock.deepest - depth;
        let ports = if call.shape.inherits() { outer } else { inner };
        let named = mock.load.blackboard.named_keys(ports).cloned().collect();
        let mut summary = SubtreeSummary::of(mock.load, outer, |load| entries::check(load, &[], false))?;
        (summary.levels, summary.named) = (levels, named);
        Some(summary)
    }
}

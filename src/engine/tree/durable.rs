//! A tree whose runs survive a restart: what it was built from, and its state.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Builder, Fault, NodeId, Tree};
use crate::engine::workers::CommitGate;
use crate::model::saved_state::{SavedState, SparseRun, StateField};
use crate::model::value::{Type, Value};
use crate::model::xml::{Library, TreeRef};

/// All that is needed to build a tree again, whatever has become of its files.
#[derive(Clone, Default)]
pub(crate) struct TreeSource {
    /// See [`Library::sources`].
    pub files: Option<Value>,
    /// The index of the tree's file there.
    file: usize,
    pub id: String,
    /// The root entries that were set from outside.
    inputs: Vec<String>,
}

impl TreeSource {
    pub(super) fn new(library: &Library, tree: &TreeRef, inputs: &[(String, Type)]) -> Self {
        Self {
            files: Some(library.sources().clone()),
            file: library.documents().position(|it| Arc::ptr_eq(it, &tree.document)).unwrap_or_default(),
            id: tree.id().into(),
            inputs: inputs.iter().map(|(key, _)| key.clone()).collect(),
        }
    }

    /// `builder` must be for `library`, and that made from `files`.
    pub fn build(&self, builder: Builder, library: &Library) -> Result<Tree> {
        let tree = library
            .find(&self.id, Some(library.documents().nth(self.file).context("its file is missing")?))?;
        Ok(self.inputs.iter().fold(builder, |builder, key| builder.input(key, Type::Any)).build(&tree)?)
    }
}

impl StateField for TreeSource {
    fn keep_in(&mut self, state: &mut SavedState) {
        state.group(|state| {
            state.keep(&mut self.files);
            state.keep(&mut self.file);
            state.keep(&mut self.id);
            state.keep(&mut self.inputs);
        });
    }
}

impl Tree {
    /// `None` unless it is `_durable`.
    pub(crate) fn source(&self) -> Option<&TreeSource> {
        self.source.as_deref()
    }

    /// Makes its steps wait for their checkpoints.
    pub(crate) fn set_gate(&mut self, gate: Arc<CommitGate>) {
        self.board.dispatcher.gate = Some(gate);
    }

    /// Saves the state of the nodes and the blackboard, or restores it in a new tree. Call [`Tree::pause`] before
    /// the first tick after that.
    pub(crate) fn keep_state(&mut self, state: &mut SavedState) {
        state.group(|state| {
            let is_in_cleanup = state.exchange(self.root.id() != NodeId::default());
            if let Some(cleanup) = self.cleanup.take_if(|_| is_in_cleanup) {
                self.root = cleanup.root;
            }
            self.board.keep_state(state);
        });
        self.board.blackboard.keep_state(state);
        let mut idle = SparseRun::default();
        self.root.keep_state(state, &mut idle);
        self.subtree_cleanups.iter_mut().for_each(|cleanup| cleanup.root.keep_state(state, &mut idle));
        state.end_sparse(idle);
        if state.is_restoring() {
            self.release_goals();
        }
    }

    /// The same for its time, which is two values. Its timers go on from there, so the time between does not count.
    pub(crate) fn keep_time(&mut self, state: &mut SavedState) {
        let now = self.paused_at.unwrap_or_else(|| self.board.clock.now());
        let time = state.exchange(self.board.time_at(now));
        state.keep(&mut self.board.dispatcher.period);
        if state.is_restoring() {
            (self.board.time_offset, self.board.paused_for, self.paused_at) = (time, now, Some(now));
        }
    }

    /// Stops the leaves of a run that goes on after a restart, and joins them. No `_onHalted`, catch branch or cleanup runs.
    pub(crate) fn abandon(&mut self) {
        self.record(false);
        self.board.blackboard.share(Arc::default());
        self.root.abandon(&mut self.board);
        self.subtree_cleanups.iter_mut().for_each(|cleanup| cleanup.root.abandon(&mut self.board));
        self.discard_root();
    }

    /// A fault that was saved as its node and its reason.
    pub(crate) fn restored_fault(&self, node: NodeId, reason: String) -> Fault {
        self.fault(if node.index() < self.outline.rows.len() { node } else { NodeId::default() }, reason)
    }
}

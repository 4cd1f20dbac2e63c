//! The simple ways to write a leaf that stays on the tick thread.

use anyhow::Result;

use super::{Behavior, Board, NodeState, Status};
use crate::model::saved_state::SavedState;

/// An action that takes several ticks without blocking. Every method runs on the tick thread.
pub trait StatefulAction: Send + 'static {
    /// The first tick: read the inputs and begin. An error halts the tree and ends the run.
    fn start(&mut self, board: &mut Board) -> Result<Status>;

    /// Each further tick, for as long as the action returns RUNNING.
    fn running(&mut self, board: &mut Board) -> Result<Status>;

    /// Stops the work, when the action is interrupted while RUNNING. A pause calls this too, and
    /// [`StatefulAction::start`] again on resume, unless [`StatefulAction::survives_pause`].
    fn halt(&mut self, _board: &mut Board) {}

    /// Whether a pause skips [`StatefulAction::halt`]. Return true for an action that moves nothing,
    /// such as a wait.
    fn survives_pause(&self) -> bool {
        false
    }

    /// For a durable run: shows `state` each field that must survive a restart. See [`Behavior::keep_state`].
    fn keep_state(&mut self, _state: &mut SavedState) {}
}

/// The [`Behavior`] of a [`StatefulAction`].
pub struct Stateful<A> {
    action: A,
    working: bool,
}

impl<A: StatefulAction> Stateful<A> {
    /// Wraps `action`.
    pub fn new(action: A) -> Self {
        Self { action, working: false }
    }

    fn stop(&mut self, board: &mut Board) {
        if std::mem::take(&mut self.working) {
            self.action.halt(board);
        }
    }
}

impl<A: StatefulAction> Behavior for Stateful<A> {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        // As in BehaviorTree.CPP, the result is kept until the parent resets the node.
        if node.status().is_finished() {
            return Ok(node.status());
        }
        let status = if self.working { self.action.running(board)? } else { self.action.start(board)? };
        self.working = status == Status::Running;
        Ok(status)
    }

    fn halt(&mut self, _: &mut NodeState, board: &mut Board) {
        self.stop(board);
    }

    fn pause(&mut self, board: &mut Board) {
        if !self.action.survives_pause() {
            self.stop(board);
        }
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.working);
        self.action.keep_state(state);
    }

    fn rereads_inputs(&self, node: &NodeState) -> bool {
        !self.working && !node.status().is_finished()
    }
}

/// The [`Behavior`] of a leaf that is one closure.
pub struct Immediate<F>(pub F);

impl<F, S> Behavior for Immediate<F>
where
    F: FnMut(&mut Board) -> Result<S> + Send + 'static,
    S: Into<Status>,
{
    fn tick(&mut self, _: &mut NodeState, board: &mut Board) -> Result<Status> {
        self.0(board).map(S::into)
    }

    fn rereads_inputs(&self, _: &NodeState) -> bool {
        true
    }
}

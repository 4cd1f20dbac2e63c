//! One node of a runnable tree: how it is ticked, halted and paused.

use anyhow::{Error, Result, anyhow};

use super::conditions::{Conditions, ScriptHook};
use super::update::{NodePart, TrackedScripts, UpdateTracker};
use super::{Board, NodeId, Status};
use crate::model::saved_state::{SavedState, SparseRun};

/// What a node type does. Implement it for a control or a decorator; leaves have simpler traits.
///
/// Every method is called on the tick thread, and must not block.
pub trait Behavior: Send + 'static {
    /// One tick. An error halts the tree and ends the run.
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status>;

    /// Called when the node is interrupted while RUNNING. Reset any progress here; children that
    /// are still RUNNING afterwards are halted in order.
    fn halt(&mut self, _node: &mut NodeState, _board: &mut Board) {}

    /// Called on a RUNNING node when the run is paused. Stop anything that moves; the next tick resumes it.
    fn pause(&mut self, _board: &mut Board) {}

    /// Called on every node after a pause, until all return true. Only then does the run tick again. A guard
    /// whose answer has grown old renews it here, since RUNNING would restart the nodes that it guards.
    fn prepare_resume(&mut self, _board: &Board) -> bool {
        true
    }

    /// Shows `state` each field that a tick changes. It is called for every checkpoint of a durable run, and
    /// once on a new node to restore one. The run then begins with a pause. See [`Registry::allow_durable`](super::Registry::allow_durable).
    fn keep_state(&mut self, _node: &NodeState, _state: &mut SavedState) {}

    /// Whether the next tick reads every input again, and keeps nothing that came from their earlier values.
    /// It tells whether a tree has acted on an update of its request.
    fn rereads_inputs(&self, node: &NodeState) -> bool {
        node.status() == Status::Idle
    }
}

/// A node's own status and its children.
pub struct NodeState {
    id: NodeId,
    status: Status,
    children: Box<[Node]>,
}

/// A child, as its parent sees it.
pub struct Node {
    state: NodeState,
    behavior: Box<dyn Behavior>,
    conditions: Option<Box<Conditions>>,
}

impl NodeState {
    /// The node's ID in the tree's [`Outline`](super::Outline).
    pub fn id(&self) -> NodeId {
        self.id
    }

    /// The last status that the node returned other than SKIPPED, or IDLE if it has been reset since.
    #[inline]
    pub fn status(&self) -> Status {
        self.status
    }

    /// Marks the node as RUNNING before it ticks a child. Returns true if it was not RUNNING yet.
    #[inline]
    pub fn start(&mut self, board: &mut Board) -> bool {
        let fresh = self.status != Status::Running;
        self.set_status(Status::Running, board);
        fresh
    }

    /// The children, in order.
    #[inline]
    pub fn children(&mut self) -> &mut [Node] {
        &mut self.children
    }

    /// Ticks a decorator's child, and resets it if it finished.
    #[inline]
    pub fn tick_child(&mut self, board: &mut Board) -> Result<Status> {
        let child = &mut self.children[0];
        let status = child.tick(board)?;
        if status.is_finished() {
            child.reset(board);
        }
        Ok(status)
    }

    /// Resets every child, in order.
    #[inline]
    pub fn reset_children(&mut self, board: &mut Board) {
        self.children.iter_mut().for_each(|child| child.reset(board));
    }

    /// Resets the children, and returns `status` as the node's result. After SKIPPED the node is IDLE, so
    /// that its next tick checks its preconditions and starts over.
    #[inline]
    pub fn finish(&mut self, status: Status, board: &mut Board) -> Status {
        self.reset_children(board);
        if status == Status::Skipped {
            self.set_status(Status::Idle, board);
        }
        status
    }

    #[inline]
    fn set_status(&mut self, status: Status, board: &mut Board) {
        if board.is_recording() && self.status != status {
            board.record_transition(self.id, status);
        }
        self.status = status;
    }
}

impl Node {
    pub(super) fn new(
        id: NodeId,
        behavior: Box<dyn Behavior>,
        conditions: Option<Box<Conditions>>,
        children: Vec<Self>,
    ) -> Self {
        Self {
            state: NodeState { id, status: Status::Idle, children: children.into() },
            behavior,
            conditions,
        }
    }

    /// See [`NodeState::status`].
    #[inline]
    pub fn status(&self) -> Status {
        self.state.status
    }

    /// Ticks the node with its pre- and post-conditions. Never returns IDLE.
    #[inline(always)]
    pub fn tick(&mut self, board: &mut Board) -> Result<Status> {
        board.enter(self.state.id);
        let result = match self.conditions {
            None => self.tick_behavior(board),
            Some(_) => self.tick_with_conditions(board),
        };
        result.inspect_err(|_| board.record_error_at(self.state.id))
    }

    /// Like [`Node::tick`], for a parent that runs a finished child again without a reset.
    /// The child's preconditions are checked before each run.
    #[inline]
    pub(crate) fn tick_again(&mut self, board: &mut Board) -> Result<Status> {
        if let Some(conditions) = &mut self.conditions {
            conditions.restarts_without_reset = true;
        }
        self.tick(board)
    }

    /// Makes the node IDLE, halting it first if it is RUNNING.
    #[inline]
    pub fn reset(&mut self, board: &mut Board) {
        match self.state.status {
            Status::Running => self.halt(board),
            _ => self.state.set_status(Status::Idle, board),
        }
    }

    #[inline(always)]
    fn tick_behavior(&mut self, board: &mut Board) -> Result<Status> {
        let status = self.behavior.tick(&mut self.state, board)?;
        self.apply_status(status, board)
    }

    #[inline(always)]
    fn apply_status(&mut self, status: Status, board: &mut Board) -> Result<Status> {
        if status == Status::Failure {
            board.set_cause_if_unset(self.state.id);
        }
        match status {
            Status::Idle => return Err(idle_status_error()),
            // As in BehaviorTree.CPP, a skip leaves the status alone: a parent that had started
            // stays RUNNING, and so runs its `_onHalted` when it is reset.
            Status::Skipped => {}
            _ => self.state.set_status(status, board),
        }
        Ok(status)
    }

    #[inline(never)]
    fn tick_with_conditions(&mut self, board: &mut Board) -> Result<Status> {
        match board.updates {
            None => self.tick_between_scripts((), Self::tick_behavior, board),
            Some(_) => self.tick_tracked(board),
        }
    }

    #[inline(always)]
    fn tick_between_scripts(
        &mut self,
        hook: impl ScriptHook,
        tick: impl FnOnce(&mut Self, &mut Board) -> Result<Status>,
        board: &mut Board,
    ) -> Result<Status> {
        let Some(conditions) = &self.conditions else { return tick(self, board) };
        let status = match conditions.before(hook, self.state.status, board)? {
            None => tick(self, board)?,
            Some(forced) => {
                if self.state.status == Status::Running {
                    self.halt(board);
                }
                self.apply_status(forced, board)?
            }
        };
        if let Some(conditions) = &self.conditions {
            conditions.after(hook, status, board)?;
        }
        Ok(status)
    }

    /// The slow path in a tree whose request may be updated.
    #[inline(never)]
    fn tick_tracked(&mut self, board: &mut Board) -> Result<Status> {
        self.tick_between_scripts(TrackedScripts(self.state.id), Self::tick_tracked_behavior, board)
    }

    fn tick_tracked_behavior(&mut self, board: &mut Board) -> Result<Status> {
        let (id, part, is_leaf) = (self.state.id, NodePart::Behavior, self.state.children.is_empty());
        board.track(|tracker, blackboard| {
            tracker.before(id, part, self.behavior.rereads_inputs(&self.state), blackboard);
            if !is_leaf {
                tracker.before_children(id, blackboard);
            }
            self.conditions.take_if(|it| it.scripts.iter().all(Option::is_none) && !tracker.tracks(id));
        });
        let status = self.tick_behavior(board)?;
        if is_leaf {
            board.track(|tracker, blackboard| tracker.after(id, part, status.is_finished(), blackboard));
        }
        Ok(status)
    }

    /// Sends the nodes from this one down that `tracker` needs to hear of through the slow path.
    pub(super) fn track(&mut self, tracker: &UpdateTracker) {
        if tracker.tracks(self.state.id) {
            self.conditions.get_or_insert_default();
        }
        self.state.children.iter_mut().for_each(|child| child.track(tracker));
    }

    /// A halt always reaches every child: an error or a panic is kept for the end of the tick.
    #[inline(never)]
    fn halt(&mut self, board: &mut Board) {
        let id = self.state.id;
        let cause = board.cause();
        board.catch_error(id, |board| {
            self.behavior.halt(&mut self.state, board);
            Ok(())
        });
        self.state.reset_children(board);
        self.state.set_status(Status::Idle, board);
        if let Some(conditions) = &self.conditions {
            board.catch_error(id, |board| conditions.halted(TrackedScripts(id), board));
        }
        board.restore_cause(cause);
    }

    /// Resets this node and all below it, also where a RUNNING node has a parent that is not.
    pub(super) fn reset_all(&mut self, board: &mut Board) {
        self.reset(board);
        self.state.children.iter_mut().for_each(|child| child.reset_all(board));
    }

    pub(super) fn pause(&mut self, board: &mut Board) {
        if self.state.status == Status::Running {
            board.catch_error(self.state.id, |board| {
                self.behavior.pause(board);
                Ok(())
            });
        }
        self.state.children.iter_mut().for_each(|child| child.pause(board));
    }

    pub(super) fn prepare_resume(&mut self, board: &Board) -> bool {
        let is_ready = self.behavior.prepare_resume(board);
        self.state.children.iter_mut().fold(is_ready, |all, child| child.prepare_resume(board) & all)
    }

    pub(super) fn id(&self) -> NodeId {
        self.state.id
    }

    pub(super) fn keep_state(&mut self, state: &mut SavedState, idle: &mut SparseRun) {
        state.sparse_group(idle, |state| {
            state.keep(&mut self.state.status);
            self.behavior.keep_state(&self.state, state);
        });
        self.state.children.iter_mut().for_each(|child| child.keep_state(state, idle));
    }

    /// Stops the leaves, and makes every node IDLE without running anything that a halt would.
    pub(super) fn abandon(&mut self, board: &mut Board) {
        if self.state.status == Status::Running && self.state.children.is_empty() {
            self.conditions = None;
            self.halt(board);
        }
        self.state.status = Status::Idle;
        self.state.children.iter_mut().for_each(|child| child.abandon(board));
    }

    pub(super) fn collect_statuses(&self, statuses: &mut [Status]) {
        statuses[self.state.id.index()] = self.state.status;
        self.state.children.iter().for_each(|child| child.collect_statuses(statuses));
    }
}

#[cold]
fn idle_status_error() -> Error {
    anyhow!("the node returned IDLE; a tick must return RUNNING, SUCCESS, FAILURE or SKIPPED")
}

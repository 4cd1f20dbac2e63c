//! The cleanups of subtrees. They are ticked beside the main tree, so that one goes on after its subtree is halted.
//!
//! They run one at a time, in the order in which they became due. A subtree inside a cleanup may have a cleanup
//! too. That is one level deeper, and goes before all that is less deep.

use std::sync::Arc;

use super::{Board, Cause, Fault, Node, NodeId, Status, Tree};
use crate::engine::blackboard::Slot;
use crate::model::panic::catch_panic;
use crate::model::saved_state::{SavedState, StateField};
use crate::model::value::Value;

/// The entries in which a cleanup tree finds why it runs.
pub(super) const CAUSE_KEYS: [&str; 2] = ["_result", "_reason"];

/// A cleanup tree, of a subtree or of the main tree.
pub(super) struct CleanupTree {
    pub root: Node,
    /// Those of [`CAUSE_KEYS`] that it and its subtrees use.
    pub cause_slots: [Vec<Slot>; 2],
}

/// The result of what a cleanup runs for, such as `HALTED`, and the reason.
#[derive(Clone, Default)]
pub(crate) struct CleanupCause(pub Arc<str>, pub Arc<str>);

impl CleanupCause {
    pub fn halted() -> Self {
        Self("HALTED".into(), "".into())
    }
}

/// The call of a subtree that has a cleanup.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct CleanupSite {
    pub call: NodeId,
    /// Its index in the tree's cleanups.
    pub index: usize,
    /// How many cleanups it is, or is inside.
    pub depth: u32,
}

#[derive(Default)]
struct DueCleanup {
    site: CleanupSite,
    /// The failure of its subtree, unless that was halted.
    failure: Option<(NodeId, Arc<str>)>,
    /// Counts the cleanups that have started. `None` until this one has.
    number: Option<u64>,
}

/// How a subtree's cleanup has ended.
pub(crate) struct CleanupEnd {
    /// The call of the subtree, as the place of a failure.
    pub call: Fault,
    /// Why it did not succeed.
    pub fault: Option<Fault>,
}

#[derive(Default)]
pub(super) struct CleanupQueue {
    due: Vec<DueCleanup>,
    started: u64,
    /// The cleanups that have started in a period. None starts twice in one.
    started_in: (u64, Vec<usize>),
    /// Whether none may start.
    is_held: bool,
    /// How the root has ended, while cleanups are still due.
    outcome: Option<(Status, Cause)>,
    /// Why the run has ended, once it has.
    run_end: Option<CleanupCause>,
    ended: Vec<CleanupEnd>,
}

impl StateField for DueCleanup {
    fn keep_in(&mut self, state: &mut SavedState) {
        let CleanupSite { call, index, depth } = &mut self.site;
        (*call, *index, *depth) = state.exchange((*call, *index, *depth));
        state.keep(&mut self.failure);
        state.keep(&mut self.number);
    }
}

impl StateField for CleanupCause {
    fn keep_in(&mut self, state: &mut SavedState) {
        state.keep(&mut self.0);
        state.keep(&mut self.1);
    }
}

impl CleanupQueue {
    pub fn keep_state(&mut self, state: &mut SavedState) {
        state.keep(&mut self.due);
        state.keep(&mut self.started);
        state.keep(&mut self.outcome);
        state.keep(&mut self.run_end);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.due.is_empty()
    }

    /// The depth of the deepest cleanup that is due, or 0.
    pub fn depth(&self) -> u32 {
        self.due.iter().map(|due| due.site.depth).max().unwrap_or(0)
    }

    pub fn has(&self, site: CleanupSite) -> bool {
        self.due.iter().any(|due| due.site == site)
    }

    /// The one whose turn it is, unless it has started.
    fn in_turn(&self) -> Option<usize> {
        let depth = self.depth();
        self.due.iter().position(|due| due.site.depth == depth).filter(|at| self.due[*at].number.is_none())
    }

    /// The same, unless it has already run in `period`.
    fn next(&self, period: u64) -> Option<usize> {
        let at = self.in_turn()?;
        let is_repeat = self.started_in.0 == period && self.started_in.1.contains(&self.due[at].site.index);
        (!is_repeat).then_some(at)
    }

    /// Those that have started, deepest first.
    pub fn started(&self) -> Vec<CleanupSite> {
        let mut sites: Vec<_> =
            self.due.iter().filter(|due| due.number.is_some()).map(|due| due.site).collect();
        sites.sort_by_key(|site| std::cmp::Reverse(site.depth));
        sites
    }
}

impl Board {
    /// Makes a subtree's cleanup due. From now on, the goals of what is less deep wait.
    pub(super) fn queue_cleanup(&mut self, site: CleanupSite, has_failed: bool) {
        let origin = self.failure_origin().filter(|_| has_failed);
        let failure = origin.map(|(node, reason)| (node, reason.unwrap_or(super::NO_REASON).into()));
        self.cleanups.due.push(DueCleanup { site, failure, number: None });
        self.dispatcher.run.hold_goals(self.cleanups.depth().max(self.dispatcher.run.held_depth()));
    }
}

impl CleanupTree {
    pub fn set_cause(&self, CleanupCause(result, reason): CleanupCause, board: &mut Board) {
        for (slots, value) in self.cause_slots.iter().zip([result, reason]) {
            for slot in slots {
                // Only a write to a field can fail.
                let _ = board.blackboard.write(*slot, Value::Text(value.clone()));
            }
        }
    }
}

impl Tree {
    /// Whether the cleanup of a subtree is running, or has yet to.
    #[inline]
    pub(crate) fn has_due_cleanups(&self) -> bool {
        !self.board.cleanups.is_empty()
    }

    /// Whether any has yet to start.
    #[inline]
    pub(crate) fn has_unstarted_cleanup(&self) -> bool {
        self.board.cleanups.due.iter().any(|due| due.number.is_none())
    }

    /// The number that the next one to start will have, if it has no other to wait for.
    pub(crate) fn cleanup_in_turn(&self) -> Option<u64> {
        self.board.cleanups.in_turn().map(|_| self.board.cleanups.started + 1)
    }

    /// Whether a tick in this period would start one, unless they are held.
    pub(crate) fn has_cleanup_to_start(&self) -> bool {
        self.board.cleanups.next(self.period()).is_some()
    }

    /// While this is set, no cleanup of a subtree starts.
    pub(crate) fn hold_cleanups(&mut self, is_held: bool) {
        self.board.cleanups.is_held = is_held;
    }

    /// A number for the least deep cleanup of a subtree that is running. No other has it.
    pub(crate) fn running_cleanup(&self) -> Option<u64> {
        self.board.cleanups.due.iter().filter_map(|due| due.number).min()
    }

    /// Halts the [running cleanup](Tree::running_cleanup), and returns the call of its subtree.
    /// [`Tree::finish_traversal`] must follow.
    pub(crate) fn abort_cleanup(&mut self) -> Option<Fault> {
        let site = self.board.cleanups.started().pop()?;
        self.board.now.set(None);
        self.board.blackboard.take_shared();
        Some(self.end_cleanup(site))
    }

    /// Tells the run's goals the depth of the cleanup that they still wait for, and returns it.
    pub(crate) fn release_goals(&mut self) -> u32 {
        let depth = self.board.cleanups.depth();
        self.run().hold_goals(depth);
        depth
    }

    /// The cleanups of subtrees that have ended since the last call.
    pub(crate) fn take_ended_cleanups(&mut self) -> Vec<CleanupEnd> {
        std::mem::take(&mut self.board.cleanups.ended)
    }

    /// Tells the cleanups that start from now on why the run has ended.
    pub(crate) fn set_run_end(&mut self, cause: CleanupCause) {
        self.board.cleanups.run_end = Some(cause);
    }

    /// Makes the cleanups what is ticked, if any has yet to run: first those of the subtrees that were halted, and
    /// at the next call the tree's own `_cleanup`. So after a halt, call it until it returns false, and each time tick
    /// the tree to its end. It halts what still runs; call [`Tree::halt`] first to get any error from that halt.
    pub fn begin_cleanup(&mut self) -> bool {
        if !self.has_cleanup() {
            return false;
        }
        self.discard_root();
        if self.running_cleanup().is_none() {
            // Time has passed with no tick, so a guard's last answer is not from the period before.
            self.board.dispatcher.begin_period();
        }
        if self.has_due_cleanups() {
            self.board.cleanups.outcome = Some((Status::Success, Cause::default()));
        } else if let Some(cleanup) = self.cleanup.take() {
            cleanup.set_cause(self.run_end(), &mut self.board);
            self.root = cleanup.root;
        }
        true
    }

    /// Whether [`Tree::begin_cleanup`] has a tree to run.
    pub fn has_cleanup(&self) -> bool {
        self.cleanup.is_some() || self.has_due_cleanups()
    }

    /// A tick while cleanups are due. The root's outcome is held back until they have ended.
    #[inline(never)]
    pub(super) fn tick_with_cleanups(&mut self) -> Status {
        self.start_next_cleanup();
        for site in self.board.cleanups.started() {
            self.tick_cleanup(site);
        }
        match self.board.cleanups.outcome.take() {
            Some((status, cause)) => {
                self.board.restore_cause(cause);
                status
            }
            None => self.tick_root(),
        }
    }

    /// What a tick returns if the root has given `status`, and cleanups are due.
    pub(super) fn hold_outcome(&mut self, status: Status) -> Status {
        if !matches!(status, Status::Running | Status::Idle) {
            self.board.cleanups.outcome = Some((status, self.board.cause()));
        }
        Status::Running
    }

    pub(super) fn forget_outcome(&mut self) {
        self.board.cleanups.outcome = None;
    }

    fn run_end(&self) -> CleanupCause {
        self.board.cleanups.run_end.clone().unwrap_or_else(CleanupCause::halted)
    }

    fn start_next_cleanup(&mut self) {
        let (period, queue) = (self.period(), &mut self.board.cleanups);
        let Some(at) = queue.next(period).filter(|_| !queue.is_held) else { return };
        queue.started += 1;
        queue.due[at].number = Some(queue.started);
        let (index, failure) = (queue.due[at].site.index, queue.due[at].failure.clone());
        if std::mem::replace(&mut queue.started_in.0, period) != period {
            queue.started_in.1.clear();
        }
        queue.started_in.1.push(index);
        let cause = match failure {
            Some((node, reason)) => {
                CleanupCause("FAILURE".into(), self.fault(node, reason.to_string()).to_string().into())
            }
            None => self.run_end(),
        };
        self.subtree_cleanups[index].set_cause(cause, &mut self.board);
    }

    /// One that does not succeed fails the tree, since what follows may rely on it.
    fn tick_cleanup(&mut self, site: CleanupSite) {
        let fault = match catch_panic(|| self.subtree_cleanups[site.index].root.tick(&mut self.board)) {
            Ok(Status::Running) => return,
            Ok(Status::Failure) => self.failure(),
            Ok(_) => None,
            Err(error) => {
                let node = self.board.take_error_node();
                Some(self.fault(node, format!("{error:#}")))
            }
        };
        let call = self.end_cleanup(site);
        if fault.is_some() {
            self.root.reset_all(&mut self.board);
            self.board.cleanups.outcome =
                Some((self.board.fail_at(site.call, &call.reason), self.board.cause()));
        }
        // Only a runner takes them.
        self.board.cleanups.ended.truncate(super::MAX_DEPTH);
        self.board.cleanups.ended.push(CleanupEnd { call, fault });
    }

    /// Returns the call of its subtree, as the fault to report if the cleanup has not succeeded.
    fn end_cleanup(&mut self, site: CleanupSite) -> Fault {
        self.subtree_cleanups[site.index].root.reset_all(&mut self.board);
        let ended: Vec<_> = self.board.cleanups.due.extract_if(.., |due| due.site == site).collect();
        let cause = ended.into_iter().find_map(|due| due.failure);
        let cause = cause.map(|(node, reason)| format!(", after {}", self.fault(node, reason.to_string())));
        self.fault(
            site.call,
            format!("the cleanup of this subtree did not succeed{}", cause.unwrap_or_default()),
        )
    }
}

//! What one part of a node has done with the request.

use super::slot_set::SlotSet;
use super::{FollowedInputs, NodePart};
use crate::engine::blackboard::{Blackboard, Slot};
use crate::engine::tree::NodeId;

/// Which inputs of a step's last run came from an earlier request.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum StaleInputs {
    None,
    /// Only those that it follows, so it can still catch up while it is RUNNING.
    Followed,
    Others,
}

/// A node, or one of its conditions.
pub(super) struct TrackedStep {
    pub node: NodeId,
    pub part: NodePart,
    pub reads: Vec<Slot>,
    /// The entries of a condition's `isset`, whose values it does not see.
    pub tests: Vec<Slot>,
    pub followed: Option<FollowedInputs>,
    /// Each with its entry's version before the step's last tick.
    pub writes: Vec<(Slot, u64)>,
    /// Whether it acts or decides.
    pub counts: bool,
    pub is_loop: bool,
    /// The outermost loop that it is in.
    pub outer_loop: Option<NodeId>,
    pub has_run: bool,
    pub stale: StaleInputs,
    /// Whether it ran on stale inputs, and has not completed a run on current ones since.
    pub is_behind: bool,
    /// Whether it ran on stale inputs in any round since `outer_loop` started.
    pub has_stale_round: bool,
    /// The version from which the followed inputs have been current.
    current_since: Option<u64>,
}

impl TrackedStep {
    pub fn new(node: NodeId, part: NodePart) -> Self {
        Self {
            node,
            part,
            reads: Vec::new(),
            tests: Vec::new(),
            followed: None,
            writes: Vec::new(),
            counts: false,
            is_loop: false,
            outer_loop: None,
            has_run: false,
            stale: StaleInputs::None,
            is_behind: false,
            has_stale_round: false,
            current_since: None,
        }
    }

    pub fn followed_slots(&self) -> &[Slot] {
        self.followed.as_ref().map_or(&[], |followed| &followed.slots)
    }

    /// Which of its inputs `is_stale` holds for.
    pub fn find_stale(&self, is_stale: impl Fn(&[Slot]) -> bool) -> StaleInputs {
        match () {
            _ if is_stale(&self.reads) => StaleInputs::Others,
            _ if is_stale(self.followed_slots()) => StaleInputs::Followed,
            _ => StaleInputs::None,
        }
    }

    pub fn mark(&mut self, stale: StaleInputs) {
        if stale != StaleInputs::None {
            (self.stale, self.current_since) = (self.stale.max(stale), None);
            (self.is_behind, self.has_stale_round) = (true, self.outer_loop.is_some());
        }
    }

    /// The step is about to read its inputs. `starts_over` if it then keeps none of their earlier values.
    pub fn begin(&mut self, starts_over: bool, stale: &SlotSet, blackboard: &Blackboard) {
        if starts_over {
            self.stale = StaleInputs::None;
        }
        match (self.find_stale(|slots| stale.overlaps(slots, blackboard)), &self.followed) {
            (StaleInputs::None, Some(followed)) => {
                self.current_since.get_or_insert_with(|| followed.version(blackboard));
            }
            (found, _) => self.mark(found),
        }
        self.writes.iter_mut().for_each(|(slot, version)| *version = blackboard.version(*slot));
    }

    /// The step has been ticked. An action that is halted may have had no effect, so it must finish to catch up.
    pub fn end(&mut self, is_finished: bool) {
        let followed = self.followed.as_ref().zip(self.current_since);
        let is_confirmed = followed.is_some_and(|(followed, version)| followed.is_confirmed(version));
        if self.stale == StaleInputs::Followed && is_confirmed
            || self.stale == StaleInputs::None && is_finished
        {
            (self.stale, self.is_behind) = (StaleInputs::None, false);
        }
    }
}

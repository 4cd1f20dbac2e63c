//! Which steps and entries of a tree still rest on an earlier request.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::NodePart;
use super::slot_set::SlotSet;
use super::steps::{StaleInputs, TrackedStep};
use crate::engine::blackboard::{Blackboard, Slot};
use crate::engine::tree::NodeId;
use crate::model::value::Value;

/// Until the first update, it only records which steps have run.
pub(in crate::engine::tree) struct UpdateTracker {
    steps: Vec<TrackedStep>,
    index: HashMap<(NodeId, NodePart), usize>,
    /// The entries and fields that more than one step writes, so that a decision may choose their value.
    chosen: HashSet<Slot>,
    stale: SlotSet,
    /// The first node that acted or decided on something that an update changed.
    first_decision: Option<NodeId>,
    /// Whether any update has changed the request.
    has_changed: bool,
    /// Whether a key or a script was read from an entry, so that not every use of an entry is known.
    pub has_unknown_uses: bool,
}

impl UpdateTracker {
    pub(super) fn new(steps: Vec<TrackedStep>) -> Self {
        let index = steps.iter().enumerate().map(|(at, step)| ((step.node, step.part), at)).collect();
        let mut writers = HashMap::default();
        let writes =
            steps.iter().enumerate().flat_map(|(at, step)| step.writes.iter().map(move |it| (it.0, at)));
        let chosen =
            writes.filter(|(slot, at)| writers.entry(*slot).or_insert(*at) != at).map(|it| it.0).collect();
        let (stale, first_decision, has_changed, has_unknown_uses) = Default::default();
        Self { steps, index, chosen, stale, first_decision, has_changed, has_unknown_uses }
    }

    /// Whether it needs to hear of the next tick of `node`.
    pub fn tracks(&self, node: NodeId) -> bool {
        self.index
            .get(&(node, NodePart::Behavior))
            .is_some_and(|at| self.has_changed || !self.steps[*at].has_run)
    }

    /// Sets the root entry `key`, and marks as stale whatever was made from a part of it that has changed.
    pub(super) fn update(&mut self, blackboard: &mut Blackboard, key: &str, value: Value) -> Result<()> {
        let (request, is_equal) = (blackboard.slot(key), blackboard.get(key).as_ref() == Some(&value));
        let is_in_request = |slot: &Slot| request.is_some_and(|request| blackboard.is_within(*slot, request));
        let read = |blackboard: &Blackboard, slot| blackboard.read(slot).ok().map(|value| value.into_owned());
        let ran = || self.steps.iter().filter(|step| step.has_run);
        let inputs = ran().flat_map(|step| step.reads.iter().chain(&step.tests).chain(step.followed_slots()));
        let before: HashMap<_, _> =
            inputs.copied().filter(is_in_request).map(|slot| (slot, read(blackboard, slot))).collect();
        let outputs = ran().flat_map(|step| step.writes.iter().map(|(slot, _)| *slot));
        let overwritten: Vec<_> = outputs.filter(is_in_request).collect();

        blackboard.set(key, value)?;
        let mut changed: HashSet<_> =
            before.into_iter().filter(|(slot, old)| read(blackboard, *slot) != *old).map(|it| it.0).collect();
        self.has_changed |= !is_equal || !overwritten.is_empty();
        // The update lacks what the tree has written to the request.
        for slot in overwritten {
            self.stale.insert(slot, blackboard);
            changed.extend(self.inputs_overlapping(slot, blackboard));
        }
        self.spread(&changed, NodeId::from_index(0), blackboard);
        Ok(())
    }

    pub(super) fn has_acted(&self, blackboard: &Blackboard, response: &str) -> bool {
        let is_behind = self.steps.iter().any(|step| step.counts && (step.is_behind || step.has_stale_round));
        let is_response_stale = self.stale.overlaps(blackboard.slot(response).as_slice(), blackboard);
        !(is_behind || is_response_stale || self.has_changed && self.has_unknown_uses)
    }

    /// Called before a part of a node runs. `starts_over` if it then keeps no earlier value of its inputs.
    pub fn before(&mut self, node: NodeId, part: NodePart, starts_over: bool, blackboard: &Blackboard) {
        let Some(&at) = self.index.get(&(node, part)) else { return };
        let is_first_run = !std::mem::replace(&mut self.steps[at].has_run, true);
        if !self.has_changed {
            return;
        }
        if is_first_run && self.first_decision.is_some_and(|decision| decision <= node) {
            // The update may have chosen this branch, whose outputs the later nodes have then missed.
            let writes = self.steps[at].writes.iter();
            let missed = writes.flat_map(|(slot, _)| self.inputs_overlapping(*slot, blackboard)).collect();
            self.spread(&missed, NodeId::from_index(node.index() as u32 + 1), blackboard);
        }
        if starts_over && self.steps[at].is_loop {
            let inside = self.steps[at..].iter_mut().filter(|step| step.outer_loop == Some(node));
            inside.for_each(|step| step.has_stale_round = false);
        }
        self.steps[at].begin(starts_over, &self.stale, blackboard);
    }

    /// Called instead of [`UpdateTracker::after`] and ahead of the tick, for a node whose children read its outputs.
    pub fn before_children(&mut self, node: NodeId, blackboard: &Blackboard) {
        self.end((node, NodePart::Behavior), true, blackboard, |_, _| true);
    }

    /// Called after a leaf's tick, or a script.
    pub fn after(&mut self, node: NodeId, part: NodePart, is_finished: bool, blackboard: &Blackboard) {
        self.end((node, part), is_finished, blackboard, |slot, version| blackboard.version(slot) != version);
    }

    fn end(
        &mut self,
        step: (NodeId, NodePart),
        is_finished: bool,
        blackboard: &Blackboard,
        is_written: impl Fn(Slot, u64) -> bool,
    ) {
        let Some(&at) = self.has_changed.then(|| self.index.get(&step)).flatten() else { return };
        let step = &mut self.steps[at];
        step.end(is_finished);
        for &(slot, _) in step.writes.iter().filter(|(slot, version)| is_written(*slot, *version)) {
            self.stale.remove(slot, blackboard);
            if step.stale != StaleInputs::None {
                self.stale.insert(slot, blackboard);
            }
        }
    }

    fn inputs_overlapping(&self, slot: Slot, blackboard: &Blackboard) -> impl Iterator<Item = Slot> {
        let inputs = self.steps.iter().flat_map(|step| step.reads.iter().chain(step.followed_slots()));
        inputs.copied().filter(move |&it| blackboard.is_within(it, slot) || blackboard.is_within(slot, it))
    }

    /// Marks the steps from the node `first` on that have read one of `changed`, their outputs, and so on.
    fn spread(&mut self, changed: &HashSet<Slot>, first: NodeId, blackboard: &Blackboard) {
        let (mut derived, mut decision) = (SlotSet::default(), None);
        let is_changed = |slots: &[Slot]| slots.iter().any(|slot| changed.contains(slot));
        let mut is_growing = !changed.is_empty();
        while std::mem::take(&mut is_growing) {
            for step in self.steps.iter_mut().filter(|step| step.has_run && step.node >= first) {
                let stale = match is_changed(&step.tests) {
                    true => StaleInputs::Others,
                    false => {
                        step.find_stale(|slots| is_changed(slots) || derived.overlaps(slots, blackboard))
                    }
                };
                step.mark(stale);
                let is_stale = stale != StaleInputs::None;
                if is_stale && step.counts && decision.is_none_or(|earlier| step.node < earlier) {
                    decision = Some(step.node);
                }
                let is_after_decision = decision.is_some_and(|decision| decision <= step.node);
                for &(slot, _) in &step.writes {
                    let depends = is_stale || is_after_decision && self.chosen.contains(&slot);
                    if depends && blackboard.is_assigned(slot) {
                        is_growing |= derived.insert(slot, blackboard);
                        self.stale.insert(slot, blackboard);
                    }
                }
            }
        }
        self.first_decision = self.first_decision.into_iter().chain(decision).min();
    }
}

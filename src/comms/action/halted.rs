//! The halted goals of every action that may still be running. A new goal waits for those that share a resource with it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::ActionClient;
use crate::comms::transport::GoalId;
use crate::engine::run_handle::{RunHandle, RunSet};
use crate::engine::runner::Pending;

#[derive(Default)]
pub(in crate::comms) struct HaltedGoals(Mutex<HaltedTable>);

#[derive(Default)]
struct HaltedTable {
    goals: BTreeMap<GoalId, (u64, HaltedGoal)>,
    /// Numbers the goals in the order in which they were halted.
    count: u64,
    /// The clients with a goal that waits for these.
    waiting: Vec<Weak<ActionClient>>,
}

pub(super) struct HaltedGoal {
    /// The action's name and the goal's ID.
    pub label: String,
    pub action: String,
    /// The run that sent it.
    pub run: RunHandle,
    pub blocks_others: bool,
    /// The first goal of the series that has replaced this one. That series need not wait for it.
    pub replaced_in: Option<GoalId>,
    pub is_unconfirmed: bool,
}

impl HaltedGoal {
    /// Whether it could overlap with a goal that `run` sends to `action`. A run that holds nothing has
    /// only the server in common with another.
    fn overlaps(&self, run: &RunHandle, action: &str) -> bool {
        let (ours, theirs) = (self.run.resources(), run.resources());
        self.run == *run
            || ours.overlaps(theirs)
            || (ours.is_empty() || theirs.is_empty()) && self.action == action
    }
}

impl HaltedGoals {
    pub(super) fn add(&self, id: GoalId, goal: HaltedGoal) {
        let mut table = self.0.lock();
        table.count += 1;
        let order = table.count;
        table.goals.insert(id, (order, goal));
    }

    /// Gives a goal to the run that has reclaimed it.
    pub(super) fn set_run(&self, id: GoalId, run: &RunHandle) {
        if let Some((_, goal)) = self.0.lock().goals.get_mut(&id) {
            goal.run = run.clone();
        }
    }

    /// Marks a goal as unconfirmed. Returns its label, unless it already was.
    pub(super) fn mark_unconfirmed(&self, id: GoalId) -> Option<String> {
        let mut table = self.0.lock();
        let (_, goal) = table.goals.get_mut(&id)?;
        (!std::mem::replace(&mut goal.is_unconfirmed, true)).then(|| goal.label.clone())
    }

    /// Removes a goal, and has the goals that wait look again. Also returns whether it was the last of its run that
    /// still had time to end.
    pub(super) fn remove(&self, id: GoalId) -> Option<(HaltedGoal, bool)> {
        let mut table = self.0.lock();
        let (_, goal) = table.goals.remove(&id)?;
        let is_settled = table.goals.values().all(|(_, other)| other.is_unconfirmed || other.run != goal.run);
        let waiting = std::mem::take(&mut table.waiting);
        drop(table);
        for client in waiting.iter().filter_map(Weak::upgrade) {
            client.wake();
        }
        Some((goal, is_settled))
    }

    /// The label of a goal that a new one of `series` must wait for. `client` is woken when that may have changed.
    pub(super) fn blocker(
        &self,
        series: GoalId,
        run: &RunHandle,
        client: &Arc<ActionClient>,
    ) -> Option<String> {
        let mut table = self.0.lock();
        let blocks = |goal: &&HaltedGoal| {
            goal.blocks_others && goal.replaced_in != Some(series) && goal.overlaps(run, &client.address.name)
        };
        let label = table.goals.values().map(|(_, goal)| goal).find(blocks)?.label.clone();
        if !table.waiting.iter().any(|other| other.as_ptr() == Arc::as_ptr(client)) {
            table.waiting.push(Arc::downgrade(client));
        }
        Some(label)
    }

    /// The goals that affect `runs`, oldest first.
    pub fn pending(&self, runs: &RunSet) -> Pending {
        let (table, mut pending) = (self.0.lock(), Pending::default());
        let mut goals: Vec<_> =
            table.goals.values().filter(|(_, goal)| runs.is_affected_by(&goal.run)).collect();
        goals.sort_by_key(|(order, _)| *order);
        for (_, goal) in goals {
            let list = if goal.is_unconfirmed { &mut pending.unconfirmed } else { &mut pending.ending };
            list.push(goal.label.clone());
            if runs.contains(&goal.run) {
                pending.of_this_run.push(goal.label.clone());
                pending.blocking.extend(goal.blocks_others.then(|| goal.label.clone()));
            }
        }
        pending
    }
}

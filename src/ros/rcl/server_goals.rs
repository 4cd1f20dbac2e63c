//! The goals of an action server, and when their statuses are published. It has no I/O and no clock.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::feedback::FeedbackGate;
use super::{GoalId, GoalStatus, RequestId};
use crate::model::value::Value;

/// A status message lists every goal. One with at most this many is sent at each change.
const SHORT_LIST: usize = 100;
/// The wait after a status message, for each further goal in it. So thousands of goals take linear time.
const REST_PER_GOAL: Duration = Duration::from_micros(100);

pub(super) struct ServerGoal {
    pub id: GoalId,
    pub accepted_at: Duration,
    pub status: GoalStatus,
    /// Its entry in the last status message.
    pub listed: Option<(GoalStatus, Value)>,
    pub result: Value,
    pub waiting: Vec<RequestId>,
    /// When it ended, while nobody has asked for its result.
    pub unfetched_since: Option<Instant>,
    pub forget_at: Option<Instant>,
    pub feedback: FeedbackGate,
    /// Counts the accepted goals.
    number: u64,
}

#[derive(Default)]
pub(super) struct ServerGoals {
    goals: HashMap<GoalId, ServerGoal>,
    last_number: u64,
    /// Those that may hold feedback back.
    holding: BTreeSet<GoalId>,
    /// When the next status message may go out, and whether it has news.
    rested_at: Option<Instant>,
    has_changed: bool,
}

impl ServerGoals {
    /// Adds a goal as EXECUTING. It ends with `result`, unless it is given another.
    pub fn add(&mut self, id: GoalId, accepted_at: Duration, result: Value) {
        self.last_number += 1;
        let goal = ServerGoal {
            id,
            accepted_at,
            status: GoalStatus::Executing,
            listed: None,
            result,
            waiting: Vec::new(),
            unfetched_since: None,
            forget_at: None,
            feedback: FeedbackGate::default(),
            number: self.last_number,
        };
        self.goals.insert(id, goal);
    }

    pub fn remove(&mut self, id: GoalId) {
        self.goals.remove(&id);
    }

    pub fn get(&mut self, id: GoalId) -> Option<&mut ServerGoal> {
        self.goals.get_mut(&id)
    }

    /// Every goal, oldest first.
    pub fn all(&mut self) -> Vec<&mut ServerGoal> {
        let mut goals: Vec<_> = self.goals.values_mut().collect();
        goals.sort_unstable_by_key(|goal| goal.number);
        goals
    }

    /// Returns the feedback to publish now.
    pub fn push_feedback(&mut self, id: GoalId, feedback: Value, now: Instant) -> Vec<Value> {
        let Some(goal) = self.goals.get_mut(&id) else { return Vec::new() };
        let due = goal.feedback.push(feedback, now);
        self.holding.extend(goal.feedback.deadline().map(|_| id));
        due
    }

    /// Returns the feedback that is no longer held back.
    pub fn release_feedback(&mut self, now: Instant) -> Vec<(GoalId, Vec<Value>)> {
        let mut due = Vec::new();
        self.holding.retain(|id| {
            self.goals.get_mut(id).is_some_and(|goal| {
                due.push((*id, goal.feedback.release(now)));
                goal.feedback.deadline().is_some()
            })
        });
        due
    }

    /// When feedback or a status message is due that is held back.
    pub fn deadline(&self) -> Option<Instant> {
        let feedback = self.holding.iter().filter_map(|id| self.goals.get(id)?.feedback.deadline());
        feedback.chain(self.rested_at.filter(|_| self.has_changed)).min()
    }

    pub fn note_change(&mut self) {
        self.has_changed = true;
    }

    /// The goals for a status message, if one is due.
    pub fn take_statuses(&mut self, now: Instant) -> Option<Vec<&mut ServerGoal>> {
        if !self.has_changed || self.rested_at.is_some_and(|time| now < time) {
            return None;
        }
        self.goals.retain(|_, goal| goal.forget_at.is_none_or(|time| now < time));
        let rest = REST_PER_GOAL * self.goals.len().saturating_sub(SHORT_LIST) as u32;
        (self.has_changed, self.rested_at) = (false, Some(now + rest));
        Some(self.all())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Accepts a goal every 200 µs, and returns the length of each status message.
    fn burst(count: u32) -> Vec<usize> {
        let (mut table, start, mut lengths) = (ServerGoals::default(), Instant::now(), Vec::new());
        let id = |number: u32| GoalId(u128::from(number).to_le_bytes());
        for number in 0..count {
            table.add(id(number), Duration::ZERO, false.into());
            table.note_change();
            let now = start + Duration::from_micros(200) * number;
            lengths.extend(table.take_statuses(now).map(|goals| goals.len()));
        }
        while let Some(time) = table.deadline() {
            lengths.push(table.take_statuses(time).unwrap().len());
        }
        assert!(table.all().iter().map(|goal| goal.id).eq((0..count).map(id)));
        lengths
    }

    #[test]
    fn a_short_list_is_sent_at_each_change() {
        assert_eq!(burst(100), (1..=100).collect::<Vec<_>>());
    }

    #[test]
    fn the_statuses_of_a_burst_take_linear_time_and_the_last_is_sent() {
        for count in [10_000, 40_000] {
            let lengths = burst(count);
            assert_eq!(lengths.last(), Some(&(count as usize)));
            assert!(lengths.iter().sum::<usize>() < 5 * count as usize, "{lengths:?}");
        }
    }
}

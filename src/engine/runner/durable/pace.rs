//! When the next checkpoint is due. A step gets one at once. Anything else must not wear out the disk.

use std::time::Duration;

use crate::engine::workers::Urgency;

/// How long the end of a step waits for the next step, so that they share a checkpoint.
const NEXT_STEP: Duration = Duration::from_millis(2);
/// How often a run is saved while its state changes with no step, and how many writes may come faster.
pub(super) const INTERVAL: Duration = Duration::from_secs(1);
const BURST: u32 = 10;
/// While only the time changes, it is saved after a tenth of the time so far, and at least this often.
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);

/// Allows a burst of writes, and after that one in each interval.
#[derive(Default)]
pub(super) struct WriteBudget {
    full_at: Duration,
}

impl WriteBudget {
    pub fn next_write(&self) -> Duration {
        self.full_at.saturating_sub(INTERVAL * (BURST - 1))
    }

    pub fn spend(&mut self, now: Duration) {
        self.full_at = (self.full_at.max(now) + INTERVAL).min(now + INTERVAL * BURST);
    }
}

/// The checkpoints of one run. All times are on the steady clock.
#[derive(Default)]
pub(super) struct CheckpointPace {
    budget: WriteBudget,
    step_ended_at: Option<Duration>,
    looked_at: Duration,
    saved_at: Duration,
    changed_at: Duration,
}

impl CheckpointPace {
    /// When to look at the run's state. `has_ticked` is since the last look.
    pub fn due(&mut self, urgency: Urgency, has_ticked: bool, now: Duration) -> Option<Duration> {
        match urgency {
            Urgency::Now => Some(now),
            Urgency::Soon => Some(*self.step_ended_at.get_or_insert(now) + NEXT_STEP),
            Urgency::Limited => Some(self.budget.next_write()),
            Urgency::None => has_ticked.then_some(self.looked_at + INTERVAL),
        }
    }

    /// Notes a look, and returns whether to save what it found.
    pub fn should_save(&mut self, urgency: Urgency, has_changed: bool, now: Duration) -> bool {
        (self.looked_at, self.step_ended_at) = (now, None);
        if has_changed {
            self.changed_at = now;
        }
        if urgency == Urgency::Limited {
            self.budget.spend(now);
        }
        let interval = ((now - self.changed_at) / 10).min(LONGEST_INTERVAL);
        let should_save = urgency == Urgency::Now || has_changed || now >= self.saved_at + interval;
        if should_save {
            self.saved_at = now;
        }
        should_save
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The saves in an hour of ticks at 10 Hz.
    fn saves(urgency: Urgency, has_changed: bool) -> usize {
        let mut pace = CheckpointPace::default();
        let ticks = (0..36_000).map(|tick| Duration::from_millis(100 * tick));
        let is_saved = |now: &Duration| {
            pace.due(urgency, true, *now) <= Some(*now) && pace.should_save(urgency, has_changed, *now)
        };
        ticks.filter(is_saved).count()
    }

    #[test]
    fn a_loop_is_saved_once_a_second_and_a_wait_ever_more_rarely() {
        assert_eq!(saves(Urgency::None, true), 3599);
        assert_eq!(saves(Urgency::Limited, true), 3599 + BURST as usize);
        assert!((60..120).contains(&saves(Urgency::None, false)));
    }
}

//! When the next tick is due.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crate::model::clock::Clock;

/// Deadlines a whole number of periods apart, so that lateness never adds up.
pub(super) struct Timer {
    clock: Arc<dyn Clock>,
    /// The deadline of the last tick. With none, a tick is due at once.
    last: Option<Duration>,
    /// The period of the latest call of `take_due`.
    period: Duration,
}

impl Timer {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, last: None, period: Duration::ZERO }
    }

    /// Returns whether a tick is due, and if so counts it as done.
    ///
    /// Missed deadlines are dropped, and so is one that is less than half a period away: the timer
    /// never bursts to catch up.
    pub fn take_due(&mut self, period: Duration) -> bool {
        let now = self.clock.now();
        let Some(last) = &mut self.last else {
            (self.last, self.period) = (Some(now), period);
            return true;
        };
        // A dropped deadline may still be ahead, and means nothing under another period.
        if std::mem::replace(&mut self.period, period) != period {
            *last = now.min(*last);
        }
        if now < *last + period {
            return false;
        }
        let ahead = now + period / 2;
        *last = ahead - Duration::from_nanos(((ahead - *last).as_nanos() % period.as_nanos()) as u64);
        true
    }

    /// How long to sleep until the next tick. See [`Clock::sleep_until`].
    pub fn sleep(&self, period: Duration, waker: &Waker) -> Option<Duration> {
        self.last.map_or(Some(Duration::ZERO), |last| self.clock.sleep_until(last + period, waker))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::clock::ManualClock;

    /// The times of the ticks, when the thread wakes at each of `wakes` with a 10 ms period.
    fn ticks(wakes: &[u64]) -> Vec<u64> {
        let clock = Arc::new(ManualClock::default());
        let mut timer = Timer::new(clock.clone());
        let due = |at: &u64| {
            clock.set_stamp(Duration::from_millis(*at));
            timer.take_due(Duration::from_millis(10))
        };
        wakes.iter().copied().filter(due).collect()
    }

    #[test]
    fn lateness_does_not_add_up() {
        assert_eq!(ticks(&[0, 9, 13, 19, 20, 34, 39, 40]), [0, 13, 20, 34, 40]);
    }

    #[test]
    fn a_new_period_does_not_wait_for_a_dropped_deadline() {
        let clock = Arc::new(ManualClock::default());
        let mut timer = Timer::new(clock.clone());
        let due = [(0, 20_000), (35_000, 20_000), (35_001, 10), (35_011, 10)].map(|(at, period)| {
            clock.set_stamp(Duration::from_millis(at));
            timer.take_due(Duration::from_millis(period))
        });
        assert_eq!(due, [true, true, false, true]);
    }

    #[test]
    fn missed_ticks_are_dropped() {
        assert_eq!(ticks(&[0, 52, 53, 54, 60, 99, 100, 109, 110]), [0, 52, 60, 99, 110]);
    }
}

//! When the next tick is due.

use std::time::Duration;

/// Deadlines a whole number of periods apart, so that lateness never adds up.
#[derive(Default)]
pub(super) struct Timer {
    /// The deadline of the last tick. With none, a tick is due at once.
    last: Option<Duration>,
    /// The period of the latest call of `take_due`.
    period: Duration,
}

impl Timer {
    /// Returns whether a tick is due, and if so counts it as done.
    ///
    /// Missed deadlines are dropped, and so is one that is less than half a period away: the timer
    /// never bursts to catch up.
    pub fn take_due(&mut self, now: Duration, period: Duration) -> bool {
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
        *last += period;
        if now + period / 2 >= *last + period {
            *last = nearest(now, *last, period);
        }
        true
    }

    /// Moves the deadlines to those of another timer, which has one at `deadline`, so that the thread
    /// wakes once for both.
    pub fn align_with(&mut self, deadline: Duration) {
        if let Some(last) = &mut self.last {
            *last = nearest(*last, deadline, self.period);
        }
    }

    /// When the next tick is due, unless that is at once.
    pub fn next(&self) -> Option<Duration> {
        self.last.map(|last| last + self.period)
    }
}

/// The time that is nearest to `time`, of those a whole number of periods from `deadline`.
fn nearest(time: Duration, deadline: Duration, period: Duration) -> Duration {
    let ahead = time + period / 2;
    let past = (ahead.as_nanos() as i128 - deadline.as_nanos() as i128).rem_euclid(period.as_nanos() as i128);
    ahead.saturating_sub(Duration::from_nanos(past as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    /// The times of the ticks, when the thread wakes at each of `wakes` with a 10 ms period.
    fn ticks(wakes: &[u64]) -> Vec<u64> {
        let mut timer = Timer::default();
        wakes.iter().copied().filter(|at| timer.take_due(ms(*at), ms(10))).collect()
    }

    #[test]
    fn lateness_does_not_add_up() {
        assert_eq!(ticks(&[0, 9, 13, 19, 20, 34, 39, 40]), [0, 13, 20, 34, 40]);
    }

    #[test]
    fn a_new_period_does_not_wait_for_a_dropped_deadline() {
        let mut timer = Timer::default();
        let due = [(0, 20_000), (35_000, 20_000), (35_001, 10), (35_011, 10)]
            .map(|(at, period)| timer.take_due(ms(at), ms(period)));
        assert_eq!(due, [true, true, false, true]);
    }

    #[test]
    fn missed_ticks_are_dropped() {
        assert_eq!(ticks(&[0, 52, 53, 54, 60, 99, 100, 109, 110]), [0, 52, 60, 99, 110]);
    }

    #[test]
    fn the_second_tick_joins_another_timer_at_least_half_a_period_after_the_first() {
        let second = [100, 104, 105, 109].map(|start| {
            let mut timer = Timer::default();
            timer.take_due(ms(start), ms(10));
            timer.align_with(ms(110));
            timer.next().unwrap().as_millis()
        });
        assert_eq!(second, [110, 110, 120, 120]);
    }
}

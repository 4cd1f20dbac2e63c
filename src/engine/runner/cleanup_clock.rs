//! The time of a cleanup tree, which has to end even while a simulator is paused.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;

use crate::model::clock::Clock;

/// A clock that has not moved for this long stands still.
const STANDSTILL: Duration = Duration::from_millis(250);

/// Follows the trees' clock while that moves, and real time while it stands still.
pub(super) struct CleanupClock {
    followed: Arc<dyn Clock>,
    steady: Arc<dyn Clock>,
    last_move: Mutex<ClockMove>,
}

/// The three clocks when the followed one last moved, and the latest time that was given out.
struct ClockMove {
    followed: Duration,
    steady: Duration,
    own: Duration,
    latest: Duration,
}

impl CleanupClock {
    pub fn new(followed: Arc<dyn Clock>, steady: Arc<dyn Clock>) -> Self {
        let now = followed.now();
        let last_move = Mutex::new(ClockMove { followed: now, steady: steady.now(), own: now, latest: now });
        Self { followed, steady, last_move }
    }
}

impl Clock for CleanupClock {
    fn now(&self) -> Duration {
        let mut last = self.last_move.lock();
        let (followed, steady) = (self.followed.now(), self.steady.now());
        if followed > last.followed {
            let own = last.latest.max(last.own + (followed - last.followed));
            *last = ClockMove { followed, steady, own, latest: own };
        } else if steady - last.steady >= STANDSTILL {
            last.latest = last.own + (steady - last.steady);
        }
        last.latest
    }

    fn stamp(&self) -> Duration {
        self.followed.stamp()
    }

    fn sleep_until(&self, time: Duration, _: &Waker) -> Option<Duration> {
        Some(time.saturating_sub(self.now()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::clock::ManualClock;

    #[test]
    fn real_time_counts_only_during_a_standstill_and_nothing_counts_twice() {
        let [followed, steady] = [(); 2].map(|()| Arc::new(ManualClock::default()));
        let clock = CleanupClock::new(followed.clone(), steady.clone());
        let times = [(10, 100), (0, 100), (0, 400), (600, 100), (0, 1000), (10, 10), (10, 10)].map(|step| {
            followed.advance(Duration::from_millis(step.0));
            steady.advance(Duration::from_millis(step.1));
            clock.now().as_millis()
        });
        assert_eq!(times, [10, 10, 510, 610, 1610, 1610, 1620]);
    }
}

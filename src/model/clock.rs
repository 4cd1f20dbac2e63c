//! The injected source of time.

use std::task::Waker;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

/// The time that the tick timer and timed nodes follow.
pub trait Clock: Send + Sync {
    /// Time since some fixed moment. It never goes back.
    fn now(&self) -> Duration;

    /// Time since the epoch, for message stamps and `now()` in scripts. It may jump.
    fn stamp(&self) -> Duration;

    /// How long a thread should sleep to reach `time` on [`Clock::now`]. `None` means that the clock
    /// does not know, and wakes `waker` at that time. Only the last request is kept.
    fn sleep_until(&self, time: Duration, waker: &Waker) -> Option<Duration>;

    /// Whether the time is known. A run's first tick waits for that.
    fn has_started(&self) -> bool {
        true
    }
}

/// Real time.
#[derive(Debug)]
pub struct SteadyClock(Instant);

impl Default for SteadyClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SteadyClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn stamp(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn sleep_until(&self, time: Duration, _: &Waker) -> Option<Duration> {
        Some(time.saturating_sub(self.now()))
    }
}

/// Time that moves only when a test or a simulator advances it.
#[derive(Debug, Default)]
pub struct ManualClock(Mutex<ManualTime>);

#[derive(Debug, Default)]
struct ManualTime {
    now: Duration,
    stamp: Option<Duration>,
    sleeper: Option<(Duration, Waker)>,
}

impl ManualClock {
    /// Moves time forward.
    pub fn advance(&self, by: Duration) {
        let mut clock = self.0.lock();
        let stamp = *clock.stamp.get_or_insert_default();
        clock.set(stamp + by);
    }

    /// Follows a simulator's stamp. The first stamp, and a jump back, do not advance [`Clock::now`].
    pub fn set_stamp(&self, stamp: Duration) {
        self.0.lock().set(stamp);
    }
}

impl ManualTime {
    fn set(&mut self, stamp: Duration) {
        self.now += stamp.saturating_sub(self.stamp.replace(stamp).unwrap_or(stamp));
        if let Some((_, waker)) = self.sleeper.take_if(|(time, _)| *time <= self.now) {
            waker.wake();
        }
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Duration {
        self.0.lock().now
    }

    fn stamp(&self) -> Duration {
        self.0.lock().stamp.unwrap_or_default()
    }

    fn sleep_until(&self, time: Duration, waker: &Waker) -> Option<Duration> {
        let mut clock = self.0.lock();
        if time <= clock.now {
            return Some(Duration::ZERO);
        }
        clock.sleeper = Some((time, waker.clone()));
        None
    }
}

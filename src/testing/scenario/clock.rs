//! The fake clock of a scenario.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::Waker;
use std::time::Duration;

use crate::model::clock::Clock;

/// Time that moves only when it is set, and that knows whether its stamp was read.
#[derive(Default)]
pub(in crate::testing) struct FakeClock {
    nanos: Arc<AtomicU64>,
    stamp_read: AtomicBool,
}

impl FakeClock {
    /// A clock on the same time, whose readers this one does not see.
    pub fn twin(&self) -> Self {
        Self { nanos: self.nanos.clone(), stamp_read: false.into() }
    }

    /// A scenario's times are bounded, so `time` fits.
    pub fn set(&self, time: Duration) {
        self.nanos.store(time.as_nanos() as u64, Ordering::Relaxed);
    }

    /// Whether a script or a message has read the time since the last call.
    pub fn take_stamp_read(&self) -> bool {
        self.stamp_read.swap(false, Ordering::Relaxed)
    }
}

impl Clock for FakeClock {
    fn now(&self) -> Duration {
        Duration::from_nanos(self.nanos.load(Ordering::Relaxed))
    }

    fn stamp(&self) -> Duration {
        self.stamp_read.store(true, Ordering::Relaxed);
        self.now()
    }

    fn sleep_until(&self, time: Duration, _: &Waker) -> Option<Duration> {
        Some(time.saturating_sub(self.now()))
    }
}

//! The time on `/clock`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::Duration;

use anyhow::Result;
use rclrs::IntoPrimitiveOptions;
use ros_env::rosgraph_msgs::msg::Clock as ClockMsg;

use crate::model::clock::{Clock, ManualClock};

#[derive(Default)]
pub(super) struct TopicClock {
    time: ManualClock,
    has_started: AtomicBool,
}

impl TopicClock {
    /// The clock, and the subscription that drives it for as long as it is kept.
    pub fn subscribe(node: &rclrs::Node) -> Result<(Arc<Self>, rclrs::Subscription<ClockMsg>)> {
        let clock = Arc::<Self>::default();
        let updated = clock.clone();
        let on_clock = move |message: ClockMsg| {
            let seconds = Duration::from_secs(message.clock.sec.try_into().unwrap_or(0));
            updated.time.set_stamp(seconds + Duration::from_nanos(message.clock.nanosec.into()));
            updated.has_started.store(true, Ordering::Release);
        };
        Ok((clock, node.create_subscription("/clock".qos(rclrs::QOS_PROFILE_CLOCK), on_clock)?))
    }
}

impl Clock for TopicClock {
    fn now(&self) -> Duration {
        self.time.now()
    }

    fn stamp(&self) -> Duration {
        self.time.stamp()
    }

    fn sleep_until(&self, time: Duration, waker: &Waker) -> Option<Duration> {
        self.time.sleep_until(time, waker)
    }

    fn has_started(&self) -> bool {
        self.has_started.load(Ordering::Acquire)
    }
}

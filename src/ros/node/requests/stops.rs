//! The recent halts and pauses, for the requests that were sent before one and are taken after it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::ros::rcl::RequestArrival;

/// How long after a stop a request of the same process may arrive and still count as earlier.
const LATE_TIME: Duration = Duration::from_secs(10);
/// The same for another process. It is short, since a clock that is behind makes any request seem earlier.
const OTHER_LATE_TIME: Duration = Duration::from_secs(1);
const MAX_STOPS: usize = 1024;

/// A halt or a pause.
#[derive(Clone)]
pub(super) struct StopRequest {
    arrival: RequestArrival,
    /// The only `run_id` that it applies to, if any.
    run_id: Option<String>,
    /// A pause that failed has promised nothing.
    failed: Arc<AtomicBool>,
}

impl StopRequest {
    pub fn new(arrival: RequestArrival, run_id: Option<String>) -> Self {
        Self { arrival, run_id, failed: Arc::default() }
    }

    pub fn fail(&self) {
        self.failed.store(true, Ordering::Relaxed);
    }

    /// Whether it applies to a request, which is so if that was made first. Only one process's
    /// timestamps are sure to be in order, so between two an earlier arrival is enough too.
    pub fn covers(&self, request: &RequestArrival, run_id: Option<&str>) -> bool {
        let stop = &self.arrival;
        let is_same_process = request.is_from_process_of(stop);
        let latest = stop.received + if is_same_process { LATE_TIME } else { OTHER_LATE_TIME };
        let was_sent_first = request.sent <= stop.sent && request.received < latest;
        let arrived_first = request.received <= stop.received && !is_same_process;
        (was_sent_first || arrived_first)
            && self.run_id.as_deref().is_none_or(|only| Some(only) == run_id)
            && !self.failed.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
pub(super) struct RecentStops(VecDeque<StopRequest>);

impl RecentStops {
    pub fn extend(&mut self, stop: Option<StopRequest>) {
        if let Some(stop) = stop {
            self.0.push_front(stop);
            self.0.truncate(MAX_STOPS);
        }
    }

    pub fn cover(&self, request: &RequestArrival, run_id: Option<&str>) -> bool {
        self.0.iter().any(|stop| stop.covers(request, run_id))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn a_stop_covers_what_was_requested_before_it() {
        let start = Instant::now();
        let arrival = |process: u8, sent: i64, received: u64| RequestArrival {
            client: [process; 16],
            sequence: 1,
            sent,
            received: start + Duration::from_secs(received),
        };
        let stop = StopRequest::new(arrival(1, 100, 100), None);
        for (request, covered, case) in [
            (arrival(1, 99, 102), true, "sent before, and delivered late"),
            (arrival(1, 101, 101), false, "sent after"),
            (arrival(1, 101, 99), false, "sent after, and delivered first"),
            (arrival(2, 9000, 99), true, "delivered first, from a clock that is ahead"),
            (arrival(2, 0, 101), false, "a second later, from a clock that is behind"),
        ] {
            assert_eq!(stop.covers(&request, None), covered, "{case}");
        }
        let (named, early) = (StopRequest::new(arrival(1, 100, 100), Some("a".into())), arrival(1, 99, 99));
        assert_eq!([Some("a"), Some("b"), None].map(|id| named.covers(&early, id)), [true, false, false]);
        stop.fail();
        assert!(!stop.covers(&early, None));
    }
}

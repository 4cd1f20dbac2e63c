//! Jobs that may block, done in order on a thread that exists only while it is needed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::engine::workers::{Pool, Task};
use crate::model::panic::catch_panic;

pub(super) struct SerialQueue {
    pool: Pool,
    jobs: Arc<(Mutex<QueuedJobs>, Condvar)>,
}

#[derive(Default)]
struct QueuedJobs {
    waiting: VecDeque<Box<dyn FnOnce() + Send>>,
    is_running: bool,
}

impl Default for SerialQueue {
    fn default() -> Self {
        Self { pool: Pool::new(Duration::from_secs(1)), jobs: Arc::default() }
    }
}

impl SerialQueue {
    pub fn push(&self, job: impl FnOnce() + Send + 'static) {
        let mut jobs = self.jobs.0.lock();
        jobs.waiting.push_back(Box::new(job));
        if std::mem::replace(&mut jobs.is_running, true) {
            return;
        }
        drop(jobs);
        let shared = self.jobs.clone();
        let next = move || {
            let mut jobs = shared.0.lock();
            jobs.is_running = !jobs.waiting.is_empty();
            shared.1.notify_all();
            jobs.waiting.pop_front()
        };
        // If no thread can be started, the caller's does the work: late is better than never.
        let work: Task = Box::new(move |_| {
            for job in std::iter::from_fn(next) {
                if let Err(error) = catch_panic(|| Ok(job())) {
                    log::error!("ROS communication failed: {error:#}");
                }
            }
        });
        self.pool.submit([work]);
    }

    /// Returns whether all jobs were done by `deadline`.
    pub fn wait_until_idle(&self, deadline: Instant) -> bool {
        let mut jobs = self.jobs.0.lock();
        self.jobs.1.wait_while_until(&mut jobs, |jobs| jobs.is_running, deadline);
        !jobs.is_running
    }
}

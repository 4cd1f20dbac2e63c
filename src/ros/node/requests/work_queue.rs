//! A thread that does slow work in order, with a bounded backlog.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::Result;
use parking_lot::Mutex;

use crate::model::panic::catch_panic;

/// How many bytes of requests may wait. A larger request is taken only when nothing waits.
const MAX_BYTES: usize = 32 << 20;
/// What a request counts as at least, which limits the backlog to 1,024 of them.
const MIN_BYTES: usize = MAX_BYTES / 1024;

/// The reason for a refusal when there is no room.
pub(in crate::ros::node) const BACKLOG_FULL: &str = "busy: too many requests are waiting; try again later";

type Work = Box<dyn FnOnce() + Send>;

pub(in crate::ros::node) struct WorkQueue {
    sender: Mutex<Option<mpsc::Sender<Work>>>,
    backlog: Arc<AtomicUsize>,
    /// Disconnects when the thread ends.
    alive: Mutex<mpsc::Receiver<()>>,
}

impl WorkQueue {
    /// The thread ends when the queue is closed or dropped, and its work is done.
    pub fn start(name: &str) -> Result<Arc<Self>> {
        let ((sender, queue), (alive_sender, alive)) = (mpsc::channel::<Work>(), mpsc::channel());
        crate::ros::node::spawn(name, move || {
            for work in queue {
                let done = catch_panic(|| {
                    work();
                    Ok(())
                });
                if let Err(error) = done {
                    log::error!("A request failed: {error:#}");
                }
            }
            drop(alive_sender);
        })?;
        Ok(Arc::new(Self { sender: Mutex::new(Some(sender)), backlog: Arc::default(), alive: alive.into() }))
    }

    /// Whether a request of `bytes` may be pushed.
    pub fn has_room(&self, bytes: usize) -> bool {
        let backlog = self.backlog.load(Ordering::Relaxed);
        backlog == 0 || backlog + bytes.max(MIN_BYTES) <= MAX_BYTES
    }

    /// Queues the work for a request of `bytes`, or drops it if the queue is closed. It never blocks.
    pub fn push(&self, bytes: usize, work: impl FnOnce() + Send + 'static) {
        let (bytes, backlog) = (bytes.max(MIN_BYTES), self.backlog.clone());
        backlog.fetch_add(bytes, Ordering::Relaxed);
        let counted = move || {
            backlog.fetch_sub(bytes, Ordering::Relaxed);
            work();
        };
        if let Some(sender) = &*self.sender.lock() {
            let _ = sender.send(Box::new(counted));
        }
    }

    /// Returns whether the thread has ended by `deadline`.
    pub fn close(&self, deadline: Instant) -> bool {
        *self.sender.lock() = None;
        let left = deadline.saturating_duration_since(Instant::now());
        self.alive.lock().recv_timeout(left) == Err(mpsc::RecvTimeoutError::Disconnected)
    }
}

//! Slow work, done in order on a thread that exists only while it is in use.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::engine::runner::STACK_SIZE;
use crate::model::panic::catch_panic;

/// How long the thread waits for more work before it ends.
const IDLE_TIME: Duration = Duration::from_secs(1);

type Work = Box<dyn FnOnce() + Send>;

pub(super) struct WorkQueue {
    thread_name: &'static str,
    max_items: usize,
    max_bytes: usize,
    idle_time: Duration,
    backlog: Mutex<WaitingWork>,
    changed: Condvar,
}

#[derive(Default)]
struct WaitingWork {
    /// Each with the bytes that it holds.
    items: VecDeque<(usize, Work)>,
    bytes: usize,
    has_thread: bool,
    is_working: bool,
}

impl WorkQueue {
    /// The limits are those of [`WorkQueue::has_room`].
    pub fn new(thread_name: &'static str, max_items: usize, max_bytes: usize) -> Arc<Self> {
        let (backlog, changed) = Default::default();
        Arc::new(Self { thread_name, max_items, max_bytes, idle_time: IDLE_TIME, backlog, changed })
    }

    /// One that always has room.
    pub fn unlimited(thread_name: &'static str) -> Arc<Self> {
        Self::new(thread_name, usize::MAX, usize::MAX)
    }

    /// One that always has room, and keeps its thread. Each new thread may get another arena of the
    /// allocator, where it cannot reuse the memory that the last one freed.
    pub fn permanent(thread_name: &'static str) -> Arc<Self> {
        let (backlog, changed) = Default::default();
        let (max_items, max_bytes, idle_time) = (usize::MAX, usize::MAX, Duration::MAX);
        Arc::new(Self { thread_name, max_items, max_bytes, idle_time, backlog, changed })
    }

    /// Whether work that holds `bytes` is within the limits. Any size is, when nothing waits.
    pub fn has_room(&self, bytes: usize) -> bool {
        self.has_room_with(0, bytes)
    }

    /// The same, if `extra_items` more may wait.
    pub fn has_room_with(&self, extra_items: usize, bytes: usize) -> bool {
        let backlog = self.backlog.lock();
        backlog.items.is_empty()
            || backlog.items.len() < self.max_items.saturating_add(extra_items)
                && backlog.bytes + bytes <= self.max_bytes
    }

    /// Queues work that holds `bytes`, even if there is no room. It never blocks.
    pub fn push(self: &Arc<Self>, bytes: usize, work: impl FnOnce() + Send + 'static) {
        let mut backlog = self.backlog.lock();
        backlog.items.push_back((bytes, Box::new(work)));
        backlog.bytes += bytes;
        self.changed.notify_all();
        if backlog.has_thread {
            return;
        }
        let queue = self.clone();
        match spawn(self.thread_name, move || queue.serve()) {
            Ok(_) => backlog.has_thread = true,
            // The next push tries again. Only the first one logs, since logging is a push too.
            Err(error) if backlog.items.len() == 1 => {
                drop(backlog);
                log::error!("{error:#}");
            }
            Err(_) => {}
        }
    }

    /// Waits until all the work is done, and returns false if that is not so by `deadline`.
    pub fn flush(&self, deadline: Instant) -> bool {
        let mut backlog = self.backlog.lock();
        let has_work = |backlog: &mut WaitingWork| backlog.is_working || !backlog.items.is_empty();
        self.changed.wait_while_until(&mut backlog, has_work, deadline);
        !has_work(&mut backlog)
    }

    fn serve(&self) {
        let mut backlog = self.backlog.lock();
        while let Some((bytes, work)) = backlog.items.pop_front() {
            (backlog.bytes, backlog.is_working) = (backlog.bytes - bytes, true);
            MutexGuard::unlocked(&mut backlog, || {
                let done = catch_panic(|| {
                    work();
                    Ok(())
                });
                if let Err(error) = done {
                    log::error!("The thread {} {error:#}", self.thread_name);
                }
            });
            backlog.is_working = false;
            self.changed.notify_all();
            self.changed.wait_while_for(&mut backlog, |backlog| backlog.items.is_empty(), self.idle_time);
        }
        backlog.has_thread = false;
    }
}

/// Starts a thread with enough stack to build the deepest tree.
pub(super) fn spawn<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    let thread = thread::Builder::new().name(name.into()).stack_size(STACK_SIZE);
    thread.spawn(body).with_context(|| format!("cannot start the thread {name}"))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn work_waits_in_order_within_the_limits() {
        let queue = WorkQueue::new("test", 2, 100);
        let ((sender, done), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let first = sender.clone();
        assert!(queue.has_room(1000));
        queue.push(1000, move || {
            first.send(0).unwrap();
            released.recv().unwrap_err();
        });
        assert_eq!(done.recv(), Ok(0));
        for (number, rooms) in [(1, [true, true, false]), (2, [false; 3])] {
            let sender = sender.clone();
            queue.push(40, move || sender.send(number).unwrap());
            assert_eq!([0, 60, 61].map(|bytes| queue.has_room(bytes)), rooms);
        }
        assert_eq!([20, 21].map(|bytes| queue.has_room_with(1, bytes)), [true, false]);
        assert!(!queue.flush(Instant::now()));
        drop(release);
        assert!(queue.flush(Instant::now() + Duration::from_secs(60)));
        assert_eq!(done.try_iter().collect::<Vec<_>>(), [1, 2]);
    }
}

//! Threads that run one task each at a time, and are parked and reused.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sync::{Condvar, Mutex, MutexGuard, spawn};

/// Called with `Ok` on a thread that it has to itself, or with the reason why none could be started.
pub type Task = Box<dyn FnOnce(io::Result<()>) + Send>;

/// No task ever waits for another: there are as many threads as tasks. Dropping it retires the idle ones.
pub struct Pool(Arc<PoolShared>);

struct PoolShared {
    state: Mutex<PoolState>,
    retire_after: Duration,
}

#[derive(Default)]
struct PoolState {
    queue: VecDeque<Task>,
    /// The parked threads. The last is woken first, so that the surplus ones get to retire.
    idle: Vec<Arc<Condvar>>,
    /// Whether a thread is on its way to the queue. It calls the next one, which keeps the cost of
    /// waking or starting many threads off the tick thread.
    called: bool,
    closed: bool,
}

impl Pool {
    pub fn new(retire_after: Duration) -> Self {
        Self(Arc::new(PoolShared { state: Mutex::default(), retire_after }))
    }

    pub fn submit(&self, tasks: impl IntoIterator<Item = Task>) {
        let mut state = self.0.state.lock();
        state.queue.extend(tasks);
        self.0.call_thread(state);
    }

    #[cfg(test)]
    pub fn idle_threads(&self) -> usize {
        self.0.state.lock().idle.len()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.closed = true;
        for parked in &state.idle {
            parked.notify_one();
        }
    }
}

impl PoolShared {
    fn call_thread(self: &Arc<Self>, mut state: MutexGuard<PoolState>) {
        if state.queue.is_empty() || std::mem::replace(&mut state.called, true) {
            return;
        }
        let parked = state.idle.pop();
        drop(state);
        if let Some(parked) = parked {
            parked.notify_one();
            return;
        }
        let shared = self.clone();
        if let Err(error) = spawn(move || shared.work()) {
            let mut state = self.state.lock();
            state.called = false;
            let stranded = std::mem::take(&mut state.queue);
            drop(state);
            stranded.into_iter().for_each(|task| task(Err(error.kind().into())));
        }
    }

    fn work(self: Arc<Self>) {
        let condvar = Arc::new(Condvar::new());
        let mut state = self.state.lock();
        loop {
            state.called = false;
            while let Some(task) = state.queue.pop_front() {
                self.call_thread(state);
                task(Ok(()));
                state = self.state.lock();
            }
            state.idle.push(condvar.clone());
            let deadline = Instant::now() + self.retire_after;
            let mut expired = false;
            while let Some(at) = state.idle.iter().rposition(|parked| Arc::ptr_eq(parked, &condvar)) {
                if expired || state.closed {
                    state.idle.remove(at);
                    return;
                }
                expired = condvar.wait_until(&mut state, deadline).timed_out();
            }
        }
    }
}

//! Threads that run one task each at a time, and are parked and reused.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sync::{Condvar, Mutex, MutexGuard, spawn};

/// Called with `Ok` on a thread of its own, or with the error if no thread could be started.
pub type Task = Box<dyn FnOnce(io::Result<()>) + Send>;

/// No task ever waits for another: there are as many threads as tasks. Dropping it ends the idle threads.
pub struct Pool(Arc<PoolShared>);

struct PoolShared {
    state: Mutex<PoolState>,
    idle_timeout: Duration,
}

#[derive(Default)]
struct PoolState {
    queue: VecDeque<Task>,
    /// The parked threads. The last is woken first, so that the surplus ones time out and exit.
    idle: Vec<Arc<Condvar>>,
    /// Whether a thread has been woken or started, and has not read the queue yet. That thread wakes
    /// the next one, which keeps the cost of waking or starting many threads off the tick thread.
    waking: bool,
    closed: bool,
}

impl Pool {
    pub fn new(idle_timeout: Duration) -> Self {
        Self(Arc::new(PoolShared { state: Mutex::default(), idle_timeout }))
    }

    pub fn submit(&self, tasks: impl IntoIterator<Item = Task>) {
        let mut state = self.0.state.lock();
        state.queue.extend(tasks);
        self.0.wake_or_spawn(state);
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
    fn wake_or_spawn(self: &Arc<Self>, mut state: MutexGuard<PoolState>) {
        if state.queue.is_empty() || std::mem::replace(&mut state.waking, true) {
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
            state.waking = false;
            let unstarted = std::mem::take(&mut state.queue);
            drop(state);
            unstarted.into_iter().for_each(|task| task(Err(error.kind().into())));
        }
    }

    fn work(self: Arc<Self>) {
        let condvar = Arc::new(Condvar::new());
        let mut state = self.state.lock();
        loop {
            state.waking = false;
            while let Some(task) = state.queue.pop_front() {
                self.wake_or_spawn(state);
                task(Ok(()));
                state = self.state.lock();
            }
            state.idle.push(condvar.clone());
            let deadline = Instant::now() + self.idle_timeout;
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

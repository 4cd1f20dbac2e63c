//! The state that one run of a body shares between its worker and the tick thread.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Wake;
use std::time::Instant;

use anyhow::Result;

use super::sync::{AtomicBool, Condvar, Mutex};
use crate::engine::blackboard::Slot;
use crate::model::status::Status;
use crate::model::value::Value;

#[derive(Clone, Copy, Default, PartialEq)]
enum TaskPhase {
    /// No worker has taken it yet.
    #[default]
    Waiting,
    Running,
    /// The body and its last halt override have returned, or it will never run.
    Over,
}

/// How a task ended, for a leaf that was not halted.
pub enum TaskEnd {
    /// What the body returned.
    Outcome(Result<Status>),
    /// It did not run, because an earlier body of its leaf is still stuck.
    Deferred,
}

/// What the body has posted since the last tick.
#[derive(Default)]
pub struct Updates {
    /// The latest value of each output.
    pub outputs: Vec<(Slot, Value)>,
    pub end: Option<TaskEnd>,
}

#[derive(Default)]
struct TaskData {
    phase: TaskPhase,
    halted: bool,
    woken: bool,
    updates: Updates,
}

#[derive(Default)]
pub struct TaskState {
    state: Mutex<TaskData>,
    changed: Condvar,
    /// Lets a tick skip a leaf that has no updates, without locking.
    has_updates: AtomicBool,
}

/// The tick thread's side.
impl TaskState {
    pub fn take_updates(&self) -> Option<Updates> {
        if !self.has_updates.load(Ordering::Acquire) {
            return None;
        }
        let mut state = self.state.lock();
        self.has_updates.store(false, Ordering::Release);
        Some(std::mem::take(&mut state.updates))
    }

    /// Looks at the updates, and leaves them.
    pub fn peek_updates<T>(&self, look: impl FnOnce(&Updates) -> T) -> T {
        look(&self.state.lock().updates)
    }

    /// Sets the halt flag and wakes the body. Returns false if the task was already over, in which case
    /// its updates are kept.
    pub fn halt(&self) -> bool {
        let mut state = self.state.lock();
        match state.phase {
            TaskPhase::Over => return false,
            TaskPhase::Waiting => state.phase = TaskPhase::Over,
            TaskPhase::Running => {}
        }
        (state.halted, state.woken) = (true, true);
        state.updates = Updates::default();
        drop(state);
        self.changed.notify_all();
        true
    }

    /// Waits until the task is over or `deadline` has passed. Returns whether it is over.
    pub fn join(&self, deadline: Instant) -> bool {
        let mut state = self.state.lock();
        while state.phase != TaskPhase::Over && !self.changed.wait_until(&mut state, deadline).timed_out() {}
        state.phase == TaskPhase::Over
    }

    pub fn is_over(&self) -> bool {
        self.state.lock().phase == TaskPhase::Over
    }
}

/// The worker's side.
impl TaskState {
    /// Starts the body, unless the task was halted first. Returns whether it has started.
    pub fn begin(&self) -> bool {
        let mut state = self.state.lock();
        let is_waiting = state.phase == TaskPhase::Waiting;
        if is_waiting {
            state.phase = TaskPhase::Running;
        }
        is_waiting
    }

    /// Whether a body that runs in steps has one to do.
    pub fn is_runnable(&self) -> bool {
        let state = self.state.lock();
        state.phase == TaskPhase::Waiting || state.phase == TaskPhase::Running && state.woken
    }

    /// Like [`TaskState::begin`], for each step of such a body.
    pub fn begin_step(&self) -> bool {
        self.begin();
        let mut state = self.state.lock();
        state.woken = false;
        state.phase == TaskPhase::Running
    }

    /// Ends a body that has begun. `stop` is the halt override. If the task was halted or `ended_early`,
    /// it is called before the task is over.
    ///
    /// Returns whether there is a result for the leaf to collect.
    pub fn finish(&self, end: TaskEnd, ended_early: bool, stop: impl FnOnce()) -> bool {
        let mut state = self.state.lock();
        if state.halted || ended_early {
            drop(state);
            stop();
            state = self.state.lock();
        }
        state.phase = TaskPhase::Over;
        let has_result = !state.halted;
        if has_result {
            state.updates.end = Some(end);
            self.has_updates.store(true, Ordering::Release);
        }
        drop(state);
        self.changed.notify_all();
        has_result
    }

    pub fn post(&self, slot: Slot, value: Value) {
        let mut state = self.state.lock();
        if !state.halted {
            state.updates.outputs.retain(|(posted, _)| *posted != slot);
            state.updates.outputs.push((slot, value));
            self.has_updates.store(true, Ordering::Release);
        }
    }

    pub fn is_halted(&self) -> bool {
        self.state.lock().halted
    }

    /// Sleeps until a halt, a wake or `deadline`. A wake since the last call ends it at once.
    pub fn wait(&self, deadline: Instant) {
        let mut state = self.state.lock();
        while !state.halted && !state.woken && !self.changed.wait_until(&mut state, deadline).timed_out() {}
        state.woken = false;
    }
}

impl Wake for TaskState {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.state.lock().woken = true;
        self.changed.notify_all();
    }
}

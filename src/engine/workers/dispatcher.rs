//! The end of a tick: join the bodies that it halted, then release those that it started.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::{Wake, Waker};
use std::time::Instant;

use super::task_state::{TaskEnd, TaskState};
use super::{CommitGate, LeafKey, Stuck, TaskBody, Workers};
use crate::engine::run_handle::RunHandle;

/// One run of one leaf's body.
#[derive(Clone)]
pub(crate) struct TaskHandle {
    /// The index of the leaf in its tree.
    pub node: u32,
    pub key: LeafKey,
    pub task_state: Arc<TaskState>,
}

/// The threaded leaves that one tree has started or halted in the current tick, halt or pause.
pub(crate) struct Dispatcher {
    pub(crate) workers: Arc<Workers>,
    pub(crate) run: RunHandle,
    /// Woken when a body has ended with an outcome for the next tick.
    pub(crate) on_end: Waker,
    /// Only a durable run has one.
    pub(crate) gate: Option<Arc<CommitGate>>,
    /// Counts tick periods, from 1.
    pub(crate) period: u64,
    /// Whether a `catch_on_halt` branch is being ticked.
    pub(crate) catching: bool,
    pub(crate) started: Vec<(TaskHandle, TaskBody)>,
    pub(crate) detached: Vec<(TaskHandle, TaskBody)>,
    pub(crate) halted: Vec<TaskHandle>,
}

/// Tells the runner which of its runs has a reason to tick.
struct LeafEndWaker {
    run: RunHandle,
    runner: Waker,
}

impl Wake for LeafEndWaker {
    fn wake(self: Arc<Self>) {
        self.run.note_leaf_end();
        self.runner.wake_by_ref();
    }
}

impl Dispatcher {
    pub fn new(workers: Arc<Workers>, run: RunHandle) -> Self {
        Self {
            on_end: Arc::new(LeafEndWaker { run: run.clone(), runner: workers.on_end.clone() }).into(),
            workers,
            run,
            gate: None,
            period: 1,
            catching: false,
            started: Vec::new(),
            detached: Vec::new(),
            halted: Vec::new(),
        }
    }

    #[inline]
    pub fn begin_period(&mut self) {
        self.period += 1;
    }

    #[inline]
    pub fn join_and_release(&mut self, describe: impl Fn(u32) -> String, position: &AtomicU32) {
        if !self.halted.is_empty() {
            self.join(describe, position);
        }
        if !self.started.is_empty() || !self.detached.is_empty() {
            self.release();
        }
    }

    fn join(&mut self, describe: impl Fn(u32) -> String, position: &AtomicU32) {
        let timeout = *self.workers.halt_timeout.lock();
        let deadline = Instant::now() + timeout;
        self.workers.poll_inline(TaskState::is_halted);
        for TaskHandle { node, key, task_state } in self.halted.drain(..) {
            position.store(node, Ordering::Relaxed);
            if self.workers.is_inline_task(&task_state) || !task_state.join(deadline) {
                let label = describe(node);
                log::warn!(
                    "{label} did not return within {} ms of its halt. It is left to finish, and does not \
                     start again until it has.",
                    timeout.as_millis()
                );
                self.workers.stuck.lock().push(Stuck { key, label, run: self.run.clone(), task_state });
            }
        }
    }

    fn release(&mut self) {
        self.workers.with_stuck(|stuck| {
            self.started.retain(|(handle, _)| {
                if stuck.iter().any(|body| body.key == handle.key) && handle.task_state.begin() {
                    handle.task_state.finish(TaskEnd::Deferred, false, || {});
                }
                !handle.task_state.is_over()
            });
        });
        for (handle, _) in &self.detached {
            self.workers
                .with_detached(|detached| detached.push((self.run.clone(), handle.task_state.clone())));
        }
        let mut released = self.workers.released.lock();
        released.retain(|task_state| task_state.strong_count() > 0);
        released.extend(self.started.iter().map(|(handle, _)| Arc::downgrade(&handle.task_state)));
        drop(released);
        self.workers.submit(self.detached.drain(..).chain(self.started.drain(..)).map(|(_, task)| task));
    }
}

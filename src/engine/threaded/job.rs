//! What a threaded body sees: its inputs, a way to post outputs, and waits that a halt ends.

use std::borrow::Cow;
use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::durable::DurableStep;
use crate::engine::blackboard::{Entries, Slot};
use crate::engine::tree::{Input, Output};
use crate::engine::workers::TaskState;
use crate::model::clock::Clock;
use crate::model::message::Template;
use crate::model::value::{PortValue, Value};

/// The longest that any wait goes without checking for a halt.
pub const SLICE: Duration = Duration::from_millis(100);

/// Why a wait ended with no result. Return it from the body with `?`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interrupted {
    /// The leaf was halted, or the run paused.
    Halted,
    /// The wait took this long.
    TimedOut(Duration),
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Halted => f.write_str("halted"),
            Self::TimedOut(after) => write!(f, "timed out after {} ms", after.as_millis()),
        }
    }
}

impl std::error::Error for Interrupted {}

/// The entries that a leaf's ports refer to, as they were when it started. Sorted by slot.
pub(super) struct InputSnapshot(pub Vec<(Slot, Option<Value>)>);

impl Entries for InputSnapshot {
    fn optional(&self, slot: Slot) -> Result<Option<Cow<'_, Value>>> {
        let at =
            self.0.binary_search_by_key(&slot, |(slot, _)| *slot).ok().context("its entry is not set")?;
        Ok(self.0[at].1.as_ref().map(Cow::Borrowed))
    }
}

/// One run of a [`ThreadedAction`](super::ThreadedAction)'s body. Its timeouts are in real time.
pub struct Job {
    pub(super) task_state: Arc<TaskState>,
    pub(super) inputs: Arc<InputSnapshot>,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) detached: bool,
    pub(super) timed_out: bool,
    /// Only in a durable run.
    pub(super) step: Option<Arc<DurableStep>>,
}

impl Job {
    /// Reads an input, as it was when the leaf started.
    pub fn get<T: PortValue>(&self, input: &Input<T>) -> Result<T> {
        input.read(&*self.inputs)
    }

    /// Builds a message from the entries that it refers to, as they were when the leaf started.
    pub fn fill(&self, message: &Template) -> Result<Value> {
        message.fill(&*self.inputs, &*self.clock)
    }

    /// Posts an output. The next tick applies its latest value, unless the leaf is halted first.
    pub fn set<T: PortValue>(&self, output: &Output<T>, value: T) {
        if let Some(slot) = output.slot() {
            self.task_state.post(slot, value.into_value());
        }
    }

    /// Whether the body should stop.
    pub fn is_halted(&self) -> bool {
        self.task_state.is_halted()
    }

    /// Fails if the body should stop. Call it just before doing something that cannot be undone.
    pub fn check_halt(&self) -> Result<(), Interrupted> {
        if self.is_halted() { Err(Interrupted::Halted) } else { Ok(()) }
    }

    /// The entries that the leaf's ports refer to, as they were when it started.
    pub fn inputs(&self) -> &dyn Entries {
        &*self.inputs
    }

    /// Whether nothing will collect the outcome, as in a `catch_on_halt` branch. Such a body is
    /// never halted, and should return as soon as it has sent its request.
    pub fn is_detached(&self) -> bool {
        self.detached
    }

    /// Makes [`Job::wait_until`] poll again at once. Any thread may use it, also after the body has returned.
    pub fn waker(&self) -> Waker {
        self.task_state.clone().into()
    }

    /// Waits on something that a halt cannot wake. Calls `wait` with slices of at most 100 ms, for
    /// which it may block, until it returns a value, `timeout` passes or the leaf is halted.
    pub fn wait_sliced<T>(
        &mut self,
        timeout: impl Into<Option<Duration>>,
        mut wait: impl FnMut(Duration) -> Option<T>,
    ) -> Result<T, Interrupted> {
        let (timeout, start) = (timeout.into().unwrap_or(Duration::MAX), Instant::now());
        loop {
            self.check_halt()?;
            let left = timeout.saturating_sub(start.elapsed());
            if let Some(value) = wait(left.min(SLICE)) {
                return Ok(value);
            }
            if left.is_zero() {
                self.timed_out = true;
                return Err(Interrupted::TimedOut(timeout));
            }
        }
    }

    /// Waits until `poll`, which must not block, returns a value. It is called at once, whenever
    /// [`Job::waker`] is woken, and every 100 ms. A halt ends the wait immediately.
    pub fn wait_until<T>(
        &mut self,
        timeout: impl Into<Option<Duration>>,
        mut poll: impl FnMut() -> Option<T>,
    ) -> Result<T, Interrupted> {
        let task_state = self.task_state.clone();
        self.wait_sliced(timeout, |slice| {
            poll().or_else(|| {
                task_state.wait(Instant::now() + slice);
                None
            })
        })
    }

    /// Waits for a future, such as the reply of an rclrs client. A halt ends the wait immediately, and drops it.
    pub fn wait_for<F: Future>(
        &mut self,
        timeout: impl Into<Option<Duration>>,
        future: F,
    ) -> Result<F::Output, Interrupted> {
        let (waker, mut future) = (self.waker(), pin!(future));
        self.wait_until(timeout, || match future.as_mut().poll(&mut task::Context::from_waker(&waker)) {
            Poll::Ready(value) => Some(value),
            Poll::Pending => None,
        })
    }

    /// Sleeps, unless a halt comes first.
    pub fn sleep(&mut self, duration: Duration) -> Result<(), Interrupted> {
        let timed_out = self.timed_out;
        let ended = self.wait_until(duration, || None);
        self.timed_out = timed_out;
        if ended == Err(Interrupted::Halted) { ended } else { Ok(()) }
    }
}

//! The body of a threaded leaf in a durable run: it has its step committed before it acts, and is told after a restart.

use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Interrupted, Job, SLICE};
use crate::engine::run_handle::RunHandle;
use crate::engine::tree::Status;
use crate::engine::workers::{CommitGate, Urgency};
use crate::model::saved_state::{SavedState, StateField};
use crate::model::value::Value;

/// Why a step fails that was under way when the node stopped.
pub(crate) const OUTCOME_UNKNOWN: &str =
    "the node stopped while this was under way, so it may or may not have taken effect";

/// What one run of a body shares with the checkpoints.
pub(super) struct DurableStep {
    pub run: RunHandle,
    pub gate: Arc<CommitGate>,
    /// When the leaf started, on the tree's clock, and how long it had run before a restart.
    pub started_at: Duration,
    pub restored_after: Duration,
    pub restored_intent: Option<Arc<str>>,
    pub intent: Mutex<Option<StepIntent>>,
}

/// What the body may have sent.
pub(super) struct StepIntent {
    text: Arc<str>,
    /// The first checkpoint that has it.
    number: u64,
    /// Whether the body was told to go ahead.
    is_released: bool,
    /// `None` once the body has ended.
    open: Option<OpenStep>,
}

/// Counts as an open step of its gate for as long as it lives.
struct OpenStep(Arc<CommitGate>);

impl StepIntent {
    pub fn new(text: Arc<str>, number: u64, gate: &Arc<CommitGate>) -> Self {
        gate.count_step(true);
        Self { text, number, is_released: false, open: Some(OpenStep(gate.clone())) }
    }
}

/// A restart must know that the step is over.
impl Drop for OpenStep {
    fn drop(&mut self) {
        self.0.count_step(false);
        self.0.ask(Urgency::Soon);
    }
}

/// A body that was under way. Entries are given by their places among those of the leaf.
#[derive(Clone, Default)]
pub(super) struct SavedBody {
    pub inputs: Vec<(usize, Option<Value>)>,
    pub started_at: Duration,
    pub intent: Option<Arc<str>>,
    pub end: Option<SavedEnd>,
}

/// The outputs, status and error message of a body that has ended since the last tick.
pub(super) type SavedEnd = (Vec<(usize, Option<Value>)>, Status, Option<String>);

impl StateField for SavedBody {
    fn keep_in(&mut self, state: &mut SavedState) {
        state.keep(&mut self.inputs);
        state.keep(&mut self.started_at);
        state.keep(&mut self.intent);
        state.keep(&mut self.end);
    }
}

impl DurableStep {
    pub fn intent(&self) -> Option<Arc<str>> {
        self.intent.lock().as_ref().map(|intent| intent.text.clone())
    }

    /// The body has returned, also after a halt.
    pub fn note_end(&self) {
        if let Some(intent) = &mut *self.intent.lock() {
            intent.open = None;
        }
    }
}

impl Job {
    /// Whether its run survives a restart.
    pub(crate) fn is_durable(&self) -> bool {
        self.step.is_some()
    }

    /// Ready once a restart would find `intent`, and so at once in a run that is not durable. Only then may
    /// the body do what cannot be undone.
    pub(crate) fn poll_commit(&self, intent: impl ToString) -> Poll<()> {
        let Some(step) = &self.step else { return Poll::Ready(()) };
        let (intent, mut current) = (intent.to_string(), step.intent.lock());
        let is_same = |other: &&mut StepIntent| *other.text == intent;
        // What a pause holds back has certainly not gone out.
        if current.as_mut().filter(is_same).is_none_or(|it| !it.is_released)
            && step.run.wake_on_resume(self.waker())
        {
            current.take_if(|other| is_same(&other));
            return Poll::Pending;
        }
        current.take_if(|other| !is_same(&other));
        let current = current
            .get_or_insert_with(|| StepIntent::new(intent.as_str().into(), step.gate.require(), &step.gate));
        current.is_released = step.gate.has_committed(current.number, self.waker());
        if current.is_released { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Notes that what was last committed has come to nothing, so that a restart starts the body afresh.
    pub(crate) fn withdraw_intent(&self) {
        if let Some(step) = &self.step {
            *step.intent.lock() = None;
        }
    }

    /// What this body had committed before the node restarted.
    pub(crate) fn restored_intent(&self) -> Option<&str> {
        self.step.as_ref()?.restored_intent.as_deref()
    }

    /// How long the leaf had run before the node restarted.
    pub(crate) fn restored_after(&self) -> Duration {
        self.step.as_ref().map_or(Duration::ZERO, |step| step.restored_after)
    }

    /// [`Job::poll_commit`], for a body that blocks.
    pub(super) fn wait_for_commit(&self) -> Result<(), Interrupted> {
        while self.poll_commit("body").is_pending() {
            self.task_state.wait(Instant::now() + SLICE);
            self.check_halt()?;
        }
        Ok(())
    }
}

//! The tick thread's half of a threaded leaf.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::durable::{DurableStep, OUTCOME_UNKNOWN, SavedBody, SavedEnd, StepIntent};
use super::job::InputSnapshot;
use super::polled::{BodySteps, steps};
use super::{Job, PolledAction, ThreadedAction, body};
use crate::engine::blackboard::{Entries, Slot};
use crate::engine::tree::{AttemptOutput, Behavior, Board, NodeId, NodeState, Ports, Status};
use crate::engine::workers::{LeafKey, TaskEnd, TaskHandle, Updates};
use crate::model::saved_state::SavedState;
use crate::model::value::Value;

/// The [`Behavior`] of a [`ThreadedAction`]. [`Registry::threaded`](crate::Registry::threaded) creates one.
pub struct Threaded {
    action: Arc<dyn ThreadedAction>,
    key: LeafKey,
    /// The entries that its ports refer to, sorted, and whether each must be set.
    slots: Box<[(Slot, bool)]>,
    running: Option<(TaskHandle, Arc<InputSnapshot>)>,
    /// The inputs of a body that a pause stopped.
    paused_inputs: Option<Arc<InputSnapshot>>,
    start_period: u64,
    /// For a [`PolledAction`]: creates the steps of one run of its body.
    steps: Option<Box<dyn Fn() -> BodySteps + Send>>,
    /// Each with whether this attempt has written it.
    attempt_outputs: Vec<(AttemptOutput, bool)>,
    /// In a durable run: the step of the body that started last.
    step: Option<Arc<DurableStep>>,
    /// A body from before a restart, until the run begins, which it does with a pause.
    restored: Option<Box<(NodeId, SavedBody)>>,
}

impl Threaded {
    /// Wraps `action`, which has declared all its ports on `ports`.
    pub fn new(action: impl ThreadedAction, ports: &Ports) -> Self {
        Self::shared(Arc::new(action), ports)
    }

    /// Like [`Threaded::new`], for an action that can also run in a simulator.
    pub(crate) fn polled(action: impl PolledAction, ports: &Ports) -> Self {
        let outputs = action.attempt_outputs().into_iter().filter(|output| output.slot.is_some());
        let (attempt_outputs, action) = (outputs.map(|output| (output, false)).collect(), Arc::new(action));
        let leaf = Self::shared(action.clone(), ports);
        Self { steps: Some(Box::new(move || steps(action.clone()))), attempt_outputs, ..leaf }
    }

    fn shared(action: Arc<dyn ThreadedAction>, ports: &Ports) -> Self {
        let mut slots: Vec<_> = ports.slots().collect();
        slots.sort_by_key(|&(slot, needed)| (slot, !needed));
        slots.dedup_by_key(|(slot, _)| *slot);
        let (tree, span) = ports.identity();
        let key = (tree.into(), span);
        Self {
            action,
            key,
            slots: slots.into(),
            running: None,
            paused_inputs: None,
            start_period: 0,
            steps: None,
            attempt_outputs: Vec::new(),
            step: None,
            restored: None,
        }
    }

    fn start(&mut self, node: NodeId, board: &mut Board) -> Result<()> {
        let detached = board.dispatcher.catching && !self.action.is_interruptible();
        let period = board.dispatcher.period;
        if std::mem::replace(&mut self.start_period, period) == period && !detached {
            return Ok(());
        }
        let inputs = match self.paused_inputs.take() {
            Some(inputs) => inputs,
            None => Arc::new(self.snapshot(board)?),
        };
        for (output, is_written) in &mut self.attempt_outputs {
            *is_written = false;
            if output.is_retracted_at_start {
                output.retract(board);
            }
        }
        self.launch((node, inputs), detached, None, board);
        Ok(())
    }

    fn new_handle(&self, node: NodeId) -> TaskHandle {
        TaskHandle { node: node.index() as u32, key: self.key.clone(), task_state: Arc::default() }
    }

    /// Has the body released at the end of this tick.
    fn launch(
        &mut self,
        (node, inputs): (NodeId, Arc<InputSnapshot>),
        detached: bool,
        restored: Option<&SavedBody>,
        board: &mut Board,
    ) {
        // A call from a `catch_on_halt` branch must not wait for the disk.
        self.step = board.dispatcher.gate.clone().filter(|_| !detached).map(|gate| {
            let started_at = restored.map_or(board.tick_time(), |body| body.started_at);
            let restored_intent = restored.and_then(|body| body.intent.clone());
            Arc::new(DurableStep {
                run: board.dispatcher.run.clone(),
                started_at,
                restored_after: board.tick_time().saturating_sub(started_at),
                intent: restored_intent.clone().map(|text| StepIntent::new(text, 0, &gate)).into(),
                restored_intent,
                gate,
            })
        });
        let handle = self.new_handle(node);
        let (task_state, clock, step) = (handle.task_state.clone(), board.clock.clone(), self.step.clone());
        let job = Job { task_state, inputs: inputs.clone(), clock, detached, timed_out: false, step };
        let workers = &board.dispatcher.workers;
        // A tick at the end of a detached body could start the next, without limit.
        let (action, on_end) =
            (self.action.clone(), if detached { &workers.on_end } else { &board.dispatcher.on_end }.clone());
        let task = match self.steps.as_ref().filter(|_| workers.inline.is_some()) {
            Some(steps) => body::inline(action, steps(), job, on_end),
            None => body::on_thread(action, self.steps.is_some(), job, on_end),
        };
        if detached {
            board.dispatcher.detached.push((handle, task));
        } else {
            board.dispatcher.started.push((handle.clone(), task));
            self.running = Some((handle, inputs));
        }
    }

    fn snapshot(&self, board: &Board) -> Result<InputSnapshot> {
        let wanted = self.slots.iter().filter(|(slot, needed)| *needed || board.blackboard.is_set(*slot));
        let copy =
            |&(slot, _): &_| Ok((slot, board.blackboard.optional(slot)?.map(|value| value.into_owned())));
        wanted.map(copy).collect::<Result<_>>().map(InputSnapshot)
    }

    fn write_output(&mut self, slot: Slot, value: Value, board: &mut Board) -> Result<()> {
        let Some((output, is_written)) =
            self.attempt_outputs.iter_mut().find(|(it, _)| it.slot == Some(slot))
        else {
            return board.blackboard.write(slot, value);
        };
        *is_written = true;
        output.write(board, value)
    }

    /// Takes back the values of earlier attempts that this one has not replaced.
    fn retract_earlier_outputs(&mut self, board: &mut Board) {
        for (output, _) in self.attempt_outputs.iter_mut().filter(|(_, is_written)| !is_written) {
            output.retract(board);
        }
    }

    /// For a task whose halt flag is set: queues its join, and calls the halt override.
    fn signal_halt(&self, handle: TaskHandle, board: &mut Board) {
        board.dispatcher.halted.push(handle);
        self.action.halt();
    }
}

/// Saving and restoring a body.
impl Threaded {
    fn saved_body(&self) -> Option<SavedBody> {
        let Some((handle, inputs)) = &self.running else {
            let paused = self.paused_inputs.as_ref().map(|inputs| self.by_place(inputs.0.iter().cloned()));
            let restored = || self.restored.as_ref().map(|restored| restored.1.clone());
            return paused.map(|inputs| SavedBody { inputs, ..SavedBody::default() }).or_else(restored);
        };
        Some(SavedBody {
            inputs: self.by_place(inputs.0.iter().cloned()),
            started_at: self.step.as_ref().map(|step| step.started_at).unwrap_or_default(),
            intent: self.step.as_ref().and_then(|step| step.intent()),
            end: handle.task_state.peek_updates(|updates| self.saved_end(updates)),
        })
    }

    fn saved_end(&self, updates: &Updates) -> Option<SavedEnd> {
        let Some(TaskEnd::Outcome(outcome)) = &updates.end else { return None };
        let outputs = self.by_place(updates.outputs.iter().map(|(slot, value)| (*slot, Some(value.clone()))));
        let status = *outcome.as_ref().unwrap_or(&Status::Failure);
        Some((outputs, status, outcome.as_ref().err().map(|error| format!("{error:#}"))))
    }

    fn by_place(&self, values: impl Iterator<Item = (Slot, Option<Value>)>) -> Vec<(usize, Option<Value>)> {
        let place = |slot| self.slots.binary_search_by_key(&slot, |(slot, _)| *slot).ok();
        values.filter_map(|(slot, value)| Some((place(slot)?, value))).collect()
    }

    fn by_slot(&self, values: &[(usize, Option<Value>)]) -> Result<Vec<(Slot, Option<Value>)>> {
        let slot =
            |place: usize| self.slots.get(place).map(|(slot, _)| *slot).context("its ports have changed");
        values.iter().map(|(place, value)| Ok((slot(*place)?, value.clone()))).collect()
    }

    /// A polled body goes on at once, since it knows what to do about its intent. Any other is as a pause leaves it.
    fn restore_body(&mut self, (node, body): (NodeId, SavedBody), board: &mut Board) -> Result<()> {
        let inputs = Arc::new(InputSnapshot(self.by_slot(&body.inputs)?));
        let is_lost = self.steps.is_none() && body.intent.is_some() && !self.action.is_interruptible();
        let lost = || (Vec::new(), Status::Failure, Some(format!("unknown: {OUTCOME_UNKNOWN}")));
        match body.end.clone().or_else(|| is_lost.then(lost)) {
            Some((outputs, status, error)) => {
                let handle = self.new_handle(node);
                handle.task_state.begin();
                for (slot, value) in self.by_slot(&outputs)? {
                    handle.task_state.post(slot, value.context("an output has no value")?);
                }
                let outcome = error.map_or(Ok(status), |error| Err(anyhow!(error)));
                handle.task_state.finish(TaskEnd::Outcome(outcome), false, || {});
                self.running = Some((handle, inputs));
            }
            None if self.steps.is_some() => self.launch((node, inputs), false, Some(&body), board),
            None => self.paused_inputs = Some(inputs),
        }
        Ok(())
    }
}

impl Behavior for Threaded {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let Some((handle, _)) = &self.running else {
            return self.start(node.id(), board).map(|()| Status::Running);
        };
        let updates = handle.task_state.take_updates().unwrap_or_default();
        for (slot, value) in updates.outputs {
            self.write_output(slot, value, board)?;
        }
        let Some(end) = updates.end else {
            return self.action.watch(board).map(|()| Status::Running);
        };
        self.running = None;
        match end {
            TaskEnd::Outcome(outcome) => {
                self.retract_earlier_outputs(board);
                Ok(outcome.unwrap_or_else(|error| board.fail(&format!("{error:#}"))))
            }
            TaskEnd::Deferred => self.tick(node, board),
        }
    }

    fn halt(&mut self, _: &mut NodeState, board: &mut Board) {
        self.paused_inputs = None;
        if let Some((handle, _)) = self.running.take() {
            handle.task_state.halt();
            self.signal_halt(handle, board);
            self.retract_earlier_outputs(board);
        }
    }

    fn keep_state(&mut self, node: &NodeState, state: &mut SavedState) {
        for (output, is_written) in &mut self.attempt_outputs {
            output.keep_state(state);
            state.keep(is_written);
        }
        let body = state.exchange(self.saved_body());
        if state.is_restoring() {
            self.restored = body.map(|body| (node.id(), body).into());
        }
    }

    fn pause(&mut self, board: &mut Board) {
        if let Some(restored) = self.restored.take() {
            return board.catch_error(restored.0, |board| self.restore_body(*restored, board));
        }
        // A body that has already ended keeps its outcome for the tick after the resume.
        let is_interruptible = self.steps.is_none() && self.action.is_interruptible();
        let stopped = self.running.take_if(|(handle, _)| is_interruptible && handle.task_state.halt());
        if let Some((handle, inputs)) = stopped {
            self.paused_inputs = Some(inputs);
            self.signal_halt(handle, board);
        }
    }

    fn rereads_inputs(&self, _: &NodeState) -> bool {
        self.running.is_none() && self.paused_inputs.is_none()
    }
}

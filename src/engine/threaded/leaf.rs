//! The tick thread's half of a threaded leaf.

use std::sync::Arc;

use anyhow::Result;

use super::job::InputSnapshot;
use super::polled::{BodySteps, steps};
use super::{Job, PolledAction, ThreadedAction, body};
use crate::engine::blackboard::{Entries, Slot};
use crate::engine::tree::{AttemptOutput, Behavior, Board, NodeId, NodeState, Ports, Status};
use crate::engine::workers::{LeafKey, TaskEnd, TaskHandle};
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
        let handle =
            TaskHandle { node: node.index() as u32, key: self.key.clone(), task_state: Arc::default() };
        let (task_state, clock) = (handle.task_state.clone(), board.clock.clone());
        let job = Job { task_state, inputs: inputs.clone(), clock, detached, timed_out: false };
        let workers = &board.dispatcher.workers;
        // A tick at the end of a detached body could start the next, without limit.
        let (action, on_end) =
            (self.action.clone(), if detached { &workers.on_end } else { &board.dispatcher.on_end }.clone());
        let task = match self.steps.as_ref().filter(|_| workers.inline.is_some()) {
            Some(steps) => body::inline(action, steps(), job, on_end),
            None => body::on_thread(action, job, on_end),
        };
        for (output, is_written) in &mut self.attempt_outputs {
            *is_written = false;
            if output.is_retracted_at_start {
                output.retract(board);
            }
        }
        if detached {
            board.dispatcher.detached.push((handle, task));
        } else {
            board.dispatcher.started.push((handle.clone(), task));
            self.running = Some((handle, inputs));
        }
        Ok(())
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

    fn pause(&mut self, board: &mut Board) {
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

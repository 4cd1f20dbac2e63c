//! The tick thread's half of a threaded leaf.

use std::sync::Arc;
use std::task::Waker;

use anyhow::{Result, anyhow, ensure};

use super::job::InputSnapshot;
use super::{Job, ThreadedAction};
use crate::engine::blackboard::{Entries, Slot};
use crate::engine::tree::{Behavior, Board, NodeId, NodeState, Ports, Status};
use crate::engine::workers::{LeafKey, Task, TaskEnd, TaskHandle};
use crate::model::panic::catch_panic;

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
}

impl Threaded {
    /// Wraps `action`, which has declared all its ports on `ports`.
    pub fn new(action: impl ThreadedAction, ports: &Ports) -> Self {
        let mut slots: Vec<_> = ports.slots().collect();
        slots.sort_by_key(|&(slot, needed)| (slot, !needed));
        slots.dedup_by_key(|(slot, _)| *slot);
        let (tree, span) = ports.identity();
        let key = (tree.into(), span);
        Self {
            action: Arc::new(action),
            key,
            slots: slots.into(),
            running: None,
            paused_inputs: None,
            start_period: 0,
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
        let task = task(self.action.clone(), job, board.dispatcher.workers.on_end.clone());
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
            board.blackboard.write(slot, value)?;
        }
        let Some(end) = updates.end else {
            return self.action.watch(board).map(|()| Status::Running);
        };
        self.running = None;
        match end {
            TaskEnd::Outcome(outcome) => {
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
        }
    }

    fn pause(&mut self, board: &mut Board) {
        // A body that has already ended keeps its outcome for the tick after the resume.
        let stopped =
            self.running.take_if(|(handle, _)| self.action.is_interruptible() && handle.task_state.halt());
        if let Some((handle, inputs)) = stopped {
            self.paused_inputs = Some(inputs);
            self.signal_halt(handle, board);
        }
    }
}

/// The worker's half.
fn task(action: Arc<dyn ThreadedAction>, mut job: Job, on_end: Waker) -> Task {
    Box::new(move |thread| {
        let task_state = job.task_state.clone();
        let body = || {
            let outcome = catch_panic(|| {
                thread.map_err(|error| anyhow!("no thread could be started for it: {error}"))?;
                let status = action.run(&mut job)?;
                ensure!(!matches!(status, Status::Idle | Status::Running), "its body returned {status}");
                Ok(status)
            });
            if let (true, Err(error)) = (job.detached, &outcome) {
                log::warn!("A call in a `catch_on_halt` branch failed: {error:#}");
            }
            let ended_early =
                outcome.as_ref().map_or(true, |status| job.timed_out && *status != Status::Success);
            (TaskEnd::Outcome(outcome), ended_early)
        };
        let stop = || {
            let stopped = catch_panic(|| {
                action.halt();
                Ok(())
            });
            stopped.unwrap_or_else(|error| log::error!("The halt override of a threaded leaf {error}"));
        };
        if task_state.run(body, stop) {
            on_end.wake();
        }
    })
}

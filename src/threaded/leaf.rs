//! The tick thread's half of a threaded leaf.

use std::sync::Arc;
use std::task::Waker;

use anyhow::{Result, anyhow, ensure};

use super::dispatcher::Ticket;
use super::flight::End;
use super::job::Snapshot;
use super::pool::Task;
use super::workers::LeafKey;
use super::{Job, ThreadedAction};
use crate::blackboard::{Entries, Slot};
use crate::panic::contain;
use crate::tree::{Behavior, Board, Frame, NodeId, Ports, Status};

/// The [`Behavior`] of a [`ThreadedAction`]. [`Registry::threaded`](crate::Registry::threaded) makes one.
pub struct Threaded {
    action: Arc<dyn ThreadedAction>,
    key: LeafKey,
    /// The entries that its ports refer to, sorted, and whether each must be set.
    slots: Box<[(Slot, bool)]>,
    flying: Option<(Ticket, Arc<Snapshot>)>,
    /// The inputs of a body that a pause stopped.
    replay: Option<Arc<Snapshot>>,
    started_in: u64,
}

impl Threaded {
    /// Wraps `action`, which has declared all its ports on `ports`.
    pub fn new(action: impl ThreadedAction, ports: &Ports) -> Self {
        let mut slots: Vec<_> = ports.slots().collect();
        slots.sort_by_key(|&(slot, needed)| (slot, !needed));
        slots.dedup_by_key(|(slot, _)| *slot);
        let (tree, span) = ports.identity();
        let key = (tree.into(), span);
        Self { action: Arc::new(action), key, slots: slots.into(), flying: None, replay: None, started_in: 0 }
    }

    fn start(&mut self, node: NodeId, board: &mut Board) -> Result<()> {
        let detached = board.dispatcher.catching && !self.action.is_interruptible();
        let period = board.dispatcher.period;
        if std::mem::replace(&mut self.started_in, period) == period && !detached {
            return Ok(());
        }
        let inputs = match self.replay.take() {
            Some(inputs) => inputs,
            None => Arc::new(self.snapshot(board)?),
        };
        let ticket = Ticket { node, key: self.key.clone(), flight: Arc::default() };
        let (flight, clock) = (ticket.flight.clone(), board.clock.clone());
        let job = Job { flight, inputs: inputs.clone(), clock, detached, timed_out: false };
        let task = task(self.action.clone(), job, board.dispatcher.workers.on_end.clone());
        if detached {
            board.dispatcher.detached.push((ticket, task));
        } else {
            board.dispatcher.started.push((ticket.clone(), task));
            self.flying = Some((ticket, inputs));
        }
        Ok(())
    }

    fn snapshot(&self, board: &Board) -> Result<Snapshot> {
        let wanted = self.slots.iter().filter(|(slot, needed)| *needed || board.blackboard.is_set(*slot));
        let copy =
            |&(slot, _): &_| Ok((slot, board.blackboard.optional(slot)?.map(|value| value.into_owned())));
        wanted.map(copy).collect::<Result<_>>().map(Snapshot)
    }

    /// The rest of a halt's signal phase, for a flight whose flag is set.
    fn signal(&self, ticket: Ticket, board: &mut Board) {
        board.dispatcher.halted.push(ticket);
        self.action.halt();
    }
}

impl Behavior for Threaded {
    fn tick(&mut self, node: &mut Frame, board: &mut Board) -> Result<Status> {
        let Some((ticket, _)) = &self.flying else {
            return self.start(node.id(), board).map(|()| Status::Running);
        };
        let news = ticket.flight.take_news().unwrap_or_default();
        for (slot, value) in news.outputs {
            board.blackboard.write(slot, value)?;
        }
        let Some(end) = news.end else {
            return self.action.watch(board).map(|()| Status::Running);
        };
        self.flying = None;
        match end {
            End::Outcome(outcome) => Ok(outcome.unwrap_or_else(|error| board.fail(&format!("{error:#}")))),
            End::Deferred => self.tick(node, board),
        }
    }

    fn halt(&mut self, _: &mut Frame, board: &mut Board) {
        self.replay = None;
        if let Some((ticket, _)) = self.flying.take() {
            ticket.flight.halt();
            self.signal(ticket, board);
        }
    }

    fn pause(&mut self, board: &mut Board) {
        // A body that has already ended keeps its outcome for the tick after the resume.
        let stopped =
            self.flying.take_if(|(ticket, _)| self.action.is_interruptible() && ticket.flight.halt());
        if let Some((ticket, inputs)) = stopped {
            self.replay = Some(inputs);
            self.signal(ticket, board);
        }
    }
}

/// The worker's half.
fn task(action: Arc<dyn ThreadedAction>, mut job: Job, on_end: Waker) -> Task {
    Box::new(move |thread| {
        let flight = job.flight.clone();
        let body = || {
            let outcome = contain(|| {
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
            (End::Outcome(outcome), ended_early)
        };
        let stop = || {
            let stopped = contain(|| {
                action.halt();
                Ok(())
            });
            stopped.unwrap_or_else(|error| log::error!("The halt override of a threaded leaf {error}"));
        };
        if flight.fly(body, stop) {
            on_end.wake();
        }
    })
}

//! The end of a tick: join the bodies that it halted, then release those that it started.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use super::Workers;
use super::flight::{End, Flight};
use super::pool::Task;
use super::workers::{LeafKey, Stuck};
use crate::tree::{NodeId, Outline};

/// One run of one leaf's body.
#[derive(Clone)]
pub(super) struct Ticket {
    pub node: NodeId,
    pub key: LeafKey,
    pub flight: Arc<Flight>,
}

/// The threaded leaves that one tree has started or halted in the current walk.
pub(crate) struct Dispatcher {
    pub(super) workers: Arc<Workers>,
    /// Counts tick periods, from 1.
    pub(crate) period: u64,
    /// Whether a `catch_on_halt` branch is having its one tick.
    pub(crate) catching: bool,
    pub(super) started: Vec<(Ticket, Task)>,
    pub(super) detached: Vec<(Ticket, Task)>,
    pub(super) halted: Vec<Ticket>,
}

impl Dispatcher {
    pub fn new(workers: Arc<Workers>) -> Self {
        Self {
            workers,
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
    pub fn join_and_release(&mut self, outline: &Outline, position: &AtomicU32) {
        if !self.halted.is_empty() {
            self.join(outline, position);
        }
        if !self.started.is_empty() || !self.detached.is_empty() {
            self.release();
        }
    }

    fn join(&mut self, outline: &Outline, position: &AtomicU32) {
        let timeout = *self.workers.halt_timeout.lock();
        let deadline = Instant::now() + timeout;
        for Ticket { node, key, flight } in self.halted.drain(..) {
            position.store(node.index() as u32, Ordering::Relaxed);
            if !flight.join(deadline) {
                let label = outline.node(node).to_string();
                log::warn!(
                    "{label} did not return within {} ms of its halt. It is left to finish, and does not \
                     start again until it has.",
                    timeout.as_millis()
                );
                self.workers.stuck.lock().push(Stuck { key, label, flight });
            }
        }
    }

    fn release(&mut self) {
        self.workers.with_stuck(|stuck| {
            self.started.retain(|(ticket, _)| {
                if stuck.iter().any(|body| body.key == ticket.key) {
                    ticket.flight.fly(|| (End::Deferred, false), || {});
                }
                !ticket.flight.is_over()
            });
        });
        for (ticket, _) in &self.detached {
            self.workers.with_detached(|detached| detached.push(ticket.flight.clone()));
        }
        let mut released = self.workers.released.lock();
        released.retain(|flight| flight.strong_count() > 0);
        released.extend(self.started.iter().map(|(ticket, _)| Arc::downgrade(&ticket.flight)));
        drop(released);
        self.workers.pool.submit(self.detached.drain(..).chain(self.started.drain(..)).map(|(_, task)| task));
    }
}

//! The run loop on the caller's thread, for a simulator.

use std::sync::Arc;
use std::time::Duration;

use super::tick_loop::TickLoop;
use super::{Observer, OutstandingWork, Runner};
use crate::engine::run_handle::RunSet;
use crate::engine::tree::Tree;
use crate::engine::workers::Workers;
use crate::model::clock::Clock;

/// A [`Runner`] with no thread: its loop and its polled bodies move only when they are told to.
pub(crate) struct InlineRunner {
    tick_loop: TickLoop,
    /// Takes commands, as on a node. Use `begin_shutdown`, since `shutdown` has nothing to wait for.
    pub runner: Runner,
}

impl InlineRunner {
    /// `clock` is both the trees' clock and the steady one.
    pub fn new(
        clock: Arc<dyn Clock>,
        outstanding: Arc<dyn OutstandingWork>,
        observers: Vec<Box<dyn Observer>>,
    ) -> Self {
        let (runner, context, _) =
            Runner::create([clock.clone(), clock], outstanding, observers, Workers::inline);
        Self { tick_loop: TickLoop::new(context), runner }
    }

    /// Handles the commands, and does what is due. Returns how long the tick thread would then sleep.
    pub fn turn(&mut self) -> Option<Duration> {
        self.tick_loop.turn(Some(Duration::ZERO))
    }

    /// Whether something has happened that would wake the tick thread.
    pub fn is_woken(&self) -> bool {
        self.runner.shared.mailbox.is_woken()
    }

    /// Whether a shutdown has finished.
    pub fn has_exited(&self) -> bool {
        self.tick_loop.has_exited()
    }

    /// Ends the node as a crash would: its leaves stop, and nothing else happens. No caller is told.
    pub fn crash(&mut self) {
        self.tick_loop.trees().for_each(Tree::abandon);
        self.tick_loop.context.outstanding.discard_held_messages(&RunSet::ALL);
        self.tick_loop.waiting.clear();
        self.tick_loop.saver = Default::default();
    }

    pub fn workers(&self) -> &Workers {
        &self.runner.shared.workers
    }

    /// The trees of the runs that are under way, oldest first.
    pub fn trees(&mut self) -> impl Iterator<Item = &mut Tree> {
        self.tick_loop.trees()
    }
}

//! The simulator: the node's own run loop and ROS leaves, on one thread, with a fake clock and transport.
//!
//! What is on the other side of the transport is up to a [`Peers`]. Nothing here reads the real time or
//! an unseeded random number, so the same peers and commands always give the same run.

pub(super) mod names;
mod storage;
mod transport;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use storage::{InlineJournal, InlineStore};
pub(crate) use transport::{ChannelId, ChannelKind, LoadTypes, Outgoing, SimEvent, SimTransport};

use crate::comms::Comms;
use crate::engine::runner::{InlineRunner, Observer};
use crate::model::clock::Clock;

/// The servers, publishers and subscribers of a simulation, and the network to them.
pub(crate) trait Peers {
    /// Takes something that the node has done, at the time that it did it.
    fn receive(&mut self, transport: &SimTransport, channel: ChannelId, outgoing: Outgoing);

    /// Delivers what is due by now, through [`SimTransport::deliver`]. Returns whether there was anything.
    fn deliver_due(&mut self, transport: &SimTransport) -> bool;

    /// When something is next due.
    fn next_due(&self) -> Option<Duration>;

    /// Whether a leaf's body that can take a step takes it now. If not, it is asked again at the next [`Simulation::settle`].
    fn may_run_body(&mut self) -> bool {
        true
    }
}

/// A node with no threads. Give its runner commands, and then call [`Simulation::settle`] and move the clock in turn.
pub(crate) struct Simulation {
    pub node: InlineRunner,
    pub comms: Comms,
    pub transport: Arc<SimTransport>,
    clock: Arc<dyn Clock>,
    /// When the tick thread would wake by itself. `None` also if it waits for a clock that wakes it.
    loop_due: Option<Duration>,
}

impl Simulation {
    /// The transport must be on the same clock.
    pub fn new(
        clock: Arc<dyn Clock>,
        transport: Arc<SimTransport>,
        observers: Vec<Box<dyn Observer>>,
    ) -> Self {
        let comms = Comms::new(transport.clone(), clock.clone(), clock.clone());
        let node = InlineRunner::new(clock.clone(), Arc::new(comms.clone()), observers);
        Self { node, comms, transport, clock, loop_due: None }
    }

    /// Replaces the runner, as a crash and a restart do. Its goals are cancelled and followed, as by the watchdog.
    pub fn restart_runner(&mut self, observers: Vec<Box<dyn Observer>>) {
        self.node.crash();
        self.node = InlineRunner::new(self.clock.clone(), Arc::new(self.comms.clone()), observers);
        self.loop_due = None;
    }

    /// Does all that is due at the present time. The run loop goes last, so that a tick sees what has just arrived.
    pub fn settle(&mut self, peers: &mut dyn Peers) {
        while self.step(peers) {}
    }

    /// Like [`Simulation::settle`], with at most one turn of the run loop. Returns whether there was one.
    pub fn step(&mut self, peers: &mut dyn Peers) -> bool {
        while self.transport.exchange(peers) || self.node.workers().poll_inline(|_| peers.may_run_body()) {}
        let is_due = self.node.is_woken() || self.loop_due.is_some_and(|due| due <= self.clock.now());
        if self.node.has_exited() || !is_due {
            return false;
        }
        self.turn(peers);
        true
    }

    /// Gives the run loop a turn, ahead of anything else that is due.
    pub fn turn(&mut self, peers: &mut dyn Peers) {
        let now = self.clock.now();
        self.loop_due = self.node.turn().map(|sleep| now + sleep);
        self.transport.flush(peers);
    }

    /// When the run loop next needs a turn.
    pub fn loop_due(&self) -> Option<Duration> {
        self.loop_due
    }

    /// When anything but the run loop is next due.
    pub fn events_due(&self, peers: &dyn Peers) -> Option<Duration> {
        self.transport.next_timeout().into_iter().chain(peers.next_due()).min()
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        self.comms.close();
    }
}

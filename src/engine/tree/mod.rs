//! From documents to a checked, runnable tree; ticking and halting it.

mod attempt_output;
mod board;
mod build;
mod cleanups;
mod conditions;
mod connection;
mod durable;
mod event;
mod fixed;
mod format;
mod handles;
mod inputs;
mod leaf;
mod node;
mod outline;
mod ports;
mod registry;
mod request_script;
mod subtree;
mod update;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub(crate) use attempt_output::AttemptOutput;
pub use board::{Board, Cause};
pub use build::{Builder, LoadError, MAX_DEPTH, MAX_NODES};
pub(crate) use build::{
    CHILD, Inspection, NamedCleanup, SharedUse, Stored, SubtreeCache, is_about_missing_caller,
};
pub(crate) use cleanups::{CleanupCause, CleanupEnd};
pub(crate) use connection::Connection;
pub(crate) use durable::TreeSource;
pub use event::Event;
pub(crate) use format::FormatPort;
pub use handles::{Code, Input, Key, Output};
pub(crate) use inputs::{FEEDBACK, REQUEST, RESPONSE};
pub use leaf::{Immediate, Stateful, StatefulAction};
pub use node::{Behavior, Node, NodeState};
pub use outline::{Instance, NodeId, NodeInfo, Outline};
pub use ports::Ports;
pub use registry::Registry;
pub(crate) use registry::UnknownPortType;
pub(crate) use update::{FollowedInputs, UpdateRole};

use crate::engine::blackboard::Blackboard;
use crate::engine::run_handle::RunHandle;
use crate::model::clock::Clock;
use crate::model::panic::catch_panic;
pub use crate::model::status::Status;

/// The reason for a FAILURE whose node gave none.
const NO_REASON: &str = "returned FAILURE";

/// A tree that is ready to tick, with its blackboard. Build one for each run. Dropping it halts it.
///
/// ```
/// # use bt_executor::{Builder, Library, Registry, Status};
/// let library = Library::from_text("count.xml", r#"
///     <root BTCPP_format="4">
///       <BehaviorTree ID="Count"><Script code="b := a + 1"/></BehaviorTree>
///     </root>"#);
/// let mut tree = Builder::new(&Registry::new(), &library).build(&library.main_tree()?)?;
/// tree.blackboard_mut().set("a", 1)?;
/// assert_eq!(tree.tick()?, Status::Success);
/// assert_eq!(tree.blackboard().get("b"), Some(2.into()));
/// # Ok::<(), bt_executor::Error>(())
/// ```
pub struct Tree {
    root: Node,
    cleanup: Option<cleanups::CleanupTree>,
    subtree_cleanups: Vec<cleanups::CleanupTree>,
    board: Board,
    outline: Arc<Outline>,
    paused_at: Option<Duration>,
    connections: Vec<Arc<dyn Connection>>,
    uses: update::NodeUses,
    source: Option<Box<TreeSource>>,
}

/// What went wrong at a node: an error that ended the run, or the cause of a FAILURE.
#[derive(Clone, Debug)]
pub struct Fault {
    outline: Arc<Outline>,
    node: NodeId,
    /// The node's error message.
    pub reason: String,
}

impl Fault {
    /// The node.
    pub fn node(&self) -> NodeInfo<'_> {
        self.outline.node(self.node)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.node(), self.reason)
    }
}

impl std::error::Error for Fault {}

impl Tree {
    /// Ticks the tree once, as a new tick period. After SUCCESS or FAILURE, the next tick starts over.
    ///
    /// It then joins the threaded leaves that the tick halted, and releases those that it started.
    /// An error or a panic in a node halts the whole tree before it is returned.
    pub fn tick(&mut self) -> Result<Status, Fault> {
        self.board.dispatcher.begin_period();
        self.tick_again()
    }

    /// Like [`Tree::tick`], but within the same period: a threaded leaf that has already started
    /// in it does not start again. Call it when a threaded leaf has ended.
    pub fn tick_again(&mut self) -> Result<Status, Fault> {
        self.resume();
        self.board.now.set(None);
        self.board.reclaim_slots();
        self.board.blackboard.take_shared();
        let mut status = if self.has_due_cleanups() { self.tick_with_cleanups() } else { self.tick_root() };
        if self.has_due_cleanups() {
            status = self.hold_outcome(status);
        }
        self.finish_traversal().map(|()| status)
    }

    #[inline]
    fn tick_root(&mut self) -> Status {
        let status = catch_panic(|| self.root.tick(&mut self.board)).unwrap_or_else(|error| {
            self.board.deferred = Some((self.board.take_error_node(), error));
            Status::Idle
        });
        if status.is_finished() {
            self.root.reset(&mut self.board);
        }
        status
    }

    /// Halts every RUNNING node, and joins the threaded ones. An error from an `_onHalted` script
    /// or a catch branch is returned, but the tree is halted all the same. The cleanups of subtrees
    /// go on: see [`Tree::begin_cleanup`].
    pub fn halt(&mut self) -> Result<(), Fault> {
        self.signal_halt();
        self.finish_traversal()
    }

    /// The part of [`Tree::halt`] that does not block. [`Tree::finish_traversal`] must follow.
    pub(crate) fn signal_halt(&mut self) {
        self.resume();
        self.board.now.set(None);
        self.board.blackboard.take_shared();
        self.forget_outcome();
        self.root.reset_all(&mut self.board);
        // The next run may be halted before this one is joined.
        self.give_shared();
    }

    /// A tree that is dropped before its first tick changes nothing.
    #[inline]
    fn give_shared(&mut self) {
        if self.period() > 1 {
            self.board.blackboard.give_shared();
        }
    }

    /// Stops the RUNNING leaves but keeps the tree's progress, and freezes its timers until the next tick.
    pub fn pause(&mut self) -> Result<(), Fault> {
        self.signal_pause();
        self.finish_traversal()
    }

    /// The part of [`Tree::pause`] that does not block. [`Tree::finish_traversal`] must follow.
    pub(crate) fn signal_pause(&mut self) {
        self.paused_at.get_or_insert_with(|| self.board.clock.now());
        self.root.pause(&mut self.board);
        self.subtree_cleanups.iter_mut().for_each(|cleanup| cleanup.root.pause(&mut self.board));
    }

    /// Gives the tree another clock, which must go on from the time of the old one.
    pub(crate) fn set_clock(&mut self, clock: Arc<dyn Clock>) {
        self.board.clock = clock;
    }

    /// Why the last tick returned FAILURE: the node where it began, and its reason.
    pub fn failure(&self) -> Option<Fault> {
        let (node, reason) = self.board.failure_origin()?;
        Some(self.fault(node, reason.unwrap_or(NO_REASON).into()))
    }

    /// The blackboard.
    pub fn blackboard(&self) -> &Blackboard {
        &self.board.blackboard
    }

    /// The blackboard, to set inputs before or between ticks.
    pub fn blackboard_mut(&mut self) -> &mut Blackboard {
        &mut self.board.blackboard
    }

    /// The run that the tree is for.
    pub fn run(&self) -> &RunHandle {
        &self.board.dispatcher.run
    }

    /// The nodes, and where they were written.
    pub fn outline(&self) -> &Arc<Outline> {
        &self.outline
    }

    /// The status of every node, by [`NodeId::index`].
    pub fn statuses(&self) -> Vec<Status> {
        let mut statuses = vec![Status::Idle; self.outline.rows.len()];
        self.root.collect_statuses(&mut statuses);
        self.subtree_cleanups.iter().for_each(|cleanup| cleanup.root.collect_statuses(&mut statuses));
        statuses
    }

    /// Turns the recording of events on or off. While it is on, take them after every tick.
    pub fn record(&mut self, on: bool) {
        if on != self.board.is_recording() {
            self.board.events = on.then(Vec::new);
            self.board.blackboard.journal = on.then(Vec::new);
        }
    }

    /// Whether [`Tree::record`] is on.
    pub(crate) fn is_recording(&self) -> bool {
        self.board.is_recording()
    }

    /// The events recorded and not yet taken, in order. Drain them, or swap in an empty buffer.
    pub fn events(&mut self) -> Option<&mut Vec<Event>> {
        self.board.ordered_events()
    }

    /// The earliest time on the clock that a node has waited for since the last call. It has passed if
    /// one read the time.
    pub(crate) fn take_wake(&mut self) -> Option<Duration> {
        let Board { wake, paused_for, time_offset, .. } = &self.board;
        wake.take().map(|time| time.saturating_add(*paused_for).saturating_sub(*time_offset))
    }

    /// See [`Board::period`].
    pub(crate) fn period(&self) -> u64 {
        self.board.period()
    }

    /// The index of the node that the tick thread entered last, for another thread to sample.
    pub(crate) fn position(&self) -> &Arc<AtomicU32> {
        &self.board.position
    }

    /// Opens what the leaves need outside the process, and returns it. It stays open while anything holds it.
    pub(crate) fn connect(&self) -> &[Arc<dyn Connection>] {
        self.connections.iter().for_each(|connection| connection.open());
        &self.connections
    }

    /// Tells the connections that the run begins. A run that waits for its turn has not begun.
    pub(crate) fn begin_run(&self) {
        self.connect().iter().for_each(|connection| connection.begin_run());
    }

    /// Whether every connection is ready for the first tick.
    pub(crate) fn is_connected(&self) -> bool {
        self.connections.iter().all(|connection| connection.is_ready())
    }

    /// See [`Connection::missing_peer`]. A name may come twice.
    pub(crate) fn missing_peers(&self) -> impl Iterator<Item = &str> {
        self.connections.iter().filter_map(|connection| connection.missing_peer())
    }

    /// Whether every node is ready for the first tick after a pause. See [`Behavior::prepare_resume`].
    pub(crate) fn prepare_resume(&mut self) -> bool {
        if self.paused_at.is_none() {
            return true;
        }
        let cleanups = self.subtree_cleanups.iter_mut().map(|cleanup| &mut cleanup.root);
        cleanups
            .fold(self.root.prepare_resume(&self.board), |all, root| root.prepare_resume(&self.board) & all)
    }

    fn discard_root(&mut self) {
        if let Err(fault) = self.halt() {
            log::error!("While halting a tree that was dropped: {fault}");
        }
    }

    fn resume(&mut self) {
        if let Some(since) = self.paused_at.take() {
            self.board.dispatcher.begin_period();
            self.board.paused_for += self.board.clock.now().saturating_sub(since);
        }
    }

    /// Joins the threaded leaves that were halted, and releases those that were started.
    #[inline]
    pub(crate) fn finish_traversal(&mut self) -> Result<(), Fault> {
        if self.board.deferred.is_some() {
            self.board.blackboard.take_shared();
            self.forget_outcome();
            self.root.reset_all(&mut self.board);
        }
        self.give_shared();
        let describe = |index| self.outline.node(NodeId::from_index(index)).to_string();
        self.board.dispatcher.join_and_release(describe, &self.board.position);
        match self.board.deferred.take() {
            Some((node, error)) => Err(self.fault(node, format!("{error:#}"))),
            None => Ok(()),
        }
    }

    fn fault(&self, node: NodeId, reason: String) -> Fault {
        Fault { outline: self.outline.clone(), node, reason }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.subtree_cleanups.iter_mut().for_each(|cleanup| cleanup.root.reset_all(&mut self.board));
        self.discard_root();
    }
}

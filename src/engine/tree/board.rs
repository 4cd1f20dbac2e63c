//! What a node sees during a tick.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Error, Result};

use super::cleanups::CleanupQueue;
use super::update::UpdateTracker;
use super::{Event, Input, NodeId, Output, Status};
use crate::engine::blackboard::{Blackboard, Constants, Resolver, Scope, Slot};
use crate::engine::workers::{Dispatcher, Urgency};
use crate::model::clock::Clock;
use crate::model::message::Template;
use crate::model::panic::catch_panic;
use crate::model::saved_state::{SavedState, StateField};
use crate::model::script::Script;
use crate::model::value::{PortValue, Value};

/// The blackboard, the time, and a way to report why a node failed. Only the tick thread has one.
pub struct Board {
    /// The blackboard. Prefer [`Board::get`] and [`Board::set`] with a port.
    pub blackboard: Blackboard,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) constants: Arc<Constants>,
    pub(crate) dispatcher: Dispatcher,
    /// The node that was entered last. Other threads sample it to find a slow leaf.
    pub(crate) position: Arc<AtomicU32>,
    pub(super) now: Cell<Option<Duration>>,
    /// The earliest time that a node has waited for since this was last taken.
    pub(super) wake: Cell<Option<Duration>>,
    pub(super) paused_for: Duration,
    /// What is added to the clock, so that the time goes on from where it was before a restart.
    pub(super) time_offset: Duration,
    pub(super) events: Option<Vec<Event>>,
    /// The node that the error now being returned came from.
    pub(super) error_at: Option<NodeId>,
    /// The first error of a halt or a pause, which cannot return one.
    pub(super) deferred: Option<(NodeId, Error)>,
    /// Only a tree whose request may be updated has one.
    pub(super) updates: Option<Box<UpdateTracker>>,
    pub(super) cleanups: CleanupQueue,
    cause: Cause,
    /// The last reason that each node gave. It grows when a node first gives one.
    reasons: Vec<String>,
    /// The same, as shared with events.
    recorded_reasons: Vec<Option<Arc<str>>>,
}

/// Which node the FAILURE now being returned started at. See [`Board::cause`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Cause(u32);

/// It is one word, since every tick of a node clears it: 0 for none, or else one more than the node's index.
impl Cause {
    const HAS_REASON: u32 = 1 << 31;

    #[inline]
    fn at(node: NodeId) -> Self {
        Self(node.index() as u32 + 1)
    }

    fn node(self) -> Option<NodeId> {
        (self.0 & !Self::HAS_REASON).checked_sub(1).map(NodeId::from_index)
    }
}

impl StateField for Cause {
    fn keep_in(&mut self, state: &mut SavedState) {
        state.keep(&mut self.0);
    }
}

impl Board {
    pub(super) fn new(
        blackboard: Blackboard,
        clock: Arc<dyn Clock>,
        constants: Arc<Constants>,
        dispatcher: Dispatcher,
    ) -> Self {
        Self {
            blackboard,
            clock,
            constants,
            dispatcher,
            position: Arc::default(),
            now: Cell::new(None),
            wake: Cell::new(None),
            paused_for: Duration::ZERO,
            time_offset: Duration::ZERO,
            events: None,
            error_at: None,
            deferred: None,
            updates: None,
            cleanups: CleanupQueue::default(),
            cause: Cause::default(),
            reasons: Vec::new(),
            recorded_reasons: Vec::new(),
        }
    }

    /// Reads an input port. An unset entry or a wrong type is an error that names the port.
    #[inline]
    pub fn get<T: PortValue>(&self, input: &Input<T>) -> Result<T> {
        input.read(&self.blackboard)
    }

    /// Reads an input port whose entry may be unset. A field that its message does not have is an error.
    #[inline]
    pub fn get_if_set<T: PortValue>(&self, input: &Input<T>) -> Result<Option<T>> {
        match input.slot().filter(|slot| self.blackboard.peek(*slot).is_none()) {
            Some(slot)
                if !self.blackboard.check_set(slot).map_err(|error| input.with_port_name(error))? =>
            {
                Ok(None)
            }
            _ => self.get(input).map(Some),
        }
    }

    /// Writes an output port, unless the tree left it out. Only a write to a message's field can fail.
    #[inline]
    pub fn set<T: PortValue>(&mut self, output: &Output<T>, value: T) -> Result<()> {
        output.slot().map_or(Ok(()), |slot| self.blackboard.write(slot, value.into_value()))
    }

    /// Builds a message from the entries that it refers to.
    pub fn fill(&self, message: &Template) -> Result<Value> {
        message.fill(&self.blackboard, &*self.clock)
    }

    /// Runs a script.
    #[inline]
    pub fn run(&mut self, script: &Script) -> Result<()> {
        script.run(&mut self.blackboard, &*self.clock)
    }

    /// Runs a script, and returns whether its value is true.
    #[inline]
    pub fn test(&mut self, script: &Script) -> Result<bool> {
        script.test(&mut self.blackboard, &*self.clock)
    }

    /// Runs a script, and returns its value.
    pub(crate) fn eval(&mut self, script: &Script) -> Result<Value> {
        script.eval(&mut self.blackboard, &*self.clock)
    }

    /// The time of this tick, for measuring intervals. It stands still while the run is paused.
    pub fn now(&self) -> Duration {
        self.wake_at(Duration::ZERO);
        self.tick_time()
    }

    /// Whether [`Board::now`] has reached `time`. Waiting in this way lets `bt test` skip to it.
    pub fn reached(&self, time: Duration) -> bool {
        let reached = self.tick_time() >= time;
        if !reached {
            self.wake_at(time);
        }
        reached
    }

    /// Records that a tick at `time` may behave differently from this one.
    pub(crate) fn wake_at(&self, time: Duration) {
        self.wake.set(Some(self.wake.get().map_or(time, |earlier| earlier.min(time))));
    }

    /// Does `work`, and forgets the times that it has waited for.
    pub(crate) fn without_waking<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (wake, result) = (self.wake.get(), work(self));
        self.wake.set(wake);
        result
    }

    /// Does `work`, and records none of its events.
    pub(crate) fn without_recording<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (recording, result) = ((self.events.take(), self.blackboard.journal.take()), work(self));
        (self.events, self.blackboard.journal) = recording;
        result
    }

    /// [`Board::now`], for a node whose results do not depend on it.
    pub(crate) fn tick_time(&self) -> Duration {
        let now = self.now.get().unwrap_or_else(|| self.time_at(self.clock.now()));
        self.now.set(Some(now));
        now
    }

    /// The tree's time when its clock shows `time`.
    pub(super) fn time_at(&self, time: Duration) -> Duration {
        (time + self.time_offset).saturating_sub(self.paused_for)
    }

    /// Notes that this tick has done something outside the tree, which a restart should not repeat.
    #[inline]
    pub(crate) fn note_effect(&self) {
        if let Some(gate) = &self.dispatcher.gate {
            gate.ask(Urgency::Limited);
        }
    }

    pub(super) fn keep_state(&mut self, state: &mut SavedState) {
        state.keep(&mut self.cause);
        let given = self.reasons.iter().cloned().enumerate().filter(|(_, reason)| !reason.is_empty());
        let (count, given) = state.exchange((self.reasons.len(), given.collect::<Vec<_>>()));
        self.reasons.resize(count, String::new());
        given.into_iter().for_each(|(index, reason)| self.reasons[index] = reason);
        self.cleanups.keep_state(state);
    }

    /// Counts tick periods. Ticks between two timer ticks share one, and a pause skips one.
    pub fn period(&self) -> u64 {
        self.dispatcher.period
    }

    /// Returns FAILURE, and stores `reason` for reports and recordings. Return the status from the tick.
    pub fn fail(&mut self, reason: &str) -> Status {
        self.fail_at(NodeId::from_index(self.position.load(Ordering::Relaxed)), reason)
    }

    /// Like [`Board::fail`], for a node that has ticked a child in this tick.
    pub fn fail_at(&mut self, node: NodeId, reason: &str) -> Status {
        if self.reasons.len() <= node.index() {
            self.reasons.resize(node.index() + 1, String::new());
        }
        reason.clone_into(&mut self.reasons[node.index()]);
        self.cause = Cause(Cause::at(node).0 | Cause::HAS_REASON);
        if self.is_recording() {
            self.record_reason(node, reason);
        }
        Status::Failure
    }

    /// Allocates only if the node's reason has changed.
    fn record_reason(&mut self, node: NodeId, reason: &str) {
        self.recorded_reasons.resize(self.reasons.len(), None);
        let last = &mut self.recorded_reasons[node.index()];
        last.take_if(|last| **last != *reason);
        let text = last.get_or_insert_with(|| reason.into()).clone();
        if let Some(events) = self.ordered_events() {
            events.push(Event::Reason { node, text });
        }
    }

    /// The cause of the FAILURE that a child has just returned. A node that fails because of it
    /// only after ticking other children keeps it, and calls [`Board::restore_cause`].
    #[inline]
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// Sets an earlier failure as the cause of the one about to be returned.
    #[inline]
    pub fn restore_cause(&mut self, cause: Cause) {
        self.cause = cause;
    }

    /// Compiles a key or code that was read from an entry.
    pub(super) fn resolve<T>(
        &mut self,
        scope: Scope,
        held: &mut Vec<Slot>,
        compile: impl FnOnce(&mut Resolver) -> T,
    ) -> T {
        self.track(|tracker, _| tracker.has_unknown_uses = true);
        self.blackboard.resolve_at_tick((scope, &self.constants), held, compile)
    }

    /// Frees the slots of keys that are no longer used, unless an event may still refer to one.
    #[inline]
    pub(super) fn reclaim_slots(&mut self) {
        if self.blackboard.has_released_slots()
            && self.ordered_events().is_none_or(|events| events.is_empty())
        {
            self.blackboard.reclaim();
        }
    }

    /// Calls `report` if updates are tracked.
    #[inline]
    pub(super) fn track(&mut self, report: impl FnOnce(&mut UpdateTracker, &Blackboard)) {
        if let Some(tracker) = &mut self.updates {
            report(tracker, &self.blackboard);
        }
    }

    /// The node that caused the last FAILURE, and the reason that it gave.
    pub(super) fn failure_origin(&self) -> Option<(NodeId, Option<&str>)> {
        let node = self.cause.node()?;
        Some((node, (self.cause.0 & Cause::HAS_REASON != 0).then(|| self.reasons[node.index()].as_str())))
    }

    #[inline]
    pub(super) fn enter(&mut self, node: NodeId) {
        self.position.store(node.index() as u32, Ordering::Relaxed);
        self.cause = Cause::default();
    }

    #[inline]
    pub(super) fn set_cause_if_unset(&mut self, node: NodeId) {
        if self.cause.0 == 0 {
            self.cause = Cause::at(node);
        }
    }

    /// The node that a tick's error came from, or that was entered last before a panic.
    pub(super) fn take_error_node(&mut self) -> NodeId {
        self.error_at.take().unwrap_or_else(|| NodeId::from_index(self.position.load(Ordering::Relaxed)))
    }

    #[cold]
    pub(super) fn record_error_at(&mut self, node: NodeId) {
        self.error_at.get_or_insert(node);
    }

    /// Runs a part of a halt or a pause. Its error or panic ends the run after all nodes have been visited.
    pub(crate) fn catch_error(&mut self, node: NodeId, work: impl FnOnce(&mut Self) -> Result<()>) {
        let outer = self.error_at.take();
        let result = catch_panic(|| work(self));
        let inner = std::mem::replace(&mut self.error_at, outer);
        if let Err(error) = result {
            self.deferred.get_or_insert((inner.unwrap_or(node), error));
        }
    }

    #[inline]
    pub(super) fn is_recording(&self) -> bool {
        self.events.is_some()
    }

    #[inline(never)]
    pub(super) fn record_transition(&mut self, node: NodeId, status: Status) {
        let cause = self.cause.node().filter(|_| status == Status::Failure);
        if let Some(events) = self.ordered_events() {
            events.push(Event::Transition { node, status, cause });
        }
    }

    /// The events so far, with the blackboard's writes moved in.
    #[inline]
    pub(super) fn ordered_events(&mut self) -> Option<&mut Vec<Event>> {
        let events = self.events.as_mut()?;
        if let Some(writes) = self.blackboard.journal.as_mut().filter(|writes| !writes.is_empty()) {
            events.extend(writes.drain(..).map(|(slot, value)| Event::Write { slot, value }));
        }
        Some(events)
    }
}

//! The tick thread's end of the stream.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::thread::Thread;
use std::time::{Duration, SystemTime};

use super::queue::{Batch, BatchQueue, FullState, RunStart};
use super::summary::estimate_bytes;
use super::{Event, RunOutcome};
use crate::engine::blackboard::{Blackboard, Slot};
use crate::engine::runner::{Observer, Phase, Report, RunResult, State};
use crate::engine::tree::Tree;
use crate::model::clock::Clock;
use crate::model::value::Value;

/// Feeds a [`Stream`](super::Stream). It never blocks: what does not fit is dropped and counted,
/// and the tree's full state is sent once there is room again.
pub struct EventProducer {
    queue: Arc<BatchQueue>,
    stream_thread: Thread,
    clock: Arc<dyn Clock>,
    start: RunStart,
    phase: Phase,
    /// Whether the stream has received every change since it last received the full state.
    is_in_sync: bool,
    lost: u64,
    /// For each slot that the stream knows by name: its generation, and the address of its last value.
    sent: Vec<Option<(u32, usize)>>,
    /// Replaces a Rust value, which cannot be shown and may be of any size.
    opaque: Value,
}

impl EventProducer {
    pub(super) fn new(queue: Arc<BatchQueue>, stream_thread: Thread, clock: Arc<dyn Clock>) -> Self {
        let start = RunStart { real: SystemTime::UNIX_EPOCH, stamp: Duration::ZERO, origin: Duration::ZERO };
        let opaque = Value::Opaque(Arc::new(()));
        let (phase, is_in_sync, lost, sent) = Default::default();
        Self { queue, stream_thread, clock, start, phase, is_in_sync, lost, sent, opaque }
    }

    fn batch(&self) -> Batch {
        Batch {
            time: self.clock.now().saturating_sub(self.start.origin),
            phase: self.phase,
            ..Batch::default()
        }
    }

    /// Swaps the tree's buffer of events for an empty one.
    fn send_events(&mut self, tree: &mut Tree) {
        let Some(recorded) = tree.events().filter(|recorded| !recorded.is_empty()) else { return };
        if !self.is_in_sync {
            self.lost += recorded.len() as u64;
            return recorded.clear();
        }
        let spare = self.queue.spare_buffers.pop().unwrap_or_else(|| Vec::with_capacity(recorded.len()));
        let mut events = std::mem::replace(recorded, spare);
        let mut batch = Batch { bytes: events.capacity() * size_of::<Event>(), ..self.batch() };
        for event in &mut events {
            if let Event::Write { slot, value } = event {
                self.account_for(*slot, value.as_mut(), tree.blackboard(), &mut batch);
            }
        }
        batch.events = events;
        self.send(batch, false);
        // The stream polls often enough, unless large values are piling up.
        if self.queue.is_filled_to(8) {
            self.stream_thread.unpark();
        }
    }

    fn full_state(&mut self, tree: &Tree) -> Batch {
        let (mut batch, blackboard) = (self.batch(), tree.blackboard());
        self.sent.clear();
        let mut entries: Vec<_> = blackboard.entries().map(|(slot, value)| (slot, value.clone())).collect();
        entries
            .iter_mut()
            .for_each(|(slot, value)| self.account_for(*slot, Some(value), blackboard, &mut batch));
        let (outline, statuses) = (tree.outline().clone(), tree.statuses());
        batch.full_state =
            Some(Box::new(FullState { start: self.start, outline, statuses, entries, lost: self.lost }));
        self.is_in_sync = true;
        self.queue.needs_full_state.store(false, Relaxed);
        batch
    }

    /// Adds a value's size to `batch`, unless it was just sent, and its name if that is new.
    fn account_for(
        &mut self,
        slot: Slot,
        value: Option<&mut Value>,
        blackboard: &Blackboard,
        batch: &mut Batch,
    ) {
        if self.sent.len() <= slot.index() {
            self.sent.resize(slot.index() + 1, None);
        }
        let address = match value.as_deref() {
            Some(Value::Text(text)) => text.as_ptr().addr(),
            Some(Value::List(items)) => Arc::as_ptr(items).addr(),
            Some(Value::Array(items)) => Arc::as_ptr(items).addr(),
            Some(Value::Record(record)) => Arc::as_ptr(record).addr(),
            _ => 0,
        };
        let generation = blackboard.generation(slot);
        let before = self.sent[slot.index()].replace((generation, address));
        let before = before.filter(|(earlier, _)| *earlier == generation).map(|(_, address)| address);
        if before.is_none() {
            batch.names.push((slot, blackboard.scope(slot), blackboard.name(slot).into()));
        }
        match value {
            Some(value @ Value::Opaque(_)) => value.clone_from(&self.opaque),
            Some(value) if before != Some(address) => {
                batch.bytes = batch.bytes.saturating_add(estimate_bytes(value))
            }
            _ => {}
        }
    }

    fn send(&mut self, batch: Batch, is_essential: bool) {
        if let Err(batch) = self.queue.push(batch, is_essential) {
            self.lost += batch.events.len().max(1) as u64;
            self.is_in_sync = false;
            self.queue.needs_full_state.store(true, Relaxed);
        }
    }

    fn send_and_wake(&mut self, batch: Batch, is_essential: bool) {
        self.send(batch, is_essential);
        self.stream_thread.unpark();
    }
}

impl Observer for EventProducer {
    fn attach(&mut self, waker: Waker) {
        self.queue.tick_thread.get_or_init(|| waker);
    }

    fn run_started(&mut self, tree: &mut Tree) {
        let real = SystemTime::now().max(self.start.real + Duration::from_micros(1));
        self.start = RunStart { real, stamp: self.clock.stamp(), origin: self.clock.now() };
        (self.phase, self.lost) = (Phase::Running, 0);
        // Readers are not polled between runs. If there is none, the stream clears this flag at once.
        self.queue.is_wanted.store(true, Relaxed);
        tree.record(true);
        let batch = self.full_state(tree);
        self.send_and_wake(batch, true);
    }

    fn woken(&mut self, tree: &mut Tree) {
        let is_wanted = self.queue.is_wanted.load(Relaxed);
        self.send_events(tree);
        tree.record(is_wanted);
        self.is_in_sync &= is_wanted && !self.queue.needs_full_state.load(Relaxed);
        if is_wanted && !self.is_in_sync && !self.queue.is_filled_to(8) {
            let batch = self.full_state(tree);
            self.send_and_wake(batch, false);
        }
    }

    fn tree_changed(&mut self, tree: &mut Tree) {
        self.send_events(tree);
    }

    fn state_changed(&mut self, state: &State) {
        if std::mem::replace(&mut self.phase, state.phase) != state.phase && self.is_in_sync {
            self.send_and_wake(self.batch(), false);
        }
    }

    fn run_ended(&mut self, tree: &mut Tree, report: &Report) {
        self.send_events(tree);
        self.phase = Phase::Idle;
        let origin = match &report.ending {
            RunResult::Failure(fault) | RunResult::Error(fault) => {
                Some((fault.node().id.index() as u32, fault.reason.clone()))
            }
            _ => None,
        };
        let outcome = RunOutcome { result: report.ending.name().into(), reason: report.reason(), origin };
        let batch = if self.is_in_sync { self.batch() } else { self.full_state(tree) };
        self.send_and_wake(Batch { outcome: Some(Box::new(outcome)), ..batch }, true);
    }
}

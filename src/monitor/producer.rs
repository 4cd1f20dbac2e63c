//! The tick thread's end of the stream.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::task::Waker;
use std::thread::Thread;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::queue::{Batch, BatchQueue, FullState, StreamedRun};
use super::summary::estimate_bytes;
use super::{Event, RunOutcome};
use crate::engine::blackboard::{Blackboard, Slot};
use crate::engine::runner::{Observer, Phase, Report, RunResult};
use crate::engine::tree::Tree;
use crate::model::clock::Clock;
use crate::model::value::Value;

/// Roughly the bytes that a full state keeps alive for each node, and for each entry besides its value.
const ITEM_BYTES: usize = 64;

/// Feeds a [`Stream`](super::Stream). It never blocks: what does not fit is dropped and counted,
/// and the tree's full state is sent once there is room again.
pub struct EventProducer {
    sender: Arc<BatchSender>,
    /// By the run's number.
    runs: HashMap<u64, RunProducer>,
    /// When the last run started, in real time.
    last_start: SystemTime,
}

/// What the runs have in common.
struct BatchSender {
    queue: Arc<BatchQueue>,
    stream_thread: Thread,
    clock: Arc<dyn Clock>,
    /// Replaces a Rust value, which cannot be shown and may be of any size.
    opaque: Value,
}

/// Sends the batches of one run.
struct RunProducer {
    sender: Arc<BatchSender>,
    run: Arc<StreamedRun>,
    phase: Phase,
    /// Whether the stream has received every change since it last received the full state.
    is_in_sync: bool,
    lost: u64,
    /// For each slot that the stream knows by name: its generation, and the address of its last value.
    sent: Vec<Option<(u32, usize)>>,
}

impl EventProducer {
    pub(super) fn new(queue: Arc<BatchQueue>, stream_thread: Thread, clock: Arc<dyn Clock>) -> Self {
        let sender = BatchSender { queue, stream_thread, clock, opaque: Value::Opaque(Arc::new(())) };
        Self { sender: Arc::new(sender), runs: HashMap::default(), last_start: SystemTime::UNIX_EPOCH }
    }

    fn run_of(&mut self, tree: &Tree) -> Option<&mut RunProducer> {
        self.runs.get_mut(&tree.run().number())
    }
}

impl Observer for EventProducer {
    fn attach(&mut self, waker: Waker) {
        self.sender.queue.tick_thread.get_or_init(|| waker);
    }

    fn run_started(&mut self, tree: &mut Tree) {
        self.last_start = SystemTime::now().max(self.last_start + Duration::from_micros(1));
        let run = Arc::new(StreamedRun {
            real: self.last_start,
            stamp: self.sender.clock.stamp(),
            origin: self.sender.clock.now(),
            is_background: tree.run().is_background(),
            is_wanted: true.into(),
            needs_full_state: false.into(),
        });
        let (sender, sent) = (self.sender.clone(), Vec::new());
        let mut run = RunProducer { sender, run, phase: Phase::Running, is_in_sync: false, lost: 0, sent };
        tree.record(true);
        let batch = run.full_state(tree);
        run.send_and_wake(batch, true);
        self.runs.insert(tree.run().number(), run);
    }

    fn woken(&mut self, tree: &mut Tree) {
        if (tree.is_recording() || self.sender.queue.is_wanted.load(Relaxed))
            && let Some(run) = self.run_of(tree)
        {
            run.follow_readers(tree);
        }
    }

    fn tree_changed(&mut self, tree: &mut Tree) {
        if tree.is_recording()
            && let Some(run) = self.run_of(tree)
        {
            run.send_events(tree);
        }
    }

    fn phase_changed(&mut self, tree: &mut Tree, phase: Phase) {
        if let Some(run) = self.run_of(tree)
            && std::mem::replace(&mut run.phase, phase) != phase
            && run.is_in_sync
        {
            run.send_and_wake(run.batch(), false);
        }
    }

    fn run_ended(&mut self, tree: &mut Tree, report: &Report) {
        let Some(mut run) = self.runs.remove(&tree.run().number()) else { return };
        run.send_events(tree);
        run.phase = Phase::Idle;
        let origin = match &report.ending {
            RunResult::Failure(fault) | RunResult::Error(fault) => {
                Some((fault.node().id.index() as u32, fault.reason.clone()))
            }
            _ => None,
        };
        let outcome = RunOutcome { result: report.ending.name().into(), reason: report.reason(), origin };
        let batch = if run.is_in_sync { run.batch() } else { run.full_state(tree) };
        let bytes = batch.bytes.saturating_add(2 * outcome.reason.len());
        run.send_and_wake(Batch { outcome: Some(Box::new(outcome)), bytes, ..batch }, true);
    }
}

impl RunProducer {
    fn batch(&self) -> Batch {
        let time = self.sender.clock.now().saturating_sub(self.run.origin);
        let (names, full_state, events, outcome, bytes) = Default::default();
        Batch { run: self.run.clone(), time, phase: self.phase, names, full_state, events, outcome, bytes }
    }

    /// Records only while that is wanted, and sends the full state if it is due.
    fn follow_readers(&mut self, tree: &mut Tree) {
        let is_wanted = self.run.is_wanted.load(Acquire);
        self.send_events(tree);
        tree.record(is_wanted);
        self.is_in_sync &= is_wanted && !self.run.needs_full_state.load(Relaxed);
        if !is_wanted || self.is_in_sync {
            return;
        }
        if self.sender.queue.is_filled_to(8, &self.run) {
            return self.sender.queue.is_full_state_due.store(true, Relaxed);
        }
        let batch = self.full_state(tree);
        self.send_and_wake(batch, false);
    }

    /// Swaps the tree's buffer of events for an empty one.
    fn send_events(&mut self, tree: &mut Tree) {
        let Some(recorded) = tree.events().filter(|recorded| !recorded.is_empty()) else { return };
        if !self.is_in_sync {
            self.lost += recorded.len() as u64;
            return recorded.clear();
        }
        let spare = self.sender.queue.spare_buffers.pop();
        let spare = spare.unwrap_or_else(|| Vec::with_capacity(recorded.len()));
        let mut events = std::mem::replace(recorded, spare);
        let mut batch = Batch { bytes: events.capacity() * size_of::<Event>(), ..self.batch() };
        for event in &mut events {
            if let Event::Write { slot, value } = event {
                self.account_for(*slot, value.as_mut(), tree.blackboard(), &mut batch);
            }
        }
        batch.events = events;
        self.send(batch, false);
        // The stream polls often enough, unless ticks or large values are piling up.
        if self.sender.queue.is_filled_to(8, &self.run) {
            self.sender.stream_thread.unpark();
        }
    }

    fn full_state(&mut self, tree: &Tree) -> Batch {
        self.run.needs_full_state.store(false, Relaxed);
        let (mut batch, blackboard) = (self.batch(), tree.blackboard());
        self.sent.clear();
        let mut entries: Vec<_> = blackboard.entries().map(|(slot, value)| (slot, value.clone())).collect();
        let (outline, statuses) = (tree.outline().clone(), tree.statuses());
        batch.bytes = size_of::<FullState>() + ITEM_BYTES * (statuses.len() + entries.len());
        entries
            .iter_mut()
            .for_each(|(slot, value)| self.account_for(*slot, Some(value), blackboard, &mut batch));
        batch.full_state = Some(Box::new(FullState { outline, statuses, entries, lost: self.lost }));
        self.is_in_sync = true;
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
            Some(value @ Value::Opaque(_)) => value.clone_from(&self.sender.opaque),
            Some(value) if before != Some(address) => {
                batch.bytes = batch.bytes.saturating_add(estimate_bytes(value))
            }
            _ => {}
        }
    }

    fn send(&mut self, batch: Batch, is_essential: bool) {
        if let Err(batch) = self.sender.queue.push(batch, is_essential) {
            self.lost += batch.events.len().max(1) as u64;
            self.is_in_sync = false;
            self.sender.queue.is_full_state_due.store(true, Relaxed);
        }
    }

    fn send_and_wake(&mut self, batch: Batch, is_essential: bool) {
        self.send(batch, is_essential);
        self.sender.stream_thread.unpark();
    }
}

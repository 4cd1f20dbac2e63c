//! The bounded, lock-free queue from the tick thread to the stream's thread.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::{Duration, SystemTime};

use compact_str::CompactString;
use crossbeam_queue::{ArrayQueue, SegQueue};

use super::{Event, RunOutcome};
use crate::engine::blackboard::{Scope, Slot};
use crate::engine::runner::Phase;
use crate::engine::tree::{Outline, Status};
use crate::model::value::Value;

/// The maximum number of queued batches of one run, and roughly the maximum bytes that all batches keep alive.
const BATCHES: usize = 4096;
const BYTES: usize = 128 << 20;
/// The maximum number of empty buffers that are kept for reuse.
const SPARES: usize = 2048;

/// What the tick thread sends of one run at one time.
pub(super) struct Batch {
    pub run: Arc<StreamedRun>,
    /// Since the run started.
    pub time: Duration,
    pub phase: Phase,
    /// The slots that this batch is the first to mention.
    pub names: Vec<(Slot, Scope, CompactString)>,
    /// Comes before the events.
    pub full_state: Option<Box<FullState>>,
    pub events: Vec<Event>,
    pub outcome: Option<Box<RunOutcome>>,
    /// Roughly how many bytes it keeps alive.
    pub bytes: usize,
}

/// The full state of a tree.
pub(super) struct FullState {
    pub outline: Arc<Outline>,
    pub statuses: Vec<Status>,
    pub entries: Vec<(Slot, Value)>,
    /// Events of this run that were dropped so far.
    pub lost: u64,
}

/// What both threads know of a run. Each of them holds it while it follows the run, and so does each batch.
pub(super) struct StreamedRun {
    /// When it started in real time, which is later than for any run before.
    pub real: SystemTime,
    /// When it started, since the epoch on the tree's clock.
    pub stamp: Duration,
    /// When it started, on [`Clock::now`](crate::model::clock::Clock::now).
    pub origin: Duration,
    pub is_background: bool,
    /// Whether its events are wanted. They are at first, since readers are not polled between runs.
    pub is_wanted: AtomicBool,
    /// Whether its full state is due, because a first reader has joined.
    pub needs_full_state: AtomicBool,
}

impl StreamedRun {
    /// For the tick thread: how many of its batches are queued, give or take two.
    fn backlog(self: &Arc<Self>) -> usize {
        Arc::strong_count(self)
    }

    /// For the stream's thread: whether nothing more of it can come.
    pub fn is_abandoned(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) == 1
    }
}

/// Has one producer and one consumer.
pub(super) struct BatchQueue {
    batches: ArrayQueue<Batch>,
    /// The batches that come after those. It allocates, so it is used only when many runs are behind.
    overflow: SegQueue<Batch>,
    bytes: AtomicUsize,
    pub spare_buffers: ArrayQueue<Vec<Event>>,
    /// Whether any sink wants events.
    pub is_wanted: AtomicBool,
    /// Whether a run has a full state to send, so that the tick thread must be woken.
    pub is_full_state_due: AtomicBool,
    /// Makes the tick thread check the flags, even while it does not tick.
    pub tick_thread: OnceLock<Waker>,
    pub is_closed: AtomicBool,
}

impl BatchQueue {
    pub fn new() -> Self {
        let (overflow, bytes, is_wanted, is_full_state_due, tick_thread, is_closed) = Default::default();
        let (batches, spare_buffers) = (ArrayQueue::new(BATCHES), ArrayQueue::new(SPARES));
        Self { batches, overflow, bytes, spare_buffers, is_wanted, is_full_state_due, tick_thread, is_closed }
    }

    /// Whether `run` has used at least `1 / share` of the room that it has.
    pub fn is_filled_to(&self, share: usize, run: &Arc<StreamedRun>) -> bool {
        run.backlog() >= BATCHES / share || self.bytes.load(Ordering::Relaxed) >= BYTES / share
    }

    /// Returns the batch as the error if there is no room. An essential batch, the start or the end of a run, has
    /// twice the room.
    pub fn push(&self, mut batch: Batch, is_essential: bool) -> Result<(), Batch> {
        let is_full = match is_essential {
            true => self.bytes.load(Ordering::Relaxed) >= 2 * BYTES,
            false => self.is_filled_to(1, &batch.run),
        };
        if is_full {
            return Err(batch);
        }
        batch.bytes = batch.bytes.min(BYTES) + size_of::<Batch>();
        self.bytes.fetch_add(batch.bytes, Ordering::Relaxed);
        let pushed = if self.overflow.is_empty() { self.batches.push(batch) } else { Err(batch) };
        pushed.unwrap_or_else(|batch| self.overflow.push(batch));
        Ok(())
    }

    pub fn pop(&self) -> Option<Batch> {
        // Read first: only while the overflow has a batch is it sure that none is added before it.
        let has_overflow = !self.overflow.is_empty();
        let batch = self.batches.pop().or_else(|| has_overflow.then(|| self.overflow.pop())?)?;
        self.bytes.fetch_sub(batch.bytes, Ordering::Relaxed);
        Some(batch)
    }

    pub fn len(&self) -> usize {
        self.batches.len() + self.overflow.len()
    }
}

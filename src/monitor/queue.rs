//! The bounded, lock-free queue from the tick thread to the stream's thread.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::{Duration, SystemTime};

use compact_str::CompactString;
use crossbeam_queue::ArrayQueue;

use super::{Event, RunOutcome};
use crate::engine::blackboard::{Scope, Slot};
use crate::engine::runner::Phase;
use crate::engine::tree::{Outline, Status};
use crate::model::value::Value;

/// The maximum number of queued batches, and roughly the maximum bytes that they keep alive.
pub(super) const BATCHES: usize = 4096;
pub(super) const BYTES: usize = 128 << 20;
/// Queue slots that only the start and the end of a run may use.
const RESERVED: usize = 64;
/// The maximum number of empty buffers that are kept for reuse.
const SPARES: usize = 256;

/// What the tick thread sends at one time.
#[derive(Default)]
pub(super) struct Batch {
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
    pub start: RunStart,
    pub outline: Arc<Outline>,
    pub statuses: Vec<Status>,
    pub entries: Vec<(Slot, Value)>,
    /// Events of this run that were dropped so far.
    pub lost: u64,
}

/// When a run started.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct RunStart {
    /// In real time, and later than any run before.
    pub real: SystemTime,
    /// Since the epoch, on the tree's clock.
    pub stamp: Duration,
    /// On [`Clock::now`](crate::model::clock::Clock::now).
    pub origin: Duration,
}

pub(super) struct BatchQueue {
    batches: ArrayQueue<Batch>,
    bytes: AtomicUsize,
    pub spare_buffers: ArrayQueue<Vec<Event>>,
    /// Whether any sink wants events.
    pub is_wanted: AtomicBool,
    /// Whether the full state is due: a batch was dropped, or a reader has joined.
    pub needs_full_state: AtomicBool,
    /// Makes the tick thread check those two flags, even while it does not tick.
    pub tick_thread: OnceLock<Waker>,
    pub is_closed: AtomicBool,
}

impl BatchQueue {
    pub fn new() -> Self {
        let (bytes, is_wanted, needs_full_state, tick_thread, is_closed) = Default::default();
        let (batches, spare_buffers) = (ArrayQueue::new(BATCHES + RESERVED), ArrayQueue::new(SPARES));
        Self { batches, bytes, spare_buffers, is_wanted, needs_full_state, tick_thread, is_closed }
    }

    /// Whether the queue is at least `1 / share` full.
    pub fn is_filled_to(&self, share: usize) -> bool {
        self.batches.len() >= BATCHES / share || self.bytes.load(Ordering::Relaxed) >= BYTES / share
    }

    /// Returns the batch as the error if the queue is full. An essential batch may use the reserve.
    pub fn push(&self, mut batch: Batch, is_essential: bool) -> Result<(), Batch> {
        batch.bytes = batch.bytes.min(BYTES);
        let (bytes, limit) = (batch.bytes, if is_essential { 2 * BYTES } else { BYTES });
        if self.bytes.load(Ordering::Relaxed) >= limit || (!is_essential && self.batches.len() >= BATCHES) {
            return Err(batch);
        }
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        self.batches.push(batch).inspect_err(|_| _ = self.bytes.fetch_sub(bytes, Ordering::Relaxed))
    }

    pub fn pop(&self) -> Option<Batch> {
        let batch = self.batches.pop()?;
        self.bytes.fetch_sub(batch.bytes, Ordering::Relaxed);
        Some(batch)
    }

    pub fn len(&self) -> usize {
        self.batches.len()
    }
}

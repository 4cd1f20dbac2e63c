//! The bounded, lock-free way from the tick thread to the stream's thread.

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

/// The most batches that wait, and roughly the most bytes that they keep alive.
pub(super) const BATCHES: usize = 4096;
pub(super) const BYTES: usize = 128 << 20;
/// Places that only the start and the end of a run may take.
const RESERVED: usize = 64;
/// The most empty buffers that are kept for reuse.
const SPARES: usize = 256;

/// What the tick thread hands over at one time.
#[derive(Default)]
pub(super) struct Batch {
    /// Since the run started.
    pub time: Duration,
    pub phase: Phase,
    /// The slots that this batch is the first to mention.
    pub names: Vec<(Slot, Scope, CompactString)>,
    /// Comes before the events.
    pub whole: Option<Box<FullState>>,
    pub events: Vec<Event>,
    pub outcome: Option<Box<RunOutcome>>,
    /// Roughly how many bytes it keeps alive.
    pub weight: usize,
}

/// The whole state of a tree.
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
    /// On the tree's clock.
    pub stamp: Duration,
}

pub(super) struct BatchQueue {
    batches: ArrayQueue<Batch>,
    weight: AtomicUsize,
    pub spares: ArrayQueue<Vec<Event>>,
    /// Whether any sink wants events.
    pub is_wanted: AtomicBool,
    /// Whether the whole state is due: a batch was dropped, or a reader has come.
    pub needs_whole: AtomicBool,
    /// Makes the tick thread look at those two, also while it does not tick.
    pub tick_thread: OnceLock<Waker>,
    pub is_closed: AtomicBool,
}

impl BatchQueue {
    pub fn new() -> Self {
        let (weight, is_wanted, needs_whole, tick_thread, is_closed) = Default::default();
        let (batches, spares) = (ArrayQueue::new(BATCHES + RESERVED), ArrayQueue::new(SPARES));
        Self { batches, weight, spares, is_wanted, needs_whole, tick_thread, is_closed }
    }

    /// Whether at least one part in `share` of the room is taken.
    pub fn is_filled_to(&self, share: usize) -> bool {
        self.batches.len() >= BATCHES / share || self.weight.load(Ordering::Relaxed) >= BYTES / share
    }

    /// Gives the batch back if there is no room. One that `is_vital` may use the reserve.
    pub fn push(&self, mut batch: Batch, is_vital: bool) -> Result<(), Batch> {
        batch.weight = batch.weight.min(BYTES);
        let (weight, limit) = (batch.weight, if is_vital { 2 * BYTES } else { BYTES });
        if self.weight.load(Ordering::Relaxed) >= limit || (!is_vital && self.batches.len() >= BATCHES) {
            return Err(batch);
        }
        self.weight.fetch_add(weight, Ordering::Relaxed);
        self.batches.push(batch).inspect_err(|_| _ = self.weight.fetch_sub(weight, Ordering::Relaxed))
    }

    pub fn pop(&self) -> Option<Batch> {
        self.batches.pop().inspect(|batch| _ = self.weight.fetch_sub(batch.weight, Ordering::Relaxed))
    }

    pub fn len(&self) -> usize {
        self.batches.len()
    }
}

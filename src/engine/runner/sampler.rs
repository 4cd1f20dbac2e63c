//! Finding the slow node of a long tick, without reading the clock at each node.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};

use crate::engine::tree::{NodeId, Tree};

/// The bounds on the time between samples, which is otherwise half a tick period.
const INTERVALS: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(100));

/// A thread that records which node the tick thread is in. It sleeps while there are no ticks.
pub(super) struct Sampler(Arc<SamplerShared>);

#[derive(Default)]
struct SamplerShared {
    state: Mutex<SamplerState>,
    changed: Condvar,
    /// The [`key`] of the tree that is being ticked, or 0. A tick takes no lock, since a round may have hundreds.
    ticking: AtomicUsize,
    has_samples: AtomicBool,
}

#[derive(Default)]
struct SamplerState {
    /// The current node of each tree, by its [`key`].
    positions: HashMap<usize, Arc<AtomicU32>>,
    /// Set by each round and cleared by each sample.
    interval: Option<Duration>,
    /// By tree and node.
    samples: HashMap<(usize, u32), u32>,
    asleep: bool,
    closed: bool,
}

impl Sampler {
    pub fn start() -> io::Result<Self> {
        let shared = Arc::<SamplerShared>::default();
        let thread_shared = shared.clone();
        std::thread::Builder::new().name("bt-sampler".into()).spawn(move || thread_shared.sample())?;
        Ok(Self(shared))
    }

    pub fn add(&self, tree: &Tree) {
        self.0.state.lock().positions.insert(key(tree), tree.position().clone());
    }

    pub fn remove(&self, tree: &Tree) {
        let mut state = self.0.state.lock();
        state.positions.remove(&key(tree));
        state.samples.clear();
    }

    /// Call it before the first tick of a round.
    pub fn begin_round(&self, period: Duration) {
        let mut state = self.0.state.lock();
        state.interval = Some((period / 2).clamp(INTERVALS.0, INTERVALS.1));
        if std::mem::take(&mut state.asleep) {
            self.0.changed.notify_one();
        }
    }

    pub fn begin_tick(&self, tree: &Tree) {
        self.0.ticking.store(key(tree), Ordering::Relaxed);
    }

    /// Returns the node that was sampled most often in this tick, and how often.
    pub fn end_tick(&self, tree: &Tree) -> Option<(NodeId, u32)> {
        self.0.ticking.store(0, Ordering::Relaxed);
        if !self.0.has_samples.load(Ordering::Relaxed) {
            return None;
        }
        let mut state = self.0.state.lock();
        self.0.has_samples.store(false, Ordering::Relaxed);
        let samples = state.samples.drain().filter(|((sampled, _), _)| *sampled == key(tree));
        let ((_, node), count) = samples.max_by_key(|(_, count)| *count)?;
        Some((NodeId::from_index(node), count))
    }
}

/// Identifies a tree for as long as it lives.
fn key(tree: &Tree) -> usize {
    Arc::as_ptr(tree.position()).addr()
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.changed.notify_one();
    }
}

impl SamplerShared {
    fn sample(&self) {
        /// How many samples in a row may find no tick before the thread sleeps.
        const MAX_IDLE_SAMPLES: u32 = 4;
        let (mut interval, mut idle_samples) = (INTERVALS.1, MAX_IDLE_SAMPLES);
        let mut state = self.state.lock();
        while !state.closed {
            if let Some(requested) = state.interval.take() {
                (interval, idle_samples) = (requested, 0);
            }
            if idle_samples >= MAX_IDLE_SAMPLES {
                state.asleep = true;
                self.changed.wait(&mut state);
                continue;
            }
            self.changed.wait_for(&mut state, interval);
            let tree = self.ticking.load(Ordering::Relaxed);
            match state.positions.get(&tree).map(|position| position.load(Ordering::Relaxed)) {
                Some(node) => {
                    *state.samples.entry((tree, node)).or_default() += 1;
                    self.has_samples.store(true, Ordering::Relaxed);
                }
                None => idle_samples += 1,
            }
        }
    }
}

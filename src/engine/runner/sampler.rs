//! Finding the slow node of a long tick, without reading the clock at each node.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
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
}

#[derive(Default)]
struct SamplerState {
    /// The current node of the tree that is being ticked, if any.
    position: Option<Arc<AtomicU32>>,
    /// Set by each tick and cleared by each sample.
    interval: Option<Duration>,
    samples: HashMap<u32, u32>,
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

    pub fn begin_tick(&self, tree: &Tree, period: Duration) {
        let mut state = self.0.state.lock();
        state.position = Some(tree.position().clone());
        state.interval = Some((period / 2).clamp(INTERVALS.0, INTERVALS.1));
        if std::mem::take(&mut state.asleep) {
            self.0.changed.notify_one();
        }
    }

    /// Returns the node that was sampled most often in this tick, and how often.
    pub fn end_tick(&self) -> Option<(NodeId, u32)> {
        let mut state = self.0.state.lock();
        state.position = None;
        if state.samples.is_empty() {
            return None;
        }
        let (node, count) = state.samples.drain().max_by_key(|(_, count)| *count)?;
        Some((NodeId::from_index(node), count))
    }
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
            match state.position.as_ref().map(|position| position.load(Ordering::Relaxed)) {
                Some(node) => *state.samples.entry(node).or_default() += 1,
                None => idle_samples += 1,
            }
        }
    }
}

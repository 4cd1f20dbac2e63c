//! The thread that turns batches of events into records, and passes them to the sinks.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, Thread};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::converter::RunConverter;
use super::queue::{Batch, BatchQueue};
use super::{EventProducer, Heartbeat, Snapshot, StreamStep};
use crate::model::clock::Clock;

/// During a run, how often events are collected, and how often to poll for a reader if there is none.
const COLLECT_PERIOD: Duration = Duration::from_millis(20);
const READER_POLL_PERIOD: Duration = Duration::from_millis(200);
/// The most batches between two flushes, so that a backlog does not hold up those or the heartbeats.
const BATCHES_PER_ROUND: usize = 1024;
/// The minimum time between two heartbeats.
const HEARTBEAT_PERIOD: Duration = Duration::from_millis(200);
/// How long the sinks get to finish when the stream is closed.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(400);

/// Where the stream goes. Every method is called on the stream's thread. A sink may block, but
/// then delays the others, and in the end events are lost. The records of different runs are interleaved.
pub trait Sink: Send {
    /// Whether it wants events now. While no sink does, the tree records none, and sinks receive only
    /// the start and the end of a run.
    fn is_listening(&mut self) -> bool {
        true
    }

    /// A run starts, or continues after a gap.
    fn snapshot(&mut self, now: &Snapshot);

    /// A step has led to `now`. After the last step of a run, `now` has an outcome.
    fn step(&mut self, step: &StreamStep, now: &Snapshot);

    /// No more records of this run will come. `last` has an outcome, unless the end was lost.
    fn run_ended(&mut self, _last: &Snapshot) {}

    /// Called several times a second while there are runs, and once after the last. Send or write buffered data
    /// here. `runs` are those under way, oldest first, less any whose full state is awaited.
    fn flush(&mut self, _runs: &[&Snapshot]) {}

    /// Called several times a second while there are runs, also paused ones, whether or not the sink is listening.
    fn heartbeat(&mut self, _heartbeat: &Heartbeat) {}

    /// Whether it has a use for heartbeats now. While no sink has, none are made.
    fn wants_heartbeats(&self) -> bool {
        true
    }
}

/// Owns the thread that serves the sinks, which sleeps between runs. Dropping it closes it.
pub struct Stream {
    queue: Arc<BatchQueue>,
    thread: Thread,
    /// Disconnects when the thread ends.
    alive: Mutex<Receiver<()>>,
}

impl Stream {
    /// Starts the thread. Give the [`EventProducer`] to a [`Runner`](crate::engine::runner::Runner) on the same clock.
    pub fn start(clock: Arc<dyn Clock>, sinks: Vec<Box<dyn Sink>>) -> io::Result<(Self, EventProducer)> {
        let queue = Arc::new(BatchQueue::new());
        let stream_thread = StreamThread {
            queue: queue.clone(),
            sinks,
            clock: clock.clone(),
            last_heartbeat: Instant::now(),
            runs: BTreeMap::new(),
        };
        let (alive_sender, alive) = mpsc::channel();
        let handle = thread::Builder::new().name("bt-stream".into()).spawn(move || {
            stream_thread.serve();
            drop(alive_sender);
        })?;
        let producer = EventProducer::new(queue.clone(), handle.thread().clone(), clock);
        Ok((Self { queue, thread: handle.thread().clone(), alive: Mutex::new(alive) }, producer))
    }

    /// Waits, for a short time at most, until the sinks have received everything and have been dropped.
    /// Call it after the runner's shutdown.
    pub fn close(&self) {
        if !self.queue.is_closed.swap(true, Ordering::Release) {
            self.thread.unpark();
            _ = self.alive.lock().recv_timeout(CLOSE_TIMEOUT);
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.close();
    }
}

struct StreamThread {
    queue: Arc<BatchQueue>,
    sinks: Vec<Box<dyn Sink>>,
    clock: Arc<dyn Clock>,
    last_heartbeat: Instant,
    /// The runs that are under way, by their start.
    runs: BTreeMap<SystemTime, RunConverter>,
}

impl StreamThread {
    fn serve(mut self) {
        loop {
            let is_last = self.queue.is_closed.load(Ordering::Acquire);
            // Counted first, so that a run is only told of readers that were polled after its start.
            let queued = self.queue.len();
            let is_wanted = self.poll_readers();
            for _ in 0..queued.min(BATCHES_PER_ROUND) {
                if let Some(batch) = self.queue.pop() {
                    self.dispatch(batch, is_wanted);
                }
            }
            for (_, lost) in self.runs.extract_if(.., |_, run| run.run.is_abandoned()) {
                self.sinks.iter_mut().for_each(|sink| sink.run_ended(&lost.now));
            }
            if self.queue.is_full_state_due.swap(false, Ordering::Relaxed)
                && let Some(waker) = self.queue.tick_thread.get()
            {
                waker.wake_by_ref();
            }
            let runs: Vec<_> =
                self.runs.values().filter(|run| !run.is_outdated).map(|run| &run.now).collect();
            self.sinks.iter_mut().for_each(|sink| sink.flush(&runs));
            if queued > BATCHES_PER_ROUND {
                self.send_heartbeat();
            } else if is_last {
                return;
            } else if self.runs.is_empty() {
                while self.queue.spare_buffers.pop().is_some() {}
                thread::park();
            } else {
                self.send_heartbeat();
                thread::park_timeout(if is_wanted { COLLECT_PERIOD } else { READER_POLL_PERIOD });
            }
        }
    }

    fn send_heartbeat(&mut self) {
        if self.last_heartbeat.elapsed() < HEARTBEAT_PERIOD
            || !self.sinks.iter().any(|sink| sink.wants_heartbeats())
        {
            return;
        }
        let Some(first) = self.runs.values().max_by_key(|run| run.now.run.rank()) else { return };
        let now = self.clock.now();
        let heartbeat = |run: &RunConverter| Heartbeat {
            run: run.now.run.id.clone(),
            time_ns: now.saturating_sub(run.run.origin).as_nanos() as u64,
            others: Vec::new(),
        };
        let others = self.runs.values().filter(|run| run.run.real != first.run.real).map(heartbeat);
        let heartbeat = Heartbeat { others: others.collect(), ..heartbeat(first) };
        self.sinks.iter_mut().for_each(|sink| sink.heartbeat(&heartbeat));
        self.last_heartbeat = Instant::now();
    }

    fn poll_readers(&mut self) -> bool {
        let is_wanted = self.sinks.iter_mut().map(|sink| usize::from(sink.is_listening())).sum::<usize>() > 0;
        if self.queue.is_wanted.swap(is_wanted, Ordering::Relaxed) != is_wanted {
            self.runs.values_mut().for_each(|run| run.set_wanted(is_wanted));
            self.queue.is_full_state_due.fetch_or(is_wanted && !self.runs.is_empty(), Ordering::Relaxed);
        }
        is_wanted
    }

    fn dispatch(&mut self, batch: Batch, is_wanted: bool) {
        let mut run = match (self.runs.entry(batch.run.real), &batch.full_state) {
            (Entry::Occupied(run), _) => run,
            (Entry::Vacant(place), Some(full_state)) => {
                let mut run = RunConverter::new(batch.run.clone(), &full_state.outline);
                run.set_wanted(is_wanted);
                place.insert_entry(run)
            }
            (Entry::Vacant(_), None) => return,
        };
        if let Some(buffer) = run.get_mut().convert(batch, &mut self.sinks) {
            _ = self.queue.spare_buffers.push(buffer);
        }
        if run.get().now.state.outcome.is_some() {
            let last = run.remove().now;
            self.sinks.iter_mut().for_each(|sink| sink.run_ended(&last));
        }
    }
}

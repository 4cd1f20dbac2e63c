//! The thread that turns batches of events into frames, and gives them to the sinks.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, Thread};
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::queue::{Batch, BatchQueue, FullState, RunStart};
use super::summary::{clip, summarise};
use super::{
    Change, EntryWrite, Event, EventProducer, Failure, NodeMark, RunInfo, Snapshot, StreamStep, TreeState,
};
use crate::engine::blackboard::Slot;
use crate::engine::tree::Status;
use crate::model::clock::Clock;
use crate::model::value::Value;

/// During a run, how often events are collected, and how often a reader is looked for if there is none.
const COLLECT: Duration = Duration::from_millis(20);
const LOOK: Duration = Duration::from_millis(200);
/// How long the sinks get to finish when the stream is closed.
const CLOSE: Duration = Duration::from_millis(400);

/// The most characters of a node's reason that are kept.
const REASON: usize = 1000;

/// Where the stream goes. Every method is called on the stream's thread. A sink may block, but
/// then holds up the others, and in the end events are lost.
pub trait Sink: Send {
    /// Whether it wants events now. While no sink does, the tree notes none, and a run is only seen
    /// to start and to end.
    fn is_listening(&mut self) -> bool {
        true
    }

    /// A run starts, or goes on after a gap.
    fn snapshot(&mut self, now: &Snapshot);

    /// A step has led to `now`. After a run's last, `now` has an outcome.
    fn step(&mut self, step: &StreamStep, now: &Snapshot);

    /// Called several times a second during a run, and once after it: the time to pass on what is buffered.
    fn flush(&mut self, _now: &Snapshot) {}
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
        let pump = StreamThread {
            queue: queue.clone(),
            sinks,
            names: HashMap::default(),
            current: None,
            is_outdated: false,
        };
        let (living, alive) = mpsc::channel();
        let handle = thread::Builder::new().name("bt-stream".into()).spawn(move || {
            pump.serve();
            drop(living);
        })?;
        let producer = EventProducer::new(queue.clone(), handle.thread().clone(), clock);
        Ok((Self { queue, thread: handle.thread().clone(), alive: Mutex::new(alive) }, producer))
    }

    /// Waits, for a short time at most, until the sinks have had everything and have been dropped.
    /// Call it after the runner's shutdown.
    pub fn close(&self) {
        if !self.queue.is_closed.swap(true, Ordering::Release) {
            self.thread.unpark();
            _ = self.alive.lock().recv_timeout(CLOSE);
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
    names: SlotNames,
    current: Option<(RunStart, Snapshot)>,
    /// Whether `current` is from before the first reader came.
    is_outdated: bool,
}

type SlotNames = HashMap<Slot, (u32, CompactString)>;

impl StreamThread {
    fn serve(mut self) {
        loop {
            let is_last = self.queue.is_closed.load(Ordering::Acquire);
            let is_wanted = self.look_for_readers();
            for _ in 0..self.queue.len() {
                self.queue.pop().into_iter().for_each(|batch| self.pass_on(batch));
            }
            let now = self.current.as_ref().map(|(_, now)| now);
            let is_running = now.is_some_and(|now| now.state.outcome.is_none());
            if let Some(now) = now.filter(|_| !(is_running && self.is_outdated)) {
                self.sinks.iter_mut().for_each(|sink| sink.flush(now));
            }
            if is_last {
                return;
            } else if is_running {
                thread::park_timeout(if is_wanted { COLLECT } else { LOOK });
            } else {
                while self.queue.spares.pop().is_some() {}
                thread::park();
            }
        }
    }

    fn look_for_readers(&mut self) -> bool {
        let is_wanted = self.sinks.iter_mut().map(|sink| usize::from(sink.is_listening())).sum::<usize>() > 0;
        if !self.queue.is_wanted.swap(is_wanted, Ordering::Relaxed) && is_wanted {
            self.is_outdated = true;
            self.queue.needs_whole.store(true, Ordering::Relaxed);
        }
        if is_wanted && self.queue.needs_whole.load(Ordering::Relaxed) {
            self.queue.tick_thread.get().into_iter().for_each(|waker| waker.wake_by_ref());
        }
        is_wanted
    }

    fn pass_on(&mut self, batch: Batch) {
        let Batch { time, phase, names, whole, mut events, outcome, .. } = batch;
        let time_ns = time.as_nanos() as u64;
        self.names.extend(names.into_iter().map(|(slot, scope, key)| (slot, (scope.index() as u32, key))));
        if let Some(whole) = whole {
            self.restart(&whole, TreeState { time_ns, phase: phase.name().into(), ..TreeState::default() });
        }
        let Some((_, now)) = &mut self.current else { return };
        let mut changes: Vec<_> = events.drain(..).map(|event| change(event, &self.names)).collect();
        // Not a buffer that one enormous tick has blown up.
        if (1..(4 * changes.len()).max(1 << 16)).contains(&events.capacity()) {
            _ = self.queue.spares.push(events);
        }
        changes.extend((now.state.phase != phase.name()).then(|| Change::Phase(phase.name().into())));
        changes.extend(outcome.map(|mut outcome| {
            let own_words = outcome.origin.iter_mut().map(|(_, words)| words);
            own_words.for_each(|words| *words = clip(words, REASON));
            outcome.reason = clip(&outcome.reason, 4 * REASON);
            Change::End(outcome)
        }));
        if !changes.is_empty() {
            let step = StreamStep { seq: now.state.seq + 1, time_ns, changes };
            now.state.advance(&step);
            self.sinks.iter_mut().for_each(|sink| sink.step(&step, now));
        }
    }

    fn restart(&mut self, whole: &FullState, mut state: TreeState) {
        let same_run = self.current.take().filter(|(start, _)| *start == whole.start);
        let (_, now) = self.current.insert(same_run.unwrap_or_else(|| {
            let id = humantime::format_rfc3339_micros(whole.start.real).to_string();
            (
                whole.start,
                Snapshot::new(RunInfo::new(id, whole.start.stamp.as_nanos() as u64, &whole.outline)),
            )
        }));
        if now.state.lost == 0 && whole.lost > 0 {
            log::warn!("Events of `{}` are being lost: recording or publishing cannot keep up", now.run.tree);
        }
        (state.seq, state.lost) = (now.state.seq + 1, whole.lost);
        state.marks = whole.statuses.iter().map(|status| NodeMark::Idle.then(*status)).collect();
        whole.entries.iter().for_each(|(slot, value)| state.write(&entry(*slot, Some(value), &self.names)));
        (now.state, self.is_outdated) = (state, false);
        self.sinks.iter_mut().for_each(|sink| sink.snapshot(now));
    }
}

fn change(event: Event, names: &SlotNames) -> Change {
    match event {
        Event::Transition { node, status, cause } => {
            let (cause, node) = (cause.unwrap_or(node).index() as u32, node.index() as u32);
            match status {
                Status::Running => Change::Running(node),
                Status::Success => Change::Success(node),
                Status::Failure => Change::Failure(Failure { node, cause }),
                Status::Idle | Status::Skipped => Change::Idle(node),
            }
        }
        Event::Write { slot, value } => Change::Write(Box::new(entry(slot, value.as_ref(), names))),
        Event::Reason { node, text } => {
            Change::Reason { node: node.index() as u32, text: clip(&text, REASON).into() }
        }
    }
}

fn entry(slot: Slot, value: Option<&Value>, names: &SlotNames) -> EntryWrite {
    let (scope, key) = names[&slot].clone();
    EntryWrite { scope, key, value: value.map_or(Json::Null, summarise) }
}

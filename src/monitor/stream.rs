//! The thread that turns batches of events into records, and passes them to the sinks.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::queue::{Batch, BatchQueue, FullState, RunStart};
use super::summary::{clip, summarise};
use super::{
    Change, EntryWrite, Event, EventProducer, Failure, Heartbeat, NodeMark, RunInfo, Snapshot, StreamStep,
    TreeState,
};
use crate::engine::blackboard::Slot;
use crate::engine::tree::Status;
use crate::model::clock::Clock;
use crate::model::value::Value;

/// During a run, how often events are collected, and how often to poll for a reader if there is none.
const COLLECT_PERIOD: Duration = Duration::from_millis(20);
const READER_POLL_PERIOD: Duration = Duration::from_millis(200);
/// The minimum time between two heartbeats.
const HEARTBEAT_PERIOD: Duration = Duration::from_millis(200);
/// How long the sinks get to finish when the stream is closed.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(400);

/// The maximum number of characters of a node's reason that are kept.
const MAX_REASON_CHARS: usize = 1000;

/// Where the stream goes. Every method is called on the stream's thread. A sink may block, but
/// then delays the others, and in the end events are lost.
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

    /// Called several times a second during a run, and once after it. Send or write buffered data here.
    fn flush(&mut self, _now: &Snapshot) {}

    /// Called several times a second during a run, also a paused one, whether or not the sink is listening.
    fn heartbeat(&mut self, _heartbeat: &Heartbeat) {}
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
            names: HashMap::default(),
            current: None,
            is_outdated: false,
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
    names: SlotNames,
    current: Option<(RunStart, Snapshot)>,
    /// Whether `current` is from before the first reader joined.
    is_outdated: bool,
}

type SlotNames = HashMap<Slot, (u32, CompactString)>;

impl StreamThread {
    fn serve(mut self) {
        loop {
            let is_last = self.queue.is_closed.load(Ordering::Acquire);
            let is_wanted = self.poll_readers();
            for _ in 0..self.queue.len() {
                if let Some(batch) = self.queue.pop() {
                    self.dispatch(batch);
                }
            }
            let now = self.current.as_ref().map(|(_, now)| now);
            let is_running = now.is_some_and(|now| now.state.outcome.is_none());
            if let Some(now) = now.filter(|_| !(is_running && self.is_outdated)) {
                self.sinks.iter_mut().for_each(|sink| sink.flush(now));
            }
            if is_last {
                return;
            } else if is_running {
                self.send_heartbeat();
                thread::park_timeout(if is_wanted { COLLECT_PERIOD } else { READER_POLL_PERIOD });
            } else {
                while self.queue.spare_buffers.pop().is_some() {}
                thread::park();
            }
        }
    }

    fn send_heartbeat(&mut self) {
        if let Some((start, now)) = &self.current
            && self.last_heartbeat.elapsed() >= HEARTBEAT_PERIOD
        {
            let time_ns = self.clock.now().saturating_sub(start.origin).as_nanos() as u64;
            let heartbeat = Heartbeat { run: now.run.id.clone(), time_ns };
            self.sinks.iter_mut().for_each(|sink| sink.heartbeat(&heartbeat));
            self.last_heartbeat = Instant::now();
        }
    }

    fn poll_readers(&mut self) -> bool {
        let is_wanted = self.sinks.iter_mut().map(|sink| usize::from(sink.is_listening())).sum::<usize>() > 0;
        if !self.queue.is_wanted.swap(is_wanted, Ordering::Relaxed) && is_wanted {
            self.is_outdated = true;
            self.queue.needs_full_state.store(true, Ordering::Relaxed);
        }
        if is_wanted
            && self.queue.needs_full_state.load(Ordering::Relaxed)
            && let Some(waker) = self.queue.tick_thread.get()
        {
            waker.wake_by_ref();
        }
        is_wanted
    }

    fn dispatch(&mut self, batch: Batch) {
        let Batch { time, phase, names, full_state, mut events, outcome, .. } = batch;
        let time_ns = time.as_nanos() as u64;
        self.names.extend(names.into_iter().map(|(slot, scope, key)| (slot, (scope.index() as u32, key))));
        if let Some(full_state) = full_state {
            self.restart(
                &full_state,
                TreeState { time_ns, phase: phase.name().into(), ..TreeState::default() },
            );
        }
        let Some((_, now)) = &mut self.current else { return };
        let mut changes: Vec<_> = events.drain(..).map(|event| change(event, &self.names)).collect();
        // Reuses the buffer, unless one very large tick has left it oversized.
        if (1..(4 * changes.len()).max(1 << 16)).contains(&events.capacity()) {
            _ = self.queue.spare_buffers.push(events);
        }
        changes.extend((now.state.phase != phase.name()).then(|| Change::Phase(phase.name().into())));
        changes.extend(outcome.map(|mut outcome| {
            if let Some((_, message)) = &mut outcome.origin {
                *message = clip(message, MAX_REASON_CHARS);
            }
            outcome.reason = clip(&outcome.reason, 4 * MAX_REASON_CHARS);
            Change::End(outcome)
        }));
        if !changes.is_empty() {
            let step = StreamStep { seq: now.state.seq + 1, time_ns, changes };
            now.state.advance(&step);
            self.sinks.iter_mut().for_each(|sink| sink.step(&step, now));
        }
    }

    fn restart(&mut self, full_state: &FullState, mut state: TreeState) {
        let same_run = self.current.take().filter(|(start, _)| *start == full_state.start);
        let (_, now) = self.current.insert(same_run.unwrap_or_else(|| {
            let id = humantime::format_rfc3339_micros(full_state.start.real).to_string();
            (
                full_state.start,
                Snapshot::new(RunInfo::new(
                    id,
                    full_state.start.stamp.as_nanos() as u64,
                    &full_state.outline,
                )),
            )
        }));
        if now.state.lost == 0 && full_state.lost > 0 {
            log::warn!("Events of `{}` are being lost: recording or publishing cannot keep up", now.run.tree);
        }
        (state.seq, state.lost) = (now.state.seq + 1, full_state.lost);
        state.marks = full_state.statuses.iter().map(|status| NodeMark::Idle.then(*status)).collect();
        full_state
            .entries
            .iter()
            .for_each(|(slot, value)| state.write(&entry(*slot, Some(value), &self.names)));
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
            Change::Reason { node: node.index() as u32, text: clip(&text, MAX_REASON_CHARS).into() }
        }
    }
}

fn entry(slot: Slot, value: Option<&Value>, names: &SlotNames) -> EntryWrite {
    let (scope, key) = names[&slot].clone();
    EntryWrite { scope, key, value: value.map_or(Json::Null, summarise) }
}

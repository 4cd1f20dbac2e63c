//! Publishes the stream on topics.
//!
//! One topic is transient-local, and carries snapshots. Another carries the steps between them, and a third heartbeats.
//! Only the last snapshot is latched, so those of the other runs are sent to each new reader, and repeated in turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{Heartbeat, RunInfo, Sink, Snapshot, StreamStep};

/// How often a run's snapshot is repeated, for readers that have missed it or some steps.
const SNAPSHOT_PERIOD: Duration = Duration::from_secs(2);
/// The minimum time between two such repeats, of any runs.
const REPEAT_GAP: Duration = Duration::from_millis(20);
/// Roughly the maximum size of the steps in one message, in bytes.
const MAX_MESSAGE_BYTES: usize = 256 << 10;
/// The maximum number of runs whose steps one flush sends. The others send more steps at once, a little later.
const RUNS_PER_FLUSH: usize = 32;

/// One of the topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamTopic {
    /// Has a [`Snapshot`] in each message, and keeps the last for late readers.
    Snapshot,
    /// Has a run's ID and some of its [`StreamStep`]s in each message.
    Events,
    /// Has a [`Heartbeat`] in each message.
    Heartbeat,
}

impl StreamTopic {
    /// Its name, relative to the node's name.
    pub fn name(self) -> &'static str {
        ["snapshot", "events", "heartbeat"][self as usize]
    }
}

/// The publishers of the topics.
pub trait Publishers: Send {
    /// How many subscriptions the snapshots and the events have together.
    fn readers(&self) -> usize;

    /// Whether the heartbeats have a subscription.
    fn has_heartbeat_reader(&self) -> bool {
        true
    }

    /// Sends one message.
    fn publish(&self, topic: StreamTopic, json: String);
}

/// A message of [`StreamTopic::Events`].
#[derive(Serialize, Deserialize)]
pub(super) struct StepBatch<S> {
    pub run: String,
    pub steps: Vec<S>,
}

/// Publishes the stream while it has readers, and otherwise only how the last run ended.
pub struct Broadcast<P> {
    publishers: P,
    readers: usize,
    /// By their IDs: the runs that are under way, and `last_ended`.
    runs: HashMap<String, PublishedRun>,
    /// The runs that have steps to send, in turn.
    turns: VecDeque<Arc<RunInfo>>,
    /// The run of the highest [rank](RunInfo::rank) that has ended.
    last_ended: Option<Snapshot>,
    /// The run of the last snapshot, unless it has changed since.
    latched: Option<Arc<RunInfo>>,
    last_repeat: Instant,
}

struct PublishedRun {
    info: Arc<RunInfo>,
    waiting: StepBatch<Box<RawValue>>,
    waiting_bytes: usize,
    has_turn: bool,
    /// When its last snapshot was sent, unless a reader has subscribed since.
    snapshot_sent: Option<Instant>,
}

impl PublishedRun {
    fn new(info: &Arc<RunInfo>) -> Self {
        let waiting = StepBatch { run: info.id.clone(), steps: Vec::new() };
        Self { info: info.clone(), waiting, waiting_bytes: 0, has_turn: false, snapshot_sent: None }
    }

    fn send_steps(&mut self, publishers: &impl Publishers) {
        if std::mem::take(&mut self.waiting_bytes) > 0 {
            send(publishers, StreamTopic::Events, &self.waiting);
            self.waiting.steps.clear();
        }
    }
}

fn send(publishers: &impl Publishers, topic: StreamTopic, message: &impl Serialize) {
    if let Ok(json) = serde_json::to_string(message) {
        publishers.publish(topic, json);
    }
}

impl<P: Publishers> Broadcast<P> {
    /// Publishes with `publishers`.
    pub fn new(publishers: P) -> Self {
        let (readers, runs, turns, last_ended, latched) = Default::default();
        Self { publishers, readers, runs, turns, last_ended, latched, last_repeat: Instant::now() }
    }

    fn send_snapshot(&mut self, now: &Snapshot) {
        let Some(run) = self.runs.get_mut(&now.run.id) else { return };
        run.send_steps(&self.publishers);
        send(&self.publishers, StreamTopic::Snapshot, now);
        (run.snapshot_sent, self.latched) = (Some(Instant::now()), Some(now.run.clone()));
    }

    fn is_latched(&self, now: &Snapshot) -> bool {
        self.latched.as_ref().is_some_and(|latched| Arc::ptr_eq(latched, &now.run))
    }

    fn note_change(&mut self, now: &Snapshot) {
        self.latched.take_if(|latched| Arc::ptr_eq(latched, &now.run));
    }

    /// Of `runs`, sends the snapshots that a new reader lacks, and repeats the one that was sent longest ago.
    fn send_due_snapshots<'a>(&mut self, runs: impl Iterator<Item = &'a Snapshot>) {
        let sent = |now: &'a Snapshot| Some((self.runs.get(&now.run.id)?.snapshot_sent, now));
        let (unsent, sent): (Vec<_>, Vec<_>) =
            runs.filter(|now| !self.is_latched(now)).filter_map(sent).partition(|(sent, _)| sent.is_none());
        unsent.into_iter().for_each(|(_, now)| self.send_snapshot(now));
        if let Some((Some(sent), now)) = sent.into_iter().min_by_key(|(sent, _)| *sent)
            && sent.elapsed() >= SNAPSHOT_PERIOD
            && self.last_repeat.elapsed() >= REPEAT_GAP
        {
            self.send_snapshot(now);
            self.last_repeat = Instant::now();
        }
    }
}

impl<P: Publishers> Sink for Broadcast<P> {
    fn is_listening(&mut self) -> bool {
        let before = std::mem::replace(&mut self.readers, self.publishers.readers());
        if self.readers > before {
            self.runs.values_mut().for_each(|run| run.snapshot_sent = None);
        }
        self.readers > 0
    }

    fn snapshot(&mut self, now: &Snapshot) {
        self.runs.entry(now.run.id.clone()).or_insert_with(|| PublishedRun::new(&now.run));
        self.note_change(now);
        if self.readers > 0 {
            self.send_snapshot(now);
        }
    }

    fn step(&mut self, step: &StreamStep, now: &Snapshot) {
        self.note_change(now);
        if self.readers > 0
            && let Some(run) = self.runs.get_mut(&now.run.id)
            && let Ok(json) = to_raw_value(step)
        {
            run.waiting_bytes += json.get().len();
            run.waiting.steps.push(json);
            if run.waiting_bytes >= MAX_MESSAGE_BYTES {
                run.send_steps(&self.publishers);
            } else if !std::mem::replace(&mut run.has_turn, true) {
                self.turns.push_back(now.run.clone());
            }
        }
    }

    fn run_ended(&mut self, last: &Snapshot) {
        let has_outcome = last.state.outcome.is_some();
        if self.readers > 0 && has_outcome {
            self.send_snapshot(last);
        }
        self.turns.retain(|run| !Arc::ptr_eq(run, &last.run));
        let is_kept =
            has_outcome && self.last_ended.as_ref().is_none_or(|kept| kept.run.rank() < last.run.rank());
        let dropped = match is_kept {
            true => self.last_ended.replace(last.clone()).map(|before| before.run),
            false => Some(last.run.clone()),
        };
        if let Some(mut run) = dropped.and_then(|run| self.runs.remove(&run.id)) {
            run.send_steps(&self.publishers);
        }
    }

    fn heartbeat(&mut self, heartbeat: &Heartbeat) {
        send(&self.publishers, StreamTopic::Heartbeat, heartbeat);
    }

    fn wants_heartbeats(&self) -> bool {
        self.publishers.has_heartbeat_reader()
    }

    fn flush(&mut self, runs: &[&Snapshot]) {
        for info in self.turns.drain(..self.turns.len().min(RUNS_PER_FLUSH)) {
            if let Some(run) = self.runs.get_mut(&info.id) {
                run.has_turn = false;
                run.send_steps(&self.publishers);
            }
        }
        let last_ended = self.last_ended.take();
        // An old end must not be taken for news, so it is left out once a later run has taken its place.
        let ended = last_ended
            .as_ref()
            .filter(|ended| self.runs.values().all(|run| run.info.rank() <= ended.run.rank()));
        if self.readers > 0 && !runs.is_empty() {
            self.send_due_snapshots(ended.into_iter().chain(runs.iter().copied()));
        } else if let Some(ended) = ended.filter(|ended| !self.is_latched(ended)) {
            self.send_snapshot(ended);
        }
        self.last_ended = last_ended;
    }
}

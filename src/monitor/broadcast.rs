//! Publishes the stream on topics, and reassembles it for a subscriber.
//!
//! One topic is transient-local, and carries snapshots. Another carries the steps between them, and a third heartbeats.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{Heartbeat, Sink, Snapshot, StreamRecord, StreamStep};

/// How often a snapshot is repeated while steps flow, for readers that have missed some.
const SNAPSHOT_PERIOD: Duration = Duration::from_secs(2);
/// Roughly the maximum size of the steps in one message, in bytes.
const MAX_MESSAGE_BYTES: usize = 256 << 10;
/// The maximum number of changes that a reader keeps while it waits for a snapshot.
const MAX_BACKLOG: usize = 1_000_000;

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

    /// Sends one message.
    fn publish(&self, topic: StreamTopic, json: String);
}

#[derive(Serialize, Deserialize)]
struct StepBatch<S> {
    run: String,
    steps: Vec<S>,
}

/// Publishes the stream while it has readers, and otherwise only how each run ended.
pub struct Broadcast<P> {
    publishers: P,
    readers: usize,
    /// Whether a reader has subscribed since the last snapshot.
    has_new_reader: bool,
    waiting: StepBatch<Box<RawValue>>,
    waiting_bytes: usize,
    /// When the last snapshot was published, and whether there have been steps since.
    snapshot_sent: Instant,
    is_stale: bool,
}

impl<P: Publishers> Broadcast<P> {
    /// Publishes with `publishers`.
    pub fn new(publishers: P) -> Self {
        let (waiting, snapshot_sent) = (StepBatch { run: String::new(), steps: Vec::new() }, Instant::now());
        Self {
            publishers,
            readers: 0,
            has_new_reader: false,
            waiting,
            waiting_bytes: 0,
            snapshot_sent,
            is_stale: false,
        }
    }

    fn send_steps(&mut self) {
        if std::mem::take(&mut self.waiting_bytes) > 0 {
            self.send(StreamTopic::Events, &self.waiting);
            self.waiting.steps.clear();
        }
    }

    fn send_snapshot(&mut self, now: &Snapshot) {
        self.send_steps();
        self.send(StreamTopic::Snapshot, now);
        (self.snapshot_sent, self.is_stale, self.has_new_reader) = (Instant::now(), false, false);
    }

    fn send(&self, topic: StreamTopic, message: &impl Serialize) {
        if let Ok(json) = serde_json::to_string(message) {
            self.publishers.publish(topic, json);
        }
    }
}

impl<P: Publishers> Sink for Broadcast<P> {
    fn is_listening(&mut self) -> bool {
        let before = std::mem::replace(&mut self.readers, self.publishers.readers());
        self.has_new_reader |= self.readers > before;
        self.readers > 0
    }

    fn snapshot(&mut self, now: &Snapshot) {
        self.is_stale = true;
        if self.readers > 0 {
            self.send_snapshot(now);
        }
        self.send_steps();
        self.waiting.run.clone_from(&now.run.id);
    }

    fn step(&mut self, step: &StreamStep, _: &Snapshot) {
        self.is_stale = true;
        if let Some(Ok(json)) = (self.readers > 0).then(|| to_raw_value(step)) {
            self.waiting_bytes += json.get().len();
            self.waiting.steps.push(json);
        }
        if self.waiting_bytes >= MAX_MESSAGE_BYTES {
            self.send_steps();
        }
    }

    fn heartbeat(&mut self, heartbeat: &Heartbeat) {
        self.send(StreamTopic::Heartbeat, heartbeat);
    }

    fn flush(&mut self, now: &Snapshot) {
        self.send_steps();
        let is_due =
            self.readers > 0 && (self.has_new_reader || self.snapshot_sent.elapsed() >= SNAPSHOT_PERIOD);
        if self.is_stale && (is_due || now.state.outcome.is_some()) {
            self.send_snapshot(now);
        }
    }
}

/// Puts the snapshots and the steps in order, in whatever order they arrive.
#[derive(Default)]
pub struct StreamReader {
    /// The last snapshot, with the `seq` of the last record.
    last: Option<Snapshot>,
    backlog: BTreeMap<(String, u64), StreamStep>,
    backlog_changes: usize,
}

impl StreamReader {
    /// Handles one message, and calls `each` with every record that is now next in order, after checking it.
    pub fn receive(
        &mut self,
        topic: StreamTopic,
        json: &str,
        mut each: impl FnMut(StreamRecord),
    ) -> Result<()> {
        match topic {
            StreamTopic::Heartbeat => {}
            StreamTopic::Events => {
                let StepBatch::<StreamStep> { run, steps } = serde_json::from_str(json)?;
                self.backlog_changes += steps.iter().map(|step| step.changes.len()).sum::<usize>();
                self.backlog.extend(steps.into_iter().map(|step| ((run.clone(), step.seq), step)));
            }
            StreamTopic::Snapshot => {
                let next = Snapshot::from_json(json.as_bytes())?;
                let is_known =
                    |last: &Snapshot| last.run.is_same_run(&next.run) && last.state.seq >= next.state.seq;
                if !self.last.as_ref().is_some_and(is_known) {
                    each(StreamRecord::Snapshot(self.last.insert(next).clone()));
                }
            }
        }
        while let Some(last) = &mut self.last
            && let Some(step) = self.backlog.remove(&(last.run.id.clone(), last.state.seq.wrapping_add(1)))
        {
            self.backlog_changes -= step.changes.len();
            step.check(&last.run)?;
            last.state.seq = step.seq;
            each(StreamRecord::Step(step));
        }
        while self.backlog_changes > MAX_BACKLOG {
            let oldest = self.backlog.pop_first().map(|(_, step)| step.changes.len());
            self.backlog_changes -= oldest.unwrap_or(self.backlog_changes);
        }
        Ok(())
    }
}

//! What is known of a running node: its runs, and whether they are still alive.

use std::time::Instant;

use anyhow::Result;
use serde_json::{Value as Json, json};

use super::live_runs::{CONTACT_TIMEOUT, LiveRun, LiveRuns};
use super::{History, seconds};
use crate::monitor::{Heartbeat, StreamReader, StreamTopic};

/// Collects the messages of a node's topics.
pub struct LiveNode {
    runs: LiveRuns,
    reader: StreamReader,
    /// When a heartbeat last named a run whose tree has not arrived.
    unknown_run: Option<Instant>,
    error: Option<String>,
    is_connected: bool,
    sends_heartbeats: bool,
}

impl LiveNode {
    /// Keeps the newest records that fit into roughly `bytes`.
    pub fn new(bytes: usize) -> Self {
        let (reader, unknown_run, error, is_connected, sends_heartbeats) = Default::default();
        Self { runs: LiveRuns::new(bytes), reader, unknown_run, error, is_connected, sends_heartbeats }
    }

    /// Says which topics have a publisher. An older node sends no heartbeats, so its silence means nothing.
    pub fn set_publishers(&mut self, has_snapshots: bool, has_heartbeats: bool) {
        (self.is_connected, self.sends_heartbeats) = (has_snapshots, has_heartbeats);
    }

    /// Handles one message. If it cannot be read, the page says so until the next snapshot.
    pub fn receive(&mut self, topic: StreamTopic, json: &str) {
        match self.try_receive(topic, json, Instant::now()) {
            Ok(()) if topic == StreamTopic::Snapshot => self.error = None,
            Ok(()) => {}
            Err(error) => self.error = Some(format!("A message of the node cannot be read: {error:#}")),
        }
    }

    fn try_receive(&mut self, topic: StreamTopic, json: &str, now: Instant) -> Result<()> {
        if topic == StreamTopic::Heartbeat {
            let heartbeat: Heartbeat = serde_json::from_str(json)?;
            self.unknown_run = (!self.runs.note_heartbeat(&heartbeat, now)).then_some(now);
        }
        let received = self.reader.receive(topic, json, |run, record| self.runs.push(run, record, now));
        self.runs.trim().iter().for_each(|dropped| self.reader.forget(&dropped.id));
        received
    }

    /// Returns the timeline of the run with this key, or else of the one that is followed.
    pub(super) fn show(&mut self, key: Option<usize>) -> Option<&History> {
        self.runs.show(key).map(|run| &run.history)
    }

    /// The node, its runs, and the one that was last [shown](LiveNode::show).
    pub(super) fn status(&self) -> Json {
        let is_judged = self.sends_heartbeats || !self.is_connected;
        let silence =
            |run: &LiveRun| Some(run.heard.elapsed()).filter(|time| is_judged && *time >= CONTACT_TIMEOUT);
        let shown = self.runs.shown().map(|run| {
            json!({
                "key": run.key,
                "is_lost": run.is_lost,
                "silence": silence(run).map(|time| time.as_secs()),
                "seconds": seconds(run.heartbeat_ns),
            })
        });
        let runs = self.runs.iter().rev().map(|run| {
            json!({
                "key": run.key,
                "id": run.info.id,
                "tree": run.info.tree,
                "background": run.info.background,
                "result": run.result.as_deref().or(run.is_lost.then_some("lost")),
            })
        });
        json!({
            "is_connected": self.is_connected,
            "error": self.error,
            "shown": shown,
            "runs": runs.collect::<Vec<_>>(),
            "has_unknown_run": self.unknown_run.is_some_and(|heard| heard.elapsed() < CONTACT_TIMEOUT),
        })
    }
}

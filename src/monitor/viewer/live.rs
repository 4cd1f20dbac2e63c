//! What is known of a running node: its records, and whether its run is still alive.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value as Json, json};

use super::{History, seconds};
use crate::monitor::{Heartbeat, StreamReader, StreamRecord, StreamTopic};

/// After this long without a message, a run is shown as lost. A middleware may take far longer to notice a kill.
const CONTACT_TIMEOUT: Duration = Duration::from_secs(2);

/// Collects the messages of a node's topics.
pub struct LiveNode {
    pub(super) history: History,
    reader: StreamReader,
    /// The ID of the newest run, and when a message last came from it.
    newest: Option<(String, Instant)>,
    heartbeat: Option<(Heartbeat, Instant)>,
    error: Option<String>,
    is_connected: bool,
    sends_heartbeats: bool,
}

impl LiveNode {
    /// Keeps the newest records that fit into roughly `bytes`.
    pub fn new(bytes: usize) -> Self {
        let (reader, newest, heartbeat, error, is_connected, sends_heartbeats) = Default::default();
        Self {
            history: History::new(bytes),
            reader,
            newest,
            heartbeat,
            error,
            is_connected,
            sends_heartbeats,
        }
    }

    /// Says which topics have a publisher. An older node sends no heartbeats, so its silence means nothing.
    pub fn set_publishers(&mut self, has_snapshots: bool, has_heartbeats: bool) {
        (self.is_connected, self.sends_heartbeats) = (has_snapshots, has_heartbeats);
    }

    /// Handles one message. If it cannot be read, the page says so until the next snapshot.
    pub fn receive(&mut self, topic: StreamTopic, json: &str) {
        match self.try_receive(topic, json) {
            Ok(()) if topic == StreamTopic::Snapshot => self.error = None,
            Ok(()) => {}
            Err(error) => self.error = Some(format!("A message of the node cannot be read: {error:#}")),
        }
    }

    fn try_receive(&mut self, topic: StreamTopic, json: &str) -> Result<()> {
        let now = Instant::now();
        if topic == StreamTopic::Heartbeat {
            let (heartbeat, _) = self.heartbeat.insert((serde_json::from_str(json)?, now));
            if let Some((_, heard)) = self.newest.as_mut().filter(|(run, _)| *run == heartbeat.run) {
                *heard = now;
            }
        }
        self.reader.receive(topic, json, |record| {
            match (&record, &mut self.newest) {
                (StreamRecord::Snapshot(next), newest) => *newest = Some((next.run.id.clone(), now)),
                (StreamRecord::Step(_), Some((_, heard))) => *heard = now,
                (StreamRecord::Step(_), None) => {}
            }
            self.history.push(record);
        })
    }

    pub(super) fn status(&self) -> Json {
        let silence = self.newest.as_ref().map(|(_, heard)| heard.elapsed());
        let is_judged = self.sends_heartbeats || !self.is_connected;
        let heartbeat = self.heartbeat.as_ref().map(|(Heartbeat { run, time_ns }, heard)| {
            json!({"run": run, "seconds": seconds(*time_ns), "is_recent": heard.elapsed() < CONTACT_TIMEOUT})
        });
        json!({
            "is_connected": self.is_connected,
            "error": self.error,
            "run": self.newest.as_ref().map(|(run, _)| run),
            "silence": silence.filter(|silence| is_judged && *silence >= CONTACT_TIMEOUT).map(|time| time.as_secs()),
            "heartbeat": heartbeat,
        })
    }
}

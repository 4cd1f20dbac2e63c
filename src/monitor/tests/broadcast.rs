//! From a node's topics to a reader.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::engine::runner::{Observer, RunResult};
use crate::monitor::{Broadcast, NodeMark, Publishers, Snapshot, StreamReader, StreamRecord, StreamTopic};
use parking_lot::Mutex;

use super::fixture::{COUNTER, Fixture, file, log_output, spy, wait_until};

#[derive(Clone, Default)]
struct FakePublishers {
    readers: Arc<AtomicUsize>,
    messages: Arc<Mutex<Vec<(StreamTopic, String)>>>,
}

impl Publishers for FakePublishers {
    fn readers(&self) -> usize {
        self.readers.load(Ordering::Relaxed)
    }

    fn publish(&self, topic: StreamTopic, json: String) {
        if topic != StreamTopic::Heartbeat {
            self.messages.lock().push((topic, json));
        }
    }
}

fn follow(messages: &[(StreamTopic, String)]) -> Vec<StreamRecord> {
    let (mut reader, mut records) = (StreamReader::default(), Vec::new());
    messages
        .iter()
        .for_each(|(topic, json)| reader.receive(*topic, json, |record| records.push(record)).unwrap());
    records
}

#[test]
fn no_events_are_recorded_until_a_reader_joins_and_receives_the_current_state() {
    let publishers = FakePublishers::default();
    let mut fixture = Fixture::start(&file(COUNTER), Broadcast::new(publishers.clone()));
    wait_until(|| {
        fixture.tick();
        fixture.tree.events().is_none().then_some(())
    });
    fixture.tree.blackboard_mut().set("n", 41).unwrap();
    fixture.tick();
    assert!(publishers.messages.lock().is_empty());

    publishers.readers.store(1, Ordering::Relaxed);
    let now = wait_until(|| {
        fixture.producer.woken(&mut fixture.tree);
        let latest = publishers.messages.lock().pop()?;
        Snapshot::from_json(latest.1.as_bytes()).ok().filter(|now| now.state.entries[&0]["n"] == 42)
    });
    assert_eq!((now.state.marks[0], now.state.lost), (NodeMark::Running, 0));
}

#[test]
fn a_reader_receives_the_same_records_whichever_topic_is_ahead() {
    let publishers = FakePublishers { readers: Arc::new(1.into()), ..FakePublishers::default() };
    let (sink, seen) = spy(Broadcast::new(publishers.clone()));
    let mut fixture = Fixture::start(&file(COUNTER), sink);
    fixture.ticks(50);
    fixture.end(RunResult::Halted);
    seen.wait_for_end();

    let (sent, mut messages) = (log_output(seen.records.lock().clone()), publishers.messages.lock().clone());
    assert_eq!(log_output(follow(&messages)), sent);
    messages.sort_by_key(|(topic, _)| *topic == StreamTopic::Snapshot);
    assert_eq!(log_output(follow(&messages)), sent);
    // With every step missed, it still learns how the run ended.
    messages.retain(|(topic, _)| *topic == StreamTopic::Snapshot);
    assert!(log_output(follow(&messages)).contains("HALTED after 0.500 s"));
}

#[test]
fn a_message_that_does_not_fit_the_tree_is_refused() {
    let publishers = FakePublishers::default();
    let mut fixture = Fixture::start(&file(COUNTER), Broadcast::new(publishers.clone()));
    fixture.end(RunResult::Halted);
    let (_, good) = wait_until(|| publishers.messages.lock().pop());
    let (mut reader, now) = (StreamReader::default(), Snapshot::from_json(good.as_bytes()).unwrap());
    let mut receive =
        |topic, json: &str| reader.receive(topic, json, drop).map_err(|error| error.to_string());
    for (from, to, complaint) in [
        (r#""version":1"#, r#""version":2"#, "needs a newer `bt`"),
        (r#""parent":0"#, r#""parent":1"#, "does not describe a tree"),
        (r#""marks":["#, r#""marks":["idle","#, "does not describe a tree"),
    ] {
        assert!(receive(StreamTopic::Snapshot, &good.replace(from, to)).unwrap_err().contains(complaint));
    }
    receive(StreamTopic::Snapshot, &good).unwrap();
    let step = serde_json::json!({"seq": now.state.seq + 1, "time_ns": 0, "changes": [{"running": 2}]});
    let steps = serde_json::json!({"run": now.run.id, "steps": [step]});
    assert!(receive(StreamTopic::Events, &steps.to_string()).unwrap_err().contains("does not have"));
}

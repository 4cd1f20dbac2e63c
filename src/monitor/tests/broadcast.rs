//! From a node's topics to a reader.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::engine::runner::{Observer, RunResult};
use crate::monitor::{Broadcast, NodeMark, Publishers, Snapshot, StreamReader, StreamRecord, StreamTopic};
use parking_lot::Mutex;

use super::rig::{COUNTER, Rig, file, spy, story, wait_until};

#[derive(Clone, Default)]
struct Wire {
    readers: Arc<AtomicUsize>,
    messages: Arc<Mutex<Vec<(StreamTopic, String)>>>,
}

impl Publishers for Wire {
    fn readers(&self) -> usize {
        self.readers.load(Ordering::Relaxed)
    }

    fn publish(&self, topic: StreamTopic, json: String) {
        self.messages.lock().push((topic, json));
    }
}

fn follow(messages: &[(StreamTopic, String)]) -> Vec<StreamRecord> {
    let (mut follower, mut frames) = (StreamReader::default(), Vec::new());
    messages
        .iter()
        .for_each(|(topic, json)| follower.receive(*topic, json, |frame| frames.push(frame)).unwrap());
    frames
}

#[test]
fn the_tree_notes_nothing_until_a_reader_comes_who_then_gets_the_current_state() {
    let wire = Wire::default();
    let mut rig = Rig::start(&file(COUNTER), Broadcast::new(wire.clone()));
    wait_until(|| {
        rig.tick();
        rig.tree.events().is_none().then_some(())
    });
    rig.tree.blackboard_mut().set("n", 41).unwrap();
    rig.tick();
    assert!(wire.messages.lock().is_empty());

    wire.readers.store(1, Ordering::Relaxed);
    let now = wait_until(|| {
        rig.producer.woken(&mut rig.tree);
        let latest = wire.messages.lock().pop()?;
        Snapshot::from_json(latest.1.as_bytes()).ok().filter(|now| now.state.entries[&0]["n"] == 42)
    });
    assert_eq!((now.state.marks[0], now.state.lost), (NodeMark::Running, 0));
}

#[test]
fn a_reader_gets_the_same_frames_whichever_topic_is_ahead() {
    let wire = Wire { readers: Arc::new(1.into()), ..Wire::default() };
    let (sink, seen) = spy(Broadcast::new(wire.clone()));
    let mut rig = Rig::start(&file(COUNTER), sink);
    rig.ticks(50);
    rig.end(RunResult::Halted);
    seen.wait_for_end();

    let (sent, mut messages) = (story(seen.frames.lock().clone()), wire.messages.lock().clone());
    assert_eq!(story(follow(&messages)), sent);
    messages.sort_by_key(|(topic, _)| *topic == StreamTopic::Snapshot);
    assert_eq!(story(follow(&messages)), sent);
    // With every step missed, it still learns how the run ended.
    messages.retain(|(topic, _)| *topic == StreamTopic::Snapshot);
    assert!(story(follow(&messages)).contains("HALTED after 0.500 s"));
}

#[test]
fn a_message_that_does_not_fit_the_tree_is_refused() {
    let wire = Wire::default();
    let mut rig = Rig::start(&file(COUNTER), Broadcast::new(wire.clone()));
    rig.end(RunResult::Halted);
    let (_, good) = wait_until(|| wire.messages.lock().pop());
    let (mut follower, now) = (StreamReader::default(), Snapshot::from_json(good.as_bytes()).unwrap());
    let mut receive =
        |topic, json: &str| follower.receive(topic, json, drop).map_err(|error| error.to_string());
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

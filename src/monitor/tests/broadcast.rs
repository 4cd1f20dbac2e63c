//! From a node's topics to a reader.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::engine::runner::{Observer, RunResult};
use crate::monitor::{
    Broadcast, Heartbeat, NodeMark, Publishers, Snapshot, StreamReader, StreamRecord, StreamTopic,
};
use parking_lot::Mutex;

use super::fixture::{COUNTER, Fixture, counter, file, log_output, spy, wait_until};

#[derive(Clone, Default)]
struct FakePublishers {
    readers: Arc<AtomicUsize>,
    messages: Arc<Mutex<Vec<(StreamTopic, String)>>>,
    heartbeat: Arc<Mutex<Option<String>>>,
}

impl Publishers for FakePublishers {
    fn readers(&self) -> usize {
        self.readers.load(Ordering::Relaxed)
    }

    fn publish(&self, topic: StreamTopic, json: String) {
        match topic {
            StreamTopic::Heartbeat => *self.heartbeat.lock() = Some(json),
            _ => self.messages.lock().push((topic, json)),
        }
    }
}

fn follow(messages: &[(StreamTopic, String)]) -> Vec<StreamRecord> {
    let (mut reader, mut records) = (StreamReader::default(), Vec::new());
    messages
        .iter()
        .for_each(|(topic, json)| reader.receive(*topic, json, |_, record| records.push(record)).unwrap());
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
        |topic, json: &str| reader.receive(topic, json, |_, _| ()).map_err(|error| error.to_string());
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

/// By tree, the state that a reader of `messages` arrives at.
fn states(messages: &[(StreamTopic, String)]) -> BTreeMap<String, Snapshot> {
    let (mut reader, mut states) = (StreamReader::default(), BTreeMap::<_, Snapshot>::new());
    for (topic, json) in messages {
        let received = reader.receive(*topic, json, |run, record| match record {
            StreamRecord::Snapshot(now) => _ = states.insert(run.tree.clone(), now),
            StreamRecord::Step(step) => states.get_mut(&run.tree).unwrap().state.advance(&step),
        });
        received.unwrap();
    }
    states
}

#[test]
fn each_late_reader_receives_every_run_and_then_its_steps() {
    let publishers = FakePublishers::default();
    let mut fixture = Fixture::start(&counter("First"), Broadcast::new(publishers.clone()));
    let mut trees: Vec<_> =
        (0..100).map(|n| fixture.start_beside(&counter(&format!("T{n}")), n > 7)).collect();
    for (tree, ticks) in trees.iter_mut().zip(1..) {
        wait_until(|| {
            fixture.producer.woken(tree);
            tree.events().is_none().then_some(())
        });
        fixture.with(tree, |fixture| fixture.ticks(ticks));
    }
    assert!(publishers.messages.lock().is_empty());
    let counts_are = |states: &BTreeMap<String, Snapshot>, more: usize| {
        (0..100)
            .all(|n| states.get(&format!("T{n}")).is_some_and(|now| now.state.entries[&0]["n"] == n + more))
    };

    publishers.readers.store(1, Ordering::Relaxed);
    let first = wait_until(|| {
        trees.iter_mut().for_each(|tree| fixture.producer.woken(tree));
        fixture.producer.woken(&mut fixture.tree);
        Some(states(&publishers.messages.lock())).filter(|states| states.len() == 101)
    });
    assert!(counts_are(&first, 1));
    trees.iter_mut().for_each(|tree| fixture.with(tree, |fixture| fixture.ticks(3)));
    let later = wait_until(|| {
        // Without the repeated snapshots, so that the steps must lead there.
        let mut messages = publishers.messages.lock().clone();
        messages.retain(|(topic, json)| *topic == StreamTopic::Events || json.contains(r#""seq":2,"#));
        Some(states(&messages)).filter(|states| counts_are(states, 4))
    });

    // A second reader also has the latched snapshot. Nothing ticks.
    let latched = publishers.messages.lock().drain(..).rfind(|(topic, _)| *topic == StreamTopic::Snapshot);
    publishers.messages.lock().insert(0, latched.unwrap());
    publishers.readers.store(2, Ordering::Relaxed);
    wait_until(|| {
        Some(states(&publishers.messages.lock())).filter(|all| all.len() == 101 && counts_are(all, 4))
    });

    let parse = |json: String| serde_json::from_str::<Heartbeat>(&json).unwrap();
    let heartbeat =
        wait_until(|| publishers.heartbeat.lock().take().map(parse).filter(|one| one.others.len() == 100));
    assert_eq!(heartbeat.run, later["T7"].run.id);
}

#[test]
fn a_quiet_run_is_repeated_for_a_reader_that_missed_it_unless_it_is_latched() {
    let publishers = FakePublishers { readers: Arc::new(1.into()), ..FakePublishers::default() };
    let mut fixture = Fixture::start(&counter("First"), Broadcast::new(publishers.clone()));
    let _second = fixture.start_beside(&counter("Second"), false);
    let sent = wait_until(|| Some(publishers.messages.lock().clone()).filter(|sent| sent.len() >= 3));
    let tree = |(_, json): &(_, String)| Snapshot::from_json(json.as_bytes()).unwrap().run.tree.clone();
    assert_eq!(sent[..3].iter().map(tree).collect::<Vec<_>>(), ["First", "Second", "First"]);
}

#[test]
fn with_no_reader_the_end_of_a_mission_stays_latched_while_background_runs_end() {
    let publishers = FakePublishers::default();
    let (sink, seen) = spy(Broadcast::new(publishers.clone()));
    let mut fixture = Fixture::start(&counter("Mission"), sink);
    fixture.end(RunResult::Halted);
    let mut background = fixture.start_beside(&counter("Monitor"), true);
    fixture.with(&mut background, |fixture| fixture.end(RunResult::Halted));
    let _next = fixture.start_beside(&counter("Next"), true);
    seen.wait_for(|now| now.run.tree == "Next");
    let states = states(&publishers.messages.lock());
    assert_eq!(states.keys().collect::<Vec<_>>(), ["Mission"]);
    assert!(states["Mission"].state.outcome.is_some());
}

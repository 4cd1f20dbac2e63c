//! A tree that is observed as the runner would, on a clock that moves only with its ticks.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::engine::run_handle::RunIdentity;
use crate::engine::runner::{Observer, Report, RunResult};
use crate::model::clock::ManualClock;
use crate::monitor::{
    EventProducer, Heartbeat, LogPrinter, Playback, Recorder, Sink, Snapshot, Stream, StreamRecord,
    StreamStep,
};
use crate::{Builder, Library, Registry, Status, Tree};
use parking_lot::Mutex;

pub const PERIOD: Duration = Duration::from_millis(10);
pub const COUNTER: &str = r#"<KeepRunningUntilFailure><Script code="n += 1"/></KeepRunningUntilFailure>"#;
/// A subtree that fails and has a cleanup, which calls a subtree too. A `Sleep` follows.
pub const WITH_CLEANUP: &str = r#"<root BTCPP_format="4" main_tree_to_execute="Main">
    <BehaviorTree ID="Main"><Fallback><SubTree ID="Lift"/><Sleep name="after" msec="1000"/></Fallback></BehaviorTree>
    <BehaviorTree ID="Lift" _cleanup="Lower"><AlwaysFailure/></BehaviorTree>
    <BehaviorTree ID="Lower"><Sequence><Script code="height := 0"/><SubTree ID="Wait"/></Sequence></BehaviorTree>
    <BehaviorTree ID="Wait"><Sleep name="lowering" msec="100"/></BehaviorTree>
  </root>"#;

pub struct Fixture {
    pub tree: Tree,
    pub producer: EventProducer,
    clock: Arc<ManualClock>,
    stream: Stream,
    last_number: u64,
}

pub fn file(body: &str) -> String {
    format!(r#"<root BTCPP_format="4"><BehaviorTree ID="Main">{body}</BehaviorTree></root>"#)
}

/// A [`COUNTER`] with this ID.
pub fn counter(id: &str) -> String {
    file(COUNTER).replace("Main", id)
}

fn build(xml: &str, clock: &Arc<ManualClock>, identity: RunIdentity) -> Tree {
    let (registry, library) = (Registry::new(), Library::from_text("fetch.xml", xml));
    let builder = Builder::new(&registry, &library).clock(clock.clone());
    let mut tree = builder.build(&library.main_tree().unwrap()).unwrap();
    tree.blackboard_mut().set("n", 0).unwrap();
    tree.run().begin(identity);
    tree
}

impl Fixture {
    /// Starts a run of the main tree of `xml`, with `n` set to 0.
    pub fn start(xml: &str, sink: impl Sink + 'static) -> Self {
        Self::start_with(xml, false, sink)
    }

    pub fn start_with(xml: &str, is_background: bool, sink: impl Sink + 'static) -> Self {
        let clock = Arc::new(ManualClock::default());
        let mut tree = build(xml, &clock, RunIdentity { is_background, ..RunIdentity::default() });
        let (stream, mut producer) = Stream::start(clock.clone(), vec![Box::new(sink)]).unwrap();
        producer.run_started(&mut tree);
        Self { tree, producer, clock, stream, last_number: 0 }
    }

    /// Starts one more run. To tick or end it, use [`Fixture::with`].
    pub fn start_beside(&mut self, xml: &str, is_background: bool) -> Tree {
        self.last_number += 1;
        let identity = RunIdentity { number: self.last_number, is_background, ..RunIdentity::default() };
        let mut tree = build(xml, &self.clock, identity);
        self.producer.run_started(&mut tree);
        tree
    }

    /// Does `work` with `tree` in place of its own.
    pub fn with(&mut self, tree: &mut Tree, work: impl FnOnce(&mut Self)) {
        std::mem::swap(&mut self.tree, tree);
        work(self);
        std::mem::swap(&mut self.tree, tree);
    }

    pub fn tick(&mut self) -> Status {
        self.producer.woken(&mut self.tree);
        let status = self.tree.tick().unwrap();
        self.producer.tree_changed(&mut self.tree);
        self.clock.advance(PERIOD);
        status
    }

    pub fn ticks(&mut self, count: usize) {
        (0..count).for_each(|_| assert_eq!(self.tick(), Status::Running));
    }

    pub fn end(&mut self, ending: RunResult) {
        self.tree.halt().unwrap();
        let report =
            Report { tree: "Main".into(), ending, errors: Vec::new(), pending: Default::default(), ticks: 0 };
        self.producer.run_ended(&mut self.tree, &report);
    }

    /// Ticks the tree until it fails.
    pub fn fail(&mut self) {
        while self.tick() == Status::Running {}
        self.end(RunResult::Failure(self.tree.failure().unwrap()));
    }

    pub fn close(self) {
        self.stream.close();
    }
}

/// Passes records on to another sink, and keeps them. It stalls while `gate` is locked.
pub struct Spy<S> {
    pub inner: S,
    pub seen: Arc<Seen>,
}

#[derive(Default)]
pub struct Seen {
    pub gate: Mutex<()>,
    pub records: Mutex<Vec<StreamRecord>>,
    /// The newest run of the last flush, or the run that ended since.
    pub now: Mutex<Option<Snapshot>>,
    pub ended: Mutex<Vec<Snapshot>>,
}

impl Seen {
    pub fn wait_for(&self, holds: impl Fn(&Snapshot) -> bool) -> Snapshot {
        wait_until(|| self.now.lock().clone().filter(&holds))
    }

    pub fn wait_for_ends(&self, count: usize) {
        wait_until(|| (self.ended.lock().len() == count).then_some(()));
    }

    pub fn wait_for_end(&self) -> Snapshot {
        self.wait_for(|now| now.state.outcome.is_some())
    }
}

pub fn spy<S: Sink>(inner: S) -> (Spy<S>, Arc<Seen>) {
    let seen = Arc::<Seen>::default();
    (Spy { inner, seen: seen.clone() }, seen)
}

impl<S: Sink> Sink for Spy<S> {
    fn is_listening(&mut self) -> bool {
        drop(self.seen.gate.lock());
        self.inner.is_listening()
    }

    fn snapshot(&mut self, now: &Snapshot) {
        self.inner.snapshot(now);
        self.seen.records.lock().push(StreamRecord::Snapshot(now.clone()));
    }

    fn step(&mut self, step: &StreamStep, now: &Snapshot) {
        self.inner.step(step, now);
        self.seen.records.lock().push(StreamRecord::Step(step.clone()));
    }

    fn run_ended(&mut self, last: &Snapshot) {
        self.inner.run_ended(last);
        *self.seen.now.lock() = Some(last.clone());
        self.seen.ended.lock().push(last.clone());
    }

    fn flush(&mut self, runs: &[&Snapshot]) {
        self.inner.flush(runs);
        if let Some(&newest) = runs.last() {
            *self.seen.now.lock() = Some(newest.clone());
        }
    }

    fn heartbeat(&mut self, heartbeat: &Heartbeat) {
        self.inner.heartbeat(heartbeat);
    }
}

pub struct NullSink;

impl Sink for NullSink {
    fn snapshot(&mut self, _: &Snapshot) {}

    fn step(&mut self, _: &StreamStep, _: &Snapshot) {}
}

pub fn wait_until<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A folder of at most `limit` bytes with a halted run of [`COUNTER`]. Its first tick and its last are in different
/// chunks.
pub fn counter_recording(limit: u64, ticks: usize) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let (sink, seen) = spy(Recorder::new(folder.path(), limit));
    let mut fixture = Fixture::start(&file(COUNTER), sink);
    fixture.ticks(1);
    wait_until(|| (records(folder.path()).0.len() > 1).then_some(()));
    fixture.ticks(ticks - 1);
    fixture.end(RunResult::Halted);
    seen.wait_for_end();
    folder
}

/// The records in a file or folder, and its problems, one on each line.
pub fn records(path: &Path) -> (Vec<StreamRecord>, String) {
    let mut playback = Playback::open(&[path.into()]);
    let records = playback.by_ref().collect();
    (records, playback.problems().iter().map(|problem| format!("{problem}\n")).collect())
}

/// What `bt log` prints, without its first line, which has the date.
pub fn log_output(records: impl IntoIterator<Item = StreamRecord>) -> String {
    let mut text = Vec::new();
    let mut log_printer = LogPrinter::new(&mut text, true);
    records.into_iter().for_each(|record| log_printer.print(record).unwrap());
    log_printer.finish().unwrap();
    String::from_utf8(text).unwrap().split_once("\n\n").unwrap().1.into()
}

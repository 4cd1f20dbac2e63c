//! A user's own leaves in a durable run, on real threads.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::Result;

use crate::engine::runner::{Report, Request, RestoredLibraries, RestoredRun, Runner};
use crate::engine::threaded::{Job, Outcome, ThreadedAction};
use crate::engine::tree::{Board, Builder, Registry, StatefulAction, Status};
use crate::model::clock::SteadyClock;
use crate::model::saved_state::SavedState;
use crate::model::value::Value;
use crate::model::xml::Library;
use crate::testing::sim::InlineStore;

const WATCHDOG: Duration = Duration::from_secs(60);

/// Tells of each start, and never ends.
struct Grip(Sender<u32>, bool);

impl ThreadedAction for Grip {
    fn run(&self, job: &mut Job) -> Outcome {
        self.0.send(0)?;
        Ok(job.wait_until(None, || None)?)
    }

    fn is_interruptible(&self) -> bool {
        self.1
    }
}

/// Tells of each start with its number, and never ends.
struct Counted(Sender<u32>, u32);

impl StatefulAction for Counted {
    fn start(&mut self, _: &mut Board) -> Result<Status> {
        self.1 += 1;
        self.0.send(self.1)?;
        Ok(Status::Running)
    }

    fn running(&mut self, _: &mut Board) -> Result<Status> {
        Ok(Status::Running)
    }

    fn keep_state(&mut self, state: &mut SavedState) {
        state.keep(&mut self.1);
    }
}

fn registry() -> (Registry, Receiver<u32>) {
    let (mut registry, (sender, starts)) = (Registry::new(), mpsc::channel());
    for (id, is_interruptible) in [("Grip", true), ("Pour", false)] {
        let sender = sender.clone();
        registry.threaded(id, move |_| Ok(Grip(sender.clone(), is_interruptible)));
    }
    registry.stateful("Counted", move |_| Ok(Counted(sender.clone(), 0)));
    registry.action("Open", |ports| {
        let handle = ports.output::<Value>("handle");
        move |board| board.set(&handle, Value::Opaque(Arc::new(()))).map(|()| Status::Success)
    });
    ["Grip", "Pour", "Counted", "Open"].into_iter().for_each(|id| registry.allow_durable(id));
    registry.condition("Undeclared", |_| |_| Ok(true));
    (registry, starts)
}

fn library(node: &str) -> Library {
    let trees = format!(
        r#"<BehaviorTree ID="Main" _durable="true">{node}</BehaviorTree><BehaviorTree ID="Sub"><Undeclared/></BehaviorTree>"#
    );
    Library::from_text(
        "t.xml",
        &format!(r#"<root BTCPP_format="4" main_tree_to_execute="Main">{trees}</root>"#),
    )
}

/// A runner on `store`, with the run that the store has, or else one of `node`.
fn start(registry: &Registry, store: &Arc<InlineStore>, node: &str) -> (Runner, Receiver<String>) {
    let (runner, (sender, reports)) =
        (Runner::new(Arc::new(SteadyClock::default()), Arc::new(()), Vec::new()).unwrap(), mpsc::channel());
    let (caller, library) = (move |report: &Report| _ = sender.send(report.to_string()), library(node));
    runner.set_store(store.clone());
    if let Some((id, checkpoint)) = store.read().unwrap().runs.pop() {
        let run =
            RestoredRun::read((id, &checkpoint), &mut RestoredLibraries::default(), |source, library| {
                source.build(runner.builder(registry, library), library)
            });
        runner.restore(vec![run.unwrap().into_request(caller, true)]);
    } else {
        let tree = runner.builder(registry, &library).build(&library.main_tree().unwrap()).unwrap();
        runner.start(Request::new(tree, "test", caller));
    }
    (runner, reports)
}

#[test]
fn a_restart_starts_again_only_what_a_resume_would() {
    for (node, second_start) in [("<Grip/>", Some(0)), ("<Counted/>", Some(2)), ("<Pour/>", None)] {
        let ((registry, starts), store) = (registry(), Arc::new(InlineStore::new().unwrap()));
        let (runner, reports) = start(&registry, &store, node);
        starts.recv_timeout(WATCHDOG).unwrap();
        runner.shutdown();
        assert!(reports.recv_timeout(WATCHDOG).unwrap().contains("SUSPENDED"));
        let (_runner, reports) = start(&registry, &store, node);
        match second_start {
            Some(number) => assert_eq!(starts.recv_timeout(WATCHDOG), Ok(number)),
            None => assert!(
                reports.recv_timeout(WATCHDOG).unwrap().contains("unknown: ") && starts.try_recv().is_err()
            ),
        }
    }
}

#[test]
fn a_rust_value_ends_the_run_before_its_next_step() {
    let ((registry, starts), store) = (registry(), Arc::new(InlineStore::new().unwrap()));
    let (_runner, reports) = start(&registry, &store, r#"<Sequence><Open handle="{h}"/><Grip/></Sequence>"#);
    let report = reports.recv_timeout(WATCHDOG).unwrap();
    assert!(
        report.contains("ERROR") && report.contains("Rust value") && starts.try_recv().is_err(),
        "{report}"
    );
}

#[test]
fn a_leaf_with_no_saved_state_is_refused_at_load() {
    let library = library("<Sequence><Grip/><Sub/><Sub/></Sequence>");
    let error = Builder::new(&registry().0, &library).build(&library.main_tree().unwrap()).err().unwrap();
    assert!(
        error.errors.len() == 1 && error.to_string().contains("cannot be durable: Undeclared at t.xml"),
        "{error}"
    );
}

//! The halting rules that need no ROS, one by one. Those on goals are tested against real servers.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Wake;
use std::thread;
use std::time::Instant;

use bt_executor::threaded::{SLICE, Workers};
use bt_executor::{Builder, Status, Tree};

use crate::gate::{Command, Gate, Seen, gates};
use crate::rig::{Rig, WATCHDOG, library, ms};

const ON_TICK_THREAD: Seen = Seen::Override { on_worker: false };
const ON_WORKER: Seen = Seen::Override { on_worker: true };

struct Ended(Sender<()>);

impl Wake for Ended {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

struct Fixture {
    rig: Rig,
    workers: Arc<Workers>,
    ended: Receiver<()>,
    a: Gate,
    b: Gate,
}

impl Fixture {
    fn new() -> Self {
        let (mut rig, (sender, ended)) = (Rig::new(), channel());
        let [a, b] = gates(&mut rig.registry, ["a", "b"]);
        let workers = Arc::new(Workers::new(Arc::new(Ended(sender)).into()));
        workers.set_halt_timeout(WATCHDOG);
        Self { rig, workers, ended, a, b }
    }

    fn tree(&self, body: &str) -> Tree {
        let library = library(body, "");
        let builder = Builder::new(&self.rig.registry, &library).clock(self.rig.clock.clone());
        builder.workers(self.workers.clone()).build(&library.main_tree().unwrap()).unwrap()
    }

    /// A tree that has been ticked once, and whose body `a` has started.
    fn started(&self, body: &str) -> Tree {
        let mut tree = self.tree(body);
        assert_eq!(tree.tick().unwrap(), Status::Running);
        self.a.started();
        tree
    }

    /// Ends the body `a`, and waits until its outcome is ready for a tick.
    fn end(&self, command: Command) {
        self.a.command(command);
        self.ended.recv_timeout(WATCHDOG).unwrap();
    }
}

#[test]
fn each_body_has_a_thread_to_itself() {
    let fixture = Fixture::new();
    let mut tree = fixture.started(r#"<Parallel><Gate name="a"/><Gate name="b"/></Parallel>"#);
    fixture.b.started();
    assert_ne!(fixture.a.threads(), fixture.b.threads());
    assert_ne!(fixture.a.threads(), [thread::current().id()]);
    assert_eq!(tree.tick().unwrap(), Status::Running);
    for gate in [&fixture.a, &fixture.b] {
        gate.command(Command::AwaitHalt);
    }
}

#[test]
fn a_leaf_started_and_halted_in_one_tick_never_runs() {
    let fixture = Fixture::new();
    let mut tree = fixture.tree(
        r#"<Sequence><Parallel success_count="1"><Gate name="b"/><AlwaysSuccess/></Parallel>
                                 <Gate name="a"/></Sequence>"#,
    );
    tree.tick().unwrap();
    // Bodies are taken in order, so `b` would have been taken by now.
    fixture.a.started();
    fixture.end(Command::Return(Status::Success));
    assert_eq!(fixture.b.so_far(), [ON_TICK_THREAD]);
}

#[test]
fn a_body_is_released_only_after_the_joins_of_its_tick() {
    let fixture = Fixture::new();
    let mut tree = fixture.started(
        r#"<ReactiveFallback><Gate name="b" _skipIf="!isset(go)"/><Gate name="a"/></ReactiveFallback>"#,
    );
    tree.blackboard_mut().set("go", true).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| tree.tick().unwrap());
        assert_eq!(fixture.a.next(), ON_TICK_THREAD);
        fixture.a.command(Command::Post(1));
        assert_eq!(fixture.a.next(), Seen::Posted);
        assert_eq!(fixture.b.so_far(), []);
        fixture.a.command(Command::Return(Status::Success));
    });
    fixture.b.started();
    fixture.b.command(Command::AwaitHalt);
}

#[test]
fn only_a_call_runs_in_a_catch_on_halt_branch_and_its_reply_is_dropped() {
    let fixture = Fixture::new();
    let catch = r#"<Parallel><Gate name="b"/><Call name="a" out="{reply}"/></Parallel>"#;
    let mut tree =
        fixture.tree(&format!(r#"<TryCatch catch_on_halt="true"><Play seq="R"/>{catch}</TryCatch>"#));
    tree.tick().unwrap();
    tree.halt().unwrap();
    assert_eq!(fixture.a.next(), Seen::Started { input: 0, detached: true });
    assert!(fixture.workers.has_detached());
    fixture.a.command(Command::Post(1));
    fixture.end(Command::Return(Status::Success));
    assert!(!fixture.workers.has_detached());
    tree.tick().unwrap();
    assert_eq!(tree.blackboard().get("reply"), None);
    assert_eq!(fixture.b.so_far(), [ON_TICK_THREAD]);
}

#[test]
fn inputs_are_read_and_outputs_applied_by_a_tick() {
    let fixture = Fixture::new();
    let mut tree =
        fixture.tree(r#"<Parallel><Gate name="a" in="{x}" out="{y}"/><Script code="x := 2"/></Parallel>"#);
    tree.blackboard_mut().set("x", 1).unwrap();
    tree.tick().unwrap();
    assert_eq!(fixture.a.started(), 1);
    for value in [5, 6] {
        fixture.a.command(Command::Post(value));
        assert_eq!(fixture.a.next(), Seen::Posted);
    }
    assert_eq!(tree.blackboard().get("y"), None);
    assert_eq!(tree.tick().unwrap(), Status::Running);
    assert_eq!(tree.blackboard().get("y"), Some(6.into()));
    fixture.end(Command::Return(Status::Success));
    assert_eq!(tree.tick().unwrap(), Status::Success);
}

#[test]
fn an_unset_input_ends_the_run_and_starts_nothing() {
    let fixture = Fixture::new();
    let fault =
        fixture.tree(r#"<Parallel><Gate name="b"/><Gate name="a" in="{x}"/></Parallel>"#).tick().unwrap_err();
    assert_eq!((fault.node().name(), fault.reason.as_str()), ("a", "the entry `x` is not set"));
    assert_eq!(fixture.b.so_far(), [ON_TICK_THREAD]);
}

#[test]
fn what_a_halted_body_posts_or_returns_is_dropped() {
    let fixture = Fixture::new();
    fixture.workers.set_halt_timeout(ms(0));
    let mut tree = fixture.started(r#"<Gate name="a" out="{y}"/>"#);
    tree.halt().unwrap();
    fixture.a.command(Command::Post(1));
    fixture.a.command(Command::Return(Status::Success));
    tick_until_started(&mut tree, &fixture.a);
    assert_eq!(tree.tick().unwrap(), Status::Running);
    assert_eq!(tree.blackboard().get("y"), None);
}

#[test]
fn waits_are_sliced_and_end_at_a_halt() {
    let fixture = Fixture::new();
    let mut tree = fixture.started(r#"<Gate name="a"/>"#);
    fixture.a.command(Command::AwaitHaltSliced);
    assert_eq!([fixture.a.next(), fixture.a.next()], [Seen::Slice(SLICE), Seen::Slice(SLICE)]);
    assert_eq!(SLICE, ms(100));
    tree.halt().unwrap();
    assert!(fixture.a.so_far().contains(&ON_WORKER));
}

#[test]
fn every_leaf_is_signalled_before_any_is_joined() {
    let fixture = Fixture::new();
    let mut tree = fixture.started(r#"<Parallel><Gate name="a"/><Gate name="b"/></Parallel>"#);
    fixture.b.started();
    thread::scope(|scope| {
        scope.spawn(|| tree.halt().unwrap());
        assert_eq!([fixture.a.next(), fixture.b.next()], [ON_TICK_THREAD, ON_TICK_THREAD]);
        for gate in [&fixture.a, &fixture.b] {
            gate.command(Command::Return(Status::Success));
        }
    });
    assert_eq!([fixture.a.so_far(), fixture.b.so_far()], [[ON_WORKER], [ON_WORKER]]);
}

#[test]
fn the_halt_override_runs_after_a_timeout_or_an_error_but_not_a_normal_return() {
    let fixture = Fixture::new();
    for (command, overrides) in
        [(Command::TimeOut, 1), (Command::Fail, 1), (Command::Return(Status::Failure), 0)]
    {
        let mut tree = fixture.started(r#"<Gate name="a"/>"#);
        fixture.end(command);
        assert_eq!(tree.tick().unwrap(), Status::Failure);
        assert_eq!(fixture.a.so_far().iter().filter(|seen| **seen == ON_WORKER).count(), overrides);
    }
}

#[test]
fn an_error_or_a_panic_in_a_halt_does_not_stop_the_other_halts() {
    let mut fixture = Fixture::new();
    fixture.rig.registry.action("Explode", |_| |_| panic!("boom"));
    let first =
        r#"<TryCatch catch_on_halt="true"><Play seq="R" _onHalted="x = nothing"/><Explode/></TryCatch>"#;
    let mut tree = fixture.started(&format!(r#"<Parallel>{first}<Gate name="a"/></Parallel>"#));
    fixture.a.command(Command::AwaitHalt);
    assert!(tree.halt().unwrap_err().reason.starts_with("in `_onHalted`"));
    assert!(fixture.a.so_far().contains(&ON_WORKER));
}

/// Ticks until a new body has started, which a stuck one delays by an unknown number of ticks.
fn tick_until_started(tree: &mut Tree, gate: &Gate) {
    let (before, start) = (gate.threads().len(), Instant::now());
    while gate.threads().len() == before {
        assert_eq!(tree.tick().unwrap(), Status::Running);
        assert!(start.elapsed() < WATCHDOG);
        thread::yield_now();
    }
}

#[test]
fn a_stuck_body_is_reported_and_blocks_a_restart_of_its_leaf_in_any_run() {
    let fixture = Fixture::new();
    fixture.workers.set_halt_timeout(ms(5));
    let body = r#"<Parallel><Gate name="a" in="{x}"/><Gate name="b" _skipIf="x == 1"/></Parallel>"#;
    let [mut first, mut second] = [1, 2].map(|x| {
        let mut tree = fixture.tree(body);
        tree.blackboard_mut().set("x", x).unwrap();
        tree
    });
    first.tick().unwrap();
    fixture.a.started();
    first.halt().unwrap();
    assert!(
        matches!(&fixture.workers.stuck()[..], [label] if label.starts_with("Gate \"a\" at test.xml:1:"))
    );

    (0..3).for_each(|_| assert_eq!(second.tick().unwrap(), Status::Running));
    fixture.b.started();
    assert_eq!(fixture.a.so_far(), [ON_TICK_THREAD]);
    second.blackboard_mut().set("x", 3).unwrap();
    fixture.a.command(Command::Return(Status::Success));
    tick_until_started(&mut second, &fixture.a);
    assert_eq!(
        [fixture.a.next(), fixture.a.next()],
        [ON_WORKER, Seen::Started { input: 3, detached: false }]
    );
    assert_eq!(fixture.workers.stuck(), [""; 0]);
}

#[test]
fn a_panic_or_an_error_is_a_failure_with_its_reason() {
    let fixture = Fixture::new();
    for (command, reason, seen) in [
        (Command::Panic, "panicked: index out of range", vec![Seen::GuardDropped, ON_WORKER]),
        (Command::Fail, "the gripper jammed", vec![ON_WORKER]),
        (Command::Return(Status::Running), "its body returned RUNNING", vec![ON_WORKER]),
    ] {
        let mut tree = fixture.started(r#"<Sequence><Gate name="a"/></Sequence>"#);
        fixture.end(command);
        assert_eq!(tree.tick().unwrap(), Status::Failure);
        let failure = tree.failure().unwrap();
        assert_eq!((failure.node().name(), failure.reason.as_str(), fixture.a.so_far()), ("a", reason, seen));
    }
}

#[test]
fn a_panic_on_the_tick_thread_halts_the_running_bodies() {
    let mut fixture = Fixture::new();
    fixture.rig.registry.action("Explode", |_| |_| panic!("boom"));
    let mut tree = fixture.started(
        r#"<PipelineSequence><Play seq="SR"/><Parallel><Gate name="a"/>
                                    <Delay delay_msec="0"><Explode/></Delay></Parallel></PipelineSequence>"#,
    );
    fixture.a.command(Command::AwaitHalt);
    let fault = tree.tick().unwrap_err();
    assert_eq!((fault.node().name(), fault.reason.as_str()), ("Explode", "panicked: boom"));
    assert!(fixture.a.so_far().contains(&ON_WORKER));
    assert!(tree.statuses().iter().all(|status| *status == Status::Idle));
}

#[test]
fn a_timeout_on_the_fake_clock_halts_a_body() {
    let fixture = Fixture::new();
    let mut tree =
        fixture.started(r#"<Timeout msec="500"><Gate name="a" _onHalted="halted := true"/></Timeout>"#);
    fixture.a.command(Command::AwaitHalt);
    fixture.rig.clock.advance(ms(499));
    assert_eq!(tree.tick().unwrap(), Status::Running);
    fixture.rig.clock.advance(ms(1));
    assert_eq!(tree.tick().unwrap(), Status::Failure);
    assert_eq!(tree.failure().unwrap().reason, "timed out after 500 ms");
    assert_eq!(tree.blackboard().get("halted"), Some(true.into()));
    assert!(fixture.a.so_far().contains(&ON_WORKER));
}

#[test]
fn conditions_work_on_a_threaded_leaf() {
    let fixture = Fixture::new();
    let mut tree = fixture.started(
        r#"<Sequence><Gate name="b" _successIf="true" _onSuccess="n := 1"/>
                                    <Gate name="a" _onFailure="n += 10" _post="n *= 2"/></Sequence>"#,
    );
    fixture.end(Command::Fail);
    assert_eq!(tree.tick().unwrap(), Status::Failure);
    assert_eq!((tree.blackboard().get("n"), fixture.b.so_far()), (Some(22.into()), vec![]));
}

#[test]
fn a_leaf_starts_at_most_once_a_period() {
    let fixture = Fixture::new();
    let mut tree = fixture
        .tree(r#"<RetryUntilSuccessful num_attempts="-1"><Gate name="a" in="{x}"/></RetryUntilSuccessful>"#);
    tree.blackboard_mut().set("x", 1).unwrap();
    tree.tick().unwrap();
    assert_eq!(fixture.a.started(), 1);
    fixture.end(Command::Return(Status::Failure));
    (0..2).for_each(|_| assert_eq!(tree.tick_again().unwrap(), Status::Running));
    tree.blackboard_mut().set("x", 2).unwrap();
    tree.tick().unwrap();
    assert_eq!(fixture.a.started(), 2);
    fixture.a.command(Command::AwaitHalt);
}

#[test]
fn a_pause_restarts_a_body_with_its_inputs_and_lets_a_call_finish() {
    let fixture = Fixture::new();
    let mut tree = fixture.started(
        r#"<Sequence><Script code="x := 1"/><Timeout msec="100"><Parallel>
        <Gate name="a" in="{x}" _onHalted="halted := true"/><Call name="b" out="{y}"/><Script code="x := 2"/>
        </Parallel></Timeout></Sequence>"#,
    );
    fixture.b.started();
    fixture.a.command(Command::AwaitHalt);
    tree.pause().unwrap();
    assert!(fixture.a.so_far().contains(&ON_WORKER));
    fixture.b.command(Command::Post(7));
    fixture.b.command(Command::Return(Status::Success));
    fixture.ended.recv_timeout(WATCHDOG).unwrap();
    fixture.rig.clock.advance(ms(10_000));

    assert_eq!(tree.tick().unwrap(), Status::Running);
    assert_eq!(fixture.a.started(), 1);
    fixture.end(Command::Return(Status::Success));
    assert_eq!(tree.tick().unwrap(), Status::Success);
    assert_eq!([tree.blackboard().get("y"), tree.blackboard().get("halted")], [Some(7.into()), None]);
    assert_eq!(fixture.b.so_far(), [Seen::Posted]);
}

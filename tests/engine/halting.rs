//! The halting rules that need no ROS, one by one. Those on goals are tested against real servers.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Wake;
use std::thread;
use std::time::Instant;

use bt_executor::threaded::{SLICE, Workers};
use bt_executor::{Builder, Status, Tree};

use crate::gate::{Gate, Order, Seen, gates};
use crate::rig::{Rig, WATCHDOG, library, ms};

const ON_TICK_THREAD: Seen = Seen::Override { on_worker: false };
const ON_WORKER: Seen = Seen::Override { on_worker: true };

struct Ended(Sender<()>);

impl Wake for Ended {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

struct Bench {
    rig: Rig,
    workers: Arc<Workers>,
    ended: Receiver<()>,
    a: Gate,
    b: Gate,
}

impl Bench {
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
    fn end(&self, order: Order) {
        self.a.order(order);
        self.ended.recv_timeout(WATCHDOG).unwrap();
    }
}

#[test]
fn rule_1_each_body_has_a_thread_to_itself() {
    let bench = Bench::new();
    let mut tree = bench.started(r#"<Parallel><Gate name="a"/><Gate name="b"/></Parallel>"#);
    bench.b.started();
    assert_ne!(bench.a.threads(), bench.b.threads());
    assert_ne!(bench.a.threads(), [thread::current().id()]);
    assert_eq!(tree.tick().unwrap(), Status::Running);
    [&bench.a, &bench.b].iter().for_each(|gate| gate.order(Order::AwaitHalt));
}

#[test]
fn rule_2_a_leaf_started_and_halted_in_one_tick_never_runs() {
    let bench = Bench::new();
    let mut tree = bench.tree(
        r#"<Sequence><Parallel success_count="1"><Gate name="b"/><AlwaysSuccess/></Parallel>
                                 <Gate name="a"/></Sequence>"#,
    );
    tree.tick().unwrap();
    // Bodies are taken in order, so `b` would have been taken by now.
    bench.a.started();
    bench.end(Order::Return(Status::Success));
    assert_eq!(bench.b.so_far(), [ON_TICK_THREAD]);
}

#[test]
fn rule_2_a_body_is_released_only_after_the_joins_of_its_tick() {
    let bench = Bench::new();
    let mut tree = bench.started(
        r#"<ReactiveFallback><Gate name="b" _skipIf="!isset(go)"/><Gate name="a"/></ReactiveFallback>"#,
    );
    tree.blackboard_mut().set("go", true).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| tree.tick().unwrap());
        assert_eq!(bench.a.next(), ON_TICK_THREAD);
        bench.a.order(Order::Post(1));
        assert_eq!(bench.a.next(), Seen::Posted);
        assert_eq!(bench.b.so_far(), []);
        bench.a.order(Order::Return(Status::Success));
    });
    bench.b.started();
    bench.b.order(Order::AwaitHalt);
}

#[test]
fn rule_2_only_a_call_runs_in_a_catch_on_halt_branch_and_its_reply_is_dropped() {
    let bench = Bench::new();
    let catch = r#"<Parallel><Gate name="b"/><Call name="a" out="{reply}"/></Parallel>"#;
    let mut tree =
        bench.tree(&format!(r#"<TryCatch catch_on_halt="true"><Play seq="R"/>{catch}</TryCatch>"#));
    tree.tick().unwrap();
    tree.halt().unwrap();
    assert_eq!(bench.a.next(), Seen::Started { input: 0, detached: true });
    assert!(bench.workers.has_detached());
    bench.a.order(Order::Post(1));
    bench.end(Order::Return(Status::Success));
    assert!(!bench.workers.has_detached());
    tree.tick().unwrap();
    assert_eq!(tree.blackboard().get("reply"), None);
    assert_eq!(bench.b.so_far(), [ON_TICK_THREAD]);
}

#[test]
fn rule_3_inputs_are_read_and_outputs_applied_by_a_tick() {
    let bench = Bench::new();
    let mut tree =
        bench.tree(r#"<Parallel><Gate name="a" in="{x}" out="{y}"/><Script code="x := 2"/></Parallel>"#);
    tree.blackboard_mut().set("x", 1).unwrap();
    tree.tick().unwrap();
    assert_eq!(bench.a.started(), 1);
    for value in [5, 6] {
        bench.a.order(Order::Post(value));
        assert_eq!(bench.a.next(), Seen::Posted);
    }
    assert_eq!(tree.blackboard().get("y"), None);
    assert_eq!(tree.tick().unwrap(), Status::Running);
    assert_eq!(tree.blackboard().get("y"), Some(6.into()));
    bench.end(Order::Return(Status::Success));
    assert_eq!(tree.tick().unwrap(), Status::Success);
}

#[test]
fn rule_3_an_unset_input_ends_the_run_and_starts_nothing() {
    let bench = Bench::new();
    let fault =
        bench.tree(r#"<Parallel><Gate name="b"/><Gate name="a" in="{x}"/></Parallel>"#).tick().unwrap_err();
    assert_eq!((fault.node().name(), fault.reason.as_str()), ("a", "the entry `x` is not set"));
    assert_eq!(bench.b.so_far(), [ON_TICK_THREAD]);
}

#[test]
fn rule_3_what_a_halted_body_posts_or_returns_is_dropped() {
    let bench = Bench::new();
    bench.workers.set_halt_timeout(ms(0));
    let mut tree = bench.started(r#"<Gate name="a" out="{y}"/>"#);
    tree.halt().unwrap();
    bench.a.order(Order::Post(1));
    bench.a.order(Order::Return(Status::Success));
    tick_until_started(&mut tree, &bench.a);
    assert_eq!(tree.tick().unwrap(), Status::Running);
    assert_eq!(tree.blackboard().get("y"), None);
}

#[test]
fn rule_4_waits_are_sliced_and_end_at_a_halt() {
    let bench = Bench::new();
    let mut tree = bench.started(r#"<Gate name="a"/>"#);
    bench.a.order(Order::AwaitHaltSliced);
    assert_eq!([bench.a.next(), bench.a.next()], [Seen::Slice(SLICE), Seen::Slice(SLICE)]);
    assert_eq!(SLICE, ms(100));
    tree.halt().unwrap();
    assert!(bench.a.so_far().contains(&ON_WORKER));
}

#[test]
fn rule_5_every_leaf_is_signalled_before_any_is_joined() {
    let bench = Bench::new();
    let mut tree = bench.started(r#"<Parallel><Gate name="a"/><Gate name="b"/></Parallel>"#);
    bench.b.started();
    thread::scope(|scope| {
        scope.spawn(|| tree.halt().unwrap());
        assert_eq!([bench.a.next(), bench.b.next()], [ON_TICK_THREAD, ON_TICK_THREAD]);
        [&bench.a, &bench.b].iter().for_each(|gate| gate.order(Order::Return(Status::Success)));
    });
    assert_eq!([bench.a.so_far(), bench.b.so_far()], [[ON_WORKER], [ON_WORKER]]);
}

#[test]
fn rule_5_the_override_follows_a_timeout_or_an_error_but_not_a_plain_end() {
    let bench = Bench::new();
    for (order, overrides) in [(Order::TimeOut, 1), (Order::Fail, 1), (Order::Return(Status::Failure), 0)] {
        let mut tree = bench.started(r#"<Gate name="a"/>"#);
        bench.end(order);
        assert_eq!(tree.tick().unwrap(), Status::Failure);
        assert_eq!(bench.a.so_far().iter().filter(|seen| **seen == ON_WORKER).count(), overrides);
    }
}

#[test]
fn rule_5_an_error_or_a_panic_in_a_halt_does_not_stop_the_walk() {
    let mut bench = Bench::new();
    bench.rig.registry.action("Explode", |_| |_| panic!("boom"));
    let first =
        r#"<TryCatch catch_on_halt="true"><Play seq="R" _onHalted="x = nothing"/><Explode/></TryCatch>"#;
    let mut tree = bench.started(&format!(r#"<Parallel>{first}<Gate name="a"/></Parallel>"#));
    bench.a.order(Order::AwaitHalt);
    assert!(tree.halt().unwrap_err().reason.starts_with("in `_onHalted`"));
    assert!(bench.a.so_far().contains(&ON_WORKER));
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
fn rule_6_a_stuck_body_is_reported_and_holds_back_its_leaf_in_any_run() {
    let bench = Bench::new();
    bench.workers.set_halt_timeout(ms(5));
    let body = r#"<Parallel><Gate name="a" in="{x}"/><Gate name="b" _skipIf="x == 1"/></Parallel>"#;
    let [mut first, mut second] = [1, 2].map(|x| {
        let mut tree = bench.tree(body);
        tree.blackboard_mut().set("x", x).unwrap();
        tree
    });
    first.tick().unwrap();
    bench.a.started();
    first.halt().unwrap();
    assert!(matches!(&bench.workers.stuck()[..], [label] if label.starts_with("Gate \"a\" at test.xml:1:")));

    (0..3).for_each(|_| assert_eq!(second.tick().unwrap(), Status::Running));
    bench.b.started();
    assert_eq!(bench.a.so_far(), [ON_TICK_THREAD]);
    second.blackboard_mut().set("x", 3).unwrap();
    bench.a.order(Order::Return(Status::Success));
    tick_until_started(&mut second, &bench.a);
    assert_eq!([bench.a.next(), bench.a.next()], [ON_WORKER, Seen::Started { input: 3, detached: false }]);
    assert_eq!(bench.workers.stuck(), [""; 0]);
}

#[test]
fn rule_7_a_panic_or_an_error_is_a_failure_with_its_reason() {
    let bench = Bench::new();
    for (order, reason, seen) in [
        (Order::Panic, "panicked: index out of range", vec![Seen::GuardDropped, ON_WORKER]),
        (Order::Fail, "the gripper jammed", vec![ON_WORKER]),
        (Order::Return(Status::Running), "its body returned RUNNING", vec![ON_WORKER]),
    ] {
        let mut tree = bench.started(r#"<Sequence><Gate name="a"/></Sequence>"#);
        bench.end(order);
        assert_eq!(tree.tick().unwrap(), Status::Failure);
        let failure = tree.failure().unwrap();
        assert_eq!((failure.node().name(), failure.reason.as_str(), bench.a.so_far()), ("a", reason, seen));
    }
}

#[test]
fn a_panic_on_the_tick_thread_halts_the_running_bodies() {
    let mut bench = Bench::new();
    bench.rig.registry.action("Explode", |_| |_| panic!("boom"));
    let mut tree = bench.started(
        r#"<PipelineSequence><Play seq="SR"/><Parallel><Gate name="a"/>
                                    <Delay delay_msec="0"><Explode/></Delay></Parallel></PipelineSequence>"#,
    );
    bench.a.order(Order::AwaitHalt);
    let fault = tree.tick().unwrap_err();
    assert_eq!((fault.node().name(), fault.reason.as_str()), ("Explode", "panicked: boom"));
    assert!(bench.a.so_far().contains(&ON_WORKER));
    assert!(tree.statuses().iter().all(|status| *status == Status::Idle));
}

#[test]
fn a_timeout_on_the_fake_clock_halts_a_body() {
    let bench = Bench::new();
    let mut tree =
        bench.started(r#"<Timeout msec="500"><Gate name="a" _onHalted="halted := true"/></Timeout>"#);
    bench.a.order(Order::AwaitHalt);
    bench.rig.clock.advance(ms(499));
    assert_eq!(tree.tick().unwrap(), Status::Running);
    bench.rig.clock.advance(ms(1));
    assert_eq!(tree.tick().unwrap(), Status::Failure);
    assert_eq!(tree.failure().unwrap().reason, "timed out after 500 ms");
    assert_eq!(tree.blackboard().get("halted"), Some(true.into()));
    assert!(bench.a.so_far().contains(&ON_WORKER));
}

#[test]
fn conditions_work_on_a_threaded_leaf() {
    let bench = Bench::new();
    let mut tree = bench.started(
        r#"<Sequence><Gate name="b" _successIf="true" _onSuccess="n := 1"/>
                                    <Gate name="a" _onFailure="n += 10" _post="n *= 2"/></Sequence>"#,
    );
    bench.end(Order::Fail);
    assert_eq!(tree.tick().unwrap(), Status::Failure);
    assert_eq!((tree.blackboard().get("n"), bench.b.so_far()), (Some(22.into()), vec![]));
}

#[test]
fn a_leaf_starts_at_most_once_a_period() {
    let bench = Bench::new();
    let mut tree = bench
        .tree(r#"<RetryUntilSuccessful num_attempts="-1"><Gate name="a" in="{x}"/></RetryUntilSuccessful>"#);
    tree.blackboard_mut().set("x", 1).unwrap();
    tree.tick().unwrap();
    assert_eq!(bench.a.started(), 1);
    bench.end(Order::Return(Status::Failure));
    (0..2).for_each(|_| assert_eq!(tree.tick_again().unwrap(), Status::Running));
    tree.blackboard_mut().set("x", 2).unwrap();
    tree.tick().unwrap();
    assert_eq!(bench.a.started(), 2);
    bench.a.order(Order::AwaitHalt);
}

#[test]
fn a_pause_restarts_a_body_with_its_inputs_and_lets_a_call_finish() {
    let bench = Bench::new();
    let mut tree = bench.started(
        r#"<Sequence><Script code="x := 1"/><Timeout msec="100"><Parallel>
        <Gate name="a" in="{x}" _onHalted="halted := true"/><Call name="b" out="{y}"/><Script code="x := 2"/>
        </Parallel></Timeout></Sequence>"#,
    );
    bench.b.started();
    bench.a.order(Order::AwaitHalt);
    tree.pause().unwrap();
    assert!(bench.a.so_far().contains(&ON_WORKER));
    bench.b.order(Order::Post(7));
    bench.b.order(Order::Return(Status::Success));
    bench.ended.recv_timeout(WATCHDOG).unwrap();
    bench.rig.clock.advance(ms(10_000));

    assert_eq!(tree.tick().unwrap(), Status::Running);
    assert_eq!(bench.a.started(), 1);
    bench.end(Order::Return(Status::Success));
    assert_eq!(tree.tick().unwrap(), Status::Success);
    assert_eq!([tree.blackboard().get("y"), tree.blackboard().get("halted")], [Some(7.into()), None]);
    assert_eq!(bench.b.so_far(), [Seen::Posted]);
}

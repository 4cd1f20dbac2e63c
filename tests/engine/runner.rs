//! Runs on the tick thread, with a fake clock and a world whose goals the test ends.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use bt_executor::runner::{
    BusyPolicy, Observer, OutstandingWork, Pending, Phase, Report, Request, RunId, Runner, Settings, State,
};
use bt_executor::{Library, Status, Tree};
use parking_lot::Mutex;

use crate::gate::{Gate, Order, Seen, gates};
use crate::rig::{Rig, WATCHDOG, ms};

const TREES: &str = r#"<root BTCPP_format="4">
  <BehaviorTree ID="Forever"><Play seq="R"/></BehaviorTree>
  <BehaviorTree ID="Quick"><AlwaysSuccess/></BehaviorTree>
  <BehaviorTree ID="Work"><Gate name="work"/></BehaviorTree>
  <BehaviorTree ID="Slow"><Dawdle/></BehaviorTree>
  <BehaviorTree ID="Until"><KeepRunningUntilFailure><ScriptCondition code="request != 'stop'"/></KeepRunningUntilFailure></BehaviorTree>
  <BehaviorTree ID="Lift" _cleanup="Lower"><Sequence><Script code="height := 3"/><Gate name="work"/></Sequence></BehaviorTree>
  <BehaviorTree ID="Lower"><Gate name="lower" in="{height}"/></BehaviorTree>
</root>"#;

#[derive(Default)]
struct Goals(Mutex<Pending>);

impl OutstandingWork for Goals {
    fn pending(&self) -> Pending {
        self.0.lock().clone()
    }
}

struct Watcher {
    phases: Sender<Phase>,
    walks: Sender<()>,
}

impl Observer for Watcher {
    fn state_changed(&mut self, state: &State) {
        let _ = self.phases.send(state.phase);
    }

    fn tree_changed(&mut self, _: &mut Tree) {
        let _ = self.walks.send(());
    }
}

struct Desk {
    work: Gate,
    lower: Gate,
    runner: Runner,
    rig: Rig,
    library: Library,
    goals: Arc<Goals>,
    phases: Receiver<Phase>,
    walks: Receiver<()>,
}

#[track_caller]
fn next<T>(receiver: &Receiver<T>) -> T {
    receiver.recv_timeout(WATCHDOG).unwrap()
}

type Answer = Result<String, String>;

fn ask(command: impl FnOnce(Box<dyn FnOnce(Answer) + Send>)) -> Receiver<Answer> {
    let (sender, receiver) = channel();
    command(Box::new(move |answer| drop(sender.send(answer))));
    receiver
}

fn patient() -> Settings {
    Settings {
        halt_timeout: WATCHDOG,
        cancel_timeout: WATCHDOG,
        cleanup_timeout: WATCHDOG,
        ..Settings::default()
    }
}

impl Desk {
    fn new() -> Self {
        let mut rig = Rig::new();
        let [work, lower] = gates(&mut rig.registry, ["work", "lower"]);
        rig.registry.action("Dawdle", |_| {
            |_| {
                std::thread::sleep(ms(300));
                Ok(Status::Success)
            }
        });
        let ((phase_sender, phases), (walk_sender, walks), goals) =
            (channel(), channel(), Arc::<Goals>::default());
        let watcher = Watcher { phases: phase_sender, walks: walk_sender };
        let runner = Runner::new(rig.clock.clone(), goals.clone(), vec![Box::new(watcher)]).unwrap();
        runner.configure(patient());
        Self {
            work,
            lower,
            runner,
            rig,
            library: Library::from_text("runs.xml", TREES),
            goals,
            phases,
            walks,
        }
    }

    fn start_with(&self, id: &str, change: impl FnOnce(&mut Request)) -> (RunId, Receiver<Report>) {
        let tree = self
            .runner
            .builder(&self.rig.registry, &self.library)
            .build(&self.library.find(id, None).unwrap());
        let (sender, receiver) = channel();
        let mut request =
            Request::new(tree.unwrap(), "test", move |report: &Report| drop(sender.send(report.clone())));
        change(&mut request);
        (self.runner.start(request), receiver)
    }

    fn start(&self, id: &str) -> Receiver<Report> {
        self.start_with(id, |_| {}).1
    }

    fn halt(&self) -> Receiver<Answer> {
        ask(|reply| self.runner.halt(None, reply))
    }

    /// The tick count once the tick thread has made any tick that is due.
    fn ticks(&self) -> u64 {
        (0..2).for_each(|_| drop(next(&ask(|reply| self.runner.resume(reply)))));
        self.runner.state().ticks
    }

    fn after(&self, time: Duration) -> u64 {
        self.rig.clock.advance(time);
        self.ticks()
    }
}

#[test]
fn ticks_follow_the_clock_and_a_new_period_applies_at_once() {
    let desk = Desk::new();
    desk.runner.configure(Settings { tick_period: ms(1000), ..patient() });
    desk.start("Forever");
    assert_eq!([0, 999, 1, 5000, 20].map(|time| desk.after(ms(time))), [1, 1, 2, 3, 3]);
    desk.runner.configure(Settings { tick_period: ms(10), ..patient() });
    assert_eq!([0, 9, 1].map(|time| desk.after(ms(time))), [4, 4, 5]);
    desk.walks.try_iter().count();
    desk.rig.clock.advance(ms(10));
    next(&desk.walks);
}

#[test]
fn the_end_of_a_threaded_leaf_causes_a_tick() {
    let desk = Desk::new();
    let run = desk.start("Work");
    desk.work.order(Order::Fail);
    assert_eq!(next(&run).to_string(), "Work: FAILURE: Gate \"work\" at runs.xml:4:28: the gripper jammed");
    assert_eq!(desk.phases.try_iter().collect::<Vec<_>>(), [Phase::Running, Phase::Idle]);
    assert_eq!((desk.runner.state().result, desk.runner.state().ticks), ("FAILURE", 2));
}

#[test]
fn a_second_start_is_refused_or_preempts() {
    let desk = Desk::new();
    let first = desk.start("Forever");
    assert_eq!(next(&desk.start("Quick")).to_string(), "Quick: REFUSED: busy: `Forever` is running for test");
    let preempt =
        |request: &mut Request| (request.policy, request.origin) = (BusyPolicy::Preempt, "boss".into());
    let (_, second) = desk.start_with("Quick", preempt);
    assert_eq!(next(&first).to_string(), "Forever: PREEMPTED: preempted by boss");
    assert!(next(&second).is_success());

    desk.start_with("Forever", |request| request.preemptible = false);
    assert!(next(&desk.start_with("Quick", preempt).1).reason().ends_with("cannot be preempted"));
}

#[test]
fn an_update_takes_over_the_run() {
    let desk = Desk::new();
    let update = |value: &str| {
        desk.start_with("Until", |request| {
            request.policy = BusyPolicy::Update("request".into());
            request.tree.blackboard_mut().set("request", value).unwrap();
        })
    };
    let (old_id, first) = update("go");
    desk.ticks();
    let (_, second) = update("stop");
    assert_eq!(next(&first).ending.name(), "PREEMPTED");
    assert_eq!(
        next(&ask(|reply| desk.runner.halt(Some(old_id), reply))),
        Ok("that run is not under way".into())
    );
    desk.rig.clock.advance(ms(10));
    let report = next(&second);
    assert_eq!((report.ending.name(), report.ticks), ("FAILURE", 2));
}

#[test]
fn a_halt_replies_when_the_goals_have_ended_or_names_those_that_have_not() {
    let desk = Desk::new();
    desk.goals.0.lock().ending.push("/drive".into());
    let (run, halt) = (desk.start("Forever"), desk.halt());
    assert_eq!([next(&desk.phases), next(&desk.phases)], [Phase::Running, Phase::Halting]);
    assert!(halt.try_recv().is_err() && run.try_recv().is_err());
    desk.goals.0.lock().ending.clear();
    assert_eq!(next(&halt), Ok("Forever: HALTED".into()));

    desk.goals.0.lock().ending.push("/drive".into());
    desk.runner.configure(Settings { cancel_timeout: ms(1), ..patient() });
    desk.start("Forever");
    assert_eq!(
        next(&desk.halt()),
        Err("Forever: HALTED: unconfirmed goals, which may still be running: /drive".into())
    );
}

#[test]
fn cleanup_runs_on_the_same_blackboard_unless_the_run_succeeded() {
    let desk = Desk::new();
    let run = desk.start("Lift");
    desk.work.order(Order::Return(Status::Success));
    assert!(next(&run).is_success());
    assert_eq!(desk.lower.so_far(), []);

    let run = desk.start("Lift");
    desk.work.order(Order::Return(Status::Failure));
    assert_eq!(desk.lower.started(), 3);
    assert_eq!(desk.runner.state().phase, Phase::CleaningUp);
    let halt = desk.halt();
    desk.lower.order(Order::Fail);
    assert!(next(&run).reason().contains("its cleanup failed: Gate \"lower\""));
    assert!(next(&halt).is_err());
}

#[test]
fn a_shutdown_runs_the_cleanup_within_its_time_and_refuses_more() {
    let desk = Desk::new();
    desk.runner.configure(Settings { cleanup_timeout: ms(200), ..patient() });
    let run = desk.start("Lift");
    desk.work.started();
    [&desk.work, &desk.lower].iter().for_each(|gate| gate.order(Order::AwaitHalt));
    assert!(desk.runner.shutdown());
    assert!(next(&run).reason().starts_with("shutting down; its cleanup failed: timed out after"));
    assert_eq!(next(&desk.start("Quick")).to_string(), "Quick: REFUSED: shutting down");
}

#[test]
fn a_paused_run_is_not_ticked_until_it_resumes() {
    let desk = Desk::new();
    assert_eq!(next(&ask(|reply| desk.runner.pause(reply))), Err("no tree is running".into()));
    desk.start("Forever");
    desk.ticks();
    for _ in 0..2 {
        assert_eq!(next(&ask(|reply| desk.runner.pause(reply))), Ok("paused".into()));
        desk.rig.clock.advance(ms(100));
    }
    assert_eq!((desk.runner.state().phase, desk.runner.state().ticks), (Phase::Paused, 1));
    assert_eq!(desk.ticks(), 2);
}

#[test]
fn an_overrun_names_the_slow_leaf() {
    let desk = Desk::new();
    next(&desk.start("Slow"));
    let health = desk.runner.health();
    assert_eq!(health.overruns, 1);
    assert_eq!(health.last_overrun.unwrap().slowest.unwrap(), "Dawdle at runs.xml:5:28");
}

#[test]
fn beginning_the_cleanup_halts_what_still_runs() {
    let desk = Desk::new();
    let lift = desk.library.find("Lift", None).unwrap();
    let mut tree = desk.runner.builder(&desk.rig.registry, &desk.library).build(&lift).unwrap();
    desk.work.order(Order::AwaitHalt);
    tree.tick().unwrap();
    desk.work.started();
    assert!(tree.begin_cleanup());
    assert!(desk.work.so_far().contains(&Seen::Override { on_worker: false }));
}

#[test]
fn the_longest_durations_are_no_limit() {
    let (desk, endless) = (Desk::new(), Duration::MAX);
    desk.runner.configure(Settings {
        tick_period: endless,
        tick_on_event: true,
        halt_timeout: endless,
        cancel_timeout: endless,
        cleanup_timeout: endless,
    });
    desk.start("Lift");
    desk.work.order(Order::AwaitHalt);
    desk.lower.order(Order::Return(Status::Success));
    desk.work.started();
    assert!(next(&desk.halt()).is_ok());
}

#[test]
fn a_panic_in_a_caller_leaves_no_later_command_waiting() {
    let desk = Desk::new();
    desk.start_with("Quick", |request| request.caller = Box::new(|_: &Report| panic!("boom")));
    assert_eq!([next(&desk.phases), next(&desk.phases)], [Phase::Running, Phase::Idle]);
    assert_eq!(next(&desk.halt()), Err("shutting down".into()));
    assert_eq!(next(&desk.start("Quick")).ending.name(), "REFUSED");
}

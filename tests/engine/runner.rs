//! Runs on the tick thread, with a fake clock and mock goals that the test ends.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use bt_executor::runner::{
    BusyPolicy, Observer, OutstandingWork, Pending, Phase, Report, Request, RunId, RunSet, Runner, Settings,
    State,
};
use bt_executor::{Library, Status, Tree};
use parking_lot::Mutex;

use crate::gate::{Command, Gate, Seen, gates};
use crate::rig::{Rig, WATCHDOG, ms};

const TREES: &str = r#"<root BTCPP_format="4">
  <BehaviorTree ID="Forever"><Play seq="R"/></BehaviorTree>
  <BehaviorTree ID="Quick"><AlwaysSuccess/></BehaviorTree>
  <BehaviorTree ID="Work"><Gate name="work"/></BehaviorTree>
  <BehaviorTree ID="Slow"><SlowAction/></BehaviorTree>
  <BehaviorTree ID="Until"><KeepRunningUntilFailure><ScriptCondition code="request != 'stop'"/></KeepRunningUntilFailure></BehaviorTree>
  <BehaviorTree ID="Lift" _cleanup="Lower"><Sequence><Script code="height := 3"/><Gate name="work"/></Sequence></BehaviorTree>
  <BehaviorTree ID="Lower"><Gate name="lower" in="{height}"/></BehaviorTree>
</root>"#;

#[derive(Default)]
struct Goals(Mutex<Pending>);

impl OutstandingWork for Goals {
    fn pending(&self, _: &RunSet) -> Pending {
        self.0.lock().clone()
    }
}

struct Watcher {
    phases: Sender<Phase>,
    tree_changes: Sender<()>,
}

impl Observer for Watcher {
    fn state_changed(&mut self, state: &State) {
        let _ = self.phases.send(state.phase);
    }

    fn tree_changed(&mut self, _: &mut Tree) {
        let _ = self.tree_changes.send(());
    }
}

struct Fixture {
    work: Gate,
    lower: Gate,
    runner: Runner,
    rig: Rig,
    library: Library,
    goals: Arc<Goals>,
    phases: Receiver<Phase>,
    tree_changes: Receiver<()>,
}

#[track_caller]
fn next<T>(receiver: &Receiver<T>) -> T {
    receiver.recv_timeout(WATCHDOG).unwrap()
}

type ReplyResult = Result<String, String>;

fn send_command(command: impl FnOnce(Box<dyn FnOnce(ReplyResult) + Send>)) -> Receiver<ReplyResult> {
    let (sender, receiver) = channel();
    command(Box::new(move |result| drop(sender.send(result))));
    receiver
}

fn long_timeouts() -> Settings {
    Settings {
        halt_timeout: WATCHDOG,
        cancel_timeout: WATCHDOG,
        cleanup_timeout: WATCHDOG,
        ..Settings::default()
    }
}

impl Fixture {
    fn new() -> Self {
        let mut rig = Rig::new();
        let [work, lower] = gates(&mut rig.registry, ["work", "lower"]);
        rig.registry.action("SlowAction", |_| {
            |_| {
                std::thread::sleep(ms(300));
                Ok(Status::Success)
            }
        });
        let ((phase_sender, phases), (change_sender, tree_changes), goals) =
            (channel(), channel(), Arc::<Goals>::default());
        let watcher = Watcher { phases: phase_sender, tree_changes: change_sender };
        let runner = Runner::new(rig.clock.clone(), goals.clone(), vec![Box::new(watcher)]).unwrap();
        runner.configure(long_timeouts());
        Self {
            work,
            lower,
            runner,
            rig,
            library: Library::from_text("runs.xml", TREES),
            goals,
            phases,
            tree_changes,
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

    fn halt(&self) -> Receiver<ReplyResult> {
        send_command(|reply| self.runner.halt(None, reply))
    }

    /// The tick count once the tick thread has run any tick that is due.
    fn ticks(&self) -> u64 {
        (0..2).for_each(|_| drop(next(&send_command(|reply| self.runner.resume(reply)))));
        self.runner.state().ticks
    }

    fn after(&self, time: Duration) -> u64 {
        self.rig.clock.advance(time);
        self.ticks()
    }
}

#[test]
fn ticks_follow_the_clock_and_a_new_period_applies_at_once() {
    let fixture = Fixture::new();
    fixture.runner.configure(Settings { tick_period: ms(1000), ..long_timeouts() });
    fixture.start("Forever");
    assert_eq!([0, 999, 1, 5000, 20].map(|time| fixture.after(ms(time))), [1, 1, 2, 3, 3]);
    fixture.runner.configure(Settings { tick_period: ms(10), ..long_timeouts() });
    assert_eq!([0, 9, 1].map(|time| fixture.after(ms(time))), [4, 4, 5]);
    fixture.tree_changes.try_iter().count();
    fixture.rig.clock.advance(ms(10));
    next(&fixture.tree_changes);
}

#[test]
fn the_end_of_a_threaded_leaf_causes_a_tick() {
    let fixture = Fixture::new();
    let run = fixture.start("Work");
    fixture.work.command(Command::Fail);
    assert_eq!(next(&run).to_string(), "Work: FAILURE: Gate \"work\" at runs.xml:4:28: the gripper jammed");
    assert_eq!(fixture.phases.try_iter().collect::<Vec<_>>(), [Phase::Running, Phase::Idle]);
    assert_eq!((fixture.runner.state().result, fixture.runner.state().ticks), ("FAILURE", 2));
}

#[test]
fn a_second_start_is_refused_or_preempts() {
    let fixture = Fixture::new();
    let first = fixture.start("Forever");
    assert_eq!(
        next(&fixture.start("Quick")).to_string(),
        "Quick: REFUSED: busy: `Forever` is running for test"
    );
    let preempt =
        |request: &mut Request| (request.policy, request.origin) = (BusyPolicy::Preempt, "boss".into());
    let (_, second) = fixture.start_with("Quick", preempt);
    assert_eq!(next(&first).to_string(), "Forever: PREEMPTED: preempted by boss");
    assert!(next(&second).is_success());

    fixture.start_with("Forever", |request| request.preemptible = false);
    assert!(next(&fixture.start_with("Quick", preempt).1).reason().ends_with("cannot be preempted"));
}

#[test]
fn an_update_takes_over_the_run() {
    let fixture = Fixture::new();
    let update = |value: &str| {
        fixture.start_with("Until", |request| {
            request.policy = BusyPolicy::Update("request".into());
            request.tree.blackboard_mut().set("request", value).unwrap();
        })
    };
    let (old_id, first) = update("go");
    fixture.ticks();
    let (_, second) = update("stop");
    assert_eq!(next(&first).ending.name(), "PREEMPTED");
    assert_eq!(
        next(&send_command(|reply| fixture.runner.halt(Some(old_id), reply))),
        Ok("that run is not under way".into())
    );
    fixture.rig.clock.advance(ms(10));
    let report = next(&second);
    assert_eq!((report.ending.name(), report.ticks), ("FAILURE", 2));
}

#[test]
fn a_halt_replies_when_the_goals_have_ended_or_names_those_that_have_not() {
    let fixture = Fixture::new();
    fixture.goals.0.lock().ending.push("/drive".into());
    let (run, halt) = (fixture.start("Forever"), fixture.halt());
    assert_eq!([next(&fixture.phases), next(&fixture.phases)], [Phase::Running, Phase::Halting]);
    assert!(halt.try_recv().is_err() && run.try_recv().is_err());
    fixture.goals.0.lock().ending.clear();
    assert_eq!(next(&halt), Ok("Forever: HALTED".into()));

    fixture.goals.0.lock().ending.push("/drive".into());
    fixture.runner.configure(Settings { cancel_timeout: ms(1), ..long_timeouts() });
    fixture.start("Forever");
    assert_eq!(
        next(&fixture.halt()),
        Err("Forever: HALTED: unconfirmed goals, which may still be running: /drive".into())
    );
}

#[test]
fn cleanup_runs_on_the_same_blackboard_unless_the_run_succeeded() {
    let fixture = Fixture::new();
    let run = fixture.start("Lift");
    fixture.work.command(Command::Return(Status::Success));
    assert!(next(&run).is_success());
    assert_eq!(fixture.lower.so_far(), []);

    let run = fixture.start("Lift");
    fixture.work.command(Command::Return(Status::Failure));
    assert_eq!(fixture.lower.started(), 3);
    assert_eq!(fixture.runner.state().phase, Phase::CleaningUp);
    let halt = fixture.halt();
    fixture.lower.command(Command::Fail);
    assert!(next(&run).reason().contains("its cleanup failed: Gate \"lower\""));
    assert!(next(&halt).is_err());
}

#[test]
fn a_shutdown_runs_the_cleanup_within_its_time_and_refuses_more() {
    let fixture = Fixture::new();
    fixture.runner.configure(Settings { cleanup_timeout: ms(200), ..long_timeouts() });
    let run = fixture.start("Lift");
    fixture.work.started();
    for gate in [&fixture.work, &fixture.lower] {
        gate.command(Command::AwaitHalt);
    }
    assert!(fixture.runner.shutdown());
    assert!(next(&run).reason().starts_with("shutting down; its cleanup failed: timed out after"));
    assert_eq!(next(&fixture.start("Quick")).to_string(), "Quick: REFUSED: shutting down");
}

#[test]
fn a_paused_run_is_not_ticked_until_it_resumes() {
    let fixture = Fixture::new();
    assert_eq!(next(&send_command(|reply| fixture.runner.pause(reply))), Err("no tree is running".into()));
    fixture.start("Forever");
    fixture.ticks();
    for _ in 0..2 {
        assert_eq!(next(&send_command(|reply| fixture.runner.pause(reply))), Ok("paused".into()));
        fixture.rig.clock.advance(ms(100));
    }
    assert_eq!((fixture.runner.state().phase, fixture.runner.state().ticks), (Phase::Paused, 1));
    assert_eq!(fixture.ticks(), 2);
}

#[test]
fn an_overrun_names_the_slow_leaf() {
    let fixture = Fixture::new();
    next(&fixture.start("Slow"));
    let health = fixture.runner.health();
    assert_eq!(health.overruns, 1);
    assert_eq!(health.last_overrun.unwrap().slowest.unwrap(), "SlowAction at runs.xml:5:28");
}

#[test]
fn beginning_the_cleanup_halts_what_still_runs() {
    let fixture = Fixture::new();
    let lift = fixture.library.find("Lift", None).unwrap();
    let mut tree = fixture.runner.builder(&fixture.rig.registry, &fixture.library).build(&lift).unwrap();
    fixture.work.command(Command::AwaitHalt);
    tree.tick().unwrap();
    fixture.work.started();
    assert!(tree.begin_cleanup());
    assert!(fixture.work.so_far().contains(&Seen::Override { on_worker: false }));
}

#[test]
fn the_longest_durations_are_no_limit() {
    let (fixture, endless) = (Fixture::new(), Duration::MAX);
    fixture.runner.configure(Settings {
        tick_period: endless,
        tick_on_event: true,
        halt_timeout: endless,
        cancel_timeout: endless,
        cleanup_timeout: endless,
        max_queued: usize::MAX,
    });
    fixture.start("Lift");
    fixture.work.command(Command::AwaitHalt);
    fixture.lower.command(Command::Return(Status::Success));
    fixture.work.started();
    assert!(next(&fixture.halt()).is_ok());
}

#[test]
fn a_panic_in_a_caller_leaves_no_later_command_waiting() {
    let fixture = Fixture::new();
    fixture.start_with("Quick", |request| request.caller = Box::new(|_: &Report| panic!("boom")));
    assert_eq!([next(&fixture.phases), next(&fixture.phases)], [Phase::Running, Phase::Idle]);
    assert_eq!(next(&fixture.halt()), Err("shutting down".into()));
    assert_eq!(next(&fixture.start("Quick")).ending.name(), "REFUSED");
}

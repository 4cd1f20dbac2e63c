//! Goals: how soon a guard cancels one, how they disturb the timer, and 500 at once.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Weak};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bt_executor::benchmarks::{
    ActionRequest, ActionServer, ActionType, GoalId, GoalStatus, MessageType, Publisher, Qos,
    RawActionClient, ServerRequest, WaitSet,
};
use bt_executor::value::Record;

use crate::fixture::{Fixture, TIMEOUT, TRIGGER, take, wait_until};
use crate::{millis, rounds, row, rows};

pub const ACTION: &str = "test_msgs/action/Fibonacci";
const GOALS: usize = 500;
const PERIOD: Duration = Duration::from_millis(1);

pub fn send_goals(action: &str, count: usize) -> String {
    format!(r#"<SendGoal action_name="{action}" type="{ACTION}"/>"#).repeat(count)
}

/// An action server whose goals go on until they are cancelled.
pub struct GoalServer {
    _server: Arc<ActionServer>,
    pub goals: Receiver<Instant>,
    pub cancels: Receiver<Instant>,
}

impl GoalServer {
    pub fn start(fixture: &Fixture, name: &str) -> Result<Self> {
        Self::start_with(fixture, name, false)
    }

    /// With `is_instant`, each goal succeeds at once.
    pub fn start_with(fixture: &Fixture, name: &str, is_instant: bool) -> Result<Self> {
        let ty = ActionType::load(ACTION)?;
        let (server, mut waits) =
            (Arc::new(ActionServer::new(&fixture.node, name, &ty)?), WaitSet::new(&fixture.node)?);
        let (weak, (goal, goals), (cancel, cancels)) =
            (Arc::downgrade(&server), mpsc::channel(), mpsc::channel());
        thread::spawn(move || -> Result<()> {
            while let Some(server) = Weak::upgrade(&weak) {
                waits.wait(&server.sources(), Some(Duration::from_millis(500)))?;
                let arrived = Instant::now();
                for event in server.take(1)? {
                    match event {
                        ServerRequest::Goal(request, _) => {
                            server.accept(&request, Duration::ZERO, drop)?;
                            server.confirm(request.id, true);
                            if is_instant {
                                server.finish(request.id, GoalStatus::Succeeded, &ty.result.defaults())?;
                            }
                            goal.send(arrived)?;
                        }
                        ServerRequest::Cancel(id) => {
                            server.finish(id, GoalStatus::Canceled, &ty.result.defaults())?;
                            cancel.send(arrived)?;
                        }
                    }
                }
            }
            Ok(())
        });
        Ok(Self { _server: server, goals, cancels })
    }
}

/// Waits for `count` requests, and returns when the last one arrived.
pub fn arrival(requests: &Receiver<Instant>, count: usize) -> Result<Instant> {
    let times = rounds(count, |_| {
        requests.recv_timeout(TIMEOUT).context("the action server received too few requests")
    })?;
    Ok(times[count - 1])
}

pub fn guard(fixture: &Fixture) -> Result<()> {
    let (goal_server, flag) =
        (GoalServer::start(fixture, "/drive")?, MessageType::load("std_msgs/msg/Bool")?);
    let publisher = Publisher::new(&fixture.node, "/clear", &flag, Qos::reliable(10))?;
    let say = |clear: bool| publisher.publish(&Record::map([("data", clear.into())]).into());
    let guarded = format!(
        r#"<ReadTopic topic_name="clear" type="std_msgs/msg/Bool" message="{{clear}}" max_age_ms="0" qos="reliable"/>
           <ScriptCondition code="clear.data"/>{}"#,
        send_goals("drive", 1)
    );
    let again = format!("<ForceSuccess><ReactiveSequence>{guarded}</ReactiveSequence></ForceSuccess>");
    fixture.tree("Main", &format!("<KeepRunningUntilFailure>{again}</KeepRunningUntilFailure>"))?;
    let _echo = fixture.role(&["echo"], "echo", &[])?;
    let mut echo = fixture.caller("/echo", TRIGGER)?;
    let _node = fixture.executor("guard", &["tick_period_ms:=1", "autostart:=true"])?;
    wait_until("the guard's subscription", || publisher.matched() > 0)?;
    sleep(Duration::from_millis(500));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut rest = || sleep(Duration::from_micros(rng.u64(10_000..20_000)));
    let pairs = rounds(101, |_| {
        say(true)?;
        arrival(&goal_server.goals, 1)?;
        rest();
        let floor = millis(|| echo.trigger())?;
        rest();
        let said = Instant::now();
        say(false)?;
        Ok([(arrival(&goal_server.cancels, 1)? - said).as_secs_f64() * 1e3, floor])
    })?;
    row(
        "A guard is published, until the server has the cancel; 1 ms period",
        "ms",
        "A bare round trip, after a rest",
        pairs,
    );
    Ok(())
}

/// How late ticks come that are due at whole periods. As in the node's timer, missed ones are dropped.
#[derive(Default)]
pub struct Lateness {
    due: Option<Instant>,
    micros: Vec<f64>,
}

impl Lateness {
    /// Records a tick. After 2,000 it returns the 99th percentile, in µs after the most punctual tick,
    /// because a leaf cannot know when the first deadline was.
    pub fn tick(&mut self) -> Option<f64> {
        let now = Instant::now();
        let mut due = self.due.unwrap_or(now);
        self.micros.push(((now - due).as_secs_f64() - (due - now).as_secs_f64()) * 1e6);
        while due < now + PERIOD / 2 {
            due += PERIOD;
        }
        self.due = Some(due);
        let micros = self.micros.get_mut(1..=2000)?;
        micros.sort_by(f64::total_cmp);
        // A tick that came half a period early was counted against the wrong deadline.
        let punctual = micros.iter().find(|late| **late > -PERIOD.as_secs_f64() * 0.5e6)?;
        Some(micros[1980] - punctual)
    }

    fn of_bare_sleep() -> f64 {
        let mut lateness = Self::default();
        loop {
            if let Some(p99) = lateness.tick() {
                return p99;
            }
            if let Some(due) = lateness.due {
                sleep(due - Instant::now());
            }
        }
    }
}

pub fn lateness(fixture: &Fixture) -> Result<()> {
    let goal_server = GoalServer::start(fixture, "/drive")?;
    let timed = r#"<Sequence><Sleep msec="200"/><Lateness/></Sequence>"#;
    fixture.tree(
        "Main",
        &format!(r#"<Parallel success_count="1">{timed}{}</Parallel>"#, send_goals("drive", 32)),
    )?;
    let mut node = fixture.role(&["timed"], "timed", &["tick_period_ms:=1"])?;
    let mut run = fixture.caller("/timed/run", TRIGGER)?;
    let pairs = rounds(7, |_| {
        run.trigger()?;
        arrival(&goal_server.cancels, 32)?;
        Ok([node.figure()?, Lateness::of_bare_sleep()])
    })?;
    row("Tick lateness, p99, at a 1 ms period with 32 goals active", "µs", "A bare sleep", pairs);
    Ok(())
}

pub fn many(fixture: &Fixture) -> Result<()> {
    // A server lists ended goals in its status, so each sample has a new one.
    let samples = rounds(5, |round| {
        let [name, other] = ["ours", "bare"].map(|who| format!("/{who}{round}"));
        let (goal_server, _other) = (GoalServer::start(fixture, &name)?, GoalServer::start(fixture, &other)?);
        fixture.tree("Main", &format!("<Parallel>{}</Parallel>", send_goals(&name, GOALS)))?;
        let _node = fixture.executor(&name[1..], &["cancel_timeout_ms:=30000"])?;
        let [start, halt] = ["start", "halt"].map(|verb| fixture.caller(&format!("{name}/{verb}"), TRIGGER));
        let (mut start, mut halt, mut bare) = (start?, halt?, fixture.role(&["goals", &other], "bare", &[])?);
        let (sent, cancelled) = (bare.figure()?, bare.figure()?);
        let started = millis(|| start.trigger().and_then(|()| arrival(&goal_server.goals, GOALS)).map(drop))?;
        let halted = millis(|| halt.trigger())?;
        arrival(&goal_server.cancels, GOALS)?;
        Ok([[started, sent], [halted, cancelled]])
    })?;
    let works = ["500 goals in a Parallel, until all are accepted", "Their halt, until all have ended"];
    rows(works.map(|work| (work, "ms")), "A bare client, 8 requests at a time", &samples);
    Ok(())
}

/// Prints the milliseconds to have goals accepted, and then those to have them cancelled and ended.
pub fn bare_goals(name: &str) -> Result<()> {
    let mut client = GoalClient::new(&Fixture::new()?, name)?;
    let ids: Vec<_> = (0..GOALS).map(|_| GoalId::random()).collect();
    // The server is given time to discover the client, as it has had for the node.
    sleep(Duration::from_secs(1));
    println!("{}", millis(|| ids.chunks(8).try_for_each(|some| client.start(some)))?);
    let cancel = |some: &[GoalId]| {
        some.iter().try_for_each(|id| client.client.send(*id, ActionRequest::Cancel).map(drop))?;
        some.iter().try_for_each(|_| client.end(GoalStatus::Canceled))
    };
    println!("{}", millis(|| ids.chunks(8).try_for_each(cancel))?);
    Ok(())
}

/// A bare action client.
pub struct GoalClient {
    client: RawActionClient,
    ty: ActionType,
    waits: WaitSet,
}

impl GoalClient {
    pub fn new(fixture: &Fixture, name: &str) -> Result<Self> {
        let ty = ActionType::load(ACTION)?;
        let client = RawActionClient::new(&fixture.node, name, &ty)?;
        wait_until(name, || client.is_ready())?;
        Ok(Self { client, ty, waits: WaitSet::new(&fixture.node)? })
    }

    /// Sends goals, waits until they are accepted, and requests their results.
    pub fn start(&mut self, ids: &[GoalId]) -> Result<()> {
        let Self { client, ty, waits } = self;
        for id in ids {
            client.send(*id, ActionRequest::Goal(ty.goal.defaults()))?;
        }
        for id in ids {
            ensure!(
                take(waits, &client.sources()[..4], || client.take_goal_response())?.1,
                "a goal was rejected"
            );
            client.send(*id, ActionRequest::Result)?;
        }
        Ok(())
    }

    /// Waits for one result.
    pub fn end(&mut self, expected: GoalStatus) -> Result<()> {
        let Self { client, waits, .. } = self;
        let (_, status, _) =
            take(waits, &client.sources()[..4], || client.take_cancel_response().and(client.take_result()))?;
        ensure!(status == expected, "a goal ended as {status:?}");
        Ok(())
    }
}

//! A simulated node with one endpoint, whose policy is `update`.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use super::servers::{PlanGoal, Servers, json};
use crate::comms::transport::GoalStatus;
use crate::comms::type_name::InterfaceTypes;
use crate::engine::runner::{BusyPolicy, Observer, Report, Request, RunId, Runner};
use crate::engine::tree::{Registry, Tree};
use crate::model::clock::{Clock, ManualClock};
use crate::model::value::Type;
use crate::model::xml::Library;
use crate::testing::sim::{SimTransport, Simulation};

/// No run here takes this much simulated time.
const WATCHDOG: Duration = Duration::from_secs(60);

pub struct UpdateFixture {
    pub servers: Servers,
    /// For each run that has started, how many goals came before its first millisecond.
    pub runs: Vec<usize>,
    run_starts: Receiver<()>,
    sim: Simulation,
    clock: Arc<ManualClock>,
    registry: Registry,
    library: Library,
    tree: &'static str,
}

struct RunStarts(Sender<()>);

impl Observer for RunStarts {
    fn run_started(&mut self, _: &mut Tree) {
        self.0.send(()).unwrap();
    }
}

pub struct Call {
    pub id: RunId,
    report: Receiver<Report>,
}

/// A leaf that sends `{to: to}` to `action`.
pub fn goal(action: &str, to: &str, attributes: &str) -> String {
    format!(r#"<SendGoal action_name="{action}" type="a/action/Go" goal="{{to: {to}}}" {attributes}/>"#)
}

pub const RESEND: &str = r#"resend_on_change="true""#;

impl UpdateFixture {
    /// Each goal takes 100 ms. It succeeds unless it goes to a negative number.
    pub fn new(body: &str) -> Self {
        Self::with_trees(&format!(r#"<BehaviorTree ID="Main">{body}</BehaviorTree>"#))
    }

    pub fn with_trees(trees: &str) -> Self {
        let library = Library::from_text("main.xml", &format!(r#"<root BTCPP_format="4">{trees}</root>"#));
        let plan: PlanGoal = Box::new(|_, goal, _| {
            let is_reachable = goal.as_record().unwrap().get("to").unwrap().as_f64().unwrap() >= 0.0;
            (100, if is_reachable { GoalStatus::Succeeded } else { GoalStatus::Aborted }, "{}".into())
        });
        Self::serve(library, "Main", plan)
    }

    pub fn serve(library: Library, tree: &'static str, plan: PlanGoal) -> Self {
        let clock = Arc::<ManualClock>::default();
        let transport =
            SimTransport::new(clock.clone(), |_, _| Ok(InterfaceTypes::Unchecked), Duration::ZERO);
        let (sender, run_starts) = channel();
        let (sim, mut registry) =
            (Simulation::new(clock.clone(), transport, vec![Box::new(RunStarts(sender))]), Registry::new());
        crate::comms::leaves::register(&mut registry, &sim.comms);
        Self {
            servers: Servers::new(plan),
            runs: Vec::new(),
            run_starts,
            sim,
            clock,
            registry,
            library,
            tree,
        }
    }

    pub fn runner(&self) -> &Runner {
        &self.sim.node.runner
    }

    /// Sends a request, given in JSON, to the endpoint.
    pub fn call(&self, request: &str) -> Call {
        self.call_with(request, BusyPolicy::Update("request".into()))
    }

    pub fn call_with(&self, request: &str, policy: BusyPolicy) -> Call {
        let entries = [("request", request), ("response", "{}"), ("feedback", "{}")];
        let builder = self.runner().builder(&self.registry, &self.library);
        let builder = entries.iter().fold(builder, |builder, (key, _)| builder.input(key, Type::Any));
        let mut tree = builder.build(&self.library.find(self.tree, None).unwrap()).unwrap();
        entries.iter().for_each(|(key, value)| tree.blackboard_mut().set(key, json(value)).unwrap());
        let (sender, report) = channel();
        let caller = move |report: &Report| drop(sender.send(report.clone()));
        Call { id: self.runner().start(Request { policy, ..Request::new(tree, "endpoint", caller) }), report }
    }

    pub fn now(&self) -> Duration {
        self.clock.now()
    }

    /// Moves to the next whole millisecond, and does all that is then due.
    fn step(&mut self) {
        assert!(self.now() < WATCHDOG, "the run does not end: {}", self.goals());
        let goals = self.servers.goals.len();
        self.sim.settle(&mut self.servers);
        self.clock.advance(Duration::from_millis(1));
        self.sim.settle(&mut self.servers);
        self.runs.extend(self.run_starts.try_iter().map(|()| goals));
    }

    pub fn wait(&mut self, milliseconds: u64) {
        (0..milliseconds).for_each(|_| self.step());
    }

    pub fn wait_for<T>(&mut self, reply: &Receiver<T>) -> T {
        loop {
            match reply.try_recv() {
                Ok(reply) => return reply,
                Err(_) => self.step(),
            }
        }
    }

    /// Waits for the call's result.
    pub fn result(&mut self, call: &Call) -> &'static str {
        self.wait_for(&call.report).ending.name()
    }

    /// The goals so far, as in `drive 1 Aborted, drive 2`. A status is left out if it is `Succeeded`.
    pub fn goals(&self) -> String {
        let goals = self.servers.goals.iter().map(|goal| {
            let to = goal.value.as_record().and_then(|goal| goal.get("to")).unwrap_or(&goal.value);
            format!("{} {to} {:?}", goal.action, goal.status).replace(" Succeeded", "")
        });
        goals.collect::<Vec<_>>().join(", ")
    }
}

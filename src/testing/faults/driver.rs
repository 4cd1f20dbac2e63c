//! Playing a schedule: its steps, then the healing of all faults, and then the node's last commands.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use super::Millis;
use super::history::{Fact, History};
use super::probes::{self, Requester};
use super::schedule::{LAUNCH, NodeCommand, RosName, Schedule, ScheduleStep, StartPolicy};
use super::trees::to_xml;
use super::world::SharedWorld;
use crate::comms::CommsTimeouts;
use crate::engine::run_handle::RunSet;
use crate::engine::runner::{BusyPolicy, OutstandingWork, Request, RunId, Settings};
use crate::engine::tree::{Connection, Registry, Tree};
use crate::model::value::Type;
use crate::model::xml::Library;
use crate::testing::sim::Simulation;

/// How long trees run on after the faults have healed, and how long halted goals then get to end.
const RECOVERY: Millis = 45_000;
const QUIET: Millis = 130_000;
/// Ticks are few during the recovery, since they are most of a schedule's cost.
pub const RECOVERY_TICK: Millis = 5000;

pub fn play(schedule: &Schedule) -> History {
    let (xml, leaves) = to_xml(&schedule.trees, &schedule.setup);
    let world = SharedWorld::new(schedule.setup, leaves);
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| Driver::new(schedule, &xml, &world).play())) {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        world.record(Fact::Panicked(text.unwrap_or_default().into()));
    }
    world.take_history()
}

struct Driver<'a> {
    schedule: &'a Schedule,
    world: SharedWorld,
    sim: Simulation,
    registry: Registry,
    library: Library,
    /// What the loaded trees hold open between runs.
    loaded: Vec<Arc<dyn Connection>>,
    last_run: Option<RunId>,
    has_exited: bool,
}

impl<'a> Driver<'a> {
    fn new(schedule: &'a Schedule, xml: &str, world: &SharedWorld) -> Self {
        let (sim, mut registry) = (world.simulation(), Registry::new());
        probes::register(&mut registry, &sim.comms, world);
        let server = Duration::from_millis(schedule.setup.server_timeout);
        sim.comms.set_timeouts(CommsTimeouts { server, ..CommsTimeouts::default() });
        let (world, library) = (world.clone(), Library::from_text("faults.xml", xml));
        Self {
            schedule,
            world,
            sim,
            registry,
            library,
            loaded: Vec::new(),
            last_run: None,
            has_exited: false,
        }
    }

    fn play(mut self) {
        let Schedule { setup, steps, heal_at, .. } = self.schedule;
        let (before, after) = steps.split_at(steps.partition_point(|(time, _)| *time < LAUNCH));
        self.set_tick_period(setup.tick_period);
        before.iter().for_each(|step| self.step(step));
        self.run_until(LAUNCH);
        self.load();
        after.iter().for_each(|step| self.step(step));

        self.run_until(*heal_at);
        self.world.lock().heal();
        self.set_tick_period(RECOVERY_TICK);
        self.command(NodeCommand::Resume);
        self.run_until(heal_at + RECOVERY);
        self.world.record(Fact::Recovered);
        self.command(NodeCommand::Halt);
        self.run_until(heal_at + RECOVERY + QUIET);
        self.command(NodeCommand::Acknowledge);
        self.command(NodeCommand::Halt);
        self.loaded.clear();
        self.run_until(heal_at + RECOVERY + QUIET + 25_000);
        self.world.record(Fact::Unloaded);

        let Self { world, sim, registry, .. } = self;
        drop((sim, registry));
        world.record(Fact::Finished);
    }

    fn step(&mut self, &(time, step): &(Millis, ScheduleStep)) {
        // Steps that have the same time come before the node has reacted to any of them.
        if time > self.world.lock().now() {
            self.run_until(time);
        }
        match step {
            ScheduleStep::Command(command) => self.command(command),
            step => self.world.lock().apply(step),
        }
    }

    fn run_until(&mut self, end: Millis) {
        loop {
            self.sim.settle(&mut self.world);
            if self.sim.node.has_exited() && !std::mem::replace(&mut self.has_exited, true) {
                let reports_goal = !self.sim.comms.pending(&RunSet::ALL).goals_have_ended();
                self.world.record(Fact::NodeExited { reports_goal });
            }
            let loop_due = self.sim.loop_due().filter(|_| !self.has_exited);
            let due = loop_due.into_iter().chain(self.sim.events_due(&self.world)).min();
            let (next, mut world) =
                (due.map(|due| due.as_micros().div_ceil(1000) as Millis), self.world.lock());
            if world.now() == end {
                return;
            }
            world.advance_to(next.map_or(end, |next| next.min(end)));
        }
    }

    fn set_tick_period(&self, period: Millis) {
        self.sim
            .node
            .runner
            .configure(Settings { tick_period: Duration::from_millis(period), ..Settings::default() });
    }

    fn build(&self, tree: usize) -> Tree {
        let builder = self.sim.node.runner.builder(&self.registry, &self.library).input("target", Type::Any);
        let builder =
            RosName::ALL.iter().fold(builder, |builder, name| builder.input(name.text(), Type::Any));
        let id = format!("T{}", tree.min(self.schedule.trees.len() - 1));
        builder.build(&self.library.find(&id, None).unwrap()).unwrap_or_else(|error| panic!("{error}"))
    }

    fn load(&mut self) {
        self.loaded =
            (0..self.schedule.trees.len()).flat_map(|tree| self.build(tree).connect().to_vec()).collect();
    }

    fn command(&mut self, command: NodeCommand) {
        if self.has_exited {
            return;
        }
        let request = self.world.lock().history.requests.len();
        self.world.record(Fact::Requested { request, command });
        let (runner, caller) = (&self.sim.node.runner, Requester { request, world: self.world.clone() });
        match command {
            NodeCommand::Start { tree, policy } => {
                let mut tree = self.build(tree);
                let board = tree.blackboard_mut();
                board.set("target", 1000 * request as i64).unwrap();
                RosName::ALL.iter().for_each(|name| board.set(name.text(), name.text()).unwrap());
                let origin = format!("{policy:?}");
                let policy = match policy {
                    StartPolicy::Reject => BusyPolicy::Reject,
                    StartPolicy::Preempt => BusyPolicy::Preempt,
                    StartPolicy::Update => BusyPolicy::Update("target".into()),
                };
                self.last_run = Some(runner.start(Request { policy, ..Request::new(tree, origin, caller) }));
            }
            NodeCommand::Halt => runner.halt(None, |reply| caller.reply(reply)),
            NodeCommand::HaltLast => runner.halt(self.last_run, |reply| caller.reply(reply)),
            NodeCommand::Pause => runner.pause(|reply| caller.reply(reply)),
            NodeCommand::Resume => runner.resume(|reply| caller.reply(reply)),
            NodeCommand::Acknowledge => {
                let reply = self.sim.comms.acknowledge();
                let (Ok(text) | Err(text)) = &reply;
                self.world.lock().note_written_off(text.split(';').next().unwrap_or_default());
                caller.reply(reply);
            }
            NodeCommand::Reload => {
                self.load();
                caller.reply(Ok(String::new()));
            }
            NodeCommand::Shutdown => {
                runner.begin_shutdown();
                caller.reply(Ok(String::new()));
            }
        }
    }
}

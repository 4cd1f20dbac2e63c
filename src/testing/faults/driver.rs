//! Playing a schedule: its steps, then the healing of all faults, and then the node's last commands.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Wake;
use std::time::Duration;

use super::Millis;
use super::history::{Fact, History, NEVER};
use super::probes::{self, Requester};
use super::schedule::{
    CrashSpec, LAUNCH, NodeCommand, RosName, RunChoice, Schedule, ScheduleStep, StartPolicy, StartSpec,
};
use super::survivors::Survivors;
use super::trees::to_xml;
use super::world::SharedWorld;
use crate::comms::CommsTimeouts;
use crate::engine::run_handle::{RunHandle, RunSet};
use crate::engine::runner::{
    BackgroundTrees, BusyPolicy, OutstandingWork, Request, RunId, RunSelection, Settings,
};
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
    let mut trees = to_xml(&schedule.trees, &schedule.setup);
    let xml = std::mem::take(&mut trees.xml);
    let holdings = schedule.trees.iter().map(|tree| (tree.held(), tree.is_background)).collect();
    let history = History { trees, holdings, facts: Vec::with_capacity(256), ..History::default() };
    let world = SharedWorld::new(schedule.setup, history);
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| {
        Driver::new(schedule, Library::from_text("faults.xml", &xml).into(), &world).play()
    })) {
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
    library: Arc<Library>,
    /// What the loaded trees hold open between runs.
    loaded: Vec<Arc<dyn Connection>>,
    /// The run of each start, by its request.
    starts: RefCell<BTreeMap<usize, RunHandle>>,
    /// The offers that have had no `Proceed`, oldest first.
    offers: Vec<usize>,
    background: Option<BackgroundTrees>,
    /// When the background trees are next looked after, unless they ask for it earlier.
    background_due: Option<Millis>,
    background_waker: Arc<WakeFlag>,
    /// Whether no node is up, since it was shut down or killed.
    has_exited: bool,
    survivors: Survivors,
}

#[derive(Default)]
struct WakeFlag(AtomicBool);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl<'a> Driver<'a> {
    fn new(schedule: &'a Schedule, library: Arc<Library>, world: &SharedWorld) -> Self {
        let (sim, mut registry) = (world.simulation(), Registry::new());
        probes::register(&mut registry, &sim.comms, world);
        let server = Duration::from_millis(schedule.setup.server_timeout);
        sim.comms.set_timeouts(CommsTimeouts { server, ..CommsTimeouts::default() });
        Self {
            schedule,
            world: world.clone(),
            sim,
            registry,
            library,
            loaded: Vec::new(),
            starts: RefCell::default(),
            offers: Vec::new(),
            background: None,
            background_due: None,
            background_waker: Arc::default(),
            has_exited: false,
            survivors: Survivors::default(),
        }
    }

    fn play(mut self) {
        let Schedule { setup, steps, heal_at, .. } = self.schedule;
        let (before, after) = steps.split_at(steps.partition_point(|(time, _)| *time < LAUNCH));
        self.set_tick_period(setup.tick_period);
        before.iter().for_each(|step| self.step(step));
        self.run_until(LAUNCH);
        self.launch();
        after.iter().for_each(|step| self.step(step));

        self.run_until(*heal_at);
        self.world.lock().heal();
        self.set_tick_period(RECOVERY_TICK);
        while !self.offers.is_empty() && !self.has_exited {
            self.command(NodeCommand::Proceed);
        }
        self.command(NodeCommand::Resume(RunChoice::All));
        self.run_until(heal_at + RECOVERY);
        self.restart();
        self.world.record(Fact::Recovered);
        self.command(NodeCommand::Halt(RunChoice::Foreground));
        (self.background, self.background_due) = (None, None);
        if self.schedule.trees.iter().any(|tree| tree.is_background) {
            self.command(NodeCommand::Halt(RunChoice::All));
        }
        self.run_until(heal_at + RECOVERY + QUIET);
        self.command(NodeCommand::Count);
        self.command(NodeCommand::Acknowledge);
        self.command(NodeCommand::Halt(RunChoice::All));
        self.loaded.clear();
        self.run_until(heal_at + RECOVERY + QUIET + 25_000);
        self.world.record(Fact::Unloaded);

        let Self { world, sim, registry, .. } = self;
        drop((sim, registry));
        world.record(Fact::Finished);
    }

    fn launch(&mut self) {
        self.survivors.start_node(&self.sim.comms);
        self.sim.node.runner.entries().set("$count", 0.into()).unwrap();
        self.load();
        let ids = self.schedule.trees.iter().enumerate().filter(|(_, tree)| tree.is_background);
        let waker = self.background_waker.clone().into();
        self.background = Some(BackgroundTrees::new(ids.map(|(index, _)| index.to_string()), waker));
        self.background_due = Some(self.world.lock().now());
    }

    /// Puts a node that has not started in the place of this one, which sends nothing as it is dropped.
    fn crash(&mut self, crash: CrashSpec) {
        if !self.survivors.is_node_up() {
            return;
        }
        let (now, goals_sent) = self.progress();
        self.survivors.step(now, goals_sent);
        let goals = self.survivors.kill_node(crash);
        self.world.lock().is_node_dying = true;
        let (survivors, has_exited, comms) =
            (std::mem::take(&mut self.survivors), true, self.sim.comms.clone());
        *self = Self { survivors, has_exited, ..Self::new(self.schedule, self.library.clone(), &self.world) };
        // Its trees have halted their goals as they were dropped, and nothing may follow those.
        comms.close();
        drop(comms);
        let mut world = self.world.lock();
        world.is_node_dying = false;
        world.record(Fact::Crashed { has_watchdog: crash.has_watchdog });
        world.lose_node(crash.loses_requests);
        drop(world);
        if crash.has_watchdog {
            self.survivors.start_watchdog(self.world.comms(), goals, now);
        }
    }

    fn restart(&mut self) {
        if !self.survivors.is_node_up() {
            self.has_exited = false;
            self.world.record(Fact::Restarted);
            self.set_tick_period(self.schedule.setup.tick_period);
            self.launch();
        }
    }

    /// The time, and how many goals have gone out.
    fn progress(&self) -> (Millis, usize) {
        let world = self.world.lock();
        (world.now(), world.history.goals.len())
    }

    fn step(&mut self, &(time, step): &(Millis, ScheduleStep)) {
        // Steps that have the same time come before the node has reacted to any of them.
        if time > self.world.lock().now() {
            self.run_until(time);
        }
        match step {
            ScheduleStep::Command(command) => self.command(command),
            ScheduleStep::Crash(crash) => self.crash(crash),
            ScheduleStep::Restart => self.restart(),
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
            let (now, goals_sent) = self.progress();
            if self.survivors.step(now, goals_sent) || self.start_background() {
                continue;
            }
            let loop_due = self.sim.loop_due().filter(|_| !self.has_exited);
            let [background_due, watchdog_due] =
                [self.background_due, self.survivors.next_due()].map(|due| due.map(Duration::from_millis));
            let due = [loop_due, background_due, watchdog_due, self.sim.events_due(&self.world)]
                .into_iter()
                .flatten()
                .min();
            let (next, mut world) =
                (due.map(|due| due.as_micros().div_ceil(1000) as Millis), self.world.lock());
            if world.now() == end {
                return;
            }
            world.advance_to(next.map_or(end, |next| next.min(end)));
        }
    }

    /// Looks after the background trees if they have asked for it, and returns whether they had.
    fn start_background(&mut self) -> bool {
        let now = self.world.lock().now();
        let is_due = self.background_due.take_if(|due| *due <= now).is_some()
            | self.background_waker.0.swap(false, Ordering::Relaxed);
        let Some(background) = self.background.as_ref().filter(|_| is_due && !self.has_exited) else {
            return false;
        };
        let wait = background.start_due(&self.sim.node.runner, |id| {
            let start = StartSpec::new(id.parse()?, StartPolicy::Background);
            Ok(self.build_run(self.announce(NodeCommand::Start(start), None), start.tree))
        });
        self.mark(Fact::Handled);
        self.background_due = wait.map(|wait| now + wait.as_millis() as Millis);
        true
    }

    fn set_tick_period(&self, period: Millis) {
        let (tick_period, max_queued) = (Duration::from_millis(period), self.schedule.setup.max_queued);
        self.sim.node.runner.configure(Settings { tick_period, max_queued, ..Settings::default() });
    }

    fn build(&self, tree: usize) -> Tree {
        let builder = self.sim.node.runner.builder(&self.registry, &self.library);
        let builder = builder.input("target", Type::Any).input("request", Type::Any);
        let builder =
            RosName::ALL.iter().fold(builder, |builder, name| builder.input(name.text(), Type::Any));
        let id = format!("T{tree}");
        builder.build(&self.library.find(&id, None).unwrap()).unwrap_or_else(|error| panic!("{error}"))
    }

    fn load(&mut self) {
        self.loaded =
            (0..self.schedule.trees.len()).flat_map(|tree| self.build(tree).connect().to_vec()).collect();
    }

    fn build_run(&self, request: usize, tree: usize) -> Tree {
        let mut tree = self.build(tree);
        let board = tree.blackboard_mut();
        board.set("request", request as i64).unwrap();
        board.set("target", 1000 * request as i64).unwrap();
        RosName::ALL.iter().for_each(|name| board.set(name.text(), name.text()).unwrap());
        self.starts.borrow_mut().insert(request, tree.run().clone());
        tree
    }

    /// Has `fact` recorded when the tick thread gets this far in its commands. No run has the number 0.
    fn mark(&self, fact: Fact) {
        let world = self.world.clone();
        self.sim
            .node
            .runner
            .pause_runs(RunSelection::One(RunId::from_number(0)), move |_| world.record(fact));
    }

    /// Records a request that is about to be made, and returns its number.
    fn announce(&self, command: NodeCommand, target: Option<usize>) -> usize {
        let request = self.world.lock().history.requests.len();
        self.world.record(Fact::Requested { request, command, target });
        self.mark(Fact::Taken { request });
        request
    }

    fn id_of(&self, start: usize) -> RunId {
        RunId::from_number(self.starts.borrow().range(..=start).count() as u64)
    }

    /// What `command` names. The outer `None` is for a command that needs something which is not there.
    fn target_of(&mut self, command: NodeCommand) -> Option<Option<usize>> {
        let round = |all: Vec<usize>, index: usize| all.get(index % all.len().max(1)).copied();
        let starts = self.starts.get_mut().keys().copied();
        match command {
            NodeCommand::Start(StartSpec { parent: Some(index), .. }) => {
                let requests = &self.world.lock().history.requests;
                let is_under_way =
                    |run: &usize| requests[*run].began != NEVER && requests[*run].ended == NEVER;
                Some(round(starts.filter(is_under_way).collect(), index))
            }
            NodeCommand::Proceed => (!self.offers.is_empty()).then(|| Some(self.offers.remove(0))),
            _ => match command.runs() {
                Some(RunChoice::Recent(index)) => round(starts.rev().collect(), index).map(Some),
                _ => Some(None),
            },
        }
    }

    fn start(&mut self, start: StartSpec, parent: Option<usize>, caller: Requester) {
        let (number, runner) = (caller.request, &self.sim.node.runner);
        let policy = match start.policy {
            StartPolicy::Reject => BusyPolicy::Reject,
            StartPolicy::Queue | StartPolicy::Background => BusyPolicy::Queue,
            StartPolicy::Preempt => BusyPolicy::Preempt,
            StartPolicy::Update => BusyPolicy::Update("target".into()),
        };
        // The trees of one origin hold the same, as those of an endpoint do.
        let origin = format!("{:?}{}", start.policy, self.schedule.trees[start.tree].held());
        let request = Request::new(self.build_run(number, start.tree), origin, caller);
        let parent = parent.map(|run| self.starts.borrow()[&run].clone());
        let request = Request { policy, priority: start.priority, parent, ..request };
        let id = if start.is_offer { runner.offer(request) } else { runner.start(request) };
        assert_eq!(id, self.id_of(number));
        self.offers.extend(start.is_offer.then_some(number));
    }

    fn command(&mut self, mut command: NodeCommand) {
        if let NodeCommand::Start(start) = &mut command {
            // A shrunk schedule has fewer trees. The first is never a background tree.
            let trees = &self.schedule.trees;
            start.tree = trees.iter().take(start.tree + 1).rposition(|tree| !tree.is_background).unwrap();
        }
        let Some(target) = self.target_of(command).filter(|_| !self.has_exited) else { return };
        let request = self.announce(command, target);
        let (runner, caller) = (&self.sim.node.runner, Requester { request, world: self.world.clone() });
        let id = target.map(|start| self.id_of(start));
        let selection = if command.runs() == Some(RunChoice::All) { RunSelection::All } else { id.into() };
        match command {
            NodeCommand::Start(start) => self.start(start, target, caller),
            NodeCommand::Proceed => {
                runner.proceed(id.unwrap());
                caller.reply(Ok(String::new()));
            }
            NodeCommand::Halt(_) => runner.halt(selection, |reply| caller.reply(reply)),
            NodeCommand::Pause(_) => runner.pause_runs(selection, |reply| caller.reply(reply)),
            NodeCommand::Resume(_) => runner.resume_runs(selection, |reply| caller.reply(reply)),
            NodeCommand::Count => {
                let count = runner.entries().all()[0].1.as_integer().unwrap() as i64;
                runner.entries().set("$count", (count + 1).into()).unwrap();
                self.world.record(Fact::Counted(count));
                caller.reply(Ok(String::new()));
            }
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
        self.mark(Fact::Handled);
    }
}

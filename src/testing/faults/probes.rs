//! Recording what the node's callers and trees see.

use std::task::Poll;
use std::time::Duration;

use anyhow::{Result, bail};

use super::Millis;
use super::history::Fact;
use super::trees::{LeafKind, LeafSpec, SectionRole};
use super::world::{SharedWorld, WorldEvent, id_of};
use crate::comms::Comms;
use crate::comms::leaves::LEAVES;
use crate::engine::blackboard::{Blackboard, Slot};
use crate::engine::runner::{Caller, Observer, Phase, Report};
use crate::engine::threaded::{Job, Outcome, PolledAction, Threaded, ThreadedAction};
use crate::engine::tree::{Behavior, Board, Input, NodeState, Output, Ports, Registry, Status, Tree};
use crate::model::value::Value;
use crate::model::xml::NodeKind;

/// Adds the ROS leaves, each inside a [`LeafProbe`], and `SlowLeaf`, `Section` and `Throw`.
pub fn register(registry: &mut Registry, comms: &Comms, world: &SharedWorld) {
    for leaf in &LEAVES {
        let (comms, world) = (comms.clone(), world.clone());
        registry.node(leaf.id, leaf.kind, move |ports| {
            Ok(LeafProbe::new(leaf.build(ports, &comms)?, ports, world.clone()))
        });
    }
    let [slow, section, throw] = [(); 3].map(|()| world.clone());
    registry.node("SlowLeaf", NodeKind::Action, move |ports| {
        let leaf = SlowLeaf { time: ports.input("msec"), run: run_being_built(&slow), world: slow.clone() };
        Ok(Threaded::polled(leaf, ports))
    });
    registry.node("Section", NodeKind::Decorator, move |ports| {
        let index: usize = ports.literal("role").unwrap().parse()?;
        let role = section.lock().history.trees.sections[index];
        let (count, next, run) = (ports.input("count"), ports.output("next"), run_being_built(&section));
        Ok(SectionProbe { world: section.clone(), run, role, count, next })
    });
    registry.node("Throw", NodeKind::Action, move |_| {
        Ok(ThrowProbe { run: run_being_built(&throw), world: throw.clone() })
    });
}

/// A request's tree is built just after the request is recorded.
fn run_being_built(world: &SharedWorld) -> usize {
    world.lock().history.requests.len().saturating_sub(1)
}

/// Records when its child begins and ends, and each time adds 1 to `$count`.
struct SectionProbe {
    world: SharedWorld,
    run: usize,
    role: SectionRole,
    count: Input<i64>,
    next: Output<i64>,
}

impl SectionProbe {
    fn record(&self, fact: Fact, board: &mut Board) {
        let count = board.get(&self.count).unwrap();
        board.set(&self.next, count + 1).unwrap();
        self.world.record(fact);
        self.world.record(Fact::Counted(count));
    }
}

impl Behavior for SectionProbe {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let (run, role) = (self.run, self.role);
        if node.start(board) {
            self.record(Fact::SectionBegan { run, role }, board);
        }
        let status = node.tick_child(board)?;
        if status != Status::Running {
            self.record(Fact::SectionEnded { run, role, status }, board);
        }
        Ok(status)
    }

    fn halt(&mut self, _: &mut NodeState, board: &mut Board) {
        self.record(Fact::SectionEnded { run: self.run, role: self.role, status: Status::Idle }, board);
    }
}

/// Stops its tree with an error.
struct ThrowProbe {
    world: SharedWorld,
    run: usize,
}

impl Behavior for ThrowProbe {
    fn tick(&mut self, _: &mut NodeState, _: &mut Board) -> Result<Status> {
        self.world.record(Fact::Thrown { run: self.run });
        bail!("thrown on purpose")
    }
}

/// Numbers a leaf's attempts, in an entry that its requests carry, and records how each ends.
struct LeafProbe {
    leaf: Box<dyn Behavior>,
    world: SharedWorld,
    run: usize,
    spec: usize,
    is_guard: bool,
    /// Whether a tick that returns RUNNING is recorded.
    shows_running: bool,
    attempt: Option<usize>,
    attempt_port: Output<i64>,
    error: Option<Slot>,
    output: Option<Slot>,
    feedback: Option<Slot>,
}

impl LeafProbe {
    fn new(leaf: Box<dyn Behavior>, ports: &mut Ports, world: SharedWorld) -> Self {
        let spec: usize = ports.literal("spec").unwrap().parse().unwrap();
        let (LeafSpec { kind, .. }, _) = world.lock().history.trees.leaves[spec];
        let attempt_port = ports.output("attempt");
        let mut slot = |port| ports.text(port).and_then(|_| ports.output::<Value>(port).slot());
        let output = match kind {
            LeafKind::SendGoal { .. } => slot("result"),
            LeafKind::CallService | LeafKind::CachedCall { .. } => slot("response"),
            LeafKind::ReadTopic { .. } | LeafKind::WaitForMessage | LeafKind::NextMessage => slot("message"),
            LeafKind::Publish | LeafKind::SlowLeaf { .. } => None,
        };
        let is_guard = matches!(kind, LeafKind::CachedCall { .. } | LeafKind::ReadTopic { .. });
        let (error, feedback) = (slot("error"), slot("feedback"));
        let shows_running = is_guard || kind == LeafKind::NextMessage;
        Self {
            leaf,
            run: run_being_built(&world),
            world,
            spec,
            is_guard,
            shows_running,
            attempt: None,
            attempt_port,
            error,
            output,
            feedback,
        }
    }
}

impl Behavior for LeafProbe {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        if !self.is_guard && node.status().is_finished() && self.attempt.is_none() {
            return Ok(node.status());
        }
        let is_new = self.attempt.is_none();
        let attempt = *self.attempt.get_or_insert_with(|| self.world.lock().history.attempts.len());
        if is_new {
            self.world.record(Fact::LeafStarted { attempt, run: self.run, spec: self.spec });
            board.set(&self.attempt_port, attempt as i64)?;
        }
        let status = self.leaf.tick(node, board)?;
        if status != Status::Running || self.shows_running {
            let value = |slot: Option<Slot>| board.blackboard.peek(slot?);
            let error = match value(self.error) {
                Some(Value::Text(error)) if status == Status::Failure => Some(error.clone()),
                _ => None,
            };
            let (output, feedback) =
                (value(self.output).and_then(id_of), value(self.feedback).and_then(id_of));
            self.world.record(Fact::Ticked { attempt, status, error, output, feedback });
            self.attempt.take_if(|_| !self.is_guard && status != Status::Running);
        }
        Ok(status)
    }

    fn halt(&mut self, node: &mut NodeState, board: &mut Board) {
        if let Some(attempt) = self.attempt.take_if(|_| !self.is_guard) {
            self.world.record(Fact::LeafHalted { attempt });
        }
        self.leaf.halt(node, board);
    }

    fn prepare_resume(&mut self, board: &Board) -> bool {
        self.leaf.prepare_resume(board)
    }

    fn pause(&mut self, board: &mut Board) {
        self.leaf.pause(board);
    }
}

/// A threaded leaf that runs until it is halted, and is then slow to return.
struct SlowLeaf {
    time: Input<Duration>,
    run: usize,
    world: SharedWorld,
}

impl ThreadedAction for SlowLeaf {
    fn run(&self, job: &mut Job) -> Outcome {
        job.wait_polling(self)
    }
}

impl PolledAction for SlowLeaf {
    /// Once it is halted: its number, and when it returns.
    type State = Option<(usize, Millis)>;

    fn poll(&self, _: &Job, _: &mut Self::State) -> Poll<Outcome> {
        Poll::Pending
    }

    fn may_return(&self, job: &Job, state: &mut Self::State) -> bool {
        let (body, end) = *state.get_or_insert_with(|| {
            let (time, mut world) = (job.get(&self.time).unwrap().as_millis() as Millis, self.world.lock());
            world.after(time, WorldEvent::Wake(job.waker()));
            let (body, end) = (world.history.facts.len(), world.now() + time);
            world.record(Fact::BodyHalted { run: self.run, body });
            (body, end)
        });
        let is_due = self.world.lock().now() >= end;
        if is_due {
            self.world.record(Fact::BodyReturned { body });
        }
        is_due
    }
}

fn run_of(tree: &Tree) -> usize {
    tree.blackboard().get("request").and_then(|number| number.as_integer()).unwrap() as usize
}

impl Observer for SharedWorld {
    fn run_started(&mut self, tree: &mut Tree) {
        self.record(Fact::RunBegan { run: run_of(tree) });
    }

    fn phase_changed(&mut self, tree: &mut Tree, phase: Phase) {
        self.record(Fact::Entered { run: run_of(tree), phase, result: "" });
    }

    fn run_ended(&mut self, tree: &mut Tree, report: &Report) {
        self.record(Fact::Entered { run: run_of(tree), phase: Phase::Idle, result: report.ending.name() });
    }
}

/// Whoever made a request.
pub struct Requester {
    pub request: usize,
    pub world: SharedWorld,
}

impl Requester {
    pub fn reply(self, reply: Result<String, String>) {
        let (is_ok, Ok(text) | Err(text)) = (reply.is_ok(), reply);
        self.world.record(Fact::Replied { request: self.request, is_ok, result: "", text });
    }
}

impl Caller for Requester {
    fn started(&mut self) {
        self.world.record(Fact::RunStarted { request: self.request });
    }

    fn ended(self: Box<Self>, report: &Report, _: &Blackboard) {
        let (is_ok, result, text) = (report.is_success(), report.ending.name(), report.reason());
        self.world.record(Fact::Replied { request: self.request, is_ok, result, text });
    }
}

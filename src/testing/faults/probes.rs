//! Recording what the node's callers and trees see.

use std::task::Poll;
use std::time::Duration;

use anyhow::Result;

use super::Millis;
use super::history::Fact;
use super::trees::{LeafKind, LeafSpec};
use super::world::{SharedWorld, WorldEvent, id_of};
use crate::comms::Comms;
use crate::comms::leaves::LEAVES;
use crate::engine::blackboard::{Blackboard, Slot};
use crate::engine::runner::{Caller, Observer, Report, State};
use crate::engine::threaded::{Job, Outcome, PolledAction, Threaded, ThreadedAction};
use crate::engine::tree::{Behavior, Board, Input, NodeState, Output, Ports, Registry, Status};
use crate::model::value::Value;
use crate::model::xml::NodeKind;

/// Adds the ROS leaves, each inside a [`LeafProbe`], and `SlowLeaf`.
pub fn register(registry: &mut Registry, comms: &Comms, world: &SharedWorld) {
    for leaf in &LEAVES {
        let (comms, world) = (comms.clone(), world.clone());
        registry.node(leaf.id, leaf.kind, move |ports| {
            Ok(LeafProbe::new(leaf.build(ports, &comms)?, ports, world.clone()))
        });
    }
    let world = world.clone();
    registry.node("SlowLeaf", NodeKind::Action, move |ports| {
        Ok(Threaded::polled(SlowLeaf { time: ports.input("msec"), world: world.clone() }, ports))
    });
}

/// Numbers a leaf's attempts, in an entry that its requests carry, and records how each ends.
struct LeafProbe {
    leaf: Box<dyn Behavior>,
    world: SharedWorld,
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
        let LeafSpec { kind, .. } = world.lock().history.leaves[spec];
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
            self.world.record(Fact::LeafStarted { attempt, spec: self.spec });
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
            world.record(Fact::BodyHalted { body });
            (body, end)
        });
        let is_due = self.world.lock().now() >= end;
        if is_due {
            self.world.record(Fact::BodyReturned { body });
        }
        is_due
    }
}

impl Observer for SharedWorld {
    fn state_changed(&mut self, state: &State) {
        self.record(Fact::Entered(state.phase));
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

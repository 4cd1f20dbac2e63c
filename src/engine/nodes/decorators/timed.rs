//! Decorators that read the tree's clock. They have no threads, so they act on a tick.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::engine::tree::{Behavior, Board, Input, NodeState, Registry, Status};
use crate::model::saved_state::SavedState;
use crate::model::value::{PortValue, Value};
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    registry.node("Timeout", NodeKind::Decorator, |ports| {
        let limit = ports.input("msec");
        ports.describe("0 is no limit");
        Ok(Timeout { limit, started: None })
    });
    registry.node("Delay", NodeKind::Decorator, |ports| {
        Ok(Delay { delay: ports.input("delay_msec"), until: None })
    });
    registry.node("RateController", NodeKind::Decorator, |ports| {
        Ok(RateController { hz: ports.input_or("hz", Frequency(10.0)), since: Duration::ZERO })
    });
}

struct Timeout {
    limit: Input<Duration>,
    /// When it started, and the limit then.
    started: Option<(Duration, Duration)>,
}

impl Behavior for Timeout {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let (since, limit) = match self.started {
            Some(started) => started,
            None => *self.started.insert((board.tick_time(), board.get(&self.limit)?)),
        };
        node.start(board);
        if !limit.is_zero() && node.children()[0].status() == Status::Running && board.reached(since + limit)
        {
            self.started = None;
            node.reset_children(board);
            return Ok(board.fail_at(node.id(), &format!("timed out after {} ms", limit.as_millis())));
        }
        let status = node.tick_child(board)?;
        self.started.take_if(|_| status != Status::Running);
        Ok(status)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.started = None;
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.started);
    }
}

struct Delay {
    delay: Input<Duration>,
    until: Option<Duration>,
}

impl Behavior for Delay {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let Some(until) = self.until else {
            self.until = Some(board.now() + board.get(&self.delay)?);
            return Ok(Status::Running);
        };
        if !board.reached(until) {
            return Ok(Status::Running);
        }
        let status = node.tick_child(board)?;
        self.until.take_if(|_| status.is_finished());
        Ok(status)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.until = None;
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.until);
    }
}

/// A number of hertz above zero.
#[derive(Clone, Copy)]
struct Frequency(f64);

impl PortValue for Frequency {
    const TYPE: &'static str = f64::TYPE;

    fn from_value(value: &Value) -> Result<Self> {
        let hz = f64::from_value(value)?;
        ensure!(hz > 0.0, "expected a frequency above 0, found {hz}");
        Ok(Self(hz))
    }

    fn into_value(self) -> Value {
        self.0.into()
    }
}

/// From Nav2: after its child succeeds it returns RUNNING, without ticking the child, until a period
/// has passed.
struct RateController {
    hz: Input<Frequency>,
    since: Duration,
}

impl Behavior for RateController {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let (first, Frequency(hz)) = (node.status() == Status::Idle, board.get(&self.hz)?);
        node.start(board);
        if !first && node.children()[0].status() != Status::Running {
            let period = Duration::try_from_secs_f64(hz.recip()).unwrap_or(Duration::MAX);
            if !board.reached(self.since.saturating_add(period)) {
                return Ok(Status::Running);
            }
        }
        let status = node.tick_child(board)?;
        if first || status == Status::Success {
            self.since = board.now();
        }
        Ok(if status == Status::Running { status } else { node.finish(status, board) })
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.since);
    }
}

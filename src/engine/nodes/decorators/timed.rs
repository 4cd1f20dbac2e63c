//! Decorators that read the tree's clock. They have no threads, so they act on a tick.

use std::time::Duration;

use anyhow::Result;

use crate::engine::tree::{Behavior, Board, Input, NodeState, Registry, Status};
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
        Ok(RateController { hz: ports.input_or("hz", 10.0), period: Duration::ZERO, since: Duration::ZERO })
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
}

/// From Nav2: after its child succeeds it returns RUNNING, without ticking the child, until a period
/// has passed.
struct RateController {
    hz: Input<f64>,
    period: Duration,
    since: Duration,
}

impl Behavior for RateController {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let first = node.status() == Status::Idle;
        if first {
            self.period =
                Duration::try_from_secs_f64(board.get(&self.hz)?.recip().max(0.0)).unwrap_or(Duration::MAX);
            self.since = board.now();
        }
        node.start(board);
        let due = || board.reached(self.since.saturating_add(self.period));
        if !(first || node.children()[0].status() == Status::Running || due()) {
            return Ok(Status::Running);
        }
        let status = node.tick_child(board)?;
        if status == Status::Success {
            self.since = board.now();
        }
        Ok(status)
    }
}

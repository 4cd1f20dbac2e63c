//! `Repeat` and `RetryUntilSuccessful`: run the child again while it returns the same status.

use anyhow::{Result, ensure};

use crate::engine::tree::{Behavior, Board, Input, NodeState, Registry, Status, UpdateRole};
use crate::model::saved_state::SavedState;
use crate::model::value::{PortValue, Value};
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    for (id, port, again_on) in
        [("Repeat", "num_cycles", Status::Success), ("RetryUntilSuccessful", "num_attempts", Status::Failure)]
    {
        registry.node(id, NodeKind::Decorator, move |ports| {
            let limit = ports.input(port);
            ports.describe("-1 is no limit");
            if again_on == Status::Success {
                ports.update_role(UpdateRole::Loops);
            }
            Ok(Repeat { limit, again_on, done: 0 })
        });
    }
}

/// A number of times, or -1 for no limit.
#[derive(Clone, Copy)]
struct RepeatLimit(i32);

impl PortValue for RepeatLimit {
    const TYPE: &'static str = i32::TYPE;

    #[inline]
    fn from_value(value: &Value) -> Result<Self> {
        let limit = i32::from_value(value)?;
        ensure!(limit >= -1, "expected a number of times, or -1 for no limit, found {limit}");
        Ok(Self(limit))
    }

    fn into_value(self) -> Value {
        self.0.into()
    }
}

struct Repeat {
    limit: Input<RepeatLimit>,
    again_on: Status,
    done: i32,
}

impl Behavior for Repeat {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let mut limit = board.get(&self.limit)?.0;
        node.start(board);
        let mut instant = false;
        while self.done < limit || limit == -1 {
            // A child that finishes in its first tick runs once per tick, so that no loop delays a halt.
            if instant {
                return Ok(Status::Running);
            }
            instant = node.children()[0].status() == Status::Idle;
            match node.tick_child(board)? {
                status if status == self.again_on => self.done = self.done.saturating_add(1),
                Status::Running => return Ok(Status::Running),
                Status::Skipped => {
                    node.reset_children(board);
                    return Ok(Status::Skipped);
                }
                status => {
                    self.done = 0;
                    return Ok(status);
                }
            }
            if self.again_on == Status::Failure {
                limit = board.get(&self.limit)?.0;
            }
        }
        self.done = 0;
        Ok(self.again_on)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.done = 0;
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        state.keep(&mut self.done);
    }
}

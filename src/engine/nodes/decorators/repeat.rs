//! `Repeat` and `RetryUntilSuccessful`: run the child again while it returns the same status.

use anyhow::Result;

use crate::engine::tree::{Behavior, Board, Input, NodeState, Registry, Status, UpdateRole};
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

struct Repeat {
    limit: Input<i32>,
    again_on: Status,
    done: i32,
}

impl Behavior for Repeat {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let mut limit = board.get(&self.limit)?;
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
                limit = board.get(&self.limit)?;
            }
        }
        self.done = 0;
        Ok(self.again_on)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.done = 0;
    }
}

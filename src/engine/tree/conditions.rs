//! The eight scripts that any node may carry, such as `_skipIf` and `_post`.

use anyhow::{Context, Result};

use super::update::NodePart;
use super::{Board, NodeId, Status};
use crate::model::script::Script;

/// The attributes, in the order of [`Conditions::scripts`].
pub(super) const NAMES: [&str; 8] =
    ["_failureIf", "_successIf", "_skipIf", "_while", "_onSuccess", "_onFailure", "_post", "_onHalted"];

const FAILURE_IF: usize = 0;
const SUCCESS_IF: usize = 1;
const SKIP_IF: usize = 2;
const WHILE: usize = 3;
const ON_SUCCESS: usize = 4;
const ON_FAILURE: usize = 5;
const POST: usize = 6;
const ON_HALTED: usize = 7;

pub(super) fn is_precondition(which: usize) -> bool {
    which <= WHILE
}

/// A node that has none of the scripts has this only while an update tracker needs its ticks.
#[derive(Default)]
pub(super) struct Conditions {
    pub scripts: [Option<Script>; 8],
}

impl Conditions {
    /// The result that a precondition forces on a node whose status is `status`, if any.
    #[inline]
    pub fn before(&self, node: NodeId, status: Status, board: &mut Board) -> Result<Option<Status>> {
        if status == Status::Idle {
            if self.test(node, FAILURE_IF, board)? == Some(true) {
                return Ok(Some(board.fail("`_failureIf` is true")));
            }
            if self.test(node, SUCCESS_IF, board)? == Some(true) {
                return Ok(Some(Status::Success));
            }
            if self.test(node, SKIP_IF, board)? == Some(true) {
                return Ok(Some(Status::Skipped));
            }
        }
        let stop = !status.is_finished() && self.test(node, WHILE, board)? == Some(false);
        Ok(stop.then_some(Status::Skipped))
    }

    #[inline]
    pub fn after(&self, node: NodeId, status: Status, board: &mut Board) -> Result<()> {
        match status {
            Status::Success => self.run(node, ON_SUCCESS, board)?,
            Status::Failure => self.run(node, ON_FAILURE, board)?,
            _ => return Ok(()),
        }
        self.run(node, POST, board)
    }

    pub fn halted(&self, node: NodeId, board: &mut Board) -> Result<()> {
        self.run(node, ON_HALTED, board)
    }

    #[inline]
    fn test(&self, node: NodeId, which: usize, board: &mut Board) -> Result<Option<bool>> {
        let Some(script) = &self.scripts[which] else { return Ok(None) };
        run_tracked(node, which, board, |board| board.test(script)).map(Some)
    }

    #[inline]
    fn run(&self, node: NodeId, which: usize, board: &mut Board) -> Result<()> {
        let Some(script) = &self.scripts[which] else { return Ok(()) };
        run_tracked(node, which, board, |board| board.run(script))
    }
}

#[inline]
fn run_tracked<T>(
    node: NodeId,
    which: usize,
    board: &mut Board,
    run: impl FnOnce(&mut Board) -> Result<T>,
) -> Result<T> {
    let part = NodePart::Script(which);
    board.track(|tracker, blackboard| tracker.before(node, part, true, blackboard));
    let result = run(board);
    board.track(|tracker, blackboard| tracker.after(node, part, true, blackboard));
    result.with_context(|| format!("in `{}`", NAMES[which]))
}

//! The eight scripts that any node may carry, such as `_skipIf` and `_post`.

use anyhow::{Context, Result};

use super::{Board, Status};
use crate::model::script::Script;

/// The attributes, in the order of [`Conditions::scripts`].
pub(super) const NAMES: [&str; 8] = crate::model::xml::CONDITIONS;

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

/// Surrounds each run of a script. `()` does nothing, and costs nothing.
pub(super) trait ScriptHook: Copy {
    fn before_script(self, _which: usize, _board: &mut Board) {}
    fn after_script(self, _which: usize, _board: &mut Board) {}
}

impl ScriptHook for () {}

/// A node that has none of the scripts has this only while an update tracker needs its ticks.
#[derive(Default)]
pub(super) struct Conditions {
    pub scripts: [Option<Script>; 8],
    /// Whether a tick of the finished node starts it again.
    pub restarts_without_reset: bool,
}

impl Conditions {
    /// The result that a precondition forces on a node whose status is `status`, if any.
    #[inline]
    pub fn before(&self, hook: impl ScriptHook, status: Status, board: &mut Board) -> Result<Option<Status>> {
        let starts = status == Status::Idle || self.restarts_without_reset && status.is_finished();
        if starts {
            if self.test(hook, FAILURE_IF, board)? == Some(true) {
                return Ok(Some(board.fail("`_failureIf` is true")));
            }
            if self.test(hook, SUCCESS_IF, board)? == Some(true) {
                return Ok(Some(Status::Success));
            }
            if self.test(hook, SKIP_IF, board)? == Some(true) {
                return Ok(Some(Status::Skipped));
            }
        }
        let stop = (starts || status == Status::Running) && self.test(hook, WHILE, board)? == Some(false);
        Ok(stop.then_some(Status::Skipped))
    }

    #[inline]
    pub fn after(&self, hook: impl ScriptHook, status: Status, board: &mut Board) -> Result<()> {
        match status {
            Status::Success => self.run(hook, ON_SUCCESS, board)?,
            Status::Failure => self.run(hook, ON_FAILURE, board)?,
            _ => return Ok(()),
        }
        self.run(hook, POST, board)
    }

    pub fn halted(&self, hook: impl ScriptHook, board: &mut Board) -> Result<()> {
        self.run(hook, ON_HALTED, board)
    }

    #[inline]
    fn test(&self, hook: impl ScriptHook, which: usize, board: &mut Board) -> Result<Option<bool>> {
        let Some(script) = &self.scripts[which] else { return Ok(None) };
        hook.before_script(which, board);
        let holds = board.test(script).map(Some).with_context(|| format!("in `{}`", NAMES[which]));
        hook.after_script(which, board);
        holds
    }

    #[inline]
    fn run(&self, hook: impl ScriptHook, which: usize, board: &mut Board) -> Result<()> {
        let Some(script) = &self.scripts[which] else { return Ok(()) };
        hook.before_script(which, board);
        let result = board.run(script).with_context(|| format!("in `{}`", NAMES[which]));
        hook.after_script(which, board);
        result
    }
}

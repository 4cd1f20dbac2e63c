//! BehaviorTree.CPP's script language, with fields, indices and functions added.
//!
//! A script is compiled once, against the slots of one blackboard. `docs/scripts.md` describes the language.

mod assignment;
mod expr;
mod format;
mod functions;
mod infer;
mod infer_call;
mod inspect;
mod lambda;
mod lexer;
mod limits;
mod lists;
mod literals;
mod operators;
mod parameter;
mod parser;
mod signature;
mod strings;
mod threshold;

use anyhow::Result;

use crate::model::clock::Clock;
use crate::model::entries::{ResolveNames, ScriptEntries};
use crate::model::value::Value;
use expr::{EvalContext, Expr};
pub(crate) use infer::EntryTypes;
use limits::StepCounter;
use operators::EnumConstants;
pub(crate) use operators::are_equal_numbers;

/// Compiled code. It may only be run on the blackboard that it was compiled against.
#[derive(Debug)]
pub struct Script {
    body: Expr,
    enums: EnumConstants,
}

impl Script {
    /// Compiles `code`, recording in `names` how it uses each entry. An error quotes the code at its position.
    pub fn compile(code: &str, names: &mut impl ResolveNames) -> Result<Self> {
        parser::parse(code, names)
    }

    /// Compiles `text` as the inside of an f-string, so that [`Script::eval`] fills it in.
    /// A placeholder that it cannot fill in stays as it is written.
    pub(crate) fn compile_format(text: &str, names: &mut impl ResolveNames) -> Result<Self> {
        parser::parse_format(text, names)
    }

    #[inline(always)]
    fn context<'a, E>(
        &'a self,
        board: &'a mut E,
        clock: &'a dyn Clock,
        steps: &'a StepCounter,
    ) -> EvalContext<'a, E> {
        EvalContext { board, clock, enums: &self.enums, steps, scope: None }
    }

    /// Runs the script for its assignments. Those made before an error remain.
    #[inline]
    pub fn run(&self, board: &mut impl ScriptEntries, clock: &dyn Clock) -> Result<()> {
        self.body.run(&mut self.context(board, clock, &StepCounter::default()))
    }

    /// Runs the script, and returns whether its last statement is true.
    #[inline]
    pub fn test(&self, board: &mut impl ScriptEntries, clock: &dyn Clock) -> Result<bool> {
        self.body.test(&mut self.context(board, clock, &StepCounter::default()))
    }

    /// Runs the script, and returns the value of its last statement.
    #[inline]
    pub fn eval(&self, board: &mut impl ScriptEntries, clock: &dyn Clock) -> Result<Value> {
        self.body.eval(&mut self.context(board, clock, &StepCounter::default()))
    }
}

#[cfg(test)]
mod list_tests;
#[cfg(test)]
mod tests;

//! BehaviorTree.CPP's script language, with fields, indices and functions added.
//!
//! A script is compiled once, against the slots of one blackboard. `docs/scripts.md` describes the language.

mod expr;
mod functions;
mod inspect;
mod lexer;
mod operators;
mod parser;

use anyhow::Result;

use crate::model::clock::Clock;
use crate::model::entries::{ResolveNames, ScriptEntries};
use crate::model::value::Value;
use expr::{EvalContext, Expr};
use operators::EnumConstants;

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

    /// Runs the script for its assignments. Those made before an error remain.
    #[inline]
    pub fn run(&self, board: &mut impl ScriptEntries, clock: &dyn Clock) -> Result<()> {
        self.body.run(&mut EvalContext { board, clock, enums: &self.enums })
    }

    /// Runs the script, and returns whether its last statement is true.
    #[inline]
    pub fn test(&self, board: &mut impl ScriptEntries, clock: &dyn Clock) -> Result<bool> {
        self.body.test(&mut EvalContext { board, clock, enums: &self.enums })
    }

    /// Runs the script, and returns the value of its last statement.
    #[inline]
    pub fn eval(&self, board: &mut impl ScriptEntries, clock: &dyn Clock) -> Result<Value> {
        self.body.eval(&mut EvalContext { board, clock, enums: &self.enums })
    }
}

#[cfg(test)]
mod tests;
